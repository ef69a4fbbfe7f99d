"""A text file that is read several times, from its path or from an unpacked copy."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeAlias

Source: TypeAlias = Path | int  # the descriptor of a copy that has no name
BLOCK = 1 << 20


class Row(NamedTuple):
    line: int  # from 1, as a spreadsheet counts its rows
    cells: list[str]


class Dialect(NamedTuple):
    separator: str
    comment: re.Pattern[str]  # a whole line that is no row
    quote: str = '"'
    escape: str | None = None

    def options(self) -> dict[str, Any]:
        """The keywords that csv and pandas share."""
        return {"quotechar": self.quote, "escapechar": self.escape, "skipinitialspace": True}

    def split(self, line: str) -> list[str]:
        return next(csv.reader([line.strip(" \n")], delimiter=self.separator, **self.options()))


def reopen(source: Source) -> BinaryIO:
    file = open(source, "rb", closefd=isinstance(source, Path))  # noqa: SIM115
    file.seek(0)
    return file


def lines(source: Source) -> Iterator[str]:
    with io.TextIOWrapper(reopen(source), "utf-8-sig") as file:
        yield from file


def rows(source: Source, dialect: Dialect) -> Iterator[Row]:
    """The rows that are neither blank nor comments, without their trailing empty cells."""
    text = (dialect.comment.sub("", line).strip(" \n") + "\n" for line in lines(source))
    reader = csv.reader(text, delimiter=dialect.separator, **dialect.options())
    for line, row in enumerate(reader, 1):
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Row(line, cells)


class Uncommented(io.TextIOWrapper):
    """The text with its comment lines left blank, so that the rows keep their numbers."""

    def __init__(self, source: Source, comment: re.Pattern[str]) -> None:
        super().__init__(reopen(source), "utf-8-sig")
        self.comment = comment

    def read(self, size: int | None = -1) -> str:
        block = super().read(size) + self.readline()
        return self.comment.sub("", block) if any(mark in block for mark in "#%@") else block


def has_hash_below_top(path: Path) -> bool:
    """Whether a comment might stand anywhere but in plain lines at the very top."""
    with path.open("rb") as file:
        block = re.sub(rb'\A(#[^"\r\n]*\r?\n)+', b"", file.read(BLOCK)) or b" "
        while block and b"#" not in block:
            block = file.read(BLOCK)
    return bool(block)
