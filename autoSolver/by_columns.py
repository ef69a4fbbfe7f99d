"""The inner problem by compiled coordinate descent on X's columns, for a large working set.

Every move takes the biases' best answer with it, which removes the direction that all columns
share. Sweeps then leave two kinds of slow error. One is spread widely, and extrapolation removes
it. The other lies in a few columns: nearly dependent ones, such as "kung" and "kung fu", or those
in raw units, whose gradient magnifies every error. A direct solve on that block removes it.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from autoSolver import costs
from autoSolver.borrowed_bias import BorrowedBias, Uphill
from autoSolver.by_matrix import FEW, ByGram
from autoSolver.column_hessian import ColumnHessian
from autoSolver.groups import Groups
from autoSolver.subproblem import HALVINGS, Goal
from descentcore.algebra import damped_solver
from descentcore.arrays import TINY, Array
from descentcore.data import Data
from descentcore.losses import Curvature

MOST_SWEEPS = 256  # the next outer step carries on from there
VISIT = 10  # entries that could be read in the time that one weight's step takes
SLOW = 0.25  # help pays once a sweep's squared movement is over this share of the last one's
REMEMBERED = 4  # the moves that an extrapolation combines
AT_ONCE = 16_384  # numbers of each move that it handles together, within the cache
FADING = 0.8  # a group's past blame counts this much less with each sweep
FIRST_BLOCK = 3  # sweeps before the slow groups stand out; they are picked again as these double
CONCENTRATED = 0.4  # a block must bear this share of a sweep's blame
# H is at most twice its diagonal across classes, and a step under twice the safe one converges.
CLASS_COUPLING = 1.25
OVERSHOOT = 1.1  # of a lone weight's step, since its neighbours' steps will ask for more


class Block(NamedTuple):
    chosen: Array
    entries: Array
    problem: ByGram


class ByColumns:
    """The same problem as a `Subproblem`, but it keeps no gradient, which would cost a pass.

    It stops early once its work passes `budget`, for which a matrix would have done better.
    """

    def __init__(
        self,
        groups: Groups,
        v: Array,
        g: Array,
        data: Data,
        curvature: Curvature,
        budget: float,
    ) -> None:
        self.groups, self.v, self.budget = groups.take(groups.lammies > 0), v.copy(), budget
        size = len(self.groups.entries)
        self.weights, self.g = self.v[:size], g[:size]
        self.plain = partial(ColumnHessian, data, groups.entries, curvature, g[size:])
        borrows = groups.singles and curvature.P is None and not data.bias
        self.H = BorrowedBias(data, groups.entries, curvature, v) if borrows else self.plain()
        self.work, self.missed = float(self.H.lengths.sum()), 0.0

    def miss(self) -> float:
        return self.missed

    def change(self) -> Array:
        """In the scores."""
        U = self.H.scores()
        return U.T if len(U) > 1 else U[0]

    def minimise(self, goal: Goal) -> None:
        start = self.weights.copy()
        try:
            if len(start):
                self._descend(goal)
        except Uphill:
            self.H, self.weights[:] = self.plain(), start
            self._descend(goal)
        biases = self.v[len(start) :]
        biases += self.H.bias_step()[: len(biases)]

    def _descend(self, goal: Goal) -> None:
        groups, H, metric = self.groups, self.H, self._metric()
        count, entries = len(groups.sizes), H.lengths.sum()
        # With no bias, nothing removes the shared direction, so fresh orders must.
        rng = None if H.biases else np.random.default_rng(0)
        # A short sweep is repeated, or the calls around it would take most of the time.
        repeats = 1 + int(costs.SWEEP_CALLS / (2 * (entries + VISIT * len(self.weights))))
        order = np.tile(np.arange(count), repeats)
        earlier = np.empty((REMEMBERED, len(self.weights))), np.empty((REMEMBERED, len(H.memory)))
        totals: list[float] = []
        block, due, restless = None, FIRST_BLOCK, np.zeros(count)
        for sweeps in range(1, MOST_SWEEPS + 1):
            if rng:
                rng.shuffle(order)
            for kept, now in zip(earlier, (self.weights, H.memory), strict=True):
                kept[(sweeps - 1) % REMEMBERED] = now
            moved, pull = H.sweep(groups, self.weights, self.g, metric, order)
            self.work += 2 * repeats * entries + costs.SWEEP_CALLS
            if block:
                self._solve(block, goal)
                pull[block.chosen] = 0

            totals.append(float(moved.sum()) + TINY)
            pace = totals[-1] / totals[-2] if sweeps > 1 else 1.0
            # Each gradient was met before its own step.
            self.missed = self._miss_of(pull) * min(1, pace) ** 0.5
            cut = (totals[-1] / totals[0]) ** 0.5 if moved.any() else 0.0
            if self._is_done(goal, cut, sum(totals)) or self.work > self.budget:
                return

            blame = moved / totals[-1]
            if sum(totals) <= goal.small_gain:  # a last step answers for its gradients too
                errors = moved * groups.sums(metric)
                blame += errors / (errors.sum() + TINY)
            if sweeps > 1:
                restless = FADING * restless + blame
            if pace > SLOW and sweeps % 2 == 0:
                self._extrapolate(*(kept[:sweeps] for kept in earlier))
            if pace > SLOW and sweeps >= due:
                block, due = self._pick_block(restless, blame) or block, 2 * sweeps

    def _miss_of(self, pull: Array) -> float:
        return max(0.0, pull.max() / self.groups.lammies[0] - 1)

    def _is_done(self, goal: Goal, cut: float, gained: float) -> bool:
        """A last step checks its miss, as that costs far less than a certificate that fails."""
        if goal.is_met(cut, self.missed, gained) and gained <= goal.small_gain:
            g = self.g + self.H.slopes(np.arange(len(self.g)))
            self.missed = self._miss_of(self.groups.norms(g))
            self.work += self.H.lengths.sum()
        return goal.is_met(cut, self.missed, gained)

    def _metric(self) -> Array:
        """A diagonal that makes a group's step safe, however its entries are coupled."""
        groups = self.groups
        if groups.singles:
            return self.H.diagonal / OVERSHOOT
        new_feature = np.diff(self.H.features, prepend=-1) != 0
        new_feature[groups.starts[:-1]] = True
        coupled = np.minimum(groups.sizes, CLASS_COUPLING * groups.sums(new_feature.astype(int)))
        return self.H.diagonal * groups.spread(coupled)

    def _extrapolate(self, earlier: Array, memories: Array) -> None:
        """Minimise along the moves since each earlier point, as if the penalty were linear."""
        groups, v, memory = self.groups, self.weights, self.H.memory
        moves = v - earlier
        H, g = np.zeros((len(moves), len(moves))), moves @ self.g
        for start in range(0, len(memory), AT_ONCE):
            part = slice(start, start + AT_ONCE)
            changes = memory[part] - memories[:, part]
            weighted = changes * self.H.memory_weights[part]
            H += weighted @ changes.T
            g += weighted @ memory[part]
        best = -damped_solver(H.copy())(g + moves @ groups.units(v) * groups.lammies[0])
        for mix in np.outer(HALVINGS, best):
            move = mix @ moves
            if mix @ (g + H @ mix / 2) + groups.growth(v, move) < 0:
                v += move
                self.H.push(np.arange(len(v)), move)  # mixed memories would magnify their rounding
                self.work += self.H.lengths.sum()
                return

    def _pick_block(self, restless: Array, blame: Array) -> Block | None:
        """The most restless groups, if they bear much of the last sweep's blame."""
        ranked, chosen = np.argsort(-restless)[:FEW], np.zeros(len(blame), bool)
        chosen[ranked[self.groups.sizes[ranked].cumsum() <= FEW]] = True
        if not blame[chosen].sum() > CONCENTRATED * blame.sum():
            return None
        entries = np.flatnonzero(self.groups.spread(chosen))
        self.work += np.sort(self.H.lengths[entries]).cumsum().sum()
        start = self.weights[entries], self.g[entries]
        return Block(
            chosen, entries, ByGram(self.groups.take(chosen), *start, self.H.block(entries))
        )

    def _solve(self, block: Block, goal: Goal) -> None:
        _, entries, problem = block
        problem.v, problem.g = self.weights[entries], self.g[entries] + self.H.slopes(entries)
        problem.minimise(goal)
        self.H.push(entries, problem.v - self.weights[entries])
        self.weights[entries] = problem.v
        self.work += 2 * self.H.lengths[entries].sum() + costs.SWEEP_CALLS
