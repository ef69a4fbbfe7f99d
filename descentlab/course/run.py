"""Runs questions, and turns each into a table, sentences and a figure, or the reason for none."""

import math
import sys
import traceback
from collections.abc import Iterator
from contextlib import nullcontext, redirect_stdout
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from descentcore.errors import InputError
from descentlab.course import loader
from descentlab.course.model import Question
from descentlab.course.reference import Reference
from descentlab.files import mark_of
from descentlab.progress import Progress
from descentlab.show import style
from descentlab.show.table import format_gap

if TYPE_CHECKING:
    from descentlab.course.answer import Answer
    from descentlab.course.lab import Lab
    from descentlab.racing.curve import Curve

COLUMNS = {
    "train_error": ("train error", ".3f"),
    "valid_error": ("valid error", ".3f"),
    "nonzeros": ("non-zeros", ","),
    "features_used": ("features", ","),
}


class Shown(NamedTuple):
    """A question's results, ready for a terminal or a page."""

    setting: str
    table: list[list[str]]  # the header first
    sentences: list[str]
    numbers: dict[str, Any]
    stem: str
    mark: str  # of its input, which the image carries
    image: bytes


class Missing(NamedTuple):
    """Why a question has no results."""

    why: str
    is_unfinished: bool  # as opposed to unsuited to the data


def perform(lab: "Lab") -> "Answer":
    """Run the experiment. A recorded assignment knows only where to find it."""
    question = lab.question
    originals = loader.content(question.home, "questions").QUESTIONS
    with style.styled():
        return next(q.experiment for q in originals if q.number == question.number)(lab)


def run_questions(
    questions: list[Question], reference: Reference, flags: dict[str, Any], format: str, quiet: bool
) -> Iterator[tuple[Question, Shown | Missing]]:
    """Each question's results. One that is unfinished or unsuited does not stop the others."""
    with redirect_stdout(sys.stderr):  # what a student's code prints must stay out of the JSON
        broken = import_methods(reference)
    from descentlab.course.lab import Lab, Settings, Unsuited  # these import the method files

    settings, unsuited = Settings(**flags), []
    for question in questions:
        outcome: Shown | Missing
        bar = Progress(question.number)
        with nullcontext() if quiet else bar, redirect_stdout(sys.stderr), style.styled():
            lab = Lab(question, reference, settings, bar)
            try:
                for hole in *question.holes, *question.needs:
                    if hole.file in broken:
                        raise broken[hole.file]
                outcome = show(lab, perform(lab), format)
            except Unsuited as error:
                outcome = Missing(f"{question.number} {error}", is_unfinished=False)
                unsuited.append(outcome.why)
            except (Exception, SystemExit) as error:
                if not reference.is_students_work:
                    raise
                outcome = Missing(explain(question, error, reference), is_unfinished=True)
        if len(unsuited) == len(questions):
            raise InputError(unsuited[0])
        yield question, outcome


def import_methods(reference: Reference) -> dict[str, BaseException]:
    """Import each method file. One that fails is replaced by its blank, for the others' sake."""
    broken: dict[str, BaseException] = {}
    for file in reference.assignment.files:
        name = file.removesuffix(".py")
        try:
            import_module(name)
        except (Exception, SystemExit) as error:
            if not reference.is_students_work:
                raise
            broken[file], sys.modules[name] = error, ModuleType(name)
            exec(reference.blanks()[file], vars(sys.modules[name]))
    return broken


def explain(question: Question, error: BaseException, reference: Reference) -> str:
    """What a student can mend, in a line."""
    number = question.number
    if isinstance(error, NotImplementedError):
        own = str(error).startswith(f"{number}:")
        return str(error) if own else f"{error} ({number} builds on it)"
    if isinstance(error, SyntaxError):  # Python's own layout points at the very character
        return "".join(traceback.format_exception_only(error)).rstrip()
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if Path(frame.filename).name in reference.assignment.files]
    where = f" at {Path(theirs[-1].filename).name}, line {theirs[-1].lineno}" if theirs else ""
    return f"{number}: your code led to {type(error).__name__}{where}: {str(error).rstrip('.')}."


def show(lab: "Lab", answer: "Answer", format: str) -> Shown:
    own, (n, d) = answer.own, lab.data.X.shape
    rows = []
    for curve in lab.curves.values():
        name = curve.name + curve.variant.replace("@", ", ")
        if curve.expected:
            rows.append(table_row(lab, curve, f"{name}: yours"))
            rows.append(table_row(lab, curve.expected, f"{name}: expected"))
        else:
            rows.append(table_row(lab, curve, name if curve.runs else f"{name}: expected"))
    header = [column for column in rows[0] if any(row.get(column) for row in rows)]
    setting = f"{lab.question.section.problem} on {lab.data.name} ({n:,} × {d:,})"
    setting += f", λ = {lab.lammy:g}"
    setting += f", seed {lab.seed}." if any(c.solver.random for c in lab.curves.values()) else "."
    setting += "" if own.optimum is None else f" F* = {own.optimum:.13g}."
    numbers = {
        "objective": own.f if math.isfinite(own.f) else None,
        "optimum": own.optimum,
        "passes": int(own.passes[-1]),
        "seconds": float(own.runs[0].seconds[-1]),
    } | lab.measure(own.w)
    lab.bar.note, lab.bar.total = "drawing", None
    style.legend(answer.figure)
    sentences = dict.fromkeys([against_expected(own), *answer.sentences, *lab.notes])
    mark = mark_of(lab.stem(), lab.data.digest, float(lab.lammy), lab.passes)
    return Shown(
        setting,
        [header, *([row.get(column, "") for column in header] for row in rows)],
        [text for text in sentences if text],
        {name: value for name, value in numbers.items() if value is not None},
        lab.stem(),
        mark,
        style.render(answer.figure, format, mark),
    )


def against_expected(own: "Curve") -> str:
    if not own.expected or own.optimum is None:
        return ""
    ends = own.expected.objectives[:, -1] / own.optimum - 1
    best, worst = format_gap(ends.min()), format_gap(ends.max())
    span = best if best == worst else f"{best} to {worst}, by seed"
    yours = f"ends with a gap of {own.gap_text}" if math.isfinite(own.f) else "diverged"
    return f"Your run {yours}; the solution's gap is {span}."


def table_row(lab: "Lab", curve: "Curve", name: str) -> dict[str, str]:
    row = {
        "method": name,
        "objective": f"{curve.f:.7g}",
        "gap": curve.gap_text,
        "passes": f"{curve.passes[-1]:,.0f}",
    }
    if not curve.variant:  # a variant's w belongs to other data
        for measure, value in lab.measure(curve.w).items():
            row[COLUMNS[measure][0]] = f"{value:{COLUMNS[measure][1]}}"
    return row


def record(reference: Reference) -> dict[str, Any]:
    """What a starter needs to know of each question: F*, its curves and a few other arrays."""
    from descentlab.course.lab import SEEDS, Lab, Settings, Unsuited

    arrays: dict[str, Any] = {}
    settings, questions = Settings(seeds=SEEDS), reference.assignment.select()
    with Progress("Recording", len(questions)) as bar:
        for question in questions:
            lab = Lab(question, reference, settings, Progress(question.number))
            try:
                perform(lab)
            except Unsuited as error:
                raise InputError(f"{question.number} {error}") from None
            arrays |= lab.arrays
            bar.done += 1
    return arrays
