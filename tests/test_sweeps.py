"""Settings and sweeps in compare and -q, the files that they write, and plot."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.colors import rgb_to_hsv, to_rgb

from descentcore.errors import InputError
from descentlab import compare
from descentlab.racing.stored import read_curves
from descentmodels.solvers import SOLVERS

ROOT = Path(__file__).parents[1]
RELEASED = ROOT / "tests/data/curves-1.csv"
rng = np.random.default_rng(0)
X = rng.standard_normal((40, 3))
y = np.sign(X[:, 0] + 2 * rng.standard_normal(40))
L = np.linalg.norm(X, 2) ** 2 + 1


@pytest.fixture(autouse=True)
def small(monkeypatch, tmp_path):
    monkeypatch.setenv("DESCENTLAB_NUMBA", "0")
    np.savez(tmp_path / "train.npz", X=X, y=y)


def ridge(solvers="gd", **options):
    return compare((X, y), "leastSquaresL2", solvers, bias=False, **{"passes": 8, **options})


def ridge_optimum(lammy):
    w = np.linalg.solve(X.T @ X + lammy * np.eye(3), X.T @ y)
    return 0.5 * np.sum((X @ w - y) ** 2) + lammy / 2 * w @ w


def test_step_multiplies_the_default_and_the_table_has_the_real_size():
    result = ridge("gd,findMin", settings={"step": [1, 0.25]})
    assert list(result.curves) == ["gd, step=0.25", "gd, step=1", "findMin"]
    w = 0.25 / L * X.T @ y
    after_one = 0.5 * np.sum((X @ w - y) ** 2) + 0.5 * w @ w
    assert result.curves["gd, step=0.25"][0].objective[1] == pytest.approx(after_one)
    (row,) = (line for line in str(result).splitlines() if line.startswith("gd, step=0.25"))
    assert float(row.split()[2]) == pytest.approx(0.25 / L, rel=0.05)


def test_each_lammy_has_its_own_optimum():
    result = ridge(lammy=np.array([10, 1]))
    for lammy in 1, 10:
        run, best = result.curves[f"gd, lammy={lammy}"][0], ridge_optimum(lammy)
        assert run.gap == pytest.approx(run.objective / best - 1, abs=1e-9)
        assert f"{best:.7g}" in str(result)


def test_a_long_sweep_shows_its_best_and_a_diverging_run_flattens_nothing():
    gaps, _, ends = ridge(settings={"step": [0.01, 0.1, 1, 1.9, 1e40]}).figure.axes
    hsv = rgb_to_hsv([to_rgb(line.get_color()) for line in gaps.lines[:5]])
    assert (np.diff(hsv[:, 2]) < 0).all() and np.ptp(hsv[:, 0]) < 0.01
    assert gaps.get_ylim()[1] < 100 and gaps.lines[5].get_marker() == "X"
    _, cross, ring = ends.lines
    assert list(cross.get_xdata()) == [4] and list(ring.get_xdata()) == [2]


def test_a_run_that_leaves_the_panel_is_marked_though_it_never_overflows():
    def strays(problem, w, rng):
        start, w = problem.objective(w), w + 1
        while True:
            yield w
            if problem.objective(w) < 60 * start:
                w = 1.2 * w

    result = compare((X, y), "leastSquaresL2", strays, passes=30)
    assert result.curves["strays"][0].status == "out of passes"
    assert result.figure.axes[0].lines[-1].get_marker() == "X"
    assert result.figure.legends[0].texts[-1].get_text() == "off the scale"


def test_the_clock_favours_no_value(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("descentcore.driver.perf_counter", lambda: now[0])

    def slow(problem, w, rng, pace=1.0):
        while True:
            now[0] += 1 / pace
            yield w

    curves, _ = ridge(slow, settings={"pace": [1, 2]}, seconds=3)
    assert [runs[0].passes[-1] for runs in curves.values()] == [3, 3]


def test_a_default_race_is_few_but_has_what_is_set():
    assert len(compare((X, y), passes=2).curves) == 7
    assert "adagrad, delta=2" in compare((X, y), passes=2, settings={"delta": 2}).curves


def test_unlike_units_are_named_and_standardising_cures_them():
    raw = X * [1e-3, 1, 1e4], y
    assert "--standardize" in str(compare(raw, passes=30))
    cured = compare(raw, passes=30, standardize=True)
    assert "--standardize" not in str(cured) and cured.curves["sag"][0].gap[-1] < 1e-3
    assert "--standardize" not in str(compare((X, y), passes=1))


@pytest.mark.parametrize(
    "flags, message",
    [
        ("compare --solvers gd,sag --set delta=1", "'delta'; they have step, shuffle."),
        ("-q 2.1.1 --set batch=2", "'batch'; they have step, shuffle."),
        ("-q 2.2.1 --set step=2", "they have none"),
        ("compare --set step=0", "step must be a positive number"),
        ("compare --set step=nan", "step must be a positive number"),
        ("compare --set momentum=1", "less than 1"),
        ("compare --set batch=1.5", "whole number"),
        ("-q 2.3.1 --set schedule=fast", "sqrt, constant, theory"),
        ("compare --set shuffle=maybe", "true or false"),
        ("compare --set step", "step=0.1,1,10"),
        ("compare --set step=1,momentum=0.5", "its own --set"),
        (f"compare --set step={','.join(map(str, range(1, 200)))}", "100 combinations"),
    ],
)
def test_bad_settings_are_refused(cli, flags, message):
    status, _, errors = cli(f"{flags} --data train.npz --passes 2")
    assert status == 2 and message in errors and not list(Path().glob("figs/*"))


def test_a_question_sweeps_the_same_runs_as_compare(cli):
    _, out, _ = cli("-q 2.3.4 --data train.npz --passes 3 --lammy 1,5 --set step=0.5 --json")
    printed = json.loads(out)["2.3.4"]
    assert {"objective", "optimum", "passes", "seconds", "train_error", "figures"} <= set(printed)
    options = {"bias": False, "passes": 3, "settings": {"step": 0.5}}
    run = compare((X, y), "logRegL2", "sag", lammy=5, **options).curves["sag, step=0.5"][0]
    swept = printed["solvers"]["sag, lammy=5, step=0.5"]
    assert (swept["objective"], swept["gap"]) == pytest.approx((run.objective[-1], run.gap[-1]))


def test_a_recorded_curve_is_shown_only_for_the_usual_settings(cli, monkeypatch):
    def expected(self, name):
        recorded = {"passes": np.arange(3.0), "objectives": np.full((1, 3), 1234.5)}
        return recorded.get(name.split("/")[1], np.zeros(4))

    monkeypatch.setattr("descentlab.course.reference.Computed.expected", expected)
    line = "-q 2.1.3 --data train.npz --passes 2 --format svg"
    assert "1234.5" in cli(line)[1]
    swept = json.loads(cli(f"{line} --set step=2 --json")[1])["2.1.3"]["solvers"]
    assert len(swept) == 3 and all(run["objective"] < 100 for run in swept.values())


def test_without_auto_a_smooth_problem_still_has_its_optimum(monkeypatch):
    monkeypatch.delitem(SOLVERS, "auto")
    assert ridge(lammy=3).optimum == pytest.approx(ridge_optimum(3), rel=1e-10)
    assert compare((X, y), "logRegL1", passes=2).optimum is None


@pytest.mark.parametrize("start", ["compare --solvers gd", "-q 2.3.4"])
def test_a_command_replaces_only_its_own_output_for_the_same_input(cli, start):
    Path("B").mkdir()
    np.savez("B/train.npz", X=2 * X, y=y)

    def written(data):
        out = cli(f"{start} --passes 2 --data {data} --format svg")[1]
        return [Path(line.split(": ")[1]) for line in out.splitlines()[-2:]]

    first = written("train.npz")
    kept = [path.read_bytes() for path in first]
    assert not set(written("B/train.npz")) & set(first)
    assert [path.read_bytes() for path in first] == kept and written("train.npz") == first
    first[1].write_text("my own notes")
    assert written("train.npz")[1] != first[1] and first[1].read_text() == "my own notes"


def test_to_csv_replaces_the_file_that_it_is_given(tmp_path):
    path = tmp_path / "a.csv"
    for lammy in 1, 2:
        ridge(lammy=lammy).to_csv(path)
        assert read_curves(path)[0].about["lammy"] == lammy


@settings(max_examples=15)
@given(st.text("=+-@'\"$,;ab é", min_size=1).filter(lambda text: text == text.strip()))
def test_curves_come_back_as_written_and_labels_stay_text(tmp_path_factory, label):
    result, path = ridge({label: "sag"}, passes=2), tmp_path_factory.mktemp("f") / "a.csv"
    result.to_csv(path)
    with open(path, encoding="utf-8") as file:
        assert not any(row["solver"][0] in "=+-@" for row in csv.DictReader(file))
    (curve,) = read_curves(path)
    assert curve.method == label
    assert np.array_equal(curve.runs[0].gap, result.curves[label][0].gap)


def test_a_released_file_opens_whole(cli):
    curves = {curve.method: curve for curve in read_curves(RELEASED)}
    points = sum(len(run.passes) for curve in curves.values() for run in curve.runs)
    assert points == len(RELEASED.read_text().splitlines()) - 1
    assert curves["cd-uniform"].runs[0].gap[-1] == 0.3382781616060439
    assert curves["auto"].optimum == pytest.approx(814.0640629)
    ridge().to_csv("new.csv")
    shutil.copy(RELEASED, "old.csv")
    status, out, _ = cli("plot old.csv new.csv --x seconds --format pdf")
    assert status == 0 and "cd-uniform" in out and "gd" in out and list(Path().glob("figs/*.pdf"))


def lines_changed(change):
    def edit(text):
        header, *rows = text.splitlines()
        return "\n".join(change(header, rows))

    return edit


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        lambda text: "My runs\n\n" + text.replace(",", "\t") + "\t\t\n",
        lines_changed(lambda header, rows: [header.upper(), *reversed(rows)]),
        lines_changed(lambda h, rows: [",".join(line.split(",")[::-1]) for line in (h, *rows)]),
    ],
)
def test_a_spreadsheets_copy_gives_the_same_curves(tmp_path, save):
    (tmp_path / "a.csv").write_bytes(save(RELEASED.read_text()).encode())
    ours, theirs = (
        {curve.method: curve.objectives.tolist() for curve in read_curves(path)}
        for path in (RELEASED, tmp_path / "a.csv")
    )
    assert ours == theirs


@pytest.mark.parametrize(
    "save, message",
    [
        (lambda text: text.encode("utf-16"), "UTF-8"),
        (lambda text: b"age,dose\n1,2\n", "no header"),
        (lambda text: text.replace("gap", "x").encode(), "'gap'"),
        (lambda text: text.replace("1608.689248078295", '"1,609"').encode(), "line 3.*'1,609'"),
        (lambda text: (text + text.splitlines()[1]).encode(), "two rows"),
        (
            lambda text: text.replace("error", "error,format").replace(",\n", ",,3\n").encode(),
            "upgr",
        ),
    ],
)
def test_a_file_that_is_unclear_is_refused(tmp_path, save, message):
    (tmp_path / "a.csv").write_bytes(save(RELEASED.read_text()))
    with pytest.raises(InputError, match=message):
        read_curves(tmp_path / "a.csv")


def test_plot_labels_by_what_differs(cli):
    for folder in "student-a", "student-b":
        Path(folder).mkdir()
        ridge().to_csv(f"{folder}/run.csv")
    ridge(lammy=3, settings={"step": 2}).to_csv("other.csv")

    def labels(flags):
        rows = cli(f"plot {flags} --format svg")[1].splitlines()
        return [row.split("  ")[0] for row in rows if row.startswith("gd")]

    assert labels("student-*/run.csv") == ["gd, student-a", "gd, student-b"]
    assert labels("student-a/run.csv other.csv") == ["gd, lammy=1", "gd, lammy=3, step=2"]
    assert labels("student-a/run.csv other.csv --labels $x^$,_y") == ["gd, $x^$", "gd, _y"]
    assert "2 different names" in cli("plot student-a/run.csv other.csv --labels one")[2]


def test_plot_loads_no_method_file_and_no_pandas(tmp_path):
    line = ["plot", str(RELEASED), "--figs", str(tmp_path)]
    heavy = {"findMin", "proxGrad", "stochasticGradient", "coordinateDescent", "pandas", "numba"}
    program = f"from descentlab.cli import main; assert not main({line}); import sys"
    program += f"; assert not sys.modules.keys() & {heavy}"
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)
