"""The student's folder: what it holds, and what a student sees in it."""

import ast
import builtins
import compileall
import json
import re
import shutil
from pathlib import Path
from symtable import symtable
from unittest.mock import patch

import numpy as np
import pytest

from descentlab.cli import main
from descentlab.course.blanks import definitions
from descentlab.course.loader import catalogue
from descentlab.course.reference import Recorded
from descentlab.publish.starter import ENGINE

ROOT = Path(__file__).parents[1]
RELEASED = ROOT / "tests" / "data" / "released"


@pytest.fixture(scope="module")
def starter(tmp_path_factory):
    """With the stored curves, which test_expected.py compares with fresh ones."""
    folder = tmp_path_factory.mktemp("starter")
    with patch("descentlab.publish.starter.record", lambda _: Recorded()._arrays):
        assert main(["starter", str(folder)]) == 0
    compileall.compile_dir(folder, quiet=1)  # once, and not by each process of each copy
    return folder


@pytest.fixture
def work(starter, tmp_path):
    return shutil.copytree(starter, tmp_path / "work")


def fill(work, file, **bodies):
    """Write the holes whose refusals start with these numbers: _3_1="return -g"."""
    source = (work / file).read_text("utf-8")
    for number, body in bodies.items():
        source = re.sub(
            rf'raise NotImplementedError\("{number[1:].replace("_", ".")}.*', body, source
        )
    (work / file).write_text(source, "utf-8")


def test_it_holds_no_solution(starter):
    paths = [path for path in starter.rglob("*") if path.suffix in (".py", ".json", ".md")]
    assert not {"native", "lazy", "tuned", "key"} & {path.stem for path in paths}
    everything = "\n".join(path.read_text("utf-8") for path in paths)
    assert not (starter / "autoSolver").exists() and "def proximal_steps" not in everything
    for hole in (hole for question in catalogue().select() for hole in question.holes):
        source = (ROOT / hole.file).read_text("utf-8")
        body = dict(definitions(ast.parse(source)))[hole.function].body[1:]
        longest = max((ast.get_source_segment(source, part) for part in body), key=len)
        assert longest not in everything or longest.startswith(("raise", "steps = line_search"))


def test_it_defines_every_name_that_the_plain_solution_uses(starter):
    def names(table):
        wanted = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_global()}
        return wanted.union(*map(names, table.get_children()))

    for hole in (hole for question in catalogue().select() for hole in question.holes):
        source = (ROOT / hole.file).read_text("utf-8")
        code = ast.unparse(dict(definitions(ast.parse(source)))[hole.function])
        (function,) = symtable(code, hole.file, "exec").get_children()
        blank = symtable((starter / hole.file).read_text("utf-8"), hole.file, "exec")
        assert not names(function) - {*blank.get_identifiers(), *dir(builtins)}, hole.function


def test_each_file_of_the_engine_is_listed_or_known_to_be_withheld():
    listed = {
        f"{folder}/{name}.py"
        for folder, names in ENGINE.items()
        for name in ["__init__", *names.split()]
    }
    packages = "descentlab", "descentmodels", "descentcore"
    found = {p.relative_to(ROOT).as_posix() for top in packages for p in (ROOT / top).rglob("*.py")}
    assert found ^ listed == {f"descentcore/{name}.py" for name in ("native", "lazy", "tuned")}


def test_a_folder_that_may_hold_work_is_refused(cli):
    Path("mine").mkdir()
    Path("mine/notes.txt").write_text("mine")
    for name in "mine", "mine/notes.txt":
        assert cli(f"starter {name}")[::2] == (
            2,
            f"{Path(name)} already exists and may hold work; name a new folder.\n",
        )


def test_the_stored_copy_of_the_assignment_is_up_to_date(starter):
    stored, fresh = (folder / "data/assignment.json" for folder in (ROOT, starter))
    assert stored.read_bytes() == fresh.read_bytes(), "run `python main.py expected`"


def test_a_question_names_its_holes_and_ends_with_its_marks(work, command):
    done = command("-q", "2.2.3", folder=work)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert "Marks for 2.2.3: 0/4" in done.stdout
    assert "2.2.3: write groupSoftThreshold in proxGrad.py" in done.stdout

    fill(work, "findMin.py", _3_2="return -g * (g == g.max())")
    ending = command("-q", "3.2", "--passes", "3", folder=work).stdout.partition("Figure:")[2]
    assert "Marks for 3.2: 0/1" in ending and "in size is negative" in " ".join(ending.split())


@pytest.mark.parametrize("accident", ["def broken(:", "exit()", "import os; os._exit(0)"])
def test_an_accident_in_one_file_costs_the_report_only_its_own_questions(work, command, accident):
    fill(work, "findMin.py", _3_1="return -g  # <b>", _3_2="return 1 / 0", _3_3="exit()")
    with open(work / "proxGrad.py", "a", encoding="utf-8") as file:
        file.write(accident)
    done = command("report", "-q", "3,2.2.2", folder=work)
    assert done.returncode == 0
    assert "2.2.2 (unfinished), 3.2 (unfinished), 3.3 (unfinished)." in done.stdout
    page = (work / "report.html").read_text("utf-8")
    contents = re.sub("<.*?>", "", page.partition("<body>")[2].partition("</nav>")[0])
    assert "1/6" in contents and "2-norm 1/1" in contents and "1-norm 0/1" in contents
    assert "(yours)" in page and "(solution)" in page and "ZeroDivisionError" in page
    assert "return -g  # &lt;b&gt;" in page


def test_the_report_shows_written_answers_as_text_and_gives_none_away(work, command):
    shutil.copy(ROOT / "coordinateDescent.py", work)
    answers = (work / "answers.md").read_text("utf-8")
    (work / "answers.md").write_text(
        answers.replace("win?", "win?\n<script>steps</script>"), "utf-8"
    )
    command("report", "-q", "2.1.4", "--passes", "2", folder=work)
    page = (work / "report.html").read_text("utf-8")
    assert "&lt;script&gt;steps" in page and "<script" not in page
    told = command("-q", "2.1.4", "--passes", "2", cwd=work.parent).stdout
    assert "flat" in told and "flat" not in re.sub(r'src="[^"]*"', "", page)


OWN_SOLVER = """
def proxGradL1(funObj, w, lammy, maxEvals, *args):
    print("chatter")
    for _ in range(maxEvals):
        v = w.ravel() - 0.004 * funObj(w.ravel(), *args)[1]
        w = np.sign(v) * np.maximum(0, abs(v) - {threshold})
    return w, 0.0
"""


@pytest.mark.parametrize(("threshold", "is_right"), [("0.004 * lammy", True), ("0.004", False)])
def test_any_solver_is_measured_by_the_true_objective(work, command, threshold, is_right):
    with open(work / "proxGrad.py", "a", encoding="utf-8") as file:
        file.write(OWN_SOLVER.format(threshold=threshold))
    found = json.loads(command("-q", "2.2.2", "--json", folder=work).stdout)["2.2.2"]
    gap = found["objective"] / found["optimum"] - 1
    assert found["passes"] == 500 and (abs(gap) < 1e-6 if is_right else gap > 0.1)


def test_a_released_submission_runs_on_the_released_expected_curves(work, command):
    shutil.copytree(RELEASED, work, dirs_exist_ok=True)
    shutil.copy(ROOT / "tests/data/expected-1.npz", work / "data/expected.npz")
    done = command("-q", "2.1.3,2.2.3,3.3", folder=work)
    assert done.returncode == 0 and done.stdout.count("the solution's gap is") == 3
    with np.load(work / "data/expected.npz") as stored:
        assert f"{stored['2.2.3/optimum']:.10g}" in done.stdout
