"""An instructor's own assignment, from assignment.toml to a student's marks."""

import compileall
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, Ridge

from descentlab.course.loader import catalogue, resolve
from descentlab.course.model import Assignment

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples" / "projected"
TOML = """
title = "Sparse coding: part <2>"

[questions."2.1.3"]
passes = 5

[questions."2.2.2"]
points = 6
passes = 10

[questions."2.3.4"]
points = 4
data = "cancer.csv"
label = "outcome"
lammy = 2.5
"""


@pytest.fixture(scope="module")
def term(tmp_path_factory, command):
    """A folder with the assignment `a2` and its starter, and what `starter` printed."""
    folder = tmp_path_factory.mktemp("term")
    (folder / "a2").mkdir()
    (folder / "a2/assignment.toml").write_text(TOML, "utf-8-sig")  # as Notepad may save it
    rng = np.random.default_rng(0)
    X = rng.standard_normal((80, 3))
    table = np.c_[X[:, 0] + rng.standard_normal(80) > 0, X]
    np.savetxt(folder / "a2/cancer.csv", table, "%.17g", ",", header="outcome,a,b,c", comments="")
    done = command("starter", "starter", "--assignment", "a2", cwd=folder)
    assert done.returncode == 0, done.stderr
    compileall.compile_dir(folder / "starter", quiet=1)  # once, and not by each process
    return folder, done.stdout, table


def test_the_starter_has_just_the_chosen_questions(term, command):
    starter = term[0] / "starter"
    listing = command(folder=starter).stdout
    assert listing == command("--assignment", "a2", cwd=term[0]).stdout
    handout = (starter / "README.md").read_text("utf-8")
    for text in listing, handout:
        assert [n for n in catalogue().questions if f" {n} " in text] == ["2.1.3", "2.2.2", "2.3.4"]
    assert "| 2.2.2 | `proxGradL1` | `proxGrad.py` | 4 |" in handout
    assert not (starter / "assignment/steepest").exists() and not list(starter.rglob("*.toml"))


def test_only_the_holes_that_are_needed_are_given_away(term):
    folder, printed, _ = term
    assert printed.splitlines()[-1].endswith("coordinate_lipschitz, coordinate_pass.")
    blank = "".join(path.read_text("utf-8") for path in (folder / "starter").glob("*.py"))
    holes = {hole for question in catalogue().select() for hole in question.holes}
    assert blank.count("raise NotImplementedError(") == len(holes) - 2


def test_a_student_gets_the_instructor_s_points_data_and_optimum(term, command, tmp_path):
    folder, _, table = term
    work = shutil.copytree(folder / "starter", tmp_path / "work")
    for file in "proxGrad.py", "stochasticGradient.py":
        shutil.copy(ROOT / file, work)
    at_home = json.loads(command("grade", "--json", folder=work).stdout)
    official = json.loads(command("grade", work, "--assignment", folder / "a2", "--json").stdout)
    for results in at_home, official:
        scores = [(test["score"], test["max_score"]) for test in results["tests"]]
        assert scores == [(0, 1), (2, 2), (4, 4), (2.67, 2.67), (1.33, 1.33)]
        assert results["score"] == 10 and not results["extra_data"]["notes"]

    X, y = table[:, 1:], 2 * table[:, 0] - 1
    w = LogisticRegression(C=1 / 2.5, fit_intercept=False, tol=1e-10).fit(X, y).coef_[0]
    found = json.loads(command("-q", "2.3.4", "--json", folder=work).stdout)["2.3.4"]
    assert found["optimum"] == pytest.approx(np.logaddexp(0, -y * (X @ w)).sum() + 1.25 * w @ w)

    assert command("report", folder=work).returncode == 0
    page = (work / "report.html").read_text("utf-8")
    assert (
        "Sparse coding: part &lt;2&gt;" in page and "10/11" in page and page.count("<article") == 3
    )


def test_grading_against_another_assignment_says_so(term, command):
    printed = command("grade", term[0] / "starter", "-q", "2.2.2").stdout
    assert "another assignment" in printed and "<2>" in printed


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "needs a folder with assignment.toml"),
        ("title = Assignment", "not valid TOML"),
        ('titel = "A"', "unknown key 'titel'"),
        ('title = "A\\nimport os"', "one line of text"),
        ('[questions."2.2.9"]', "'2.2.9'"),
        ("[questions.2.2.2]", '[questions."N"]'),
        ('[questions]\n"2.2.2" = 6', "must be a table"),
        ('[questions."2.2.2"]\npionts = 6', "unknown key 'pionts'"),
        ('[questions."2.2.2"]\npoints = "six"', "points must be a number"),
        ('[questions."2.2.2"]\npoints = -1', "zero or more"),
        ('[questions."2.2.2"]\npasses = 2.5', "whole number"),
        ('[questions."2.2.2"]\nwritten = 3', "no written answer"),
        ('[questions."2.2.2"]\ndata = "gone.csv"', "gone.csv, which is missing"),
        ('[questions."3.1"]\ndata = "digits"', "3.1 needs two classes"),
    ],
)
def test_a_mistake_in_the_file_gets_one_sentence(cli, text, cause):
    Path("a2").mkdir()
    if text:
        Path("a2/assignment.toml").write_text(text)
    status, out, err = cli("starter out --assignment a2")
    assert (status, out) == (2, "") and cause in err.splitlines()[-1]
    assert [path.name for path in Path().iterdir()] == ["a2"]


@given(st.sampled_from(list(catalogue().questions)), st.integers(0, 10_000))
def test_points_are_shared_in_proportion_and_add_up(number, hundredths):
    before, points = catalogue(), hundredths / 100
    after = resolve(before, {"questions": {number: {"points": points}}}, Path())
    assert Assignment.from_json(after.to_json()) == after
    old, new = before.questions[number], after.questions[number]
    assert new.points == points
    shares = [points * hole.points / old.points for hole in old.holes]
    assert [hole.points for hole in new.holes] == pytest.approx(shares, abs=0.0101)


def test_the_example_is_short():
    paths = [*EXAMPLE.rglob("*.py"), EXAMPLE / "assignment.toml"]
    assert sum(len(path.read_text("utf-8").splitlines()) for path in paths) < 100


def test_the_example_s_new_question_runs_is_published_and_is_graded(command, tmp_path):
    def instructor(*args):
        return command(*args, "--assignment", EXAMPLE, cwd=tmp_path)

    found = json.loads(instructor("-q", "4.1", "--json").stdout)["4.1"]
    assert found["objective"] == pytest.approx(found["optimum"], rel=1e-4)
    assert instructor("starter", "work").returncode == 0
    assert instructor("gradescope", "auto.zip").returncode == 0
    with zipfile.ZipFile(tmp_path / "auto.zip") as archive:
        assert not any(b"w * radius" in archive.read(name) for name in archive.namelist())

    work = tmp_path / "work"
    compileall.compile_dir(work / "descentlab", quiet=1)
    blank = (work / "projectedGradient.py").read_text("utf-8")
    assert "4.1: write project in projectedGradient.py" in command("-q", "4.1", folder=work).stderr
    for answer, line, words in [
        ("w * radius / max(radius, np.linalg.norm(w))", "-q 4.1", "Marks for 4.1: 3/3"),
        ("np.clip(w, -radius, radius)", "grade -q 4.1", "projects on a box"),
        ("w * radius / np.linalg.norm(w)", "grade -q 4.1", "4.1 0/3"),
    ]:
        source = f"{blank[: blank.index('raise Not')]}return {answer}"
        (work / "projectedGradient.py").write_text(source, "utf-8")
        assert words in " ".join(command(*line.split(), folder=work).stdout.split())
    (test,) = json.loads(instructor("grade", "work", "-q", "4", "--json").stdout)["tests"]
    assert test["score"] == 0 and "inside the ball" in test["output"]


FITTING = """
from descentlab.course.answer import Answer, draw_gaps
from descentlab.course.model import Question, Section
from linearModels import SOLVERS, leastSquaresL2, logRegL2

def ask(number, model, data):
    def fit(lab):
        problem = model(lab.lammy).problem(lab.data.X, lab.data.y)
        own = lab.run(SOLVERS["findMin"], problem, own=True)
        figure, (ax,) = lab.figure(1)
        draw_gaps(ax, [own])
        return Answer(own, figure, [])
    return Question(number, Section("5", "Fits", "A fit", "f(w)", data, 2, 100), "Fit", "", (), fit)

QUESTIONS = [ask("5.1", leastSquaresL2, "real.npz"), ask("5.2", logRegL2, "signs.npz")]
"""


def test_a_new_question_may_fit_any_model_with_its_bias(command, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 3))
    y = X @ [2, -1, 0] + 1.5 + rng.standard_normal(200)
    np.savez(tmp_path / "real.npz", X=X, y=y)
    np.savez(tmp_path / "signs.npz", X=X, y=np.sign(y))
    (tmp_path / "assignment.toml").write_text("")
    (tmp_path / "fits").mkdir()
    (tmp_path / "fits/questions.py").write_text(FITTING)
    done = command("-q", "5", "--json", "--assignment", "assignment.toml", cwd=tmp_path)
    ridge, logistic = json.loads(done.stdout).values()
    residuals = Ridge(2).fit(X, y).predict(X) - y
    assert ridge["train_mse"] == pytest.approx(np.mean(residuals**2), rel=1e-4)
    accuracy = LogisticRegression(C=1 / 2).fit(X, np.sign(y)).score(X, np.sign(y))
    assert logistic["train_error"] == pytest.approx(1 - accuracy)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("from . import key", "questions.py would fail in the starter"),
        ("", "need a key.py"),
    ],
)
def test_a_starter_that_could_not_run_is_not_written(command, tmp_path, line, words):
    folder = shutil.copytree(EXAMPLE, tmp_path / "a3")
    (folder / "assignment.toml").write_text('[questions."4.1"]\npasses = 1')
    with open(folder / "ball/questions.py", "a", encoding="utf-8") as file:
        file.write(line)
    if not line:
        (folder / "ball/key.py").unlink()
    done = command("starter", "work", "--assignment", folder, cwd=tmp_path)
    assert words in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "work").exists()
