"""Gradient descent with a line search, and steepest descent in three norms (section 3).

funObj(w, *args) returns the objective f and its gradient g. w may have any shape.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from descentcore.arrays import EPS, Array, FunObj, length
from descentcore.checks import InputError, as_floats, check_count, check_number
from descentcore.driver import Reading, Result, Step, drive
from descentcore.penalties import NO_PENALTY, Penalty

TOL = 1e-8
ARMIJO = 1e-4  # a step must win this share of the decrease that the gradient predicts


def findMin(
    funObj: FunObj, w: Array, maxEvals: int, *args: Any, tol: float = TOL, verbose: int = 0
) -> Result:
    """Minimise a smooth function by gradient descent, calling it at most maxEvals times."""
    return minimise(gradient_steps(lambda w: funObj(w, *args), w), maxEvals, tol, verbose)


def steepestDescent(
    funObj: FunObj,
    w: Array,
    maxEvals: int,
    *args: Any,
    norm: float = 2,
    tol: float = TOL,
    verbose: int = 0,
) -> Result:
    """`findMin` along the direction that is steepest in the 1-, 2- or ∞-norm."""
    if norm not in (1, 2, np.inf):
        raise InputError(f"norm must be 1, 2 or np.inf, but it is {norm!r}.")
    return minimise(steepest_steps(lambda w: funObj(w, *args), w, norm), maxEvals, tol, verbose)


# hole: 3.1 3.2 3.3
def steepestDirection(g: Array, norm: float) -> Array:
    """The direction p, shaped like g, that minimises gᵀp over a ball of the given norm.

    3.1  norm = 2:       p = -g
    3.2  norm = 1:       p = -g_j e_j for the largest |g_j|, the first on a tie
    3.3  norm = np.inf:  p = -‖g‖₁ sign(g), with sign(0) = 0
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
    """w <- w - alpha ∇f(w)."""
    return line_search_steps(funObj, w, lambda w, g, alpha: w - alpha * g)


def steepest_steps(funObj: FunObj, w: Array, norm: float) -> Iterator[Step]:
    """w <- w + alpha p."""

    def move(w: Array, g: Array, alpha: float) -> Array:
        return w + alpha * steepestDirection(g, norm)

    return line_search_steps(funObj, w, move, norm=norm)


def fixed_steps(funObj: FunObj, w: Array, alpha: float) -> Iterator[Step]:
    """Gradient descent with no search: alpha = 1/L_f is the textbook baseline."""
    passes = 0
    while True:
        f, g = funObj(w)
        yield Step(w, f, passes)
        w = w - alpha * g
        passes += 1


def line_search_steps(
    smooth: FunObj,
    w: Array,
    move: Callable[[Array, Array, float], Array],
    penalty: Penalty = NO_PENALTY,
    norm: float = 2,
) -> Iterator[Step]:
    """w <- move(w, g, alpha), with Armijo backtracking from a Barzilai-Borwein alpha.

    It yields after every call of `smooth`, accepted or not, so that a budget is met exactly.
    """

    def evaluate(w: Array) -> tuple[float, float, Array]:
        f, g = smooth(w)
        if np.size(g) != w.size:
            raise InputError(f"funObj returned {np.size(g)} derivatives for {w.size} weights.")
        r = penalty.value(w)
        return float(np.asarray(f).item()) + r, r, np.array(g, dtype=float).reshape(w.shape)

    w = as_floats(w, "w").copy()
    F, r, g = evaluate(w)
    residual = length(g + penalty.subgradient(w, g))
    if not math.isfinite(F + residual):
        raise InputError("The objective or its gradient is not finite at the starting point.")
    alpha, passes = max(1.0, 1e-6 * length(w)) / (length(g) or 1.0), 1
    lowest = F
    while True:
        yield Step(w, F, passes, residual)
        trial = move(w, g, alpha)
        s = trial - w
        if not s.any():
            return  # the step is below rounding
        F_new, r_new, g_new = evaluate(trial)
        passes += 1
        predicted = float(np.vdot(g, s)) + r_new - r
        curvature = float(np.vdot(g_new - g, s))
        # Near the optimum, rounding hides the change in F but the gradients still show it.
        hidden = abs(F_new - lowest) <= 16 * EPS * abs(lowest)
        change = predicted + curvature / 2 if hidden else F_new - F
        if not math.isfinite(F_new + curvature):
            alpha /= 10
        elif change >= ARMIJO * min(predicted, 0):
            alpha *= backtrack(predicted, change)
        else:
            w, F, r, g, lowest = trial, F_new, r_new, g_new, min(lowest, F_new)
            residual = length(g + penalty.subgradient(w, g))
            size = length(s) if norm == 2 else float(np.linalg.norm(s.ravel(), norm))
            alpha = size * size / curvature if curvature > 0 else 2 * alpha


def backtrack(predicted: float, change: float) -> float:
    """How much to shorten a rejected step: to the bottom of the parabola seen, within limits."""
    if not predicted < min(change, 0):
        return 0.5
    return min(0.5, max(0.01, predicted / (2 * (predicted - change))))


def minimise(steps: Iterator[Step], maxEvals: int, tol: float = TOL, verbose: int = 0) -> Result:
    """Run `line_search_steps` until the (proximal) gradient is tol times its first length."""
    tol = check_number("tol", tol)
    target = None

    def judge(step: Step, is_last: bool) -> Reading:
        nonlocal target
        assert step.f is not None and step.residual is not None
        if target is None:
            target = tol * step.residual
        if verbose:
            print(f"{step.passes:6.0f}  f = {step.f:<18.12g}  gradient = {step.residual:.3e}")
        return Reading(step.f, done=step.residual <= target)

    return drive(steps, check_count("maxEvals", maxEvals), judge)
