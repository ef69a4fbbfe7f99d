"""Dual coordinate ascent, for an L2 penalty on sparse data.

It keeps a dual value θ_i for each example, and w = -Xᵀθ/λ. A step moves θ_i towards the example's
slope, as far as the dual objective is sure to rise. A bias is one more feature, whose penalty is
centred on its last value after each pass and so fades away.
"""

from collections.abc import Generator
from itertools import count
from typing import Any

import numpy as np

from descentcore.arrays import Array
from descentcore.compiled import can_compile, compiled
from descentcore.driver import Step
from descentcore.losses import Squares
from descentcore.primitives import Lines, add_row, by_rows, prefetch, row_dot
from descentcore.problem import Problem

SLOWEST_RATE = 0.87  # if a pass leaves more of the gap than this, Newton's method is faster


def suits_dual_ascent(problem: Problem) -> bool:
    data = problem.data
    if not (data.is_sparse and data.size > 100_000 and problem.lammy and can_compile()):
        return False
    # The passes needed grow with a typical example's curvature over λ.
    return problem.loss.curvature * data.row_squares.mean() <= 100 * problem.lammy


def dual_ascent_steps(
    problem: Problem, start: Array, rng: np.random.Generator
) -> Generator[Step, None, tuple[Array, float]]:
    """Returns its last w and the passes spent once progress is slow."""
    data, y, lammy = problem.data, problem.y, problem.lammy
    X, theta = by_rows(data.single.X), np.zeros((data.n, *start.shape[1:]))
    w = np.zeros((data.d + 1, *start.shape[1:]))
    w[-1] = start[-1] * data.bias
    ones = 0.02 * data.row_squares.mean() * data.bias / lammy  # the bias's column, squared, over λ
    reach = 0.7 * (data.row_squares / lammy + ones)
    run = compiled(number_pass if w.ndim == 1 else softmax_pass)
    gaps: list[float] = []
    for passes in count(1):
        bounded = not isinstance(problem.loss, Squares)
        order = rng.permutation(data.n)
        gaps.append(run(X, y, w, theta, order, reach, 1 / lammy, ones, problem.loss, bounded))
        # The gaps are met on the way, so they lag by half a pass, and they run about double.
        rate = min(1, gaps[-1] / gaps[-2]) if passes > 1 and gaps[-2] else 1
        guess = gaps[-1] * rate**0.5 / 2
        iterate = w[: len(start)].copy()
        yield Step(iterate, None, passes, guess=guess, dual=theta)
        if not gaps[-1] > 0 or (passes > 10 and gaps[-1] > gaps[-9] * SLOWEST_RATE**8):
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
        slope = loss.slope(row_dot(X, i, w) + w[-1], y[i])
        miss = slope - theta[i]
        bend = 1.0  # the least second derivative of the conjugate loss on the way
        if bounded:
            low, high = min(abs(slope), abs(theta[i])), max(abs(slope), abs(theta[i]))
            bend = 1 / (high + 1e-100) + 1 / (1 - low + 1e-100)
        gap += bend * miss * miss / 2
        change = miss * bend / (bend + reach[i])
        theta[i] += change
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
        miss, bend, size = loss.slope(z, y[i]), 1e-200, 0.0
        for c in range(k):
            high = max(miss[c], theta[i, c]) + (c == y[i])
            miss[c] -= theta[i, c]
            bend += miss[c] ** 2 / (high + 1e-100)
            size += miss[c] ** 2
        gap += bend / 2
        share = bend / (bend + reach[i] * size)
        for c in range(k):
            theta[i, c] += share * miss[c]
            w[-1, c] -= ones * share * miss[c]
            miss[c] *= -per_lammy * share
        add_row(X, i, miss, w)
    return gap
