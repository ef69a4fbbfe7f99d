"""What a question's experiment works with: its settings and data, F*, and a way to run a method."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from descentcore.arrays import Array, with_ones
from descentcore.checks import InputError, find_classes
from descentcore.compiled import can_compile
from descentcore.driver import Result
from descentcore.losses import likeliest
from descentcore.problem import Problem
from descentlab.course.model import Question
from descentlab.course.reference import Reference
from descentlab.datasets import Dataset, load_dataset
from descentlab.progress import Progress
from descentlab.racing.curve import Curve
from descentlab.racing.race import Race, find_optimum
from descentlab.show.style import GAP_FLOOR, new_figure
from descentmodels.solvers import Solver
from linearModels import logRegL2

SEEDS = 5  # enough for a median and a range
LARGE = 20_000_000  # rows x columns; beyond it there is time for only one seed


class Unsuited(InputError):
    """The data is sound, but not for this question. The message follows its number."""


@dataclass
class Settings:
    """A command's flags; None is the question's default. Its questions share `memory`."""

    data: str | None = None
    reading: dict[str, Any] = field(default_factory=dict)  # load_dataset's keywords
    lammy: float | None = None
    passes: int | None = None
    seed: int | None = None
    seeds: int | None = None
    memory: dict[Any, Any] = field(default_factory=dict)


class Lab:
    """One question's run. `arrays` collects what a starter needs to know of it."""

    def __init__(
        self, question: Question, reference: Reference, settings: Settings, bar: Progress
    ) -> None:
        self.question, self.reference, self.settings, self.bar = question, reference, settings, bar
        section = question.section
        self.lammy = section.lammy if settings.lammy is None else settings.lammy
        self.passes, self.seed = settings.passes or section.passes, settings.seed or 0
        source = settings.data or ascii([section.data, section.reading])
        self.data: Dataset = self._remember(source, "loading", self._load)
        is_small = np.prod(self.data.X.shape, dtype=float) <= LARGE
        self.seeds = settings.seeds or (SEEDS if can_compile() and is_small else 1)
        self.notes: list[str] = []  # printed after the question's own sentences
        self.curves: dict[str, Curve] = {}
        self.arrays: dict[str, Array] = {}

    def _load(self) -> Dataset:
        settings, section = self.settings, self.question.section
        if settings.data is None and settings.reading.keys() & {"valid", "label"}:
            raise InputError("--valid and --label describe a file of yours; name it with --data.")
        if settings.data is None and not settings.reading:
            data = self.reference.dataset(self.question)
        else:
            data = load_dataset(settings.data or section.data, **settings.reading, seed=self.seed)
        find_classes(data.y)
        return self.reference.usable(data)

    def figure(self, panels: Any, **options: Any) -> tuple[Figure, list]:
        about = f"{self.data.name[:24]}, λ = {self.lammy:g}"
        title = f"{self.question.number}  {self.question.title}  ({about})"
        return new_figure(title, panels, **options)

    def stem(self, *ignored: str) -> str:
        """The question's number and each setting that is not its default, as a file's name."""
        section, reading = self.question.section, dict(self.settings.reading)
        if "valid" in reading:
            reading["valid"] = Path(reading["valid"]).name
        pairs = {
            "data": (self.data.name if self.settings.data else section.data, section.data),
            **{name: (value, None) for name, value in reading.items()},
            "lammy": (self.lammy, section.lammy),
            "passes": (self.passes, section.passes),
            "seed": (self.seed, 0),
        }
        parts = [self.question.number]
        for name, (value, default) in pairs.items():
            if value != default and name not in ignored:
                text = re.sub(r"[^\w.]+", "-", str(value).removesuffix(".0")).strip("-")
                parts.append(name if value is True else f"{name}-{text[-40:]}")
        return "_".join(parts)

    def once(self, name: str, compute: Callable[[], Any]) -> Any:
        """Compute a thing once for all of a section's questions that have the same settings."""
        key = self.question.section.number, self.data.digest, self.lammy, self.passes, name
        return self._remember(key, name.partition("@")[0], compute)

    def _remember(self, key: Any, task: str, compute: Callable[[], Any]) -> Any:
        if key not in self.settings.memory:
            self.bar.note, self.bar.total = task, None
            self.settings.memory[key] = compute()
        return self.settings.memory[key]

    def known(self, name: str, compute: Callable[[], Any]) -> Array | None:
        """An array that takes the solution to compute. None if that cannot be had."""
        key = f"{self.stem('passes', 'seed')}/extras/{name}"
        value = self.reference.known(key, partial(self.once, name, compute))
        if value is not None:
            self.arrays[key] = value
        return value

    def solution(self, problem: Problem, variant: str = "") -> Result | None:
        """The minimiser, if there is one and it can be certified. For use within `known`."""
        best = self.once(f"finding F*{variant}", partial(find_optimum, problem))
        return best if best and best.converged and best.gap <= GAP_FLOOR * best.f else None

    def optimum(self, pose: Callable[[], Problem], variant: str = "") -> float | None:
        def find() -> float | None:
            best = self.solution(pose(), variant)
            return None if best is None else best.f

        value = self.known(f"optimum{variant}", find)
        if value is None:
            why = self.reference.why_no_optimum
            self.notes.append(f"{why}, so the figure shows the objective in place of the gap.")
        return None if value is None else value.item()

    def logistic(self, ones: bool = False) -> Problem:
        """L2 logistic regression with no bias, but perhaps a first column of ones."""
        data = self.data = self.data.two_class()
        if (classes := len(np.unique(data.y))) > 2:
            raise Unsuited(f"needs two classes but {data.name} has {classes:,}.")
        X = with_ones(data.X, first=True) if ones else data.X
        return logRegL2(self.lammy, bias=False).problem(X, data.y)

    def run(self, solver: Solver, problem: Problem, own: bool = False, variant: str = "") -> Any:
        """The solver's curve. `variant` tells this problem from the question's usual one.

        A curve that is not the question's `own` is only for comparison, and may be None.
        """
        variant = variant and f"@{variant}"
        optimum = self.optimum(lambda: problem, variant)
        return self.race(solver, Race(problem, problem.objective), optimum, own, variant)

    def race(
        self, solver: Solver, race: Race, optimum: float | None, own: bool, variant: str = ""
    ) -> Any:
        """`run`, for an objective or an optimum that the problem cannot be asked for."""
        key, stem = solver.name + variant, self.stem("seed")
        names = f"{stem}/passes/{key}", f"{stem}/objectives/{key}", f"{stem}/extras/w {key}"
        passes, objectives, w = map(self.reference.expected, names)
        expected = None
        if passes is not None and objectives is not None:
            expected = Curve(solver, passes, objectives, w, optimum, variant)
        if expected and not own:
            self.curves[key] = expected
            return expected
        try:
            runs = self.once(key, partial(self._runs, solver, race))
        except Exception as error:  # another question's hole, or its bug, must not stop this one
            if own:
                raise
            self.notes.append(f"The curve of {solver.label} is left out ({error}).")
            return None
        curve = self.curves[key] = Curve.of(solver, runs, optimum, variant, expected)
        self.arrays |= dict(zip(names, (curve.passes, curve.objectives, curve.w), strict=True))
        return curve

    def _runs(self, solver: Solver, race: Race) -> list:
        def tick() -> None:
            self.bar.done += 1

        race.tick = tick
        self.bar.done, self.bar.total = 0, self.passes * (self.seeds if solver.random else 1)
        runs = race.runs(solver.plain(), range(self.seed, self.seed + self.seeds), self.passes)
        for run in runs:
            if run.failure:
                raise run.failure
        return runs

    def measure(self, w: Array) -> dict[str, Any]:
        """The errors of a vector w or a softmax W; for W, its sparsity too."""
        data, classes = self.data, np.unique(self.data.y)
        ones = len(w) - data.X.shape[1]  # w[0] belongs to the column of ones, if there is one
        found: dict[str, Any] = {}
        for name, X, y in ("train", data.X, data.y), ("valid", data.Xvalid, data.yvalid):
            if X is not None:
                with np.errstate(all="ignore"):  # a diverged w
                    z = X @ w[ones:] + w[:ones].sum()
                guesses = classes[likeliest(z)]
                found[f"{name}_error"] = float(np.mean(guesses != y))
        if w.ndim == 2:
            found |= {"nonzeros": int((w != 0).sum()), "features_used": int(w.any(axis=1).sum())}
        return found
