"""The groups of a penalty λ Σ_g ‖w_g‖: any partition of w. For L1, each group is one weight."""

import math
from functools import cached_property

import numpy as np

from descentcore.arrays import TINY, Array
from descentcore.compiled import borrowing
from descentcore.problem import Problem
from proxGrad import GroupL1

LAST_RISE = 1e-6  # Newton doubles the digits, so a step this small leaves twelve


class Groups:
    """Some entries of w.ravel(), listed group by group. Vectors follow the same order."""

    def __init__(self, entries: Array, sizes: Array, lammies: Array) -> None:
        self.entries, self.sizes, self.lammies = entries, sizes, lammies
        self.singles = len(entries) == len(sizes)

    @classmethod
    def of(cls, problem: Problem) -> "Groups":
        """All of them. Each bias is a group of its own, with λ = 0, and they come last."""
        size = math.prod(problem.shape)
        biases = size // problem.shape[0] * problem.data.bias
        entries, sizes = np.arange(size), np.ones(size, int)
        if isinstance(problem.weight_penalty, GroupL1):
            labels = problem.weight_penalty.groups.ravel()
            entries[: len(labels)] = np.argsort(labels, kind="stable")
            sizes = np.append(np.bincount(labels), sizes[:biases])
        lammies = np.full(len(sizes), float(problem.lammy))
        lammies[len(sizes) - biases :] = 0
        return cls(entries, sizes, lammies)

    @classmethod
    def of_singles(cls, lammies: Array) -> "Groups":
        return cls(np.arange(len(lammies)), np.ones(len(lammies), int), lammies)

    @cached_property
    def starts(self) -> Array:
        """Where each group begins, and where the last one ends."""
        return np.concatenate([[0], self.sizes]).cumsum()

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        """The rows and columns of the diagonal blocks of a matrix, one block per group."""
        widths = self.spread(self.sizes)
        rows, shifts = np.arange(len(widths)), self.spread(self.starts[1:]) - widths.cumsum()
        rows = rows.repeat(widths)
        return rows, np.arange(len(rows)) + shifts[rows]

    def take(self, chosen: Array) -> "Groups":
        """The groups for which `chosen` is true."""
        index = chosen.nonzero()[0]
        entries = self.entries[index if self.singles else self.spread(chosen)]
        return Groups(entries, self.sizes[index], self.lammies[index])

    def listed(self, flat: Array) -> Array:
        """All of w.ravel(), or a vector like it, in the order of all the groups."""
        return flat if self.in_order else flat[self.entries]

    @cached_property
    def in_order(self) -> bool:
        return bool((self.entries[1:] > self.entries[:-1]).all())

    def spread(self, values: Array) -> Array:
        """From a value per group to one per entry."""
        return values if self.singles else values.repeat(self.sizes)

    def sums(self, v: Array) -> Array:
        return v if self.singles else np.add.reduceat(v, self.starts[:-1])

    def norms(self, v: Array) -> Array:
        return np.abs(v) if self.singles else np.sqrt(self.sums(v * v))

    def in_use(self, v: Array) -> Array:
        """For each group, whether it is non-zero or has no penalty."""
        return (self.norms(v) > 0) | (self.lammies == 0)

    def units(self, v: Array) -> Array:
        """v with each group scaled to length 1, unless it is zero."""
        if self.singles:
            return np.sign(v)
        sizes = self.norms(v)
        return v / self.spread(np.where(sizes, sizes, 1))

    def inwards(self, v: Array, noise: Array) -> Array:
        """What to take off a gradient, so that it ends short of λ by more than its rounding.

        One gradient that may be past λ spoils a whole certificate, and the margin costs little.
        """
        return self.units(v) * self.spread(np.minimum(2 * self.norms(noise), self.lammies / 2))

    def growth(self, v: Array, move: Array) -> float:
        """The penalty at v + move less that at v, in a form that keeps a tiny move's digits."""
        to = v + move
        both = self.norms(to) + self.norms(v) + TINY
        return float(self.lammies.dot(self.sums(move * (v + to)) / both))


@borrowing
def shrink(aim: Array, L: Array, first: int, last: int, lammy: float) -> None:
    """Replace one group of `aim` by the v that minimises Σ_e (½ L_e v_e² - aim_e v_e) + λ‖v‖."""
    if last == first + 1:
        aim[first] = (aim[first] - max(-lammy, min(aim[first], lammy))) / L[first]
        return
    pull, stiffest = 0.0, 0.0
    for e in range(first, last):
        pull += aim[e] * aim[e]
        stiffest = max(stiffest, L[e])
    # ‖v‖ solves Σ_e (aim_e / (L_e ‖v‖ + λ))² = 1, and Newton's method climbs to it from below.
    size = max(0.0, math.sqrt(pull) - lammy) / stiffest
    while size > 0:
        total, slope = 0.0, 0.0
        for e in range(first, last):
            root = aim[e] / (L[e] * size + lammy)
            share = root * root
            total += share
            slope += share * L[e] / (L[e] * size + lammy)
        rise = total * (math.sqrt(total) - 1) / slope
        size += rise
        if not rise > LAST_RISE * size:
            break
    for e in range(first, last):
        aim[e] *= size / (L[e] * size + lammy)
