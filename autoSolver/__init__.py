"""The fast methods behind solver="auto", chosen by the problem's shape and by their progress."""

from collections.abc import Iterator

import numpy as np

from autoSolver.dual_ascent import dual_ascent_steps, suits_dual_ascent
from autoSolver.kernels import survey
from autoSolver.newton import newton_steps
from autoSolver.repair import repaired_dual
from autoSolver.starts import head_start, l1_steps, suits_head_start
from autoSolver.tall_squares import gram_pays, gram_steps
from autoSolver.wide_ridge import suits_wide_ridge, wide_ridge_steps
from descentcore.arrays import Array
from descentcore.driver import Step
from descentcore.losses import Logistic
from descentcore.penalties import L2
from descentcore.problem import Problem


def auto_steps(problem: Problem, w: Array) -> Iterator[Step]:
    """Iterates on centred data, and reports in the problem's own coordinates."""
    w, spent = w if w.any() else problem.best_constant(), 0.0
    yield Step(w, None, spent)
    if gram_pays(problem, w):
        w, spent = yield from gram_steps(problem, w)
    survey(problem.data)
    data = problem.data.centred
    survey(data)
    centred = problem.on(data)

    def reported(step: Step) -> Step:
        return step._replace(w=data.shift_bias(step.w, -1), passes=spent + step.passes)

    for step in _centred_steps(centred, data.shift_bias(w, +1)):
        yield reported(step)
    yield reported(step._replace(guess=0.0, dual=repaired_dual(centred, step)))


def _centred_steps(problem: Problem, w: Array) -> Iterator[Step]:
    if not problem.is_smooth:
        yield from l1_steps(problem, w)
        return
    if problem.k == 2:
        yield from _two_class_steps(problem, w)
        return
    passes = 0.0
    if suits_dual_ascent(problem):
        w, passes = yield from dual_ascent_steps(problem, w)
    elif suits_wide_ridge(problem):
        w, passes = yield from wide_ridge_steps(problem, w)
    elif suits_head_start(problem, w):
        w, passes = head_start(problem, w, newton_steps)
    yield from newton_steps(problem, w, passes)


def _two_class_steps(problem: Problem, W: Array) -> Iterator[Step]:
    """Smooth softmax on two classes is logistic regression for w = W₁ - W₀, with half the λ."""
    logistic = Problem(problem.data, 2.0 * problem.y - 1, Logistic(), L2(problem.lammy / 2))
    signs = np.array([-1.0, 1.0])
    for step in _centred_steps(logistic, W @ signs):
        dual = None if step.dual is None else np.outer(signs, step.dual).T
        yield step._replace(w=np.outer(step.w, signs / 2), dual=dual)
