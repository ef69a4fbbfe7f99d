"""Gradient descent with a line search, and steepest descent in three norms (section 3).

funObj(w, *args) returns the objective f and its gradient g. w may have any shape.

Nocedal and Wright (2006), "Numerical Optimization", chapter 3, has the line search, and Boyd and
Vandenberghe (2004), "Convex Optimization", section 9.4, has steepest descent.
"""

import math
from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from descentcore.arrays import EPS, Array, FunObj, length
from descentcore.checks import InputError, as_floats, call_funObj
from descentcore.driver import Result, Step
from descentcore.penalties import NO_PENALTY, Penalty
from descentcore.stopping import TOL, minimise

ARMIJO = 1e-4  # a step must win this share of the decrease that the gradient predicts
FIRST_SHARE = 1e-6  # a first step shorter than this share of w could be lost in rounding
MILDEST_CUT, HARSHEST_CUT = 0.5, 0.01  # a rejected step shrinks surely, yet not to nothing
BLIND_CUT = 0.1  # for a step to where f is not finite, which tells nothing of its shape
ROUNDING = 16 * EPS  # the share of F that may be rounding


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


def line_search_steps(
    smooth: FunObj,
    w: Array,
    move: Callable[[Array, Array, float], Array],
    penalty: Penalty = NO_PENALTY,
    norm: float = 2,
) -> Iterator[Step]:
    """w <- move(w, g, α), with an α that lowers F = f + penalty. smooth(w) returns (f, g).

    It yields after every call of `smooth`, accepted or not, so that `minimise` can meet a budget
    exactly.
    """
    w = as_floats(w, "w").copy()
    f, g = call_funObj(smooth, w)
    r = penalty.value(w)
    residual = length(g + penalty.subgradient(w, g))
    if not math.isfinite(f + r + residual):
        raise InputError("The objective or its gradient is not finite at the starting point.")
    alpha, lowest = first_step(w, g), f + r
    for passes in count(1):
        yield Step(w, f + r, passes, residual)
        trial = move(w, g, alpha)
        s = trial - w
        if not s.any():
            return  # the step is below rounding
        f_new, g_new = call_funObj(smooth, trial)
        r_new = penalty.value(trial)
        predicted = float(np.vdot(g, s)) + r_new - r
        curvature = float(np.vdot(g_new - g, s))
        change = (f_new + r_new) - (f + r)
        if abs(f_new + r_new - lowest) <= ROUNDING * abs(lowest):
            change = predicted + curvature / 2  # rounding hides it in F, but the gradients show it
        if not math.isfinite(change + curvature):
            alpha *= BLIND_CUT
        elif not is_acceptable(predicted, change):
            alpha *= backtrack(predicted, change)
        else:
            w, f, r, g, lowest = trial, f_new, r_new, g_new, min(lowest, f_new + r_new)
            residual = length(g + penalty.subgradient(w, g))
            alpha = barzilai_borwein(s, curvature, norm) if curvature > 0 else 2 * alpha


def first_step(w: Array, g: Array) -> float:
    """An α that moves w by about 1, whatever the units of f."""
    return max(1.0, FIRST_SHARE * length(w)) / (length(g) or 1.0)


def is_acceptable(predicted: float, change: float) -> bool:
    """Armijo's (1966) test: F fell by a fair share of what the gradient predicted."""
    return change < ARMIJO * min(predicted, 0)


def backtrack(predicted: float, change: float) -> float:
    """How much to shorten a rejected step: to the bottom of the parabola seen, within limits."""
    if not predicted < min(change, 0):
        return MILDEST_CUT
    bottom = predicted / (2 * (predicted - change))
    return min(MILDEST_CUT, max(HARSHEST_CUT, bottom))


def barzilai_borwein(s: Array, curvature: float, norm: float) -> float:
    """Barzilai and Borwein's (1988) next α: 1 over the second derivative along the last step s."""
    size = length(s) if norm == 2 else float(np.linalg.norm(s.ravel(), norm))
    return size * size / curvature
