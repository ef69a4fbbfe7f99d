"""Writing outputs so that nothing is lost.

A file is written whole or not at all. It carries a mark of the input that it came from, and only
a file with the same mark is ever replaced.
"""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from itertools import count
from pathlib import Path

from descentcore.errors import InputError

_unfinished: set[Path] = set()


def mark_of(*inputs: object) -> str:
    """Plain ASCII for an output to carry somewhere in its bytes, uncompressed."""
    return f"descentlab-{sha256(ascii(inputs).encode()).hexdigest()[:16]}"


def is_free(path: Path, mark: str) -> bool:
    """Whether nothing is there but an earlier output with this mark."""
    return not os.path.lexists(path) or (path.is_file() and mark.encode() in path.read_bytes())


def free_stem(folder: Path, stem: str, suffixes: list[str], mark: str) -> str:
    """For a name that we choose: stem, stem-2, ..., the first that is free with every suffix."""
    stems = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(s for s in stems if all(is_free(folder / (s + end), mark) for end in suffixes))


def output_path(given: str | None, default: str, mark: str, what: str) -> Path:
    """Where one output goes. A name that the user gave is refused if something else has it."""
    path = Path(given or default)
    if not given:
        path = path.with_stem(free_stem(path.parent, path.stem, [path.suffix], mark))
    elif not is_free(path, mark):
        raise InputError(f"{path} exists and is not {what}; name a new file, or delete that one.")
    check_folder(path.parent)
    return path


def check_folder(folder: str | Path) -> Path:
    """Make the folder and prove that it can be written, before any long work."""
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        with scratch(Path(folder)) as probe:
            probe.touch()
    except OSError as error:
        why = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"Cannot write to the folder {folder} ({why}).") from None
    return Path(folder)


def write(path: Path, contents: bytes) -> None:
    """If this fails, as on a full disk, whatever was there is still there."""
    target = path.resolve()  # a link stays a link
    try:
        with scratch(target.parent) as draft:
            draft.write_bytes(contents)
            if target.exists():
                target.open("r+b").close()  # fails if it is read-only, or locked by a spreadsheet
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}).") from None


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """An unused name in the folder. Whatever has that name afterwards is removed."""
    path = folder / f".descentlab-{secrets.token_hex(6)}"
    _unfinished.add(path)
    try:
        yield path
    finally:
        _remove(path)


def remove_unfinished() -> None:
    """For a process that is about to end without unwinding."""
    for path in list(_unfinished):
        _remove(path)


def _remove(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.unlink()
    _unfinished.discard(path)
