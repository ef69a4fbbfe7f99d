"""Runs questions, and turns each into a table, sentences and a figure, or the reason for none."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import nullcontext, redirect_stdout
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from descentcore.errors import InputError
from descentlab.course import loader
from descentlab.course.model import Question
from descentlab.course.reference import Reference
from descentlab.course.shown import Shown, show
from descentlab.progress import Progress
from descentlab.racing.curve import Curve
from descentlab.racing.sweep import Sweep, combinations, refusal
from descentlab.show import style

if TYPE_CHECKING:
    from descentlab.course.answer import Answer
    from descentlab.course.lab import Lab

Results = TypeVar("Results")


class Missing(NamedTuple):
    """Why a question has no results."""

    why: str
    is_unfinished: bool  # as opposed to unsuited to the data


class Hazard(Exception):
    """Code that is not run here, since the grader saw it hang or end its process."""


def perform(lab: "Lab") -> "Answer":
    """Run the experiment. A recorded assignment knows only where to find it."""
    question = lab.question
    originals = loader.content(question.home, "questions").QUESTIONS
    with style.styled():
        return next(q.experiment for q in originals if q.number == question.number)(lab)


def perform_sweep(lab: "Lab", sweep: Sweep) -> tuple[list[Curve], Curve]:
    """Run the experiment for each combination: all the curves, and the best of its own."""
    from descentlab.course.lab import Lab, Unsuited

    choices = combinations(sweep)
    seeds = 1 if len(choices) > 1 else lab.seeds
    curves: dict[tuple, Curve] = {}
    own = []
    for changes in choices:
        lammy = changes.pop("lammy", lab.lammy)
        settings = replace(lab.settings, lammy=lammy, seeds=seeds, changes=changes)
        each = Lab(lab.question, lab.reference, settings, lab.bar)
        own.append(perform(each).own)
        if why := refusal(sweep, (curve.solver for curve in each.curves.values())):
            raise Unsuited(f"has {why}")
        curves |= {(c.method, lammy, *c.settings.items()): c for c in each.curves.values()}
        lab.data, lab.problem = each.data, each.problem
        lab.notes = list(dict.fromkeys(lab.notes + each.notes))
    return list(curves.values()), min(own, key=lambda curve: curve.gap)


def run_questions(
    questions: list[Question],
    reference: Reference,
    flags: dict[str, Any],
    format: str,
    hazards: dict[str, str],
    quiet: bool = False,
) -> Iterator[tuple[Question, Shown | Missing]]:
    return attempt(
        questions, reference, flags, lambda lab: show(lab, perform(lab), format), hazards, quiet
    )


def attempt(
    questions: list[Question],
    reference: Reference,
    flags: dict[str, Any],
    work: Callable[["Lab"], Results],
    hazards: dict[str, str],
    quiet: bool = False,
) -> Iterator[tuple[Question, Results | Missing]]:
    """What `work` makes of each question. One that is unfinished or unsuited stops no other.

    `hazards` says why a method file, or a question's holes, would hang or end this process.
    """
    with redirect_stdout(sys.stderr):  # what a student's code prints must stay out of the JSON
        broken = import_methods(reference, hazards)
    from descentlab.course.lab import Lab, Settings, Unsuited  # these import the method files

    settings, unsuited = Settings(**flags), []
    for question in questions:
        outcome: Results | Missing
        bar = Progress(question.number)
        with nullcontext() if quiet else bar, redirect_stdout(sys.stderr), style.styled():
            lab = Lab(question, reference, settings, bar)
            try:
                for hole in *question.holes, *question.needs:
                    if hole.file in broken:
                        raise broken[hole.file]
                for other in reference.assignment.builders(question):
                    if other.number in hazards:
                        raise Hazard(hazards[other.number])
                outcome = work(lab)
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


def import_methods(reference: Reference, hazards: dict[str, str]) -> dict[str, BaseException]:
    """Import each method file. One that fails is replaced by its blank, for the others' sake."""
    broken: dict[str, BaseException] = {}
    for file in reference.assignment.files:
        name = file.removesuffix(".py")
        try:
            if file in hazards:
                raise Hazard(hazards[file])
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
    if isinstance(error, Hazard):
        return f"{number} was not run: {error}"
    if isinstance(error, SyntaxError):  # Python's own layout points at the very character
        return "".join(traceback.format_exception_only(error)).rstrip()
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if Path(frame.filename).name in reference.assignment.files]
    where = f" at {Path(theirs[-1].filename).name}, line {theirs[-1].lineno}" if theirs else ""
    is_silent = str(error) in ("", "None")  # as exit() is
    said = "" if is_silent else f": {str(error).rstrip('.')}"
    return f"{number}: your code led to {type(error).__name__}{where}{said}."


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
