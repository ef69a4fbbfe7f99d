"""Every student comes out of a download once, with their own files. Nothing is graded here."""

import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from downloads import (
    ASSIGNMENT,
    BLANK,
    SOLUTION,
    canvas,
    moodle,
    renamed,
    saved,
    tarred,
    under,
    work,
    zipped,
)
from hypothesis import given
from hypothesis import strategies as st

from descentcore.errors import InputError
from descentlab.classroom import archives
from descentlab.classroom.archives import Unclear
from descentlab.classroom.download import Download
from descentlab.classroom.submission import read_items, read_own, read_submission
from descentlab.course.loader import resolve
from descentlab.course.written import read_answers, template

OLD, PROX = work("an earlier draft"), "proxGrad.py"
FORMS = {
    "loose": lambda own: own,
    "upper case": lambda own: {name.upper(): source for name, source in own.items()},
    "downloaded twice": lambda own: renamed(own, " (1)"),
    "uploaded twice": lambda own: renamed(own, "-1"),
    "signed": lambda own: own | {PROX: BLANK[PROX], "proxGrad_final.py": own[PROX]},
    "zip": lambda own: {"a2.zip": zipped(under("a2", own))},
    "zip from Windows": lambda own: {"A2.ZIP": zipped({f"a2\\{f}": own[f] for f in own})},
    "zip from a Mac": lambda own: {"a.zip": zipped(own | under("__MACOSX", OLD))},
    "zip in a zip": lambda own: {"outer.zip": zipped({"inner.zip": zipped(own)})},
    "tarball": lambda own: {"a2.tar.gz": tarred(under("a2", own))},
    "beside figures": lambda own: {"a2.zip": zipped(own), "figs.zip": zipped({"1.png": b""})},
    "beside a torn zip": lambda own: {"a2.zip": zipped(own), "figs.zip": b"PK"},
    "corrected": lambda own: {"a2.zip": zipped(own | {PROX: OLD[PROX]}), PROX: own[PROX]},
    "below a stray": lambda own: under("a2", own) | {"findMin.py": b"print(1)"},
    "below the starter": lambda own: BLANK | under("mine/a2", own),
    "beside the starter": lambda own: BLANK | {"a2.zip": zipped(own)},
    "above a backup": lambda own: own | under("backup", OLD) | {"proxGrad_old.py": OLD[PROX]},
    "above an old hand-in": lambda own: own | {"handin.zip": zipped(OLD)},
    "twice alike": lambda own: under("a", own) | under("b", own),
    "with libraries": lambda own: (
        under("a/b", own) | under("env/lib", OLD) | {"env/pyvenv.cfg": b""}
    ),
    "with a notebook": lambda own: own | {"a2.ipynb": b"{}", "report.pdf": b"%PDF"},
}
STRAYS = {"notes.txt": b"", ".DS_Store": b"", "submission_metadata.yml": b"", "figs/1.png": b""}
STRAYS |= {"2026-01-02T1200_Grades-CS_540_101_2026W.csv": b"", "slides.zip": zipped({"a.pdf": b""})}


def in_download(platform, name, number, uploads):
    if platform == "Canvas":
        return canvas(name, number, uploads, late=number % 2)
    if platform == "folders":
        return under(f"{name}{number}", uploads)
    if platform == "zips":
        return {f"{name}{number}.zip": zipped(uploads)}
    if platform == "Moodle_" and any("/" in file for file in uploads):
        uploads = {"work.zip": zipped(uploads)}
    return moodle(name, number, uploads, platform.removeprefix("Moodle"))


@given(
    st.sampled_from(["Canvas", "Moodle_/", "Moodle/", "Moodle_", "folders", "zips"]),
    st.lists(
        st.tuples(st.sampled_from(["one", "zoë", "de_la_o", "r2d2"]), st.sampled_from(list(FORMS))),
        min_size=2,
        max_size=5,
    ),
    st.sampled_from(["zip", "zipped folder", "folder", "folder/*"]),
)
def test_every_student_comes_out_once_with_their_own_files(platform, students, packing):
    tree, expected = {}, {}
    for number, (name, form) in enumerate(students, 1):
        tree |= in_download(platform, name, number, FORMS[form](work(number)))
        is_plain = platform in ("folders", "zips")
        who = (f"{name}{number}", "") if is_plain else (name, str(number))
        expected[(*who, platform == "Canvas" and number % 2 == 1)] = work(number)
    if packing == "folder/*":
        tree["notes.txt"] = b""
    else:
        tree |= STRAYS
    if "zip" in packing:
        tree = {"all.zip": zipped(tree if packing == "zip" else under("all", tree))}
    with TemporaryDirectory() as name:
        folder = saved(Path(name), tree)
        paths = [folder] if packing == "folder" else list(folder.iterdir())
        found = Download(paths, ASSIGNMENT).students
        assert len(found) == len(expected)
        read = {(s.name, s.id, s.late): read_items(s.items, ASSIGNMENT).sources for s in found}
    assert read == expected


@pytest.mark.parametrize("form", FORMS)
def test_complete_work_is_found_in_any_form(tmp_path, form):
    assert read_submission(saved(tmp_path, FORMS[form](SOLUTION)), ASSIGNMENT).sources == SOLUTION


@pytest.mark.parametrize(
    ("tree", "words"),
    [
        (under("v1", OLD) | under("v2", SOLUTION), "different worked copies"),
        ({"a.zip": zipped(OLD), "b.zip": zipped(SOLUTION)}, "different worked copies"),
        (SOLUTION | {"proxGrad (1).py": OLD[PROX]}, r"proxGrad \(1\).py"),
        ({"a2.ipynb": b"{}"}, "a2.ipynb"),
        (BLANK | {"a2.ipynb": b"{}"}, "a2.ipynb"),
        ({"a2.rar": b""}, "a2.rar"),
        ({"a2.zip": b"PK", PROX: SOLUTION[PROX]}, "intact"),
    ],
)
def test_unclear_work_is_left_to_a_person(tmp_path, tree, words):
    with pytest.raises(Unclear, match=words):
        read_submission(saved(tmp_path, tree), ASSIGNMENT)


def test_canvas_names_are_read_and_the_later_upload_counts(tmp_path):
    tree = canvas("one", 7, {"a2.zip": zipped(OLD), "a2-1.zip": zipped(SOLUTION)})
    tree |= {"LATE_anon_x7Kq2_31_a2.zip": zipped(OLD), "two_8_link.html": b"", PROX: b""}
    anonymous, one, two = Download([saved(tmp_path, tree)], ASSIGNMENT).students
    assert (anonymous.id, anonymous.late, two.name, two.id) == ("anon_x7Kq2", True, "two", "8")
    submission = read_items(one.items, ASSIGNMENT)
    assert submission.sources == SOLUTION
    assert "a2-1.zip/proxGrad.py" in submission.files
    assert "not a2.zip/" in submission.notes[0]


def test_names_that_only_look_like_canvas_do_not_merge_students(tmp_path):
    tree = {f"{name}_2026_01_a2.zip": zipped(work(name)) for name in ("one", "two")}
    tree |= {f"{name}/hw_1_2_a2.zip": zipped(work(name)) for name in ("three", "four")}
    assert len(Download([saved(tmp_path, tree)], ASSIGNMENT).students) == 4


def test_own_modules_are_taken_but_nothing_that_shadows(tmp_path):
    own = {"utils.py": b"import mine.tools", "mine/tools.py": b"", "proxGrad_helpers.py": b""}
    others = ["main.py", "numpy.py", "json.py", "descentcore/checks.py", "tests/a.py", "x/y.py"]
    tree = SOLUTION | own | dict.fromkeys(others, b"import descentcore")
    assert read_own(saved(tmp_path / "home", tree), ASSIGNMENT).sources == SOLUTION | own
    handed = saved(tmp_path / "handed", {"a.zip": zipped(tree), "helpers-1.py": b"# later"})
    assert read_submission(handed, ASSIGNMENT).sources == SOLUTION | own | {
        "helpers.py": b"# later"
    }


def test_at_home_only_what_the_questions_import_counts(tmp_path):
    tree = BLANK | {"handin.zip": zipped(SOLUTION)} | under("old", OLD) | renamed(OLD, " (1)")
    assert read_own(saved(tmp_path, tree), ASSIGNMENT).sources == BLANK


@pytest.mark.parametrize("name", ["answers.txt", "A2_Answers (1).md", "answers.md.txt"])
def test_written_answers_are_found_under_another_name(tmp_path, name):
    tree = SOLUTION | {"answers.md": template(ASSIGNMENT).encode(), name: b"## 2.1.4\nsteps"}
    assert "steps" in read_submission(saved(tmp_path, tree), ASSIGNMENT).answers


def test_a_document_is_pointed_out_where_an_answer_with_points_is_blank(tmp_path):
    graded = resolve(ASSIGNMENT, {"questions": {"2.1.4": {"written": 2}}}, tmp_path)
    saved(tmp_path, SOLUTION | {"essay.pdf": b""})
    assert read_submission(tmp_path, graded).notes == ["What answers.md lacks may be in essay.pdf."]
    assert not read_submission(tmp_path, ASSIGNMENT).notes
    assert not read_submission(saved(tmp_path, {"answers.md": b"## 2.1.4\nsteps"}), graded).notes


def test_accents_survive_a_zip_that_does_not_say_that_it_is_utf_8(tmp_path):
    whole = zipped(under("Zo@@", SOLUTION) | under("Renée", OLD)).replace(b"Zo@@", "Zoë".encode())
    students = Download([saved(tmp_path, {"a.zip": whole}) / "a.zip"], ASSIGNMENT).students
    assert [student.name for student in students] == ["Renée", "Zoë"]
    assert read_items(students[1].items, ASSIGNMENT).sources == SOLUTION


def test_a_huge_file_is_not_read(tmp_path):
    saved(tmp_path, {"a.zip": zipped({"findMin.py": b"#" * 10**7})})
    with pytest.raises(OSError, match="over 1,000,000 bytes"):
        exec(read_submission(tmp_path, ASSIGNMENT).sources["findMin.py"])


def test_a_limit_costs_only_that_student(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_BYTES", 10**6)
    monkeypatch.setattr(archives, "MAX_FILES", 50)
    deep = SOLUTION
    for _ in range(archives.MAX_ARCHIVES):
        deep = {"a.zip": zipped(deep)}
    big = {"data.bin": bytes(2 * 10**6)} | SOLUTION
    tree = {
        "archives.zip": zipped(deep),
        "folders.zip": zipped(under("/".join("a" * 30), SOLUTION)),
        "many.zip": zipped({f"{number}.txt": b"" for number in range(60)} | SOLUTION),
        "nested.zip": zipped({"a.zip": zipped(big)}, zipfile.ZIP_DEFLATED),
        "tarball.tgz": tarred(big),
        "within.zip": zipped(under("../..", SOLUTION)),
    }
    *refused, within = Download([saved(tmp_path / "class", tree)], ASSIGNMENT).students
    assert len(refused) == 5
    for student in refused:
        with pytest.raises(Unclear, match="past the limit"):
            read_items(student.items, ASSIGNMENT)
    assert read_items(within.items, ASSIGNMENT).sources == SOLUTION
    assert len(list(tmp_path.rglob("*"))) == 1 + len(tree)


@given(st.sampled_from([zipped, tarred]), st.floats(0, 1), st.binary(max_size=4))
def test_damage_anywhere_gives_files_or_a_sentence(pack, place, junk):
    whole = pack({PROX: SOLUTION[PROX]})
    cut = int(len(whole) * place**0.1)  # mostly near the end, where a zip has its index
    with TemporaryDirectory() as name:
        folder = saved(Path(name), {"a.zip": whole[:cut] + junk + whole[cut + 4 :]})
        try:
            assert read_submission(folder, ASSIGNMENT).sources.keys() <= {PROX}
        except InputError as error:
            assert str(error).endswith(".")


def test_answers_are_read_under_their_headings(tmp_path):
    text = template(ASSIGNMENT).replace("## 2.2.3", "Longer steps.\n\n# 1 more\n\n## 2.2.3")
    text += "**Q2.3.1:** 0.1"
    tree = {
        "answers.md": template(ASSIGNMENT).encode(),
        "a2/Answers-1.md": text.encode("utf-8-sig"),
    }
    answers = read_submission(saved(tmp_path, tree | under("a2", SOLUTION)), ASSIGNMENT).answers
    assert read_answers(answers, ASSIGNMENT) == {
        "2.1.4": "Longer steps.\n\n# 1 more",
        "2.2.3": "",
        "2.3.1": "0.1",
    }
