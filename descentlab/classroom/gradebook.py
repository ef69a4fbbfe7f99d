"""Fills a copy of Canvas's gradebook export or Moodle's grading worksheet from the marks."""

import re
from collections import Counter, defaultdict
from pathlib import Path

from descentcore.errors import InputError
from descentlab import files
from descentlab.classroom.marks import Marks
from descentlab.classroom.sheet import Row, Sheet, check_writable, key
from descentlab.course.model import Assignment, total

CANVAS_COLUMNS = {"student", "id", "section"}, {"lastname", "id", "section"}
MOODLE_COLUMNS = {"identifier", "grade", "maximum grade"}
EXCUSED = "ex"  # in Canvas
WAITING = "given no mark until a person fills their row of the marks file"


class Gradebook:
    def __init__(self, path: Path, assignment: Assignment) -> None:
        sheet = Sheet.read(path, MOODLE_COLUMNS, *CANVAS_COLUMNS)
        if not sheet:
            raise InputError(
                f"{path} is neither Canvas's gradebook export, with Student, ID and Section, nor"
                " Moodle's grading worksheet, with Identifier, Grade and Maximum Grade."
            )
        self.sheet, sheet.above = sheet, []  # both platforms want the headings first
        sheet.rows = [row for row in sheet.rows if "".join(row.cells).strip()]
        self.full = total(q.points + q.written_points for q in assignment.select())
        if not self.full:
            raise InputError("This assignment has no points, so there is no gradebook to fill.")
        self.notices: list[str] = []
        if sheet.places.keys() >= MOODLE_COLUMNS:
            self.column = "grade"
            self.roster = {re.sub(r"^\D*", "", row["identifier"]): row for row in sheet.rows}
            self.maximum = sheet.rows[0].number("maximum grade") if sheet.rows else None
            if not self.maximum:
                raise InputError(f"{path} has no number under Maximum Grade; export it again.")
        else:
            self.roster = {row["id"]: row for row in sheet.rows}
            self._canvas_column(path, assignment.title)
        self.roster.pop("", None)
        for given in self.roster:
            if not given.isdigit():
                raise InputError(f"{path} has {given} where an id should be; export it again.")
        # It can carry no mark, so an earlier copy is known by its headings.
        headings = sheet.line(sheet.header).strip()
        stem = files.free_stem(path.parent, f"{path.stem}-filled", [".csv"], headings)
        self.target = path.with_name(f"{stem}.csv")
        check_writable(self.target)

    def _canvas_column(self, path: Path, title: str) -> None:
        sheet = self.sheet
        titled = re.compile(rf"{re.escape(key(title))}( \(\d+\))?")
        found = [column for column in sheet.places if titled.fullmatch(column)]
        if len(found) > 1:
            raise InputError(f"{path} has {len(found)} columns titled {title}; delete the others.")
        self.column = found[0] if found else key(title)
        named = (row for row in sheet.rows if not row["id"])
        possible = next((row for row in named if "points possible" in _name(row).lower()), None)
        if not found:
            sheet.add_column(title, len(sheet.header))
            self.notices.append(f"No column is titled {title}, so Canvas will offer to create it.")
            if possible:
                possible[self.column] = self.full
        self.maximum = possible.number(self.column) if possible else None

    def fill(self, marks: Marks) -> list[str]:
        """Returns sentences on whoever got no mark, and on whatever else is not plain."""
        scale = (self.maximum or self.full) / self.full
        if scale != 1:
            self.notices.append(f"Marks out of {self.full} are scaled to {self.maximum:g}.")
        if (counted := total((marks.code | marks.written).values())) < self.full:
            self.notices.append(f"Only {counted} of the {self.full} points have been graded.")
        lists = defaultdict(list)
        owners, repeats = self._owners(marks.rows()), Counter(map(_name, self.roster.values()))
        for number, row in self.roster.items():
            own, earlier = owners[row], row[self.column]
            name = f"{_name(row)} ({number})" if repeats[_name(row)] > 1 else _name(row)
            if own is None:
                lists["Submitted nothing, so given no mark"].append(name)
            elif earlier.lower() == EXCUSED:
                lists["Left excused"].append(name)
            elif column := marks.awaited(own):
                lists[f'With no number under "{column}", {WAITING}'].append(name)
            else:
                mark = total([scale * (own.number("total") or 0)])
                if earlier and row.number(self.column) != mark:
                    lists["Replaced an earlier mark"].append(f"{name} ({earlier} to {mark})")
                if odd := ", ".join(marks.out_of_range(own)):
                    lists["Counted as typed, but out of range"].append(f"{name} ({odd})")
                row[self.column] = mark
        matched = set(owners.values())
        for row in marks.rows():
            if row not in matched:
                name = f"{row['student']} ({row['id'] or 'no id'})"
                lists["Not on the roster, so given no mark"].append(name)
        return self.notices + [f"{what}: {'; '.join(lists[what])}." for what in sorted(lists)]

    def _owners(self, marked: list[Row]) -> dict[Row, Row | None]:
        """For each student on the roster, their row of marks."""
        by_id = {row["id"]: row for row in marked}
        by_name = {row["student"]: row for row in marked}
        owners = {}
        for number, row in self.roster.items():
            own = by_id.get(number)
            # Moodle names a group's work by the group, with a number that is no participant's.
            if "identifier" in self.sheet.places and row["group"]:
                is_theirs = own and own["student"] == row["full name"]
                own = own if is_theirs else by_name.get(row["group"].replace("_", " "))
            owners[row] = own
        return owners


def _name(row: Row) -> str:
    parts = row["student"], row["full name"], row["lastname"], row["firstname"]
    return ", ".join(filter(None, parts)) or row["identifier"]
