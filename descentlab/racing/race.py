"""The one runner: a solver, ours or a user's, on some seeds, in budget, whatever goes wrong."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib.util import find_spec
from time import perf_counter
from typing import Any

import numpy as np

from descentcore.arrays import Array, FunObj
from descentcore.certificate import solve
from descentcore.compiled import can_compile
from descentcore.data import Data
from descentcore.driver import Reading, Result, Step, drive
from descentcore.problem import Problem
from descentlab.racing.curve import Curve, Run
from descentlab.show.style import GAP_FLOOR
from descentmodels.solvers import SOLVERS, Solver

DIVERGED = 100  # a run that ends at this many times its first objective has diverged
MAX_IDLE_STEPS = 1000  # in a row with no passes counted; such a run would never end
STAND_IN_PASSES = 2000  # for L-BFGS to find F*; it needs a few hundred on standardised data


@dataclass
class Watched:
    """Stands for the steps of a minimise(funObj, w, maxEvals), whose calls of funObj are watched.

    That needs nothing back but w or (w, f), so it draws the curve of anyone's solver.
    """

    minimise: Callable[..., Any]
    funObj: FunObj | None = None  # by default the problem's

    def __call__(self, *_: object) -> Iterator[Step]:
        raise TypeError("only a Race can run it")


@dataclass
class Race:
    """The problem and the yardsticks, which are the same for every solver.

    With an optimum, a run ends once it is as close as that is known.
    """

    problem: Problem
    objective: Callable[[Array], float]  # a solver's own f may be wrong
    optimum: float = math.nan
    scale: float = math.nan  # what a gap is relative to
    floor: float = math.nan  # the relative gap to which F* is certified
    valid_error: Callable[[Array], float] = lambda w: math.nan
    tick: Callable[[], None] = lambda: None  # called at each measurement

    def curve(self, solver: Solver, settings: dict[str, Any], *budget: Any) -> Curve:
        """The `runs` of the solver with these settings."""
        changed = solver.using(**settings)
        runs = self.runs(changed, *budget)
        optimum = None if math.isnan(self.optimum) else self.optimum
        shows_step = "step" in settings and not runs[0].failure
        step = changed.first_step(self.problem) if shows_step else None
        return Curve.of(solver, runs, optimum, settings=settings, first_step=step)

    def runs(
        self, solver: Solver, seeds: range, passes: float, seconds: float = math.inf
    ) -> list[Run]:
        """A run for each seed or, if it is not random, for the first."""
        if can_compile() or isinstance(solver.steps, Watched):
            self.run(solver, seeds[0], 1, math.inf)  # compile and import off the clock
        first = self.run(solver, seeds[0], passes, seconds)
        if not solver.random or first.seconds[-1] > 2 * seconds or not first.spent:
            return [first]  # or even one pass is over budget, or it failed at once
        if seconds < math.inf:
            passes = first.spent  # the clock must not give the seeds different lengths
        return [first, *(self.run(solver, seed, passes, 2 * seconds) for seed in seeds[1:])]

    def run(self, solver: Solver, seed: int, passes: float, seconds: float) -> Run:
        # A fresh Data has nothing cached, so each solver pays for its own preparation.
        problem = self.problem.on(Data(self.problem.data.X, self.problem.data.bias))
        failure: Exception | None = None
        errors: dict[float, float] = {}
        clock: dict[float, float] = {0: 0.0}
        last: tuple[Step, Reading] | None = None

        def steps() -> Iterator[Step]:
            nonlocal failure
            yield Step(problem.zeros(), None, 0)
            try:
                if isinstance(solver.steps, Watched):
                    yield from self._replayed(solver.steps, problem, passes, seconds, clock)
                else:
                    rng = np.random.default_rng(seed)
                    yield from _checked(solver.steps(problem, problem.zeros(), rng), problem.shape)
            except Exception as error:
                failure = error

        def judge(step: Step, is_last: bool) -> Reading:
            nonlocal last
            if last is None or last[0] is not step:  # if it is, its w may since have been reused
                f = self.objective(step.w) if step.f is None else step.f  # from `_replayed`
                errors[step.passes] = self.valid_error(step.w)
                last = step, Reading(f, done=f - self.optimum <= self.floor * self.scale)
                self.tick()
            return last[1]

        is_watched = isinstance(solver.steps, Watched)
        result = drive(steps(), passes, judge, math.inf if is_watched else seconds)
        trace = result.trace
        times = [clock[p] for p in trace.passes] if is_watched else trace.seconds
        if result.converged:
            status = "converged"
        elif failure:
            status = f"failed: {type(failure).__name__}: {failure}"
        elif result.outcome == "diverged" or trace.f[-1] > DIVERGED * trace.f[0]:
            status = "diverged"
        elif times[-1] >= seconds and result.passes < passes:
            status = "out of time"
        else:
            status = "out of passes" if result.outcome == "budget" else "stopped"
        objective = np.array(trace.f)
        gap = np.maximum((objective - self.optimum) / self.scale, 0)
        valid_error = np.array([errors[p] for p in trace.passes])
        columns = np.array(trace.passes), np.array(times), objective, gap, valid_error
        return Run(seed, status, *columns, result.w, result.passes, failure)

    def _replayed(
        self, solver: Watched, problem: Problem, passes: float, seconds: float, clock: dict
    ) -> Iterator[Step]:
        """Run it to its end, then yield its best w after each call. Times go into `clock`.

        A trial point that a line search turned down is no iterate.
        """
        points, lowest = [Step(problem.zeros(), None, 0)], math.inf
        resumed, failure = perf_counter(), None

        def funObj(w: Array) -> tuple[float, Array]:
            nonlocal lowest, resumed
            calls, shaped = len(points), np.reshape(w, problem.shape).astype(float)
            if calls > passes or clock[calls - 1] >= seconds:
                raise _Spent
            f, g = (solver.funObj or problem.funObj)(shaped)
            clock[calls] = clock[calls - 1] + perf_counter() - resumed
            F = self.objective(shaped)
            points.append(
                Step(shaped, F, calls) if lowest > F else points[-1]._replace(passes=calls)
            )
            lowest, resumed = min(lowest, F), perf_counter()
            return f, np.reshape(g, np.shape(w))

        try:
            answer = solver.minimise(funObj, problem.zeros().ravel(), int(passes))
            if answer is not None and len(points) > 1:  # it is judged by what it returns
                w = np.reshape(answer[0] if np.ndim(answer[0]) else answer, problem.shape)
                points[-1] = points[-1]._replace(w=w, f=None)
        except _Spent:
            pass
        except Exception as error:
            failure = error
        yield from points
        if failure:
            raise failure


def find_optimum(problem: Problem) -> Result | None:
    """The best point, with its certificate. Without `auto`, only a smooth problem has one."""
    solver = SOLVERS.get("auto") or SOLVERS["lbfgs"]._replace(budget=STAND_IN_PASSES)
    if not solver.fits(problem):
        return None
    steps = solver.steps(problem, problem.zeros(), np.random.default_rng(0))
    return solve(problem, steps, GAP_FLOOR, solver.budget)


def one_thread() -> AbstractContextManager:
    """The loops have one core, so BLAS gets one too. Its threads also crawl on a busy machine."""
    if not find_spec("threadpoolctl"):
        return nullcontext()
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1)


def _checked(steps: Iterator[Any], shape: tuple[int, ...]) -> Iterator[Step]:
    """A solver's steps, checked. A bare w counts as one more pass."""
    passes, idle = 0.0, 0
    for step in steps:
        w, now = (step.w, float(step.passes)) if isinstance(step, Step) else (step, passes + 1)
        if not isinstance(w, np.ndarray) or w.shape != shape or w.dtype.kind not in "fiu":
            raise TypeError(f"it must yield a Step, or a real w of shape {shape}")
        idle = idle + 1 if now == passes else 0
        if not now >= passes or idle > MAX_IDLE_STEPS:
            raise ValueError("a Step's passes must count all the work so far")
        passes = now
        yield Step(w, None, passes)


class _Spent(BaseException):
    """Ends a findMin that goes over budget, even one that catches Exception."""
