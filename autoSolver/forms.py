"""Chooses how each L1 inner problem holds its Hessian: by its cost, against the work counted."""

import numpy as np

from autoSolver import costs
from autoSolver.by_columns import ByColumns
from autoSolver.by_matrix import FEW, ByGram, ByRoot, written_out
from autoSolver.by_products import ByProducts
from autoSolver.groups import Groups
from autoSolver.subproblem import Goal, Selection, Subproblem
from descentcore.arrays import Array
from descentcore.compiled import can_compile
from descentcore.hessian import DIRECT_LIMIT
from descentcore.losses import Curvature
from descentcore.problem import Data

USUAL_SWEEPS = 8.0  # what a step is expected to take, until one has been counted
MATRIX_CUT = 1e-3  # once H is written out, further digits cost less than further steps
ROOT_PATIENCE = 40  # QR takes over once this many of its steps could have been paid for


class Forms:
    """Solves one fit's inner problems, and remembers what they cost."""

    def __init__(self, data: Data, k: int) -> None:
        self.data, self.k = data, k
        self.work, self.sweeps = 0.0, USUAL_SWEEPS
        self.careful = False  # whether to suspect that forming H loses too many digits

    def minimise(
        self, groups: Groups, v: Array, g: Array, curvature: Curvature, goal: Goal
    ) -> tuple[Array, Array, float]:
        """The solution, the change that it makes in the scores, and its `miss`."""
        data, size = self.data, len(v)
        entries = self._stored(groups.entries // self.k)
        sweep = 2 * costs.reading(data, entries) + costs.CALLS
        matrix = costs.matrix(data, size, entries)
        root = self.k * (costs.dense_matrix(data.n, size) + costs.factoring(size))
        price = matrix + min(costs.factoring(size), self.sweeps * costs.DENSE_READ * size**2)
        if size > DIRECT_LIMIT:
            price = root = np.inf
        self.careful |= self.work > ROOT_PATIENCE * root
        by_root = self.careful and root < np.inf
        direct = by_root or size <= FEW or price <= self.sweeps * sweep

        selection = Selection(data, groups.entries)
        if direct or not (data.is_sparse and can_compile()):
            selection = selection.alone(self.k)
        inner: Subproblem | ByColumns
        if direct:
            goal = goal._replace(cut=MATRIX_CUT)
            H = written_out(selection, curvature, by_root)
            inner = (ByRoot if by_root else ByGram)(groups, v, g, H)
        elif can_compile():
            inner = ByColumns(groups, v, g, selection, curvature, budget=2 * price)
        else:
            inner = ByProducts(groups, v, g, selection, curvature)
        inner.minimise(goal)

        self.work += inner.work
        if direct:
            self.work += root if by_root else matrix
        else:
            self.sweeps = inner.work / sweep
        return inner.v, selection.scores(inner.v - v, curvature), inner.miss()

    def _stored(self, features: Array) -> int:
        """The entries that these columns hold, among which the bias's may be."""
        data, weights = self.data, features[features < self.data.d]
        return int(data.counts[weights].sum()) + data.n * (len(features) - len(weights))
