"""The column `as graded`: what the grader last gave. A cell that differs from it is a person's."""

import re
from typing import NamedTuple
from zlib import crc32

from descentlab.classroom.sheet import Row
from descentlab.course.model import total

RECORD = "as graded"


class Given(NamedTuple):
    """One entry, such as `2.1.3=0/1/step-lc`, `total=26`, or the digest of the notes."""

    value: str = ""
    out_of: str = ""
    mistakes: str = ""


def read_record(row: Row, points: dict[str, float]) -> dict[str, Given]:
    """`points` are those of each question that has a column."""
    if row["format"] == "1":
        return _inferred(row, points)
    pairs = (entry.partition("=") for entry in row[RECORD].split())
    return {name: Given(*given.split("/", 2)) for name, _, given in pairs}


def write_record(row: Row, record: dict[str, Given]) -> None:
    entries = (f"{name}={'/'.join(given).rstrip('/')}" for name, given in record.items())
    row[RECORD] = " ".join(entries)


def _inferred(row: Row, points: dict[str, float]) -> dict[str, Given]:
    """Format 1 has none, but a changed mark is a fraction, or belies the notes or the total."""
    cells = {number: row.number(number) for number in points if row[number]}
    short = {number for number, value in cells.items() if value != points[number]}
    blamed = set(re.findall(r"(?:^|\| )(\d[\d.]*)\b", row["notes"]))
    changed = blamed - short if row["notes"] else short
    changed |= {number for number in short if not row[number].isdigit()}
    record = {"total": Given(as_text(row.number("total")))}
    record["notes"] = Given(digest(row["notes"]) if short else "")  # full marks got none
    if not changed and row.number("total") != sum(value or 0 for value in cells.values()):
        changed, record["total"] = short, Given()  # it may be any of them
    for number, value in cells.items():
        named = ",".join(row["mistakes"].split()) if number in short else ""
        ours = "" if number in changed else as_text(value)
        record[number] = Given(ours, as_text(points[number]), named)
    return record


def as_text(number: float | None) -> str:
    return "" if number is None else str(total([number]))


def digest(notes: str) -> str:
    return f"{crc32(notes.encode()):08x}"
