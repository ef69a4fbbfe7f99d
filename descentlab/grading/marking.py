"""Marks one submission, file by file.

One worker runs everything until something fails. A failure may be another file's or another
hole's doing, so it counts only if it happens again in a new worker, and again with the other
method files as they were handed out.
"""

from typing import NamedTuple

from descentlab.course.model import Hole, Question, total
from descentlab.grading.explain import explain, import_problem, named_mistake
from descentlab.grading.results import printable
from descentlab.grading.session import Attempt, Session
from descentlab.grading.values import Named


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


class Marking:
    def __init__(self, session: Session, blanks: dict[str, bytes]) -> None:
        self.shared, self.blanks = session, blanks
        self.tests: dict[Check, Named] = {}
        self.notes: list[str] = []
        self.unsafe: list[str] = []
        self.unsafe_files: list[str] = []

    def mark(self, file: str, is_there: bool, checks: dict[Check, Named]) -> None:
        """`checks` has what is recorded for each of the file's holes."""
        if not is_there:
            why = f"{file} is missing from the submission."
            self.tests |= {check: check.test(0, why) for check in checks}
            return
        session, failure = self._open(file)
        if failure:
            self._note_lacking([failure])
            why, found = import_problem(file, failure, session.sources)
            self.tests |= {check: check.test(0, why, **found) for check in checks}
        else:
            self.tests |= {check: self._test(session, check, checks[check]) for check in checks}
        if failure or session is not self.shared:  # files that import it get the blank
            self.shared = self.shared.with_files({file: self.blanks[file]})

    def _open(self, file: str) -> tuple[Session, Named | None]:
        """A session in which the file is imported, or else the reply that says why it is not."""
        failure = self.shared.open(file)
        if failure and failure.get("relation") != "endless":
            failure = self.shared.open(file, afresh=True)
        if failure and failure.get("ended"):
            self.unsafe_files.append(file)
        elif failure and not (alone := self._alone(self.shared, file)).open(file):
            return alone, None
        return self.shared, failure

    def _alone(self, session: Session, file: str) -> Session:
        return session.with_files(
            {name: text for name, text in self.blanks.items() if name != file}
        )

    def _test(self, session: Session, check: Check, recorded: Named) -> Named:
        hole = check.hole
        was_fresh = session.is_fresh_for(hole.file)
        attempt = Attempt(session, hole, recorded)
        if attempt.deserves_another and not was_fresh:
            session.open(hole.file, afresh=True)
            attempt = attempt.again(session)
        if attempt.last.get("ended") and attempt.share < 1:
            self.unsafe.append(check.question.number)
        if attempt.deserves_another and (self.blanks.keys() - {hole.file}) & set(session.loaded):
            alone = attempt.again(self._alone(session, hole.file))
            attempt = max(attempt, alone, key=lambda a: (a.share, len(a.pairs) - len(a.failures)))
        self._note_lacking([*attempt.replies.values()])
        if attempt.share < 1:
            output, found = explain(attempt, self.blanks)
            return check.test(attempt.share, output, **found)
        if attempt.failures and (tip := named_mistake(attempt)):
            self.notes.append(f"{hole.function} has full marks, but {tip['advice']}")
            return check.test(1, self.notes[-1])
        return check.test(1, "")

    def _note_lacking(self, replies: list[Named]) -> None:
        self.notes += [
            f"The official grader has no module {printable(reply['name'], 50)}, so this one does"
            " without it too. Use only Python's own modules, numpy, scipy, matplotlib and the"
            " files that you hand in."
            for reply in replies
            if reply.get("kind") == "Lacking"
        ]
