"""Chooses the files to grade among all that one student handed in. docs/marks.md has the rule."""

import ast
import re
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from descentlab.classroom.archives import ARCHIVE, Item, Reader, Unclear, on_disk
from descentlab.course.blanks import definitions
from descentlab.course.model import Assignment
from descentlab.course.reference import Reference
from descentlab.course.written import ANSWERS, read_answers
from descentlab.places import ROOT

MAX_SOURCE = 1_000_000  # bytes in one file of code or answers
NUMBERED = re.compile(r"(?: ?\(\d+\)|[- ]\d+)+(?=\.[\w.]+$)")  # by a browser, Canvas or Finder
BACKUP = re.compile(r"[\W_](old|backup|bak|orig|original|copy)(?![a-z])", re.IGNORECASE)
WRITTEN = re.compile(r"answer.*\.(md|txt)$", re.IGNORECASE)  # answers.md, however it was renamed
DOCUMENT = re.compile(r"\.(pdf|docx?|odt|rtf|pages)$", re.IGNORECASE)
ENGINE = {"descentcore", "descentlab", "descentmodels", "autoSolver", "assignment", "tests"}
LIBRARIES = {"numpy", "scipy", "matplotlib", "numba", "pandas", "sklearn", "tqdm", "pytest"}
STARTUP = {"main", "conftest", "sitecustomize", "usercustomize"}
RESERVED = ENGINE | LIBRARIES | STARTUP | sys.stdlib_module_names


@dataclass
class Submission:
    sources: dict[str, bytes]  # the method files and the student's own modules
    answers: str = ""
    files: list[str] = field(default_factory=list)  # where those were found
    notes: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Copy:
    """One file as it was handed in."""

    path: PurePosixPath
    source: bytes
    upload: int
    written: frozenset[str] = frozenset()  # the holes that it fills

    @property
    def folder(self) -> PurePosixPath:
        return self.path.parent

    @property
    def text(self) -> str:
        return "\n".join(self.source.decode("utf-8-sig", "replace").splitlines())

    @cached_property
    def code(self) -> list[str]:
        """What is left when editors' habits are set aside."""
        lines = self.text.splitlines()
        return [line.rstrip() for line in lines if line.strip()[:1] not in ("", "#")]

    def corrects(self, other: "Copy") -> bool:
        """Whether it lies beside the archive that holds the other, or is its later upload."""
        if self.upload > other.upload and _plain(self.path) == _plain(other.path):
            return True
        return self.folder in _beside_archives(other.path)


def read_submission(path: Path, assignment: Assignment) -> Submission:
    if path.resolve() == ROOT:
        return read_own(path, assignment)
    return read_items([on_disk(path)], assignment)


def read_present(reference: Reference) -> Submission:
    """What this copy's questions run: a student's work, or else the solution."""
    if reference.is_students_work:
        return read_own(ROOT, reference.assignment)
    return Submission(reference.sources())


def read_own(folder: Path, assignment: Assignment) -> Submission:
    """The folder that one works in: just the files that its questions import."""
    reader = Reader()
    items = reader.inside(on_disk(folder))
    own = [item for item in items if item.open and _is_text(item.name)]
    text = b"".join(reader.read(item) for item in own if item.size <= MAX_SOURCE)
    packages = [item for item in items if item.listing and _imports(text, item.name)]
    return read_items(own + packages, assignment, is_own=True)


def read_items(items: list[Item], assignment: Assignment, is_own: bool = False) -> Submission:
    reader, others = Reader(), []
    methods: dict[str, list[Copy]] = defaultdict(list)
    texts: list[Copy] = []
    for trail in reader.walk(items):
        item, path = trail[-1], PurePosixPath(*(step.name for step in trail))
        if not _is_text(item.name):
            others.append(item.name)
            continue
        copy = Copy(path, _source(item, reader), trail[0].upload)
        if file := method_file(item.name, assignment):
            copy.written = _written(copy.source, file, assignment)
        if file and (copy.written or is_named(item.name, assignment)):
            methods[file].append(copy)
        else:
            texts.append(copy)
    if is_own:
        for file, copies in methods.items():
            methods[file] = [copy for copy in copies if str(copy.path) == file] or copies[:1]
    else:
        _check_enough(methods, others + [copy.path.name for copy in texts], reader, assignment)

    main = _main_folder(methods)
    chosen = {file: _choose(methods[file], main) for file in assignment.files if file in methods}
    unused = [copy for file in methods for copy in methods[file] if copy is not chosen[file]]
    notes = [str(error) for error in reader.unread]
    for file, copy in chosen.items():
        if rivals := [str(c.path) for c in methods[file] if c.written and c.code != copy.code]:
            notes.append(f"{copy.path} was graded, not {some(rivals)}.")
    chosen |= _modules(texts, chosen, main, {copy.folder for copy in unused})
    answers = _answers(texts, assignment)
    written = answers[0].text if answers else ""
    blank = [number for number, answer in read_answers(written, assignment).items() if not answer]
    documents = list(filter(DOCUMENT.search, others))
    if documents and any(assignment.questions[number].written_points for number in blank):
        notes.append(f"What {ANSWERS} lacks may be in {some(documents)}.")
    return Submission(
        {name: copy.source for name, copy in chosen.items()},
        written,
        [str(copy.path) for copy in (*chosen.values(), *answers[:1])],
        notes,
    )


def method_file(name: str, assignment: Assignment) -> str | None:
    """The method file that a name such as `proxgrad (1).py` or `a2_proxGrad.py` may stand for."""
    for file in sorted(assignment.files, key=len, reverse=True):
        stem = re.escape(file.removesuffix(".py"))
        if re.search(rf"(?<![a-z]){stem}(?![a-z])", name, re.IGNORECASE) and _is_code(name):
            return file
    return None


def is_named(name: str, assignment: Assignment) -> bool:
    """Whether it is a method file's own name, but for its case or a copy's number."""
    return NUMBERED.sub("", name).lower() in map(str.lower, assignment.files)


def _is_code(name: str) -> bool:
    return name.lower().endswith((".py", ".py.txt"))


def _is_text(name: str) -> bool:
    return _is_code(name) or bool(WRITTEN.search(name))


def _source(item: Item, reader: Reader) -> bytes:
    if item.size > MAX_SOURCE:
        return f"raise OSError('the file is over {MAX_SOURCE:,} bytes')".encode()
    return reader.read(item)


def _written(source: bytes, file: str, assignment: Assignment) -> frozenset[str]:
    """The holes that do more than raise an error, as the starter's do."""
    holes = {h.function for q in assignment.select() for h in q.holes if h.file == file}
    names = {name: hole for hole in holes for name in (hole, hole.split(".")[-1])}
    try:
        found = [(name, node) for name, node in definitions(ast.parse(source)) if name in names]
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # someone has worked on it
        return frozenset(hole for name, hole in names.items() if f"def {name}".encode() in source)
    return frozenset(names[name] for name, node in found if not all(map(_is_blank, node.body)))


def _is_blank(node: ast.stmt) -> bool:
    if isinstance(node, ast.If):
        return all(map(_is_blank, node.body + node.orelse))
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or isinstance(node, ast.Raise | ast.Pass)


def _check_enough(
    methods: dict[str, list[Copy]], others: list[str], reader: Reader, assignment: Assignment
) -> None:
    """Refuse to give a low mark where the work may be in something that was not read."""
    needed = {hole.file for question in assignment.select() for hole in question.holes}
    worked = {file for file, copies in methods.items() if any(copy.written for copy in copies)}
    notebooks = [name for name in others if name.lower().endswith(".ipynb")]
    if worked >= needed:
        return
    if reader.unread:
        raise Unclear(str(reader.unread[0])) if methods else reader.unread[0]
    if (notebooks and not worked) or (others and not methods):
        raise Unclear(f"No method file holds any work; there is {some(notebooks or others)}.")


def _main_folder(methods: dict[str, list[Copy]]) -> PurePosixPath:
    """The one with the most worked files, then with the most method files, then the shallowest."""

    def fullness(folder: PurePosixPath) -> tuple[int, int, int]:
        here = [[c for c in copies if c.folder == folder] for copies in methods.values()]
        worked = sum(any(copy.written for copy in copies) for copies in here)
        return worked, sum(map(bool, here)), -len(folder.parts)

    folders = {copy.folder for copies in methods.values() for copy in copies}
    return max(sorted(folders), key=fullness, default=PurePosixPath())


def _choose(copies: list[Copy], main: PurePosixPath) -> Copy:
    left = sorted(copies, key=lambda c: (c.folder != main, len(c.path.parts), len(c.path.name)))
    if not (worked := [copy for copy in left if copy.written]):
        return left[0]
    current = [c for c in worked if main not in c.folder.parents and not BACKUP.search(c.path.name)]
    left = current or worked
    left = [copy for copy in left if not any(other.written > copy.written for other in left)]
    left = [copy for copy in left if not any(other.corrects(copy) for other in left)]
    if rivals := [str(copy.path) for copy in left if copy.code != left[0].code]:
        raise Unclear(f"There are different worked copies: {left[0].path} and {some(rivals)}.")
    return left[0]


def _modules(
    texts: list[Copy], methods: dict[str, Copy], main: PurePosixPath, stale: set[PurePosixPath]
) -> dict[str, Copy]:
    """The student's own modules beside the method files, and the packages that they import."""
    places = {main, *(copy.folder for copy in methods.values()), *_beside_archives(main / "_")}
    modules: dict[str, Copy] = {}
    # The later wins: a correction over the main folder, and that over what lies with unused files.
    for place in sorted(places, key=lambda p: (p == main or p not in stale, -len(p.parts), p)):
        for copy in sorted(texts, key=lambda copy: (copy.upload, -len(copy.path.name))):
            if copy.path.suffix == ".py" and copy.path.is_relative_to(place):
                name = NUMBERED.sub("", str(copy.path.relative_to(place)))
                parts = name.removesuffix(".py").split("/")
                if all(map(str.isidentifier, parts)) and parts[0] not in RESERVED:
                    modules[name] = copy
    loose = {name: copy for name, copy in modules.items() if "/" not in name}
    text = b"\n".join(copy.source for copy in (loose | methods).values())
    packages = {name.split("/")[0] for name in modules if name not in loose}
    imported = {package for package in packages if _imports(text, package)}
    return loose | {name: copy for name, copy in modules.items() if name.split("/")[0] in imported}


def _imports(text: bytes, package: str) -> bool:
    if package in RESERVED or not package.isidentifier():
        return False
    return bool(re.search(rf"\b(from|import) +{package}\b".encode(), text))


def _answers(texts: list[Copy], assignment: Assignment) -> list[Copy]:
    """The copies of answers.md: the fullest first, then the outermost, then the latest."""

    def order(copy: Copy) -> tuple[int, int, int]:
        given = sum(map(bool, read_answers(copy.text, assignment).values()))
        return -given, len(copy.path.parts), -copy.upload

    return sorted((copy for copy in texts if not _is_code(copy.path.name)), key=order)


def _beside_archives(path: PurePosixPath) -> list[PurePosixPath]:
    return [folder.parent for folder in path.parents if ARCHIVE.search(folder.name)]


def _plain(path: PurePosixPath) -> list[str]:
    return [NUMBERED.sub("", part) for part in path.parts]


def some(names: list[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")
