"""The marks file: a row per student, which the grader and people both fill in."""

import re
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path

from descentcore.errors import InputError
from descentlab import files
from descentlab.classroom.download import Student
from descentlab.classroom.record import RECORD, Given, as_text, digest, read_record, write_record
from descentlab.classroom.sheet import Row, Sheet, check_writable
from descentlab.course.model import Assignment, Question, total
from descentlab.grading.results import by_question, cause, mistakes, points, printable

FORMAT = 2
FILES = "files graded"
HEAD = ["student", "id", "late"]
TAIL = ["total", "out of", "mistakes", "notes", FILES, RECORD, "seed", "format"]
MAX_CELL = 30_000  # Excel holds 32,767 characters


class Marks:
    """With no path, the marks are kept in memory, for the feedback and the gradebook."""

    def __init__(self, path: Path | None, assignment: Assignment, questions: list[Question]):
        self.path, self.assignment = path, assignment
        self.notices: list[str] = []
        self.sheet = self._open(path) if path else Sheet(HEAD + TAIL)
        self._had_rows = len(self.sheet.rows)
        self._add_columns(questions)
        asked = assignment.select()
        self.code = {q.number: q.points for q in asked if q.number in self.sheet.places}
        essays = {written_column(q): q.written_points for q in asked if q.written_points}
        self.written = {column: essays[column] for column in essays if column in self.sheet.places}
        self._by_id, self._by_name = defaultdict(list), defaultdict(list)
        for row in self.rows():
            self._check(row)
            self._by_id[row["id"]].append(row)
            self._by_name[_plain(row["student"])].append(row)

    def rows(self) -> list[Row]:
        return [row for row in self.sheet.rows if row["student"]]

    def seed(self) -> int | None:
        """The one that most rows were graded on."""
        seeds = Counter(row.number("seed") for row in self.rows() if row["seed"])
        return int(seeds.most_common(1)[0][0] or 0) if seeds else None

    def find(self, student: Student) -> Row | None:
        rows = self._by_id[student.id] if student.id else []
        if not rows:
            namesakes = self._by_name[_plain(student.name)]
            rows = [row for row in namesakes if not (student.id and row["id"])]
        if len(rows) > 1:
            name = printable(student.name)
            raise InputError(f"{self.path} has {len(rows)} rows for {name}; keep or name just one.")
        return rows[0] if rows else None

    def enter(
        self, student: Student, questions: list[Question], results: dict, graded: list[str]
    ) -> Row:
        """Update a student's row. Results with no tests leave the marks to a person."""
        row = self.find(student) or self.sheet.add_row()
        record, scores, before = read_record(row, self.code), points(results), row["total"]
        keeps_total = self._total_is_by_hand(row)
        row["student"] = row["student"] or printable(student.name)
        if student.id:
            row["id"] = int(student.id) if student.id.isdigit() else student.id
        if student.platform and row["late"].lower() in ("", "yes"):
            row["late"] = "yes" if student.late else ""
        notes = list(results["extra_data"]["notes"])
        for number in (question.number for question in questions if question.holes):
            score = scores[number][0] if number in scores else None
            if _differs(row, number, record.get(number, Given()).value):
                self._tell_kept(row, number, score)
            else:
                row[number] = score
            failed = [
                test for test in by_question(results).get(number, []) if test["status"] == "failed"
            ]
            notes += [_note(number, test) for test in failed]
            named = ",".join(mistakes({"tests": failed}))
            record[number] = Given(as_text(score), as_text(self.code[number]), named)
        self._explain(row, record, questions, notes)
        row[FILES] = printable(", ".join(graded), MAX_CELL)
        row["seed"], row["format"] = results["extra_data"]["seed"], FORMAT
        self._add_up(row, record, keeps_total)
        if before and before != row["total"]:
            self.notices.append(f"{self._name(row)}: {before} is now {row['total'] or 'no mark'}.")
        return row

    def add_up(self) -> None:
        """Bring every total up to date with the marks that were entered by hand."""
        for row in self.rows():
            if row["format"] and row.number("total") != self._sum(row):
                self._add_up(row, read_record(row, self.code), self._total_is_by_hand(row))

    def awaited(self, row: Row) -> str | None:
        """The first column that needs a number before the total can go to the gradebook."""
        columns = (*self._counted(row), "total")
        return next((column for column in columns if row.number(column) is None), None)

    def out_of_range(self, row: Row) -> list[str]:
        """Bonuses, or slips in typing."""
        return [
            f"{row[column]}/{most} under {column}"
            for column, most in self._counted(row).items()
            if not 0 <= (row.number(column) or 0) <= most
        ]

    def save(self) -> str:
        """Returns a sentence."""
        assert self.path
        new = self.sheet.rows[self._had_rows :]  # in the order that they finished
        self.sheet.rows[self._had_rows :] = sorted(new, key=lambda row: (row["student"], row["id"]))
        try:
            if self._contents() == self._as_opened:
                check_writable(self.path)
                return self.sheet.write(self.path)
            why = f"{self.path} was edited during the grading."
        except InputError as error:
            why = str(error)
        folder, suffix = self.path.parent, self.path.suffix
        stem = files.free_stem(folder, self.path.stem, [suffix], files.mark_of("unused"))
        return f"{why} {self.sheet.write(folder / (stem + suffix))}"

    def _counted(self, row: Row) -> dict[str, float]:
        """The columns that decide its total, with their points."""
        parts = self.code | self.written
        return {"total": total(parts.values())} if self._total_is_by_hand(row) else parts

    def _name(self, row: Row) -> str:
        has_namesake = len(self._by_name[_plain(row["student"])]) > 1
        return f"{row['student']} ({row['id']})" if has_namesake else row["student"]

    def _contents(self) -> bytes:
        return self.path.read_bytes() if self.path and self.path.exists() else b""

    def _open(self, path: Path) -> Sheet:
        check_writable(path)
        self._as_opened = self._contents()
        if not self._as_opened:
            return Sheet(HEAD + TAIL)
        if sheet := Sheet.read(path, {"student", "total", "seed", "format"}):
            return sheet
        raise InputError(
            f"{path} exists and is not a marks file, with student, total, seed and format among"
            " its columns; name a new file."
        )

    def _add_columns(self, questions: list[Question]) -> None:
        """Each one that is missing goes after the one that precedes it in a new file."""
        wanted = {*HEAD, *TAIL, *(q.number for q in questions if q.holes)}
        wanted |= {written_column(q) for q in questions if q.written_points}
        asked, place = self.assignment.select(), 0
        self._had = set(self.sheet.places)
        for column in (*HEAD, *(q.number for q in asked), *map(written_column, asked), *TAIL):
            if column in wanted and column not in self.sheet.places:
                self.sheet.add_column(column, place)
            place = self.sheet.places.get(column, place - 1) + 1

    def _check(self, row: Row) -> None:
        where = f"In {self.path}, the row of {printable(row['student'])}"
        for column in "id", "seed", "format":
            is_code = column == "id" and not re.fullmatch(r"[\d.,\s]+(E\+?\d+)?", row[column])
            if not is_code and not re.fullmatch(r"\d*", row[column]):
                raise InputError(f"{where} has {row[column]} for its {column}; restore its digits.")
        if int(row["format"] or 0) > FORMAT:
            raise InputError(f"{self.path} was written by a later descentlab; upgrade to read it.")
        entries = read_record(row, self.code).items()
        record = {name: given.out_of for name, given in entries if given.out_of}
        if lost := sorted(record.keys() & self.assignment.questions.keys() - self._had):
            raise InputError(f"{self.path} has lost the heading {lost[0]}; type it in again.")
        fits = all(out_of == as_text(self.code.get(number)) for number, out_of in record.items())
        if row["format"] == "1":
            fits = row.number("out of") == total(map(float, record.values()))
        if not fits:
            raise InputError(
                f"{where} has other questions or points than this assignment; check its headings,"
                " give its --assignment, or name a new file."
            )

    def _explain(
        self, row: Row, record: dict[str, Given], questions: list[Question], notes: list[str]
    ) -> None:
        """Notes on other questions stay, and so do all of them once a person has added any."""
        earlier = row["notes"].split(" | ") if row["notes"] else []
        is_ours = not earlier or record.get("notes") == Given(digest(row["notes"]))
        if is_ours:
            others = self.code.keys() - {question.number for question in questions}
            earlier = notes_on(row, others)
        parts = dict.fromkeys([*earlier, *map(printable, notes)])
        row["notes"] = " | ".join(parts)[:MAX_CELL]
        record["notes"] = Given(digest(row["notes"]) if is_ours else "")
        named = (name for given in record.values() for name in given.mistakes.split(","))
        row["mistakes"] = " ".join(dict.fromkeys(filter(None, named)))

    def _sum(self, row: Row) -> float | None:
        filled = [row.number(column) for column in self.code | self.written if row[column]]
        if None in filled or not filled:
            return None
        return total(value or 0 for value in filled)

    def _total_is_by_hand(self, row: Row) -> bool:
        ours = read_record(row, self.code).get("total", Given()).value, as_text(self._sum(row))
        return all(_differs(row, "total", value) for value in ours)

    def _add_up(self, row: Row, record: dict[str, Given], keeps_total: bool) -> None:
        summed = self._sum(row)
        if keeps_total:
            self._tell_kept(row, "total", summed)
        else:
            row["total"] = summed
        asked = (worth for number, worth in self.code.items() if number in record or row[number])
        row["out of"] = total([*asked, *self.written.values()])
        write_record(row, record | {"total": Given(as_text(summed))})
        row["format"] = FORMAT

    def _tell_kept(self, row: Row, column: str, ours: float | None) -> None:
        if _differs(row, column, as_text(ours)):
            self.notices.append(
                f"{self._name(row)}: kept the hand-changed mark {row[column]} under {column};"
                f" without it, that is {as_text(ours) or 'empty'}."
            )


def written_column(question: Question) -> str:
    return f"{question.number} written"


def notes_on(row: Row, numbers: set[str]) -> list[str]:
    """The row's notes on these questions."""
    return [note for note in row["notes"].split(" | ") if re.split("[ :]", note)[0] in numbers]


def _differs(row: Row, column: str, value: str) -> bool:
    """Whether the cell holds something, and not this number."""
    return bool(row[column]) and (not value or as_text(row.number(column)) != value)


def _note(number: str, test: dict) -> str:
    why = cause(test)
    return why if why.startswith(number) else f"{number} {why}"


def _plain(name: str) -> str:
    """Without what a spreadsheet drops, or a file system changes."""
    name = unicodedata.normalize("NFC", printable(name)).strip().lstrip("'")
    return name.lstrip("0") if name.isdigit() else name
