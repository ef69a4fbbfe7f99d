"""Chooses how each L1 inner problem holds its Hessian: by its cost, against the work counted."""

import math
from typing import NamedTuple

import numpy as np

from autoSolver import costs
from autoSolver.by_columns import ByColumns
from autoSolver.by_matrix import FEW, ByGram, ByRoot, written_out
from autoSolver.by_products import ByProducts
from autoSolver.gram_cache import GramCache
from autoSolver.groups import Groups
from autoSolver.kernels import is_compiled
from autoSolver.subproblem import Goal, Selection
from descentcore.arrays import Array
from descentcore.compiled import can_compile
from descentcore.data import Table
from descentcore.hessian import DIRECT_LIMIT
from descentcore.losses import Curvature, Squares
from descentcore.problem import Problem

USUAL_SWEEPS = 15.0  # what a step is expected to take, until one has been counted
HARDER = 1.5  # each step takes about this many times the last one's sweeps
KEENER = 100  # once H is written out, further digits cost less than further steps
TALL = 2  # rows per column, from which H is usually well enough conditioned for products alone
NO_WAIT = 1e9  # work that takes under a second
ROOT_PATIENCE = 30  # QR takes over once this many of its steps could have been paid for


class Solved(NamedTuple):
    v: Array
    change: Array  # in the scores
    miss: float


class Prices(NamedTuple):
    """The costs of one inner problem's options. A matrix too large to hold costs infinity."""

    sweep: float  # over the columns, once
    matrix: float  # writing H out
    direct: float  # that, and solving with it
    root: float  # the same by QR


class Forms:
    """Solves one fit's inner problems, and remembers what they cost."""

    def __init__(self, problem: Problem) -> None:
        self.data, self.k = problem.data, math.prod(problem.shape[1:])
        is_cached = isinstance(problem.loss, Squares) and not self.data.is_sparse
        self.cache = GramCache.of(self.data) if is_cached else None
        self.work, self.sweeps = 0.0, USUAL_SWEEPS
        self.root = self.dearest_root = 0.0  # the price of QR: the latest, and the highest
        self.careful = False  # whether to suspect that forming H loses too many digits

    def turn_careful(self) -> bool:
        """After a stall: whether QR is still untried, and costs no more than the work so far."""
        if self.careful or self.root > max(self.work, NO_WAIT):
            return False
        self.careful = True
        return True

    def minimise(
        self, groups: Groups, v: Array, g: Array, curvature: Curvature, goal: Goal
    ) -> Solved:
        prices = self._prices(groups)
        self.root = prices.root
        if prices.root < np.inf:  # a small working set must not answer for the work of large ones
            self.dearest_root = max(self.dearest_root, prices.root)
            self.careful |= self.work > ROOT_PATIENCE * self.dearest_root
        by_root = self.careful and prices.root < np.inf
        if self.cache and prices.direct < np.inf and not by_root:
            inner = self.cache.pose(groups, v, g)
            inner.minimise(goal)
            self.work += prices.sweep + inner.work
            move, w = inner.v - v, np.zeros(self.data.d + self.data.bias)
            w[groups.entries] = v + move
            scores = (v + move) @ self.cache.A  # which spares reading all of X
            self.data.remember(self.data.scores, w, scores)
            return Solved(inner.v, move @ self.cache.A, inner.miss())

        if by_root or len(v) <= FEW or prices.direct <= self.sweeps * prices.sweep:
            selection = Selection(self.data, groups.entries)
            if by_root or not self._picks_columns():
                selection = Selection.of(self.data, groups.entries, self.k)
            H = written_out(selection, curvature, by_root)
            inner = ByRoot(groups, v, g, H, self.k) if by_root else ByGram(groups, v, g, H)
            inner.minimise(Goal(goal.cut / KEENER, goal.miss, goal.small_gain * KEENER))
            self.work += (prices.root if by_root else prices.matrix) + inner.work
            return Solved(inner.v, selection.scores(inner.v - v, curvature), inner.miss())

        iterating: ByColumns | ByProducts
        if can_compile() and not self._suits_products(groups):
            iterating = ByColumns(groups, v, g, self.data, curvature, budget=2 * prices.direct)
        else:
            iterating = ByProducts(groups, v, g, self.data, curvature)
        iterating.minimise(goal)
        self.work += iterating.work
        self.sweeps = HARDER * iterating.work / prices.sweep
        return Solved(iterating.v, iterating.change(), iterating.miss())

    def _suits_products(self, groups: Groups) -> bool:
        """Groups in use make a smooth problem, and BLAS takes all of softmax's classes at once."""
        is_tall = not self.data.is_sparse and self.data.n >= TALL * self.data.d
        return is_tall and not groups.singles

    def _picks_columns(self) -> bool:
        """Whether a matrix can be made from some columns without first copying them."""
        return isinstance(self.data, Table) or (self.k == 1 and is_compiled(self.data))

    def _prices(self, groups: Groups) -> Prices:
        data, size = self.data, len(groups.entries)
        stored = data.n * size
        if data.is_sparse:
            features = groups.entries[groups.entries < data.d * self.k] // self.k
            stored += int(data.counts[features].sum()) - data.n * len(features)
        sweep = 2 * costs.reading(data, stored) + costs.SWEEP_CALLS
        if size > DIRECT_LIMIT:
            return Prices(sweep, np.inf, np.inf, np.inf)
        matrix, factoring = costs.matrix(data, size, self.k, stored), costs.factoring(size)
        solving = min(factoring, self.sweeps * costs.DENSE_READ * size**2)
        root = costs.root(self.k * data.n, size)
        return Prices(sweep, matrix, matrix + solving, root)
