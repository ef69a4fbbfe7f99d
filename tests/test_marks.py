"""The marks file and the gradebooks, as people and spreadsheets leave them. Nothing is graded."""

import csv
import re
import shutil
from dataclasses import replace

import pytest
from downloads import ASSIGNMENT, DATA, rows_of
from hypothesis import given
from hypothesis import strategies as st

from descentcore.errors import InputError
from descentlab.classroom.download import Student
from descentlab.classroom.gradebook import Gradebook
from descentlab.classroom.marks import Marks
from descentlab.classroom.sheet import Sheet

WITH_ESSAY = replace(
    ASSIGNMENT,
    questions={
        number: replace(question, written_points=3 if number == "2.1.4" else 0)
        for number, question in ASSIGNMENT.questions.items()
    },
)
ONE, TWO = Student("one", "11", True, "Canvas"), Student("two", "22", False, "Canvas")
CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Quiz (5),Large-scale optimisation (6),Final
,,,,,,Manual Posting,
    Points Possible,,,,,10.00,27.00,(read only)
"One, Student",11,007,s1,A,9.50,,95
"Two, Student",22,008,s2,A,8.00,20.00,80
"Three, Student",33,009,s3,A,7.00,,70
"""
MOODLE = """Identifier,Full name,Grade,Maximum Grade,Last modified (grade),Feedback comments
Participant 11,one,,100.00,-,
Participant 33,three,,100.00,-,
"""


def enter(path, student, failing=(), only=None, assignment=ASSIGNMENT):
    """Open the file, enter one student who fails these questions, and save it."""
    questions = assignment.select(only)
    tests = [
        {"number": f"{q.number}.1", "name": f"{q.number} f", "max_score": q.points}
        | {"score": q.points, "status": "passed", "output": ""}
        for q in questions
    ]
    for test in tests:
        if test["number"][:-2] in failing:
            test |= {"score": 0, "status": "failed", "output": "Likely cause: a slip."}
            test["extra_data"] = {"mistake": f"slip-{test['number']}"}
    marks = Marks(path, assignment, questions)
    results = {"tests": tests, "extra_data": {"seed": marks.seed() or 9, "notes": []}}
    marks.enter(student, questions, results, ["proxGrad.py"])
    marks.save()
    return marks


def edit(path, student, cells, delimiter=",", encoding="utf-8", order=list):
    """As a spreadsheet saves it, without the apostrophes."""
    rows = rows_of(path)
    rows[student] |= cells
    with path.open("w", encoding=encoding, newline="") as stream:
        writer = csv.DictWriter(stream, order(rows[student]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows({k: v.removeprefix("'") for k, v in row.items()} for row in rows.values())


@pytest.fixture
def sheet(tmp_path):
    enter(tmp_path / "marks.csv", ONE)
    enter(tmp_path / "marks.csv", TWO, ["2.1.1", "2.2.2"])
    return tmp_path / "marks.csv"


def test_a_regrade_of_one_question_keeps_all_else(sheet):
    before, earlier = rows_of(sheet), sheet.read_bytes()
    assert [before["one"][column] for column in ("id", "late", "total")] == ["11", "yes", "27"]
    assert enter(sheet, TWO, only=["2.2.2"]).notices == ["two: 21 is now 24."]
    after = rows_of(sheet)
    assert after["one"] == before["one"]
    assert [after["two"][column] for column in ("2.1.1", "2.2.2", "out of")] == ["0", "3", "27"]
    assert after["two"]["mistakes"] == "slip-2.1.1.1"
    assert "2.1.1" in after["two"]["notes"] and "2.2.2" not in after["two"]["notes"]
    assert sheet.with_name("marks.csv.2").read_bytes() == earlier


@pytest.mark.parametrize(("delimiter", "half"), [(",", "1.5"), (";", "1,5"), ("\t", "1.5")])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("order", [list, sorted])
def test_what_a_person_entered_stays(sheet, delimiter, half, encoding, order):
    edit(
        sheet, "two", {"2.1.1": half, "TA": "=A2", "notes": "2.2.2 ok"}, delimiter, encoding, order
    )
    for _ in range(2):
        marks = enter(sheet, TWO, ["2.1.1"])
        row = rows_of(sheet, delimiter)["two"]
        assert (row["2.1.1"], row["2.2.2"], row["TA"], row["seed"]) == (half, "3", "=A2", "9")
        assert row["total"] == "25" + half[1:]
        assert row["notes"].count("2.2.2 ok") == row["notes"].count("2.1.1") == 1
        assert f"kept the hand-changed mark {half} under 2.1.1" in marks.notices[0]


def test_a_changed_total_stays_until_it_is_emptied(sheet):
    edit(sheet, "two", {"total": "10"})
    assert "10 under total; without it, that is 27" in enter(sheet, TWO).notices[0]
    assert rows_of(sheet)["two"]["total"] == "10"
    assert "kept the hand-changed mark 10" in fill(sheet, CANVAS)[1]
    edit(sheet, "two", {"total": ""})
    enter(sheet, TWO)
    assert rows_of(sheet)["two"]["total"] == "27"


@pytest.mark.parametrize(
    ("cells", "failing", "expected"),
    [
        ({}, [], ("1", "27")),
        ({"2.1.4": "1"}, ["2.1.4"], ("1", "27")),
        ({"2.1.4": "1", "total": "27"}, ["2.1.4"], ("1", "27")),
        ({"2.1.4": "0.5"}, ["2.1.4"], ("0.5", "26.5")),
        ({"total": "20"}, ["2.1.4"], ("0", "20")),
    ],
)
def test_format_1_opens_whole(tmp_path, cells, failing, expected):
    path = shutil.copyfile(DATA / "marks-1.csv", tmp_path / "marks.csv")
    if cells:
        edit(path, "student-b", cells)
    before = rows_of(path)
    enter(path, Student("student-b"), failing)
    after = rows_of(path)
    assert after["student-a"].items() >= before["student-a"].items()
    assert (after["student-b"]["2.1.4"], after["student-b"]["total"]) == expected
    assert after["student-b"]["seed"] == "5"


@pytest.mark.parametrize("name", ["=1+1", "007", "'t Hooft", "Mar 3", "Zoë", "a,b;c"])
def test_a_name_stays_text_and_finds_its_row_again(tmp_path, name):
    path = tmp_path / "marks.csv"
    enter(path, Student(name))
    (saved,) = rows_of(path)
    assert saved == (name if name in ("Zoë", "a,b;c") else f"'{name}")
    edit(path, saved, {})
    enter(path, Student(name), ["3.1"])
    assert [row["total"] for row in rows_of(path).values()] == ["26"]


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), max_size=4))
def test_added_cells_pass_through(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("sheet") / "a.csv"
    sheet = Sheet(["student", "total", *cells])
    sheet.add_row().cells[2:] = cells
    sheet.write(path)
    assert Sheet.read(path, {"student", "total"}).rows[0].cells[2:] == cells


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b",3.1,", b",03. Jan,", "lost the heading 3.1"),
        (b",11,", b",1.1E+13,", "restore its digits"),
        (b",9,2", b",9,3", "later descentlab"),
        (b"2.2.2=3/3", b"2.2.2=6/6", "other questions or points"),
        (b"one", b"on\xe9", "CSV UTF-8"),
        (b"two,22", b"two,11", "2 rows for one"),
    ],
)
def test_a_sheet_that_cannot_be_trusted_is_refused(sheet, old, new, words):
    sheet.write_bytes(damaged := sheet.read_bytes().replace(old, new))
    with pytest.raises(InputError, match=words):
        enter(sheet, ONE)
    assert sheet.read_bytes() == damaged


def test_a_sheet_that_is_opened_or_edited_meanwhile_loses_nothing(sheet):
    marks = Marks(sheet, ASSIGNMENT, ASSIGNMENT.select())
    sheet.with_name(".~lock.marks.csv#").touch()
    with pytest.raises(InputError, match="locked"):
        enter(sheet, ONE)
    assert "marks-2.csv" in marks.save()
    edit(sheet, "one", {"total": "1"})
    assert "was edited" in marks.save()
    assert rows_of(sheet)["one"]["total"] == "1"


def fill(sheet, text, assignment=ASSIGNMENT):
    """The filled copy's lines, and what was said."""
    (path := sheet.with_name("book.csv")).write_text(text)
    marks, book = Marks(sheet, assignment, assignment.select()), Gradebook(path, assignment)
    marks.add_up()
    said = " ".join(book.fill(marks) + marks.notices)
    book.sheet.write(book.target)
    assert path.read_text() == text
    return book.target.read_text().splitlines(), said


def test_canvas_gets_its_column_filled_and_nothing_else(sheet):
    enter(sheet, Student("four", "44", platform="Canvas"))
    lines, said = fill(sheet, CANVAS)
    assert lines == CANVAS.replace("9.50,,", "9.50,27,").replace("20.00", "21").splitlines()
    assert "nothing, so given no mark: Three, Student." in said
    assert "roster, so given no mark: four (44)." in said
    assert "Two, Student (20.00 to 21)" in said
    assert fill(sheet, CANVAS.replace("20.00", "EX"))[0][4].endswith(",EX,80")


def test_canvas_gets_a_new_last_column(sheet):
    lines, _ = fill(sheet, CANVAS.replace("Large-scale optimisation", "Large-scale optimisation 2"))
    last = [line.rpartition(",")[2] for line in lines]
    assert last == ["Large-scale optimisation", "", "27", "27", "21", ""]


def test_moodle_gets_marks_on_its_own_scale(sheet):
    lines, said = fill(
        sheet, MOODLE.replace("33,three", "22,two").replace(",", ";").replace(".", ",")
    )
    assert [line.split(";")[2] for line in lines] == ["Grade", "100", "77,78"]
    assert "scaled to 100" in said
    with pytest.raises(InputError, match="Maximum Grade"):
        fill(sheet, MOODLE.replace("100.00", "n/a"))


def test_a_moodle_groups_number_is_not_taken_for_a_participants(sheet):
    text = "Identifier,Full name,Group,Grade,Maximum Grade\n"
    lines, _ = fill(sheet, text + "Participant 11,A,two,,27\nParticipant 5,B,two,,27\n")
    assert [line.split(",")[3] for line in lines[1:]] == ["21", "21"]


def test_a_slip_in_typing_is_named_with_its_column(sheet):
    edit(sheet, "one", {"2.1.1": "30"})
    edit(sheet, "two", {"3.1": "good"})
    lines, said = fill(sheet, CANVAS.replace("Two, Student", "One, Student"))
    assert [line.split(",")[-2] for line in lines[3:]] == ["54", "20.00", ""]
    assert "out of range: One, Student (11) (30/3 under 2.1.1)." in said
    assert re.search(r'no number under "3.1", .*: One, Student \(22\)', said)


def test_written_marks_are_waited_for_and_then_counted(sheet):
    enter(sheet, ONE, assignment=WITH_ESSAY)
    edit(sheet, "one", {"2.1.4 written": "2"})
    lines, said = fill(sheet, CANVAS.replace("27.00", "30"), WITH_ESSAY)
    assert [line.split(",")[-2] for line in lines[3:]] == ["29", "20.00", ""]
    assert "fills their row of the marks file: Two, Student." in said
    enter(sheet, ONE, ["3.1"], assignment=WITH_ESSAY)
    row = rows_of(sheet)["one"]
    assert (row["2.1.4 written"], row["total"], row["out of"]) == ("2", "28", "30")
