"""What a question works with: its settings and data, F*, and a way to run a method.

A starter folder holds no solution. There the question's own method is the student's code, and F*,
the other curves and whatever else needs the solution come from the expected outputs.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

import linearModels
from descentcore.arrays import Array, dense, with_ones
from descentcore.checks import InputError, find_classes
from descentcore.compiled import can_compile
from descentcore.driver import Reading, Result, Step, drive
from descentcore.losses import likeliest
from descentcore.problem import Problem
from descentlab.datasets import Dataset, load_dataset
from descentlab.progress import Progress
from descentlab.questions import IS_STARTER, QUESTIONS
from descentlab.questions.answer import NAMES, Answer, Curve, Unsuited
from descentlab.report.style import GAP_FLOOR, new_figure

LARGE = 20_000_000  # rows x columns; beyond it there is one seed, and X is never made dense
NO_OPTIMUM = (
    "A starter folder knows F* only for the default data and λ"
    if IS_STARTER
    else "No optimum could be certified (with λ = 0, separable data has none)"
) + ", so the figure shows the objective in place of the gap."


@dataclass
class Settings:
    """A command's flags; None is the question's default. Its questions share `memory`."""

    data: str | None = None
    valid: str | None = None
    label: str | None = None
    lammy: float | None = None
    passes: int | None = None
    seed: int | None = None
    seeds: int | None = None
    memory: dict[Any, Any] = field(default_factory=dict)


class Record(NamedTuple):
    optimum: float
    curves: dict[str, tuple[Array, Array]]  # passes, and objectives as seeds x points
    extras: dict[str, Array]


class Lab:
    """One question's run. A curve's key is a method in NAMES, then perhaps @ and a variant."""

    def __init__(self, number: str, settings: Settings, bar: Progress) -> None:
        self.number, self.question, self.settings = number, QUESTIONS[number], settings
        section = self.question.section
        self.lammy = section.lammy if settings.lammy is None else settings.lammy
        self.passes, self.seed = settings.passes or section.passes, settings.seed or 0
        source = section.data if settings.data is None else settings.data
        self.bar = bar
        self.data = self.once(f"loading@{source}", lambda: _load(source, settings), shared=True)
        is_small = np.prod(self.data.X.shape, dtype=float) <= LARGE
        self.seeds = settings.seeds or (5 if can_compile() and is_small else 1)
        self.notes: list[str] = []  # printed after the question's own sentences
        self.curves: dict[str, Curve] = {}
        self.extras: dict[str, Array] = {}
        self.reference: Any = None
        if IS_STARTER and not self.changes().keys() & {"data", "lammy"}:
            from descentlab.grading.expected import reference

            self.reference = reference(number)

    def answer(self) -> Answer:
        module = import_module(f"descentlab.questions.{self.question.section.module}")
        return getattr(module, self.question.function)(self)

    def figure(self, panels: Any, **options: Any) -> tuple[Figure, list]:
        title = f"{self.number}  {self.question.title}  ({self.data.name[:24]}, λ = {self.lammy:g})"
        return new_figure(title, panels, **options)

    def changes(self) -> dict[str, str]:
        """The settings that differ from the question's defaults, as text for a file name."""
        section = self.question.section
        pairs = {
            "data": (self.data.name, section.data),
            "valid": (self.settings.valid and Path(self.settings.valid).name, None),
            "label": (self.settings.label, None),
            "lammy": (self.lammy, section.lammy),
            "passes": (self.passes, section.passes),
            "seed": (self.seed, 0),
        }
        return {
            name: re.sub(r"[^\w.]+", "-", str(value).removesuffix(".0"))[-60:]
            for name, (value, default) in pairs.items()
            if value != default
        }

    def once(self, name: str, compute: Callable[[], Any], shared: bool = False) -> Any:
        """Compute a thing once for the whole section or, if `shared`, for the whole command."""
        key, memory = (shared or self.question.section.number, name), self.settings.memory
        if key not in memory:
            task = name.partition("@")[0]
            self.bar.note, self.bar.total = NAMES.get(task, task), None
            memory[key] = compute()
        return memory[key]

    def known(self, name: str, compute: Callable[[], Any]) -> Array | None:
        """An array that takes the solution to compute. None if that cannot be had."""
        if IS_STARTER:
            return self.reference.extras.get(name) if self.reference else None
        value = self.once(name, compute)
        if value is not None:
            self.extras[name] = value = np.asarray(value, dtype=float)
        return value

    def solution(self, problem: Problem, variant: str = "") -> Result | None:
        """The minimiser, if there is one and it can be certified."""
        from autoSolver import optimum

        best = self.once(f"finding F*{variant}", lambda: optimum(problem))
        return best if best.converged and best.gap <= GAP_FLOOR * best.f else None

    def optimum(self, pose: Callable[[], Problem], variant: str = "") -> float | None:
        def find() -> float | None:
            best = self.solution(pose(), variant)
            return None if best is None else best.f

        value = self.known(f"optimum{variant}", find)
        if value is None and NO_OPTIMUM not in self.notes:
            self.notes.append(NO_OPTIMUM)
        return None if value is None else value.item()

    def logistic(self, ones: bool) -> Problem:
        """The two-class problem, with or without a first column of ones."""
        data = self.data = self.data.two_class()
        if (classes := len(np.unique(data.y))) > 2:
            raise Unsuited(f"needs two classes but {data.name} has {classes:,}.")
        model = linearModels.logRegL2(self.lammy, bias=False)
        X = with_ones(data.X, first=True) if ones else data.X
        return self.once("problem", lambda: model.problem(X, data.y))

    def curve(self, key: str, run: Callable[[], Curve], optimum: float | None, own: bool) -> Any:
        """The curve from `run`, or None if it is only for comparison and cannot be had."""
        expected = None
        if self.reference and "passes" not in self.changes() and key in self.reference.curves:
            passes, objectives = self.reference.curves[key]
            w = self.reference.extras.get(f"w {key}")
            expected = Curve(key, passes, np.atleast_2d(objectives), w, None, optimum)
        try:
            curve = expected if expected and not own else self.once(key, run)
        except Exception:
            if own or not IS_STARTER:
                raise
            return None  # another question's hole, or its bug, must not stop this one
        self.curves[key] = curve._replace(optimum=optimum, expected=expected if own else None)
        return self.curves[key]

    def run(self, key: str, problem: Problem, own: bool = False, solver: Any = None) -> Any:
        """The curve of a solver: by default, the one that the key names in SOLVERS."""
        method, at, variant = key.partition("@")
        solver = solver or linearModels.SOLVERS[method]

        def steps(seed: int) -> Iterator[Step]:
            return solver.steps(problem, problem.zeros(), np.random.default_rng(seed))

        def judge(step: Step, _: bool) -> Reading:
            self.bar.done += 1
            return Reading(problem.objective(step.w))  # a student's own f may be wrong

        def run() -> Curve:
            if can_compile():
                drive(steps(0), 1, judge)  # so that compiling is off the clock
            seeds = range(self.seed, self.seed + (self.seeds if solver.random else 1))
            self.bar.done, self.bar.total = 0, len(seeds) * self.passes
            return Curve.of(key, [drive(steps(seed), self.passes, judge) for seed in seeds])

        return self.curve(key, run, self.optimum(lambda: problem, at + variant), own)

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

    def record(self, answer: Answer) -> Record:
        curves = {answer.own.key: answer.own} | self.curves
        assert answer.own.optimum is not None
        return Record(
            answer.own.optimum,
            {key: (curve.passes, curve.objectives) for key, curve in curves.items()},
            self.extras | {f"w {key}": curve.w for key, curve in curves.items()},
        )


def _load(source: str, settings: Settings) -> Dataset:
    if settings.data is None and (settings.valid or settings.label):
        raise InputError("--valid and --label describe a file of yours; name it with --data.")
    data = load_dataset(source, settings.valid, settings.label)
    find_classes(data.y)
    if IS_STARTER and not isinstance(data.X, np.ndarray):  # a student writes for dense X
        if np.prod(data.X.shape, dtype=float) > LARGE:
            raise InputError(f"A starter folder needs dense data, and {data.name} is too large.")
        data["X"] = dense(data.X)
    return data
