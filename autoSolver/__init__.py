"""The fast methods behind solver="auto", chosen by the problem's shape and by their progress."""

from collections.abc import Iterator

import numpy as np

from autoSolver.dual_ascent import dual_ascent_steps, suits_dual_ascent
from autoSolver.newton import newton_steps
from autoSolver.prox_newton import prox_newton_steps
from autoSolver.repair import repaired_dual
from descentcore.arrays import Array
from descentcore.certificate import solve
from descentcore.driver import Result, Step
from descentcore.problem import Problem


def auto_steps(problem: Problem, w: Array, rng: np.random.Generator) -> Iterator[Step]:
    data = problem.data.centred
    start = data.shift_bias(w, +1) if w.any() else problem.best_constant()
    centred = problem.on(data)
    for step in _centred_steps(centred, start, rng):
        yield step if data is problem.data else step._replace(w=data.shift_bias(step.w, -1))
    yield step._replace(w=data.shift_bias(step.w, -1), guess=0.0, dual=repaired_dual(centred, step))


def _centred_steps(problem: Problem, w: Array, rng: np.random.Generator) -> Iterator[Step]:
    if not problem.is_smooth:
        yield from prox_newton_steps(problem, w)
        return
    passes = 0.0
    if suits_dual_ascent(problem):
        w, passes = yield from dual_ascent_steps(problem, w, rng)
    yield from newton_steps(problem, w, rng, passes)


def optimum(problem: Problem, tol: float = 1e-10) -> Result:
    """F*, certified to a relative gap of `tol`."""
    steps = auto_steps(problem, problem.zeros(), np.random.default_rng(0))
    return solve(problem, steps, tol, np.inf)
