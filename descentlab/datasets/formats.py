"""A user's files: this module tells the formats apart, and hands each to its reader.

A reader's messages leave out the file's name, which `_naming` puts in front.
"""

import csv
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

from descentcore.checks import InputError
from descentlab.datasets import arff, arrays, layout, libsvm
from descentlab.datasets.columns import choose_columns
from descentlab.datasets.encoding import Encoding
from descentlab.datasets.table import Table
from descentlab.datasets.text import BLOCK, Source, reopen

MAX_TEXT_BYTES = 1_000_000_000  # unpacked; as a table, at most half as many numbers
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
HEAD = 1 << 16  # bytes, from which a text file's format is told


class TableOptions(NamedTuple):
    label: str | int | None
    drop: Sequence[str | int]
    drop_missing: bool

    def refuse(self, since: str) -> None:
        """For data that is no table."""
        flags = {
            "--label": self.label is not None,
            "--drop": self.drop,
            "--drop-missing": self.drop_missing,
        }
        for flag, is_given in flags.items():
            if is_given:
                raise InputError(f"{flag} is for the rows and columns of a table, but {since}.")


class Reading(NamedTuple):
    """What was found, and the words for where it was found."""

    arrays: dict[str, Any]
    label: str
    notes: list[str]


def read_files(path: Path, valid: Path | None, options: TableOptions) -> Reading:
    """X, y and what else there is, from a training file and perhaps a validation file."""
    with _opened(path) as (kind, source):
        if kind == "table":
            table = _table(source)
            choice = choose_columns(table, options.label, options.drop)
            encoding = Encoding(table, choice, options.drop_missing)
            reading = Reading(encoding.training_arrays(), table.title(choice.label), encoding.notes)
        else:
            options.refuse(f"this is a {kind} file")
            if kind == "LIBSVM":
                reading = Reading(libsvm.read(source), "each line's first number", [])
            else:
                found, names = arrays.read(path)
                if valid is not None:
                    names = {key: names[key] for key in "Xy"}
                reading = Reading(found, names["y"], [f"read {', '.join(names.values())}"])
    if valid is not None:
        with _opened(valid) as (valid_kind, source):
            if valid_kind != kind:
                raise InputError(f"this is a {valid_kind} file, but {path} is a {kind} file.")
            if kind == "table":
                held_out = encoding.held_out_arrays(_table(source))
            else:
                held_out = libsvm.read(source) if kind == "LIBSVM" else arrays.read(valid, True)[0]
        reading.arrays.update(Xvalid=held_out["X"], yvalid=held_out["y"])
    if kind == "LIBSVM":
        libsvm.align(reading.arrays)
    return reading


def _table(source: Source) -> Table:
    reader = arff if arff.recognise(_head(source)) else layout
    return Table(source, reader.find_layout(source))


def _head(source: Source) -> bytes:
    with reopen(source) as file:
        return file.read(HEAD)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[str, Source]]:
    """The kind of file, and where its unpacked contents are."""
    with _naming(path), ExitStack() as stack:
        if path.exists() and not path.is_file():
            raise InputError("it is a folder, a pipe or a device, not a file.")
        head, suffix = _head(path), path.suffix.lower()
        if not head:
            raise InputError("the file is empty.")
        if suffix in (".mat", ".npz"):
            yield ".mat or .npz", path
            return
        if suffix in WORKBOOKS or head.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
            raise InputError("it is a spreadsheet workbook or a zip; save the data as CSV UTF-8.")
        source: Source = path
        if head.startswith((b"\x1f\x8b", b"BZh")):
            copy = stack.enter_context(TemporaryFile())  # it goes with the process, however it ends
            _unpack(path, "bz2" if head.startswith(b"BZh") else "gzip", copy)
            source = copy.fileno()
            head = _head(source)
        _check_bytes(path.stat().st_size)
        if b"\0" in head:
            raise InputError(
                "it is binary or UTF-16; use .mat, .npz, or CSV or LIBSVM text in UTF-8 encoding."
            )
        yield "LIBSVM" if libsvm.recognise(head) else "table", source


def _unpack(path: Path, module: str, copy: IO[bytes]) -> None:
    with path.open("rb") as raw, import_module(module).open(raw) as file:
        while block := file.read(8 * BLOCK):
            copy.write(block)
            # At this rate, will it end far beyond the limit? Then there is no need to wait.
            _check_bytes(max(copy.tell(), copy.tell() / raw.tell() * path.stat().st_size / 4))
    copy.flush()


def _check_bytes(size: float) -> None:
    if size > MAX_TEXT_BYTES:
        raise InputError(f"it holds more than the limit of {MAX_TEXT_BYTES / 1e9:g} GB of text.")


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Turn whatever stops a reader into one sentence about this file."""
    try:
        yield
    except InputError as error:
        why = str(error)
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0].replace("sklearn", "scikit-learn")
        why = f"this format needs {package}; run: pip install {package}"
    except UnicodeDecodeError:
        why = "its encoding is not UTF-8; save it again as CSV UTF-8."
    except csv.Error:
        why = "a cell is too long; look for a quote that is not closed."
    except (OSError, EOFError, zlib.error) as error:
        why = f"{getattr(error, 'strerror', None) or f'it is damaged ({error})'}."
    else:
        return
    raise InputError(f"Cannot read {path}: {why[0].lower()}{why[1:]}")
