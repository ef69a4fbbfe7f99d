"""When to stop on a bare function, which has no certificate.

The test uses only what is seen near the current w, so a bad start cannot make it easier, and only
ratios of lengths, so the units of f do not matter. With L the curvature across a short trial step:

    distance = ‖gradient‖ / L   how far away the minimum seems
    depth    = √(|F| / L)       how far w must move to change F by its own size
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.linalg.blas import dnrm2

from descentcore.arrays import EPS, Array
from descentcore.checks import check_count, check_number
from descentcore.driver import Reading, Result, Secant, Step, drive

TOL = 1e-8
ROUNDING = 16 * EPS  # the share of a computed number that may be rounding
SUM_ROUNDING = 1e3 * EPS  # the same for F, which may be a million terms added one by one
LONGEST_PROBE = 1e-2  # of w: a longer step may have measured the curvature of somewhere else
SHORTEST_PROBE = 1e3 * EPS  # of w: a shorter one measures rounding, or a kink
BEND_SLACK = 0.5  # passes an exponential that grows some thirtyfold across the step, and no more
MARGIN = 100  # along a valley the minimum may be further than `depth`: by √(condition number)
NEAR_ZERO = 1e-4  # a minimum at w = 0 has no size of its own, so a smaller w counts as this


def minimise(steps: Iterator[Step], maxEvals: int, tol: float = TOL, verbose: int = 0) -> Result:
    """Run `line_search_steps` until w is within about tol of a minimum, or for maxEvals calls."""
    tol = check_number("tol", tol)
    least_size, L = None, 0.0

    def judge(step: Step, is_last: bool) -> Reading:
        nonlocal least_size, L
        assert step.f is not None and step.residual is not None
        if verbose:
            print(f"{step.passes:6.0f}  f = {step.f:<18.12g}  gradient = {step.residual:.3e}")
        size = safe_length(step.w)
        if least_size is None:
            least_size = NEAR_ZERO * min(size, 1.0)
        size = max(size, least_size)
        if step.secant is not None:
            reach = safe_length(step.secant.s)
            if reach > LONGEST_PROBE * max(size, NEAR_ZERO):
                L = 0.0
            elif reach > SHORTEST_PROBE * size:
                L = revised_curvature(L, step.f, step.w, step.secant)
        done = step.residual == 0 or (
            0 < L < math.inf and is_minimum(step.f, step.residual, L, size, tol)
        )
        return Reading(step.f, done)

    return drive(steps, check_count("maxEvals", maxEvals), judge)


def is_minimum(F: float, gradient: float, L: float, size: float, tol: float) -> bool:
    distance, depth = gradient / L, math.sqrt(abs(F) / L)
    if distance <= ROUNDING * (size + depth):
        return True  # the gradient is all rounding
    # The floor of a narrow valley also seems near, so F must be all but settled, or all but zero.
    return distance <= tol * size and (distance <= tol * depth or MARGIN * depth <= tol * size)


def revised_curvature(L: float, F: float, w: Array, secant: Secant) -> float:
    """A short step's curvature if F bent like a parabola; 0 if it met a wall, or fell off one."""
    s, y, bend = secant
    seen, expected = local_curvature(w, s, y), float(np.vdot(s, y)) / 2
    miss = abs(bend - expected)
    if miss <= BEND_SLACK * expected + SUM_ROUNDING * abs(F):
        return seen
    return min(L, seen) if miss <= noise(F, w, seen) else 0.0  # noise may hide the bend


def is_rounding(F: float, lowest: float, w: Array, s: Array, y: Array) -> bool:
    """Whether F, reached by the step s, differs from the lowest seen only by rounding."""
    return abs(F - lowest) <= noise(lowest, w, local_curvature(w, s, y)) < math.inf


def noise(F: float, w: Array, L: float) -> float:
    """The rounding in F: its own, and that of terms as large as L‖w‖² that cancel within it."""
    return SUM_ROUNDING * abs(F) + ROUNDING * L * float(np.vdot(w, w))


def local_curvature(w: Array, s: Array, y: Array) -> float:
    """The second derivative, given that the step s changed the gradient by y; 0 if not convex.

    Each weight counts by its size, so that a tiny, stiff one does not speak for the rest.
    """
    sizes, curvature = np.abs(w) + np.abs(s), float(np.vdot(s, y))
    if not 0 < curvature < math.inf:
        return 0.0
    rise = float(np.vdot(np.abs(y), sizes)) / safe_length(sizes)
    return rise / curvature * rise


def safe_length(v: Array) -> float:
    """The Euclidean norm, even of a gradient whose square would overflow, as at a bad start."""
    return dnrm2(v.ravel())
