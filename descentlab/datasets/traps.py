"""Tables that would load without complaint, but not as their author meant. Each is refused."""

import math
import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from descentcore.arrays import Array
from descentcore.checks import InputError
from descentlab.datasets.cells import number
from descentlab.datasets.dataset import MAX_CATEGORIES
from descentlab.datasets.layout import UNCLEAR_HEADER
from descentlab.datasets.table import Table

SUMMARY = r"(?i)(.*\W)?(sub)?(totals?|totale|sum|summe|gesamt|mean|average|avg)(\W.*)?"
FOOT = 3  # summary rows stand among this many last rows
PRINTED = 1e-3  # a total may be rounded by this share
GROUPED = re.compile(r"|0|-?[1-9]\d{0,2}(\.\d{3})?")  # 950 or 12.500
LONE_AMONG = 6  # in fewer rows, a class may well have only one


def refuse_totals(table: Table, numbers: Array) -> None:
    """A row that sums up others, known by a word such as Total or, at the end, by its numbers."""
    n = len(numbers)
    if n > FOOT and _adds_up(numbers[-1], numbers[:-1]).sum() > max(1, numbers.shape[1] / 2):
        raise InputError(f"row {table.frame.index[-1]:,} is the total of the others; delete it.")
    for j in sorted(table.unparsed):
        codes, cells = table.frame[j].factorize()
        cells = cells.astype(str)
        for code in np.flatnonzero(cells.str.fullmatch(SUMMARY))[:MAX_CATEGORIES]:
            i = int((codes == code).argmax())
            is_last = i >= n - FOOT and (codes == code).sum() == 1 and len(cells) > 1
            is_sum = _adds_up(numbers[i], numbers[:i] if i else numbers[1:]).any()
            if (is_last and len(cells[code].split()) <= 2) or is_sum:
                raise InputError(
                    f"row {table.frame.index[i]:,} ({cells[code][:40]!r}) sums up other rows;"
                    " delete it."
                )


def _adds_up(row: Array, others: Array) -> Array:
    """For each column, whether the row holds the sum, and that is more than any one term."""
    with np.errstate(all="ignore"):
        is_sum = np.isclose(row, np.ones(len(others)) @ others, rtol=PRINTED, atol=0) & (row != 0)
    for k in np.flatnonzero(is_sum):
        is_sum[k] = np.count_nonzero(others[:, k]) > 1 and abs(row[k]) > abs(others[:, k]).max()
    return is_sum


def refuse_grouped_thousands(table: Table, columns: Iterable[int]) -> None:
    """Where 1.250 may be 1250: beside 950, or between semicolons with no decimal point proved."""
    if table.layout.decimal == ",":
        return  # a cell with a point is no number then
    cells = (cell for row in table.layout.sample for cell in row.cells)
    has_point = any(re.fullmatch(r"-?\d*\.\d+", c) and not GROUPED.fullmatch(c) for c in cells)
    is_european = table.layout.dialect.separator == ";" and not has_point
    suspects = [
        j
        for j in columns
        if all(map(GROUPED.fullmatch, first := table.sampled(j)))
        and (is_european or any("." not in cell for cell in first))
        and table.frame[j].dtype.kind == "f"
        and (any("." in cell for cell in first) or (table.frame[j] % 1 > 0).any())
    ]
    table.read_as_text(suspects)
    for j in suspects:
        written = table.distinct(j)[1]
        dotted = [cell for cell in written if "." in cell]
        is_bare = any(cell not in ("", "0") and "." not in cell for cell in written)
        is_odd = is_bare and (not has_point or any(cell.endswith("0") for cell in dotted))
        if dotted and all(map(GROUPED.fullmatch, written)) and (is_european or is_odd):
            raise InputError(
                f"{table.title(j)} holds {dotted[0]!r}, whose point may separate thousands; remove"
                " such points or, if they are decimal, write one number with a fourth decimal."
            )


def refuse_merged_classes(table: Table, j: int, y: Array, known: set[str]) -> None:
    """Labels such as 1.1 and 1.10 may be two classes. `known` gathers the spellings of all files."""
    first = np.unique(y[: 100 * MAX_CATEGORIES])
    if len(first) > 10 * MAX_CATEGORIES or not (y % 1).any():
        return
    known.update(table.distinct(j)[1])
    seen: dict[float, str] = {}
    for cell in sorted(known):
        value = number(cell, table.layout.decimal)
        cell = cell.replace(",", ".")
        if math.isfinite(value) and value % 1 and seen.setdefault(value, cell) != cell:
            raise InputError(
                f"the labels {seen[value]!r} and {cell!r} are the same number; write it one way or,"
                " if they are classes, put a letter before each label."
            )


def refuse_two_spellings(words: Iterable[str], where: str) -> None:
    """Cat and cat are probably one category, but A and a may well be two."""
    seen: dict[str, str] = {}
    for word in words:
        key = " ".join(unicodedata.normalize("NFKC", word).casefold().split())
        key = key.partition(" # ")[0].rstrip(".")
        if len(word) > 1 and seen.setdefault(key, word) != word:
            raise InputError(
                f"{seen[key]!r} and {word!r} in {where} are nearly alike; spell one thing one way,"
                " or name two things apart."
            )


def refuse_header_as_class(table: Table, j: int) -> None:
    """A first row such as `400.5,402.5,class`, or a header that stands again further down."""
    codes, cells = table.distinct(j)
    if not table.has_header and len(codes) >= LONE_AMONG and (codes == codes[0]).sum() == 1:
        if (np.unique(codes, return_counts=True)[1] == 1).sum() == 1:
            raise InputError(UNCLEAR_HEADER)
    elif table.names[j] and table.names[j] in cells:
        line = table.frame.index[np.argmax(codes % len(cells) == cells.index(table.names[j]))]
        if table.cell(line, 0) == table.names[0]:
            raise InputError(f"row {line:,} repeats the header; delete it.")
