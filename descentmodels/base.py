"""What every model does: check its input, pose the problem, solve it and keep the answer."""

import warnings
from collections.abc import Iterable
from copy import copy
from itertools import zip_longest
from time import perf_counter
from typing import Any, TypeVar

import numpy as np

from descentcore import checks
from descentcore.arrays import Array, FunObj
from descentcore.certificate import ConvergenceWarning, explain, is_proved, proved_result, solve
from descentcore.checks import InputError
from descentcore.data import Data
from descentcore.driver import Result, Step
from descentcore.estimator import Estimator
from descentcore.losses import Loss
from descentcore.penalties import L2, NO_PENALTY, Penalty
from descentcore.problem import Problem
from descentcore.threads import one_blas_thread
from descentmodels.solvers import SOLVERS, find_solver
from descentmodels.wiring import BUDGET, Wiring, declare_standard, has_own_objective
from findMin import findMin

Model = TypeVar("Model", bound="LinearModel")

PATH_LENGTH = 50
L2_PATH = 1e3, 1e-3
L1_PATH = 1.0, 0.01  # as shares of lammy_max


class LinearModel(Estimator):
    """Minimises Σ_i loss(x_iᵀw + b, y_i) + lammy r(w). Subclasses choose the loss and r."""

    result: Result
    _usual_lammy = 1.0
    # For a subclass whose own __init__ does not call this one.
    lammy, bias, solver, tol = _usual_lammy, True, "auto", 1e-6
    maxPasses: int | None = None
    seed: int | None = 0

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

    def funObj(self, w: Array, X: Any, y: Any) -> tuple[float, Array]:
        """The smooth part of the objective and its gradient. An extra last row of w is a bias."""
        problem, W = self._problem_at(w, X, y)
        f, g = problem.funObj(W)
        return f, g.reshape(np.shape(w))

    def minimise(self, funObj: FunObj, w: Array, maxEvals: int, tol: float) -> Result:
        """The notes' way to fit this model, given its smooth part. wiring.py says when it runs."""
        return findMin(funObj, w, maxEvals, tol=tol)

    def problem(self, X: Any, y: Any) -> Problem:
        """The checked problem that `fit` hands to a solver."""
        return self._pose(X, y)[0]

    def fit(self: Model, X: Any, y: Any) -> Model:
        problem, classes = self._pose(X, y)
        return self._solve(problem, classes, problem.zeros(), X)

    def lammy_max(self, X: Any, y: Any) -> float:
        """The smallest λ that makes every weight zero; infinite for an L2 penalty."""
        model = copy(self).set_params(lammy=self._usual_lammy)
        return model._lammy_max(*model._pose(X, y))

    def path(self: Model, X: Any, y: Any, lammies: Iterable[float] | None = None) -> list[Model]:
        """A fitted copy of the model for each λ, each started from the one before.

        By default there are 50, from `lammy_max` down to a hundredth of it; for L2, 1e3 to 1e-3.
        """
        model = copy(self).set_params(lammy=1.0)
        problem, classes = model._pose(X, y)
        if lammies is None and problem.is_smooth:
            lammies = np.geomspace(*L2_PATH, PATH_LENGTH)
        elif lammies is None:
            top = model._lammy_max(problem, classes) or 1.0
            lammies = top * np.geomspace(*L1_PATH, PATH_LENGTH)
        models = [copy(self).set_params(lammy=checks.check_number("lammy", v)) for v in lammies]
        w, (tol, _), started = problem.zeros(), self._tol_and_seed(), perf_counter()
        steps = self._together(problem, models)
        seconds = perf_counter() - started
        for model, step in zip_longest(models, steps):
            if step and is_proved(step, tol):
                model._keep(proved_result(step, seconds / len(steps)), classes, X)
            else:
                posed = model._penalise(problem.data, problem.y, problem.loss)
                model._solve(posed, classes, step.w if step else w, X)
            w = model.result.w
        return models

    def decision_function(self, X: Any) -> Array:
        """The scores Xw + b."""
        return self._scores(X)

    @property
    def coef_(self) -> Array:
        return self.w

    @property
    def intercept_(self) -> Any:
        return self.b

    @property
    def n_features_in_(self) -> int:
        return len(self.w)

    def _scores(self, X: Any) -> Array:
        self.check_fitted()
        names, X = checks.column_names(X), checks.check_matrix(X)
        if X.shape[1] != len(self.w):
            raise InputError(
                f"X has {X.shape[1]} columns but the model was fitted on {len(self.w)}."
            )
        checks.check_same_columns(names, self._names)
        return X @ self.w + self.b

    def _find_classes(self, labels: Array) -> Array | None:
        return None

    def _usual_classes(self, w: Array) -> Array | None:
        return None

    def _lammy_max(self, problem: Problem, classes: Array | None) -> float:
        if not has_own_objective(self):
            return problem.lammy_max()
        self.classes = classes
        return Wiring(self, problem).lammy_max()

    def _pose(self, X: Any, y: Any, classes: Array | None = None) -> tuple[Problem, Array | None]:
        data = Data.checked(X, checks.check_flag("bias", self.bias))
        labels = checks.check_labels(y, data.n)
        if classes is None:
            classes = self._find_classes(labels)
        return self._penalise(data, *self.encode(labels, classes)), classes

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
        classes = next((c for c in known if c is not None and checks.all_among(y, c)), None)
        problem = self._pose(X, y, classes)[0]
        for bias in (False, True):
            posed = problem.on(Data(problem.data.X, bias))
            if w.size == np.prod(posed.shape):
                return posed, w.reshape(posed.shape)
        raise InputError(f"w has shape {w.shape} but this data needs {problem.shape}.")

    def _solve(self: Model, problem: Problem, classes: Array | None, w: Array, X: Any) -> Model:
        tol, seed = self._tol_and_seed()
        if self._is_wired(problem):
            budget = self._budget(BUDGET)
            vars(self).pop("result", None)  # funObj reads `classes`, so the old fit ends here
            self.classes = classes
            result, why = Wiring(self, problem).solve(w, tol, budget)
        else:
            solver = find_solver(self.solver, problem)
            rng = np.random.default_rng(seed) if solver.needs_rng else None
            steps = solver.steps(problem, w, rng)
            result = solve(problem, steps, tol, self._budget(solver.budget))
            why = "" if result.converged else explain(result)
        self._keep(result, classes, X)
        if why:
            warnings.warn(f"{self!r} {why}", ConvergenceWarning, stacklevel=3)
        return self

    def _keep(self, result: Result, classes: Array | None, X: Any) -> None:
        self.result, self.classes, self._names = result, classes, checks.column_names(X)
        self.w = result.w[:-1] if self.bias else result.w
        self.b = result.w[-1] if self.bias else np.zeros(result.w.shape[1:])[()]

    def _together(self, problem: Problem, models: list["LinearModel"]) -> list[Step]:
        """A step for each model of a path, if the solver can find them all at once."""
        if self.maxPasses is not None or self._is_wired(problem):
            return []
        path = find_solver(self.solver, problem).path
        lammies = np.array([model.penalty(model.lammy, problem.shape).lammy for model in models])
        if not (path and lammies.all()):
            return []
        with one_blas_thread(problem.data.size), np.errstate(all="ignore"):
            return path(problem, lammies)

    def _tol_and_seed(self) -> tuple[float, int | None]:
        tol = checks.check_number("tol", self.tol)
        return tol, None if self.seed is None else checks.check_count("seed", self.seed, least=0)

    def _budget(self, usual: int) -> int:
        return checks.check_count("maxPasses", usual if self.maxPasses is None else self.maxPasses)

    def _is_wired(self, problem: Problem) -> bool:
        able = ["auto", "proxGrad"]
        if not has_own_objective(self):
            return self.solver in able and self.solver not in SOLVERS
        if problem.is_smooth:
            able.append("findMin")
        if self.solver not in able:
            raise InputError(
                f"{type(self).__name__} has an objective of its own, which {self.solver!r} cannot"
                f" minimise; these fit this model: {', '.join(able)}."
            )
        return True


declare_standard(LinearModel.funObj)
