"""Newton directions by conjugate gradients, preconditioned as well as the work spent justifies.

One rule chooses: build a preconditioner once the products that it would have saved cost as much.
That says both when to refresh one and when to climb to a stronger one.
"""

import math
from typing import NamedTuple

import numpy as np

from autoSolver.kernels import FastHessian
from autoSolver.preconditioners import ladder
from descentcore.algebra import Iterate, Operator, conjugate_steps
from descentcore.arrays import TINY, Array, dot
from descentcore.losses import Curvature

HEALTHY = 30  # products: about what a whole easy fit takes, so no solve is blamed for fewer
LIFETIME = 3  # the Newton steps that a preconditioner usually serves
LONGEST = 1000  # products in one solve, after which a fresh gradient is worth more
STEP = 2  # products: the gradient and the line search, which a better direction also saves
OVERSAMPLING = 3  # a row is sure to be kept from a third of the mean curvature
WORTH_THINNING = 0.7  # the share of rows kept, above which choosing them costs more than it saves
LEAST = 2
FIN = 1
FIRST = 10


class Goal(NamedTuple):
    """When a direction is good enough."""

    left: float  # the share of the residual that may be left, far from the optimum
    squares: float  # ‖residual‖² at which the certificate will be content
    last_decrement: float  # below this, an exact step would be the last


class Direction(NamedTuple):
    x: Array  # nearly H⁻¹g
    passes: float
    curvature: Curvature | None  # if x is as good as the certificate needs, the D that it is for


class Directions:
    """Solves with one Hessian after another, which `is_constant` for least squares."""

    precondition: Operator

    def __init__(self, hessian: FastHessian, is_constant: bool, rng: np.random.Generator) -> None:
        self.is_constant, self.rng = is_constant, rng
        self.lifetime = 1 if is_constant else LIFETIME
        rungs = ladder(hessian, is_constant, rng)
        self.budget = float(FIRST * (LIFETIME if is_constant else 1))
        first = max(i for i, r in enumerate(rungs) if i == 0 or (r.is_first and r.cost <= self.budget))
        self.rung, *self.above = rungs[first:]
        self.credit = 0.0  # the products that may yet be wasted before a refresh
        self.fresh_rate = math.inf  # the digits that a product gained when it was fresh
        self.products = 0  # in the last solve

    def solve(self, hessian: FastHessian, g: Array, goal: Goal) -> Direction:
        rung, passes, is_fresh = self.rung, 0.0, self.is_constant
        if rung.is_rough:
            hessian = hessian.single()
        if self.credit <= 0:
            self.precondition, passes, is_fresh = rung.build(hessian), rung.cost, True
            self.credit = math.inf if self.is_constant else rung.cost
        self.credit -= STEP
        if rung.is_exact and is_fresh:
            self.fresh_rate = math.inf
            return Direction(self.precondition(g), passes, hessian.curvature)

        share = 1.0
        if rung.is_rough and self.products > LIFETIME and not self.is_constant:
            hessian, share = self._thinned(hessian)
        limit = self._worth_of_climbing() if is_fresh else max(HEALTHY, self.credit)
        found, products, is_final = Iterate(np.zeros_like(g), g, 0.0, 0.0), 0, False
        for found in conjugate_steps(hessian.times, g, self.precondition):
            products += 1
            is_final = dot(found.residual, found.residual) <= goal.squares
            # Solving on is worth it where that may end the fit, or costs less than another step.
            may_end = share == 1 and found.decrement <= goal.last_decrement
            eager = limit if self.is_constant else (HEALTHY * FIN if may_end else LEAST)
            if is_final or products * share >= limit or (found.left <= goal.left and products >= eager):
                break

        rate = -math.log(min(found.left, 1) + TINY) / max(products, 1)
        if is_fresh:
            self.fresh_rate = rate
        elif rate < self.fresh_rate:
            self.credit -= products * share * (1 - rate / self.fresh_rate)
        if not is_final and (found.left > goal.left or self.is_constant):
            self.credit = self.credit if is_fresh else 0.0
            if is_fresh:
                self._climb(products * share * self.lifetime)
        self.products = products
        curvature = hessian.curvature if is_final and share == 1 else None
        return Direction(found.x, passes + products * share, curvature)

    def take_care(self, stalled: bool) -> bool:
        """Progress is poor, so climb to a rung with less rounding. False if there is none."""
        if not (stalled or self.rung.is_rough or self.rung.is_exact):
            return True  # its solves were accurate, so the problem is just hard
        self.above = [rung for rung in self.above if not rung.is_rough]
        return bool(self.above) and self._climb(min(rung.cost for rung in self.above))

    def _worth_of_climbing(self) -> float:
        """The products in one solve that show a stronger preconditioner to be cheaper."""
        cost = min((rung.cost for rung in self.above), default=math.inf)
        return min(LONGEST, max(HEALTHY, cost / self.lifetime))

    def _climb(self, budget: float) -> bool:
        """Move to the strongest rung that costs no more than this."""
        self.budget = max(self.budget, budget)
        affordable = [i for i, rung in enumerate(self.above) if rung.cost <= budget]
        if affordable:
            self.rung, *self.above = self.above[affordable[-1] :]
            self.credit = 0.0
        return bool(affordable)

    def _thinned(self, hessian: FastHessian) -> tuple[FastHessian, float]:
        """Examples classed with confidence add almost no curvature, so a few can stand for them."""
        chance = np.minimum(1, OVERSAMPLING * hessian.importance())
        share = float(chance.mean())
        return (hessian.sample(chance, self.rng), share) if share < WORTH_THINNING else (hessian, 1)
