"""What is known of the right answers: computed from the solution, or recorded in a starter.

This is the only code that knows which of the two it is running in.
"""

import io
import json
from collections.abc import Callable
from functools import cached_property
from importlib.util import decode_source
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from descentcore.arrays import Array, dense
from descentcore.errors import InputError
from descentlab.course import loader
from descentlab.course.blanks import blank_file
from descentlab.course.model import RESOLVED, Assignment, Hole, Question
from descentlab.datasets import BUNDLED, Dataset, load_dataset
from descentlab.places import DATA, ROOT

Told = TypeVar("Told")

FORMAT = 1
CURVES, BLANKS = "expected.npz", "blanks.json"
MAX_DENSE = 20_000_000  # entries of sparse data that a student's dense code may be given


def open_reference(folder: str | Path | None = None) -> "Reference":
    """The Reference of this copy, for the assignment in `folder` or else its own."""
    if not (DATA / BLANKS).exists():  # only a starter has them
        return Computed(None if folder is None else Path(folder).resolve())
    if folder is not None:
        raise InputError("A starter folder carries its assignment, so it takes no --assignment.")
    return Recorded()


class Reference:
    assignment: Assignment
    folder: Path | None = None  # an instructor's
    is_students_work: bool  # whether the method files here are to be marked as they are run
    why_no_optimum: str
    credit: str  # to follow the name of whatever came from `known`

    def sources(self) -> dict[str, bytes]:
        """The method files that are here, and that the questions run."""
        places = (
            place / file for place in (self.folder, ROOT) if place for file in self.assignment.files
        )
        return {path.name: path.read_bytes() for path in places if path.is_file()}

    def solution(self, purpose: str) -> "Computed":
        """For what cannot be done without it."""
        raise NotImplementedError

    def keys(self) -> dict[Hole, Any]:
        """Each hole's entry in its key.py. With none, only the stored cases can be used."""
        raise NotImplementedError

    def blanks(self) -> dict[str, bytes]:
        """The method files as they are handed out."""
        raise NotImplementedError

    def known(self, name: str, compute: Callable[[], Any]) -> Array | None:
        """An array that takes the solution to compute. None if it cannot be had."""
        raise NotImplementedError

    def expected(self, name: str) -> Array | None:
        """A recorded array for this copy's own result to be set beside, if there is one."""
        raise NotImplementedError

    def explanation(self, explain: Callable[[], list[Told]]) -> list[Told]:
        """Sentences or numbers that would give a written answer away."""
        raise NotImplementedError

    def dataset(self, question: Question) -> Dataset:
        raise NotImplementedError

    def usable(self, data: Dataset) -> Dataset:
        """The data in a form that the method files here can run on."""
        raise NotImplementedError


class Computed(Reference):
    is_students_work = False
    credit = ""
    why_no_optimum = "No optimum could be certified (with λ = 0, separable data has none)"

    def __init__(self, folder: Path | None) -> None:
        if folder and folder.name == loader.TOML:
            folder = folder.parent
        self.folder = folder
        self._datasets: dict[str, Dataset] = {}
        wishes = loader.read_toml(folder) if folder else {}
        self.assignment = self.everything = loader.catalogue(folder)
        if folder:
            self.assignment = loader.resolve(self.everything, wishes, folder)

    def solution(self, purpose: str) -> "Computed":
        return self

    def keys(self) -> dict[Hole, Any]:
        homes = {question.home for question in self.assignment.questions.values() if question.holes}
        return {h: key for home in homes for h, key in loader.content(home, "key").KEYS.items()}

    def blanks(self) -> dict[str, bytes]:
        return {
            file: blank_file(file, decode_source(source), self.assignment, self.everything).encode()
            for file, source in self.sources().items()
        }

    def known(self, name: str, compute: Callable[[], Any]) -> Array | None:
        value = compute()
        return None if value is None else np.asarray(value, dtype=float)

    def expected(self, name: str) -> None:
        return None

    def explanation(self, explain: Callable[[], list[Told]]) -> list[Told]:
        return explain()

    def dataset(self, question: Question) -> Dataset:
        source: Any = question.section.data
        if source not in BUNDLED:
            source = (self.folder or loader.OURS) / source
        if (key := ascii([source, question.section.reading])) not in self._datasets:
            self._datasets[key] = load_dataset(source, **question.section.reading)
        return self._datasets[key]

    def usable(self, data: Dataset) -> Dataset:
        return data

    def for_starter(self, arrays: dict[str, Array]) -> dict[str, bytes]:
        """The files of data/ that `Recorded` reads. `arrays` are what the questions found."""
        texts = {file: source.decode() for file, source in self.blanks().items()}
        files = {
            RESOLVED: self.assignment.to_json(),
            CURVES: _npz({"format": FORMAT, **arrays}),
            BLANKS: json.dumps({"format": FORMAT, "files": texts}).encode(),
        }
        for question in self.assignment.questions.values():
            if name := _prepared(question):
                data = _densified(self.dataset(question))
                files[name] = _npz({**data, "name": data.name})
        return files


class Recorded(Reference):
    is_students_work = True
    credit = " (solution)"
    why_no_optimum = "A starter folder knows F* only for the assignment's data and λ"

    def __init__(self) -> None:
        self.assignment = _read(RESOLVED, lambda path: Assignment.from_json(path.read_bytes()))
        loader.mount()

    def solution(self, purpose: str) -> Computed:
        raise InputError(f"`{purpose}` needs the solution, which a starter folder does not hold.")

    def keys(self) -> dict[Hole, Any]:
        return {}

    def blanks(self) -> dict[str, bytes]:
        texts = _read(BLANKS, lambda path: json.loads(path.read_bytes())["files"])
        return {file: text.encode() for file, text in texts.items()}

    @cached_property
    def _arrays(self) -> dict[str, Array]:
        arrays = _read(CURVES, _load_npz)
        if arrays["format"] > FORMAT:
            raise InputError(f"{CURVES} was written by a later descentlab; upgrade to read it.")
        return arrays

    def known(self, name: str, compute: Callable[[], Any]) -> Array | None:
        return self.expected(name)

    def expected(self, name: str) -> Array | None:
        return self._arrays.get(name)

    def explanation(self, explain: Callable[[], list[Told]]) -> list[Told]:
        return []

    def dataset(self, question: Question) -> Dataset:
        if not (name := _prepared(question)):
            return load_dataset(question.section.data)
        arrays: dict[str, Any] = _read(name, _load_npz)
        return Dataset(**arrays | {"name": str(arrays["name"])})

    def usable(self, data: Dataset) -> Dataset:
        return _densified(data)


def _prepared(question: Question) -> str | None:
    """The file with an instructor's data as arrays, so that students need no reader for it."""
    if question.section.data in BUNDLED and not question.section.reading:
        return None
    return f"question-{question.number}.npz"


def _densified(data: Dataset) -> Dataset:
    """Students write for dense X."""
    if isinstance(data.X, np.ndarray):
        return data
    if np.prod(data.X.shape, dtype=float) > MAX_DENSE:
        raise InputError(f"A starter folder needs dense data, and {data.name} is too large.")
    return Dataset(**{key: dense(value) for key, value in data.items()}, name=data.name)


def _npz(arrays: dict[str, Any]) -> bytes:
    with io.BytesIO() as file:
        np.savez_compressed(file, **arrays)
        return file.getvalue()


def _load_npz(path: Path) -> dict[str, Array]:
    with np.load(path) as stored:
        return dict(stored)


def _read(name: str, read: Callable[[Path], Any]) -> Any:
    try:
        return read(DATA / name)
    except Exception as error:  # a damaged file can fail in any way
        raise InputError(f"{DATA / name} cannot be read ({error}); get a fresh copy.") from None
