"""Tables and LIBSVM files as people save them: the clean result, or a message with the cause."""

import bz2
import gzip
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from descentcore.checks import InputError
from descentlab import load_dataset
from descentlab.datasets import formats

pd = pytest.importorskip("pandas")
pytest.importorskip("sklearn")

HEAD = "size,âge,kind\n"
BODY = "1.5,31,cat\n-2.25,45,dog\n3,28,cat\n0.125,52,dog\n7,39,cat\n8.5,20,dog\n"
CSV = HEAD + BODY
X = [[1.5, 31], [-2.25, 45], [3, 28], [0.125, 52], [7, 39], [8.5, 20]]
Y = ["cat", "dog"] * 3
SVM = "1 1:0.5 3:-2\n-1 2:4\n+1\n"
SVM_FROM_0 = "1 0:0.5 2:-2\n-1 1:4\n+1\n"


@pytest.fixture
def load(tmp_path):
    def write(name, contents):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return tmp_path / name

    def run(contents, valid=None, label=None, name="data.csv"):
        return load_dataset(write(name, contents), valid and write("valid", valid), label)

    return run


def indexed(name, cells="012345"):
    lines = CSV.splitlines(keepends=True)
    return "".join(f"{cell},{line}" for cell, line in zip([name, *cells], lines, strict=True))


SAME = {
    "clean": CSV,
    "bom and crlf": "\ufeff" + CSV.replace("\n", "\r\n"),
    "bom, no header": "\ufeff" + BODY,
    "cr": CSV.replace("\n", "\r"),
    "semicolons": CSV.replace(",", ";"),
    "tabs": CSV.replace(",", "\t"),
    "spaces": "# " + CSV.replace(",", "  "),
    "padded": CSV.replace(",", " , ").replace("\n", " \n"),
    "quoted": '"' + CSV.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "blank rows": "\n\n" + CSV.replace("dog\n", "dog\n\n  \n,,\n"),
    "trailing commas": CSV.replace("\n", ",\n"),
    "no header": BODY,
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "decimal commas, no header": BODY.replace(",", ";").replace(".", ","),
    "title": "Pets\n\n" + CSV,
    "padded title": "Pets,,\n,,\n" + CSV,
    "name on two lines": CSV.replace("size", '"body\nsize"'),
    "numbered columns": "0,1,2\n" + BODY,
    "pandas index": indexed("", "502143"),
    "R row names": indexed('""', "abcdef"),
    "id": indexed("ID", "975312"),
    "index, no header": indexed("").partition("\n")[2],
    "gzip": gzip.compress(CSV.encode(), mtime=0),
}


@pytest.mark.parametrize("form", SAME)
def test_table_gives_the_clean_result(load, form):
    data = load(SAME[form])
    assert data.X.tolist() == X and data.y.tolist() == Y


REFUSED = [
    (CSV.replace("\n3,28", "\n\n,,\n3,"), r"row 6, column 2 \('âge'\) is empty"),
    (CSV.replace("28,cat", "28"), "row 4, column 3 .* is empty"),
    (CSV.replace("28,cat", "28,NA"), "row 4, column 3 .* missing"),
    (BODY.replace("31", "?"), "row 1, column 2 marks a missing"),
    (BODY.replace("1.5", "about 2"), "row 1, column 1 holds 'about 2'"),
    (CSV.replace("28", "inf"), "row 4, column 2 .* not a finite number"),
    (indexed("day", ["2024-01-05"] * 6), r"column 1 \('day'\) holds .* a date.*--drop day"),
    ("a,y,day\n5,0,1/5/2024\n2,1,1/6/2024\n", "column 3 .* a date"),
    ("a,y,note\n" + "".join(f"5,0,note {i}\n" for i in range(40)), "free text"),
    (indexed("day"), "counts the rows"),
    ("a,y\n1,0.5\n2,oops\n4,0.7\n7,oops\n", "row 3, column 2 .* 'oops'"),
    ("a,y\n1,0\n2,1\n4,l\n7,1\n", "row 4, column 2 .* 'l'"),
    (CSV.replace(".", ","), "row 2 has 4 cells.*decimal commas"),
    (CSV.replace("8.5", "8,5"), "row 7 has 4 cells"),
    ("a\ty\n1,200\t0\n3,400\t1\n", "thousands"),
    ("a;y\n1,5;0\n1.200;1\n", "row 3.*'1.200'"),
    ("Pets\n" + BODY, "title"),
    (HEAD + "m,years,\n" + BODY, "one row of names"),
    ("1,2,3\n4,5,6\n7,8,8\n", "header or data"),
    ("400.5,402.5,class\n" + BODY, "header or data"),
    (CSV.replace("28,cat", "28,Cat"), "'Cat' and 'cat'"),
    (CSV.replace("28,cat", '28,"cat'), "quote"),
    (CSV.encode("cp1252"), "not UTF-8"),
    ((CSV.replace("â", "a") + BODY * 999 + "1,2,é\n").encode("cp1252"), "not UTF-8"),
    (CSV.encode("utf-16"), "UTF-16"),
    (b"PK\3\4 and the rest of a workbook", "workbook"),
    (gzip.compress(CSV.encode(), mtime=0)[:-12], "damaged"),
    (HEAD, "no rows"),
    ("1\n5\n7\n", "one column"),
    ("1 1:2\n1 3:1 2:1\n", "line 2 .*sorted"),
    ("1 1:2\n\ncat 2:1\n", "line 3 .*cat"),
    ("1 1:2\n1 1000000000000:1\n", "index above the limit"),
    ("1 1:2\n" * 20000 + "1 1000000000000:1\n", "index above the limit"),
    ("1 1:2\n" * 20000 + "1 2000000000:1\n", "index above the limit"),
    ("1 1:2\n0 2:nan\n", "NaN at row 1"),
]


@pytest.mark.parametrize("contents, message", REFUSED, ids=[message for _, message in REFUSED])
def test_refusal_names_the_cause(load, contents, message):
    with pytest.raises(InputError, match=message):
        load(contents)


def test_surplus_cell_at_the_start_of_a_chunk(load):
    with pytest.raises(InputError, match="4 cells"):
        load("a,b,y\n" + "7,2,1\n" * 2**18 + "7,5,2,1\n")


@given(
    numbers=arrays(float, (7, 3), elements=st.floats(-1e100, 1e100)),
    marks=st.sampled_from([",.", ";.", "\t.", ";,", "\t,"]),
    header=st.booleans(),
)
def test_every_digit_survives(tmp_path_factory, numbers, marks, header):
    path = tmp_path_factory.mktemp("table") / "data.csv"
    numbers[1] = 0.5
    frame = pd.DataFrame(numbers, columns=["$x$", "=1+1", "<b>"])
    frame.to_csv(path, sep=marks[0], decimal=marks[1], header=header, index=header)
    data = load_dataset(path)
    assert np.array_equal(np.column_stack([data.X, data.y]), numbers)
    assert data.features == (["$x$", "=1+1"] if header else None)


@pytest.mark.parametrize("label", ["ÂGE", "a\u0302ge", "2", 2])
def test_label_by_name_or_number(load, capsys, label):
    data = load("a,âge,b\n5,0,True\n2,1,False\n", label=label)
    assert data.X.tolist() == [[5, 1], [2, 0]] and data.y.tolist() == [0, 1]
    assert "the label is column 2 ('âge')" in capsys.readouterr().err


def test_bad_label(load):
    with pytest.raises(InputError, match="from 1 to 3 or one of 'size'"):
        load(CSV, label="0")
    with pytest.raises(InputError, match=r"--label is for .* a table"):
        load(SVM, label="1")


@pytest.mark.parametrize("valid", ["Kind;note;ÂGE;size\ndog;x;9;0,5\n", "0.5,9,dog\n"])
def test_validation_table_is_matched_and_may_lack_a_class(load, valid):
    data = load(CSV, valid)
    assert data.Xvalid.tolist() == [[0.5, 9]] and data.yvalid.tolist() == ["dog"]


def test_classes_that_look_like_numbers_match_across_files(load):
    data = load("a,y\n5,01\n2,x\n7,z\n4,x\n", "a,y\n5,01\n")
    assert data.y.tolist() == ["01", "x", "z", "x"] and data.yvalid.tolist() == ["01"]


@pytest.mark.parametrize(
    "train, valid, message",
    [
        (CSV, CSV.replace("size", "mass"), "valid: no single column matches .*'size'"),
        (CSV, "1.5,cat\n2.5,cat\n", "2 columns but the training file has 3"),
        (CSV, CSV.replace("cat", "cat."), "nearly alike"),
        (CSV, SVM, "LIBSVM file, but"),
        (SVM, SVM_FROM_0, "from 0 and the other from 1"),
    ],
)
def test_validation_file_that_does_not_fit(load, train, valid, message):
    with pytest.raises(InputError, match=message):
        load(train, valid)


@pytest.mark.parametrize(
    "contents",
    [
        SVM,
        SVM_FROM_0,
        "\ufeff# a, b\n" + SVM.replace("\n", " # note: 1,2\r\n\r\n"),
        SVM.replace("1 ", "1\tqid:7 "),
        gzip.compress(SVM.encode(), mtime=0),
        bz2.compress(SVM.encode()),
    ],
)
def test_libsvm_stays_sparse(load, contents):
    data = load(contents, name="data")
    assert data.X.toarray().tolist() == [[0.5, 0, -2], [0, 4, 0], [0, 0, 0]]
    assert data.y.tolist() == [1, -1, 1]


def test_libsvm_validation_shares_the_training_columns(load):
    assert load(SVM, "1 2:9\n").Xvalid.toarray().tolist() == [[0, 9, 0]]
    assert load(SVM_FROM_0, "1 1:9\n").Xvalid.toarray().tolist() == [[0, 9, 0]]
    assert load(SVM, "1 5:9\n").X.shape == (3, 5)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_size_limit_counts_unpacked_text(load, monkeypatch, pack):
    monkeypatch.setattr(formats, "MAX_TEXT_BYTES", 1000)
    with pytest.raises(InputError, match="more than the limit"):
        load(pack(SVM.encode() * 100))


@pytest.mark.parametrize(
    "contents, module, package",
    [(CSV, "pandas", "pandas"), (SVM, "sklearn.datasets", "scikit-learn")],
)
def test_missing_reader_says_what_to_install(load, monkeypatch, contents, module, package):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=f"pip install {package}"):
        load(contents)
