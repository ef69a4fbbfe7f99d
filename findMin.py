"""Gradient descent with a line search, and steepest descent in three norms (section 3).

funObj(w, *args) returns the objective f and its gradient g. w may have any shape.

Nocedal and Wright (2006), "Numerical Optimization", chapter 3, has the line search, and Boyd and
Vandenberghe (2004), "Convex Optimization", section 9.4, has steepest descent.
"""

import math
from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from descentcore.arrays import Array, FunObj
from descentcore.checks import InputError, as_floats, call_funObj
from descentcore.driver import Result, Secant, Step
from descentcore.penalties import NO_PENALTY, Penalty
from descentcore.stopping import TOL, is_rounding, minimise, safe_length

ARMIJO = 1e-4  # a step must win this share of the decrease that the gradient predicts
FIRST_SHARE = 1e-6  # a first step shorter than this share of w could be lost in rounding
MILDEST_CUT, HARSHEST_CUT = 0.5, 0.01  # a rejected step shrinks surely, yet not to nothing
BLIND_CUT = 0.1  # for a step to where f is not finite, which tells nothing of its shape
AGREEMENT = 0.5  # the long estimate of α is trusted while the short one is this share of it
COLLAPSE = 1e-10  # a step this much shorter than the last comes from a curvature left behind


def findMin(
    funObj: FunObj, w: Array, maxEvals: int, *args: object, tol: float = TOL, verbose: int = 0
) -> Result:
    """Minimise a smooth function by gradient descent, calling it at most maxEvals times."""
    return minimise(gradient_steps(lambda w: funObj(w, *args), w), maxEvals, tol, verbose)


def steepestDescent(
    funObj: FunObj,
    w: Array,
    maxEvals: int,
    *args: object,
    norm: float = 2,
    tol: float = TOL,
    verbose: int = 0,
) -> Result:
    """`findMin` along the direction that is steepest in the 1-, 2- or ∞-norm."""
    if norm not in (1, 2, np.inf):
        raise InputError(f"norm must be 1, 2 or np.inf, but it is {norm!r}.")
    return minimise(steepest_steps(lambda w: funObj(w, *args), w, norm), maxEvals, tol, verbose)


def steepestDirection(g: Array, norm: float) -> Array:
    """The direction p that minimises gᵀp over a ball of the given norm.

    3.1  norm = 2:       p = -g
    3.2  norm = 1:       p = -g_j e_j for the largest |g_j|, the first on a tie
    3.3  norm = np.inf:  p = -‖g‖₁ sign(g), with sign(0) = 0

    g is a vector or a matrix, left unchanged; return a new array of its shape. A matrix counts as
    one long vector, read row by row. The notes cite Cauchy-Schwarz for all three norms, but 3.2
    and 3.3 need Hölder's inequality.

    >>> g = np.array([1.0, -2.0])
    >>> steepestDirection(g, 2), steepestDirection(g, 1), steepestDirection(g, np.inf)
    (array([-1.,  2.]), array([0., 2.]), array([-3.,  3.]))
    """
    g = np.asarray(g, dtype=float)
    if norm == 2:
        return -g
    if norm == 1:
        j = np.argmax(np.abs(g))
        p = np.zeros_like(g)
        p.flat[j] = -g.flat[j]
        return p
    if norm == np.inf:
        return -np.abs(g).sum() * np.sign(g)
    raise InputError(f"norm must be 1, 2 or np.inf, but it is {norm!r}.")


def gradient_steps(funObj: FunObj, w: Array) -> Iterator[Step]:
    """w <- w - α∇f(w)."""
    return line_search_steps(funObj, w, lambda w, g, alpha: w - alpha * g)


def steepest_steps(funObj: FunObj, w: Array, norm: float) -> Iterator[Step]:
    """w <- w + αp."""

    def move(w: Array, g: Array, alpha: float) -> Array:
        return w + alpha * steepestDirection(g, norm)

    return line_search_steps(funObj, w, move, norm=norm)


def fixed_steps(funObj: FunObj, w: Array, alpha: float) -> Iterator[Step]:
    """Gradient descent with no search: α = 1/L_f is the textbook baseline."""
    for passes in count():
        f, g = funObj(w)
        yield Step(w, f, passes)
        w = w - alpha * g


class Point(NamedTuple):
    w: Array
    F: float  # f + r
    r: float  # the penalty
    g: Array  # f's gradient
    slope: Array  # F's gradient or, at a kink of the penalty, its shortest subgradient


def line_search_steps(
    smooth: FunObj,
    w: Array,
    move: Callable[[Array, Array, float], Array],
    penalty: Penalty = NO_PENALTY,
    norm: float = 2,
) -> Iterator[Step]:
    """w <- move(w, g, α), with an α that lowers F = f + penalty. smooth(w) returns (f, g).

    It yields after every call of `smooth`, accepted or not, so that `minimise` can meet a budget
    exactly. Its rules are the functions below.
    """

    def visit(w: Array) -> Point:
        (f, g), r = call_funObj(smooth, w), penalty.value(w)
        return Point(w, f + r, r, g, g + penalty.subgradient(w, g))

    here = visit(as_floats(w, "w").copy())
    if not math.isfinite(here.F + safe_length(here.slope)):
        raise InputError("The objective or its gradient is not finite at the starting point.")
    alpha, lowest, secant, moved = first_step(here), here.F, None, 0.0
    for passes in count(1):
        yield Step(here.w, here.F, passes, safe_length(here.slope), secant=secant)
        w = move(here.w, here.g, alpha)
        if safe_length(w - here.w) < COLLAPSE * moved:
            alpha = first_step(here)
            w = move(here.w, here.g, alpha)
        if (w == here.w).all():
            return  # the step is below rounding
        trial = visit(w)
        s, y = trial.w - here.w, trial.g - here.g
        predicted, change = changes(here, trial, s, y, lowest)
        secant = Secant(s, y, change - predicted)  # `minimise` reads the curvature from it
        if is_acceptable(predicted, change):
            here, lowest, moved = trial, min(lowest, trial.F), safe_length(s)
            alpha = barzilai_borwein(s, y, norm) or 2 * alpha
        else:
            alpha, moved = alpha * backtrack(predicted, change), 0.0


def first_step(here: Point) -> float:
    """An α that moves w by about 1, whatever the units of f."""
    return max(1.0, FIRST_SHARE * safe_length(here.w)) / (safe_length(here.slope) or 1.0)


def changes(here: Point, trial: Point, s: Array, y: Array, lowest: float) -> tuple[float, float]:
    """The change in F that the gradient predicts for the step s, and the change that it made."""
    predicted = float(np.vdot(here.g, s)) + trial.r - here.r
    change = trial.F - here.F if math.isfinite(safe_length(y)) else math.inf
    if not is_acceptable(predicted, change) and is_rounding(trial.F, lowest, here.w, s, y):
        # F cannot show so small a change, but the slopes at the step's two ends still can.
        return float(np.vdot(here.slope, s)), float(np.vdot(here.slope + trial.slope, s)) / 2
    return predicted, change


def is_acceptable(predicted: float, change: float) -> bool:
    """Armijo's (1966) test: F fell by a fair share of what the gradient predicted."""
    return change < ARMIJO * min(predicted, 0)


def backtrack(predicted: float, change: float) -> float:
    """How much to shorten a rejected step: to the bottom of the parabola seen, within limits."""
    if not math.isfinite(change):
        return BLIND_CUT
    if not predicted < min(change, 0):
        return MILDEST_CUT
    bottom = predicted / (2 * (predicted - change))
    return min(MILDEST_CUT, max(HARSHEST_CUT, bottom))


def barzilai_borwein(s: Array, y: Array, norm: float) -> float | None:
    """The next α: 1 over the curvature, if any, of a step s that changed the gradient by y.

    Barzilai and Borwein (1988) give a long and a short estimate. They disagree in a narrow valley,
    where the long one zigzags, so Zhou, Gao and Dai (2006) then take the short one.
    """
    curvature = float(np.vdot(s, y))
    if curvature <= 0:
        return None
    if norm != 2:
        return float(np.linalg.norm(s.ravel(), norm) ** 2 / curvature)
    s_size, y_size = safe_length(s), safe_length(y[s != 0])  # a weight held at zero has no say
    long, short = s_size / curvature * s_size, curvature / y_size / y_size
    return long if short >= AGREEMENT * long else short
