"""From a table's cells to X and y. The training table decides, and held-out rows follow it."""

from typing import Any

import numpy as np
from scipy import sparse

from descentcore.arrays import Array, Matrix
from descentcore.checks import InputError, check_size
from descentlab.datasets import traps
from descentlab.datasets.cells import FEW_ROWS, MAX_CATEGORIES, are_words, flaw, is_missing, numbers
from descentlab.datasets.columns import Choice, drop_flag, match_columns
from descentlab.datasets.summary import counted, listed
from descentlab.datasets.table import Table

SMALL = 100_000  # entries; up to here X is dense however empty it is
FULL = 0.25  # and so it is from this share of non-zeros, where sparse products gain nothing
FREE_TEXT = 0.9  # the share of different values at which text is no category
LONGEST_CLASS = 200  # characters; numpy gives every label the longest one's room


class Encoding:
    """Columns are counted by their place k among the features, with the label last."""

    def __init__(self, train: Table, choice: Choice, drop_missing: bool) -> None:
        self.train, self.choice, self.drop_missing = train, choice, drop_missing
        self.label = len(choice.features)
        self.words: set[int] = set()  # the columns that hold words
        self.categories: dict[int, list[str]] = {}
        self.label_spellings: set[str] = set()
        self.notes: list[str] = []

    def training_arrays(self) -> dict[str, Any]:
        table, columns = self.train, [*self.choice.features, self.choice.label]
        n = len(table.frame)
        self._drop_incomplete(table, table.frame[columns])  # so a footnote does not sway the rest
        nominal = table.layout.nominal - {self.choice.label}
        table.read_as_text(j for j in columns if j in table.unparsed or j in nominal)
        self.words = {
            k
            for k, j in enumerate(columns)
            if j in nominal or (j in table.unparsed and _holds_words(table, j))
        }
        values = self._values(table, columns)
        self.categories = {k: _words_in(table, columns[k]) for k in sorted(self.words)}
        self._refuse_unusable(values, columns)
        if self.label in self.words:
            traps.refuse_header_as_class(table, self.choice.label)
        found = self._arrays(table, self.choice, values)
        self._note_choices(n - len(values))
        return found | {"features": self._feature_names()}

    def held_out_arrays(self, table: Table) -> dict[str, Any]:
        choice = match_columns(table, self.train, self.choice)
        n = len(table.frame)
        values = self._values(table, [*choice.features, choice.label])
        if n > len(values):
            self.notes.append(f"left out {counted(n - len(values), 'incomplete held-out row')}")
        return self._arrays(table, choice, values)

    def _values(self, table: Table, columns: list[int]) -> Array:
        """A number for each cell: NaN if it is missing, infinity if it is flawed, 0 for a word."""
        texts = {k: j for k, j in enumerate(columns) if j in table.unparsed or k in self.words}
        table.read_as_text(texts.values())
        frame = table.frame[columns].copy(deep=False)
        for k, j in texts.items():
            codes, cells = table.distinct(j)
            if k in self.words:
                each = [np.nan if is_missing(cell, False) else 0.0 for cell in cells]
            else:
                each = numbers(cells, table.layout.decimal)
            frame[j] = np.array(each)[codes]
        return self._drop_incomplete(table, frame).to_numpy(float)

    def _drop_incomplete(self, table: Table, frame: Any) -> Any:
        if not self.drop_missing:
            return frame
        missing = frame.isna()
        complete = ~missing.any(axis=1)
        if not complete.any():
            emptiest = missing.sum().idxmax()
            raise InputError(
                f"--drop-missing leaves no rows; {table.title(emptiest)} is the emptiest, so try"
                f" {drop_flag(table, [*self.choice.dropped, emptiest])}."
            )
        table.frame = table.frame[complete]
        return frame[complete]

    def _refuse_unusable(self, values: Array, columns: list[int]) -> None:
        """Name the first column that cannot be used, and a --drop for all such."""
        faults = {
            columns[k]: fault
            for k in sorted({*self.words, *_not_finite(values)})
            if (fault := self._fault(k, columns[k], values[:, k]))
        }
        if self.choice.label in faults:
            raise InputError(f"{faults[self.choice.label]}; change it, or give another --label.")
        if faults:
            flag = drop_flag(self.train, [*self.choice.dropped, *faults])
            others = ", which leaves out other unusable columns too" if len(faults) > 1 else ""
            raise InputError(f"{faults[min(faults)]}; change it, or use {flag}{others}.")

    def _fault(self, k: int, j: int, values: Array) -> str | None:
        title, words, n = self.train.title(j), self.categories.get(k, []), len(values)
        if np.isinf(values).any():
            return _flawed_cell(self.train, np.isinf(values), j)
        if np.isnan(values).all():
            return f"{title} has no values"
        if k != self.label and len(words) > MAX_CATEGORIES:
            return (
                f"{title} holds {len(words):,} different texts; up to {MAX_CATEGORIES} are encoded"
            )
        are_names = n > FEW_ROWS and len(words) > min(FREE_TEXT * n, max(MAX_CATEGORIES, n / 2))
        if are_names or (k == self.label and any(len(word) > LONGEST_CLASS for word in words)):
            return f"{title} holds names or free text, such as {words[0][:40]!r}"
        return None

    def _arrays(self, table: Table, choice: Choice, values: Array) -> dict[str, Any]:
        columns = [*choice.features, choice.label]
        _refuse_gaps(table, choice, values)
        traps.refuse_shifted_cells(table, columns)
        traps.refuse_totals(table, values)
        words = {columns[k]: known for k, known in self.categories.items()}
        traps.refuse_grouped_thousands(table, [j for j in columns if j not in words])
        for j, known in words.items():
            traps.refuse_two_spellings([*known, *_words_in(table, j)], table.title(j))
        if choice.label in words:
            traps.refuse_gap_as_class(table, choice.label)
            codes, cells = table.distinct(choice.label)
            y = np.array([cell[:LONGEST_CLASS] for cell in cells])[codes]
        else:
            y = values[:, -1].copy()
            traps.refuse_merged_classes(table, choice.label, y, self.label_spellings)
        return {"X": self._one_hot(table, choice.features, values[:, :-1]), "y": y}

    def _one_hot(self, table: Table, columns: list[int], values: Array) -> Matrix:
        """Each cell gives at most one entry of X, so the cells are already its sparse form."""
        encoded = {k: words for k, words in self.categories.items() if k != self.label}
        if not encoded:
            return values
        widths = np.array([len(encoded.get(k, [0])) for k in range(len(columns))])
        (n, m), d = values.shape, int(widths.sum())
        check_size(n, d)
        entries = np.array(values, order="C")
        places = np.tile((widths.cumsum() - widths).astype(np.int32), (n, 1))
        for k, words in encoded.items():
            codes, cells = table.distinct(columns[k])
            place_of = {word: place for place, word in enumerate(words)}
            place = np.array([place_of.get(cell, -1) for cell in cells], np.int32)[codes]
            entries[:, k] = place >= 0
            places[:, k] += np.maximum(place, 0)
            self._note_new_values(table, columns[k], place < 0)
        starts = np.arange(0, n * m + 1, m, dtype=np.int32)
        X = sparse.csr_array((entries.ravel(), places.ravel(), starts), (n, d))
        X.eliminate_zeros()
        return X.toarray() if n * d <= max(SMALL, X.nnz / FULL) else X

    def _note_new_values(self, table: Table, j: int, is_new: Array) -> None:
        if is_new.all() and len(is_new) > FEW_ROWS:
            raise InputError(
                f"{table.title(j)} has none of the training file's values; code it alike in both,"
                " or name it in --drop."
            )
        if is_new.any():
            rows = counted(int(is_new.sum()), "held-out row")
            self.notes.append(f"{table.brief(j)} is new, so zeros, in {rows}")

    def _feature_names(self) -> list[str] | None:
        if not self.train.has_header:
            return None
        names = []
        for k, j in enumerate(self.choice.features):
            name = self.train.names[j]
            names += [f"{name}={word}" for word in self.categories.get(k, [])] or [name]
        return names

    def _note_choices(self, incomplete: int) -> None:
        table, choice = self.train, self.choice
        encoded = [
            f"{table.brief(j)} ({len(self.categories[k])})"
            for k, j in enumerate(choice.features)
            if k in self.categories
        ]
        left_out = [f"{table.brief(j)} (an identifier)" for j in choice.identifiers]
        left_out += [table.brief(j) for j in choice.dropped]
        if not table.has_header:
            self.notes.append("there is no header")
        if encoded:
            self.notes.append(f"one-hot encoded {listed(encoded)}")
        if left_out:
            self.notes.append(f"left out {listed(left_out)}")
        if incomplete:
            self.notes.append(f"left out {counted(incomplete, 'incomplete row')}")


def _holds_words(table: Table, j: int) -> bool:
    codes, cells = table.distinct(j)
    return are_words(cells, np.bincount(codes).tolist())


def _words_in(table: Table, j: int) -> list[str]:
    return sorted({cell for cell in table.distinct(j)[1] if not is_missing(cell, False)})


def _not_finite(values: Array) -> list[int]:
    """The columns that may hold NaN or infinity, found by one product."""
    with np.errstate(all="ignore"):
        return np.flatnonzero(~np.isfinite(np.ones(len(values)) @ values)).tolist()


def _flawed_cell(table: Table, flawed: Array, j: int) -> str:
    line = table.frame.index[flawed.argmax()]
    cell = table.cell(line, j)
    fault = f"row {line:,}, {table.title(j)} holds {cell[:40]!r}, {flaw(cell)}"
    is_lone_word = cell.isalpha() and flawed.sum() == 1
    if is_lone_word and table.has_header and line == table.layout.sample[0].line:
        fault += " (a header is one row of names)"
    return fault


def _refuse_gaps(table: Table, choice: Choice, values: Array) -> None:
    """Name the first cell that has no value."""
    columns, suspects = [*choice.features, choice.label], _not_finite(values)
    for k in suspects:
        if np.isinf(values[:, k]).any():
            raise InputError(f"{_flawed_cell(table, np.isinf(values[:, k]), columns[k])}.")
    missing = np.isnan(values[:, suspects])
    if not missing.any():
        return
    i, first = divmod(int(missing.argmax()), len(suspects))
    line, j = table.frame.index[i], columns[suspects[first]]
    cell = table.cell(line, j)
    what = f"marks a missing value ({cell!r})" if cell else "is empty"
    cure = f"--drop-missing to leave out {missing.any(axis=1).sum():,} of {len(values):,} rows"
    gappy = [columns[k] for k in suspects]
    if choice.label not in gappy and len(gappy) < len(choice.features):
        cure += f", or {drop_flag(table, [*choice.dropped, *gappy])}"
    raise InputError(f"row {line:,}, {table.title(j)} {what}; fill it in, or use {cure}.")
