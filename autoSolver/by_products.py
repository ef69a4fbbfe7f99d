"""The inner problem through products with X: for groups on a tall table, or with no compiler."""

from collections.abc import Iterator

import numpy as np

from autoSolver import costs
from autoSolver.groups import Groups
from autoSolver.subproblem import Selection, Subproblem
from descentcore.algebra import conjugate_gradient
from descentcore.arrays import TINY, Array, length
from descentcore.data import Data
from descentcore.hessian import Hessian
from descentcore.losses import Curvature

EXPLORING_STEPS = 20
POLISHING_STEPS = 100
STIFFENING = 1.2  # the least factor by which a step that proved too long is cut
POLISH_CUT = 0.01  # float32 products, and signs that may yet change, make more digits useless


class ByProducts(Subproblem):
    """Accelerated proximal gradient, then conjugate gradients."""

    def __init__(
        self, groups: Groups, v: Array, g: Array, data: Data, curvature: Curvature
    ) -> None:
        selection = Selection.of(data, groups.entries, curvature.diagonal.size // data.n)
        self.change = lambda: selection.scores(self.v - v, curvature)
        hessian, self.entries = Hessian(selection.data, curvature), selection.entries
        super().__init__(groups, v, g, hessian.diagonal().ravel()[self.entries])
        self.hessian = hessian.single()
        self.L = np.maximum.reduceat(self.diagonal, groups.starts[:-1])  # for each group
        self.stiffness = 1.0  # H ≤ stiffness diag(L), as far as has been seen

    def times(self, v: Array) -> Array:
        full = np.zeros(self.hessian.shape)
        full.ravel()[self.entries] = v
        self.work += costs.product(self.hessian.data, self.hessian.k) / 2  # in float32
        return self.hessian.times(full).ravel()[self.entries]

    def explore(self, target: float) -> bool:
        groups, ahead, g_ahead, age = self.groups, self.v, self.g, 0
        for _ in range(EXPLORING_STEPS):
            L = self.stiffness * self.L
            aim = ahead - g_ahead / groups.spread(L)
            keep = np.maximum(0, 1 - groups.lammies / (L * groups.norms(aim) + TINY))
            v = aim * groups.spread(keep)
            move = v - ahead
            product = self.times(move)
            seen = float(move @ product / (L @ groups.sums(move * move) + TINY))
            if seen > 1:
                self.stiffness *= max(STIFFENING, seen)
                continue
            g = g_ahead + product
            uphill = L @ groups.sums(move * (v - self.v)) < 0
            age = 0 if uphill else age + 1
            momentum = age / (age + 3)
            ahead, g_ahead = v + momentum * (v - self.v), g + momentum * (g - self.g)
            self.v, self.g = v, g
            if self.residual() <= target:
                return True
        return False

    def newton_moves(self, on: Array, g: Array, target: float) -> Iterator[Array]:
        groups, bend = self.groups, self.bend()
        units, L, kept = groups.units(self.v), groups.spread(self.L), groups.spread(on)

        def along(v: Array) -> Array:
            return units * groups.spread(groups.sums(units * v))

        def times(v: Array) -> Array:
            return (self.times(v) + bend * (v - along(v))) * kept

        def precondition(r: Array) -> Array:
            radial = along(r)
            return radial / L + (r - radial) / (L + bend)

        cut = max(POLISH_CUT, target / 2 / (length(g * kept / np.sqrt(self.diagonal)) + TINY))
        return self.shortened(
            -conjugate_gradient(times, g * kept, precondition, cut, POLISHING_STEPS)
        )
