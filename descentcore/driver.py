"""The one loop that runs every method.

A method is an endless generator of `Step`s. Stopping, the clock and the trace live here.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from descentcore.arrays import Array

Outcome: TypeAlias = Literal["converged", "budget", "stalled", "diverged", "no optimum"]


class Secant(NamedTuple):
    """What a line search's last trial showed, whether it was accepted or not."""

    s: Array  # the step
    y: Array  # the change in the gradient
    bend: float  # how far F rose above its tangent


class Step(NamedTuple):
    """An iterate, and the passes spent so far. A method may reuse w's memory afterwards."""

    w: Array
    f: float | None  # None if the method does not know its objective
    passes: float
    residual: float | None = None  # the norm of the (proximal) gradient, if known
    guess: float | None = None  # the method's own estimate of F - F*: says when to certify
    dual: Array | None = None  # a dual point for the certificate to try
    gap: float | None = None  # a bound on F - F* that the method has proved itself
    secant: Secant | None = None


class Reading(NamedTuple):
    """What a judge makes of a step."""

    f: float
    done: bool = False
    gap: float | None = None


# judge(step, is_last) measures a step, off the clock. It may skip any but the last with None.
Judge: TypeAlias = Callable[[Step, bool], Reading | None]


@dataclass
class Trace:
    """The objective at each measured step."""

    passes: list[float] = field(default_factory=list)
    f: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    def record(self, passes: float, f: float, seconds: float) -> None:
        if self.passes and self.passes[-1] == passes:
            del self.passes[-1], self.f[-1], self.seconds[-1]
        self.passes.append(passes)
        self.f.append(f)
        self.seconds.append(seconds)


@dataclass
class Result:
    """Where a run ended. It unpacks: `w, f = result`."""

    w: Array
    f: float  # with the penalty
    gap: float | None  # a certified bound on f - F*
    outcome: Outcome
    passes: float
    trace: Trace = field(repr=False)

    @property
    def converged(self) -> bool:
        return self.outcome == "converged"

    def __iter__(self) -> Iterator[Any]:
        return iter((self.w, self.f))

    def __getitem__(self, index: int) -> Any:
        return (self.w, self.f)[index]


def drive(
    steps: Iterator[Step], max_passes: float, judge: Judge, max_seconds: float = math.inf
) -> Result:
    """Run a method until the judge is content, the budget is spent or the method gives up.

    The first step must be the starting point. A run that diverges returns its last finite step.
    """
    trace, seconds = Trace(), 0.0
    step: Step | None = None
    outcome: Outcome | None = None
    with np.errstate(all="ignore"):  # overflow is an outcome here, not a warning
        while outcome is None:
            started = perf_counter()
            upcoming = next(steps, None)
            seconds += perf_counter() - started
            if upcoming is None:
                outcome = "stalled"
            elif step is not None and upcoming.passes > max_passes:
                outcome = "budget"  # it cost more than was left, so it does not count
            else:
                step = upcoming
                if step.passes >= max_passes or seconds >= max_seconds:
                    outcome = "budget"
            if step is None:
                raise ValueError("The method yielded no step.")
            reading = judge(step, outcome is not None)
            if reading is None:
                continue
            if math.isfinite(reading.f) or not trace.f:
                w, kept = step.w.copy(), reading
                trace.record(step.passes, reading.f, seconds)
            if not math.isfinite(reading.f):
                outcome = "diverged"
            elif reading.done:
                outcome = "converged"
    assert step is not None
    return Result(w, kept.f, kept.gap, outcome, step.passes, trace)
