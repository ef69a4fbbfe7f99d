"""Certificates and optima on random problems, judged by code that shares nothing with ours."""

import numpy as np
import pytest
from hard_problems import MODELS, by_scikit_learn, draw, examine, fit_quietly, objective
from hard_problems import optimality_residual as residual
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog

from linearModels import (
    SOLVERS,
    leastSquares,
    leastSquaresL1,
    leastSquaresL2,
    logReg,
    logRegL1,
    logRegL2,
)
from softmaxClassifier import (
    softmaxClassifier,
    softmaxClassifierGL1,
    softmaxClassifierL1,
    softmaxClassifierL2,
)


@pytest.fixture(autouse=True)
def no_compiling(monkeypatch, request):
    if "large" not in request.node.name:
        monkeypatch.setenv("DESCENTLAB_NUMBA", "0")


@pytest.mark.parametrize("seed", [*range(100), 1233, 1616, 2173, 2454, 6078, 9613, 15544])
def test_hard_problems_converge_and_no_gap_understates_the_error(seed):
    outcome, false_certificates = examine(seed)
    assert outcome in ("converged", "no optimum") and not false_certificates


@settings(max_examples=100)
@given(st.integers(0, 10**6))
def test_the_optimality_conditions_hold(seed):
    case = draw(seed, tame=True)
    model = fit_quietly(case.model, case.stored, case.y, tol=1e-12)
    assert model.result.outcome in ("converged", "no optimum")
    assert model.result.outcome == "no optimum" or residual(model, case.X, case.y) < 1e-5


@given(st.integers(0, 10**6), st.sampled_from([logReg, softmaxClassifier]))
def test_no_optimum_is_reported_exactly_when_a_linear_program_separates(seed, kind):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(-1, 2, size=(12, 3)), np.append([0, 1], rng.integers(2, size=10))
    margins = np.column_stack([X, np.ones(12)]) * (2 * y - 1)[:, None]
    best = linprog(-margins.sum(axis=0), -margins, np.zeros(12), bounds=(-1, 1)).fun
    outcome = fit_quietly(kind(), X, y).result.outcome
    assert outcome == ("no optimum" if best < -1e-6 else "converged")


@pytest.mark.parametrize("seed", range(10))
def test_every_solver_approaches_the_same_optimum(seed):
    model, X, y, *_ = draw(seed, tame=True)
    best = model.fit(X, y).result.f
    for name, solver in SOLVERS.items():
        if solver.fits(model.problem(X, y)):
            sublinear = name in ("sgd", "sgd-average", "adagrad", "adam")
            fitted = fit_quietly(model, X, y, solver=name, maxPasses=30 if sublinear else None)
            f = objective(model, X, y, fitted.w, fitted.b)[0]
            assert f == pytest.approx(fitted.result.f, rel=1e-12), name
            assert f == pytest.approx(best, rel=0.1 if sublinear else 1e-6), name
            assert fitted.result.converged or sublinear, name


def large(kind, n, d, density, wild=False):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < density) / np.sqrt(d * density)
    z = X @ rng.normal(size=(d, 4)) + 0.5 * rng.normal(size=(n, 4))
    y = [z[:, 0], z[:, 0] > 0.3, z.argmax(axis=1)][min(MODELS.index(kind) // 3, 2)]
    return (X + 1e4 * (np.arange(d) < 3)) * 10 ** rng.uniform(-6, 6, d) if wild else X, y


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("wild", [False, True])
@pytest.mark.parametrize("bias", [False, True])
def test_large_dense_problems(kind, wild, bias):
    X, y = large(kind, 4000, 80, 1, wild)
    model = kind(bias=bias).fit(X, y)
    assert model.result.converged and residual(model, X, y) < 2e-3


@pytest.mark.parametrize("kind", [leastSquaresL1, logRegL1])
@pytest.mark.parametrize("share", [1e-2, 1e-5])
def test_large_wide_problems(kind, share):
    X, y = large(kind, 250, 1500, 1)
    model = kind(kind().lammy_max(X, y) * share).fit(X, y)
    assert model.result.converged and residual(model, X, y) < 1e-4


def test_wide_ridge_in_mixed_units_matches_the_closed_form():
    X, y = large(leastSquaresL2, 40, 2600, 1)
    X *= np.geomspace(1e-3, 1e3, 2600)
    model = leastSquaresL2(bias=False).fit(X, y)
    assert model.result.converged
    assert model.result.f == pytest.approx(y @ np.linalg.solve(X @ X.T + np.eye(40), y) / 2)


@pytest.mark.parametrize(
    "model",
    [
        *(leastSquaresL2(), logRegL2(), logRegL2(0.003), softmaxClassifierL2(bias=False)),
        *(leastSquares(), logRegL1(0.1), softmaxClassifierL1(0.2), softmaxClassifierGL1(0.5)),
    ],
    ids=repr,
)
def test_large_sparse_problems(model):
    X, y = large(type(model), 4000, 2600, 0.012)
    stored = sparse.csr_array(X)
    assert model.fit(stored, y).result.converged and residual(model, X, y) < 2e-3
    if "L2" in repr(model):
        rival = objective(model, X, y, *by_scikit_learn(model, stored, y))[0]
        assert model.result.f - model.result.gap <= rival * (1 + 1e-12)
