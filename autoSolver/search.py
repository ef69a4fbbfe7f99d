"""The line search of both Newton methods. It works on the scores, so backtracking never reads X."""

from typing import NamedTuple

from descentcore.arrays import EPS, Array
from descentcore.problem import Data, Problem
from findMin import ARMIJO


class Point(NamedTuple):
    w: Array
    z: Array  # the scores
    f: float
    slopes: Array
    length: float = 1.0  # of the step that led here, as a share of the one proposed


def point_at(problem: Problem, w: Array, z: Array | None = None) -> Point:
    z = problem.data.recall(Data.scores, w) if z is None else z
    loss, slopes = problem.loss.evaluate(z, problem.y)
    return Point(w, z, loss + problem.penalty.value(w), slopes)


def search(
    problem: Problem, at: Point, step: Array, change: Array | None, predicted: float
) -> Point:
    """A better point along `step`, which changes the scores by `change`; `at` if there is none.

    `predicted` is the change in F that first derivatives promise for the whole step. With no
    `change`, the new scores are computed afresh: less exact, but the certificate can reuse them.
    """
    t, new = 1.0, point_at(problem, at.w + step, None if change is None else at.z + change)
    change = new.z - at.z if change is None else change
    while not new.f - at.f <= ARMIJO * t * predicted + 16 * EPS * at.f:
        t /= 2  # no parabola: where a class flips, F rises like a wall
        if t < 1e-20:
            return at._replace(length=0.0)
        new = point_at(problem, at.w + t * step, at.z + t * change)
    # A parabola gives half of what is promised. More means that the curvature is fading, as it
    # does while classes move apart, and that a longer step is better, unless it undoes a zero.
    fading = new.f - at.f < 0.6 * predicted < -1e-12 * at.f
    while fading and 1 <= t < 16 and (problem.is_smooth or new.w[at.w != 0].all()):
        further = point_at(problem, at.w + 2 * t * step, at.z + 2 * t * change)
        if not further.f < new.f:
            break
        new, t = further, 2 * t
    return new._replace(length=t)


class Progress:
    """Notices that F no longer falls by more than rounding."""

    def __init__(self, problem: Problem) -> None:
        self.floor, self.idle, self.steps = EPS**2 * problem.loss.at_zero(problem.y), 0, 0

    def stalled(self, before: Point, after: Point, promised: float) -> bool:
        """`promised` is the fall that the derivatives predicted; F alone may be drifting."""
        falling = min(before.f - after.f, promised) > 64 * EPS * before.f and after.f > self.floor
        self.idle = 0 if falling else self.idle + 1
        self.steps += after.f > 0.8 * before.f  # a fast fall is no sign of trouble
        return self.idle > 3
