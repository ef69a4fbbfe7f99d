"""A solver's runs on several seeds, ready to draw."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from descentcore.arrays import Array
from descentlab.racing.race import Run
from descentlab.show import style
from descentlab.show.table import format_gap
from descentmodels.solvers import Solver


class Curve(NamedTuple):
    """Figures show every seed; numbers and sentences are about the first."""

    solver: Solver
    passes: Array
    objectives: Array  # seeds x points; infinite once a run has diverged
    w: Any
    optimum: float | None
    variant: str = ""  # "@" and a name, if it is not on the question's usual problem
    expected: Any = None  # the recorded Curve that this one should match
    runs: Sequence[Run] = ()  # a recorded curve has none

    @staticmethod
    def of(
        solver: Solver, runs: list[Run], optimum: float | None, variant: str, expected: Any
    ) -> "Curve":
        passes = np.unique(np.concatenate([[*run.passes, run.spent] for run in runs]))
        objectives = np.full((len(runs), len(passes)), np.inf)
        for row, run in zip(objectives, runs, strict=True):
            row[: len(run.objective)] = run.objective
        return Curve(solver, passes, objectives, runs[0].w, optimum, variant, expected, runs)

    @property
    def name(self) -> str:
        return self.solver.label

    @property
    def f(self) -> float:
        return float(self.objectives[0, -1])

    @property
    def heights(self) -> Array:
        """What is drawn: relative gaps, or with no F* the objectives."""
        if self.optimum is None:
            return np.clip(self.objectives, 1e-300, 1e300)
        return style.relative_gap(self.objectives, self.optimum)

    @property
    def gap(self) -> float:
        return float(self.heights[0, -1])

    @property
    def gap_text(self) -> str:
        if not math.isfinite(self.f):
            return "diverged"
        return "" if self.optimum is None else format_gap((self.f - self.optimum) / self.optimum)
