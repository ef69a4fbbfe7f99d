"""Folders, zips and tarballs as one kind of tree. Archives are read in memory, within limits."""

import io
import os
import re
import tarfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO
from zipfile import ZipFile, ZipInfo

from descentcore.errors import InputError

# For one student. A starter has some 100 files and 2 MB, so these leave room for any accident.
MAX_DEPTH = 20  # folders and archives within each other
MAX_ARCHIVES = 5  # archives within each other
MAX_FILES = 20_000
MAX_BYTES = 200_000_000  # unpacked

ARCHIVE = re.compile(r"\.(zip|tgz|tar(?:-\d+)?(?:\.(?:gz|bz2|xz))?)$", re.IGNORECASE)
CLUTTER = re.compile(r"\..*|__MACOSX|__pycache__|site-packages|node_modules")
ENVIRONMENT = {"pyvenv.cfg", "conda-meta"}  # either marks a folder of installed libraries


class Unclear(InputError):
    """There may be work here, but a person must say what to grade."""


@dataclass(frozen=True)
class Item:
    """A file, which can be opened, or a folder, which can be listed."""

    name: str
    size: int = 0
    open: Callable[[], IO[bytes]] | None = None
    listing: Callable[[], list["Item"]] | None = None
    path: Path | None = None  # if it is on disk
    upload: int = 0  # Canvas numbers files in the order of their upload
    prefix: str = ""  # what a platform put before the name

    @property
    def is_archive(self) -> bool:
        return not self.listing and bool(ARCHIVE.search(self.name))

    @property
    def has_contents(self) -> bool:
        return bool(self.listing) or self.is_archive


def on_disk(path: Path) -> Item:
    name = os.path.basename(os.path.abspath(path))
    if path.is_dir():
        return Item(name, listing=lambda: [on_disk(p) for p in sorted(path.iterdir())], path=path)
    if path.is_file():
        return Item(name, path.stat().st_size, lambda: path.open("rb"), path=path)
    return Item(name)  # a broken link or a pipe


def in_memory(name: str, contents: bytes) -> Item:
    return Item(name, len(contents), partial(io.BytesIO, contents))


class Reader:
    """Reads one student's items, and counts them against the limits."""

    def __init__(self) -> None:
        self.files = self.unpacked = 0
        self.unread: list[InputError] = []

    def read(self, item: Item) -> bytes:
        assert item.open
        self._unpack(item.name, item.size)
        with _reading(item), item.open() as stream:
            return stream.read(item.size)  # no more than it declares

    def inside(self, item: Item) -> list[Item]:
        """What a folder or an archive holds, without hidden files and installed libraries."""
        with _reading(item):
            items = item.listing() if item.listing else _tree(self._members(item))
        if ENVIRONMENT & {inner.name for inner in items if not item.is_archive}:
            # Some make their environment in the very folder that they work in.
            items = [inner for inner in items if not inner.listing]
        return [inner for inner in items if not CLUTTER.fullmatch(inner.name)]

    def walk(self, items: list[Item], above: tuple[Item, ...] = ()) -> Iterator[tuple[Item, ...]]:
        """The trail down to each file. What cannot be entered is left in `unread`."""
        for item in items:
            self._count()
            trail = (*above, item)
            if not item.has_contents:
                if item.open:
                    yield trail
            elif not (above and item.listing and item.path and item.path.is_symlink()):
                yield from self.walk(self._enter(trail), trail)

    def _enter(self, trail: tuple[Item, ...]) -> list[Item]:
        try:
            if len(trail) > MAX_DEPTH or sum(item.is_archive for item in trail) > MAX_ARCHIVES:
                limit = f"{MAX_ARCHIVES} archives or {MAX_DEPTH} folders"
                raise Unclear(f"{trail[-1].name} is nested past the limit of {limit}.")
            return self.inside(trail[-1])
        except InputError as error:
            self.unread.append(error)
            return []

    def _count(self) -> None:
        self.files += 1
        if self.files > MAX_FILES:
            raise Unclear(f"The submission is past the limit of {MAX_FILES:,} files.")

    def _unpack(self, name: str, size: int) -> None:
        if self.unpacked + size > MAX_BYTES:
            raise Unclear(f"{name} unpacks past the limit of {MAX_BYTES // 10**6} MB.")
        self.unpacked += size

    def _members(self, item: Item) -> list[Item]:
        """An archive's files, each named by its path there."""
        if not item.path:
            item = in_memory(item.name, self.read(item))
        assert item.open
        with item.open() as file:
            if tarfile.is_tarfile(file):
                file.seek(0)
                return list(self._untarred(item.name, file))
        archive = ZipFile(item.path or item.open())
        infos = (info for info in archive.infolist() if not info.filename.endswith(("/", "\\")))
        return [Item(_path(info), info.file_size, partial(archive.open, info)) for info in infos]

    def _untarred(self, name: str, file: IO[bytes]) -> Iterator[Item]:
        """A tarball can only be read in order, so all of it is read, but for its links."""
        with tarfile.open(fileobj=file, errors="replace") as tarball:
            for member in tarball:
                self._count()
                self._unpack(name, member.size)
                if member.isfile() and (stream := tarball.extractfile(member)):
                    yield in_memory(member.name, stream.read())


def _path(info: ZipInfo) -> str:
    """macOS writes names in UTF-8 without saying so, and Python reads them as code page 437."""
    try:
        return info.filename.encode("cp437").decode()
    except UnicodeError:
        return info.filename


def _tree(files: list[Item]) -> list[Item]:
    """Files that are named by paths, as the folders and files of their top level."""
    items, folders = [], defaultdict(list)
    for file in files:
        parts = [part for part in re.split(r"[/\\]", file.name) if part.strip(".")]
        if len(parts) > 1:
            folders[parts[0]].append(replace(file, name="/".join(parts[1:])))
        elif parts:
            items.append(replace(file, name=parts[0]))
    items += [Item(name, listing=partial(_tree, inner)) for name, inner in folders.items()]
    return sorted(items, key=lambda item: item.name)


@contextmanager
def _reading(item: Item) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (PermissionError, RuntimeError) as error:  # a password, or a rare compression
        raise Unclear(f"{item.name} cannot be read ({str(error).rpartition('> ')[2]}).") from None
    except Exception:  # damage shows as the errors of five libraries
        raise InputError(f"{item.name} is not an intact zip, tarball or file.") from None
