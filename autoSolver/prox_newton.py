"""Proximal Newton on a working set, for L1 and group L1.

Each step picks the non-zero groups and those nearest to becoming so, and minimises the loss's
quadratic model plus the penalty over them alone.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from autoSolver import costs
from autoSolver.by_matrix import FEW
from autoSolver.forms import Forms
from autoSolver.groups import Groups
from autoSolver.search import Point, Progress, damped_curvature, point_at, search
from autoSolver.subproblem import FINAL_GAP, Goal
from descentcore.arrays import EPS, TINY, Array, dot, length
from descentcore.driver import Step
from descentcore.losses import Squares
from descentcore.problem import Problem

NEAR = 0.9  # a gradient under this share of λ is unlikely to reach λ in one step
FIRST_SPARSE_SET = 3000  # sparse columns cost only their non-zeros, so many may enter at once
ROUGH_CUT = 0.1  # a step gains one digit while the working set and the model are still changing
LAST_GAIN = 1e-5  # over a step that gains this share of F, the model is good to six digits
LAST_EXACT_GAIN = 5e-3  # with least squares' own H at hand, digits are cheap enough to bet on
TIE = 1e-12  # at λ_max, rounding alone may put a gradient this far past λ
STRICTER = 100  # if a gap that we aimed for is not enough, the next aim is this much smaller


class Move(NamedTuple):
    """A step that was taken."""

    to: Point
    gain: float = 1.0  # as predicted, relative to F
    miss: float = np.inf  # the most by which the model's gradient is left past λ, relative to λ
    dual: Array | None = None  # the slopes that the model predicts


def prox_newton_steps(
    problem: Problem, w: Array, passes: float, forms: Forms | None = None
) -> Iterator[Step]:
    """`forms` may come from a larger λ, having learnt there what the inner problems cost."""
    data, forms = problem.data, forms or Forms(problem)
    groups, progress, forms.work = Groups.of(problem), Progress(problem), 0.0
    last, aim = Move(point_at(problem, w)), FINAL_GAP
    # A tiny problem is solved whole, in less time than it takes to choose a part of it.
    is_tiny = w.size <= FEW and costs.matrix(data, w.size, problem.k) <= costs.CALLS
    whole = _taken(problem, groups, last.to, np.ones(len(groups.sizes), bool)) if is_tiny else None
    while True:
        at, passes = last.to, passes + 1
        guess = _likely_gap(problem, last)
        spent = passes + costs.in_passes(data, forms.work, forms.k)
        decrement = (last.gain * at.f) ** 0.5  # the last gradient's length, as H measures it
        yield Step(at.w, at.f, spent, decrement, guess, last.dual)

        if guess <= aim * at.f and last.gain <= aim:  # only a stricter tol can want more
            aim = max(aim / STRICTER, EPS)
        gradient = data.recall(data.gradient, at.slopes).ravel()
        working = whole or _working_set(problem, groups, at, gradient)
        goal = _goal(at, aim, is_cached=forms.cache is not None)
        last = _move(problem, last, working, gradient, goal, forms)
        if progress.stalled(at, last.to, last.gain * at.f):
            if not forms.turn_careful():
                return
            progress = Progress(problem)


def _likely_gap(problem: Problem, last: Move) -> float:
    """What the model's dual point costs the loss, and what shrinking it by its worst miss does."""
    at, loss, y = last.to, problem.loss, problem.y
    if last.dual is not None and last.gain > LAST_EXACT_GAIN:
        return np.inf
    penalty = at.penalty
    if last.dual is not None:
        of_loss = loss.gap(at.z, y, at.f - penalty, loss.feasible(last.dual, y))
        return of_loss + last.miss * (penalty + last.miss * at.f)
    # The slopes stand in for it, and the next step needs their gradient anyway.
    pull = problem.penalty.lammy_max(problem.data.recall(problem.data.gradient, at.slopes))
    miss = max(0.0, pull / problem.lammy - 1)
    if last.miss == np.inf:  # at the start, only weights that are all zero may be optimal already
        return np.inf if penalty or miss > TIE else 0.0
    return miss * (penalty + miss * at.f)


def _working_set(problem: Problem, groups: Groups, at: Point, gradient: Array) -> Groups:
    """The groups in use, and at most as many again: those whose gradient is furthest past λ."""
    data, k = problem.data, problem.k
    pull, chosen = groups.norms(groups.listed(gradient)), groups.in_use(groups.listed(at.w.ravel()))
    near = np.flatnonzero((pull >= NEAR * min(problem.lammy, pull.max())) & ~chosen)
    first = (FIRST_SPARSE_SET if data.mostly_empty else FEW) * len(chosen) // at.w.size
    room = max(first, int(np.count_nonzero(chosen)), 1)
    if len(near) > room:
        features = groups.entries[near if groups.singles else groups.starts[near]] // k
        distance = (problem.lammy - pull[near]) / data.norms[features]
        near = near[np.argpartition(distance, room)[:room]]
    chosen[near] = True
    return _taken(problem, groups, at, chosen)


def _taken(problem: Problem, groups: Groups, at: Point, chosen: Array) -> Groups:
    if problem.data.bias and problem.k > 1:  # k biases are one too many; hold the busiest class's
        chosen[np.abs(at.slopes).sum(axis=0).argmax() - problem.k] = False
    return groups.take(chosen)


def _goal(at: Point, aim: float, is_cached: bool) -> Goal:
    """The digits for a relative gap of `aim`, unless its gain shows that a step is not the last."""
    gain = LAST_EXACT_GAIN if is_cached else LAST_GAIN
    return Goal(ROUGH_CUT, aim * at.f / (at.penalty + TINY), gain * at.f)


def _move(
    problem: Problem, last: Move, groups: Groups, gradient: Array, goal: Goal, forms: Forms
) -> Move:
    """Minimise the model on these groups, and search along the result."""
    at = last.to
    curvature = damped_curvature(problem, at, last.gain)
    start, g = at.w.ravel()[groups.entries], gradient[groups.entries]
    noise = problem.data.noise[groups.entries // forms.k] * length(at.slopes)
    aimed = g - groups.inwards(start, noise)
    end, change, miss = forms.minimise(groups, start, aimed, curvature, goal)

    move, step = end - start, np.zeros(at.w.shape)
    step.ravel()[groups.entries] = move
    predicted = min(0.0, dot(g, move) + groups.growth(start, move))
    gain = -predicted / (at.f or 1)
    if isinstance(problem.loss, Squares) and miss <= goal.miss and not forms.careful:
        # The new slopes are the model's, so the certificate and the next λ reuse our products.
        return Move(search(problem, at, step, None, predicted), gain, miss)
    to = search(problem, at, step, change, predicted)
    return Move(to, gain, miss, at.slopes + curvature.times(change))
