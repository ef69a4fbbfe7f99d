"""Compiled loops for an inner problem of moderate size: sweeps, and for L1 an active-set method.

The second keeps the Cholesky factor R of the non-zero weights' block of H. A weight that comes or
goes changes R for about the price of a sweep, so one R can serve a whole path.
"""

import math
from typing import NamedTuple

import numpy as np

from autoSolver.groups import shrink
from autoSolver.subproblem import FLAT
from descentcore.algebra import DAMPINGS
from descentcore.arrays import Array
from descentcore.compiled import borrowing
from descentcore.primitives import add_row, row_dot

SLOW, OVERSHOOT = 0.5, 1.6  # once sweeps gain this slowly, longer steps (under 2) beat the valleys
MOST_TURNS = 100  # of sweeps and a Newton step, in one call; a handful is usual
BULK = 100  # with more weights than this coming or going, LAPACK makes a new R sooner
PATIENCE = (
    0.1  # sweeps may cost this share of a Newton step's count: it stays in cache, and is exact
)
MOST_REFINEMENTS = 2  # steps with the same weights in use; further ones would only chase rounding
MET, STUCK, OUTDATED = range(3)


class Model(NamedTuple):
    """An inner problem. `lines` is H, or else an A with H = AAᵀ, and the gradient is g + Au."""

    lines: Array
    v: Array
    g: Array
    u: Array  # empty beside H
    starts: Array
    lammies: Array


def sweep(model: Model, L: Array, most: int, target: float) -> tuple[int, bool]:
    """Give each group a proximal step in turn. Returns the sweeps, and whether they met `target`.

    It gives up once the zeros have settled, if its pace would not meet it in `most` sweeps.
    """
    lines, v, g, u, starts, lammies = model
    aim, before, stretch, metric = np.empty(len(v)), np.inf, 1.0, np.empty(len(v))
    for sweeps in range(1, most + 1):
        moved, settled = 0.0, True
        for group in range(len(lammies)):
            first, last = starts[group], starts[group + 1]
            for e in range(first, last):
                metric[e] = L[e] / stretch
                aim[e] = metric[e] * v[e] - _gradient(lines, g, u, e)
            shrink(aim, metric, first, last, lammies[group])
            for e in range(first, last):
                change = aim[e] - v[e]
                if change != 0:
                    settled &= aim[e] != 0 and v[e] != 0
                    v[e] = aim[e]
                    _push(lines, g, u, e, change)
                    moved += metric[e] * change**2
        if moved <= target**2:
            return sweeps, True
        pace, before = moved / before, moved
        if settled and moved * min(pace, 1) ** (most - sweeps) > target**2:
            break
        if pace > SLOW and stretch == 1:
            stretch, before = OVERSHOOT, np.inf
    return sweeps, False


def active_set(
    model: Model, L: Array, R: Array, order: Array, count: int, target: float
) -> tuple[int, int, float]:
    """Sweeps, and a Newton step whenever they have cost about as much as it would.

    R is for the weights order[:count], where -1 is one that has gone. Returns how it ended, the
    new count, and the entries read.
    """
    lines, v, _, u, _, lammies = model
    work, most, swept, refinements = 0.0, 1, 0, 0
    for _ in range(MOST_TURNS):
        sweeps, met = sweep(model, L, most, target)
        used, kept = 0, 0
        for e in range(len(v)):
            used += _is_used(v, lammies, e)
        for a in range(count):
            kept += _is_used(v, lammies, order[a])
        one_sweep = used * lines.shape[1] + len(v) * (len(u) + 1)
        one_change, changes = used * (used + len(u)), used + count - 2 * kept
        work, swept = work + sweeps * one_sweep, swept + sweeps
        left = int(PATIENCE * changes * one_change / one_sweep) - swept
        if met:
            return MET, count, work
        if left > 0 and sweeps == most:
            most = left
            continue
        if changes > BULK:
            return OUTDATED, count, work
        before = _follow(model, L, R, order, count)
        count, gain = _newton_step(model, R, order, before)
        changes += before - count
        work, most, swept = work + (changes + 1) * one_change, 1, 0
        refinements += changes == 0
        if not gain > 0 or refinements > MOST_REFINEMENTS:
            break
    return STUCK, count, work


@borrowing
def _gradient(lines: Array, g: Array, u: Array, e: int) -> float:
    return g[e] + row_dot(lines, e, u) if len(u) else g[e]


@borrowing
def _push(lines: Array, g: Array, u: Array, e: int, change: float) -> None:
    add_row(lines, e, change, u if len(u) else g)


@borrowing
def _is_used(v: Array, lammies: Array, e: int) -> bool:
    return e >= 0 and (v[e] != 0 or lammies[e] == 0)


def _follow(model: Model, L: Array, R: Array, order: Array, count: int) -> int:
    """Make R that of the weights in use. Returns how many they are."""
    lines, v, _, u, _, lammies = model
    is_in, column = np.zeros(len(v)), np.zeros(len(R))
    for a in range(count - 1, -1, -1):
        if _is_used(v, lammies, order[a]):
            is_in[order[a]] = 1
        else:
            _drop(R, order, count, a, column)
            count -= 1
    for e in range(len(v)):
        if _is_used(v, lammies, e) and not is_in[e]:
            for a in range(count):
                column[a] = row_dot(lines, order[a], lines[e]) if len(u) else lines[e, order[a]]
            _forward(R, count, column)
            rest = L[e]
            for a in range(count):
                R[a, count] = column[a]
                rest -= column[a] ** 2
            R[count, count] = math.sqrt(max(rest, 0.0) + DAMPINGS[0] * L[e] + FLAT)
            order[count] = e
            count += 1
    return count


def _newton_step(model: Model, R: Array, order: Array, count: int) -> tuple[int, float]:
    """Head for the minimum with these signs. A weight that reaches zero leaves, and the rest go on.

    Returns the new count and the gain. If rounding leaves none, v stays as it is.
    """
    lines, v, g, u, _, lammies = model
    move, slopes = np.zeros(len(v)), np.zeros(len(v))
    half, step = np.zeros(count), np.zeros(count)
    for a in range(count):
        e = order[a]
        slopes[e] = _gradient(lines, g, u, e) + math.copysign(lammies[e], v[e])
        half[a] = -slopes[e]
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

    change, gain = np.zeros(lines.shape[1]), 0.0
    for e in range(len(v)):
        if move[e] != 0:
            add_row(lines, e, move[e], change)
            gain -= move[e] * slopes[e]
    other, memory = (change, u) if len(u) else (move, g)
    for i in range(len(change)):
        gain -= change[i] * other[i] / 2
    if gain > 0:
        for e in range(len(v)):
            v[e] += move[e]
        for i in range(len(change)):
            memory[i] += change[i]
    return count, gain


@borrowing
def _forward(R: Array, count: int, x: Array) -> None:
    """x = R⁻ᵀx."""
    for a in range(count):
        x[a] /= R[a, a]
        factor, row, rest = x[a], R[a, a + 1 : count], x[a + 1 : count]
        for b in range(len(rest)):
            rest[b] -= factor * row[b]


@borrowing
def _backward(R: Array, count: int, y: Array, x: Array) -> None:
    """x = R⁻¹y."""
    for a in range(count - 1, -1, -1):
        total, row, rest = y[a], R[a, a + 1 : count], x[a + 1 : count]
        for b in range(len(rest)):
            total -= row[b] * rest[b]
        x[a] = total / R[a, a]


@borrowing
def _drop(R: Array, order: Array, count: int, place: int, half: Array) -> None:
    """Delete a column of R, and rotate R back into a triangle. `half` = R⁻ᵀb turns with it."""
    for a in range(count):
        row = R[a, max(place, a - 1) : count]
        for b in range(len(row) - 1):
            row[b] = row[b + 1]
    for a in range(place, count - 1):
        upper, lower = R[a, a : count - 1], R[a + 1, a : count - 1]
        size = math.hypot(upper[0], lower[0])
        c, s = upper[0] / size, lower[0] / size
        for b in range(len(upper)):
            upper[b], lower[b] = c * upper[b] + s * lower[b], c * lower[b] - s * upper[b]
        half[a], half[a + 1] = c * half[a] + s * half[a + 1], c * half[a + 1] - s * half[a]
        order[a] = order[a + 1]
