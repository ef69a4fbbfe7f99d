"""What the terminal shows of a class: a line each, the mean, and the commonest mistakes."""

from collections import Counter, defaultdict

from descentlab.classroom.batch import Graded
from descentlab.classroom.submission import some
from descentlab.course.model import Question, total
from descentlab.grading.grader import Grader
from descentlab.grading.results import mistakes, points, printable
from descentlab.show.table import format_table

COMMONEST = 10


class Summary:
    def __init__(self, questions: list[Question], grader: Grader) -> None:
        self.questions = [question for question in questions if question.holes]
        self.seed, self.advice = grader.seed, grader.advice
        self.full = total(question.points for question in questions)
        self.rows: list[tuple[str, list[float], float]] = []
        self.unclear: list[str] = []
        self.unreadable: list[str] = []
        self.mistakes: Counter[str] = Counter()
        self.notes: dict[str, list[str]] = defaultdict(list)  # whom each is about

    def add(self, graded: Graded) -> None:
        name, results = printable(graded.student.label), graded.results
        if graded.problem:
            among = self.unclear if results["score"] is None else self.unreadable
            among.append(f"  {name}: {printable(graded.problem)}")
        else:
            for note in results["extra_data"]["notes"]:
                self.notes[printable(note)].append(name)
        if results["score"] is not None:
            scores = [score for score, _ in points(results).values()]
            self.rows.append((name, scores, results["score"]))
        self.mistakes.update(mistakes(results))

    @property
    def is_full(self) -> bool:
        return not self.unclear and all(score >= self.full for *_, score in self.rows)

    def __str__(self) -> str:
        parts = []
        if self.rows:
            header = ["student", *(question.number for question in self.questions), "total"]
            table = [[name, *scores, score] for name, scores, score in sorted(self.rows)]
            mean = sum(score for *_, score in self.rows) / len(self.rows)
            parts += [
                format_table(header, table),
                f"Mean {mean:.1f}/{self.full}, on seed {self.seed}.",
            ]
        common = self.mistakes.most_common(COMMONEST)
        lists = {
            "Commonest mistakes, with the number of students:": [
                f"{count:5}  {name}: {self.advice.get(name, '')}" for name, count in common
            ],
            "Notes:": sorted(f"  {some(sorted(who))}: {note}" for note, who in self.notes.items()),
            "Unreadable, so given zero:": sorted(self.unreadable),
            "For a person to grade, so with no mark and outside the mean:": sorted(self.unclear),
        }
        parts += ["\n".join([heading, *lines]) for heading, lines in lists.items() if lines]
        if self.unclear and not self.rows:
            parts.append("If these are sections, name the students within them, as in class/*/*.")
        return "\n\n".join(parts)
