"""A page for each student, named so that their platform takes it back."""

import io
import re
from html import escape
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from descentlab import files
from descentlab.classroom.archives import Item
from descentlab.classroom.download import CANVAS, MOODLE, Student
from descentlab.classroom.marks import FILES, Marks, notes_on, written_column
from descentlab.classroom.record import as_text
from descentlab.classroom.sheet import Row
from descentlab.course.model import Assignment, Question
from descentlab.course.written import read_answers
from descentlab.grading.results import by_question
from descentlab.show import html

PAGE = "feedback.html"


class Feedback:
    def __init__(self, folder: Path, assignment: Assignment, students: list[Student]) -> None:
        self.folder, self.assignment = files.check_folder(folder), assignment
        self.mark = files.mark_of("feedback", assignment.title)
        for student in students:
            self._path(student)

    def write(self, student: Student, results: dict, answers: str, row: Row, marks: Marks) -> None:
        total = f"{_mark(row, 'total')}/{_mark(row, 'out of')}"
        if not row["total"] or (results["score"] is None and marks.awaited(row) in marks.code):
            total = "not yet marked"
        parts = [f'<p class="total">{escape(student.name)}: {escape(total)}</p>']
        if any(not row[column] for column in marks.written):
            parts.append("<p>The written answers are not yet counted.</p>")
        notes = results["extra_data"]["notes"]
        parts += [f'<p class="missing">{escape(note)}</p>' for note in notes]
        written = read_answers(answers, self.assignment) if row[FILES] else {}
        for question in self.assignment.select():
            if question.number in marks.code or question.written:
                parts.append(_article(question, results, written.get(question.number), row))
        parts.append(f'<p class="setting">Files graded: {escape(row[FILES] or "none")}.</p>')
        page = html.document(self.assignment.title, "\n".join(parts), self.mark)
        path = self._path(student)
        files.check_folder(path.parent)
        files.write(path, page.encode(errors="replace"))

    def pack(self) -> Path:
        """All of our pages in the folder, as the one zip that a platform takes."""
        whole, beside = io.BytesIO(), self.folder.resolve()
        with ZipFile(whole, "w", ZIP_DEFLATED) as archive:
            archive.comment = self.mark.encode()
            for path in sorted(self.folder.rglob("*.html")):
                if files.is_free(path, self.mark):
                    archive.writestr(*_packed(path.relative_to(self.folder), path.read_bytes()))
        stem = files.free_stem(beside.parent, beside.name, [".zip"], self.mark)
        target = beside.with_name(f"{stem}.zip")
        files.write(target, whole.getvalue())
        return target

    def _path(self, student: Student) -> Path:
        path = str(self.folder / _name(student))
        if not Path(path).parent.exists():
            return Path(path)
        return files.output_path(path, "", self.mark, "this assignment's feedback")


def _name(student: Student) -> str:
    if student.platform == MOODLE:
        return f"{student.name}_{student.id}_assignsubmission_file_/{PAGE}"
    if student.platform == CANVAS:
        # Canvas wants the number of one of their uploads, and shows the page under its name.
        def fitness(item: Item) -> tuple[bool, ...]:
            name = item.name.lower()
            return item.upload > 0, name.endswith(".html"), name.endswith(".zip")

        item = max(student.items, key=fitness)
        return f"{item.prefix}{item.name.removesuffix('.html')}.html"
    return re.sub(r'[/\\:*?"<>|]|^\.', "_", student.name) + ".html"


def _packed(path: Path, page: bytes) -> tuple[str, bytes]:
    """What Canvas will show as handin.zip must be a zip."""
    if not path.name.lower().endswith(".zip.html"):
        return path.as_posix(), page
    wrapper = io.BytesIO()
    with ZipFile(wrapper, "w", ZIP_DEFLATED) as archive:
        archive.writestr(PAGE, page)
    return path.with_suffix("").as_posix(), wrapper.getvalue()


def _article(question: Question, results: dict, answer: str | None, row: Row) -> str:
    number = question.number
    badge = _badge(row, number, question.points)
    parts = [f"<h3>{number} {html.text(question.title)}{badge}</h3>"]
    tests = by_question(results).get(number, [])
    for test in tests:
        if test["output"]:
            hole = escape(test["name"].removeprefix(number))
            parts.append(f"<h4>{hole}: {test['score']:g}/{test['max_score']:g}</h4>")
            parts.append(html.verbatim(test["output"]))
    if not tests:  # only other questions were graded again
        parts += map(html.verbatim, notes_on(row, {number}))
    if answer is not None:
        badge = _badge(row, written_column(question), question.written_points)
        parts.append(f"<h4>{html.text(question.written)}{badge}</h4>")
        parts.append(html.verbatim(answer or "(no answer)"))
    return f"<article>{''.join(parts)}</article>"


def _badge(row: Row, column: str, out_of: float) -> str:
    if not out_of or not row[column]:
        return ""
    kind = "full" if (row.number(column) or 0) >= out_of else "short"
    return f' <mark class="{kind}">{escape(_mark(row, column))}/{out_of:g}</mark>'


def _mark(row: Row, column: str) -> str:
    """With a decimal point, as on the rest of the page, whatever the spreadsheet uses."""
    return as_text(row.number(column)) or row[column]
