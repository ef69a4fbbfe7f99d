"""Newton's method, for smooth problems.

A small problem factors the exact Hessian. A large one solves roughly, by conjugate gradients in
float32, and turns to the exact solve only if that makes poor progress.
"""

from collections.abc import Iterator

import numpy as np

from autoSolver.rough import RoughSolver
from autoSolver.search import Progress, point_at, search
from descentcore.arrays import Array, length
from descentcore.driver import Step
from descentcore.hessian import DIRECT_LIMIT, Hessian
from descentcore.losses import Squares
from descentcore.problem import Problem

SMALL = 5e6  # flops up to which the exact Hessian is the cheapest
ROUGH_STEPS = 60


def newton_steps(
    problem: Problem, w: Array, rng: np.random.Generator, passes: float
) -> Iterator[Step]:
    data, at, progress = problem.data, point_at(problem, w), Progress(problem)
    quadratic = isinstance(problem.loss, Squares)  # its Hessian is factored only once
    small = (data.n + w.size) * w.size**2 <= SMALL
    exact = small or (quadratic and w.size <= (300 if problem.lammy else DIRECT_LIMIT))
    rough, solve, decrement, dual = RoughSolver(rng), None, np.inf, None
    while True:
        g = data.gradient(at.slopes) + problem.lammies * at.w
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
            solve = solve if quadratic and solve else hessian.solver()
            step = -solve(g)
        else:
            step = -rough.solve(hessian, g, tol=min(0.3, max(0.05, (decrement / at.f) ** 0.25)))
        if step.ndim == 2:  # softmax's optimum has rows that sum to zero
            step -= step.mean(axis=1, keepdims=True)
        passes += hessian.passes

        change, decrement = data.scores(step), abs(float(np.vdot(g, step)))
        dual = at.slopes + curvature.times(change) if exact else None
        before, at = at, search(problem, at, step, change, -decrement)
        stalled = progress.stalled(before, at, decrement)
        if exact and stalled:
            return
        if not exact and (stalled or rough.struggling or progress.steps > ROUGH_STEPS):
            exact, progress = True, Progress(problem)
