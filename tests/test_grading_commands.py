"""grade, starter and gradescope, as a student and an instructor run them."""

import ast
import csv
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from submissions import BLANK, ROOT, SOLUTION, filled, lost, python, write

from descentcore.checks import InputError
from descentlab.grading import expected, marks
from descentlab.grading.checks import CHECKS
from descentlab.grading.submission import read_submission, repair
from main import main

NO_ALPHA = filled("plain", "(v, alpha * lammy)", "(v, lammy)")


def zipped(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return path


@pytest.fixture(scope="module")
def starter(tmp_path_factory):
    folder = tmp_path_factory.mktemp("starter")
    assert main(["starter", str(folder)]) == 0
    return folder


def test_the_checkout_gets_full_marks(capsys):
    assert main(["grade", "--json"]) == 0
    tests = json.loads(capsys.readouterr().out)["tests"]
    assert list(marks.points({"tests": tests}).values()) == [
        3,
        2,
        1,
        1,
        2,
        3,
        4,
        2,
        1,
        2,
        3,
        1,
        1,
        1,
    ]


def test_feedback_gives_the_cause_the_input_and_both_answers(tmp_path, capsys):
    folder = write(tmp_path / "ada", NO_ALPHA)
    (folder / "descentcore").mkdir()  # nothing but the six files is trusted
    (folder / "descentcore" / "__init__.py").write_text("raise SystemExit")
    assert main(["grade", str(folder), "-q", "2.2.2"]) == 1
    printed = capsys.readouterr().out
    for words in "1/3", "your threshold is λ; it must be α·λ", "Input:", "Got:", "Expected:":
        assert words in printed
    assert (
        int(re.search(r"seed (\d+)", printed)[1])
        != expected.load(expected.CASES)["sets"][0]["seed"]
    )


@pytest.mark.parametrize("prefix", ["", "hw 1/", "hw\\", "a/b/"])
@pytest.mark.parametrize("spell", [str, str.lower, str.upper])
def test_files_are_found_however_they_were_packed(tmp_path, prefix, spell):
    files = {prefix + spell(file): source for file, source in SOLUTION.items()}
    files |= {"__MACOSX/._findMin.py": b"junk", ".ipynb_checkpoints/findMin.py": b"old"}
    files[prefix + "backup/findMin.py"] = b"old"
    archive = zipped(tmp_path / "ada.zip", files)
    assert read_submission(archive) == read_submission(tmp_path) == SOLUTION
    if "\\" not in prefix:
        shutil.unpack_archive(archive, tmp_path / "ada")
        assert read_submission(tmp_path / "ada") == SOLUTION


def test_a_huge_file_is_not_read_whole(tmp_path):
    archive = zipped(tmp_path / "ada.zip", {"findMin.py": b"#" * 10**7})
    with pytest.raises(OSError, match="over 1,000,000 bytes"):
        exec(read_submission(archive)["findMin.py"])


@given(
    st.integers(0, len(SOLUTION["proxGrad.py"])),
    st.binary(max_size=3) | st.sampled_from([b"(", b'"""', b"\n  x", b":"]),
)
@pytest.mark.filterwarnings("ignore")
def test_repair_keeps_line_numbers_whatever_the_damage(place, junk):
    source = SOLUTION["proxGrad.py"][:place] + junk + SOLUTION["proxGrad.py"][place:]
    before, after = source.splitlines(), repair("proxGrad.py", source).splitlines()
    for old, new in zip(before, after, strict=False):
        assert new in (old, b"") or b"raise SyntaxError" in new


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["grade", "nowhere"], "no folder or zip"),
        (["grade", "notes.csv"], "neither a folder nor"),
        (["grade", "class"], "several submissions"),
        (["grade", "-q", "2.9"], "no question"),
        (["grade", "class/ada", "--csv", "notes.csv"], "not a marks file"),
        (["grade", "class/ada", "--csv", "nowhere/marks.csv"], "cannot be written"),
        (["starter", "class/ada"], "may hold work"),
        (["starter", "notes.csv"], "may hold work"),
        (["gradescope", "notes.csv"], "not a descentlab autograder"),
    ],
)
def test_bad_input_gets_a_sentence_and_changes_nothing(
    tmp_path, monkeypatch, capsys, arguments, words
):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    monkeypatch.chdir(tmp_path)
    for name in "ada", "bob":
        write(tmp_path / "class" / name, {"findMin.py": b"# mine"})
    Path("notes.csv").write_text("student,email\nada,ada@example.com\n")
    before = contents()
    assert main(arguments) == 2
    (sentence,) = capsys.readouterr().err.splitlines()
    assert words in sentence
    assert contents() == before


def test_a_class_gets_a_row_each_and_keeps_its_earlier_marks(tmp_path, capsys):
    write(tmp_path / "Zoë", SOLUTION)
    write(tmp_path / "=1+1", NO_ALPHA)
    zipped(tmp_path / "007.zip", NO_ALPHA)
    (tmp_path / "torn.zip").write_bytes(b"PK")
    sheet = tmp_path / "marks.csv"

    def grade(*paths):
        return main(["grade", *map(str, paths), "-q", "2.2.2", "--csv", str(sheet)])

    assert grade(*tmp_path.iterdir()) == 1
    with sheet.open(encoding="utf-8-sig", newline="") as stream:
        rows = {row["student"]: row for row in csv.DictReader(stream)}
    scores = {name: row["2.2.2"] for name, row in rows.items()}
    assert scores == {"Zoë": "3", "'=1+1": "1", "'007": "1", "torn": "0"}
    assert rows["'007"]["mistakes"] == "threshold-no-alpha"
    assert "intact zip" in rows["torn"]["notes"]
    assert "2  threshold-no-alpha" in capsys.readouterr().out

    first = sheet.read_bytes()
    grade(tmp_path / "torn.zip", sheet)
    assert (tmp_path / "marks.csv.1").read_bytes() == first
    assert len(sheet.read_bytes().splitlines()) == 2


def test_the_starter_holds_no_solution(starter):
    sources = {path: path.read_text(encoding="utf-8") for path in starter.rglob("*.py")}
    everything = "\n".join(sources.values()) + (starter / "data" / expected.BLANKS).read_text()
    assert not {"autoSolver", "native", "lazy", "mistakes", "cases", "__pycache__"} & {
        path.stem for path in starter.rglob("*")
    }
    assert not re.search(r"# (hole:|solution only)|def proximal_steps", everything)
    for check in CHECKS:
        name, source = check.function.split(".")[-1], SOLUTION[check.file].decode()
        node = [n for n in ast.walk(ast.parse(source)) if getattr(n, "name", "") == name][-1]
        assert check.question in ast.get_docstring(node)
        assert f"`{check.function}`" in (starter / "README.md").read_text(encoding="utf-8")
        last = ast.get_source_segment(source, node.body[-1])
        assert last not in everything or last.startswith(("raise", "return minimise"))
    assert "column_slope" not in sources[starter / "coordinateDescent.py"]
    assert "line_search_steps, minimise" in sources[starter / "proxGrad.py"]


def test_every_marked_hole_has_a_check():
    holes = {
        (question, file, name)
        for file, source in SOLUTION.items()
        for questions, name in re.findall(r"# hole: (.+)\n *def (\w+)", source.decode())
        for question in questions.split()
    }
    assert holes == {(c.question, c.file, c.function.split(".")[-1]) for c in CHECKS}


def test_a_student_works_in_the_starter(starter, tmp_path):
    folder = shutil.copytree(starter, tmp_path / "ada")
    ran = python(folder, "main.py", "-q", "2.3.4")
    assert ran.returncode == 2
    assert "2.3.4: write sag_step_size in stochasticGradient.py" in ran.stderr
    assert "Traceback" not in ran.stderr

    write(folder, NO_ALPHA | {"findMin.py": BLANK["findMin.py"] + b"def broken(:"})
    (folder / "coordinateDescent.py").unlink()
    ran = python(folder, "main.py", "grade", "--json", env={**os.environ, "PYTHONPATH": str(ROOT)})
    failed = lost(json.loads(ran.stdout))
    assert ran.returncode == 1
    assert failed.pop("2.2.2.2")["extra_data"] == {"mistake": "threshold-no-alpha"}
    assert failed.keys() == {c.number for c in CHECKS if c.number.startswith(("2.1", "3"))}

    write(folder, filled("plain"))
    answer = json.loads(python(folder, "main.py", "-q", "2.2.3", "--json").stdout)["2.2.3"]
    assert answer["objective"] == pytest.approx(expected.reference("2.2.3").optimum, rel=1e-2)
    assert (folder / answer["figures"][0]).exists()


def test_the_wheels_layout_gives_the_same_starter_and_grades_the_work_at_hand(starter, tmp_path):
    site = write(tmp_path / "site", SOLUTION)
    for package in "descentcore", "descentlab":
        shutil.copytree(ROOT / package, site / package)
    shutil.copytree(ROOT / "data", site / "descentlab" / "data")
    for script in "main.py", "utils.py":
        shutil.copy(ROOT / script, site / "descentlab")
    installed = {"env": {**os.environ, "PYTHONPATH": str(site)}}
    python(tmp_path, "-m", "descentlab.main", "starter", "ada", **installed)

    def contents(folder):
        files = (path for path in folder.rglob("*") if path.is_file())
        return {path.relative_to(folder): path.read_bytes() for path in files}

    assert contents(tmp_path / "ada") == contents(starter)
    ran = python(tmp_path / "ada", site / "descentlab" / "main.py", "grade", "-q", "3", **installed)
    assert "Total  0/3" in ran.stdout


def test_later_formats_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(expected, "DATA", tmp_path)
    (tmp_path / expected.CASES).write_text(json.dumps({"format": expected.FORMAT + 1}))
    with pytest.raises(InputError, match="later descentlab"):
        expected.load(expected.CASES)


@pytest.mark.skipif(sys.platform == "win32", reason="Gradescope runs bash")
def test_the_autograder_runs_by_its_own_scripts(tmp_path, monkeypatch):
    monkeypatch.setattr("descentlab.grading.gradescope.SETS", 2)
    assert main(["gradescope", str(tmp_path / "grader.zip"), "--seed", "7"]) == 0
    root = tmp_path / "autograder"
    with zipfile.ZipFile(tmp_path / "grader.zip") as archive:
        for entry in archive.infolist():
            os.chmod(archive.extract(entry, root / "source"), entry.external_attr >> 16)
    assert (root / "source" / "proxGrad.py").read_bytes() == BLANK["proxGrad.py"]
    shutil.copy(root / "source" / "run_autograder", root)
    write(root / "submission" / "hw", NO_ALPHA)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(script):
        subprocess.run([root / script], cwd=tmp_path, env={**os.environ, "PATH": path}, check=True)

    def results():
        found = json.loads((root / "results" / "results.json").read_text())
        keys = {"name", "number", "score", "max_score", "status", "output"}
        assert [test["number"] for test in found["tests"]] == [check.number for check in CHECKS]
        assert all(keys <= test.keys() for test in found["tests"])
        return found

    run("source/setup.sh")
    run("run_autograder")
    assert lost(results()).keys() == {"2.2.2.2"}
    assert results()["extra_data"]["seed"] in (7, 8)

    (root / "source" / "descentlab" / "grading" / "commands.py").write_text("raise SystemExit(1)")
    with pytest.raises(subprocess.CalledProcessError):
        run("source/run_autograder")
    assert "did not finish" in results()["tests"][0]["output"]
