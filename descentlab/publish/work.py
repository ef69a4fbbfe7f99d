"""The work in this folder, to show beside its results: its code and, for a student, its marks."""

from contextlib import nullcontext

from descentlab.course.blanks import hole_source
from descentlab.course.model import Question, total
from descentlab.course.reference import Reference
from descentlab.course.written import read_answers
from descentlab.places import ROOT
from descentlab.progress import Progress


class Work:
    def __init__(
        self, reference: Reference, questions: list[Question], quiet: bool = False
    ) -> None:
        self.reference = reference
        self.marks: dict[Question, str] = {}
        self.total = ""
        self.notes: list[str] = []
        self.answers: dict[str, str] = {}
        self.hazards: dict[str, str] = {}  # as `run_questions` takes them
        self._causes: dict[str, list[str]] = {}
        if reference.is_students_work:
            with nullcontext() if quiet else Progress("Marking"):
                self._grade(questions)

    def _grade(self, questions: list[Question]) -> None:
        from descentlab.classroom.submission import read_submission
        from descentlab.grading.grader import Grader
        from descentlab.grading.results import by_question, cause, points

        assignment = self.reference.assignment
        involved = {other.number for q in questions for other in assignment.builders(q)}
        submission = read_submission(ROOT, assignment)
        results = Grader(self.reference, assignment.select(involved)).score(submission.sources)
        earned = points(results)
        scores = {q: earned[q.number][0] for q in questions if q.holes}
        self.marks = {question: f"{score}/{question.points}" for question, score in scores.items()}
        self.total = f"{total(scores.values())}/{total(q.points for q in questions)}"
        self.answers = read_answers(submission.answers, assignment)
        for number, tests in by_question(results).items():
            self._causes[number] = [cause(test) for test in tests if test["status"] == "failed"]
        found = results["extra_data"]
        self.notes = found["notes"]
        self.hazards = {n: f"your code for {n} hangs or ends Python." for n in found["unsafe"]}
        self.hazards |= {f: f"importing {f} hangs or ends Python." for f in found["unsafe_files"]}

    def causes(self, question: Question) -> list[str]:
        """Why it loses marks: a line for each hole."""
        return list(dict.fromkeys(self._causes.get(question.number, [])))

    def code(self, question: Question) -> list[str]:
        """Each hole as it is written here."""
        sources = self.reference.sources()
        return [hole_source(sources.get(hole.file, b""), hole) for hole in question.holes]
