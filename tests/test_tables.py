"""Tables with text, gaps and traps: the right data, or a refusal that names the way out."""

import csv
import gzip
import io
import re
import tempfile
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.io import arff

from descentcore.arrays import dense
from descentcore.checks import InputError
from descentlab import load_dataset

pd = pytest.importorskip("pandas")


@pytest.fixture
def load(tmp_path):
    def run(text, valid=None, **options):
        (tmp_path / "data.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        if valid:
            (tmp_path / "valid.csv").write_bytes(valid.encode())
        return load_dataset(tmp_path / "data.csv", valid and tmp_path / "valid.csv", **options)

    return run


def table(**columns):
    """Each keyword is a column's name, with its cells between spaces."""
    rows = zip(*([name, *cells.split()] for name, cells in columns.items()), strict=True)
    return "".join(",".join(row) + "\n" for row in rows)


A, Y = "2.5 7 -1 4 3 8", "0 1 1 0 1 0"
A_ALONE = [[2.5], [7], [-1], [4], [3], [8]]
HOUSES = table(id="7 3 9 4 8 5", roof="tin None slate tin NA tin", a=A, y=Y)


def test_text_is_encoded_alike_in_both_files_and_all_is_said(load, capsys):
    valid = "y,a,roof\n1,5,slate\n0,6,thatch\n1,,tin\n"
    data = load(HOUSES, valid, drop_missing=True)
    assert data.features == ["roof=None", "roof=slate", "roof=tin", "a"]
    assert data.X[:3].tolist() == [[0, 0, 1, 2.5], [1, 0, 0, 7], [0, 1, 0, -1]]
    assert data.Xvalid.tolist() == [[0, 1, 0, 5], [0, 0, 0, 6]]
    assert capsys.readouterr().err == (
        "data.csv: 5 rows (2 more held out), 4 features; the label is column 4 ('y'), with 0 (3),"
        " 1 (2).\n  One-hot encoded 'roof' (3); left out 'id' (an identifier); left out 1"
        " incomplete row; left out 1 incomplete held-out row; 'roof' is new, so zeros, in 1"
        " held-out row.\n"
    )


@pytest.mark.parametrize("drop", [["roof"], "ROOF", [2], ["2", "id"]])
def test_a_dropped_column_costs_no_rows(load, drop):
    assert load(HOUSES, drop=drop, drop_missing=True).X.tolist() == A_ALONE


READ = {
    "customer_id": table(customer_id="17 4 99 23 8 51", a=A, y=Y),
    "id with a repeat": table(a=A, Id="17 4 99 4 8 51", y=Y),
    "camel case id": table(orderID="a7 b4 c9 d3 e8 f1", a=A, y=Y),
    "T and F": table(a=A, y="F T T F T F"),
    "comments": '# by me, "unclosed\n#more\n' + table(a=A, y=Y).replace("\n4", "\n# x\n4") + "#end",
    "years": "2019,2020\n" + table(a=A, y=Y).partition("\n")[2],
    "write.table": '"a" "y"\n' + table(i="1 2 3 4 5 6", a=A, y=Y)[6:].replace(",", " "),
}


@pytest.mark.parametrize("form", READ)
def test_read(load, form):
    data = load(READ[form])
    assert data.X.tolist() == A_ALONE and data.y.tolist() == [0, 1, 1, 0, 1, 0]


@pytest.mark.parametrize(
    "text, rows",
    [
        ("1,2,3,1\n0.5,2.5,1.5,0\n4.5,1,2,1\n", 3),
        ("1995,2003,1\n1987,2010,0\n2001,2002,1\n", 3),
        ("red,big,yes\nblue,big,no\nred,small,yes\n", 3),
        ("hue,size,ok\nblue,big,no\nred,small,yes\n", 2),
        ("hue,a,y\n#f00,1,0\n#0f0,2,1\n#f00,4,1\n", 3),
        ("town,2019,2020,2021\nAyr,5,9,4\nEly,3,2,8\n", 2),
        (table(a=A, y="good poor good poor good average"), 6),
        (table(damage="Total Part Part Total Part Total", a=A, y=Y), 6),
        (table(a="1.250 12.500 3.125", y="0 1 0"), 3),
        (table(a="1 2 4", y="<=50K >50K <=50K"), 3),
        (table(a="1 2 4", y="+ - +"), 3),
        (table(paid="10 25 40", humid="61 75 48", y="0 1 0"), 3),
    ],
)
def test_what_only_resembles_a_trap_is_read(load, text, rows):
    assert len(load(text).y) == rows


REFUSED = [
    (table(store_id="1 2 1 2 3 1", a=A, y=Y), "identifier; use --drop store_id"),
    (table(userid="17 4 99 23 8 51", a=A, y=Y), "identifier; use --drop userid"),
    ("Subject No.,a,y\n" + "".join(f"{99 + i // 3},5,1\n" for i in range(40)), "use --drop 1"),
    (table(a=A, y="gut mies #NV gut mies gut"), "row 4, .*'#NV'.*--drop-missing"),
    (table(a=A, y=Y, id="17 4 99 23 8 51"), "identifier; give --label"),
    (table(a=A, y="$24000 $31000 $24000 $9000 $31000 $9000"), r"row 2, .*'\$24000'.*--label"),
    (table(a="5% 7% 5% 7% 5% 7%", b=A, y=Y), "'5%'.*--drop a"),
    (table(a="5kg 7kg 9kg 7 5kg 7kg", b=A, y=Y), "'5kg'.*--drop a"),
    (table(a="1 2 1 two 2 1", b=A, y=Y), "row 5, column 1 .*'two'"),
    (table(a="0.1 T 0 T 0.4 0", b=A, y=Y), "row 3, column 1 .*'T'"),
    (table(a="Red red Red blue red blue", y=Y), "'Red' and 'red'"),
    (table(a=A, y="0 1 . 0 . 1"), r"row 4, .*\('\.'\).*--drop-missing to leave out 2 of 6"),
    ("a,y\n" + "3,yes\n2,no\n" * 6 + "4,None\n", "row 14, .*'None'.*missing label"),
    (table(row_num="7 3 9 4 8 5", a=A, y=Y), "identifier; use --drop row_num"),
    (table(a=A, y="0 1 None 0 None 1"), "row 4, .*'None'.*--drop-missing"),
    (table(a=A, y="0 1 unknown 0 unknown 1"), "row 4, .*'unknown'"),
    (table(a=A, y="1.1 1.10 1.2 1.1 1.10 1.2"), "'1.1' and '1.10'"),
    (table(shop="a b a b a Total", a=A, y=Y), r"row 7 \('Total'\)"),
    (table(shop="Total a b a", a="12 3 4 5", y="9 2 3 4"), r"row 2 \('Total'\)"),
    (table(shop="a b a Mean", a="3 4 8 5", y="2 3 4 3"), r"row 5 \('Mean'\)"),
    (table(a="3 4 8 15", y="2 3 4 9"), "row 5 is the total"),
    ("a;y\n950;0\n1.250;1\n12.500;0\n", "'1.250'.*thousands"),
    ("a;y\n2.000;0\n1.000;1\n", "'2.000'.*thousands"),
    ("a,b,y\n" + "950,0.5,0\n" * 99 + "1.250,0.5,1\n", "'1.250'.*thousands"),
    ("2019,2020,2021\n2010,2015,2030\n1999,2040,2001\n", "header or data"),
    ("0,1,2,0\n0.5,2.5,1.5,1\n", "header or data"),
    ("hue,ok\nred,no\nhue,ok\nblue,yes\n", "row 3 repeats the header"),
    ("a,b,y\n" + "".join(f"n{i % 51},x{i},1\n" for i in range(200)), "51 different.*--drop a,b,"),
    ("a,b,y\n,1,0\n,2,1\n", "no values.*--drop a"),
]


@pytest.mark.parametrize("text, message", REFUSED, ids=[message for _, message in REFUSED])
def test_refused(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"drop": ["y"], "label": "y"}, "both --label and --drop"),
        ({"drop": ["hue"]}, "no column 'hue'; give --drop a number from 1 to 4"),
        ({"drop": [1, 2, 3]}, "must leave a label and"),
        ({"valid": HOUSES, "split": 0.5}, "--valid and --split"),
    ],
)
def test_options_that_cannot_be_met(load, options, message):
    with pytest.raises(InputError, match=message):
        load(HOUSES, **options)


def test_a_short_row_between_spaces_is_seen_though_the_last_column_is_dropped(load):
    with pytest.raises(InputError, match="row 3 has only 2"):
        load("a y b\n1 2 3\n4 5\n", drop=["b"])


@pytest.mark.parametrize("gap", ["NA", "."])
def test_a_gap_does_not_hide_grouped_thousands(load, gap):
    with pytest.raises(InputError, match="thousands"):
        load(f"a;y\n950;0\n{gap};1\n1.250;1\n", drop_missing=True)


def test_held_out_feature_in_another_coding(load):
    with pytest.raises(InputError, match="none of the training file's values"):
        load(table(sex="m f m f f m", y=Y), "sex,y\n" + "1,0\n2,1\n" * 6)


def test_held_out_labels_counted_from_elsewhere(load):
    train = table(a=A, y="0 1 2 0 1 2")
    with pytest.raises(InputError, match=r"from 0 to 2, but .* from 1 to 3"):
        load(train, table(a="5 6 9", y="1 2 3"))
    assert load(train, table(a="5 6 9", y="0 2 3")).yvalid.tolist() == [0, 2, 3]


ARFF = """% It's a comment, 'unclosed
@RELATION pets
@attribute 'body size' REAL
@attribute legs {2, 4}
@attribute coat {'long, soft', short}
@attribute class {cat, hen}
@DATA
1.5, 4, 'long, soft', cat
% another
0.5, 2, short, hen
?, 4, short, cat
"""


def test_arff_agrees_with_scipy(load):
    rows = arff.loadarff(io.StringIO(ARFF.replace(", ", ",")))[0][:2]
    data = load(gzip.compress(ARFF.encode()), drop_missing=True)
    assert data.features == ["body size", "legs=2", "legs=4", "coat=long, soft", "coat=short"]
    assert data.X.tolist() == [
        [size, legs == b"2", legs == b"4", coat != b"short", coat == b"short"]
        for size, legs, coat, _ in rows
    ]
    assert data.y.tolist() == rows["class"].astype(str).tolist()


def test_a_packed_file_is_unpacked_under_no_name(load, tmp_path, monkeypatch):
    folder, read_csv, seen = tmp_path / "temporary", pd.read_csv, []
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))

    def watch(*args, **options):
        seen.append(list(folder.iterdir()))
        return read_csv(*args, **options)

    monkeypatch.setattr(pd, "read_csv", watch)
    assert load(gzip.compress(table(a=A, y=Y).encode())).X.tolist() == A_ALONE
    assert seen == [[]]


def test_memory_follows_the_non_zeros(load):
    codes = np.random.default_rng(0).integers(50, size=(5000, 20))
    frame = pd.DataFrame(np.char.add("v", codes.astype(str))).add_prefix("c")
    text = frame.assign(y=codes[:, 0] % 2).to_csv(index=False)
    tracemalloc.start()
    data = load(text, standardize=True, split=0.2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sparse.issparse(data.X) and data.X.shape == (4000, 1000) and data.X.nnz == 80_000
    assert peak < 5000 * 1000 * 8 / 2  # half of what the dense X alone would take


def random_table(rng):
    """Rows of cells in one of many styles, what they mean, and whether a refusal is in order."""
    n, decimal = rng.integers(12, 70), rng.choice([".", ".", ","])
    kinds = {
        "real": lambda: rng.normal(0, 50, n).round(2),
        "count": lambda: rng.integers(0, 30, n),
        "truth": lambda: rng.permutation(n) % 2 == 0,
        "word": lambda: rng.permutation(np.resize(["oak", "New York", "a,b", "é;", "C#"], n)),
    }
    picked = ["real", *rng.choice(list(kinds), rng.integers(1, 5))]
    columns = {f"{kind}{j}": kinds[kind]() for j, kind in enumerate(picked)}
    truths = [("F", "T"), ("FALSE", "TRUE"), ("0", "1")][rng.integers(3)]

    def written(value):
        if isinstance(value, np.bool_):
            return truths[int(value)]
        return str(value).replace(".", decimal)

    rows = [[*map(written, row)] for row in zip(*columns.values(), strict=True)]
    *features, y = columns.values()
    X = np.column_stack(
        [c[:, None] == np.unique(c) if c.dtype.kind == "U" else c for c in features]
    )
    header, keep = list(columns), np.ones(n, bool)
    i, j = rng.integers(1, n), rng.integers(len(picked))
    trap = rng.choice(["none", "none", "no header", "gap", "stray", "total", "money", "grouped"])
    if trap == "gap":
        rows[i][j] = rng.choice(["", "NA", "?", ".", "#N/A"])
        keep[i] = False
    elif trap == "stray":
        rows[i][0] = rng.choice(["x", "12a", "<5", "1.2.3"])
    elif trap == "total":
        rows.append(
            [written(c.sum()) if c.dtype.kind in "if" else "Total" for c in columns.values()]
        )
    elif trap == "money":
        rows = [[f"${row[0]}", *row[1:]] for row in rows]
    elif trap == "grouped":
        X[:, 0] = rng.permutation(np.resize([950, 1250, 12500], n))
        rows = [
            [f"{x:,.0f}".replace(",", "."), *row[1:]] for x, row in zip(X[:, 0], rows, strict=True)
        ]
    if trap != "no header" and rng.random() < 0.4:
        header.insert(0, rng.choice(["", "Id", "customer_id", "PatientID"]))
        ids = rng.choice(9000, len(rows), replace=False)
        ids[-2] = ids[0]
        rows = [[str(key), *row] for key, row in zip(ids, rows, strict=True)]
    if trap != "no header":
        rows.insert(0, header)
    return rows, X[keep], y[keep], trap


def saved(rows, rng):
    text = io.StringIO()
    separator, end = rng.choice(list(",;\t| ")), rng.choice(["\n", "\r\n"])
    quoting = rng.choice(
        [csv.QUOTE_MINIMAL, csv.QUOTE_ALL] if separator != " " else [csv.QUOTE_ALL]
    )
    csv.writer(text, delimiter=separator, lineterminator=end, quoting=int(quoting)).writerows(rows)
    lines = text.getvalue().splitlines(keepends=True)
    for extra in rng.choice(["", "", end, f"# a note, by me{end}"], 2):
        lines.insert(rng.integers(1, len(lines) + 1), extra)
    contents = "".join(lines).encode(rng.choice(["utf-8", "utf-8-sig"]))
    return gzip.compress(contents) if rng.random() < 0.2 else contents


@pytest.mark.parametrize("seed", range(4))
def test_random_tables_are_read_rightly_or_refused(load, seed):
    rng = np.random.default_rng(seed)
    for _ in range(60):
        rows, X, y, trap = random_table(rng)
        contents = saved(rows, rng)
        if trap in ("none", "no header"):
            data = load(contents)
        else:
            with pytest.raises(InputError) as refusal:
                load(contents)
            assert re.search(r"(row|column) \d", str(refusal.value))
            if trap != "gap":
                continue
            assert "--drop-missing" in str(refusal.value)
            data = load(contents, drop_missing=True)
        assert np.array_equal(dense(data.X), X) and np.array_equal(data.y, y)
