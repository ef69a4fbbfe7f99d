"""Readers for a user's files: this module tells the formats apart, and the others read one each.

A reader's messages leave out the file's name, which `_naming` puts in front.
"""

import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from descentcore.checks import InputError
from descentlab.datasets import arrays, libsvm, tables

MAX_TEXT_BYTES = 1_000_000_000  # unpacked; as a table, at most half as many numbers
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


def read_files(path: Path, valid: Path | None, label: str | int | None) -> dict[str, Any]:
    """X, y and what else there is, from a training file and perhaps a validation file."""
    with _opened(path) as (kind, plain):
        if label is not None and kind != "table":
            raise InputError(f"--label picks a column of a table, but this is a {kind} file.")
        if kind == "table":
            table = tables.Table(plain)
            choice = tables.choose_columns(table, label)
            found = table.arrays(choice)
        else:
            found = libsvm.read(plain) if kind == "LIBSVM" else arrays.read(plain)
    if valid is not None:
        with _opened(valid) as (valid_kind, plain):
            if valid_kind != kind:
                raise InputError(f"this is a {valid_kind} file, but {path} is a {kind} file.")
            if kind == "table":
                other = tables.Table(plain)
                held_out = other.arrays(tables.match_columns(other, table, choice), found["y"])
            else:
                held_out = libsvm.read(plain) if kind == "LIBSVM" else arrays.read(plain, True)
        found |= {"Xvalid": held_out["X"], "yvalid": held_out["y"]}
    if kind == "table":
        tables.announce(path, table, choice)
    return libsvm.align(found) if kind == "LIBSVM" else found


@contextmanager
def _opened(path: Path) -> Iterator[tuple[str, Path]]:
    """The kind of file, and where its unpacked contents are."""
    with _naming(path), ExitStack() as stack:
        if path.exists() and not path.is_file():
            raise InputError("it is a folder, a pipe or a device, not a file.")
        with path.open("rb") as file:
            start = file.read(8)
        suffix = path.suffix.lower()
        if not start:
            raise InputError("the file is empty.")
        if suffix in (".mat", ".npz"):
            yield ".mat or .npz", path
            return
        if suffix in WORKBOOKS or start.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
            raise InputError("it is a spreadsheet workbook or a zip; save the data as CSV UTF-8.")
        for magic, module in ((b"\x1f\x8b", "gzip"), (b"BZh", "bz2")):
            if start.startswith(magic):
                folder = Path(stack.enter_context(TemporaryDirectory()))
                path = _unpack(path, module, folder / "unpacked")
        _check_bytes(path.stat().st_size)
        with path.open("rb") as file:
            head = file.read(1 << 16)
        if b"\0" in head:
            raise InputError(
                "it is binary or UTF-16; use .mat, .npz, or CSV or LIBSVM text in UTF-8 encoding."
            )
        yield "LIBSVM" if libsvm.recognise(head) else "table", path


def _unpack(path: Path, module: str, target: Path) -> Path:
    with path.open("rb") as raw, import_module(module).open(raw) as file, target.open("wb") as out:
        while block := file.read(1 << 23):
            out.write(block)
            # At this rate, will it end far beyond the limit? Then there is no need to wait.
            _check_bytes(max(out.tell(), out.tell() / raw.tell() * path.stat().st_size / 4))
    return target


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
    except (OSError, EOFError, zlib.error) as error:
        why = f"{getattr(error, 'strerror', None) or f'it is damaged ({error})'}."
    else:
        return
    raise InputError(f"Cannot read {path}: {why[0].lower()}{why[1:]}")
