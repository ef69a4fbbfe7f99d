"""Softmax classifiers (section 2.2). W is d x k: a row per feature and a column per class."""

from typing import Any

import numpy as np

from descentcore.arrays import Array
from descentcore.losses import Loss, Softmax, softmax
from descentcore.penalties import NO_PENALTY, Penalty
from linearModels import Classifier, L1Penalised, Unpenalised
from proxGrad import GroupL1


class SoftmaxModel(Classifier):
    @property
    def W(self) -> Array:
        return self.w

    def _usual_classes(self, w: Array) -> Array | None:
        return np.arange(w.shape[1]) if w.ndim == 2 and w.shape[1] > 1 else None

    def encode(self, labels: Array, classes: Any) -> tuple[Array, Loss]:
        return np.searchsorted(classes, labels), Softmax(len(classes))

    def predict_proba(self, X: Any) -> Array:
        """A column of probabilities for each of `classes`."""
        return softmax(self.decision_function(X))

    def loss(self, W: Array, X: Any, y: Any) -> tuple[float, Array]:
        """The softmax loss with no penalty, and its gradient, shaped like W."""
        problem, matrix = self._problem_at(W, X, y)
        f, g = problem.loss_and_gradient(matrix)
        return f, g.reshape(np.shape(W))

    def without_bias(self, W: Array, X: Any, y: Any) -> Array:
        """W with its bias, if it has one, set to zero."""
        problem, matrix = self._problem_at(W, X, y)
        return np.where(problem.lammies > 0, matrix, 0.0).reshape(np.shape(W))


class softmaxClassifier(Unpenalised, SoftmaxModel):
    """Σ_i -w_{y_i}ᵀx_i + log Σ_c exp(w_cᵀx_i)."""


class softmaxClassifierL2(SoftmaxModel):
    """The softmax loss + (λ/2)‖W‖², in the Frobenius norm."""

    def funObj(self, w: Array, X: Array, y: Array) -> tuple[float, Array]:
        """2.2.1  (f, g) for f(W) = softmax loss + (λ/2) Σ_jc W_jc², with λ = self.lammy.

        w     the matrix W, (d, k); g has its shape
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


class softmaxClassifierL1(L1Penalised, SoftmaxModel):
    """The softmax loss + λ Σ_jc |W_jc|."""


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
