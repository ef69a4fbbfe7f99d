"""CSV and TSV tables, read by pandas: which column is which, and what is wrong with a cell."""

import re
import sys
import unicodedata
import warnings
from collections import deque
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from descentcore.arrays import Array
from descentcore.checks import InputError
from descentlab.datasets.layout import (
    MISSING,
    UNCLEAR_HEADER,
    find_layout,
    number,
    ragged,
    rows,
    tidy,
)

INDEX_NAME = re.compile(r"|#|(row[ _.]?)?(id|index|idx|no\.|names?)|row|unnamed: 0")
ELSEWHERE = "delete the column, or check which one --label names"


class Choice(NamedTuple):
    """Column numbers, from 0."""

    features: list[int]
    label: int
    indexes: list[int]  # columns that only tell the rows apart


class Table:
    def __init__(self, path: Path) -> None:
        import pandas as pd

        self.path = path
        self.separator, self.decimal, names, self.sample = find_layout(path)
        # Before 3.1, pandas drops digits, and a surplus cell in the first row of a chunk.
        is_old = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", pd.errors.DtypeWarning)
                frame = pd.read_csv(
                    path,
                    sep=self.separator.replace(" ", r"\s+"),
                    decimal=self.decimal,
                    header=None,
                    skiprows=self.sample[0].line - 1,
                    skipinitialspace=True,
                    keep_default_na=False,
                    na_values=[""],
                    compression=None,
                    **({"float_precision": "round_trip", "low_memory": False} if is_old else {}),
                )
        except pd.errors.ParserError as error:
            if counts := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
                raise ragged(int(counts[2]), int(counts[3]), int(counts[1])) from None
            raise InputError("a quote is opened and never closed.") from None
        self.frame = frame.dropna(how="all") if frame[0].hasnans else frame
        if names and len(names) > frame.shape[1]:
            line = self.sample[0].line
            raise InputError(f"row {line} has {frame.shape[1]} cells for {len(names)} names.")
        self.has_header = names is not None
        self.names = (names or []) + [""] * (frame.shape[1] - len(names or []))
        self.columns = [j for j, name in enumerate(self.names) if name or self.frame[j].count()]

    def title(self, j: int) -> str:
        return f"column {j + 1}" + (f" ({self.names[j]!r})" if self.names[j] else "")

    def find(self, name: str) -> list[int]:
        """The columns with this name or, failing that, with it in another letter case."""
        exact = [j for j in self.columns if self.names[j] == name]
        return exact or [j for j in self.columns if self.names[j].casefold() == name.casefold()]

    def arrays(self, choice: Choice, known_labels: Array | None = None) -> dict[str, Any]:
        features = self.frame[choice.features]
        for j, dtype in features.dtypes.items():
            if dtype.kind not in "iufb":
                features = features.copy(deep=False)
                features[j] = self._numbers(j)
        X = features.to_numpy(float)
        with np.errstate(all="ignore"):
            for k in np.flatnonzero(~np.isfinite(np.ones(len(X)) @ X)):
                self._numbers(choice.features[k])
        names = [self.names[j] for j in choice.features] if self.has_header else None
        return {"X": X, "y": self._labels(choice.label, known_labels), "features": names}

    def _distinct(self, j: int) -> tuple[Array, list[Any], Array]:
        """A code for each row, and for each code its cell and that cell's value."""
        codes, cells = self.frame[j].factorize(use_na_sentinel=False)
        cells = cells.tolist()
        return codes, cells, np.array([number(cell, self.decimal) for cell in cells])

    def _numbers(self, j: int) -> Array:
        if self.frame[j].dtype.kind in "iufb":
            values = self.frame[j].to_numpy(float)
        else:
            codes, _, distinct = self._distinct(j)
            values = distinct[codes]
        self._refuse_any(~np.isfinite(values), j)
        return values

    def _labels(self, j: int, known: Array | None) -> Array:
        """Numbers, unless the column names classes. `known` are the training file's labels."""
        is_text = None if known is None else known.dtype != float
        if not is_text and (known is not None or self.frame[j].dtype.kind in "iufb"):
            return self._numbers(j)
        codes, cells, values = self._distinct(j)
        if not is_text and not _are_classes(cells, values, np.bincount(codes)):
            return self._numbers(j)
        texts = [tidy(cell if isinstance(cell, str) else f"{cell:.15g}") for cell in cells]
        self._refuse_any(np.array([bool(MISSING.fullmatch(text)) for text in texts])[codes], j)
        # numpy gives every label the longest one's room.
        if max(map(len, texts)) > 200 or (known is None and len(texts) > max(30, 0.9 * len(codes))):
            raise InputError(f"{self.title(j)} holds free text, not classes; {ELSEWHERE}.")
        lone = np.flatnonzero(np.bincount(codes) == 1).tolist()
        if known is None and not self.has_header and len(codes) > 5 and lone == [0]:
            raise InputError(UNCLEAR_HEADER)  # as in 400.5, 402.5, class
        _check_spelling([*([] if known is None else np.unique(known).tolist()), *texts])
        return np.array(texts)[codes]

    def _refuse_any(self, bad: Array, j: int) -> None:
        """Name the first bad cell of a column, as it is written in the file."""
        if not bad.any():
            return
        data = (row for row in rows(self.path, self.separator) if row.line >= self.sample[0].line)
        line, cells = deque(islice(data, int(bad.argmax()) + 1), maxlen=1)[0]
        cell = cells[j].strip() if j < len(cells) else ""
        if MISSING.fullmatch(cell):
            what = f"marks a missing value ({cell!r})" if cell else "is empty"
            why = f"{what}; fill it in or delete the row"
        elif re.fullmatch(r"-?\d[\d\s']*[.,\s'][\d.,\s]*\d", cell) and not bad.all():
            why = f"holds {cell!r}; use one decimal mark throughout and no thousands separators"
        elif re.fullmatch(r"-?\d+,[\d.,]+", cell):
            why = f"holds {cell!r}; use a decimal point, not a comma, and no thousands separators"
        elif bad.all():
            why = f"holds text or a date ({cell[:40]!r}); {ELSEWHERE}"
        else:
            why = f"holds {cell[:40]!r}, which is not a finite number"
            if line == self.sample[0].line and self.has_header and not re.search(r"\d", cell):
                why += " (a header is one row of names)"
        raise InputError(f"row {line:,}, {self.title(j)} {why}.")


def _are_classes(cells: list[Any], values: Array, counts: Array) -> bool:
    """Classes may be 1, 2 and "other", but not dates, nor numbers with a slip among them."""
    words = np.isnan(values)
    if any(re.match(r"-?\d+([.,]\d[\d.,]*$|[-/.]\d+[-/.]\d)", str(cell)) for cell in cells):
        return False
    return bool(2 * counts[words].sum() > counts.sum() or (words.any() and min(counts[words]) > 1))


def _check_spelling(labels: list[str]) -> None:
    """Cat and cat are probably one class, but A and a may well be two."""
    seen: dict[str, str] = {}
    for label in labels:
        key = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        if len(label) > 1 and seen.setdefault(key, label) != label:
            raise InputError(
                f"the labels {seen[key]!r} and {label!r} are nearly alike; spell one class one way,"
                " or name two classes apart."
            )


def choose_columns(table: Table, label: str | int | None) -> Choice:
    """The label is as asked, or last. Row indexes are left out, and the rest are features."""
    target = table.columns[-1] if label is None else _find_label(table, label)
    others = [j for j in table.columns if j != target]
    if not others:
        raise InputError("it has only one column; separate cells by commas, semicolons or tabs.")
    indexes = [j for j in others if len(others) > 1 and _is_index(table, j)]
    return Choice([j for j in others if j not in indexes], target, indexes)


def _find_label(table: Table, label: str | int) -> int:
    found = table.find(tidy(label)) if isinstance(label, str) else []
    if len(found) > 1:
        raise InputError(f"{len(found)} columns are named {label!r}; give --label a number.")
    found = found or [j for j in table.columns if str(j + 1) == str(label).strip()]
    if not found:
        names = ", ".join(repr(name) for name in table.names[:12]) + ", ..." * (
            len(table.names) > 12
        )
        choices = f" or one of {names}" if table.has_header else ", since it has no header"
        raise InputError(
            f"it has no column {label!r}; give a number from 1 to {table.columns[-1] + 1}{choices}."
        )
    return found[0]


def _is_index(table: Table, j: int) -> bool:
    name = table.names[j].lower()
    named = table.has_header and INDEX_NAME.fullmatch(name) and (name or j == 0)
    if not (named or j == 0):
        return False
    column = table.frame[j]
    whole = all(j < len(row.cells) and row.cells[j].strip().isdecimal() for row in table.sample)
    if named:  # nameless, it may repeat, as after pd.concat
        return (whole or column.dtype.kind == "O") and (column.is_unique or not name)
    if not (whole and len(column) > 3 and column.dtype.kind in "iuf" and column.iloc[0] < 2):
        return False
    counts = bool((np.diff(column) == 1).all())
    if counts and table.has_header:
        raise InputError(
            f"{table.title(j)} counts the rows like a row index; delete it or, if it is a feature,"
            " write its first value with a decimal point."
        )
    return counts


def match_columns(valid: Table, train: Table, choice: Choice) -> Choice:
    """Where the training table's columns are in the validation table: by name, or else by place."""
    wanted = [*choice.features, choice.label]
    if valid.has_header and train.has_header and valid.names != train.names:
        matches = [valid.find(train.names[j]) for j in wanted]
        for j, found in zip(wanted, matches, strict=True):
            if len(found) != 1 or matches.count(found) > 1:
                raise InputError(f"no single column matches the training file's {train.title(j)}.")
        wanted = [found[0] for found in matches]
    elif valid.columns != train.columns:
        raise InputError(
            f"it has {len(valid.columns)} columns but the training file has {len(train.columns)}."
        )
    return Choice(wanted[:-1], wanted[-1], [])


def announce(path: Path, table: Table, choice: Choice) -> None:
    """Print what was chosen for the user."""
    notes = [f"the label is {table.title(choice.label)}"]
    notes += [f"{table.title(j)} is a row index and is left out" for j in choice.indexes]
    notes += [] if table.has_header else ["there is no header"]
    print(f"{path.name}: {'; '.join(notes)}.", file=sys.stderr)
