"""Least squares and logistic regression, the base of every model, and the table of solvers."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.special import expit

import coordinateDescent as cd
import findMin
import proxGrad
import stochasticGradient as sg
from descentcore import checks
from descentcore.arrays import Array
from descentcore.certificate import ConvergenceWarning, explain, solve
from descentcore.checks import InputError
from descentcore.driver import Result, Step
from descentcore.estimator import Estimator
from descentcore.losses import Logistic, Loss, Squares
from descentcore.penalties import L2, NO_PENALTY, Penalty
from descentcore.problem import Data, Problem

Model = TypeVar("Model", bound="LinearModel")


class Solver(NamedTuple):
    steps: Callable[[Problem, Array, np.random.Generator], Iterator[Step]]
    budget: int  # the passes that maxPasses=None allows
    needs_smooth: bool = False
    needs_vector: bool = False  # not for softmax
    random: bool = False  # its curve depends on the seed

    def fits(self, problem: Problem) -> bool:
        return (problem.is_smooth or not self.needs_smooth) and (
            len(problem.shape) == 1 or not self.needs_vector
        )


def _auto(problem: Problem, w: Array, rng: np.random.Generator) -> Iterator[Step]:
    if _in_starter():
        raise InputError("A starter folder has no 'auto' solver; try solver='findMin'.")
    from autoSolver import auto_steps

    return auto_steps(problem, w, rng)


def _proximal(problem: Problem, w: Array, rng: np.random.Generator) -> Iterator[Step]:
    if _in_starter():
        raise InputError("In a starter folder, call your proxGradL1 or proxGradGL1 directly.")
    return proxGrad.proximal_steps(problem.loss_and_gradient, problem.penalty, w)


def _in_starter() -> bool:
    return not hasattr(proxGrad, "proximal_steps")


def _steepest(norm: float) -> Solver:
    return Solver(lambda p, w, _: findMin.steepest_steps(p.funObj, w, norm), 100_000, True)


def _random_coordinates(rule: cd.Rule) -> Solver:
    return Solver(partial(cd.random_steps, rule=rule), 20_000, needs_vector=True, random=True)


SOLVERS = {
    "auto": Solver(_auto, 200_000),
    "findMin": Solver(lambda p, w, _: findMin.gradient_steps(p.funObj, w), 20_000, True),
    "proxGrad": Solver(_proximal, 20_000),
    "steepest-1": _steepest(1),
    "steepest-2": _steepest(2),
    "steepest-inf": _steepest(np.inf),
    "cd-lc": _random_coordinates(cd.lc_rule),
    "cd-lipschitz": _random_coordinates(cd.lipschitz_rule),
    "cd-uniform": _random_coordinates(cd.uniform_rule),
    "cd-cyclic": Solver(lambda p, w, _: cd.cyclic_steps(p, w), 20_000, needs_vector=True),
    "cd-greedy": Solver(lambda p, w, _: cd.greedy_steps(p, w), 100_000, needs_vector=True),
    "sgd": Solver(sg.sgd_steps, 1_000, needs_smooth=True, random=True),
    "sgd-average": Solver(sg.averaged_steps, 1_000, needs_smooth=True, random=True),
    "adagrad": Solver(sg.adagrad_steps, 1_000, needs_smooth=True, random=True),
    "sag": Solver(sg.sag_steps, 10_000, needs_smooth=True, random=True),
}


def find_solver(name: str, problem: Problem) -> Solver:
    """The named solver, if it can handle the problem."""
    able = [known for known, solver in SOLVERS.items() if solver.fits(problem)]
    if name in able:
        return SOLVERS[name]
    if name not in list(SOLVERS):
        why = f"There is no solver {name!r}"
    elif SOLVERS[name].needs_smooth:
        why = f"{name} cannot handle a penalty that is not smooth"
    else:
        why = f"{name} cannot handle softmax"
    raise InputError(f"{why}; these fit this model: {', '.join(able)}.")


class LinearModel(Estimator):
    """Minimises Σ_i loss(x_iᵀw + b, y_i) + lammy r(w). Subclasses choose the loss and r."""

    result: Result

    def __init__(
        self,
        lammy: float = 1.0,
        bias: bool = True,
        solver: str = "auto",
        tol: float = 1e-6,
        maxPasses: int | None = None,
        seed: int | None = 0,
    ) -> None:
        self.lammy, self.bias, self.solver = lammy, bias, solver
        self.tol, self.maxPasses, self.seed = tol, maxPasses, seed

    def encode(self, labels: Array, classes: Array | None) -> tuple[Array, Loss]:
        """The targets as the loss wants them, and the loss."""
        raise NotImplementedError

    def penalty(self, lammy: float, shape: tuple[int, ...]) -> Penalty:
        return L2(lammy)

    def problem(self, X: Any, y: Any) -> Problem:
        """The checked problem that `fit` hands to a solver."""
        return self._pose(X, y)[0]

    def fit(self: Model, X: Any, y: Any) -> Model:
        problem, classes = self._pose(X, y)
        return self._solve(problem, classes, problem.zeros(), X)

    def lammy_max(self, X: Any, y: Any) -> float:
        """The smallest λ that makes every weight zero; infinite for an L2 penalty."""
        return _lammy_max(copy(self).set_params(lammy=type(self)().lammy).problem(X, y))

    def path(self: Model, X: Any, y: Any, lammies: Iterable[float] | None = None) -> list[Model]:
        """A fitted copy of the model for each λ, each started from the one before.

        By default there are 50, from `lammy_max` down to a hundredth of it; for L2, 1e3 to 1e-3.
        """
        problem, classes = copy(self).set_params(lammy=1.0)._pose(X, y)
        if lammies is None and problem.is_smooth:
            lammies = np.geomspace(1e3, 1e-3, 50)
        elif lammies is None:
            lammies = (_lammy_max(problem) or 1.0) * np.geomspace(1, 0.01, 50)
        models, w = [], problem.zeros()
        for lammy in lammies:
            model = copy(self).set_params(lammy=checks.check_number("lammy", lammy))
            problem = model._penalise(problem.data, problem.y, problem.loss)
            models.append(model._solve(problem, classes, w, X))
            w = model.result.w
        return models

    def funObj(self, w: Array, X: Any, y: Any) -> tuple[float, Array]:
        """The smooth part of the objective and its gradient. An extra last row of w is a bias."""
        problem, W = self._problem_at(w, X, y)
        f, g = problem.funObj(W)
        return f, g.reshape(np.shape(w))

    def decision_function(self, X: Any) -> Array:
        """The scores Xw + b."""
        if not self.__sklearn_is_fitted__():
            raise InputError(f"This {type(self).__name__} is not fitted: call fit(X, y) first.")
        names, X = _column_names(X), checks.check_matrix(X)
        if X.shape[1] != len(self.w):
            raise InputError(
                f"X has {X.shape[1]} columns but the model was fitted on {len(self.w)}."
            )
        if names and self._names and names != self._names:
            raise InputError("X's columns differ in name or order from those it was fitted on.")
        return X @ self.w + self.b

    def _find_classes(self, labels: Array) -> Array | None:
        return None

    def _usual_classes(self, w: Array) -> Array | None:
        return None

    def _pose(self, X: Any, y: Any, classes: Array | None = None) -> tuple[Problem, Array | None]:
        X = checks.check_matrix(X)
        labels = checks.check_labels(y, X.shape[0])
        if classes is None:
            classes = self._find_classes(labels)
        return self._penalise(Data(X, bool(self.bias)), *self.encode(labels, classes)), classes

    def _penalise(self, data: Data, y: Array, loss: Loss) -> Problem:
        lammy = checks.check_number("lammy", self.lammy)
        shape = (data.d, *Problem(data, y, loss, NO_PENALTY).shape[1:])
        checks.check_size(data.n, *shape)
        return Problem(data, y, loss, self.penalty(lammy, shape))

    def _problem_at(self, w: Array, X: Any, y: Any) -> tuple[Problem, Array]:
        """The problem that w belongs to, with or without a bias, and w in its shape."""
        w = checks.as_floats(w, "w")
        # A batch may lack a class, so prefer the fitted classes, then the notes' own labels.
        known = (getattr(self, "classes", None), self._usual_classes(w))
        classes = next((c for c in known if c is not None and np.isin(y, c).all()), None)
        problem = self._pose(X, y, classes)[0]
        for bias in (False, True):
            posed = problem.on(Data(problem.data.X, bias))
            if w.size == np.prod(posed.shape):
                return posed, w.reshape(posed.shape)
        raise InputError(f"w has shape {w.shape} but this data needs {problem.shape}.")

    def _solve(self: Model, problem: Problem, classes: Array | None, w: Array, X: Any) -> Model:
        solver = find_solver(self.solver, problem)
        tol = checks.check_number("tol", self.tol)
        passes = solver.budget if self.maxPasses is None else self.maxPasses
        passes = checks.check_count("maxPasses", passes)
        seed = None if self.seed is None else checks.check_count("seed", self.seed, least=0)
        result = solve(problem, solver.steps(problem, w, np.random.default_rng(seed)), tol, passes)
        d = problem.data.d
        self.result, self.classes, self._names = result, classes, _column_names(X)
        self.w = result.w[:d]
        self.b = result.w[d] if self.bias else np.zeros(problem.shape[1:])[()]
        if not result.converged:
            warnings.warn(f"{self!r} {explain(result)}", ConvergenceWarning, stacklevel=3)
        return self


def _column_names(X: Any) -> list[str]:
    return [name for name in getattr(X, "columns", ()) if isinstance(name, str)]


def _lammy_max(problem: Problem) -> float:
    w = problem.best_constant()
    return problem.penalty.lammy_max(problem.on(problem.data.centred).loss_and_gradient(w)[1])


class Unpenalised(LinearModel):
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
        if lammy:
            name = type(self).__name__
            raise InputError(f"{name} has no penalty to set lammy for; use {name}L2 or {name}L1.")
        return NO_PENALTY


class L1Penalised(LinearModel):
    def penalty(self, lammy: float, shape: tuple[int, ...]) -> Penalty:
        return proxGrad.L1(lammy) if lammy else NO_PENALTY


class Regressor(LinearModel):
    def encode(self, labels: Array, classes: Array | None) -> tuple[Array, Loss]:
        y = np.array(checks.as_floats(labels, "y"))
        checks.check_finite(y, "y")
        return y, Squares()

    def predict(self, X: Any) -> Array:
        return self.decision_function(X)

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

    def _find_classes(self, labels: Array) -> Array:
        return checks.find_classes(labels)

    def predict(self, X: Any) -> Array:
        z = self.decision_function(X)
        return self.classes[z.argmax(axis=1) if z.ndim == 2 else (z > 0).astype(int)]

    def score(self, X: Any, y: Any) -> float:
        """The share of right predictions."""
        predicted = self.predict(X)
        return float(np.mean(predicted == checks.check_labels(y, len(predicted))))


class BinaryClassifier(Classifier):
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
        z = self.decision_function(X)
        return np.column_stack([expit(-z), expit(z)])


class leastSquares(Unpenalised, Regressor):
    """½‖Xw + b - y‖²."""


class leastSquaresL2(Regressor):
    """½‖Xw + b - y‖² + (λ/2)‖w‖²: ridge regression."""


class leastSquaresL1(L1Penalised, Regressor):
    """½‖Xw + b - y‖² + λ‖w‖₁: the lasso."""


class logReg(Unpenalised, BinaryClassifier):
    """Σ_i log(1 + exp(-y_i (x_iᵀw + b)))."""


class logRegL2(BinaryClassifier):
    """The logistic loss + (λ/2)‖w‖²."""


class logRegL1(L1Penalised, BinaryClassifier):
    """The logistic loss + λ‖w‖₁."""
