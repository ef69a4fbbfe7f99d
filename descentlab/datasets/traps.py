"""Tables that would load without complaint, but not as their author meant. Each is refused."""

import math
import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from descentcore.arrays import Array
from descentcore.checks import InputError
from descentlab.datasets.cells import FEW_ROWS, GROUPED, JUDGED, is_missing, number
from descentlab.datasets.layout import UNCLEAR_HEADER
from descentlab.datasets.table import Table
from descentlab.datasets.text import rows

TOTAL = re.compile(r"(?i)(.*\W)?(sub)?(totals?|totale|sum|summe|gesamt)(\W.*)?")
MEAN = re.compile(r"(?i)(mean|average|avg)\W*")
FOOT = 3  # summary rows stand among this many last rows
ROUNDED_SUM, ROUNDED_MEAN = 1e-3, 0.05  # how far a printed figure may be off, as a share
LONE_AMONG = 6  # in fewer rows, a class may well have only one
RARE = 0.2  # of the commonest class's rows


def refuse_totals(table: Table, values: Array) -> None:
    """A row that sums up others, known by a word such as Total and its place, or by its numbers."""
    n = len(values)
    if n > FOOT and _holds_sums(values[-1], values[:-1], least=2):
        raise InputError(f"row {table.frame.index[-1]:,} is the total of the others; delete it.")
    texts = sorted(table.unparsed)
    table.read_as_text(texts)
    for j in texts:
        codes, cells = table.distinct(j)
        for code in sorted({*range(len(cells))[:JUDGED], *codes[-FOOT:]}):
            is_total = TOTAL.fullmatch(cells[code])
            if not (is_total or (j == texts[0] and MEAN.fullmatch(cells[code]))):
                continue
            i = int((codes == code).argmax())
            row, others = values[i], values[:i] if i else values[1:]
            is_foot = i >= max(2, n - FOOT) and code not in codes[i + 1 :]
            if is_total:
                is_summary = (is_foot and cells[code].count(" ") < 2) or _holds_sums(row, others)
            else:
                is_summary = is_foot and _most(np.isclose(row, others.mean(0), ROUNDED_MEAN), row)
            if is_summary:
                line = table.frame.index[i]
                raise InputError(f"row {line:,} ({cells[code][:40]!r}) sums up others; delete it.")


def _holds_sums(row: Array, others: Array, least: int = 1) -> bool:
    with np.errstate(all="ignore"):
        agrees = np.isclose(row, np.ones(len(others)) @ others, ROUNDED_SUM, atol=0) & (row != 0)
    for k in np.flatnonzero(agrees):  # a sum that equals one of its terms is chance
        agrees[k] = not np.isclose(row[k], others[:, k], ROUNDED_SUM, atol=0).any()
    return bool(agrees.sum() >= least) and _most(agrees, row)


def _most(agrees: Array, row: Array) -> bool:
    """Whether half or more of a row's numbers agree. A word counts as 0, and is left out."""
    return bool(0 < np.count_nonzero(row) <= 2 * agrees[row != 0].sum())


def refuse_shifted_cells(table: Table, used: list[int]) -> None:
    """Between spaces, a missing cell shifts the rest, and the gap shows only in the last column."""
    dialect, last = table.layout.dialect, table.columns[-1]
    if dialect.separator == " " and last not in used and table.frame[last].hasnans:
        for line, cells in rows(table.source, dialect):
            if len(cells) <= last and line in table.frame.index:
                raise InputError(f"row {line:,} has only {len(cells)} of the {last + 1} cells.")


def refuse_grouped_thousands(table: Table, columns: Iterable[int]) -> None:
    """Where 1.250 may be 1250: beside 950, or between semicolons with no decimal point proved."""
    if table.layout.decimal == ",":
        return  # a cell with a point is no number then
    cells = (cell for row in table.layout.sample for cell in row.cells)
    has_point = any(re.fullmatch(r"-?\d*\.\d+", c) and not GROUPED.fullmatch(c) for c in cells)
    is_european = table.layout.dialect.separator == ";" and not has_point
    dtypes = table.frame.dtypes.tolist()
    suspects = [
        j for j in columns if dtypes[j].kind in "fO" and _may_be_grouped(table, j, is_european)
    ]
    table.read_as_text(suspects)
    for j in suspects:
        written = [cell for cell in table.distinct(j)[1] if not is_missing(cell)]
        dotted = [cell for cell in written if "." in cell]
        is_bare = any(cell != "0" and "." not in cell for cell in written)
        is_odd = is_bare and (not has_point or any(cell.endswith("0") for cell in dotted))
        if dotted and all(map(GROUPED.fullmatch, written)) and (is_european or is_odd):
            raise InputError(
                f"{table.title(j)} holds {dotted[0]!r}, whose point may separate thousands; remove"
                " such points or, if they are decimal, write one number with a fourth decimal."
            )


def _may_be_grouped(table: Table, j: int, is_european: bool) -> bool:
    """A quick look, which spares most columns a second reading."""
    first = table.sampled(j)
    if not all(GROUPED.fullmatch(cell) or is_missing(cell) for cell in first):
        return False
    dotted = sum("." in cell for cell in first)
    if dotted:
        return is_european or dotted < len(first)
    return j in table.unparsed or bool((table.frame[j] % 1 > 0).any())


def refuse_merged_classes(table: Table, j: int, y: Array, known: set[str]) -> None:
    """Labels such as 1.1 and 1.10 may be two classes. `known` gathers both files' spellings."""
    are_measured = len(np.unique(y[:JUDGED])) > max(FEW_ROWS, len(y[:JUDGED]) / 2)
    if are_measured or (y == np.floor(y)).all():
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


def refuse_gap_as_class(table: Table, j: int) -> None:
    """Among words, `None` or `-` may be a class like any other. A rare one is more likely a gap."""
    codes, cells = table.distinct(j)
    counts = np.bincount(codes)
    for code in np.flatnonzero(counts < RARE * counts.max()):
        if is_missing(cells[code]):
            line = table.frame.index[np.argmax(codes == code)]
            raise InputError(
                f"row {line:,}, {table.title(j)} holds {cells[code]!r}, which may mark a missing"
                " label; empty such cells and use --drop-missing or, if it is a class, rename it."
            )


def refuse_header_as_class(table: Table, j: int) -> None:
    """A first row such as `400.5,402.5,class`, or a header that stands again further down."""
    codes, cells = table.distinct(j)
    if not table.has_header and len(codes) >= LONE_AMONG and (codes == codes[0]).sum() == 1:
        if (np.unique(codes, return_counts=True)[1] == 1).sum() == 1:
            raise InputError(UNCLEAR_HEADER)
    elif table.names[j] and table.names[j] in cells:
        line = table.frame.index[np.argmax(codes == cells.index(table.names[j]))]
        if table.cell(line, 0) == table.names[0]:
            raise InputError(f"row {line:,} repeats the header; delete it.")
