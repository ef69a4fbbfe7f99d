"""A Cholesky factor that changes: its solves, and taking a column out. All but `Factor` compile."""

import math

import numpy as np

from descentcore.arrays import Array
from descentcore.compiled import borrowing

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
        if len(R) < len(entries):
            self.R = np.empty((len(entries) + SPARE,) * 2)
            self.R[:count, :count] = R[:count, :count]
        self.order = np.empty(len(self.R), int)
        if count:
            names = np.where(old < 0, -1, self.entries[old])
            places = entries.searchsorted(names)
            self.order[:count] = np.where(entries.take(places, mode="clip") == names, places, -1)
        self.entries = entries

    def replace(self, order: Array, R: Array) -> None:
        self.count = count = len(order)
        self.order[:count], self.R[:count, :count] = order, R


@borrowing
def _span(start: int, stop: int) -> range:
    """Unsigned, or the compiler would test each index for a sign and not vectorise the loop."""
    return range(np.uint64(start), np.uint64(stop))


@borrowing
def forward(R: Array, count: int, x: Array) -> None:
    """x = R⁻ᵀx."""
    for a in range(count):
        x[a] = solved = x[a] / R[a, a]
        for b in _span(a + 1, count):
            x[b] -= solved * R[a, b]


@borrowing
def backward(R: Array, count: int, y: Array, x: Array) -> None:
    """x = R⁻¹y."""
    for a in range(count - 1, -1, -1):
        total = y[a]
        for b in _span(a + 1, count):
            total -= R[a, b] * x[b]
        x[a] = total / R[a, a]


@borrowing
def drop(R: Array, order: Array, count: int, place: int, half: Array) -> None:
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
