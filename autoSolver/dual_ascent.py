"""Dual coordinate ascent, for an L2 penalty on sparse data.

It keeps a dual value θ_i for each example, and w = -Xᵀθ/λ. A step moves θ_i towards the example's
slope, as far as the dual objective is sure to rise. A bias is one more feature, whose penalty is
centred on its last value after each pass and so fades away.
"""

from collections.abc import Generator
from itertools import count
from typing import Any

import numpy as np

from autoSolver import costs
from autoSolver.kernels import is_compiled
from descentcore.arrays import EPS, Array
from descentcore.compiled import compiled
from descentcore.driver import Step
from descentcore.losses import Squares
from descentcore.primitives import Lines, add_row, prefetch, row_dot
from descentcore.problem import Problem

MOST_REACH = 100  # the passes needed grow with a typical example's curvature over λ
WIDE = 2  # columns in use for each row, past which it may be larger in proportion
ROW_VISIT = 50  # reads: a row drawn at random is seldom in the cache
FEWER_PASSES = 3  # than Newton's method needs products, where this method suits
USUAL_PASSES = 10  # that it takes; if matrices cost less, Newton's method is surer
SLOWEST_RATE = 0.87  # if passes leave more of the gap than this, Newton's method is faster,
WINDOW = 8  # as judged over this many
WIDTH_POWER = 0.25  # on data sixteen times as wide, progress may be half as fast
RELAXATION = 0.7  # of the reach: above a half, a step overshoots but still ascends
BIAS_SIZE = 0.02  # its share of what shortens a step; a larger one disturbs every other row
LONG_STEP = 0.5  # in a score. A safe step moves it by about 1 at most, so such a one may fall short
MOST_TURNS = 20  # and is repeated: up to here, where a probability is as good as 0
LEAST = 1e-100  # a probability that is safe to divide by


def suits_dual_ascent(problem: Problem) -> bool:
    """Whether it should beat Newton's method: on long rows with too many columns for a matrix."""
    data, k = problem.data, problem.k
    if not (problem.lammy and is_compiled(data)):
        return False
    product = costs.product(data, k)
    reach = problem.loss.curvature * data.row_squares.mean() / problem.lammy
    return (
        product + ROW_VISIT * data.n <= FEWER_PASSES * product
        and k * costs.direct(data, problem.shape[0]) > USUAL_PASSES * product
        and reach <= MOST_REACH * _width(problem)
    )


def _width(problem: Problem) -> float:
    """Rows that barely overlap help this method, and their many columns slow Newton's down."""
    if isinstance(problem.loss, Squares):  # for which wide_ridge.py is the better way
        return 1.0
    return max(1.0, np.count_nonzero(problem.data.counts) / (WIDE * problem.data.n))


def dual_ascent_steps(problem: Problem, start: Array) -> Generator[Step, None, tuple[Array, float]]:
    """Returns its last w and the passes spent once progress is slow."""
    data, y, lammy = problem.data, problem.y, problem.lammy
    X, theta = data.single.row_lines, np.zeros((data.n, *start.shape[1:]))
    w = np.zeros((data.d + 1, *start.shape[1:]))
    w[-1] = start[-1] * data.bias
    least_bend = 1 / problem.loss.curvature
    ones = BIAS_SIZE * max(data.row_squares.mean() / lammy, least_bend) * data.bias
    reach = data.row_squares / lammy + ones
    # Overshooting helps only where the reach, and not the loss, is what shortens a step.
    reach = np.maximum(RELAXATION * reach, np.minimum(reach, least_bend))
    run = compiled(number_pass if w.ndim == 1 else softmax_pass)
    bounded = not isinstance(problem.loss, Squares)
    order = shuffle = np.random.default_rng(0).permutation(data.n)
    gaps: list[float] = []
    slowest = SLOWEST_RATE ** (WINDOW / _width(problem) ** WIDTH_POWER)
    for passes in count(1):
        order = order[shuffle]  # as good as a fresh one, in a tenth of the time
        gaps.append(run(X, y, w, theta, order, reach, 1 / lammy, ones, problem.loss, bounded))
        # The gaps are met on the way, so they lag by half a pass, and they run about double.
        rate = min(1, gaps[-1] / gaps[-2]) if passes > 1 and gaps[-2] else 1
        guess = gaps[-1] * rate**0.5 / 2
        iterate = w[: len(start)].copy()
        yield Step(iterate, None, passes, guess=guess, dual=theta)
        is_slow = passes > WINDOW + 2 and gaps[-1] > gaps[-1 - WINDOW] * slowest
        if is_slow or not gaps[-1] > EPS * gaps[0]:
            break
        w[-1] -= ones * theta.sum(axis=0)
    return iterate, passes


def number_pass(
    X: Lines,
    y: Array,
    w: Array,
    theta: Array,
    order: Array,
    reach: Array,
    per_lammy: float,
    ones: float,
    loss: Any,
    bounded: bool,
) -> float:
    """One pass with a score per example. Returns an estimate of the duality gap."""
    gap = 0.0
    for t, i in enumerate(order):
        prefetch(X, order, t)
        z, before = row_dot(X, i, w) + w[-1], theta[i]
        for turn in range(MOST_TURNS):
            slope = loss.slope(z, y[i])
            miss = slope - theta[i]
            bend = 1.0  # the least second derivative of the conjugate loss on the way
            if bounded:
                low, high = min(abs(slope), abs(theta[i])), max(abs(slope), abs(theta[i]))
                bend = 1 / (high + LEAST) + 1 / (1 - low + LEAST)
            if not turn:
                gap += bend * miss * miss / 2
            step = miss * bend / (bend + reach[i])
            theta[i] += step
            z -= reach[i] * step
            if not (bounded and abs(reach[i] * step) > LONG_STEP):
                break
        change = theta[i] - before
        add_row(X, i, -per_lammy * change, w)
        w[-1] -= ones * change
    return gap


def softmax_pass(
    X: Lines,
    y: Array,
    w: Array,
    theta: Array,
    order: Array,
    reach: Array,
    per_lammy: float,
    ones: float,
    loss: Any,
    bounded: bool,
) -> float:
    """`number_pass` with a score per class."""
    gap, k = 0.0, w.shape[1]
    for t, i in enumerate(order):
        prefetch(X, order, t)
        z = row_dot(X, i, w)
        for c in range(k):
            z[c] += w[-1, c]
        miss, bend, size = loss.slope(z, y[i]), LEAST**2, 0.0
        for c in range(k):
            high = max(miss[c], theta[i, c]) + (c == y[i])
            miss[c] -= theta[i, c]
            bend += miss[c] ** 2 / (high + LEAST)
            size += miss[c] ** 2
        gap += bend / 2
        share = bend / (bend + reach[i] * size)
        for c in range(k):
            theta[i, c] += share * miss[c]
            w[-1, c] -= ones * share * miss[c]
            miss[c] *= -per_lammy * share
        add_row(X, i, miss, w)
    return gap
