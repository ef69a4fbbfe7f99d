"""The command line as a user meets it: output, bad input, the report, Ctrl-C and a starter."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import main
from descentlab.questions import QUESTIONS, select
from descentlab.report.page import formula

ROOT = Path(main.__file__).parent


@pytest.fixture
def cli(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line):
        try:
            status = main.main(line.split())
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def python(*args, cwd=ROOT):
    return subprocess.run([sys.executable, *args], cwd=cwd, capture_output=True, encoding="utf-8")


def test_listing_the_questions_loads_no_numpy():
    done = python("-X", "importtime", "main.py")
    assert all(number in done.stdout for number in QUESTIONS) and len(QUESTIONS) == 14
    assert "argparse" in done.stderr and "numpy" not in done.stderr


def test_a_section_stands_for_its_questions():
    assert select("2.2") == ["2.2.1", "2.2.2", "2.2.3"]
    assert select("2") + select("3") == select("ALL") == list(QUESTIONS)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("-q 2.1.5", "2.1.3, 2.1.4"),
        ("-q 231", "2.3.1"),
        ("2.1.1", "use -q"),
        ("--json", "Name a question"),
        ("-q 3.1 --lammy -1", "--lammy: must be a finite number, 0 or more"),
        ("-q 3.1 --lammy=-1e-3", "0 or more"),
        ("-q 3.1 --lammy -1e-3", "0 or more"),
        ("-q 3.1 --lammy nan", "finite"),
        ("-q 3.1 --passes 0", "1 or more"),
        ("-q 3.1 --format gif", "png"),
        ("-q 3.1 --data gone.npz", "no file gone.npz"),
        ("-q 3.1 --valid nan.npz", "--data"),
        ("-q 2.1 --data digits", "needs two classes but digits has 10"),
        ("-q 2.2.1 --data measured.npz", "hardly classes"),
        ("-q all --data nan.npz", "NaN at row 1, column 0"),
        ("-q 3.1 --figs nan.npz", "folder nan.npz (it is a file)"),
        ("-q 3.1 --figs nan.npz/below", "Cannot write"),
        ("-q 3.1 --passes 1 --figs taken", "3.1_passes-1.png"),
        ("report nan.npz", ".html"),
    ],
)
def test_bad_input_gets_one_sentence(cli, line, cause):
    np.savez("nan.npz", X=[[1.0], [np.nan]], y=[0, 1])
    np.savez("measured.npz", X=np.ones((50, 1)), y=np.linspace(0, 1, 50))
    Path("taken/3.1_passes-1.png").mkdir(parents=True)
    status, out, err = cli(line)
    (message,) = [text for text in err.splitlines() if not text.endswith("]")]  # not progress
    assert (status, out) == (2, "") and cause in message


def test_only_default_settings_write_the_reference_figure(cli):
    status, out, _ = cli("-q 2.2.1 --lammy 10 --data planted --seed 0")
    assert status == 0 and out.endswith(f"Figure: {Path('figs/2.2.1.png')}\n")
    assert Path("figs/2.2.1.png").read_bytes().startswith(b"\x89PNG")
    found = json.loads(cli("-q 2.2.1 --lammy 2.5 --passes 3 --format pdf --json")[1])
    (figure,) = map(Path, found["2.2.1"]["figures"])
    assert figure.name == "2.2.1_lammy-2.5_passes-3.pdf" and figure.read_bytes()[:4] == b"%PDF"


def test_questions_that_do_not_suit_the_data_are_skipped(cli):
    X = np.random.default_rng(0).standard_normal((30, 3))
    np.savez("three.npz", X=X, y=X.argmax(axis=1))
    status, out, err = cli("-q all --data three.npz --json")
    assert status == 0 and list(json.loads(out)) == select("2.2")
    assert "Skipped 2.1.1" in err and "3.3: each needs two classes" in err


def test_the_report_is_one_file_that_loads_nothing(cli):
    assert cli("report out/page.html -q 3 --passes 4")[0] == 0
    page = Path("out/page.html").read_text(encoding="utf-8")
    targets = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert all(target.startswith(("data:", "#")) for target in targets)
    assert all(f'id="{target[1:]}"' in page for target in targets if target[0] == "#")
    assert page.count("data:image/png") == page.count("<table>") == 3
    assert not re.search(r"<script|url\(|@import", page) and not Path("figs").exists()


def test_every_formula_can_be_typeset():
    texs = {tex for q in QUESTIONS.values() for tex in (q.section.formula, *q.formulas)}
    assert all("data:image/svg+xml" in formula(tex) for tex in texs)


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_a_long_run_shows_progress_and_stops_at_ctrl_c(tmp_path):
    command = [sys.executable, ROOT / "main.py", "-q", "2.3.1", "--passes", "1000000"]
    pipes = {"stderr": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as child:
        first = child.stderr.readline()
        child.send_signal(signal.SIGINT)
        rest = child.stderr.read()
    assert first.startswith("2.3.1") and child.returncode == 130
    assert "Interrupted" in rest and "Traceback" not in rest


@pytest.fixture
def starter(cli, tmp_path):
    assert cli("starter student")[0] == 0
    return tmp_path / "student"


def test_a_starter_names_its_holes_and_marks_them_in_the_report(starter):
    done = python("main.py", "-q", "2.2.3", cwd=starter)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert "2.2.3: write groupSoftThreshold in proxGrad.py" in done.stderr

    source = (starter / "findMin.py").read_text(encoding="utf-8")
    for number, body in ("3.1", "return -g"), ("3.2", "return 1 / 0"):
        source = re.sub(rf'raise NotImplementedError\("{number}.*', body, source)
    (starter / "findMin.py").write_text(source, encoding="utf-8")
    done = python("main.py", "report", "-q", "3", cwd=starter)
    page = (starter / "report.html").read_text(encoding="utf-8")
    assert done.returncode == 0 and "3.2 (unfinished), 3.3 (unfinished)" in done.stdout
    assert "2-norm: yours" in page and "2-norm: expected" in page and "∞-norm</td>" in page
    assert "ZeroDivisionError at findMin.py" in page and "3.3: write steepestDirection" in page


OWN_SOLVER = """
def proxGradL1(funObj, w, lammy, maxEvals, *args):
    print("chatter")
    for _ in range(maxEvals):
        v = w.ravel() - 0.004 * funObj(w.ravel(), *args)[1]
        w = np.sign(v) * np.maximum(0, abs(v) - {threshold})
    return w, 0.0
"""


@pytest.mark.parametrize(("threshold", "is_right"), [("0.004 * lammy", True), ("0.004", False)])
def test_a_starter_measures_any_solver_by_the_true_objective(starter, threshold, is_right):
    with open(starter / "proxGrad.py", "a", encoding="utf-8") as file:
        file.write(OWN_SOLVER.format(threshold=threshold))
    found = json.loads(python("main.py", "-q", "2.2.2", "--json", cwd=starter).stdout)["2.2.2"]
    gap = found["objective"] / found["optimum"] - 1
    assert found["passes"] == 500 and (abs(gap) < 1e-6 if is_right else gap > 0.1)
