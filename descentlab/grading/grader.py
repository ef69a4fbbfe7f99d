"""Scores submissions. The results are in Gradescope's format."""

import secrets
import weakref
from contextlib import suppress
from queue import Empty, SimpleQueue

from descentlab.course import loader
from descentlab.course.model import STAMP, Question, total
from descentlab.course.reference import Reference
from descentlab.grading.cases import STORED, draw, dumps, label, stored_sets
from descentlab.grading.marking import Check, Marking
from descentlab.grading.results import printable
from descentlab.grading.runner import Runner
from descentlab.grading.session import Session
from descentlab.grading.values import Named
from descentlab.places import HOME

PYTEST = b"[pytest]\npython_files = test_*.py as_tests.py\n"


def checks_of(questions: list[Question]) -> list[Check]:
    return [
        Check(f"{question.number}.{count}", question, hole)
        for question in questions
        for count, hole in enumerate(question.holes, 1)
    ]


def for_starter(reference: Reference) -> dict[str, bytes]:
    """The files that a starter needs to grade itself."""
    return {f"data/{STORED}": dumps([draw(reference, 0)]), "pytest.ini": PYTEST}


class Grader:
    """Scores on one set of cases. With a `user`, as root, students' code runs as that user."""

    def __init__(
        self,
        reference: Reference,
        questions: list[Question],
        seed: int | None = None,
        user: str | None = None,
    ) -> None:
        self.assignment, self.user = reference.assignment, user
        self.stamp, self.solution = self.assignment.stamp.encode(), reference.sources()
        self.checks = checks_of(questions)
        if seed is None and reference.folder is None:
            drawn = secrets.choice(stored_sets(reference))
        else:
            drawn = draw(reference.solution("--seed"), seed or 0, [c.hole for c in self.checks])
        self.seed, self.is_default, self.recorded = drawn["seed"], drawn["default"], drawn["checks"]
        self.advice = {m["id"]: m["advice"] for c in self.recorded.values() for m in c["mistakes"]}
        self.blanks = reference.blanks()
        self.given = self.blanks | {"utils.py": (HOME / "utils.py").read_bytes()}
        self.setup = _setup(reference)
        self._idle: SimpleQueue[Runner] = SimpleQueue()
        self._runners: list[Runner] = []
        weakref.finalize(self, _close, self._runners)

    def score(self, sources: dict[str, bytes]) -> Named:
        """`sources` are the method files and the student's own modules, by relative path."""
        try:
            runner = self._idle.get_nowait()
        except Empty:
            self._runners.append(runner := Runner(self.user))
        try:
            marking = Marking(Session(runner, self.given | sources, self.setup), self.blanks)
            for file in self.assignment.files:
                own = {c: self.recorded[label(c.hole)] for c in self.checks if c.hole.file == file}
                marking.mark(file, file in sources, own)
        finally:
            runner.dismiss()
            self._idle.put(runner)
        return self._results(
            [marking.tests[check] for check in self.checks],
            notes=[*self._other_starter(sources), *marking.notes],
            unsafe=marking.unsafe,
            unsafe_files=marking.unsafe_files,
        )

    def zero(self, why: str) -> Named:
        tests = [check.test(0, printable(why)) for check in self.checks]
        return self._results(tests, notes=[], unsafe=[], unsafe_files=[])

    def _results(self, tests: list[Named], **lists: list[str]) -> Named:
        found = {name: list(dict.fromkeys(entries)) for name, entries in lists.items()}
        score = total(test["score"] for test in tests)
        return {"score": score, "tests": tests, "extra_data": {"seed": self.seed, **found}}

    def _other_starter(self, sources: dict[str, bytes]) -> list[str]:
        """A note if the work was for another assignment. Work with no stamp is for the default."""
        present = {file: sources[file] for file in self.assignment.files if file in sources}
        stamps = [found for source in present.values() if (found := STAMP.search(source))]
        titles = [s[1].decode(errors="replace") for s in stamps if s[0] != self.stamp]
        graded_as = f'It is graded as "{self.assignment.title}".'
        if titles:
            title = printable(titles[0], 100)
            return [f'This work is from the starter of another assignment ("{title}"). {graded_as}']
        if not stamps and not self.is_default and present and present != self.solution:
            return [f"This work names no starter, so it may be for another assignment. {graded_as}"]
        return []


def _setup(reference: Reference) -> Named:
    holes: dict[str, list[str]] = {}
    probes = {}
    for question in reference.assignment.select():
        for hole in question.holes:
            holes.setdefault(hole.file, []).append(hole.function.split(".")[-1])
        for folder in filter(None, (loader.OURS, reference.folder)):
            with suppress(FileNotFoundError):
                source = (folder / question.home / "probes.py").read_text("utf-8-sig")
                probes[f"{loader.CONTENT}.{question.home}.probes"] = source
    return {"holes": holes, "probes": probes}


def _close(runners: list[Runner]) -> None:
    for runner in runners:
        runner.close()
