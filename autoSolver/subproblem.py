"""Proximal Newton's inner problem: minimise gᵀ(v - w) + ½(v - w)ᵀH(v - w) + Σ_g λ_g ‖v_g‖.

A first-order method explores which groups are non-zero, and Newton steps on those supply the
digits. Subclasses differ in how they hold H.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from autoSolver.groups import Groups
from descentcore.arrays import TINY, Array, length
from descentcore.data import Data
from descentcore.losses import Curvature

FINAL_GAP = 8e-7  # just under the default tol; a stricter one takes further steps
MOST_ROUNDS = 30  # of exploring and polishing; the next outer step carries on from there
HALVINGS = 0.5 ** np.arange(3)  # the sizes tried for a step that carries groups through zero
BACKTRACKS = 0.25 ** np.arange(6)  # and for one that does not, as the norms' curvature changes
MOST_COLUMNS = 0.8  # copying a larger share of dense columns costs more than reading them all
FLAT = 1e-300  # a curvature that stands for none, and can be divided by


class Goal(NamedTuple):
    """When an inner problem is solved well enough."""

    cut: float  # the residual falls to this share of its first value
    miss: float = np.inf  # and no gradient is longer than λ by more than this share,
    small_gain: float = np.inf  # unless the step gains more than this, and so cannot be the last

    def is_met(self, cut: float, miss: float, gained: float) -> bool:
        return cut <= self.cut and (miss <= self.miss or gained > self.small_gain)


class Selection(NamedTuple):
    """Data with the columns that some entries use, and the entries' places in its w.ravel()."""

    data: Data
    entries: Array

    @classmethod
    def of(cls, data: Data, entries: Array, k: int) -> "Selection":
        features, classes = np.divmod(entries, k)
        used = np.bincount(features).nonzero()[0]
        if not data.is_sparse and len(used) > MOST_COLUMNS * data.d:
            return cls(data, entries)
        return cls(data.columns(used[used < data.d]), used.searchsorted(features) * k + classes)

    def scores(self, v: Array, curvature: Curvature) -> Array:
        w = np.zeros((self.data.d + self.data.bias, *curvature.diagonal.shape[1:]), v.dtype)
        w.ravel()[self.entries] = v
        return self.data.scores(w)


class Subproblem(ABC):
    """Holds the iterate v, the smooth part's gradient g there, and H's diagonal."""

    def __init__(self, groups: Groups, v: Array, g: Array, diagonal: Array) -> None:
        self.groups, self.v, self.g = groups, v.copy(), g.copy()
        self.diagonal = diagonal + FLAT
        self.work = 0.0  # in entries read

    @abstractmethod
    def times(self, v: Array) -> Array:
        """Hv."""

    @abstractmethod
    def explore(self, target: float) -> bool:
        """First-order steps, while Newton's would cost more. Returns whether they met `target`."""

    @abstractmethod
    def newton_moves(self, on: Array, g: Array, target: float) -> Iterator[Array]:
        """Moves to try, along a step that cancels the gradient g on the groups that are `on`."""

    def minimise(self, goal: Goal) -> None:
        start, g = self.v.copy(), self.g.copy()
        first = residual = self.residual() + TINY
        target, gained = goal.cut * first, first**2
        for _ in range(MOST_ROUNDS):
            if gained <= goal.small_gain and (miss := self.miss()) > goal.miss:
                target = min(target, residual * goal.miss / miss)
            if residual <= target:
                return
            is_met = self.explore(target)
            if not (is_met or self.polish(target)):
                return
            move = self.v - start
            gained = -float(move @ (g + self.g)) / 2 - self.groups.growth(start, move)
            if is_met and gained > goal.small_gain:
                return
            target, residual = goal.cut * first, self.residual()

    def residual(self) -> float:
        """The length of the part of the gradient that the penalty cannot balance."""
        groups, g = self.groups, self.g
        sizes, pulls = groups.norms(self.v), groups.norms(g)
        # A zero group's penalty takes up to λ off its gradient. Any other's pulls it inwards.
        held = np.minimum(pulls, groups.lammies) / (pulls + TINY) * (sizes == 0)
        inward = groups.spread(groups.lammies) * (self.v / groups.spread(sizes + TINY))
        return length((g - groups.spread(held) * g + inward) / np.sqrt(self.diagonal))

    def miss(self) -> float:
        """The most by which a gradient's length exceeds λ, relative to λ."""
        lammies = self.groups.lammies
        return float((self.groups.norms(self.g) / lammies).max(where=lammies > 0, initial=1)) - 1

    def bend(self) -> Array:
        """The penalty's curvature across the direction of each non-zero group, for each entry."""
        sizes = self.groups.norms(self.v)
        return self.groups.spread(self.groups.lammies / np.where(sizes, sizes, np.inf))

    def polish(self, target: float) -> float:
        """One Newton step on the non-zero groups. Returns what it gained."""
        groups = self.groups
        on = groups.in_use(self.v)
        g = self.g + groups.spread(groups.lammies) * groups.units(self.v)
        if on.any():
            for move in self.newton_moves(on, g, target):
                if gain := self.take(move):
                    return gain
        return 0.0

    def shortened(self, step: Array) -> Iterator[Array]:
        """Ever shorter moves along `step`, in which a group that reaches zero stops there."""
        groups = self.groups
        inward = -groups.sums(step * self.v) * (groups.lammies > 0)
        zero_at = np.where(inward > 0, groups.sums(self.v * self.v) / inward, np.inf)
        first = zero_at.min(initial=1)
        for t in [*HALVINGS[first < HALVINGS], *(first * BACKTRACKS)]:
            yield np.where(self.groups.spread(zero_at <= t), -self.v, t * step)

    def take(self, move: Array) -> float:
        """Move if that gains anything. Returns the gain."""
        product = self.times(move)
        gain = -float(move @ (self.g + product / 2)) - self.groups.growth(self.v, move)
        if not gain > 0:
            return 0.0
        self.v += move
        self.g += product
        return gain
