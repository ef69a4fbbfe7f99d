"""Compiled loops for an inner problem of moderate size: sweeps, and for L1 an active-set method.

The second keeps the Cholesky factor R of H's block for the weights in use. One that comes or goes
changes R for about the price of a sweep, so least squares can keep one R along a whole path.
"""

import math
from typing import NamedTuple

import numpy as np

from autoSolver.groups import shrink
from autoSolver.subproblem import FLAT
from autoSolver.triangle import backward, drop, forward
from descentcore.algebra import DAMPINGS
from descentcore.arrays import Array
from descentcore.compiled import borrowing
from descentcore.primitives import add_row, row_dot

SLOW, OVERSHOOT = 0.5, 1.6  # once sweeps gain this slowly, longer steps (under 2) beat the valleys
MOST_TURNS = 100  # of sweeps and a Newton step, in one call; a handful is usual
PATIENCE = 0.1  # sweeps may cost this share of the next Newton step, which is far surer
MOST_IDLE = 3  # steps that gain nothing or change no weight's use; more would only chase rounding
BULK = 100  # with more weights than this coming or going, LAPACK makes a new R sooner
MET, STUCK, OUTDATED = range(3)


class Model(NamedTuple):
    """An inner problem. `lines` is H, or else an A with H = AAᵀ, and the gradient is g + Au."""

    lines: Array
    v: Array
    g: Array
    u: Array  # empty beside H
    starts: Array
    lammies: Array
    metric: Array
    scratch: Array  # three rows, each long enough for v and for u


@borrowing
def sweep(model: Model, most: int, target: float) -> tuple[int, bool]:
    """Give each group a proximal step in turn. Returns the sweeps, and whether they met `target`.

    It gives up once the zeros have settled, if its pace would not meet it in `most` sweeps.
    """
    lines, v, g, u, starts, lammies, metric, scratch = model
    aim, L, before, stretch = scratch[0], scratch[1], np.inf, 1.0
    for sweeps in range(1, most + 1):
        moved, settled = 0.0, True
        for group in range(len(lammies)):
            first, last = starts[group], starts[group + 1]
            for e in range(first, last):
                L[e] = metric[e] / stretch
                aim[e] = L[e] * v[e] - _gradient(lines, g, u, e)
            shrink(aim, L, first, last, lammies[group])
            for e in range(first, last):
                change = aim[e] - v[e]
                if change != 0:
                    settled &= aim[e] != 0 and v[e] != 0
                    v[e] = aim[e]
                    add_row(lines, e, change, u if len(u) else g)
                    moved += L[e] * change * change
        if moved <= target * target:
            return sweeps, True
        pace, before = moved / before, moved
        if settled and moved * min(pace, 1.0) ** float(most - sweeps) > target * target:
            break
        if pace > SLOW and stretch == 1:
            stretch, before = OVERSHOOT, np.inf
    return sweeps, False


@borrowing
def take_turns(
    model: Model, R: Array, order: Array, count: int, target: float
) -> tuple[int, int, float]:
    """Sweeps, which let weights in, by turns with Newton steps, which let them out.

    R, `order` and `count` are a `Factor`'s. Returns how it ended, the new count, and the entries
    read.
    """
    size, width = len(model.v), len(model.u)
    work, most, swept, idle = 0.0, 1, 0, 0
    for _ in range(MOST_TURNS):
        sweeps, met = sweep(model, most, target)
        used, kept = 0, 0
        for e in range(size):
            used += _is_used(model, e)
        for a in range(count):
            kept += _is_used(model, order[a])
        one_sweep = used * model.lines.shape[1] + size * (width + 1)
        one_change, changes = used * (used + width), used + count - 2 * kept
        work, swept = work + sweeps * one_sweep, swept + sweeps
        if met:
            return MET, count, work
        left = int(PATIENCE * changes * one_change / one_sweep) - swept
        if left > 0 and sweeps == most:
            most = left
            continue
        if changes > BULK:
            return OUTDATED, count, work
        _follow(model, R, order, count)
        move = model.scratch[2]
        count = _descend(model, R, order, used, move)
        changes += used - count
        work, most, swept = work + (changes + 1) * one_change, 1, 0
        has_gained = _take(model, move)
        idle += not (has_gained and changes)
        if idle > MOST_IDLE:
            break
    return STUCK, count, work


@borrowing
def _gradient(lines: Array, g: Array, u: Array, e: int) -> float:
    return g[e] + row_dot(lines, e, u) if len(u) else g[e]


@borrowing
def _is_used(model: Model, e: int) -> bool:
    return e >= 0 and (model.v[e] != 0 or model.lammies[e] == 0)


@borrowing
def _follow(model: Model, R: Array, order: Array, count: int) -> None:
    """Make R that of the weights in use."""
    lines, diagonal, is_root = model.lines, model.metric, len(model.u) > 0
    is_in, column = model.scratch[0], model.scratch[1]
    for e in range(len(diagonal)):
        is_in[e] = 0
    for a in range(count - 1, -1, -1):
        if _is_used(model, order[a]):
            is_in[order[a]] = 1
        else:
            drop(R, order, count, a, column)
            count -= 1
    for e in range(len(diagonal)):
        if _is_used(model, e) and not is_in[e]:
            for a in range(count):
                column[a] = row_dot(lines, order[a], lines[e]) if is_root else lines[e, order[a]]
            forward(R, count, column)
            rest = diagonal[e]
            for a in range(count):
                R[a, count] = column[a]
                rest -= column[a] * column[a]
            R[count, count] = math.sqrt(max(rest, 0.0) + DAMPINGS[0] * diagonal[e] + FLAT)
            order[count] = e
            count += 1


@borrowing
def _descend(model: Model, R: Array, order: Array, count: int, move: Array) -> int:
    """Find the `move` to the minimum with these signs. Returns the new count.

    A weight that reaches zero on the way leaves, and the rest go on.
    """
    lines, v, g, u, _, lammies, _, scratch = model
    half, step = scratch[0], scratch[1]  # the first is R times the second
    for e in range(len(v)):
        move[e] = 0
    for a in range(count):
        e = order[a]
        half[a] = -_gradient(lines, g, u, e) - math.copysign(lammies[e], v[e])
    forward(R, count, half)
    while count:
        backward(R, count, half, step)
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
        drop(R, order, count, first, half)
        count -= 1
    return count


@borrowing
def _take(model: Model, move: Array) -> bool:
    """Move if that gains anything, which rounding in R may prevent."""
    lines, v, g, u, _, lammies, _, scratch = model
    change, gain = scratch[0], 0.0
    memory, partner = (u, change) if len(u) else (g, move)
    for i in range(len(memory)):
        change[i] = 0
    for e in range(len(v)):
        if move[e] != 0:
            add_row(lines, e, move[e], change)
            gain -= move[e] * (_gradient(lines, g, u, e) + math.copysign(lammies[e], v[e]))
    for i in range(len(memory)):
        gain -= change[i] * partner[i] / 2
    if not gain > 0:
        return False
    for e in range(len(v)):
        v[e] += move[e]
    for i in range(len(memory)):
        memory[i] += change[i]
    return True
