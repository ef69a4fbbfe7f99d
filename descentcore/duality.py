"""The duality gap: a proof of how far w is from optimal, whichever solver found it.

For any θ, a number per score, and v = Xᵀθ, weak duality gives

    F(w) - F* ≤ [loss(Xw) + loss*(θ) - θᵀXw] + [r(w) + r*(-v) + vᵀw].

Both brackets vanish at the optimum when θ holds the loss's slopes. Elsewhere θ must be adjusted
to keep r* finite: it sums to zero with a bias, and Xᵀθ = 0 with no penalty.

v is known only up to rounding, and that doubt is paid for in one of two ways. The penalty pays
if v is taken at its worst. Where the penalty is too weak for that, the loss pays: some θ close by
has exactly the v that is wanted, and the Hessian says how close.
"""

import math
from collections.abc import Iterator

import numpy as np

from descentcore.algebra import damped_solver
from descentcore.arrays import EPS, Array, diagonal_of, length, per_row
from descentcore.hessian import DIRECT_LIMIT, Hessian
from descentcore.losses import Squares
from descentcore.problem import Problem

MARGIN = 1e-3  # an error below this share of the gap that is wanted is not worth more work
TROUBLING = 0.5  # and rounding that may cost this share of it can stand in a certificate's way
CHEAP_MATRIX = 500  # weights for which even an SVD takes only a moment
REFINEMENTS = 3  # of a Newton step; the later ones remove the first one's rounding
SUMMING = 32 * EPS  # the relative rounding in F and in the brackets' sums


def certify(
    problem: Problem, w: Array, theta: Array | None = None, tol: float = 0.0
) -> tuple[float, float]:
    """F(w) and a bound on F(w) - F*, which is tightened only while it is above tol F.

    `theta` is a dual point to try in place of the slopes.
    """
    point = Primal(problem, w, tol)
    if not math.isfinite(point.f):
        return point.f, math.inf
    gap = point.plain_gap
    if gap <= tol * EPS * problem.loss.at_zero(problem.y):  # a perfect fit
        return point.f, gap
    for bound in point.bounds(point.slopes if theta is None else theta):
        gap = min(gap, bound)  # in this order, a NaN is ignored
        if gap <= point.wanted:
            break
    return point.f, float(gap)


class Primal:
    """w on centred data, with its scores and objective."""

    def __init__(self, problem: Problem, w: Array, tol: float) -> None:
        self.data = data = problem.data.centred
        self.problem, self.w = problem.on(data), data.shift_bias(w, +1)
        terms = problem.data.terms(w)
        self._evaluate(data.recall(data.scores, self.w), EPS * terms)
        if self.blur > MARGIN * tol * self.f:
            z = problem.data.precise_scores(w)
            self._evaluate(z, float(np.finfo(np.longdouble).eps) * terms + EPS * length(z))
        self.plain_gap = self.f + self.blur  # as F* ≥ 0
        self.wanted = max(tol * self.f, self.blur, SUMMING * self.f)

    def _evaluate(self, z: Array, error: float) -> None:
        self.z, (self.loss, self.slopes) = z, self.problem.loss.evaluate(z, self.problem.y)
        self.f, size = self.loss + self.problem.penalty.value(self.w), length(self.slopes)
        curvature = 1.0 if isinstance(self.problem.loss, Squares) else min(0.5, 2 * size)
        # What an error of this length can do to the gap's root and, spread over the rows, to F.
        self.slip = curvature**0.5 * error
        self.blur = 2 * size * error / self.data.n**0.5 + self.slip**2

    def bounds(self, theta: Array) -> Iterator[float]:
        """Bounds on F - F*, the cheapest first."""
        problem, data, lammy = self.problem, self.data, self.problem.lammy
        if not lammy:
            yield self._by_loss(theta, np.arange(len(self.w)), problem.lammies)
            return
        if theta is not self.slopes:
            theta = problem.loss.feasible(theta, problem.y)
        if data.bias and np.abs(theta.sum(axis=0)).max() > data.noise[-1] * length(theta):
            theta = problem.loss.feasible(_balanced(problem, theta), problem.y)
        v = data.recall(data.gradient, theta)
        noise = per_row(data.noise, v) * length(theta)
        yield self._by_penalty(theta, v, noise)

        cost = self._cost_of_rounding(v, noise)
        if not cost.max() > TROUBLING * self.wanted:
            return  # a better w would get its certificate without more, or θ is NaN
        dear = np.flatnonzero(cost > MARGIN * self.wanted)
        everything = np.arange(len(v))
        if not problem.is_smooth and self._gap(theta, v, noise, everything, self.w) > self.wanted:
            return  # rounding is not what is wrong
        held = self._dearest(dear, cost, DIRECT_LIMIT)
        yield self._by_loss(theta, held, problem.lammies[held] * problem.is_smooth)
        if problem.is_smooth:  # a tiny ridge hides the break that marks dependent columns
            yield self._by_loss(theta, held, 0 * problem.lammies[held])
        most = DIRECT_LIMIT if self.w.size < DIRECT_LIMIT else CHEAP_MATRIX
        more = self._dearest(np.arange(data.d), data.noise, most)
        if len(more) > len(held):
            yield self._by_loss(theta, more, problem.lammies[more] * problem.is_smooth)

    def _cost_of_rounding(self, v: Array, noise: Array) -> Array:
        """For each column, about what the penalty would pay if all had its rounding."""
        problem, lammy, each = self.problem, self.problem.lammy, noise.ravel()
        if problem.is_smooth:
            return (each**2 * v.size / lammy)[: self.data.d]
        worst = v + np.copysign(noise, v)
        misses = (worst + problem.penalty.subgradient(self.w, worst)).reshape(len(v), -1)
        cost = each * np.abs(self.w).sum() + (each / lammy) ** 2 * self.f
        return (cost * misses.any(axis=1))[: self.data.d]

    def _dearest(self, columns: Array, cost: Array, weights: int) -> Array:
        """The rows of w for the dearest of these columns and the bias, up to so many weights."""
        room = max(1, weights * len(self.w) // self.w.size - 1)
        chosen = np.sort(columns[np.argsort(-cost[columns])][:room])
        return np.append(chosen, np.arange(self.data.d, len(self.w)))

    def _by_loss(self, theta: Array, held: Array, ridge: Array) -> float:
        """The bound in which the loss pays for the rounding in the rows `held` of v."""
        problem, data, w = self.problem, self.data, self.w.copy()
        loss, y, columns = problem.loss, problem.y, data.columns(held[held < data.d])
        if not isinstance(loss, Squares):  # too small to matter, but they would weaken H
            theta = np.where(np.abs(theta) < SUMMING * self.f / theta.size, 0, theta)
        theta = loss.feasible(theta, y)
        curvature = loss.second_derivative(theta, y)
        solve = Hessian(columns, curvature, ridge).solver()
        for _ in range(REFINEMENTS if problem.is_smooth else 0):
            miss = columns.gradient(theta) + problem.lammies[held] * w[held]
            if (np.abs(miss) <= per_row(columns.noise, miss) * length(theta)).all():
                break
            step = solve(miss)
            theta, w[held] = theta - curvature.times(columns.scores(step)), w[held] - step
        theta = loss.feasible(theta, y)
        v = data.gradient(theta)
        noise = np.broadcast_to(per_row(data.noise, v) * length(theta), v.shape)
        # The penalty may well be able to pay for this better θ.
        by_penalty = self._by_penalty(theta, v, noise) if problem.lammy else math.inf
        reach = solve.reach(2 * noise[held])  # the miss that is forgiven, and the rounding in it
        if len(held) < len(v):  # moving θ moves the other rows too
            noise = noise.copy()
            others = np.setdiff1d(np.arange(len(v)), held)
            noise[others] += reach * np.sqrt(Hessian(data, curvature).diagonal()[others])
        gap = self._gap(theta, v, noise, held, w)
        if problem.lammy:
            gap += self._flat_fall(solve.dependent, held, noise)
        return min(by_penalty, (gap**0.5 + reach / 2**0.5) ** 2)

    def _by_penalty(self, theta: Array, v: Array, noise: Array) -> float:
        """The bound in which the penalty pays for all the rounding."""
        return self._gap(theta, v, noise, np.arange(self.data.d, len(v)), self.w)

    def _flat_fall(self, dependent: Array, held: Array, noise: Array) -> float:
        """What r may yet fall by where the loss is flat, and so cannot pay."""
        w, penalty, flat = self.w, self.problem.penalty, np.zeros(self.w.shape, bool)
        flat[held] = dependent.reshape(w[held].shape)
        fall = min(2 * noise[flat].max(initial=0) * np.abs(w[flat]).sum(), penalty.value(w * flat))
        if w.ndim == 2:  # softmax ignores a shift of all classes alike
            shifted = (w - centre(w, axis=1, keepdims=True) for centre in (np.mean, np.median))
            fall += max(0.0, penalty.value(w) - min(map(penalty.value, shifted)))
        return fall

    def _gap(self, theta: Array, v: Array, noise: Array, held: Array, goal: Array) -> float:
        """The two brackets with v at its worst, except that rounding is forgiven in rows `held`.

        There v is wanted as it would be at an optimal `goal`. The bias's row needs no other
        payment: a single column is perfectly conditioned.
        """
        problem = self.problem
        ideal = -problem.penalty.subgradient(goal, v)
        miss = v - ideal
        worst = v + np.copysign(noise, miss if problem.is_smooth else v)
        worst[held] = np.where(np.abs(miss) <= noise, ideal, worst)[held]
        scale, gap = problem.penalty.gap(self.w, worst)
        if not problem.is_smooth:  # the worst v for the scale is the best for vᵀw
            doubt = np.abs(self.w * noise)
            gap += 2 * (doubt.sum() - doubt[held].sum())
        if scale < 1 or theta is not self.slopes:
            gap += problem.loss.gap(self.z, problem.y, self.loss, scale * theta)
        return (max(gap, 0.0) ** 0.5 + self.slip) ** 2 + self.blur + SUMMING * self.f


def _balanced(problem: Problem, theta: Array) -> Array:
    """The slopes that a Newton step on the bias alone predicts, which sum to zero."""
    curvature = problem.loss.second_derivative(theta, problem.y)
    if curvature.P is None:
        return theta - curvature.diagonal * (theta.sum() / (curvature.diagonal.sum() or 1.0))
    H = -curvature.P.T @ curvature.P
    diagonal_of(H)[:] = curvature.diagonal.sum(axis=0)
    shift = damped_solver(H)(theta.sum(axis=0))
    return theta - curvature.times(np.zeros_like(theta) + shift)


def dual_value(problem: Problem, w: Array, theta: Array) -> float:
    """Nearly F, without reading X, if w = -Xᵀθ/λ is nearly optimal."""
    at_zero = problem.loss.at_zero(problem.y)
    conjugate = problem.loss.gap(0 * theta, problem.y, at_zero, theta) - at_zero
    return -conjugate - problem.penalty.value(w)
