"""The inner problem with its Hessian written out: coordinate descent, then direct solves."""

import sys
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from autoSolver import costs
from autoSolver.factor import Factor
from autoSolver.groups import Groups, shrink
from autoSolver.kernels import FastHessian
from autoSolver.subproblem import FLAT, MOST_ROUNDS, Goal, Selection, Subproblem
from descentcore.algebra import Operator, cholesky_solve, damped_factor, damped_solver, triangular
from descentcore.arrays import Array, squared_norms
from descentcore.compiled import borrowing, can_compile, compiled
from descentcore.losses import Curvature
from descentcore.primitives import add_row, row_dot

FEW = 100  # unknowns up to which direct solves alone are quick, so nothing waits for the compiler
POLISH_SOLVES = 4  # sweeps may cost this many factorisations, as a polish often needs repeating
SLOW, OVERSHOOT = 0.5, 1.6  # once sweeps gain this slowly, longer steps (under 2) beat the valleys
MOST_TURNS = 100  # of the active-set method in one round; a handful is usual
PATIENCE = 0.1  # its sweeps may cost this share of the next Newton step, which is far surer
MOST_REFINEMENTS = 2  # steps with the same weights in use; further ones would only chase rounding
ROOT_DAMPING = 1e-13  # a few hundred roundings: it only keeps a singular R solvable
SHIFT_DAMPING = 1e-20  # rounding then shifts the scores by 1e4 at most, which leaves twelve digits
WORTHWHILE = 1e-3  # a round that adds less than this share to the gain is the last


def compiles(unknowns: int) -> bool:
    """A few unknowns are not worth loading the compiler, but may use it if it is there."""
    return (unknowns > FEW or "numba" in sys.modules) and can_compile()


class ByGram(Subproblem):
    width = 0  # of the A in H = AAᵀ, if `lines` is that and not H

    def __init__(
        self, groups: Groups, v: Array, g: Array, lines: Array, factor: Factor | None = None
    ) -> None:
        diagonal = squared_norms(lines, axis=1) if self.width else lines.diagonal()
        super().__init__(groups, v, g, diagonal)
        self.lines, self.factor = lines, factor if groups.singles else None

    def times(self, v: Array) -> Array:
        return self.lines @ v

    def block(self, kept: Array) -> Array:
        """H for some entries."""
        return self.lines.take(kept, axis=0).take(kept, axis=1)

    def explore(self, target: float) -> bool:
        if not compiles(len(self.v)):
            self.let_in()
            return False
        if self.factor:
            return self.active_set(self.factor, target)
        used = max(int(np.count_nonzero(self.v)), FEW)
        return self.sweep(POLISH_SOLVES * costs.factoring(used), target)

    def sweep(self, budget: float, target: float) -> bool:
        """Coordinate descent that costs up to `budget`. Returns whether it met `target`."""
        used, u = int(np.count_nonzero(self.v)), np.zeros(self.width)
        each = costs.DENSE_READ * (used * self.lines.shape[1] + len(self.v) * (self.width + 1))
        penalty, most = (self.groups.starts, self.groups.lammies), 1 + int(budget / each)
        run, scratch = compiled(_sweeps), np.empty((2, len(self.v)))
        sweeps, met = run(
            self.lines, self.v, self.g, u, *penalty, self.metric, scratch, most, target
        )
        if self.width:
            self.g += self.lines @ u
        self.work += sweeps * each
        return met

    def active_set(self, factor: Factor, target: float) -> bool:
        """Sweeps, which let weights in, by turns with Newton steps, which let them out."""
        lammies, refinements = self.groups.lammies, 0
        factor.renumber(self.groups.entries)
        for _ in range(MOST_TURNS):
            likely = (self.v != 0) | (np.abs(self.g) > lammies)
            used = np.count_nonzero(likely)
            each = costs.DENSE_READ * used * (used + self.width)  # change of the factor
            if self.sweep(PATIENCE * factor.changes(likely) * each, target):
                return True
            on = (self.v != 0) | (lammies == 0)
            changes = factor.changes(on)
            if changes > FEW:  # LAPACK is then the quicker
                kept = np.flatnonzero(on)
                kept = kept[np.argsort(-np.abs(self.v[kept]) * self.diagonal[kept] ** 0.5)]
                factor.replace(kept, damped_factor(self.block(kept)))
            elif changes:
                factor.follow(on, self.lines, bool(self.width), self.diagonal)
            move = factor.newton_move(self.v, self.g + np.copysign(lammies, self.v), lammies)
            changes += np.count_nonzero(on) - factor.count
            self.work += (min(changes, FEW) + 1) * each
            refinements += changes == 0
            if not self.take(move) or refinements > MOST_REFINEMENTS:
                break
        return False

    @cached_property
    def metric(self) -> Array:
        """A diagonal that bounds each group's block of H, by Gershgorin's theorem."""
        if self.groups.singles:
            return self.diagonal
        rows, columns = self.groups.pairs
        roots = np.sqrt(self.diagonal)
        sums = np.bincount(rows, np.abs(self.lines[rows, columns]) / roots[columns])
        return np.maximum(roots * sums, self.diagonal)

    def let_in(self) -> None:
        """Move all the zero groups whose gradient exceeds λ at once, as far as is best."""
        groups = self.groups
        excess = (groups.norms(self.g) - groups.lammies) * (groups.norms(self.v) == 0)
        if excess.max() > 0:
            units = groups.units(self.g)
            sizes = np.maximum(excess, 0) / groups.sums(self.diagonal * units * units + FLAT)
            move = -groups.spread(sizes) * units
            product = self.times(move)
            t = (sizes @ excess) / (move @ product)
            if 0 < t < np.inf:
                self.v += t * move
                self.g += t * product

    def newton_moves(self, on: Array, g: Array, target: float) -> Iterator[Array]:
        kept, move = self.groups.spread(on).nonzero()[0], np.zeros(len(g))
        solve = self.solver(on, kept)
        step = -solve(g[kept])
        self.work += costs.factoring(len(kept))
        move[kept] = _stopping_at_zero(solve, self.groups.take(on), self.v[kept], step)
        yield move
        move[kept] = step
        yield from self.shortened(move)

    def solver(self, on: Array, kept: Array) -> Operator:
        H = self.block(kept)
        if not self.groups.singles:
            self.add_across(H, on, kept, self.bend())
        return damped_solver(H)

    def add_across(self, matrix: Array, on: Array, kept: Array, factors: Array) -> None:
        """Add factor (I - unit unitᵀ) to each group's block."""
        rows, columns = self.groups.take(on).pairs
        units = self.groups.units(self.v)[kept]
        across = (rows == columns) - units[rows] * units[columns]
        matrix[rows, columns] += factors[kept][rows] * across


class ByRows(ByGram):
    """H as AAᵀ, which is the quicker to sweep if there are more unknowns than examples."""

    def __init__(
        self, groups: Groups, v: Array, g: Array, A: Array, factor: Factor | None = None
    ) -> None:
        self.width = A.shape[1]
        super().__init__(groups, v, g, A, factor)

    def times(self, v: Array) -> Array:
        return self.lines @ (v @ self.lines)

    def block(self, kept: Array) -> Array:
        A = self.lines[kept]
        return A @ A.T


class ByRoot(ByRows):
    """H as RᵀR, for columns so nearly dependent that forming H loses their differences."""

    def __init__(self, groups: Groups, v: Array, g: Array, R: Array, k: int) -> None:
        super().__init__(groups, v, g, R.T)
        self.R, self.k = R, k

    def minimise(self, goal: Goal) -> None:
        gained = 0.0  # a small residual says little here
        for _ in range(MOST_ROUNDS):
            self.let_in()
            before, dropping = gained, True
            while dropping:
                used = np.count_nonzero(self.v)
                gained += self.polish(0.0)
                dropping = bool(np.count_nonzero(self.v) < used)
            if gained <= (1 + WORTHWHILE) * before:
                return

    def miss(self) -> float:
        return 0.0  # rounding hides it, so let the certificate decide

    def solver(self, on: Array, kept: Array) -> Operator:
        extra = np.diag(ROOT_DAMPING * np.sqrt(self.diagonal[kept]))
        if not self.groups.singles:
            self.add_across(extra, on, kept, np.sqrt(self.bend()))
        rows = np.vstack([self.R[:, kept], extra, self.shifts(kept)])
        return partial(cholesky_solve, triangular(rows))

    def shifts(self, kept: Array) -> Array:
        """Softmax ignores a shift of all classes alike; these rows stop rounding making one."""
        features = self.groups.entries[kept] // self.k
        whole = np.flatnonzero(np.bincount(features) == self.k) if self.k > 1 else features[:0]
        members = whole[:, None] == features
        return members * np.sqrt(SHIFT_DAMPING * (members @ self.diagonal[kept]))[:, None]


def _stopping_at_zero(solve: Operator, groups: Groups, v: Array, step: Array) -> Array:
    """Follow v + step, but fix each group that reaches zero and go on with the rest.

    Fixing a weight is a rank-one change to H⁻¹, so nothing is factored again.
    """
    outward = groups.units(v) * groups.spread(groups.lammies > 0)
    taken, free = np.zeros(len(v)), np.ones(len(v), bool)
    changes, count = np.empty((len(v), len(v))), 0
    while True:
        inward = -groups.sums(step * outward)
        zero_at = np.where(inward > 0, groups.sums((v + taken) * outward) / inward, np.inf)
        group = int(zero_at.argmin())
        if not zero_at[group] < 1:
            return np.where(free, taken + step, -v)
        taken, step = taken + zero_at[group] * step, (1 - zero_at[group]) * step
        for j in range(groups.starts[group], groups.starts[group + 1]):
            column = (solve(np.eye(1, len(v), j)[0]) - changes[:count, j] @ changes[:count]) * free
            free[j], outward[j] = False, 0
            if not column[j] > 0:
                return np.where(free, taken, -v)
            step -= column * ((v[j] + taken[j] + step[j]) / column[j])
            changes[count], count = column / np.sqrt(column[j]), count + 1


def written_out(selection: Selection, curvature: Curvature, root: bool) -> Array:
    """The Hessian of the selected entries, or an R for which RᵀR is that."""
    hessian, entries = FastHessian(selection.data, curvature), np.sort(selection.entries)
    matrix = hessian.root(entries) if root else hessian.matrix(entries)
    if (entries == selection.entries).all():
        return matrix
    place = entries.searchsorted(selection.entries)
    return matrix[:, place] if root else matrix[place[:, None], place]


@borrowing
def _sweeps(
    lines: Array,
    v: Array,
    g: Array,
    u: Array,
    starts: Array,
    lammies: Array,
    metric: Array,
    scratch: Array,
    most: int,
    target: float,
) -> tuple[int, bool]:
    """Give each group a proximal step in turn. Returns the sweeps, and whether they met `target`.

    It gives up once the zeros have settled, if its pace would not meet it in `most` sweeps.
    If u is empty, `lines` is H. Otherwise it is A, and the gradient is g + Au.
    """
    aim, L, before, stretch = scratch[0], scratch[1], np.inf, 1.0
    memory = u if len(u) else g
    for sweeps in range(1, most + 1):
        moved, settled = 0.0, True
        for group in range(len(lammies)):
            first, last = starts[group], starts[group + 1]
            for e in range(first, last):
                L[e] = metric[e] / stretch
                aim[e] = L[e] * v[e] - g[e] - (row_dot(lines, e, u) if len(u) else 0.0)
            shrink(aim, L, first, last, lammies[group])
            for e in range(first, last):
                change = aim[e] - v[e]
                if change != 0:
                    settled &= aim[e] != 0 and v[e] != 0
                    v[e] = aim[e]
                    add_row(lines, e, change, memory)
                    moved += L[e] * change * change
        if moved <= target * target:
            return sweeps, True
        pace, before = moved / before, moved
        if settled and moved * min(pace, 1.0) ** float(most - sweeps) > target * target:
            break
        if pace > SLOW and stretch == 1:
            stretch, before = OVERSHOOT, np.inf
    return sweeps, False
