"""The fast methods behind solver="auto", chosen by the problem's shape and by their progress."""

from collections.abc import Iterator
from copy import copy
from itertools import islice

import numpy as np

from autoSolver.dual_ascent import dual_ascent_steps, suits_dual_ascent
from autoSolver.newton import newton_steps
from autoSolver.prox_newton import prox_newton_steps
from autoSolver.repair import repaired_dual
from autoSolver.search import point_at
from descentcore.arrays import Array
from descentcore.certificate import solve
from descentcore.driver import Result, Step
from descentcore.losses import Squares
from descentcore.problem import Data, Problem

BUDGET = 200_000  # passes
THINNING = 8  # a head start looks at one row in this many


def optimum(problem: Problem, tol: float = 1e-10) -> Result:
    """F*, certified to a relative gap of `tol`."""
    steps = auto_steps(problem, problem.zeros(), np.random.default_rng(0))
    return solve(problem, steps, tol, BUDGET)


def auto_steps(problem: Problem, w: Array, rng: np.random.Generator) -> Iterator[Step]:
    """Solves on centred data, and reports in the problem's own coordinates."""
    data = problem.data.centred
    centred = problem.on(data)
    start = data.shift_bias(w, +1) if w.any() else problem.best_constant()
    for step in _centred_steps(centred, start, rng):
        yield step if data is problem.data else step._replace(w=data.shift_bias(step.w, -1))
    yield step._replace(w=data.shift_bias(step.w, -1), guess=0.0, dual=repaired_dual(centred, step))


def _centred_steps(problem: Problem, w: Array, rng: np.random.Generator) -> Iterator[Step]:
    data, passes = problem.data, 0.0
    tall = data.n >= max(10_000, 4 * THINNING * w.size)
    yield Step(w, None, 0)
    if problem.is_smooth and suits_dual_ascent(problem):
        w, passes = yield from dual_ascent_steps(problem, w, rng)
    elif tall and not w[: data.d].any() and not isinstance(problem.loss, Squares):
        w, passes = _head_start(problem, w, rng)
    yield from _newton(problem, w, rng, passes)


def _newton(problem: Problem, w: Array, rng: np.random.Generator, passes: float) -> Iterator[Step]:
    if problem.is_smooth:
        return newton_steps(problem, w, rng, passes)
    return prox_newton_steps(problem, w, passes)


def _head_start(problem: Problem, w: Array, rng: np.random.Generator) -> tuple[Array, float]:
    """Take the early steps on a share of the rows. Returns the better start, and the passes."""
    data, penalty = problem.data, copy(problem.weight_penalty)
    rows = np.sort(rng.integers(data.n, size=data.n // THINNING))
    penalty.lammy /= THINNING
    thin = Problem(Data(data.X[rows], data.bias), problem.y[rows], problem.loss, penalty)
    previous = np.inf
    for step in islice(_newton(thin, w, rng, 0.0), 12):
        assert step.f is not None
        if previous - step.f < w.size:
            break  # further gains would only fit the sample's noise
        previous = step.f
    better = point_at(problem, w).f > point_at(problem, step.w).f
    return step.w if better else w, step.passes / THINNING + 0.5
