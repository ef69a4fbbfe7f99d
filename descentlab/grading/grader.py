"""Scores submissions. The results are in Gradescope's format."""

import secrets
import weakref
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import NamedTuple

from descentlab.course import loader
from descentlab.course.model import STAMP, Hole, Question, total
from descentlab.course.reference import Reference
from descentlab.grading.cases import STORED, draw, dumps, stored_sets
from descentlab.grading.explain import Attempt, explain, import_problem, named_mistake
from descentlab.grading.results import printable
from descentlab.grading.runner import Runner
from descentlab.grading.session import Session
from descentlab.grading.values import Named
from descentlab.places import HOME

PYTEST = b"[pytest]\npython_files = test_*.py as_tests.py\n"


class Check(NamedTuple):
    """A hole as one test."""

    number: str
    question: Question
    hole: Hole

    def test(self, share: float, output: str, **found: object) -> Named:
        test = {
            "name": f"{self.question.number} {self.hole.function}",
            "number": self.number,
            "score": total([share * self.hole.points]),
            "max_score": self.hole.points,
            "status": "passed" if share == 1 else "failed",
            "output": output,
        }
        return test | {"extra_data": found} if found else test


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
        self.is_custom = reference.folder is not None
        self.checks = checks_of(questions)
        if seed is None and reference.folder is None:
            drawn = secrets.choice(stored_sets(reference))
        else:
            drawn = draw(reference.solution("--seed"), seed or 0, [c.hole for c in self.checks])
        self.seed, self.recorded = drawn["seed"], drawn["checks"]
        self.advice = {m["id"]: m["advice"] for c in self.recorded.values() for m in c["mistakes"]}
        self.blanks = reference.blanks() | {"utils.py": (HOME / "utils.py").read_bytes()}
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
            marking = _Marking(self, runner, sources)
        finally:
            runner.dismiss()
            self._idle.put(runner)
        notes = [*self._stamp_notes(sources), *marking.notes]
        return self._results(marking.tests, notes, marking.unsafe, marking.unsafe_files)

    def zero(self, why: str) -> Named:
        return self._results({check: check.test(0, printable(why)) for check in self.checks})

    def _results(self, tests: dict[Check, Named], *lists: list[str]) -> Named:
        notes, unsafe, unsafe_files = ([*dict.fromkeys(x)] for x in lists or ([], [], []))
        found = {"seed": self.seed, "notes": notes, "unsafe": unsafe, "unsafe_files": unsafe_files}
        score = total(test["score"] for test in tests.values())
        return {"score": score, "tests": [tests[c] for c in self.checks], "extra_data": found}

    def _stamp_notes(self, sources: dict[str, bytes]) -> list[str]:
        ours = STAMP.search(self.assignment.stamp.encode())
        found = [STAMP.search(sources.get(file, b"")) for file in self.assignment.files]
        others = [stamp for stamp in found if stamp and ours and stamp[2] != ours[2]]
        if others:
            title = printable(others[0][1].decode(errors="replace"), 100)
            return [
                f"This work comes from the starter of another assignment, or another version of"
                f' it ("{title}"), but is graded as "{self.assignment.title}".'
            ]
        if self.is_custom and sources and not any(found):
            return [
                f'This work does not name its starter, so it may not be for "{self.assignment.title}".'
            ]
        return []


class _Marking:
    """One submission's tests. One worker runs them all until something fails.

    A failure may be another file's or another hole's doing, so it counts only if it happens again
    in a new worker, and again with the other method files as they were handed out.
    """

    def __init__(self, grader: Grader, runner: Runner, submitted: dict[str, bytes]) -> None:
        self.grader, self.runner = grader, runner
        self.tests: dict[Check, Named] = {}
        self.notes: list[str] = []
        self.unsafe: list[str] = []
        self.unsafe_files: list[str] = []
        self.shared = Session(runner, grader.blanks | submitted, grader.setup)
        for file in grader.assignment.files:
            problem = f"{file} is missing from the submission.", {}
            session = None
            if file in submitted:
                session, problem = self._open(file)
            for check in (check for check in grader.checks if check.hole.file == file):
                self.tests[check] = (
                    self._test(session, check)
                    if session
                    else check.test(0, problem[0], **problem[1])
                )
            if session is not self.shared:  # files that import it get the blank
                self.shared = self._with(self.shared.sources | {file: grader.blanks[file]})

    def _with(self, sources: dict[str, bytes]) -> Session:
        return Session(self.runner, sources, self.grader.setup)

    def _alone(self, session: Session, file: str) -> Session:
        others = (name for name in self.grader.assignment.files if name != file)
        return self._with(session.sources | {name: self.grader.blanks[name] for name in others})

    def _open(self, file: str) -> tuple[Session | None, tuple[str, Named]]:
        """A session in which the file can be imported, or else why there is none."""
        failure = self.shared.open(file)
        if failure and failure.get("ended"):
            self.unsafe_files.append(file)
        elif failure and (failure := self.shared.open(file)):
            alone = self._alone(self.shared, file)
            if not alone.open(file):
                return alone, ("", {})
        if not failure:
            return self.shared, ("", {})
        self._note_lacking([failure])
        return None, import_problem(file, failure, self.shared.sources)

    def _test(self, session: Session, check: Check) -> Named:
        hole, recorded = check.hole, self.grader.recorded[check.hole.name]
        was_fresh = session.is_fresh_for(hole.file)
        attempt = Attempt(session, hole, recorded)
        if attempt.deserves_another and not was_fresh:
            session.open(hole.file, afresh=True)
            attempt = Attempt(session, hole, recorded)
        fellows = set(session.loaded) & set(self.grader.assignment.files) - {hole.file}
        if attempt.deserves_another and fellows:
            alone = Attempt(self._alone(session, hole.file), hole, recorded)
            attempt = max(attempt, alone, key=lambda other: (other.share, sum(other.passed)))
        self._note_lacking(attempt.replies)
        if attempt.share == 1:
            tip = not all(attempt.passed) and named_mistake(attempt)
            if tip:
                self.notes.append(f"{hole.function} has full marks, but {tip['advice']}")
            return check.test(1, self.notes[-1] if tip else "")
        if attempt.replies[-1].get("ended"):
            self.unsafe.append(check.question.number)
        output, found = explain(attempt, self.grader.blanks)
        return check.test(attempt.share, output, **found)

    def _note_lacking(self, replies: list[Named]) -> None:
        self.notes += [
            f"The official grader has no module {printable(reply['name'], 50)}, so this one does"
            " without it too. Use only Python's own modules, numpy, scipy, matplotlib and the"
            " files that you hand in."
            for reply in replies
            if reply.get("kind") == "Lacking"
        ]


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
