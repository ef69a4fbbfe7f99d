"""The fast methods behind solver="auto", chosen by the problem's shape and by their progress."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from autoSolver.dual_ascent import dual_ascent_steps, suits_dual_ascent
from autoSolver.kernels import survey
from autoSolver.newton import newton_steps
from autoSolver.prox_newton import FIRST_SET, prox_newton_steps
from autoSolver.repair import repaired_dual
from autoSolver.starts import Method, head_start, lowering_lammy
from descentcore.arrays import Array
from descentcore.certificate import solve
from descentcore.driver import Result, Step
from descentcore.losses import Squares
from descentcore.problem import Problem

BUDGET = 200_000  # passes


def optimum(problem: Problem, tol: float = 1e-10) -> Result:
    """F*, certified to a relative gap of `tol`."""
    steps = auto_steps(problem, problem.zeros(), np.random.default_rng(0))
    return solve(problem, steps, tol, BUDGET)


def auto_steps(problem: Problem, w: Array, rng: np.random.Generator) -> Iterator[Step]:
    """Solves on centred data, and reports in the problem's own coordinates."""
    survey(problem.data)
    data = problem.data.centred
    centred = problem.on(data)
    start = data.shift_bias(w, +1) if w.any() else problem.best_constant()
    for step in _centred_steps(centred, start, rng):
        yield step if data is problem.data else step._replace(w=data.shift_bias(step.w, -1))
    yield step._replace(w=data.shift_bias(step.w, -1), guess=0.0, dual=repaired_dual(centred, step))


def _centred_steps(problem: Problem, w: Array, rng: np.random.Generator) -> Iterator[Step]:
    data, passes = problem.data, 0.0
    method: Method = partial(newton_steps, rng=rng) if problem.is_smooth else prox_newton_steps
    cold, tall = not w[: data.d].any(), data.n >= max(10_000, 32 * w.size)
    yield Step(w, None, 0)
    if problem.is_smooth and suits_dual_ascent(problem):
        w, passes = yield from dual_ascent_steps(problem, w, rng)
    elif cold and tall and not isinstance(problem.loss, Squares):
        w, passes = head_start(problem, w, method)
    elif cold and not problem.is_smooth and w.size > FIRST_SET and not data.mostly_empty:
        w, passes = yield from lowering_lammy(problem, w)
    yield from method(problem, w, passes)
