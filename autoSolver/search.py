"""What keeps both Newton methods safe: a line search, and damping after a step that was cut.

The search works on the scores, so backtracking reads X once.
"""

from typing import NamedTuple

import numpy as np

from descentcore.arrays import EPS, Array, length
from descentcore.losses import Curvature
from descentcore.problem import Problem
from findMin import ARMIJO

F_ROUNDING = 16 * EPS  # a relative change in F that means nothing
LEAST_FALL = 4 * F_ROUNDING  # so that rises which the search forgives cannot feed further falls
SHORTEST, LONGEST = 1e-20, 16  # steps, as multiples of the one proposed
FADING = 0.6  # a parabola gives half the fall that is promised, so this much is a flatter curve
MEASURABLE = 1e-12  # the relative fall below which that share is only rounding
MOST_LENIENCE = 0.3  # a wrongly classed example then asks its score to move by 1/0.3 at most
RISE, FALL = 4, 1.4  # of damping, after a cut step and after a whole one. A quick fall brings cuts
DAMPING_SHARE = 10_000  # damping ends when it outweighs the promised fall by this factor
FAST_FALL = 0.8  # a step that leaves less of F than this is no sign of trouble
IDLE_STEPS = 3  # in a row, that may gain nothing in F: they still sharpen the gradient


class Point(NamedTuple):
    w: Array
    z: Array  # the scores
    f: float
    penalty: float  # its share of f
    slopes: Array
    length: float = 1.0  # of the step that led here, as a share of the one proposed
    damping: float = 0.0  # for the next step


def point_at(problem: Problem, w: Array, z: Array | None = None) -> Point:
    z = problem.data.recall(problem.data.scores, w) if z is None else z
    loss, slopes = problem.loss.evaluate(z, problem.y)
    penalty = problem.penalty.value(w)
    return Point(w, z, loss + penalty, penalty, slopes)


def search(
    problem: Problem, at: Point, step: Array, change: Array | None, predicted: float
) -> Point:
    """A better point along `step`, which changes the scores by `change`; `at` if there is none.

    `predicted` is the change in F that first derivatives promise for the whole step. With no
    `change`, the new scores are computed afresh: less exact, but the certificate can reuse them.
    """

    def moved(t: float) -> Point:
        nonlocal change
        if change is None:  # a difference of scores would hold their rounding, which t multiplies
            change = problem.data.scores(step)
        z = t * change  # one new array, where a sum would make two
        z += at.z
        return point_at(problem, at.w + t * step, z)

    t, new = 1.0, point_at(problem, at.w + step) if change is None else moved(1.0)
    while not new.f - at.f <= ARMIJO * t * predicted + F_ROUNDING * at.f:
        t /= 2  # no parabola: where a class flips, F rises like a wall
        if t < SHORTEST:
            return at._replace(length=0.0, damping=RISE * at.damping)
        new = moved(t)
    # Curvature fades while classes move apart. Go further then, unless that undoes a zero.
    fading = new.f - at.f < FADING * predicted < -MEASURABLE * at.f
    while fading and 1 <= t < LONGEST and (problem.is_smooth or new.w[at.w != 0].all()):
        further = moved(2 * t)
        if not further.f < new.f:
            break
        new, t = further, 2 * t
    if t < 1:
        damping = max(RISE * at.damping, at.f - new.f)
    else:
        damping = at.damping / FALL if at.damping < -DAMPING_SHARE * predicted else 0.0
    return new._replace(length=t, damping=damping)


def damped_curvature(problem: Problem, at: Point, lenience: float) -> Curvature:
    """The loss's curvature, and about that of a log barrier whose weights add up to `at.damping`.

    An example classed with confidence has no curvature, so Newton's step for it has no bound. If
    it is wrong, curvature taken nearer to the right answer, by `lenience`, gives it one. If it is
    right, the barrier is a trust region: a margin moves in proportion to its size.
    """
    loss, slopes = problem.loss, at.slopes * (1 - min(lenience, MOST_LENIENCE))
    if at.damping:
        margins = at.z if at.z.ndim == 1 else at.z - at.z.max(axis=1, keepdims=True)
        softened = loss.evaluate(2 * np.copysign(np.log1p(np.abs(margins)), margins), problem.y)[1]
        slopes = slopes + min(at.damping / at.z.size, 1) * (softened - slopes)
    return loss.second_derivative(slopes, problem.y)


class Progress:
    """Notices that F no longer falls by more than rounding."""

    def __init__(self, problem: Problem) -> None:
        self.data, self.floor = problem.data, EPS**2 * problem.loss.at_zero(problem.y)
        self.idle = self.steps = 0

    def stalled(self, before: Point, after: Point, promised: float) -> bool:
        """`promised` is the fall that the derivatives predicted; F alone may be drifting."""
        fall, data = min(before.f - after.f, promised), self.data
        # Where large terms cancel in the scores, w cannot hold the gains that F seems to make.
        blur = EPS * data.terms(after.w) * length(after.slopes) / data.n**0.5
        falling = fall > LEAST_FALL * before.f + blur and after.f > self.floor
        self.idle = 0 if falling else self.idle + 1
        self.steps += after.f > FAST_FALL * before.f
        return self.idle > IDLE_STEPS
