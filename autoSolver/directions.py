"""Newton directions by conjugate gradients, preconditioned as well as the work spent justifies.

One rule chooses: build a preconditioner once the products that it would have saved cost as much.
That says both when to refresh one and when to climb to a stronger one.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from autoSolver.kernels import FastHessian
from autoSolver.preconditioners import ladder
from descentcore.algebra import Iterate, Operator, conjugate_steps
from descentcore.arrays import TINY, Array, dot
from descentcore.losses import Curvature

HEALTHY = 30  # products: about what a whole easy fit takes, so no solve is blamed for fewer
FORCING = 0.1  # tighter solves cost more than the steps that they save, and looser ones too
LIFETIME = 3  # the Newton steps that a preconditioner usually serves
LONGEST = 5000  # products in one solve, after which a fresh gradient is worth more
LONGEST_PROOF = 1000  # and in one that goes on only for the certificate's sake
STEP = 2  # products: the gradient and the line search, which a better direction also saves
NEARLY = 20  # times a negligible decrement; a step by the last matrix cuts it by more than that
ROUGH_FLOOR, FLOOR = 1e-4, 1e-14  # the residuals that one solve can reach in float32 and float64
OVERSAMPLING = 3  # a row is sure to be kept from a third of the mean curvature,
ROWS_PER_FEATURE = 10  # or from less if that keeps fewer rows than this: each then tells on H
WORTH_THINNING = 0.7  # the share of rows kept, above which choosing them costs more than it saves


class Goal(NamedTuple):
    """When a direction is good enough."""

    excess: Callable[[Iterate], float]  # its residual, over the most that the certificate allows
    f: float  # F: a model that promises more has left the loss behind
    negligible: float = 0.0  # a decrement below which only the proof is lacking, so solve on


class Direction(NamedTuple):
    x: Array  # nearly H⁻¹g
    passes: float
    curvature: Curvature | None  # if x is as good as the certificate needs, the D that it is for


class Directions:
    """Solves with one Hessian after another, which `is_constant` for least squares."""

    precondition: Operator

    def __init__(self, hessian: FastHessian, is_constant: bool) -> None:
        self.is_constant = is_constant
        self.lifetime = 1 if is_constant else LIFETIME
        rungs = ladder(hessian, is_constant)
        # What the first one may cost: the cheapest matrix is worth the work of a whole fit.
        cheapest = min((rung.cost for rung in rungs[1:] if rung.is_first), default=0.0)
        self.budget = max(HEALTHY / self.lifetime, min(cheapest, HEALTHY))
        first = [i for i, rung in enumerate(rungs) if rung.is_first and rung.cost <= self.budget]
        self.rung, *self.above = rungs[first[-1] :]
        self.credit = 0.0  # the products that may yet be wasted before a refresh
        self.fresh_rate = math.inf  # how fast the residual fell when it was fresh
        self.products = 0  # in the last solve
        self.inverted: Curvature | None = None  # if the last solve was direct, its D

    def again(self, g: Array, goal: Goal) -> Direction | None:
        """So near the end that only the proof is lacking, the last matrix serves as it is."""
        curvature, self.inverted = self.inverted, None
        if curvature is None:
            return None
        x = self.precondition(g)
        return Direction(x, 0.0, curvature) if dot(g, x) < NEARLY * goal.negligible else None

    def solve(self, hessian: FastHessian, g: Array, goal: Goal, most: float) -> Direction:
        """`most` is the products after which the caller has a better way."""
        rung, passes, is_fresh = self.rung, 0.0, self.is_constant
        if rung.is_rough:
            hessian = hessian.single()
        else:
            hessian.data.forget_single()
        if self.credit <= 0:
            self.precondition = np.positive  # the old one makes room
            self.precondition, passes, is_fresh = rung.build(hessian), rung.cost, True
            self.credit = math.inf if self.is_constant else rung.cost
        self.credit -= STEP
        if rung.is_exact and is_fresh:
            self.fresh_rate, self.inverted = math.inf, hessian.curvature
            return Direction(self.precondition(g), passes, hessian.curvature)

        share = 1.0  # of the rows, and so of a product's cost
        if rung.is_rough and self.products > STEP and not self.is_constant:
            hessian, share = self._thinned(hessian)
        if share < 1:  # its solution cannot be the last, however exact
            goal = goal._replace(negligible=0.0)
        limit = self._worth_of_climbing() if is_fresh else max(HEALTHY, self.credit)
        found, is_enough = self._iterate(hessian, g, goal, min(limit, most) / share)
        spent = self.products * share

        rate = -math.log(min(found.left, 1) + TINY) / max(self.products, 1)
        if is_fresh:
            self.fresh_rate = rate
        elif rate < self.fresh_rate:
            self.credit -= spent * (1 - rate / self.fresh_rate)
        if not is_enough and is_fresh:
            self._climb(spent * self.lifetime)
        elif not is_enough:
            self.credit = 0.0
        is_final = share == 1 and goal.excess(found) <= 1
        return Direction(found.x, passes + spent, hessian.curvature if is_final else None)

    def _iterate(
        self, hessian: FastHessian, g: Array, goal: Goal, limit: float
    ) -> tuple[Iterate, bool]:
        """The last iterate, and whether it is good enough or has only met the limit."""
        found, self.products = Iterate(np.zeros_like(g), g, 1.0, 0.0, 0.0), 0
        floor, halfway = ROUGH_FLOOR if self.rung.is_rough else FLOOR, goal.excess(found) ** 0.5
        for found in conjugate_steps(hessian.times, g, self.precondition):
            self.products += 1
            excess = goal.excess(found)
            if excess <= 1 or found.left <= floor:
                break
            # Nash and Sofer's test. The residual would mislead, as stiff directions fill it.
            is_enough = self.products * found.growth <= FORCING or found.decrement > goal.f
            is_for_proof = found.decrement < goal.negligible and self.products < LONGEST_PROOF
            if is_enough and not (is_for_proof or self.is_constant):
                break
            # Past half of its digits, finishing costs less than starting again.
            if self.products >= (2 * limit if excess < halfway else limit):
                return found, False
        return found, True

    def take_care(self, stalled: bool) -> bool:
        """Progress is poor, so climb to a rung with less rounding. False if it is hopeless."""
        if not (stalled or self.rung.is_rough or self.rung.is_exact):
            return True  # its solves were accurate, so the problem is just hard
        self.above = [rung for rung in self.above if not rung.is_rough]
        if self.above:
            self._climb(min(rung.cost for rung in self.above))
            return True
        return not (stalled or (self.is_constant and self.rung.is_exact))

    def _worth_of_climbing(self) -> float:
        """The products in one solve that show a stronger preconditioner to be cheaper."""
        cost = min((rung.cost for rung in self.above), default=math.inf)
        direct = min((rung.cost for rung in self.above if rung.is_exact), default=math.inf)
        return min(LONGEST, direct + STEP, max(HEALTHY, cost / self.lifetime))

    def _climb(self, budget: float) -> None:
        """Move to the strongest rung that costs no more than this."""
        affordable = [i for i, rung in enumerate(self.above) if rung.cost <= budget]
        if affordable:
            self.rung, *self.above = self.above[affordable[-1] :]
            self.credit = 0.0

    def _thinned(self, hessian: FastHessian) -> tuple[FastHessian, float]:
        """Examples classed with confidence add almost no curvature, so a few can stand for them."""
        factor = max(OVERSAMPLING, ROWS_PER_FEATURE * hessian.shape[0] / hessian.data.n)
        chance = np.minimum(1, factor * hessian.importance())
        share = float(chance.mean())
        return (hessian.sample(chance), share) if share < WORTH_THINNING else (hessian, 1)
