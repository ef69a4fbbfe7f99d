"""Newton's method, for smooth problems: damped where steps fail, and as exact as pays."""

from collections.abc import Iterator

import numpy as np

from autoSolver import row_space
from autoSolver.directions import Directions, Goal
from autoSolver.kernels import FastHessian
from autoSolver.search import Point, Progress, point_at, search
from descentcore.arrays import EPS, Array, dot, length, per_row
from descentcore.driver import Step
from descentcore.losses import Curvature, Squares
from descentcore.problem import Data, Problem

AIM = 1e-6  # the default tol: a solve stops there if the fit may, and aims lower if it did not
CONVERGENCE = 100  # a step whose decrement is a share s of F leaves under this many s² of it
MOST_LENIENCE = 0.3  # how much nearer to the right answer curvature may be taken
DAMPING_SHARE = 100  # damping ends when it outweighs the decrement by this factor
PATIENCE = 60  # slow steps, before a more careful way is tried
QUADRATIC_PATIENCE = 6  # one exact step would do


def newton_steps(
    problem: Problem, w: Array, passes: float, rng: np.random.Generator
) -> Iterator[Step]:
    data, at, progress = problem.data, point_at(problem, w), Progress(problem)
    quadratic = isinstance(problem.loss, Squares)
    gain = 0.0 if w[: data.d].any() else 1.0  # the share of F that the last step promised
    hessian = FastHessian(data, _curvature(problem, at, gain, 0.0), problem.lammies)
    directions, rotating = Directions(hessian, quadratic, rng), row_space.cost(problem)
    decrement, earlier, damping, dual, aim = np.inf, 0.0, 0.0, None, AIM
    while rotating > max(directions.budget, passes):
        g, passes = data.recall(Data.gradient, at.slopes) + problem.lammies * at.w, passes + 1
        guess, dual = _best_gap(problem, at, g, decrement, dual, aim)
        if not (problem.lammy or directions.rung.is_exact):
            # One solve may find little by chance, and the last digits of a perfect fit are dear.
            guess = min(max(guess, earlier), at.f)
        yield Step(at.w, at.f, passes, guess=guess, dual=dual)

        if guess <= aim * at.f:
            aim = max(aim * AIM, EPS)
        if decrement < np.inf and not quadratic:
            hessian = FastHessian(data, _curvature(problem, at, gain, damping), problem.lammies)
        goal = _goal(problem, at, aim)
        direction = directions.solve(hessian, g, goal, rotating - passes)
        step, passes = -direction.x, passes + direction.passes
        if step.ndim == 2:  # softmax's optimum has rows that sum to zero
            step -= step.mean(axis=1, keepdims=True)

        earlier = 0.0 if quadratic else decrement
        decrement, change, dual = abs(dot(g, step)), None, None
        gain = decrement / (at.f or 1)
        if direction.curvature is not None:
            change = data.scores(step)
            dual = at.slopes + direction.curvature.times(change)
        before, at = at, search(problem, at, step, change, -decrement)
        if at.length < 1:
            damping = max(2 * damping, before.f - at.f)
        else:
            damping = damping / 2 if damping < DAMPING_SHARE * decrement else 0.0

        stalled = progress.stalled(before, at, decrement)
        if stalled or progress.steps > (QUADRATIC_PATIENCE if quadratic else PATIENCE):
            if rotating < np.inf:
                break
            is_hopeless = stalled or (quadratic and directions.rung.is_exact)
            if not directions.take_care(stalled) and is_hopeless:
                return
            progress = Progress(problem)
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
    problem: Problem, at: Point, g: Array, decrement: float, dual: Array | None, aim: float
) -> tuple[float, Array | None]:
    """The gap that a certificate should find, and the dual point for it if not the slopes.

    `dual` holds the slopes that the last step foresaw, if that step was exact.
    """
    quadratic = isinstance(problem.loss, Squares)
    if not problem.lammy:  # least squares is owed every digit
        return decrement / AIM**2 if quadratic else decrement, dual
    by_slopes = dot(g, g) / (2 * problem.lammy)
    by_dual = 0.0 if quadratic else decrement * min(1, CONVERGENCE * decrement / (at.f or 1))
    if dual is None or by_slopes <= max(by_dual, aim * at.f / 2):  # their gradient is known
        return by_slopes, None
    return by_dual, dual


def _curvature(problem: Problem, at: Point, gain: float, damping: float) -> Curvature:
    """The loss's curvature, and about that of a log barrier whose weights add up to `damping`.

    An example classed with confidence has no curvature, so Newton's step for it has no bound. If
    it is wrong, curvature taken nearer to the right answer gives it one, while the gains are large.
    If it is right, the barrier is a trust region: a margin moves in proportion to its size.
    """
    loss, slopes = problem.loss, at.slopes * (1 - min(gain, MOST_LENIENCE))
    if damping:
        margins = at.z if at.z.ndim == 1 else at.z - at.z.max(axis=1, keepdims=True)
        softened = loss.evaluate(2 * np.copysign(np.log1p(np.abs(margins)), margins), problem.y)[1]
        slopes = slopes + min(damping / at.z.size, 1) * (softened - slopes)
    return loss.second_derivative(slopes, problem.y)
