"""A CSV file that people also edit in a spreadsheet. What we do not know of passes through."""

import csv
import io
import re
from itertools import count
from pathlib import Path

from descentcore.errors import InputError
from descentlab import files

BOM = "\ufeff"  # Excel needs it to read UTF-8
# What a spreadsheet would turn into a formula, a number, a date or a truth value.
NOT_TEXT = re.compile(
    r"[\W\d]|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d[\d\W]*$",
    re.IGNORECASE,
)
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d\d?)?")


class Row:
    """A row's cells by their heading, in lower case. A column that is not there is empty."""

    def __init__(self, sheet: "Sheet", cells: list[str]) -> None:
        self.sheet, self.cells = sheet, cells

    def __getitem__(self, column: str) -> str:
        place = self.sheet.places.get(column)
        return "" if place is None else self.cells[place].strip().removeprefix("'")

    def __setitem__(self, column: str, value: str | float | None) -> None:
        if isinstance(value, str):
            cell = f"'{value}" if NOT_TEXT.match(value) else value
        else:
            cell = "" if value is None else str(value).replace(".", self.sheet.decimal)
        self.cells[self.sheet.places[column]] = cell

    def number(self, column: str) -> float | None:
        return float(self[column].replace(",", ".")) if NUMBER.fullmatch(self[column]) else None


class Sheet:
    def __init__(self, header: list[str], delimiter: str = ",", bom: str = BOM) -> None:
        self.header, self.delimiter, self.bom = header, delimiter, bom
        self.decimal = "."
        self.above: list[list[str]] = []  # a title, say
        self.rows: list[Row] = []
        self._index()

    @staticmethod
    def read(path: Path, *headings: set[str]) -> "Sheet | None":
        """None unless some row has all the columns of one of these sets."""
        try:
            text = path.read_bytes().decode()
        except UnicodeDecodeError:
            raise InputError(f'{path} is not UTF-8 text; save it as "CSV UTF-8".') from None
        bom = BOM if text.startswith(BOM) else ""
        for delimiter in ",;\t":
            stream = io.StringIO(text.removeprefix(BOM), newline="")
            try:
                lines = list(csv.reader(stream, delimiter=delimiter))
            except csv.Error:
                continue
            for top, header in enumerate(lines):
                if any(wanted <= set(map(key, header)) for wanted in headings):
                    width = max(map(len, lines[top:]))
                    header, *rows = (cells + [""] * (width - len(cells)) for cells in lines[top:])
                    sheet = Sheet(header, delimiter, bom)
                    sheet.above, sheet.rows = lines[:top], [Row(sheet, cells) for cells in rows]
                    if any(re.fullmatch(r"\d+,\d\d?", cell) for cells in rows for cell in cells):
                        sheet.decimal = ","
                    return sheet
        return None

    def add_column(self, heading: str, place: int) -> None:
        self.header.insert(place, heading)
        for row in self.rows:
            row.cells.insert(place, "")
        self._index()

    def add_row(self) -> Row:
        self.rows.append(Row(self, [""] * len(self.header)))
        return self.rows[-1]

    def line(self, cells: list[str]) -> str:
        text = io.StringIO()
        csv.writer(text, delimiter=self.delimiter).writerow(cells)
        return text.getvalue()

    def write(self, path: Path) -> str:
        """Returns a sentence. An earlier file is kept, since it may have been edited."""
        lines = [*self.above, self.header, *(row.cells for row in self.rows)]
        contents = (self.bom + "".join(map(self.line, lines))).encode(errors="replace")
        earlier, kept = path.read_bytes() if path.exists() else b"", ""
        if earlier and earlier != contents:
            names = (path.with_name(f"{path.name}.{number}") for number in count(1))
            copy = next(name for name in names if not name.exists())
            files.write(copy, earlier)
            copy.chmod(path.stat().st_mode)
            kept = f"; the earlier one is {copy}"
        files.write(path, contents)
        return f"Wrote {path}{kept}."

    def _index(self) -> None:
        self.places: dict[str, int] = {}
        for place, heading in enumerate(self.header):
            self.places.setdefault(key(heading), place)


def key(heading: str) -> str:
    """A spreadsheet with decimal commas saves the heading 3.1 as 3,1."""
    return " ".join(heading.split()).removeprefix("'").lower().replace(",", ".")


def check_writable(path: Path) -> None:
    """Refuse, before any grading, a sheet that could not be saved afterwards."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"{path} cannot be written; name a file in a folder that can be.")
    files.check_folder(path.parent)
    for lock in path.with_name(f".~lock.{path.name}#"), path.with_name(f"~${path.name}"):
        if lock.exists():  # LibreOffice's and Excel's
            raise InputError(f"{path} is locked by a spreadsheet; close it, or delete {lock.name}.")
    try:
        if path.exists():
            path.open("r+b").close()
    except OSError:
        raise InputError(f"{path} is locked or read-only; close it in any spreadsheet.") from None
