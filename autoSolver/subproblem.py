"""Proximal Newton's inner problem: minimise gᵀ(v - w) + ½(v - w)ᵀH(v - w) + Σ_g λ_g ‖v_g‖.

Vectors have a row per group. A first-order method explores which groups are non-zero, and Newton
steps on those supply the digits. Subclasses differ in how they hold H.
"""

from abc import ABC, abstractmethod
from itertools import chain

import numpy as np

from descentcore.arrays import Array, length
from descentcore.hessian import Hessian, Operator

CHEAP = 150  # unknowns up to which a Newton step costs too little to count


def dots(a: Array, b: Array) -> Array:
    return (a * b)[:, 0] if a.shape[1] == 1 else np.einsum("ij,ij->i", a, b)


def norms(v: Array) -> Array:
    return np.abs(v[:, 0]) if v.shape[1] == 1 else np.sqrt(dots(v, v))


class Subproblem(ABC):
    """Holds the iterate v and the smooth part's gradient g there."""

    L: Array  # each group's curvature

    def __init__(
        self, hessian: Hessian, entries: Array, w: Array, g: Array, lammies: Array
    ) -> None:
        self.hessian, self.entries, self.lammies = hessian, entries, lammies
        self.v, self.g, self.gained = w.copy(), g.copy(), 0.0
        self.prepare()

    @abstractmethod
    def prepare(self) -> None:
        """Set L, and whatever holds the `entries` of the Hessian."""

    @abstractmethod
    def times(self, v: Array) -> Array:
        """Hv."""

    @abstractmethod
    def explore(self, target: float) -> None:
        """First-order steps, until the residual is about `target` or Newton would be cheaper."""

    @abstractmethod
    def newton_step(self, on: Array, g: Array, units: Array, bend: Array, tol: float) -> Array:
        """Solve for g on the groups `on` with H + the norms' Hessian, bend (I - unit unitᵀ)."""

    def direct_step(self, solve: Operator, on: Array, g: Array) -> Array:
        """`newton_step`, given a solver for the groups `on`."""
        result, step = np.zeros(g.shape), solve(g[on].ravel())
        v = self.v[on].ravel()
        if g.shape[1] == 1 and len(v) > CHEAP:  # below that, factoring again is quick, and safer
            step = _stopping_at_zero(solve, step, v, np.sign(v) * (self.lammies[on] > 0))
        result[on] = step.reshape(-1, g.shape[1])
        return result

    def minimise(self, tol: float, allowed: float) -> None:
        """Cut `residual` to `tol` times its first value, and `miss` to `allowed`."""
        first = self.residual()

        def target() -> float:
            return min(tol * first, self.residual() / max(1, self.miss() / allowed))

        for _ in range(5):
            self.explore(target())
            if self.residual() > target():
                self.polish(target())
            if self.residual() <= target():
                return

    def residual(self) -> float:
        """How far the gradient is from what the penalty can balance, in units that suit L."""
        sizes = norms(self.v)
        pull = self.lammies / np.where(sizes, sizes, np.inf)
        misses = norms(self.g + pull[:, None] * self.v) - np.where(sizes, 0, self.lammies)
        return length(np.maximum(misses, 0) / np.sqrt(self.L))

    def miss(self) -> float:
        """The most by which a gradient's length exceeds λ, relative to λ."""
        return float((norms(self.g) / self.lammies).max(where=self.lammies > 0, initial=1)) - 1

    def polish(self, target: float) -> bool:
        """One Newton step on the non-zero groups. Returns whether it set some to zero."""
        sizes, lammies = norms(self.v), self.lammies
        on, safe = (sizes > 0) | (lammies == 0), np.where(sizes, sizes, np.inf)
        units = self.v / safe[:, None]
        g = (self.g + lammies[:, None] * units) * on[:, None]
        size = length(norms(g) / np.sqrt(self.L))
        if not size > 0:
            return False
        step = -self.newton_step(on, g, units, lammies / safe, min(0.5, 0.5 * target / size))

        # A group that the step would carry through zero stops there.
        inward = -dots(step, units) * (lammies > 0)
        zero_at = np.where(inward > 0, sizes / inward, np.inf)
        first = float(zero_at.min())
        beyond = (t for t in (1, 0.5, 0.25, 0.1) if t > first)
        for t in chain(beyond, (min(first, 1) / 4**i for i in range(6))):
            move = np.where((zero_at <= t)[:, None], -self.v, t * step)
            product = self.times(move)
            # This form of ‖v + move‖ - ‖v‖ keeps its digits when the move is tiny.
            growth = dots(move, 2 * self.v + move) / (norms(self.v + move) + sizes + 1e-300)
            gain = -np.vdot(move, self.g + product / 2) - lammies @ growth
            if gain > 0:
                self.v += move
                self.g += product
                self.gained += gain
                return t >= first
        return False


def _stopping_at_zero(solve: Operator, step: Array, v: Array, signs: Array) -> Array:
    """Follow v - step, but fix each weight that reaches zero and go on with the rest.

    Fixing a weight is a rank-one change to H⁻¹, so nothing is factored again.
    """
    taken, free = np.zeros(len(v)), np.ones(len(v))
    changes = np.empty((len(v), len(v)))
    for count in range(len(v)):
        zero_at = np.where(step * signs > 0, (v - taken) / step, np.inf)
        j = int(zero_at.argmin())
        if not zero_at[j] < 1:
            return taken + step
        taken += zero_at[j] * step
        column = (solve(np.eye(1, len(v), j)[0]) - changes[:count, j] @ changes[:count]) * free
        taken[j], free[j] = v[j], 0
        if not column[j] > 0:
            break
        step = (1 - zero_at[j]) * (step - column * (step[j] / column[j])) * free
        changes[count] = column / np.sqrt(column[j])
    return taken
