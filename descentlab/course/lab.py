"""What a question's experiment works with: its settings and data, F*, and a way to run a method."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from descentcore.arrays import Array, with_ones
from descentcore.checks import InputError, find_classes
from descentcore.compiled import can_compile
from descentcore.driver import Result
from descentcore.losses import Squares, likeliest
from descentcore.problem import Problem
from descentlab.course.model import Question
from descentlab.course.reference import Reference
from descentlab.datasets import BUNDLED, Dataset, load_dataset
from descentlab.datasets.prepare import standardized, with_held_out
from descentlab.files import mark_of
from descentlab.progress import Progress
from descentlab.racing.curve import Curve
from descentlab.racing.race import Race, find_optimum
from descentlab.racing.sweep import file_stem, taken_by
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
    changes: dict[str, Any] | None = None  # to the solvers' settings; not None in a sweep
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
        self.problem: Problem  # the one that was run, which says how to `measure` a w

    def _load(self) -> Dataset:
        reading = self.settings.reading
        if self.settings.data is not None:
            data = load_dataset(self.settings.data, **reading, seed=self.seed)
        elif for_files := [name for name in reading if name not in ("split", "standardize")]:
            flag = for_files[0].replace("_", "-")
            raise InputError(f"--{flag} describes a file of yours; name it with --data.")
        else:
            data = self.reference.dataset(self.question)
            if "split" in reading:
                data = with_held_out(data, reading["split"], self.seed)
            if reading.get("standardize"):
                data = standardized(data)
        return self.reference.usable(data)

    def title(self, with_lammy: bool = True) -> str:
        about = f"{self.data.name[:24]}, λ = {self.lammy:g}" if with_lammy else self.data.name[:24]
        return f"{self.question.number}  {self.question.title}  ({about})"

    def figure(self, panels: Any, **options: Any) -> tuple[Figure, list]:
        return new_figure(self.title(), panels, **options)

    def changed(self) -> dict[str, Any]:
        """Each setting that is not the question's default."""
        section, reading = self.question.section, dict(self.settings.reading)
        if "valid" in reading:
            reading["valid"] = Path(reading["valid"]).name
        usual_data = None if section.reading else section.data  # --data is read without that
        pairs = {
            "data": (self.data.name if self.settings.data else usual_data, usual_data),
            **{name: (value, None) for name, value in reading.items()},
            "lammy": (self.lammy, section.lammy),
            "passes": (self.passes, section.passes),
            "seed": (self.seed, 0),
        }
        return {name: value for name, (value, default) in pairs.items() if value != default}

    def stem(self, *ignored: str) -> str:
        """The question's number and what is `changed`, as a file's name."""
        changed = {name: value for name, value in self.changed().items() if name not in ignored}
        return file_stem(self.question.number, changed)

    def mark(self, *more: object) -> str:
        """Tells this run's files from those of any other input, however alike their names."""
        source: object = self.data.digest
        if self.data.name in BUNDLED:  # whose digest may differ from machine to machine
            source = self.data.name, self.question.section.reading, self.settings.reading
        settings = float(self.lammy), self.passes, self.seed
        return mark_of(self.question.number, source, *settings, *more)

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
        """An array that takes the solution to compute. None if that cannot be had, or in a sweep,
        which has no use for the question's own figure."""
        return self._known(name, compute) if self.settings.changes is None else None

    def _known(self, name: str, compute: Callable[[], Any]) -> Array | None:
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

        recorded = self._known(f"optimum{variant}", find)
        value = find() if recorded is None else recorded.item()
        if value is None:
            why = self.reference.why_no_optimum
            self.notes.append(f"{why}, so the figure shows the objective in place of the gap.")
        return value

    def classes(self) -> Array:
        """The distinct labels, for a question that a continuous label does not suit."""
        try:
            return find_classes(self.data.y)
        except InputError as error:
            raise Unsuited(f"needs classes, but {error}") from None

    def logistic(self, ones: bool = False) -> Problem:
        """L2 logistic regression with no bias, but perhaps a first column of ones."""
        data = self.data = self.data.two_class()
        if (classes := len(self.classes())) > 2:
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
        if not variant or own:
            self.problem = race.problem
        key, stem = solver.name + variant, self.stem("seed")
        names = f"{stem}/passes/{key}", f"{stem}/objectives/{key}", f"{stem}/extras/w {key}"
        passes, objectives, w = map(self.reference.expected, names)
        expected = None
        if passes is not None and objectives is not None and self.settings.changes is None:
            expected = Curve(solver, passes, objectives, w, optimum, variant)
        if expected and not own:
            self.curves[key] = expected
            return expected
        changes = taken_by(solver, self.settings.changes or {})
        try:
            curve = self.once(f"{key}@{changes}", partial(self._curve, solver, changes, race))
        except Exception as error:  # another question's hole, or its bug, must not stop this one
            if own:
                raise
            self.notes.append(f"The curve of {solver.label} is left out ({error}).")
            return None
        scale = optimum or np.nan
        runs = [replace(run, gap=np.maximum(run.objective / scale - 1, 0)) for run in curve.runs]
        about = {"data": self.data.name, "model": f"Question {self.question.number}"}
        if self.settings.reading.get("standardize"):
            about["data"] = f"standardised {self.data.name}"
        curve = self.curves[key] = curve._replace(
            solver=solver,
            runs=runs,
            optimum=optimum,
            variant=variant,
            expected=expected,
            about={**about, "lammy": self.lammy},
        )
        self.arrays |= dict(zip(names, (curve.passes, curve.objectives, curve.w), strict=True))
        return curve

    def _curve(self, solver: Solver, changes: dict[str, Any], race: Race) -> Curve:
        def tick() -> None:
            self.bar.done += 1

        race.tick = tick
        self.bar.done, self.bar.total = 0, self.passes * (self.seeds if solver.random else 1)
        seeds = range(self.seed, self.seed + self.seeds)
        curve = race.curve(solver.plain(), changes, seeds, self.passes)
        for run in curve.runs:
            if run.failure:
                raise run.failure
        return curve

    def numbers(self, own: Curve) -> dict[str, Any]:
        """Where the question's own method ended, ready for JSON."""
        numbers = {
            "objective": own.f if np.isfinite(own.f) else None,
            "optimum": own.optimum,
            "passes": int(own.passes[-1]),
            "seconds": float(own.runs[0].seconds[-1]),
        } | self.measure(own.w)
        return {name: value for name, value in numbers.items() if value is not None}

    def measure(self, w: Array) -> dict[str, Any]:
        """The errors of a vector w or a softmax W; for W, its sparsity too."""
        data, classes = self.data, np.unique(self.data.y)
        ones = len(w) - data.X.shape[1]  # a model's bias is last, but `logistic` puts ones first
        weights, bias = (w[:-1], w[-1]) if self.problem.data.bias else (w[ones:], w[:ones].sum())
        found: dict[str, Any] = {}
        for name, X, y in ("train", data.X, data.y), ("valid", data.Xvalid, data.yvalid):
            if X is None or y is None:
                continue
            with np.errstate(all="ignore"):  # a diverged w
                z = X @ weights + bias
                if not isinstance(self.problem.loss, Squares):
                    found[f"{name}_error"] = float(np.mean(classes[likeliest(z)] != y))
                elif np.isfinite(mse := np.mean((z - y) ** 2)):
                    found[f"{name}_mse"] = float(mse)
        if w.ndim == 2:
            found |= {"nonzeros": int((w != 0).sum()), "features_used": int(w.any(axis=1).sum())}
        return found
