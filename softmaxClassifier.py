"""Softmax classifiers (section 2.2). W is d x k: a row per feature and a column per class.

A model's `funObj` is the smooth part of its objective, and its `minimise` hands that to the solver
that the notes name. `fit` goes that way, unless the faster solver "auto" is there to stand in.
"""

from typing import Any

import numpy as np

from descentcore.arrays import Array, FunObj
from descentcore.driver import Result
from descentcore.penalties import NO_PENALTY, Penalty
from descentmodels.kinds import L1Penalised, MultiClassifier, Unpenalised
from descentmodels.wiring import declare_standard
from findMin import findMin
from proxGrad import GroupL1, proxGradGL1, proxGradL1


def softmaxLoss(W: Array, X: Array, y: Array) -> tuple[float, Array]:
    """f(W) = Σ_i -log P_iy_i, with P_ic = exp(w_cᵀx_i) / Σ_c' exp(w_c'ᵀx_i), and its gradient.

    y holds classes from 0 to k - 1. The notes' numerator has w_1 where the example's own class is
    meant. Bishop (2006), "Pattern Recognition and Machine Learning", section 4.3.4.
    """
    Z = X @ W
    Z = Z - Z.max(axis=1, keepdims=True)  # P is unchanged, and exp cannot overflow
    logP = Z - np.log(np.exp(Z).sum(axis=1, keepdims=True))
    Y = y[:, None] == np.arange(W.shape[1])  # row i marks example i's class
    return -float(logP[Y].sum()), X.T @ (np.exp(logP) - Y)


class SoftmaxModel(MultiClassifier):
    def loss(self, W: Array, X: Any, y: Any) -> tuple[float, Array]:
        """`softmaxLoss` for any labels, and for W flat or with a bias; g is shaped like W."""
        problem, matrix = self._problem_at(W, X, y)
        f, g = softmaxLoss(matrix, problem.X, problem.y)
        return f, g.reshape(np.shape(W))

    def funObj(self, w: Array, X: Array, y: Array) -> tuple[float, Array]:
        """An L1 or a group penalty is not smooth, so it is left to the solver."""
        return self.loss(w, X, y)


class softmaxClassifier(Unpenalised, SoftmaxModel):
    """The softmax loss alone."""


class softmaxClassifierL2(SoftmaxModel):
    """The softmax loss + (λ/2)‖W‖², in the Frobenius norm."""

    def funObj(self, w: Array, X: Array, y: Array) -> tuple[float, Array]:
        """2.2.1  (f, g) for f(W) = softmax loss + (λ/2) Σ_jc W_jc², with λ = self.lammy.

        w     the matrix W, (d, k); g has its shape, or is that flattened
        X, y  (n, d) and (n,), with classes 0 to k - 1. Leave all three unchanged.

        self.loss(w, X, y) gives the loss and its gradient. Optional, as the assignment has no
        bias: a row d + 1 of w is one, and self.without_bias(w, X, y) keeps it from the penalty.

        >>> model, X, y = softmaxClassifierL2(lammy=3.0, bias=False), np.array([[2.0]]), [0]
        >>> f, g = model.funObj(np.array([[1.0, 1.0]]), X, np.array(y))
        >>> print(round(f, 3), g)  # the loss is log 2, with gradient [[-1, 1]]
        3.693 [[2. 4.]]
        """
        f, g = self.loss(w, X, y)
        W = self.without_bias(w, X, y)
        return f + self.lammy / 2 * float(np.sum(W**2)), g + self.lammy * W

    def minimise(self, funObj: FunObj, W: Array, maxEvals: int, tol: float) -> Result:
        return findMin(funObj, W, maxEvals, tol=tol)


class softmaxClassifierL1(L1Penalised, SoftmaxModel):
    """The softmax loss + λ Σ_jc |W_jc|."""

    def minimise(self, funObj: FunObj, W: Array, maxEvals: int, tol: float) -> Result:
        return proxGradL1(funObj, W, self.lammy, maxEvals, tol=tol)


class softmaxClassifierGL1(SoftmaxModel):
    """The softmax loss + λ Σ_j ‖row j of W‖, which drops whole features."""

    def groups(self, d: int, k: int) -> Array:
        """2.2.3  A (d, k) array of group labels for W, such that a zero group is an unused feature.

        Entries with the same label form a group; which numbers you use does not matter.

        >>> softmaxClassifierGL1().groups(2, 3)
        array([[0, 0, 0],
               [1, 1, 1]])
        """
        return np.repeat(np.arange(d), k).reshape(d, k)

    def penalty(self, lammy: float, shape: tuple[int, ...]) -> Penalty:
        return GroupL1(lammy, self.groups(*shape)) if lammy else NO_PENALTY

    def minimise(self, funObj: FunObj, W: Array, maxEvals: int, tol: float) -> Result:
        return proxGradGL1(funObj, W, self.lammy, self.groups(*W.shape), maxEvals, tol=tol)


declare_standard(SoftmaxModel.loss, SoftmaxModel.funObj, softmaxClassifierL2.funObj)
