"""Finds the graded files in a folder or a zip. Nothing else in it is used."""

import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from descentcore.checks import InputError
from descentlab.grading.checks import CHECKS, FILES

MAX_DEPTH = 3  # folders between the submission's top and its files
MAX_BYTES = 1_000_000  # in one source file


def read_submission(path: Path) -> dict[str, bytes]:
    """The source of each graded file that is there, under its proper name."""
    try:
        if path.is_dir():
            sources = _read(path, _walk(path), lambda name: (path / name).open("rb"))
            zips = [inner for inner in path.glob("*.[zZ][iI][pP]") if inner.is_file()]
            return read_submission(zips[0]) if not sources and len(zips) == 1 else sources
        with zipfile.ZipFile(path) as archive:
            return _read(path, archive.namelist(), archive.open)
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise InputError(f"{path} is neither a folder nor an intact zip file.") from None
    except (OSError, RuntimeError) as error:  # the second is a password or a rare compression
        raise InputError(f"{path} cannot be read ({error}).") from None


def _walk(top: Path) -> Iterator[str]:
    for folder, inner, names in os.walk(top):
        place = Path(folder).relative_to(top)
        yield from ((place / name).as_posix() for name in names if Path(folder, name).is_file())
        if len(place.parts) == MAX_DEPTH:
            inner.clear()


def _read(path: Path, names: Iterable[str], opener: Callable[[str], IO[bytes]]) -> dict[str, bytes]:
    proper = {file.lower(): file for file in FILES}
    folders: dict[tuple[str, ...], dict[str, str]] = {}
    for name in sorted(names):
        *folder, last = PurePosixPath(name.replace("\\", "/")).parts or ("",)
        file = proper.get(last.lower())
        if file and len(folder) <= MAX_DEPTH and not any(f[0] == "." for f in folder):
            found = folders.setdefault(tuple(folder), {})
            if last == file or file not in found:
                found[file] = name
    best = sorted(folders, key=len)
    if len(best) > 1 and len(best[0]) == len(best[1]):
        first, second = ("/".join(folder) for folder in best[:2])
        raise InputError(f"{path} holds several submissions ({first}, {second}); name each one.")
    sources = {}
    for file, name in folders[best[0]].items() if best else ():
        with opener(name) as stream:
            sources[file] = stream.read(MAX_BYTES + 1)
        if len(sources[file]) > MAX_BYTES:
            sources[file] = f"raise OSError('the file is over {MAX_BYTES:,} bytes')".encode()
    return sources


def repair(file: str, source: bytes) -> bytes:
    """Make a syntax error inside a hole that function's own, so that the rest of the file runs."""
    holes = [check.function.split(".")[-1] for check in CHECKS if check.file == file]
    for _ in holes:
        try:
            compile(source, file, "exec")
            break
        except SyntaxError as error:
            line, message = error.lineno or 0, f"{error.msg} ({file}, line {error.lineno})"
        except (ValueError, RecursionError, MemoryError):  # importing it will say so
            break
        lines = source.splitlines()
        starts = [i for i, text in enumerate(lines[:line]) if _hole(text, holes)]
        if not starts or not (found := _hole(lines[starts[-1]], holes)):
            break
        start, beyond = starts[-1], re.compile(rb" {0,%d}[\w@]" % len(found[1]))
        end = next((i for i in range(start + 1, len(lines)) if beyond.match(lines[i])), len(lines))
        if line > end:
            break
        stub = found[0] + f"(*args, **kwargs): raise SyntaxError({message!a})".encode()
        source = b"\n".join([*lines[:start], stub, *[b""] * (end - start - 1), *lines[end:]])
    return source


def _hole(line: bytes, holes: list[str]) -> re.Match[bytes] | None:
    return re.match(rf"( *)def ({'|'.join(holes)})\b".encode(), line)
