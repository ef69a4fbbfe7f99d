"""The problem that every solver is given: minimise F(w) = Σ_i loss(x_iᵀw + b, y_i) + r(w)."""

from copy import copy
from functools import cached_property

import numpy as np

from descentcore.arrays import Array, Matrix, per_row
from descentcore.compressed import sorted_rows
from descentcore.data import Data
from descentcore.losses import Loss, Softmax
from descentcore.penalties import L2, Penalty, SparingBias


class Problem:
    """Data, targets, a loss and a penalty.

    w is a vector, or for softmax a matrix with a column per class. With a bias it has one more
    row, the last, which is not penalised.
    """

    def __init__(self, data: Data, y: Array, loss: Loss, penalty: Penalty) -> None:
        self.data, self.y, self.loss = data, y, loss
        self.weight_penalty, self.lammy = penalty, penalty.lammy
        self.penalty: Penalty = SparingBias(penalty) if data.bias else penalty
        self.is_smooth = isinstance(penalty, L2)
        rows = data.d + data.bias
        self.k = loss.classes if isinstance(loss, Softmax) else 1  # scores for each example
        self.shape = (rows, self.k) if isinstance(loss, Softmax) else (rows,)

    def on(self, data: Data) -> "Problem":
        """The same targets, loss and penalty on other columns."""
        return self if data is self.data else Problem(data, self.y, self.loss, self.weight_penalty)

    def with_lammy(self, lammy: float) -> "Problem":
        penalty = copy(self.weight_penalty)
        penalty.lammy = lammy
        return Problem(self.data, self.y, self.loss, penalty)

    def zeros(self) -> Array:
        return np.zeros(self.shape)

    def best_constant(self) -> Array:
        """The best w whose weights are all zero: only the bias is fitted."""
        w = self.zeros()
        if self.data.bias:
            w[-1] = self.loss.best_constant(self.y)
        return w

    def lammy_max(self) -> float:
        """The least λ at which `best_constant` is optimal."""
        data = self.data.centred
        slopes = self.loss.evaluate(data.recall(data.scores, self.best_constant()), self.y)[1]
        return self.penalty.lammy_max(data.recall(data.gradient, slopes))

    def objective(self, w: Array) -> float:
        return self.loss.evaluate(self.data.scores(w), self.y)[0] + self.penalty.value(w)

    def loss_and_gradient(self, w: Array) -> tuple[float, Array]:
        f, slopes = self.loss.evaluate(self.data.scores(w), self.y)
        return f, self.data.gradient(slopes)

    def funObj(self, w: Array) -> tuple[float, Array]:
        """The smooth part of F and its gradient: the loss, and the penalty if it is L2."""
        f, g = self.loss_and_gradient(w)
        if self.is_smooth and self.lammy:
            return f + self.penalty.value(w), g + self.lammies * w
        return f, g

    @cached_property
    def X(self) -> Matrix:
        """The data with the bias's column of ones written out, last; if sparse, in order."""
        return sorted_rows(self.data.written_out)

    @cached_property
    def lammies(self) -> Array:
        """λ for each row of w: zero for the bias."""
        lammies = np.full(self.shape[0], float(self.lammy))
        lammies[self.data.d :] = 0
        return per_row(lammies, self.zeros())
