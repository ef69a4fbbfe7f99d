"""The Cholesky factor R of H's block for the weights in use, kept as they come and go.

One change costs about as much as a sweep, where a new R costs hundreds. So an L1 fit can afford
many Newton steps, and least squares keeps one R along a whole path.
"""

import math

import numpy as np

from autoSolver.subproblem import FLAT
from descentcore.algebra import DAMPINGS
from descentcore.arrays import Array
from descentcore.compiled import borrowing, compiled
from descentcore.primitives import row_dot

SPARE = 100  # rows of room, so that a working set that grows slowly seldom moves R


class Factor:
    """R[:count, :count] is for the weights order[:count], where -1 is one that has gone."""

    def __init__(self) -> None:
        self.R, self.count = np.empty((0, 0)), 0
        self.order = self.entries = np.zeros(0, int)

    def renumber(self, entries: Array) -> None:
        """Count the weights among these entries of w from now on. They are in increasing order."""
        if entries is self.entries:
            return
        R, count, old = self.R, self.count, self.order[: self.count]
        names = np.where(old < 0, -1, self.entries[old])
        if len(R) < len(entries):
            self.R = np.empty((len(entries) + SPARE,) * 2)
            self.R[:count, :count] = R[:count, :count]
        places = entries.searchsorted(names)
        self.order, self.entries = np.empty(len(self.R), int), entries
        self.order[:count] = np.where(entries.take(places, mode="clip") == names, places, -1)

    def changes(self, on: Array) -> int:
        """How many weights must come or go, for R to be that of those that are `on`."""
        order = self.order[: self.count]
        return np.count_nonzero(on) + self.count - 2 * np.count_nonzero(on[order] & (order >= 0))

    def replace(self, order: Array, R: Array) -> None:
        self.count = count = len(order)
        self.order[:count], self.R[:count, :count] = order, R

    def follow(self, on: Array, lines: Array, is_root: bool, diagonal: Array) -> None:
        """Make those changes. `lines` is H, or if `is_root` an A for which that is AAᵀ."""
        held = self.R, self.order, self.count, np.zeros(len(self.R))
        self.count = compiled(_follow)(*held, on.copy(), lines, is_root, diagonal)

    def newton_move(self, v: Array, g: Array, lammies: Array) -> Array:
        """Head for where g is cancelled. A weight that reaches zero leaves, and the rest go on."""
        move, half = np.zeros(len(v)), -g[self.order[: self.count]]
        held = self.R, self.order, self.count, half
        self.count = compiled(_descend)(*held, np.empty_like(half), v, lammies, move)
        return move


@borrowing
def _follow(
    R: Array,
    order: Array,
    count: int,
    column: Array,
    wanted: Array,
    lines: Array,
    is_root: bool,
    diagonal: Array,
) -> int:
    for a in range(count - 1, -1, -1):
        if order[a] >= 0 and wanted[order[a]]:
            wanted[order[a]] = False
        else:
            _drop(R, order, count, a, column)
            count -= 1
    for e in range(len(wanted)):
        if wanted[e]:
            for a in range(count):
                column[a] = row_dot(lines, order[a], lines[e]) if is_root else lines[e, order[a]]
            _forward(R, count, column)
            rest = diagonal[e]
            for a in range(count):
                R[a, count] = column[a]
                rest -= column[a] * column[a]
            R[count, count] = math.sqrt(max(rest, 0.0) + DAMPINGS[0] * diagonal[e] + FLAT)
            order[count] = e
            count += 1
    return count


@borrowing
def _descend(
    R: Array,
    order: Array,
    count: int,
    half: Array,
    step: Array,
    v: Array,
    lammies: Array,
    move: Array,
) -> int:
    """`half` comes as -g, and is then kept as R times the step that remains."""
    _forward(R, count, half)
    while count:
        _backward(R, count, half, step)
        t, first = 1.0, -1
        for a in range(count):
            e = order[a]
            is_shrinking = lammies[e] > 0 and (step[a] < 0) != (v[e] < 0)
            if is_shrinking and abs(v[e] + move[e]) < t * abs(step[a]):
                t, first = abs((v[e] + move[e]) / step[a]), a
        for a in range(count):
            move[order[a]] += t * step[a]
            half[a] *= 1 - t
        if first < 0:
            break
        move[order[first]] = -v[order[first]]
        _drop(R, order, count, first, half)
        count -= 1
    return count


@borrowing
def _span(start: int, stop: int) -> range:
    """Unsigned, or the compiler would test each index for a sign and not vectorise the loop."""
    return range(np.uint64(start), np.uint64(stop))


@borrowing
def _forward(R: Array, count: int, x: Array) -> None:
    """x = R⁻ᵀx."""
    for a in range(count):
        x[a] = solved = x[a] / R[a, a]
        for b in _span(a + 1, count):
            x[b] -= solved * R[a, b]


@borrowing
def _backward(R: Array, count: int, y: Array, x: Array) -> None:
    """x = R⁻¹y."""
    for a in range(count - 1, -1, -1):
        total = y[a]
        for b in _span(a + 1, count):
            total -= R[a, b] * x[b]
        x[a] = total / R[a, a]


@borrowing
def _drop(R: Array, order: Array, count: int, place: int, half: Array) -> None:
    """Delete a column of R, and rotate R back into a triangle. `half` turns with it."""
    for a in range(count):
        for b in _span(max(place, a - 1), count - 1):
            R[a, b] = R[a, b + np.uint64(1)]
    for a in range(place, count - 1):
        size = math.hypot(R[a, a], R[a + 1, a])
        c, s = R[a, a] / size, R[a + 1, a] / size
        for b in _span(a, count - 1):
            R[a, b], R[a + 1, b] = c * R[a, b] + s * R[a + 1, b], c * R[a + 1, b] - s * R[a, b]
        half[a], half[a + 1] = c * half[a] + s * half[a + 1], c * half[a + 1] - s * half[a]
        order[a] = order[a + 1]
