"""A table's cells, parsed by pandas, and the way to name any one of them."""

import re
import warnings
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from descentcore.arrays import Array
from descentcore.checks import InputError
from descentlab.datasets.cells import MISSING, NUMBER, tidy
from descentlab.datasets.layout import Layout, ragged
from descentlab.datasets.text import Source, Uncommented, has_hash_below_top, rows


class Table:
    """`frame` has columns numbered from 0, and rows numbered as in a spreadsheet."""

    def __init__(self, source: Source, layout: Layout) -> None:
        self.source, self.layout = source, layout
        self.has_header = layout.names is not None
        frame = self._parse()
        self.frame = frame.dropna(how="all") if frame[0].hasnans else frame
        if self.frame.empty:
            raise InputError("it has no rows.")
        self.names = self._names()
        self.columns = [j for j, name in enumerate(self.names) if name or frame[j].count()]
        self.unparsed = {j for j, dtype in frame.dtypes.items() if dtype.kind not in "iufb"}
        self._by_name: dict[str, list[int]] = {}
        for j in self.columns:
            self._by_name.setdefault(self.names[j].casefold(), []).append(j)
        self._distinct: dict[int, tuple[Any, list[str]]] = {}

    def _parse(self, **options: Any) -> Any:
        import pandas as pd

        # Before 3.1, pandas drops digits, and a surplus cell in the first row of a chunk.
        if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):
            options |= {"float_precision": "round_trip", "low_memory": False}
        source, dialect, first = self.source, self.layout.dialect, self.layout.sample[0].line
        # Given a path, pandas reads on several threads.
        is_plain = isinstance(source, Path) and not (dialect.escape or has_hash_below_top(source))
        text = nullcontext(source) if is_plain else Uncommented(source, dialect.comment)
        try:
            with text as file, warnings.catch_warnings():
                warnings.simplefilter("ignore", pd.errors.DtypeWarning)
                frame = pd.read_csv(
                    file,
                    sep=dialect.separator.replace(" ", r"\s+"),
                    decimal=self.layout.decimal,
                    header=None,
                    skiprows=first - 1,
                    skip_blank_lines=False,
                    keep_default_na=False,
                    na_values=MISSING,
                    compression=None,
                    **dialect.options(),
                    **options,
                )
        except pd.errors.ParserError as error:
            if counts := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
                raise ragged(int(counts[2]), int(counts[3]), int(counts[1])) from None
            raise InputError("a quote is opened and never closed.") from None
        frame.index += first
        return frame

    def _names(self) -> list[str]:
        names, (line, cells), width = self.layout.names, self.layout.sample[0], self.frame.shape[1]
        if names is None:
            return [""] * width
        if len(names) > width:
            raise InputError(f"row {line} has {width} cells for {len(names)} names.")
        if len(cells) == len(names) + 1 and self._starts_with_row_names():
            names = ["", *names]
        if len(cells) > len(names):
            raise ragged(line, len(cells), len(names))
        return names + [""] * (width - len(names))

    def _starts_with_row_names(self) -> bool:
        """As R's write.table leaves them. Between commas, a decimal comma would look the same."""
        if self.layout.dialect.separator == "," or not self.frame[0].is_unique:
            return False
        first = self.sampled(0)
        return not any(map(NUMBER.fullmatch, first)) or self.counts_rows(0)

    def counts_rows(self, j: int) -> bool:
        """Whether a column is written 0, 1, 2, ... or 1, 2, 3, ..."""
        column = self.frame[j]
        if not all(map(str.isdecimal, self.sampled(j))) or column.dtype.kind not in "iuf":
            return False
        return bool(column.iloc[0] < 2 and (np.diff(column) == 1).all())

    def title(self, j: int) -> str:
        return f"column {j + 1}" + (f" ({self.names[j]!r})" if self.names[j] else "")

    def brief(self, j: int) -> str:
        return repr(self.names[j]) if self.names[j] else self.title(j)

    def find(self, name: str) -> list[int]:
        """The columns with this name or, failing that, with it in another letter case."""
        alike = self._by_name.get(name.casefold(), [])
        return [j for j in alike if self.names[j] == name] or alike

    def sampled(self, j: int) -> list[str]:
        """A column's first cells, as they are written."""
        return [row.cells[j] for row in self.layout.sample if j < len(row.cells)]

    def cell(self, line: int, j: int) -> str:
        """One cell, as it is written."""
        found = (row.cells for row in rows(self.source, self.layout.dialect) if row.line == line)
        return "".join(next(found, [])[j : j + 1])

    def read_as_text(self, columns: Iterable[int]) -> None:
        """Prepare for `distinct`, reading again the columns in which pandas converted any cell."""
        import pandas as pd

        texts = {j: self.frame[j] for j in columns if j not in self._distinct}
        if again := [j for j, text in texts.items() if pd.api.types.infer_dtype(text) != "string"]:
            texts |= dict(self._parse(usecols=again, dtype=str).items())
        for j, text in texts.items():
            codes, cells = text.factorize()
            codes[codes < 0] = len(cells)
            self._distinct[j] = pd.Series(codes, text.index), [*map(tidy, cells.tolist()), ""]

    def distinct(self, j: int) -> tuple[Array, list[str]]:
        """A code for each row, and each code's cell as it is written ("" if it is missing)."""
        self.read_as_text([j])
        codes, cells = self._distinct[j]
        if len(codes) == len(self.frame):
            return codes.to_numpy(), cells
        used, codes = np.unique(codes.loc[self.frame.index], return_inverse=True)
        return codes, [cells[code] for code in used]
