"""A solver's runs on several seeds, and what produced them. No method file is imported here."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from descentcore.arrays import Array
from descentlab.show import style
from descentlab.show.table import format_gap
from descentmodels.solver import Solver

MEASURES = ("passes", "seconds", "objective", "gap", "valid_error")


@dataclass
class Run:
    """One solver on one seed. The arrays have an entry per measured iterate."""

    seed: int
    status: str  # "converged", "out of passes", "out of time", "stopped", "diverged", "failed: ..."
    passes: Array
    seconds: Array
    objective: Array
    gap: Array  # relative; NaN where there is no F*
    valid_error: Array  # NaN where there is no validation set
    w: Any  # the last finite iterate; a file does not keep it
    spent: float  # passes, with the one on which it overflowed
    failure: Exception | None = None

    def reached(self, gap: float) -> tuple[float, float] | None:
        """The passes and seconds that it took to get this close."""
        hits = np.flatnonzero(self.gap <= gap)
        return (self.passes[hits[0]], self.seconds[hits[0]]) if len(hits) else None

    def at(self, passes: Array, measure: str) -> Array:
        """Past its end a run stays where it was, unless it overflowed."""
        values = getattr(self, measure)
        has_overflowed = self.spent > self.passes[-1] and measure != "seconds"
        return np.interp(passes, self.passes, values, right=np.inf if has_overflowed else None)


class Curve(NamedTuple):
    """Figures show every seed; numbers are about the first."""

    solver: Solver
    passes: Array
    objectives: Array  # seeds x points; infinite once a run has diverged
    w: Any
    optimum: float | None
    variant: str = ""  # "@" and a name, if it is not on the question's usual problem
    expected: Any = None  # the recorded Curve that this one should match
    runs: Sequence[Run] = ()  # a recorded curve has none
    about: Mapping[str, Any] = {}  # the problem's data, model and lammy; in an overlay, more
    settings: Mapping[str, Any] = {}  # the solver's, where they were set
    first_step: Any = None  # its real size or sizes, where `step` was set
    floor: float = style.GAP_FLOOR  # the relative gap to which F* is certified

    @staticmethod
    def of(solver: Solver, runs: list[Run], optimum: float | None, **more: Any) -> "Curve":
        passes = np.unique(np.concatenate([np.append(run.passes, run.spent) for run in runs]))
        objectives = np.array([run.at(passes, "objective") for run in runs])
        return Curve(solver, passes, objectives, runs[0].w, optimum, runs=runs, **more)

    def across(self, measure: str) -> Array:
        """One of the MEASURES, as seeds x points."""
        return np.array([run.at(self.passes, measure) for run in self.runs])

    @property
    def name(self) -> str:
        return self.solver.label

    @property
    def method(self) -> str:
        """Its short name, which all the curves of a sweep share."""
        return self.solver.name + self.variant.replace("@", " ")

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
