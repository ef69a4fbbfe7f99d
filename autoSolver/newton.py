"""Newton's method, for smooth problems.

A small problem factors the exact Hessian. A large one solves roughly, by conjugate gradients in
float32, and turns to the exact solve only if that makes poor progress.
"""

from collections.abc import Iterator

import numpy as np

from autoSolver.preconditioners import preconditioner
from autoSolver.search import Progress, point_at, search
from descentcore.arrays import Array, length
from descentcore.driver import Step
from descentcore.hessian import DIRECT_LIMIT, Hessian, conjugate_gradient
from descentcore.losses import Squares
from descentcore.problem import Problem

SMALL = 2e7  # flops for which the exact Hessian is the cheapest
ROUGH_STEPS = 40
ROUGH_PRODUCTS = 250


def newton_steps(
    problem: Problem, w: Array, rng: np.random.Generator, passes: float = 0.0
) -> Iterator[Step]:
    data, at, progress = problem.data, point_at(problem, w), Progress(problem)
    quadratic = isinstance(problem.loss, Squares)
    small = (data.n + w.size) * w.size**2 <= SMALL
    exact = small or (quadratic and w.size <= (300 if problem.lammy else DIRECT_LIMIT))
    solve, rough_steps, decrement, dual = None, 0, np.inf, None
    while True:
        g = data.gradient(at.slopes) + problem.lammies * at.w
        passes += 1
        if exact:
            guess = 10 * decrement
        elif problem.lammy:
            guess = length(g) ** 2 / (2 * problem.lammy)
        else:
            guess = decrement * (1e12 if quadratic else 1)  # least squares is owed every digit
        yield Step(at.w, at.f, passes, guess=guess, dual=dual)

        curvature = problem.loss.second_derivative(at.slopes, problem.y)
        hessian = Hessian(data, curvature, problem.lammies)
        if exact:
            solve = solve if quadratic and solve else hessian.solver()
            step = -solve(g)
        else:
            hessian = hessian.single()
            precondition = preconditioner(hessian, rng)
            tol = min(0.3, max(0.03, (decrement / at.f) ** 0.25))
            step = -conjugate_gradient(hessian.times, g, precondition, tol, ROUGH_PRODUCTS)
            rough_steps += 1
        if step.ndim == 2:  # softmax's optimum has rows that sum to zero
            step -= step.mean(axis=1, keepdims=True)
        passes += hessian.passes

        change, decrement = data.scores(step), -float(np.vdot(g, step))
        dual = at.slopes + curvature.times(change) if exact else None
        before, at = at, search(problem, at, step, change, -decrement) if decrement > 0 else at
        decrement = abs(decrement)
        stalled = progress.stalled(before, at)
        if exact and stalled:
            return
        if not exact and (stalled or rough_steps > ROUGH_STEPS or hessian.passes > ROUGH_PRODUCTS):
            exact, progress = True, Progress(problem)
