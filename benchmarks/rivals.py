"""Every peer that solves a task's very problem, the likely winners first."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import celer
import numpy as np
import skglm
from cyanure.estimators import Classifier, Regression
from glum import GeneralizedLinearRegressor
from scipy import sparse
from sklearn import linear_model as sk
from workloads import Task

# isort: split
from hard_problems import kinds

# (X, y, tolerance, threads) -> (w, b) for each λ
Rival = Callable[[Any, Any, float, int], list[tuple[Any, Any]]]
Rivals = Iterator[tuple[str, Rival]]

MATRIX_LIMIT = 5_000  # weights, past which a peer's Hessian would fill the memory
PLENTY = 100_000  # iterations: the clock stops a peer, not its count


def rivals(task: Task) -> Rivals:
    loss, penalty = kinds(task.model)
    if len(task.lammies) > 1:
        yield from _lasso_paths(task)
        return
    if loss == "softmax" and task.y.max() == 1:
        return  # the peers fit two classes with one column of weights
    if loss == "squares":
        yield from _ridges(task) if penalty == "L2" else _lassos(task)
    elif penalty != "GL1":
        yield from _classifiers(task)
    alpha, bias = task.model.lammy / len(task.y), task.model.bias
    if loss != "softmax" and task.X.shape[1] <= MATRIX_LIMIT:
        family = "normal" if loss == "squares" else "binomial"
        glum = partial(GeneralizedLinearRegressor, alpha=alpha, family=family, fit_intercept=bias)
        yield "glum", _fitting(glum, "gradient_tol", l1_ratio=float(penalty == "L1"))
    kind = {
        "squares": Regression,
        "logistic": partial(Classifier, loss="logistic"),
        "softmax": partial(Classifier, loss="multiclass-logistic"),
    }[loss]
    norm = {"L2": "l2", "L1": "l1", "GL1": "l1l2"}[penalty]
    cyanure = partial(kind, penalty=norm, lambda_1=alpha, fit_intercept=bias, verbose=False)
    yield "cyanure", _fitting(cyanure, threads="n_threads", max_iter=5_000)


def _fitting(kind: Any, tolerance: str = "tol", threads: str = "", **settings: Any) -> Rival:
    """An estimator as a rival, given its names for the tolerance and the number of threads."""

    def fit(X: Any, y: Any, tol: float, count: int) -> list[tuple[Any, Any]]:
        chosen = {name: value for name, value in [(tolerance, tol), (threads, count)] if name}
        fitted = kind(**settings, **chosen).fit(X, y)
        w = fitted.coef_.T if kind is sk.LogisticRegression else fitted.coef_
        return [(w, fitted.intercept_ if fitted.fit_intercept else 0.0)]

    return fit


def _ridges(task: Task) -> Rivals:
    model, solvers = task.model, ["lsqr", "sparse_cg", "sag"]
    if not sparse.issparse(task.X):
        solvers = ["cholesky", "svd", *solvers, "saga"]
    shared = {"alpha": model.lammy, "fit_intercept": model.bias, "max_iter": PLENTY}
    for solver in solvers:
        yield f"scikit-learn {solver}", _fitting(sk.Ridge, solver=solver, **shared)


def _lassos(task: Task) -> Rivals:
    (n, d), is_dense = task.X.shape, not sparse.issparse(task.X)
    shared = {"alpha": task.model.lammy / n, "fit_intercept": task.model.bias}
    if is_dense and n > d:
        yield "scikit-learn Gram", _fitting(sk.Lasso, precompute=True, max_iter=PLENTY, **shared)
    yield "celer", _fitting(celer.Lasso, **shared)
    yield "skglm", _fitting(skglm.Lasso, **shared)
    yield "scikit-learn", _fitting(sk.Lasso, max_iter=PLENTY, **shared)
    if is_dense:
        yield "scikit-learn LARS", _fitting(sk.LassoLars, "", max_iter=PLENTY, **shared)


def _classifiers(task: Task) -> Rivals:
    model, (n, d), (loss, penalty) = task.model, task.X.shape, kinds(task.model)
    shared = {"fit_intercept": model.bias}

    def scikit(solver: str, **more: Any) -> tuple[str, Rival]:
        more |= {"C": 1 / model.lammy, "l1_ratio": float(penalty == "L1"), "random_state": 0}
        name = f"scikit-learn {solver}" + (" (dual)" if more.get("dual") else "")
        return name, _fitting(
            sk.LogisticRegression, solver=solver, max_iter=PLENTY, **more, **shared
        )

    if penalty == "L2":
        if d * (1 if loss == "logistic" else task.y.max() + 1) <= min(n, MATRIX_LIMIT):
            yield scikit("newton-cholesky")
        yield from (scikit("newton-cg"), scikit("lbfgs"))
    if loss == "logistic":
        # liblinear penalises the bias. A large constant column hides that, and slows it down.
        for scaling in (10, 1000) if model.bias else (1,):
            yield scikit("liblinear", intercept_scaling=scaling)
            if penalty == "L2":
                yield scikit("liblinear", intercept_scaling=scaling, dual=True)
    if loss == "logistic" and penalty == "L1":
        yield "skglm", _fitting(skglm.SparseLogisticRegression, alpha=model.lammy / n, **shared)
        if not model.bias:
            yield "celer", _fitting(celer.LogisticRegression, C=1 / model.lammy)
    if penalty == "L2":
        yield scikit("sag")
    yield scikit("saga")


def _lasso_paths(task: Task) -> Rivals:
    """For dense data with a bias, which these functions leave to their caller."""
    alphas = task.lammies / len(task.y)

    def centring(path: Callable[..., Any]) -> Rival:
        def fit(X: Any, y: Any, tol: float, _: int) -> list[tuple[Any, Any]]:
            means, mean = X.mean(axis=0), y.mean()
            W = path(np.subtract(X, means, order="F"), y - mean, alphas=alphas, tol=tol)[1]
            return [(w, mean - means @ w) for w in W.T]

        return fit

    def by_skglm(X: Any, y: Any, alphas: Any, tol: float) -> Any:
        return skglm.Lasso(tol=tol, fit_intercept=False).path(X, y, alphas)

    def by_glum(X: Any, y: Any, tol: float, _: int) -> list[tuple[Any, Any]]:
        settings = {"alpha": list(alphas), "alpha_search": True, "l1_ratio": 1, "gradient_tol": tol}
        fitted = GeneralizedLinearRegressor(**settings).fit(X, y)
        return list(zip(fitted.coef_path_, fitted.intercept_path_, strict=True))

    yield "scikit-learn", centring(partial(sk.lasso_path, max_iter=PLENTY))
    yield "celer", centring(partial(celer.celer_path, pb="lasso"))
    yield "skglm", centring(by_skglm)
    yield "glum", by_glum
