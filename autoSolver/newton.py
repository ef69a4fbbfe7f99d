"""Newton's method, for smooth problems.

A small problem factors the exact Hessian. A large one solves roughly, by conjugate gradients in
float32, and turns to the exact solve only if that makes poor progress.
"""

from collections.abc import Iterator

import numpy as np

from autoSolver.rough import RoughSolver
from autoSolver.search import Progress, point_at, search
from descentcore.arrays import Array, dense, length
from descentcore.driver import Step
from descentcore.hessian import BLOCK, DIRECT_LIMIT, Hessian
from descentcore.losses import Squares
from descentcore.problem import Data, Problem

SMALL = 5e6  # flops up to which the exact Hessian is the cheapest
ROUGH_STEPS = 60


def newton_steps(
    problem: Problem, w: Array, passes: float, rng: np.random.Generator
) -> Iterator[Step]:
    data, at, progress = problem.data, point_at(problem, w), Progress(problem)
    quadratic = isinstance(problem.loss, Squares)  # its Hessian is factored only once
    small = (data.n + w.size) * w.size**2 <= SMALL
    exact = small or (quadratic and w.size <= (300 if problem.lammy else DIRECT_LIMIT))
    patience = ROUGH_STEPS // 5 if quadratic else ROUGH_STEPS
    # A quadratic's model is exact, so cutting conjugate gradients short only loses their memory.
    rough = RoughSolver(rng, limit=4000 if quadratic and not _is_wide(problem) else 250)
    solve, decrement, dual = None, np.inf, None
    while True:
        g = data.recall(Data.gradient, at.slopes) + problem.lammies * at.w
        passes += 1
        if exact:
            guess = 10 * decrement  # a step to spare is cheap here, and doubles w's digits
        elif problem.lammy:
            guess = length(g) ** 2 / (2 * problem.lammy)
        else:
            guess = decrement * (1e12 if quadratic else 1)  # least squares is owed every digit
        yield Step(at.w, at.f, passes, guess=guess, dual=dual)

        curvature = problem.loss.second_derivative(at.slopes, problem.y)
        hessian = Hessian(data, curvature, problem.lammies)
        if exact:
            if not (solve and quadratic and w.size <= DIRECT_LIMIT):
                solve = hessian.solver(tol=min(1e-3, max(1e-13, decrement / (at.f or 1))))
            step = -solve(g)
        else:
            tol = 1e-4 if quadratic else min(0.3, max(0.05, (decrement / at.f) ** 0.25))
            step = -rough.solve(hessian, g, tol)
        if step.ndim == 2:  # softmax's optimum has rows that sum to zero
            step -= step.mean(axis=1, keepdims=True)
        passes += hessian.passes

        change, decrement = data.scores(step) if exact else None, abs(float(np.vdot(g, step)))
        dual = None if change is None else at.slopes + curvature.times(change)
        before, at = at, search(problem, at, step, change, -decrement)
        stalled = progress.stalled(before, at, decrement)
        if exact and (stalled or (quadratic and progress.steps > ROUGH_STEPS)):
            return
        if not exact and (stalled or rough.struggling or progress.steps > patience):
            if _is_wide(problem):
                yield from _in_row_space(problem, at.w, passes, rng)
                return
            exact, progress = True, Progress(problem)


def _is_wide(problem: Problem) -> bool:
    data = problem.data
    fits = data.n <= DIRECT_LIMIT and (not data.is_sparse or data.n * data.d <= 10 * BLOCK)
    return problem.lammy > 0 and data.d > 1.2 * data.n and fits


def _in_row_space(
    problem: Problem, w: Array, passes: float, rng: np.random.Generator
) -> Iterator[Step]:
    """With an L2 penalty the optimum is a mix of X's rows, so n unknowns can stand for d."""
    data = problem.data
    order = np.argsort(-data.norms[: data.d])  # longest first, or QR would blur the short ones
    Q, R = np.linalg.qr(dense(data.X)[:, order].T)
    Q = Q[np.argsort(order)]
    u = np.concatenate([Q.T @ w[: data.d], w[data.d :]])
    for step in newton_steps(problem.on(Data(R.T, data.bias)), u, passes + data.n, rng):
        yield step._replace(w=np.concatenate([Q @ step.w[: data.n], step.w[data.n :]]))
