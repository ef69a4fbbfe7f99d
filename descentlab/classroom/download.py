"""Tells the students apart in a platform's download, a folder of folders, or a list of paths."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from descentcore.errors import InputError
from descentlab.classroom.archives import ARCHIVE, CLUTTER, MAX_DEPTH, Item, Reader, on_disk
from descentlab.classroom.submission import is_named, method_file
from descentlab.course.model import Assignment

CANVAS, MOODLE = "Canvas", "Moodle"
NAMES = {
    MOODLE: re.compile(
        r"(?P<prefix>(?P<name>.*)_(?P<id>\d+)_assignsubmission_[a-z]+_?)(?P<file>.*)"
    ),
    # With anonymous grading there is no name, and a text or a link has no number of its own.
    CANVAS: re.compile(
        r"(?P<prefix>(?:(?=(?:LATE_)?anon_)|(?P<name>[^A-Z\s.]+?)_)(?P<late>LATE_|late_)?"
        r"(?P<id>\d+|anon_[a-zA-Z\d]+)_(?:(?P<upload>\d+)_|(?=(?:text|link)\.html$)))(?P<file>.+)"
    ),
}


@dataclass
class Student:
    name: str
    id: str = ""
    late: bool = False
    platform: str = ""
    items: list[Item] = field(default_factory=list)  # under the names that the student gave them
    has_namesake: bool = False

    @property
    def label(self) -> str:
        return f"{self.name} ({self.id})" if self.has_namesake else self.name


class Download:
    """`known` are the names in the marks file, and `outputs` the paths that are no one's work."""

    def __init__(
        self,
        paths: list[Path],
        assignment: Assignment,
        known: Collection[str] = (),
        outputs: Collection[Path] = (),
    ) -> None:
        self._assignment, self._known = assignment, known
        self._outputs = {path.resolve() for path in outputs}
        self._students: dict[tuple, Student] = {}
        self.strays: list[str] = []
        for path in paths:
            if not path.exists():
                raise InputError(f"There is no folder or zip file {path}.")
        items = [on_disk(path) for path in {path.resolve(): path for path in paths}.values()]
        self.is_one = False  # whether one path was given, and it is one student's
        if len(items) > 1:
            self._add(self._without_outputs(items), are_named=True)
        elif inner := self._spread(items[0], is_top=True):
            self._add(inner)
        else:
            self._add(items, are_named=True)
            self.is_one = True
        self.students = list(self._students.values())
        if not self.students:
            raise InputError(f"{paths[0]} is neither a folder nor a zip file or a tarball.")
        repeats = Counter(student.name for student in self.students)
        for key, student in self._students.items():
            if student.id:
                student.has_namesake = repeats[student.name] > 1
            elif repeats[student.name] > 1:
                student.name = str(Path(*key))

    def describe(self) -> str:
        platforms = sorted({student.platform for student in self.students} - {""})
        kind = f"a {' and a '.join(platforms)} download" if platforms else "a folder or zip each"
        count = len(self.students)
        return f"Found {count} student{'' if count == 1 else 's'}: {kind}."

    def _add(self, items: list[Item], are_named: bool = False, within: str = "") -> None:
        """Give each of these neighbours to its student."""
        is_download = bool(self._ids(items))
        for item in items:
            if is_download and (own := _by_platform(item)):
                student = self._students.setdefault((own.platform, own.id), own)
                if student is not own:
                    student.items += own.items
                    student.late |= own.late
            elif inner := self._spread(item, is_top=False):
                self._add(inner, within=item.name)
            elif item.has_contents and (are_named or self._holds_work(item)):
                place = str(item.path.parent) if item.path else within
                student = self._students.setdefault((place, _stem(item)), Student(_stem(item)))
                student.items.append(replace(item, name="") if item.listing else item)
            else:
                self.strays.append(item.name)

    def _spread(self, item: Item, is_top: bool, depth: int = 0) -> list[Item]:
        """What it holds, if that is a class. Below the top, only a platform's download is one."""
        if not item.has_contents or depth > MAX_DEPTH:
            return []
        try:
            inner = self._without_outputs(Reader().inside(item))
        except InputError:  # grading it will say why
            return []
        ids = self._ids(inner)
        if len(ids) > 1:
            return inner
        if _by_platform(item) or any(is_named(i.name, self._assignment) for i in inner):
            return []
        is_top = is_top and _stem(item) not in self._known
        workers = {_stem(i): i for i in inner if i.has_contents and self._holds_work(i)}
        if is_top and (ids or len(workers) > 1 or any(name in self._known for name in workers)):
            return inner
        if len(workers) != 1:
            return []
        (wrapped,) = workers.values()
        return self._spread(wrapped, is_top, depth + 1)

    def _ids(self, items: list[Item]) -> set[str]:
        """The ids in their names, unless those only happen to look like a platform's."""
        found = [student for item in items if (student := _by_platform(item))]
        ids = {student.id for student in found}
        if len(ids) < len({(student.id, student.name) for student in found}):
            return set()
        return ids if any(self._holds_work(student.items[0]) for student in found) else set()

    def _holds_work(self, item: Item) -> bool:
        """Whether it has a method file or a notebook, or may have one that cannot be read."""
        reader = Reader()
        try:
            for *_, file in reader.walk([item]):
                if method_file(file.name, self._assignment) or file.name.endswith(".ipynb"):
                    return True
        except InputError:
            return True
        return bool(reader.unread)

    def _without_outputs(self, items: list[Item]) -> list[Item]:
        shown = (item for item in items if not CLUTTER.fullmatch(item.name))
        return [item for item in shown if not item.path or item.path.resolve() not in self._outputs]


def _by_platform(item: Item) -> Student | None:
    """Its student, with just this item, if its name is one that a platform gives."""
    for platform, pattern in NAMES.items():
        if match := pattern.fullmatch(item.name):
            parts = match.groupdict("")
            upload = int(parts.get("upload") or 0)
            own = replace(item, name=parts["file"], upload=upload, prefix=parts["prefix"])
            name, is_late = parts["name"] or parts["id"], bool(parts.get("late"))
            return Student(name, parts["id"], is_late, platform, [own])
    return None


def _stem(item: Item) -> str:
    return item.name if item.listing else ARCHIVE.sub("", item.name)
