"""The kinds of penalty and of target. Each of the ten models is one of each."""

from typing import Any

import numpy as np
from scipy.special import expit

import proxGrad
from descentcore import checks
from descentcore.arrays import Array, FunObj
from descentcore.checks import InputError
from descentcore.driver import Result
from descentcore.losses import Logistic, Loss, Softmax, Squares, likeliest, softmax
from descentcore.penalties import NO_PENALTY, Penalty
from descentmodels.base import LinearModel
from descentmodels.wiring import has_own_objective


class Unpenalised(LinearModel):
    lammy = _usual_lammy = 0.0

    def __init__(
        self,
        lammy: float = 0.0,
        bias: bool = True,
        solver: str = "auto",
        tol: float = 1e-6,
        maxPasses: int | None = None,
        seed: int | None = 0,
    ) -> None:
        super().__init__(lammy, bias, solver, tol, maxPasses, seed)

    def penalty(self, lammy: float, shape: tuple[int, ...]) -> Penalty:
        if lammy and not has_own_objective(self):  # which may have a use for it
            name = type(self).__name__
            raise InputError(f"{name} has no penalty to set lammy for; use {name}L2 or {name}L1.")
        return NO_PENALTY


class L1Penalised(LinearModel):
    def penalty(self, lammy: float, shape: tuple[int, ...]) -> Penalty:
        return proxGrad.L1(lammy) if lammy else NO_PENALTY

    def minimise(self, funObj: FunObj, w: Array, maxEvals: int, tol: float) -> Result:
        return proxGrad.proxGradL1(funObj, w, self.lammy, maxEvals, tol=tol)


class Regressor(LinearModel):
    def encode(self, labels: Array, classes: Array | None) -> tuple[Array, Loss]:
        y = np.array(checks.as_floats(labels, "y"))
        checks.check_finite(y, "y")
        return y, Squares()

    def predict(self, X: Any) -> Array:
        return self._scores(X)

    def score(self, X: Any, y: Any) -> float:
        """R²: 1 is perfect, and 0 is no better than the mean."""
        predicted = self.predict(X)
        y = self.encode(checks.check_labels(y, len(predicted)), None)[0]
        error, spread = np.sum((y - predicted) ** 2), np.sum((y - y.mean()) ** 2)
        return float(1 - error / spread) if spread else float(error == 0)


class Classifier(LinearModel):
    _estimator_type = "classifier"
    classes: Array

    @property
    def classes_(self) -> Array:
        return self.classes

    @property
    def coef_(self) -> Array:
        return np.atleast_2d(self._per_boundary(self.w).T)

    @property
    def intercept_(self) -> Array:
        return self._per_boundary(np.array([self.b])).ravel()

    def decision_function(self, X: Any) -> Array:
        """A score per class or, with two classes, one score that is positive for the second."""
        return self._per_boundary(self._scores(X))

    def predict(self, X: Any) -> Array:
        index = likeliest(self._scores(X))  # first, as it explains an unfitted model
        return self.classes[index]

    def score(self, X: Any, y: Any) -> float:
        """The share of right predictions."""
        predicted = self.predict(X)
        labels = checks.check_labels(y, len(predicted))
        checks.check_comparable(labels, self.classes, "the fitted classes")
        return float(np.mean(predicted == labels))

    def _find_classes(self, labels: Array) -> Array:
        return checks.find_classes(labels)

    @staticmethod
    def _per_boundary(columns: Array) -> Array:
        """Two classes have one boundary, which scikit-learn wants as one column."""
        return columns[:, 1] - columns[:, 0] if columns.shape[1:] == (2,) else columns


class BinaryClassifier(Classifier):
    _many_classes = False

    def _usual_classes(self, w: Array) -> Array:
        return np.array([-1, 1])

    def encode(self, labels: Array, classes: Any) -> tuple[Array, Loss]:
        if len(classes) != 2:
            raise InputError(
                f"{type(self).__name__} needs two classes but y has {len(classes):,};"
                " use a softmaxClassifier."
            )
        return np.where(labels == classes[1], 1.0, -1.0), Logistic()

    def predict_proba(self, X: Any) -> Array:
        """A column of probabilities for each of `classes`."""
        z = self._scores(X)
        return np.column_stack([expit(-z), expit(z)])


class MultiClassifier(Classifier):
    @property
    def W(self) -> Array:
        return self.w

    def _usual_classes(self, w: Array) -> Array | None:
        return np.arange(w.shape[1]) if w.ndim == 2 and w.shape[1] > 1 else None

    def encode(self, labels: Array, classes: Any) -> tuple[Array, Loss]:
        return np.searchsorted(classes, labels), Softmax(len(classes))

    def predict_proba(self, X: Any) -> Array:
        """A column of probabilities for each of `classes`."""
        return softmax(self._scores(X))

    def without_bias(self, W: Array, X: Any, y: Any) -> Array:
        """W with its bias, if it has one, set to zero."""
        problem, matrix = self._problem_at(W, X, y)
        weights = matrix.copy()
        weights[problem.data.d :] = 0
        return weights.reshape(np.shape(W))
