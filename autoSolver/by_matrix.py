"""The inner problem with its Hessian written out: coordinate descent, then direct solves."""

import math
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from autoSolver import costs
from autoSolver.active_set import MET, OUTDATED, Model, sweep, take_turns
from autoSolver.groups import Groups
from autoSolver.kernels import FastHessian
from autoSolver.subproblem import (
    FINAL_GAP,
    FLAT,
    MOST_COLUMNS,
    MOST_ROUNDS,
    Goal,
    Selection,
    Subproblem,
)
from autoSolver.triangle import Factor
from descentcore.algebra import Operator, cholesky_solve, damped_factor, damped_solver, triangular
from descentcore.arrays import Array, squared_norms
from descentcore.compiled import compiled, pays_to_compile
from descentcore.losses import Curvature

FEW = 100  # unknowns up to which direct solves alone are quick, so nothing waits for the compiler
ROOT_DAMPING = 1e-13  # a few hundred roundings: it only keeps a singular R solvable
SHIFT_DAMPING = 1e-20  # rounding then shifts the scores by 1e4 at most, which leaves twelve digits
WORTHWHILE = 1e-3  # a round that adds less than this share to the gain is the last


class ByGram(Subproblem):
    width = 0  # of the A in H = AAᵀ, if `lines` is that and not H
    rounding = 0.0  # a miss that rounding alone may cause, so that no more can be asked

    def __init__(
        self, groups: Groups, v: Array, g: Array, lines: Array, factor: Factor | None = None
    ) -> None:
        diagonal = squared_norms(lines, axis=1) if self.width else lines.diagonal()
        super().__init__(groups, v, g, diagonal)
        self.lines, self.factor = lines, factor or Factor()
        self.compiles = pays_to_compile(len(v) > FEW)

    def times(self, v: Array) -> Array:
        return self.lines @ v

    def block(self, kept: Array) -> Array:
        """H for some entries."""
        return self.lines.take(kept, axis=0).take(kept, axis=1)

    def settle(self, miss: float) -> bool:
        """Try the active-set method, until no gradient is past λ by more than this share."""
        if not (self.groups.singles and self.compiles):
            return False
        target = miss * self.groups.lammies[0] / self.diagonal.max() ** 0.5
        return self.explore(target) or self.miss() <= max(miss, self.rounding)

    def minimise(self, goal: Goal) -> None:
        # A few unknowns are solved for in less time than it takes to ask whether a goal is met.
        is_direct = len(self.v) <= FEW or goal.cut <= FINAL_GAP
        if not (is_direct and self.settle(min(goal.miss, FINAL_GAP))):
            super().minimise(goal)

    def explore(self, target: float) -> bool:
        if not self.compiles:
            self.let_in()
            return False
        groups, u = self.groups, np.zeros(self.width)
        penalty, scratch = (groups.starts, groups.lammies), np.empty((3, len(self.v) + len(u)))
        model = Model(self.lines, self.v, self.g, u, *penalty, self.metric, scratch)
        method = self._by_active_set if groups.singles else self._by_sweeps
        met = method(model, target)
        if self.width:
            self.g += self.lines @ u
        return met

    def _by_sweeps(self, model: Model, target: float) -> bool:
        used = max(int(np.count_nonzero(self.v)), FEW)
        one_sweep = costs.DENSE_READ * used * len(self.v)
        most = math.ceil(costs.factoring(used) / one_sweep)  # from there a polish is cheaper
        sweeps, met = compiled(sweep)(model, most, target)
        self.work += sweeps * one_sweep
        return met

    def _by_active_set(self, model: Model, target: float) -> bool:
        factor = self.factor
        factor.renumber(self.groups.entries)
        for _ in range(MOST_ROUNDS):
            held = factor.R, factor.order, factor.count
            outcome, factor.count, work = compiled(take_turns)(model, *held, target)
            self.work += costs.DENSE_READ * work
            if outcome != OUTDATED:
                break
            kept = np.flatnonzero(self.groups.in_use(self.v))
            # The smallest are the likeliest to leave, which costs least at the end of R.
            kept = kept[np.argsort(-(self.v[kept] ** 2) * self.diagonal[kept])]
            factor.replace(kept, damped_factor(self.block(kept)))
            self.work += costs.factoring(len(kept))
        return outcome == MET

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
        self.k = k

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
        rows = np.vstack([self.lines[kept].T, extra, self.shifts(kept)])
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
    if not root and len(entries) > MOST_COLUMNS * hessian.size:
        entries = np.arange(hessian.size)  # the whole has a quicker formula
    matrix = hessian.root(entries) if root else hessian.matrix(entries)
    if entries.tobytes() == selection.entries.tobytes():  # a tenth of array_equal's time
        return matrix
    place = entries.searchsorted(selection.entries)
    return matrix[:, place] if root else matrix.take(place, axis=0).take(place, axis=1)
