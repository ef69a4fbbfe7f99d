"""Sweeps for a model with no bias, at the pace of one that has it.

Columns of counts or raw units all lean towards the column of ones, so each step undoes part of the
last. These sweeps pretend that a bias takes up that lean. After each, the weights in use take it
up instead, by one joint step. That is not sure to descend, so the model's value is watched.
"""

import numpy as np

from autoSolver.column_hessian import ColumnHessian, Swept
from autoSolver.groups import Groups
from descentcore.arrays import EPS, Array
from descentcore.data import Data
from descentcore.losses import Curvature

LEAST_SPREAD = 1e-3  # or a constant column's share of the joint step would drown the others' digits
KEPT_GAIN = 0.5  # of the most so far; a smaller setback is soon made up


class Uphill(Exception):
    """The weights in use cannot stand in for a bias."""


class BorrowedBias(ColumnHessian):
    """For L1 with one score per example. `start` holds the weights before any sweep.

    Between sweeps the bias is zero and coupled to nothing, so all else sees the true model.
    """

    def __init__(self, data: Data, entries: Array, curvature: Curvature, start: Array) -> None:
        super().__init__(data, np.append(entries, data.d), curvature, np.zeros(1))
        self.coupling = self.A.C[:, 0].copy()
        self.lean = self.coupling / np.maximum(self.diagonal, LEAST_SPREAD * self.coupling**2)
        self.joint, self.of_joint = np.zeros(len(start)), self._blank()[1]
        self.start, self.repaid, self.least = start, np.zeros(0), 0.0

    def sweep(self, groups: Groups, v: Array, g: Array, L: Array, order: Array) -> Swept:
        if not np.array_equal(v, self.repaid):
            self._repay(groups, v, g)
        self.A.C[:, 0] = self.coupling
        swept = super().sweep(groups, v, g, L, order)
        self.A.C[:] = self.state.b[:] = 0
        self._repay(groups, v, g)
        move, bend = v - self.start, self.memory @ (self.memory * self.memory_weights)
        value = g @ move + bend / 2 + groups.growth(self.start, move)
        if not value <= KEPT_GAIN * self.least:
            raise Uphill
        self.least = min(self.least, value)
        return swept

    def _repay(self, groups: Groups, v: Array, g: Array) -> None:
        """Minimise along the lean of the weights in use."""
        joint, T = self.lean * (v != 0), self.state.T[0]
        self.push(np.arange(len(v)), joint - self.joint, self.of_joint)
        self.joint, change = joint, self.of_joint.T[0]
        scores = change * self.memory_weights[:-1]
        slope = joint @ (g + groups.lammies * np.sign(v)) + scores @ T
        t = -slope / (scores @ change + EPS)  # with no weight in use, only rounding is left
        v += t * joint
        T += t * change
        self.repaid = v.copy()
