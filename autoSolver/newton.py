"""Newton's method, for smooth problems: damped where steps fail, and as exact as pays."""

from collections.abc import Iterator

import numpy as np

from autoSolver import row_space
from autoSolver.directions import Directions, Goal
from autoSolver.kernels import FastHessian
from autoSolver.search import Point, Progress, damped_curvature, point_at, search
from descentcore.arrays import EPS, TINY, Array, dot, length, per_row
from descentcore.driver import Step
from descentcore.losses import Squares
from descentcore.problem import Data, Problem

AIM = 1e-6  # the default tol: a solve stops there if the fit may, and aims lower if it did not
CONVERGENCE = 100  # a step whose decrement is a share s of F leaves under this many s² of it
EASING = 4  # restraint falls by this factor after a whole step
PATIENCE = 60  # slow steps, before a more careful way is tried
QUADRATIC_PATIENCE = 6  # one exact step would do


def newton_steps(
    problem: Problem, w: Array, passes: float, rng: np.random.Generator
) -> Iterator[Step]:
    data, at, progress = problem.data, point_at(problem, w), Progress(problem)
    quadratic = isinstance(problem.loss, Squares)
    lenience = 0.0 if w[: data.d].any() else 1.0  # it fades with the gains and the model's errors
    hessian = _hessian(problem, at, lenience, 0.0)
    directions, rotating = Directions(hessian, quadratic, rng), row_space.cost(problem)
    decrement, earlier, restraint, dual, aim = np.inf, 0.0, 0.0, None, AIM
    while rotating > max(directions.budget, passes):
        g, passes = data.recall(Data.gradient, at.slopes) + problem.lammies * at.w, passes + 1
        guess, dual = _best_gap(problem, at, g, decrement, dual)
        if not (problem.lammy or directions.rung.is_exact):
            # One solve may find little by chance, and the last digits of a perfect fit are dear.
            guess = min(max(guess, earlier), at.f)
        yield Step(at.w, at.f, passes, guess=guess, dual=dual)

        if guess <= aim * at.f:
            aim = max(aim * AIM, EPS)
        if decrement < np.inf and not quadratic:
            hessian = _hessian(problem, at, lenience, restraint)
        goal = _goal(problem, at, aim)
        direction = directions.solve(hessian, g, goal, rotating - passes)
        step, passes = -direction.x, passes + direction.passes
        if step.ndim == 2:  # softmax's optimum has rows that sum to zero
            step -= step.mean(axis=1, keepdims=True)

        earlier = 0.0 if quadratic else decrement
        decrement, change, dual = abs(dot(g, step)), None, None
        if direction.curvature is not None:
            change = data.scores(step)
            dual = at.slopes + direction.curvature.times(change)
        before, at = at, search(problem, at, step, change, -decrement)
        error = abs(2 * (before.f - at.f) / (decrement + TINY) - 1)  # in the model's fall
        lenience = min(decrement / (before.f or 1), error)
        if restraint or at.length < 1:
            restraint = _revised(restraint, at.length, step.T * data.norms, decrement)

        stalled = progress.stalled(before, at, decrement)
        if stalled or progress.steps > (QUADRATIC_PATIENCE if quadratic else PATIENCE):
            if rotating < np.inf:
                break
            is_hopeless = stalled or (quadratic and directions.rung.is_exact)
            if not directions.take_care(stalled) and is_hopeless:
                return
            progress = Progress(problem)
    del directions
    vars(data).pop("single", None)
    narrow, u, widen = row_space.narrowed(problem, at.w)
    for found in newton_steps(narrow, u, passes + rotating, rng):
        yield found._replace(w=widen(found.w))


def _goal(problem: Problem, at: Point, aim: float) -> Goal:
    if not problem.lammy:  # a certificate needs a gradient that is only rounding
        noise = per_row(problem.data.noise, at.w) * length(at.slopes) / 2
        return Goal(lambda residual: (np.abs(residual) <= noise).all(), at.f)
    gap = aim * at.f
    return Goal(lambda residual: dot(residual, residual) <= problem.lammy * gap, at.f, gap)


def _best_gap(
    problem: Problem, at: Point, g: Array, decrement: float, dual: Array | None
) -> tuple[float, Array | None]:
    """The gap that a certificate should find, and the dual point for it if not the slopes.

    `dual` holds the slopes that the last step foresaw, if that step was exact.
    """
    quadratic = isinstance(problem.loss, Squares)
    if not problem.lammy:  # least squares is owed every digit
        return decrement / AIM**2 if quadratic else decrement, dual
    by_slopes = dot(g, g) / (2 * problem.lammy)
    by_dual = 0.0 if quadratic else decrement * min(1, CONVERGENCE * decrement / (at.f or 1))
    return (by_dual, dual) if dual is not None and by_dual < by_slopes else (by_slopes, None)


def _revised(restraint: float, taken: float, step: Array, decrement: float) -> float:
    """Enough to shorten a step that was cut to the share `taken`; after a whole step, less."""
    curvature = decrement / (dot(step, step) + TINY)
    if 0 < taken < 1:
        return restraint + (1 / taken - 1) * curvature
    return restraint / EASING if restraint > AIM**0.5 * curvature else 0.0


def _hessian(problem: Problem, at: Point, lenience: float, restraint: float) -> FastHessian:
    """`restraint` is a trust region: one more ridge, in units that give each column length 1."""
    ridge = problem.lammies.ravel()
    if restraint:
        ridge = ridge + restraint * problem.data.norms**2
    return FastHessian(problem.data, damped_curvature(problem, at, lenience), ridge)
