"""How a table is laid out, judged from its first rows: separator, decimal mark and header."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path
from statistics import median_high
from typing import Any, NamedTuple

from descentcore.checks import InputError

MISSING = re.compile(r"|\?|NA|N/A|n/a|NaN|nan|NULL|null|#N/A|#[A-Z/0]+[!?]")
NUMBER_LIKE = re.compile(r"\s*[-+]?\.?\d([-+\d.,eE \xa0\u202f]*\d)?\s*")
UNCLEAR_HEADER = "its first row could be a header or data; name the columns in words."


class Row(NamedTuple):
    line: int  # from 1, as a spreadsheet counts its rows
    cells: list[str]


class Layout(NamedTuple):
    separator: str
    decimal: str
    names: list[str] | None
    sample: list[Row]  # the first rows of data


def tidy(text: str) -> str:
    """One spelling for accents, and no spaces at the ends."""
    return unicodedata.normalize("NFC", text).strip()


def number(cell: Any, decimal: str = ".") -> float:
    """A cell's value, or NaN if it has none. True and false are 1 and 0."""
    if isinstance(cell, str):
        if "_" in cell or (decimal == "," and "." in cell):
            return math.nan
        cell = cell.strip().lower().replace(decimal, ".").replace("−", "-")
    try:
        return float({"true": 1, "false": 0}.get(cell, cell))
    except ValueError:
        return math.nan


def rows(path: Path, separator: str) -> Iterator[Row]:
    """The rows that are not blank, without their trailing empty cells."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        try:
            for line, cells in enumerate(
                csv.reader(file, delimiter=separator, skipinitialspace=True), 1
            ):
                while cells and not cells[-1].strip():
                    cells.pop()
                if cells:
                    yield Row(line, cells)
        except csv.Error:
            raise InputError("a cell is too long; look for a quote that is not closed.") from None


def find_layout(path: Path) -> Layout:
    separator = _find_separator(path)
    head = list(islice(rows(path, separator), 20))
    if not head:
        raise InputError("it has no rows.")
    decimal = _find_decimal(head)
    width = median_high(len(row.cells) for row in head[-3:])
    top = 0  # title lines fill at most half of the columns, and start with text
    while top < len(head) - 2 and 2 * sum(map(bool, head[top].cells)) <= width:
        if not math.isnan(number(head[top].cells[0], decimal)):
            break
        top += 1
    first, *below = head[top:]
    if not _is_header(first, below, decimal):
        if top:
            raise ragged(first.line, len(first.cells), len(head[top - 1].cells))
        return Layout(separator, decimal, None, head)
    if not below:
        raise InputError("it has a header but no rows.")
    names = [tidy(cell) for cell in first.cells]
    if names[0] == "#" and len(names) > width:  # as np.savetxt writes a header
        del names[0]
    names[0] = names[0].removeprefix("# ")
    if len(names) < len(below[0].cells):
        raise ragged(below[0].line, len(below[0].cells), len(names))
    return Layout(separator, decimal, names, below)


def ragged(line: int, cells: int, expected: int) -> InputError:
    return InputError(
        f"row {line:,} has {cells:,} cells but a row above it has {expected:,}; look for a title"
        " above the table, decimal commas, or a row-index column that the header leaves out."
    )


def _find_separator(path: Path) -> str:
    """The one that sets the most numbers apart. On a tie, a comma is a decimal mark."""
    with path.open(encoding="utf-8-sig") as file:
        lines = [line[:500] for line in islice(filter(str.strip, file), 20)]

    def merit(separator: str) -> tuple[int, bool]:
        split = [next(csv.reader([line], delimiter=separator)) for line in lines]
        numbers = sum(bool(NUMBER_LIKE.fullmatch(cell)) for row in split for cell in row)
        return numbers, any(len(row) > 1 for row in split[-2:])

    return max("\t;,| ", key=merit)


def _find_decimal(head: list[Row]) -> str:
    """A comma, if a cell such as 12,5 proves it: 1,250 alone might be a thousand and more."""
    for row in head:
        for cell in (cell.strip() for cell in row.cells if "," in cell):
            thousands = re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell)
            if not thousands and re.fullmatch(r"[-+]?\d+,\d+([eE][-+]?\d+)?", cell):
                return ","
    return "."


def _is_header(first: Row, below: list[Row], decimal: str) -> bool:
    """Whether the first row holds names. Some or all may be whole numbers, such as 0, 1, 2."""
    cells = [cell.strip() for cell in first.cells]
    values = [number(cell, decimal) for cell in cells]
    numbers = [value for value in values if not math.isnan(value)]
    words = {j: cell for j, cell in enumerate(cells) if math.isnan(values[j]) and cell}
    columns = {j: [row.cells[j].strip() for row in below if j < len(row.cells)] for j in words}
    if any(word in columns[j] and word not in cells[:j] for j, word in words.items()) and numbers:
        return False  # a label that comes again
    over_numbers = [
        j
        for j, word in words.items()
        if not MISSING.fullmatch(word) and any(NUMBER_LIKE.fullmatch(c) for c in columns[j])
    ]
    if not numbers or len(over_numbers) > len(numbers):
        return True
    whole = [int(cell) for cell in cells if cell.isdecimal()]
    if len(whole) < len(numbers):
        return False
    rising = all(a < b for a, b in pairwise(whole))
    counted = whole[: max(3, len(whole) - 1)]  # pandas names a Series of labels 0 again
    counts = whole[0] < 2 and counted == list(range(whole[0], whole[0] + max(3, len(counted))))
    fractions = any(number(cell, decimal) % 1 > 0 for row in below for cell in row.cells)
    if (rising and over_numbers) or (counts and (fractions or len(whole) > 5)):
        return True
    if counts:
        raise InputError(UNCLEAR_HEADER)
    return False
