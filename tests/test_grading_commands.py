"""grade and handin, as a student and an instructor run them."""

import io
import json
import os
import pkgutil
import re
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest
from downloads import (
    ASSIGNMENT,
    BLANK,
    SOLUTION,
    canvas,
    moodle,
    rows_of,
    saved,
    under,
    work,
    zipped,
)

from descentlab.cli import main
from descentlab.course.written import template
from descentlab.places import ROOT

QUESTION = ["-q", "2.1.3"]  # one point, and quick to grade
FILE = "coordinateDescent.py"
WRONG = SOLUTION | {FILE: SOLUTION[FILE] + b"\nuniform_rule = lc_rule\n"}
ANSWER = template(ASSIGNMENT).replace("## 2.2.3", "<script>1 < 2</script>\n## 2.2.3").encode()


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def grade(*arguments):
    return main(["grade", *map(str, arguments), *QUESTION])


def test_the_checkout_and_one_submission(tmp_path, capsys):
    assert grade("--json") == 0
    assert json.loads(capsys.readouterr().out)["score"] == 1
    saved(tmp_path / "one", WRONG | {"descentcore/__init__.py": b"raise SystemExit"})
    assert grade("one") == 1
    printed = capsys.readouterr().out
    assert "0/1" in printed and "must be 1/L_j" in printed
    assert int(re.search(r"seed (\d+)", printed)[1]) > 0


def test_named_submissions_get_a_row_each(tmp_path, capsys):
    tree = under("Zoë", SOLUTION) | under("=1+1", WRONG) | {"007.zip": zipped(WRONG)}
    tree |= {"torn.zip": b"PK", "notes.txt": b"", "unclear/a2.ipynb": b"{}"}
    tree["Zoë/findMin.py"] = (
        b"\xef\xbb\xbf# Quiz [descentlab 00000000]\r\n" + SOLUTION["findMin.py"]
    )
    saved(tmp_path, tree)
    assert grade("*", "--csv", "marks.csv", "--seed", "7") == 1
    rows = rows_of(tmp_path / "marks.csv")
    scores = {name: row["total"] for name, row in rows.items()}
    assert scores == {"Zoë": "1", "'=1+1": "0", "'007": "0", "torn": "0", "unclear": ""}
    assert rows["'007"]["mistakes"] == "step-lc"
    assert "intact zip" in rows["torn"]["notes"]
    assert "007.zip/proxGrad.py" in rows["'007"]["files graded"]
    printed = capsys.readouterr().out
    for words in "Found 5 students", "notes.txt", "2  step-lc", "Mean 0.2/1, on seed 7":
        assert words in printed
    assert re.search("Zoë: .*another assignment", printed)

    saved(tmp_path / "fixed", under("unclear", SOLUTION))
    assert grade("fixed", "--csv", "marks.csv", "--json") == 0
    assert json.loads(capsys.readouterr().out)["unclear"]["extra_data"]["seed"] == 7
    after = rows_of(tmp_path / "marks.csv")
    assert (after["unclear"]["total"], after["unclear"]["notes"]) == ("1", "")
    assert after | {"unclear": rows["unclear"]} == rows


def test_from_canvas_and_back(tmp_path, capsys):
    tree = canvas("one", 11, {"handin.zip": zipped(WRONG | {"answers.md": ANSWER})}, late=True)
    roster = b"Student,ID,Section\nPoints Possible,,\nOne,11,A\nTwo,22,A\nThree,33,A\n"
    saved(tmp_path, {"all.zip": zipped(tree | canvas("two", 22, SOLUTION)), "book.csv": roster})
    assert grade("all.zip", "--csv", "marks.csv", "--feedback", "back") == 1
    assert "Found 2 students: a Canvas download." in capsys.readouterr().out
    rows = rows_of(tmp_path / "marks.csv").values()
    assert [(row["id"], row["late"]) for row in rows] == [("11", "yes"), ("22", "")]

    assert grade("--csv", "marks.csv", "--gradebook", "book.csv") == 0
    filled = Path("book-filled.csv").read_text().splitlines()
    assert filled[2:] == ["One,11,A,0", "Two,22,A,1", "Three,33,A,"]
    assert "given no mark: Three." in capsys.readouterr().out

    page = Path("back/one_LATE_11_1100_handin.zip.html").read_bytes()
    assert b"&lt;script&gt;1 &lt; 2" in page and b"<script" not in page
    assert b"must be 1/L_j" in page
    with zipfile.ZipFile("back.zip") as archive:
        first, second = archive.namelist()
        assert (first, second[:12]) == ("one_LATE_11_1100_handin.zip", "two_22_2200_")
        assert zipfile.ZipFile(io.BytesIO(archive.read(first))).read("feedback.html") == page


def test_with_no_work_named_a_class_s_totals_are_only_added_up(tmp_path):
    saved(tmp_path / "class", under("one", WRONG) | {"two/a2.ipynb": b"{}"})
    grade("class", "--csv", "marks.csv")
    Path("marks.csv").write_bytes(Path("marks.csv").read_bytes().replace(b"one,,,0", b"one,,,0.5"))
    assert grade("--csv", "marks.csv") == 0
    totals = {name: row["total"] for name, row in rows_of(tmp_path / "marks.csv").items()}
    assert totals == {"one": "0.5", "two": ""}


def test_moodles_namesakes_stay_apart(tmp_path, capsys):
    saved(tmp_path / "all", moodle("Student One", 1, SOLUTION) | moodle("Student One", 2, WRONG))
    assert grade("all", "--json", "--feedback", "back") == 1
    scores = {name: own["score"] for name, own in json.loads(capsys.readouterr().out).items()}
    assert scores == {"Student One (1)": 1, "Student One (2)": 0}
    with zipfile.ZipFile("back.zip") as archive:
        assert b"0/1" in archive.read("Student One_2_assignsubmission_file_/feedback.html")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("grade nowhere", "no folder or zip"),
        ("grade notes.csv", "neither a folder nor"),
        ("grade unclear", "different worked copies"),
        ("grade -q 2.9", "no question"),
        ("grade class --debug", "one submission"),
        ("grade class --csv notes.csv", "not a marks file"),
        ("grade class --csv nowhere/marks.csv", "cannot be written"),
        ("grade class --csv open.csv", "locked"),
        ("grade class --gradebook notes.csv", "neither Canvas's"),
        ("grade class --feedback pages", "not this assignment's feedback"),
        ("grade class --feedback notes.csv", "it is a file"),
        ("handin notes.csv", "ends in .zip"),
        ("handin mine.zip", "not a hand-in"),
    ],
)
def test_bad_input_gets_a_sentence_and_changes_nothing(tmp_path, capsys, arguments, words):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    tree = under("class/one", BLANK) | under("class/two", BLANK)
    tree |= under("unclear", SOLUTION | {"proxGrad (1).py": work(1)["proxGrad.py"]})
    tree |= dict.fromkeys(["notes.csv", "~$open.csv", "pages/two.html", "mine.zip"], b"student,a\n")
    saved(tmp_path, tree)
    before = contents()
    assert main(arguments.split()) == 2
    (sentence,) = capsys.readouterr().err.splitlines()
    assert words in sentence
    assert contents() == before


@pytest.mark.skipif(sys.platform == "win32", reason="it has no process groups")
def test_ctrl_c_keeps_what_was_graded(tmp_path):
    saved(tmp_path / "class", {f"s{number}.zip": zipped(SOLUTION) for number in range(200)})
    command = [sys.executable, ROOT / "main.py", "grade", "class", *QUESTION]
    command += ["--csv", "marks.csv", "--feedback", "back"]
    with subprocess.Popen(command, start_new_session=True, stderr=subprocess.PIPE) as process:
        while process.poll() is None and not list(tmp_path.glob("back/*.html")):
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGINT)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    totals = [row["total"] for row in rows_of(tmp_path / "marks.csv").values()]
    assert set(totals) == {"1"} and len(totals) < 200
    assert not list(tmp_path.rglob(".descentlab*"))


@pytest.mark.parametrize(("step", "graded"), [("download.on_disk", 0), ("summary.Summary.add", 1)])
def test_ctrl_c_inside_a_finaliser_is_not_lost(step, graded, tmp_path, monkeypatch):
    class Doomed:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    def interrupted(*arguments):
        Doomed()
        return usual(*arguments)

    usual = pkgutil.resolve_name(f"descentlab.classroom.{step}")
    monkeypatch.setattr(f"descentlab.classroom.{step}", interrupted)
    saved(tmp_path / "class", {f"s{number}.zip": zipped(SOLUTION) for number in range(3)})
    assert main(["grade", "class", *QUESTION, "--csv", "marks.csv"]) == 130
    marks = tmp_path / "marks.csv"
    assert len(rows_of(marks) if marks.exists() else []) == graded


def test_a_class_in_sections_is_told_how_to_name_its_students(tmp_path, capsys):
    folders = [f"class/{section}/{section}{number}" for section in "ab" for number in (1, 2)]
    for folder in folders:
        saved(tmp_path / folder, work(folder))
    assert main(["grade", "class", *QUESTION]) == 1
    assert "class/*/*" in capsys.readouterr().out
    assert main(["grade", *folders, *QUESTION, "--csv", "marks.csv"]) == 0
    assert rows_of(tmp_path / "marks.csv").keys() == {"a1", "a2", "b1", "b2"}


def test_a_hand_in_gets_the_same_mark_from_the_instructor(tmp_path, capsys):
    toml = b'[questions."2.1.4"]\nwritten = 2\npasses = 2\n[questions."3.2"]\npasses = 2\n'
    saved(tmp_path, {"course/assignment.toml": toml})
    instructor = [sys.executable, ROOT / "main.py"]
    subprocess.run([*instructor, "starter", "home", "--assignment", "course"], check=True)
    greedy = b"\nfrom helpers import greedy_choice\n"
    helper = b"def greedy_choice(g):\n    return abs(g).argmax()\n"
    saved(tmp_path / "home", {FILE: Path("home", FILE).read_bytes() + greedy, "helpers.py": helper})
    ran = subprocess.run([sys.executable, "main.py", "handin"], cwd="home", capture_output=True)
    printed = ran.stdout.decode()
    assert ran.returncode == 1 and "1/2" in printed
    assert re.search(r"Still blank: 3\.2 .*, 2\.1\.4 in answers\.md\.", printed)
    with zipfile.ZipFile("home/handin.zip") as archive:
        extra = {"utils.py", "helpers.py", "answers.md", "report.html"}
        assert set(archive.namelist()) == SOLUTION.keys() | extra
    command = [*instructor, "grade", "home/handin.zip", "--assignment", "course", "--csv", "m.csv"]
    assert subprocess.run(command).returncode == 1
    row = rows_of(tmp_path / "m.csv")["handin"]
    assert [row[name] for name in ("2.1.4", "3.2", "2.1.4 written", "out of")] == [
        "1",
        "0",
        "",
        "4",
    ]
