"""Which of a table's columns is the label, which are features, and which are left out."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from descentcore.checks import InputError
from descentlab.datasets.cells import tidy
from descentlab.datasets.summary import listed
from descentlab.datasets.table import Table

# These are matched against a name's words, in lower case.
IDENTIFIER = re.compile(r"(.* )?(id|uuid)|id .*|(row ?)?(id|index|idx|names?)|#|row|unnamed 0")
PERHAPS_IDENTIFIER = re.compile(
    r"(.* )?(no|nr)|.* (number|num|key|code|identifier)|(record|case|sample|obs|subj|subject"
    r"|patient|participant|person|user|cust|customer|student|emp|employee|item|order|product"
    r"|movie)(id)?"
)
FEW_CODES = 10  # with no more values than this, a column under such a name is taken as it stands
MOSTLY = 0.8  # the share of different values in an identifier that has some repeats


class Choice(NamedTuple):
    """Column numbers, from 0."""

    features: list[int]
    label: int
    dropped: list[int]
    identifiers: list[int]


def choose_columns(table: Table, label: str | int | None, drop: Sequence[str | int]) -> Choice:
    """The label is as asked, or the last that is not dropped. Identifiers are left out."""
    if len(table.columns) < 2:
        raise InputError("it has only one column; separate cells by commas, semicolons or tabs.")
    dropped = sorted({_find(table, name, "--drop") for name in drop})
    kept = sorted({*table.columns} - {*dropped})
    if len(kept) < 2:
        raise InputError("--drop must leave a label and at least one feature.")
    target = kept[-1] if label is None else _find(table, label, "--label")
    if target in dropped:
        raise InputError(f"{table.title(target)} is given to both --label and --drop.")
    if label is None and IDENTIFIER.fullmatch(_words(table, target)) and _names_rows(table, target):
        raise InputError(f"the last, {table.title(target)}, is an identifier; give --label.")
    others = [j for j in kept if j != target]
    identifiers = [j for j in others if _is_identifier(table, j, dropped)]
    if identifiers == others:
        raise InputError(f"it has no feature, since {table.title(others[0])} is an identifier.")
    return Choice(sorted({*others} - {*identifiers}), target, dropped, identifiers)


def drop_flag(table: Table, columns: Sequence[int]) -> str:
    """The flag as it can be typed in any shell: a name where that is safe, or else a number."""
    words = [
        table.names[j]
        if re.fullmatch(r"[^\W\d][\w.-]*", table.names[j]) and table.find(table.names[j]) == [j]
        else str(j + 1)
        for j in sorted(columns)
    ]
    return f"--drop {','.join(words)}"


def _find(table: Table, column: str | int, flag: str) -> int:
    found = table.find(tidy(column)) if isinstance(column, str) else []
    if len(found) > 1:
        raise InputError(f"{len(found)} columns are named {column!r}; give {flag} a number.")
    found = found or [j for j in table.columns if str(j + 1) == str(column).strip()]
    if not found:
        names = [repr(name) for name in table.names]
        choices = f" or one of {listed(names)}" if table.has_header else ", since it has no header"
        raise InputError(
            f"it has no column {column!r}; give {flag} a number from 1 to"
            f" {table.columns[-1] + 1}{choices}."
        )
    return found[0]


def _words(table: Table, j: int) -> str:
    """customerID, Customer_Id and CUSTOMER-ID are all "customer id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", table.names[j])
    return " ".join(re.findall(r"[^\W_]+|#", spaced.lower()))


def _is_whole(table: Table, j: int) -> bool:
    cells = [cell for cell in table.sampled(j) if cell]
    return 2 * sum(bool(re.fullmatch(r"\d+(\.0)?", cell)) for cell in cells) > len(cells) and (
        j in table.unparsed or not (table.frame[j] % 1 > 0).any()
    )


def _names_rows(table: Table, j: int) -> bool:
    """Whether a column holds text or whole numbers, and few of them twice."""
    column = table.frame[j]
    is_plain = j in table.unparsed or _is_whole(table, j)
    return is_plain and column.nunique() >= max(2, MOSTLY * column.count())


def _is_identifier(table: Table, j: int, dropped: list[int]) -> bool:
    """A column that only might be one is refused."""
    words = _words(table, j)
    if j == 0 and table.has_header and not table.names[j]:  # it may repeat, as after pd.concat
        return j in table.unparsed or _is_whole(table, j)
    counts = j == 0 and len(table.frame) > 3 and table.counts_rows(j)
    if not table.has_header:
        return counts
    is_named, is_hinted = IDENTIFIER.fullmatch(words), PERHAPS_IDENTIFIER.fullmatch(words)
    if (is_named and _names_rows(table, j)) or (is_hinted and counts):
        return True
    is_suspect = False
    if (is_named or is_hinted) and _is_whole(table, j):
        is_id = "id" in words.split()
        is_suspect = is_id or _names_rows(table, j) or table.frame[j].nunique() > FEW_CODES
    if counts or is_suspect:
        why = "counts the rows like a row index" if counts else "looks like an identifier"
        keep = "write its first value with a decimal point" if counts else "rename it"
        flag = drop_flag(table, [*dropped, j])
        raise InputError(f"{table.title(j)} {why}; use {flag} or, if it is a feature, {keep}.")
    return False


def match_columns(valid: Table, train: Table, choice: Choice) -> Choice:
    """Where the training table's columns are in the validation table: by name, or else by place."""
    if valid.has_header and train.has_header and valid.names != train.names:
        places: dict[int, int] = {}
        for j in (*choice.features, choice.label):
            found = valid.find(train.names[j])
            if len(found) != 1 or found[0] in places:
                raise InputError(f"no single column matches the training file's {train.title(j)}.")
            places[found[0]] = j
        *features, label = places
        return Choice(features, label, [], [])
    if valid.columns != train.columns:
        raise InputError(
            f"it has {len(valid.columns)} columns but the training file has {len(train.columns)}."
        )
    return choice
