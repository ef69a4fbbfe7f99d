"""Runs one solver of a comparison, ours or a user's: within budget, and whatever goes wrong."""

import inspect
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib.util import find_spec
from time import perf_counter
from typing import Any

import numpy as np

from descentcore.arrays import Array
from descentcore.compiled import can_compile
from descentcore.driver import Reading, Step, drive
from descentcore.problem import Data, Problem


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

    def reached(self, gap: float) -> tuple[float, float] | None:
        """The passes and seconds that it took to get this close."""
        hits = np.flatnonzero(self.gap <= gap)
        return (self.passes[hits[0]], self.seconds[hits[0]]) if len(hits) else None


@dataclass
class Race:
    """The problem and the yardsticks, which are the same for every solver."""

    problem: Problem
    optimum: float  # NaN if there is none
    scale: float  # what a gap is relative to
    floor: float  # the relative gap to which F* is certified
    valid_error: Callable[[Array], float]

    def runs(self, solver: Callable, seeds: range, passes: float, seconds: float) -> list[Run]:
        """A run for each seed, all as long as the first."""
        if can_compile() or takes_funObj(solver):
            self.run(solver, seeds[0], 1, math.inf)  # compile and import off the clock
        first = self.run(solver, seeds[0], passes, seconds)
        if first.seconds[-1] > 2 * seconds or not first.passes[-1]:
            return [first]  # even one pass is over budget, or it failed at once
        return [first, *(self.run(solver, s, first.passes[-1], 2 * seconds) for s in seeds[1:])]

    def run(self, solver: Callable, seed: int, passes: float, seconds: float) -> Run:
        # A fresh Data has nothing cached, so each solver pays for its own preparation.
        problem = self.problem.on(Data(self.problem.data.X, self.problem.data.bias))
        failures: list[Exception] = []
        errors: dict[float, float] = {}
        clock: dict[float, float] = {0: 0.0}
        last: tuple[Step, Reading] | None = None

        def steps() -> Iterator[Step]:
            yield Step(problem.zeros(), None, 0)
            try:
                if takes_funObj(solver):
                    yield from _replayed(solver, problem, passes, seconds, clock)
                else:
                    rng = np.random.default_rng(seed)
                    yield from _checked(solver(problem, problem.zeros(), rng), problem.shape)
            except Exception as error:
                failures.append(error)

        def judge(step: Step, is_last: bool) -> Reading:
            nonlocal last
            if last is None or last[0] is not step:  # if it is, its w may since have been reused
                f = self.problem.objective(step.w)
                errors[step.passes] = self.valid_error(step.w)
                last = step, Reading(f, done=f - self.optimum <= self.floor * self.scale)
            return last[1]

        result = drive(steps(), passes, judge, math.inf if takes_funObj(solver) else seconds)
        trace = result.trace
        times = [clock[p] for p in trace.passes] if takes_funObj(solver) else trace.seconds
        if result.converged:
            status = "converged"
        elif failures:
            status = f"failed: {type(failures[0]).__name__}: {failures[0]}"
        elif result.outcome == "diverged" or trace.f[-1] > 100 * trace.f[0]:
            status = "diverged"
        elif times[-1] >= seconds and result.passes < passes:
            status = "out of time"
        else:
            status = "out of passes" if result.outcome == "budget" else "stopped"
        objective = np.array(trace.f)
        gap = np.maximum((objective - self.optimum) / self.scale, 0)
        valid_error = np.array([errors[p] for p in trace.passes])
        return Run(
            seed, status, np.array(trace.passes), np.array(times), objective, gap, valid_error
        )


def one_thread() -> AbstractContextManager:
    """The loops have one core, so BLAS gets one too. Its threads also crawl on a busy machine."""
    if not find_spec("threadpoolctl"):
        return nullcontext()
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1)


def takes_funObj(solver: Callable) -> bool:
    """Whether it is a findMin(funObj, w, maxEvals), and not a steps(problem, w, rng)."""
    first = next(iter(inspect.signature(solver).parameters), "")
    return not (inspect.isgeneratorfunction(solver) or first.startswith("p"))


def _checked(steps: Iterator[Any], shape: tuple[int, ...]) -> Iterator[Step]:
    """A solver's steps, checked. A bare w counts as one more pass."""
    passes, idle = 0.0, 0
    for step in steps:
        w, now = (step.w, float(step.passes)) if isinstance(step, Step) else (step, passes + 1)
        if not isinstance(w, np.ndarray) or w.shape != shape or w.dtype.kind not in "fiu":
            raise TypeError(f"it must yield a Step, or a real w of shape {shape}")
        idle = idle + 1 if now == passes else 0
        if not now >= passes or idle > 1000:
            raise ValueError("a Step's passes must count all the work so far")
        passes = now
        yield Step(w, None, passes)


class _Spent(BaseException):
    """Ends a findMin that goes over budget, even one that catches Exception."""


def _replayed(
    findMin: Callable, problem: Problem, passes: float, seconds: float, clock: dict[float, float]
) -> Iterator[Step]:
    """Run a findMin to its end, then yield its best w after each call. Times go into `clock`."""
    points, lowest = [problem.zeros()], math.inf

    def funObj(w: Array) -> tuple[float, Array]:
        nonlocal lowest
        if len(points) > passes or clock[len(points) - 1] >= seconds:
            raise _Spent
        f, g = problem.funObj(np.reshape(w, problem.shape))
        clock[len(points)] = perf_counter() - started
        points.append(np.reshape(w, problem.shape).astype(float) if f < lowest else points[-1])
        lowest = min(lowest, f)
        return f, g.reshape(np.shape(w))

    started, failure = perf_counter(), None
    try:
        answer = findMin(funObj, problem.zeros().ravel(), int(passes))
        if answer is not None and len(points) > 1:  # it is judged by what it returns
            points[-1] = np.reshape(answer[0] if np.ndim(answer[0]) else answer, problem.shape)
    except _Spent:
        pass
    except Exception as error:
        failure = error
    yield from (Step(w, None, calls) for calls, w in enumerate(points))
    if failure:
        raise failure
