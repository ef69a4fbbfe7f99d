"""What the text in a cell means: a number, a missing value, or a word."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

# pandas is told the commonest marks, so that a column with gaps is still parsed as numbers.
MISSING = ("", "\t", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A")
_EXCEL_ERROR = r"#(NV|\w/\w|\S+[!?]|#+)"  # #N/A, #DIV/0! and the like, in several languages
_ALWAYS_MISSING = re.compile(rf"|\?|\.+|NA|<NA>|\\N|(?i:n/a|null)|NaN|nan|{_EXCEL_ERROR}")
_MISSING_AMONG_NUMBERS = re.compile(r"(?i:none|nan?|n\.a\.?|missing)|[-–—]+")

NUMBER = re.compile(r"[-+−]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|[-+]?[iI]nf")
GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,]\d{3})?|0")  # its mark may separate thousands
_DIGITS = r"[-+−]?\.?\d([\d.,'’\s]*\d)?"
_MONEY = r"([A-Z]{0,2}[$£¥₠-₿]|USD|EUR|GBP|CHF|INR|Rs\.?)"
# A number with thousands separators, a currency or a per cent sign.
AMOUNT = re.compile(rf"[-(]?({_MONEY}\s*{_DIGITS}[kKM]?|{_DIGITS}\s*(%|{_MONEY})?)\)?")
DATE = re.compile(r"(\d{1,4}([-/. ])(\d\d?|[A-Za-z]{3})\2\d{2,4}|\d\d?:\d\d)([ T:].*)?")
MAX_CATEGORIES = 50  # a feature with more different words than this is not encoded
FEW_ROWS = 10  # in so few rows, a category need not come twice
JUDGED = 1000  # this many different cells are enough to tell what a column holds


def tidy(text: str) -> str:
    """One spelling for accents, and no spaces at the ends."""
    return unicodedata.normalize("NFC", text).strip()


def is_missing(cell: str, among_numbers: bool = True) -> bool:
    """Among words, `None` and `-` are words too: no garage, or the negative class."""
    return bool(
        _ALWAYS_MISSING.fullmatch(cell)
        or (among_numbers and _MISSING_AMONG_NUMBERS.fullmatch(cell))
    )


def number(cell: str, decimal: str = ".") -> float:
    """A cell's value: NaN if it is missing, and infinity if it is anything else but a number."""
    if NUMBER.fullmatch(cell) and ("," if decimal == "." else ".") not in cell:
        return float(cell.replace(",", ".").replace("−", "-"))
    if is_missing(cell):
        return math.nan
    return {"true": 1.0, "false": 0.0}.get(cell.lower(), math.inf)


def numbers(cells: Sequence[str], decimal: str) -> list[float]:
    """The values of a column's different cells. T and F count only where there is nothing else."""
    if _are_truths(cells):
        cells = [{"T": "true", "F": "false"}.get(cell, cell) for cell in cells]
    return [number(cell, decimal) for cell in cells]


def _are_truths(cells: Sequence[str]) -> bool:
    return all(
        cell in ("T", "F") or cell.lower() in ("true", "false") or is_missing(cell)
        for cell in cells
    )


def are_words(cells: Sequence[str], counts: Sequence[int]) -> bool:
    """Whether a column's different cells name categories, and are not numbers with a flaw."""
    filled = [(c, n) for c, n in zip(cells[:JUDGED], counts, strict=False) if not is_missing(c)]
    if not filled:
        return sum(not is_missing(cell, among_numbers=False) for cell in cells) > 1
    if _are_truths([cell for cell, _ in filled]):
        return False
    units = Counter(_unit(cell) for cell, _ in filled)
    numeric = [
        count
        for cell, count in filled
        if any(form.fullmatch(cell) for form in (NUMBER, AMOUNT, DATE))
        or (_unit(cell) and units[_unit(cell)] > 2)  # one-hot loses nothing of two amounts
    ]
    return 2 * len(numeric) < len(filled) and 2 * sum(numeric) <= sum(n for _, n in filled)


def _unit(cell: str) -> str | None:
    """The kg of 3.5 kg."""
    match = re.fullmatch(rf"{_DIGITS}\s*(?P<unit>(?!th$)[^\d\s.,:-].*)", cell)
    return match and match["unit"]


def flaw(cell: str) -> str:
    """Why a cell is not a number, as the end of a sentence."""
    if DATE.fullmatch(cell):
        return "a date or time"
    if re.fullmatch(_DIGITS, cell):
        return "but a table has one decimal mark throughout and no thousands separators"
    if AMOUNT.fullmatch(cell) or _unit(cell):
        return "which is not a plain number"
    return "which is not a finite number"
