"""What an assignment is made of. This loads no numpy, so that listing the questions is instant."""

import json
import re
import zlib
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from difflib import get_close_matches
from typing import Any

from descentcore.errors import InputError

FORMAT = 1
RESOLVED = "assignment.json"
# Some editors put a byte order mark before it.
STAMP = re.compile(rb"(?:^|(?<=\xef\xbb\xbf))# (.*) \[descentlab (\w{8})\]", re.MULTILINE)


@dataclass(frozen=True)
class Section:
    """Questions on one problem. Formulas are in matplotlib's subset of TeX."""

    number: str
    title: str
    problem: str
    formula: str
    data: str  # a bundled name, or a file in the assignment's folder
    lammy: float
    passes: int
    reading: dict[str, Any] = field(default_factory=dict, hash=False)  # load_dataset's keywords


@dataclass(frozen=True)
class Hole:
    """A function that students write. It stays the same hole whatever points it is given."""

    file: str
    function: str  # or Class.method
    points: float = field(compare=False)
    when: str = ""  # its branch, such as "norm == 1", if several questions share the function

    @property
    def name(self) -> str:
        return f"{self.function} for {self.when}" if self.when else self.function


@dataclass(frozen=True)
class Question:
    number: str
    section: Section
    title: str
    asks: str
    formulas: tuple[str, ...]
    experiment: Callable[..., Any] | None = field(compare=False)  # takes a Lab, gives an Answer
    holes: tuple[Hole, ...] = ()
    needs: tuple[Hole, ...] = ()  # other questions' holes that its own method calls
    written: str = ""  # what to answer in words
    written_points: float = 0
    home: str = ""  # the folder of its questions.py, which the loader fills in

    @property
    def points(self) -> float:
        """For its code."""
        return total(hole.points for hole in self.holes)


@dataclass(frozen=True)
class Assignment:
    title: str
    questions: dict[str, Question]
    files: tuple[str, ...]  # the method files; each imports only those before it

    def select(self, wanted: Iterable[str] | None = None) -> list[Question]:
        """The questions that "2.1.1", a section such as "2.1", or "all" stand for, in order."""
        chosen = {number for text in wanted or ["all"] for number in self._numbers(text)}
        return [question for number, question in self.questions.items() if number in chosen]

    def _numbers(self, wanted: str) -> list[str]:
        numbers, prefix = list(self.questions), wanted.strip().lower().rstrip(".") + "."
        if found := [n for n in numbers if prefix == "all." or f"{n}.".lower().startswith(prefix)]:
            return found
        siblings = [n for n in numbers if n.rpartition(".")[0] == wanted.rpartition(".")[0]]
        near = siblings or sorted(get_close_matches(wanted, numbers, cutoff=0.5)) or numbers
        raise InputError(f"There is no question {wanted!r}; try {', '.join(near)} or all.")

    def builders(self, question: Question) -> list[Question]:
        """The question, and those whose holes it needs."""
        return [q for q in self.select() if q == question or set(q.holes) & set(question.needs)]

    def listing(self) -> str:
        lines, heading = [self.title], None
        for question in self.questions.values():
            section = question.section
            if heading != (section.number, section.data):
                heading = section.number, section.data
                lines += ["", f"{section.number}  {section.title} (data: {section.data})"]
            lines.append(f"  {question.number:7}{question.title}")
        return "\n".join(lines)

    @property
    def stamp(self) -> str:
        """The first line of a starter's method files, by which a submission names its starter."""
        terms = [
            (q.number, q.points, q.section.data, float(q.section.lammy), q.section.passes)
            for q in self.questions.values()
        ]
        title = re.sub("coding(?=[:=])", "coding ", self.title)  # or it names the file's encoding
        return f"# {title} [descentlab {zlib.crc32(ascii([self.title, terms]).encode()):08x}]"

    def to_json(self) -> bytes:
        """Everything but the experiments, so that reading it runs no student's code."""
        questions = [asdict(q) | {"experiment": None} for q in self.questions.values()]
        whole = {"format": FORMAT, "title": self.title, "files": self.files, "questions": questions}
        return json.dumps(whole, indent=1, ensure_ascii=False).encode() + b"\n"

    @staticmethod
    def from_json(text: bytes) -> "Assignment":
        whole, questions = json.loads(text), {}
        for entry in whole["questions"]:
            entry["section"] = Section(**entry["section"])
            entry["formulas"] = tuple(entry["formulas"])
            for kind in "holes", "needs":
                entry[kind] = tuple(Hole(**hole) for hole in entry[kind])
            questions[entry["number"]] = Question(**entry)
        return Assignment(whole["title"], questions, tuple(whole["files"]))


def total(points: Iterable[float]) -> float:
    """A sum of points, to the hundredth. A whole number is an int, and so prints as one."""
    value = round(float(sum(points)), 2)
    return int(value) if value.is_integer() else value
