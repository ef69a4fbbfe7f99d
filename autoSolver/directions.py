"""Newton directions by conjugate gradients, preconditioned as well as the work spent justifies.

One rule chooses: build a preconditioner once the products that it would save have cost as much.
That says both when to refresh one and when to climb to a stronger one.
"""

import math
from itertools import islice
from typing import NamedTuple

import numpy as np

from autoSolver.kernels import FastHessian
from autoSolver.preconditioners import ladder
from descentcore.algebra import Operator, conjugate_steps
from descentcore.arrays import Array, dot
from descentcore.losses import Curvature

HEALTHY = 20  # products: about what a whole easy fit takes, so no solve is blamed for fewer
LIFETIME = 3  # the Newton steps that a preconditioner usually serves
LONGEST = 1000  # products in one solve, after which a fresh gradient is worth more
STEP = 2  # products: the gradient and the line search, which a better direction also saves
OVERSAMPLING = 3  # a row is sure to be kept from a third of the mean curvature, or if that is less,
ROWS_PER_UNKNOWN = 10  # from what keeps this many rows for each unknown
WORTH_THINNING = 0.7  # the share of rows kept, above which choosing them costs more than it saves


class Goal(NamedTuple):
    """When a direction is good enough."""

    share: float  # of the residual left, while Newton's method is far from its end
    squares: float  # ‖residual‖² at which the certificate will be content
    last_decrement: float  # below this, an exact step would be the last


class Direction(NamedTuple):
    x: Array  # nearly H⁻¹g
    curvature: Curvature | None  # if x is as good as the certificate needs, the D that it is for
    passes: float
    is_exact: bool = False


class Directions:
    precondition: Operator

    def __init__(self, hessian: FastHessian, is_constant: bool, rng: np.random.Generator) -> None:
        self.rungs, self.is_constant, self.rng = ladder(hessian, is_constant, rng), is_constant, rng
        self.level, self.credit, self.budget = 0, 0.0, 0.0
        self.is_needed = hessian.data.is_sparse  # thinning, for which a solve must be long enough
        self._climb(HEALTHY * (LIFETIME if is_constant else 1), is_first=True)

    def solve(self, hessian: FastHessian, g: Array, goal: Goal) -> Direction:
        rung, is_fresh = self.rungs[self.level], self.credit <= 0
        if rung.is_rough:
            hessian = hessian.single()
        if is_fresh:
            self.precondition = rung.build(hessian)
            self.credit = math.inf if self.is_constant else rung.cost
        passes, self.credit = rung.cost * is_fresh, self.credit - STEP
        is_fresh |= self.is_constant
        if rung.is_exact and is_fresh:
            return Direction(self.precondition(g), hessian.curvature, passes, True)

        share = 1.0
        if rung.is_rough and self.is_needed and not self.is_constant:
            hessian, share = self._thinned(hessian)
        limit = self._worth_of_climbing() if is_fresh else max(HEALTHY, self.credit)
        x, is_final, is_done, products = np.zeros_like(g), False, True, 0
        for iterate in islice(
            conjugate_steps(hessian.times, g, self.precondition), int(limit / share)
        ):
            x, products = iterate.x, products + 1
            is_final = dot(iterate.residual, iterate.residual) <= goal.squares
            may_end = share == 1 and iterate.decrement <= goal.last_decrement
            is_done = is_final or iterate.left <= (1e-6 if may_end else goal.share)
            if is_done:
                break
        self.credit -= products * share
        self.is_needed |= products > LIFETIME
        if is_fresh and not is_done:
            self._climb(limit * (1 if self.is_constant else LIFETIME))
        is_dual = is_final and share == 1
        return Direction(x, hessian.curvature if is_dual else None, passes + products * share)

    def take_care(self, stalled: bool) -> bool:
        """Progress is poor, so climb to the next rung in float64. False if there is none."""
        later = [i for i, rung in enumerate(self.rungs) if i > self.level and not rung.is_rough]
        if not (stalled or self.rungs[self.level].is_rough or self.rungs[self.level].is_exact):
            return True
        if later:
            self._climb(min(self.rungs[i].cost for i in later), rough=False)
        return bool(later)

    def _worth_of_climbing(self) -> float:
        """The products in one solve that show a stronger preconditioner to be cheaper."""
        cost = min((rung.cost for rung in self.rungs[self.level + 1 :]), default=math.inf)
        return min(LONGEST, max(HEALTHY, 1 + cost / (1 if self.is_constant else LIFETIME)))

    def _climb(self, budget: float, is_first: bool = False, rough: bool = True) -> None:
        self.budget = max(self.budget, budget)
        for level, rung in enumerate(self.rungs):
            if level > self.level and rung.cost <= budget and (rough or not rung.is_rough):
                if is_first and not rung.is_first:
                    continue
                self.level, self.credit = level, 0.0

    def _thinned(self, hessian: FastHessian) -> tuple[FastHessian, float]:
        """Examples classed with confidence add almost no curvature, so a few can stand for them."""
        factor = max(OVERSAMPLING, ROWS_PER_UNKNOWN * hessian.size / hessian.data.n / hessian.k)
        chance = np.minimum(1, factor * hessian.importance())
        share = float(chance.mean())
        return (hessian.sample(chance, self.rng), share) if share < WORTH_THINNING else (hessian, 1)
