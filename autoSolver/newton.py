"""Newton's method, for smooth problems: damped where steps fail, and as exact as pays."""

from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from autoSolver import row_space
from autoSolver.directions import Direction, Directions, Goal
from autoSolver.kernels import FastHessian
from autoSolver.search import Point, Progress, damped_curvature, point_at, search
from descentcore.algebra import Iterate
from descentcore.arrays import EPS, TINY, Array, dot, length, per_row
from descentcore.driver import Step
from descentcore.losses import Squares
from descentcore.problem import Problem

AIM = 1e-6  # the default tol: a solve stops there if the fit may, and aims lower if it did not,
STRICTER = 1000  # by this factor; much more may be out of rounding's reach
CONVERGENCE = 100  # a step whose decrement is a share s of F leaves under this many s² of it
EASING = 4  # restraint falls by this factor after a whole step
PATIENCE = 60  # slow steps, before a more careful way is tried
QUADRATIC_PATIENCE = 6  # one exact step would do


class Move(NamedTuple):
    """A step that was taken, and how far the next one may trust its model."""

    to: Point
    lenience: float  # see `damped_curvature`; it fades with the gains and the model's errors
    restraint: float = 0.0  # see `_hessian`
    decrement: float = np.inf  # twice the fall that the model promised
    earlier: float = 0.0  # the decrement before that
    dual: Array | None = None  # the slopes that the model foresaw, if the solve was exact


def newton_steps(problem: Problem, w: Array, passes: float) -> Iterator[Step]:
    """Moves to the row space of wide data once that costs no more than the work so far."""
    narrowing = row_space.cost(problem)
    w, passes = yield from _steps(problem, w, passes, narrowing)
    if narrowing < np.inf:
        problem.data.forget_single()
        narrow, u, widen = row_space.narrowed(problem, w)
        for found in newton_steps(narrow, u, passes + narrowing):
            yield found._replace(w=widen(found.w))


def _steps(
    problem: Problem, w: Array, passes: float, limit: float
) -> Generator[Step, None, tuple[Array, float]]:
    """Returns w and the passes at the `limit`, after which there is a better way, or at a stall."""
    data, quadratic = problem.data, isinstance(problem.loss, Squares)
    last = Move(point_at(problem, w), lenience=0.0 if w[: data.d].any() else 1.0)
    hessian, progress, aim = _hessian(problem, last), Progress(problem), AIM
    directions = Directions(hessian, quadratic)
    while limit > max(directions.budget, passes):
        at = last.to
        g, passes = data.recall(data.gradient, at.slopes) + problem.lammies * at.w, passes + 1
        guess, dual = _best_gap(problem, last, g, directions.rung.is_exact)
        yield Step(at.w, at.f, passes, guess=guess, dual=dual)

        if guess <= aim * at.f:
            aim = max(aim / STRICTER, EPS)
        goal = _goal(problem, at, aim)
        if progress.idle and problem.lammy:  # F has nothing more to give, so only a proof is left
            goal = goal._replace(negligible=np.inf)
        direction = directions.again(g, goal)
        if direction is None:
            if last.decrement < np.inf and not quadratic:
                hessian = _hessian(problem, last)
            direction = directions.solve(hessian, g, goal, limit - passes)
        last, passes = _move(problem, last, g, direction), passes + direction.passes

        stalled = progress.stalled(at, last.to, last.decrement)
        if stalled or progress.steps > (QUADRATIC_PATIENCE if quadratic else PATIENCE):
            if limit < np.inf or not directions.take_care(stalled):
                break
            progress = Progress(problem)
    return last.to.w, passes


def _move(problem: Problem, last: Move, g: Array, direction: Direction) -> Move:
    """Search along the direction, and compare what F did with what the model said."""
    at, step, change, dual = last.to, -direction.x, None, None
    if step.ndim == 2:  # softmax's optimum has rows that sum to zero
        step -= step.sum(axis=1, keepdims=True) / problem.k
    if direction.curvature is not None:
        change = problem.data.scores(step)
        dual = at.slopes + direction.curvature.times(change)
    decrement, restraint = abs(dot(g, step)), last.restraint
    to = search(problem, at, step, change, -decrement)
    error = abs(2 * (at.f - to.f) / (decrement + TINY) - 1)
    if restraint or to.length < 1:
        restraint = _revised(restraint, to.length, step.T * problem.data.norms, decrement)
    return Move(to, min(decrement / (at.f or 1), error), restraint, decrement, last.decrement, dual)


def _goal(problem: Problem, at: Point, aim: float) -> Goal:
    if not problem.lammy:  # a certificate needs a gradient that is only rounding
        noise = per_row(problem.data.noise, at.w) * length(at.slopes) / 2 + TINY
        return Goal(lambda found: float(np.max(np.abs(found.residual) / noise)), at.f)

    def excess(found: Iterate) -> float:
        f = max(at.f - found.decrement / 2, AIM * at.f)  # after the step
        return dot(found.residual, found.residual) / (problem.lammy * aim * f + TINY)

    return Goal(excess, at.f, aim * at.f)


def _best_gap(problem: Problem, last: Move, g: Array, is_exact: bool) -> tuple[float, Array | None]:
    """The gap that a certificate should find, and the dual point for it if not the slopes."""
    at, decrement, dual = last.to, last.decrement, last.dual
    quadratic = isinstance(problem.loss, Squares)
    if not problem.lammy:
        guess = decrement / AIM**2 if quadratic else decrement  # least squares is owed every digit
        if is_exact:
            return guess, dual
        # One solve may find little by chance, and the last digits of a perfect fit are dear.
        return min(guess if quadratic else max(guess, last.earlier), at.f), dual
    by_slopes = dot(g, g) / (2 * problem.lammy)
    by_dual = 0.0 if quadratic else decrement * min(1, CONVERGENCE * decrement / (at.f or 1))
    return (by_dual, dual) if dual is not None and by_dual < by_slopes else (by_slopes, None)


def _revised(restraint: float, taken: float, step: Array, decrement: float) -> float:
    """Enough to shorten a step that was cut to the share `taken`; after a whole step, less."""
    curvature = decrement / (dot(step, step) + TINY)
    if 0 < taken < 1:
        return restraint + (1 / taken - 1) * curvature
    return restraint / EASING if restraint > AIM**0.5 * curvature else 0.0


def _hessian(problem: Problem, last: Move) -> FastHessian:
    """Restraint is a trust region: one more ridge, in units that give each column length 1."""
    ridge = problem.lammies.ravel()
    if last.restraint:
        ridge = ridge + last.restraint * problem.data.norms**2
    return FastHessian(problem.data, damped_curvature(problem, last.to, last.lenience), ridge)
