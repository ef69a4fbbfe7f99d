"""How a table is laid out, judged from its first rows: separator, decimal mark and header."""

import re
from itertools import islice, pairwise, zip_longest
from statistics import median_high
from typing import NamedTuple

from descentcore.checks import InputError
from descentlab.datasets.cells import AMOUNT, GROUPED, NUMBER, is_missing, tidy
from descentlab.datasets.text import Dialect, Row, Source, lines, rows

SEPARATORS = "\t;,| "  # on a tie the earlier wins, so a comma is a decimal mark if it can be
SAMPLE = 40  # rows
YEARS = range(1800, 2101)
SURE_COUNT = 6  # no row of data is likely to count 0, 1, 2, ... this far
UNCLEAR_HEADER = "its first row could be a header or data; give it a header of words."


class Layout(NamedTuple):
    dialect: Dialect
    decimal: str
    names: list[str] | None
    sample: list[Row]  # the first rows of data
    nominal: frozenset[int] = frozenset()  # columns that are declared to be categories


def find_layout(source: Source) -> Layout:
    top = list(islice(filter(str.strip, lines(source)), 5 * SAMPLE))
    dialect, width = _find_dialect(top)
    head = list(islice(rows(source, dialect), SAMPLE))
    if not head:
        raise InputError("it has no rows.")
    decimal = _find_decimal(head)
    first, *below = head
    while len(below) > 1 and _is_title(first.cells, width):
        first, *below = below
    if not _is_header(first.cells, below):
        if first is not head[0]:
            raise ragged(first.line, len(first.cells), len(head[0].cells))
        above = [line for line in islice(lines(source), first.line - 1) if line.strip()]
        first, below = Row(0, dialect.split(above[-1].lstrip("# ")) if above else []), head
        if len(first.cells) != width or not _is_header(first.cells, below):  # as np.savetxt's
            return Layout(dialect, decimal, None, head)
    if not below:
        raise InputError("it has a header but no rows.")
    return Layout(dialect, decimal, [tidy(cell) for cell in first.cells], below)


def ragged(line: int, cells: int, expected: int) -> InputError:
    return InputError(
        f"row {line:,} has {cells:,} cells but a row above it has {expected:,}; look for a title"
        " above the table, decimal commas, or a row-index column that the header leaves out."
    )


def _find_dialect(top: list[str]) -> tuple[Dialect, int]:
    """The separator that sets most numbers apart and leaves fewest others, and the rows' width."""
    last = ([line for line in top if not line.lstrip().startswith("#")] or top or [" "])[-SAMPLE:]

    def merit(dialect: Dialect) -> tuple[bool, int]:
        split = [dialect.split(line[:500]) for line in last]
        cells = [cell.strip() for row in split for cell in row]
        signs = (1 if NUMBER.fullmatch(c) else -bool(re.search("[\t;,|]", c)) for c in cells)
        return median_high(map(len, split)) > 1, sum(signs)

    dialect = max((Dialect(mark, re.compile("")) for mark in SEPARATORS), key=merit)
    width, mark = median_high(len(dialect.split(line)) for line in last[-3:]), dialect.separator
    # A full row such as #N/A,3,4 is data, unless a space follows the #.
    full_row = rf"(?! )(?=([^{mark}\n]*[{mark}]){{{max(width - 1, 0)}}})(?=.*[{mark}][^{mark}\n])"
    return dialect._replace(comment=re.compile(rf"(?m)^ *#(?!{full_row}).*")), width


def _find_decimal(head: list[Row]) -> str:
    """The mark that more cells prove: 12,5 does, but 1,250 might be a thousand and more."""
    cells = [cell for row in head for cell in row.cells]
    if "," not in "".join(cells):
        return "."
    proofs = "".join(c for c in cells if NUMBER.fullmatch(c) and not GROUPED.fullmatch(c))
    return max(".,", key=proofs.count)


def _is_title(cells: list[str], width: int) -> bool:
    return 2 * sum(map(bool, cells)) <= width and not NUMBER.fullmatch(cells[0])


def _is_header(cells: list[str], below: list[Row]) -> bool:
    """Whether a row holds names. Names that are numbers must rise, count or be years."""
    columns = zip_longest(*(row.cells for row in below if row.cells != cells), fillvalue="")
    numbers, over_numbers, under_numbers, recurs = [], set(), [], False
    for cell, column in zip_longest(cells, columns, fillvalue=""):
        if NUMBER.fullmatch(cell) or AMOUNT.fullmatch(cell):
            numbers.append(int(cell) if cell.isdecimal() else -1)
            under_numbers += [int(c) if c.isdecimal() else -1 for c in column if c]
        elif cell and cell in column and not is_missing(cell):
            recurs = True
        elif not is_missing(cell) and any(map(NUMBER.fullmatch, column)):
            over_numbers.add(cell)
    if len(over_numbers) > min(len(numbers), 1):
        return True
    if recurs or not numbers or -1 in numbers:
        return not recurs and not numbers
    steps = {b - a for a, b in pairwise(numbers)}
    is_even = len(numbers) > 2 and len(steps) == 1 and steps != {0}
    if over_numbers and min(steps, default=1) > 0:
        return True
    if len(set(numbers)) == len(numbers) > 1 and all(n in YEARS for n in numbers):
        if 2 * sum(n in YEARS for n in under_numbers) < len(under_numbers):
            return True
        if is_even:
            raise InputError(UNCLEAR_HEADER)
    counted = numbers[:-1] if numbers[0] == numbers[-1] == 0 else numbers  # pandas' Series is 0
    if len(counted) < 3 or counted not in ([*range(n, n + len(counted))] for n in (0, 1)):
        return False
    if len(numbers) >= SURE_COUNT or (is_even and -1 in under_numbers):
        return True
    raise InputError(UNCLEAR_HEADER)
