"""Proximal Newton on a working set, for L1 and group L1.

Each step picks the non-zero groups and those nearest to becoming so, and minimises the loss's
quadratic model plus the penalty over them alone. For L1, a group is one weight.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from autoSolver.by_columns import ByDenseColumns, BySparseColumns
from autoSolver.by_matrix import SMALL_DATA, ByGram, ByRoot
from autoSolver.by_products import ByProducts
from autoSolver.search import Point, Progress, point_at, search
from autoSolver.subproblem import Subproblem, norms
from descentcore.arrays import Array
from descentcore.compiled import can_compile
from descentcore.driver import Step
from descentcore.hessian import DIRECT_LIMIT, Hessian
from descentcore.losses import Squares
from descentcore.problem import Data, Problem
from proxGrad import GroupL1

FIRST_SET = 100  # weights
HASTY_STEPS = 50  # after these, suspect the conditioning


class Move(NamedTuple):
    to: Point
    gain: float  # as predicted, relative to F
    miss: float  # the most by which the model's gradient is left past λ, relative to λ
    dual: Array | None
    passes: float
    products: float  # the most that any step so far has needed without a matrix


def prox_newton_steps(problem: Problem, w: Array, passes: float) -> Iterator[Step]:
    data, quadratic = problem.data, isinstance(problem.loss, Squares)
    width = w.shape[1] if isinstance(problem.weight_penalty, GroupL1) else 1
    lammies = problem.lammies.repeat(w.size // len(w) // width)
    last, progress = Move(point_at(problem, w), 1.0, 0.0, None, 0.0, 0.0), Progress(problem)
    careful, groups = False, np.empty(0, int)
    # For least squares on a few hundred columns, one Gram matrix serves every step and every λ.
    tall = quadratic and not data.is_sparse and data.n > 2 * data.d
    take_all = w.size <= FIRST_SET * (5 if tall else 1)
    while True:
        at = last.to
        g = data.recall(Data.gradient, at.slopes).reshape(-1, width)
        passes += 1 + last.passes
        pull, penalty = norms(g), problem.penalty.value(at.w)
        ratios = np.where(lammies, pull / lammies, 0)
        ratios[groups] = 0
        outside = max(0.0, ratios.max() - 1)

        # The certificate shrinks the model's dual point by its worst miss, inside or out.
        miss = max(last.miss, outside)
        model_error = 0 if quadratic else last.gain**1.5
        guess = miss * (penalty + miss * at.f) + model_error * at.f
        if not len(groups):
            guess = np.inf if penalty or miss > 1e-12 else 0.0
        yield Step(at.w, at.f, passes, guess=guess, dual=last.dual)

        # Digits are worth having only once the working set and the quadratic model have settled.
        few_outside = np.count_nonzero(ratios > 1) <= 0.01 * np.count_nonzero(at.w) / width
        warm_start = not len(groups) and outside < 0.15
        groups = _working_set(problem, at, pull, lammies, take_all)
        settled = (few_outside or warm_start or len(groups) == len(g)) and model_error < 3e-5
        accuracy = (0.05 if data.is_sparse else 0.2), np.inf
        if settled:
            accuracy = 0.01, 5e-7 * at.f / (penalty or at.f or 1)
        last = _move(problem, last, groups, g[groups], lammies[groups], accuracy, careful)
        stalled = progress.stalled(at, last.to, last.gain * at.f)
        if careful and stalled:
            return
        if not careful and (stalled or progress.steps > HASTY_STEPS):
            careful, progress = True, Progress(problem)


def _working_set(problem: Problem, at: Point, pull: Array, lammies: Array, take_all: bool) -> Array:
    """The groups in use, and those whose gradient is furthest past λ, or nearest to it."""
    data, width = problem.data, at.w.size // len(pull)
    per_feature = len(pull) // len(at.w)
    groups = np.arange(len(pull))
    if not take_all:
        kept = (norms(at.w.reshape(-1, width)) > 0) | (lammies == 0)
        used, wanting = np.count_nonzero(kept), np.count_nonzero((pull > lammies) & ~kept)
        # Sparse columns cost only their non-zeros, where a matrix costs its size squared.
        first = FIRST_SET * (30 if data.mostly_empty else 1) // width
        size = used + min(max(first, used // per_feature**0.3, 5), 2 * wanting + used // 10 + 10)
        distance = np.where(kept, -np.inf, (lammies - pull) / data.norms.repeat(per_feature))
        groups = np.flatnonzero(kept | (pull >= min(problem.lammy, pull.max()) / 2))
        if len(groups) > size:
            groups = np.sort(groups[np.argpartition(distance[groups], int(size))[: int(size)]])
    if data.bias and per_feature > 1:  # k biases are one too many; hold the busiest class's
        groups = np.delete(groups, np.abs(at.slopes).sum(axis=0).argmax() - per_feature)
    return groups


def _move(
    problem: Problem,
    last: Move,
    groups: Array,
    g: Array,
    lammies: Array,
    accuracy: tuple[float, float],
    careful: bool,
) -> Move:
    """Minimise the model on these groups, whose gradient is g, and search along the result."""
    data, at = problem.data, last.to
    width, k = g.shape[1], at.w.size // len(at.w)
    entries = (groups[:, None] * width + np.arange(width)).ravel()
    features, local = entries, np.arange(len(entries))
    if k > 1:
        features, position = np.unique(entries // k, return_inverse=True)
        local = position * k + entries % k
    columns = data.columns(features[: len(features) - data.bias])
    curvature = problem.loss.second_derivative(at.slopes, problem.y)
    hessian, start = Hessian(columns, curvature), at.w.reshape(-1, width)[groups]
    form = _cheapest_form(hessian, len(entries), careful, last.products)
    inner = form(hessian, local, start, g, lammies)
    inner.minimise(*accuracy)

    move, step, local_step = inner.v - start, np.zeros(at.w.shape), np.zeros(hessian.shape)
    step.ravel()[entries] = local_step.ravel()[local] = move.ravel()
    predicted = min(0.0, float(np.vdot(g, move) + lammies @ (norms(inner.v) - norms(start))))
    if isinstance(problem.loss, Squares) and accuracy[1] < np.inf and not careful:
        # The model is exact, and the certificate can reuse these scores and their gradient.
        to, dual = point_at(problem, at.w + step), None
        to = to if to.f <= at.f * (1 + 1e-9) else at
    else:
        change = columns.scores(local_step)
        to, dual = search(problem, at, step, change, predicted), at.slopes + curvature.times(change)
    passes = hessian.passes * columns.size / max(data.size, 1)
    products = max(last.products, hessian.passes * (form is ByProducts))
    return Move(to, -predicted / (at.f or 1), inner.miss(), dual, passes, products)


def _cheapest_form(hessian: Hessian, size: int, careful: bool, products: float) -> type[Subproblem]:
    data, fits = hessian.data, size <= DIRECT_LIMIT
    if careful and fits:
        return ByRoot
    cost = hessian.in_products(data.n * size**2)
    wide = data.is_sparse or data.n < 4 * size
    if hessian.k == 1 and wide and cost > 2 and data.size > SMALL_DATA and can_compile():
        return BySparseColumns if data.is_sparse else ByDenseColumns
    affordable = max(10 if data.is_sparse else 50, products / 2)
    return ByGram if fits and cost <= affordable else ByProducts
