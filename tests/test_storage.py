"""However a fit stores X for itself, it solves the problem that it was given."""

import numpy as np
import pytest
from hard_problems import MODELS, fit_quietly, kinds, objective
from hard_problems import optimality_residual as residual
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import Ridge

from descentcore import threads
from descentcore.data import SAMPLE, Data, Table
from descentcore.hessian import Hessian
from descentcore.losses import Curvature
from linearModels import leastSquaresL1, leastSquaresL2, logRegL2

pytest.importorskip("numba")  # a small table is made sparse only once it is loaded


def one_hot(rng, n, levels):
    """Levels that grow ever rarer."""
    blocks = []
    for count in levels:
        shares = 1 / np.arange(1, count + 1)
        level = rng.choice(count, n, p=shares / shares.sum())
        blocks.append(sparse.csr_array((np.ones(n), (np.arange(n), level)), shape=(n, count)))
    return sparse.hstack(blocks, "csr")


def dummies(seed):
    """Dummy columns beside a year, an income and a constant; and a noisy score."""
    rng = np.random.default_rng(seed)
    raw = rng.normal([2000, 5e4, 7], [10, 2e4, 0], (6000, 3))
    X = np.c_[raw, one_hot(rng, 6000, [30, 15, 2]).toarray()]
    z = X @ (rng.normal(size=X.shape[1]) / (4 * X.std(axis=0) + 2))
    return X, z - z.mean() + 2 * rng.normal(size=len(z))


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("form", ["raw", "by column, no bias", "standardised"])
def test_dense_dummies_are_fitted_as_sparse_and_reach_the_optimum(kind, form):
    X, z = dummies(0)
    model = kind(bias="no bias" not in form, tol=1e-9)
    y = {"squares": z, "logistic": z > 0, "softmax": np.digitize(z, [-1, 1])}[kinds(model)[0]]
    if form == "standardised":
        X = (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-9)
    X = np.asfortranarray(X) if "by column" in form else X
    assert model.problem(X, y).data.centred.is_sparse
    model = fit_quietly(model, X, y)
    assert model.result.converged and residual(model, X, y) < 1e-4
    assert model.result.f == pytest.approx(objective(model, X, y, model.w, model.b)[0], rel=1e-9)


@pytest.mark.parametrize("order", "CF")
def test_a_table_that_only_seems_to_hold_dummies_stays_dense(order):
    X = np.random.default_rng(0).random((6000, 50)).copy(order)
    X[:: len(X) // SAMPLE + 1] = 1
    assert not Data(X, True).centred.is_sparse


@pytest.mark.parametrize("cores", [1, 3])
@given(st.integers(0, 10**6), st.sampled_from([(9, 2), (3000, 25), (8000, 90)]), st.booleans())
def test_a_table_gives_the_plain_products(cores, seed, shape, bias):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=shape) + 50 * (rng.random(shape[1]) < 0.2)
    table, A = Data(X, bias).centred, np.c_[X, np.ones(len(X))][:, : shape[1] + bias]
    W, D = rng.normal(size=(A.shape[1], 3)), rng.random(len(X))
    assert isinstance(table, Table) and np.allclose(table.scores(table.shift_bias(W, +1)), A @ W)
    S, some = table.scores(np.eye(A.shape[1])), np.array([0, A.shape[1] - 1])
    assert np.allclose(table.gradient(D), D @ S)
    with pytest.MonkeyPatch.context() as patch, threads.one_blas_thread(10**6):
        patch.setattr(threads, "cores", lambda: cores)
        hessian, H = Hessian(table, Curvature(D)), S.T * D @ S
        assert np.allclose(hessian.matrix(), H)
        assert np.allclose(hessian.matrix(some), H[np.ix_(some, some)])


@pytest.mark.parametrize("seed", range(3))
def test_ridge_on_ids_takes_few_passes(seed):
    rng = np.random.default_rng(seed)
    X = one_hot(rng, 20_000, [2000, 600, 20])
    y = X @ rng.normal(size=X.shape[1]) + rng.normal(size=X.shape[0])
    model, peer = leastSquaresL2().fit(X, y), Ridge(tol=1e-12).fit(X, y)
    best = np.sum((peer.predict(X) - y) ** 2) / 2 + peer.coef_ @ peer.coef_ / 2
    assert model.result.f - best <= model.result.gap and model.result.passes < 30


@pytest.mark.parametrize("seed", range(3))
def test_a_lasso_does_not_chase_the_rounding_of_a_huge_target(seed):
    rng = np.random.default_rng(seed)
    X = one_hot(rng, 3000, [60, 30, 20])
    X = sparse.hstack([X, X[:, :20]], "csr")
    y = 1e8 * (X @ rng.normal(size=X.shape[1]) + rng.normal(size=3000))
    result = leastSquaresL1().fit(X, y).result
    assert result.converged and result.passes < 60


@pytest.mark.parametrize("seed", range(3))
def test_a_head_start_does_not_mislead_on_rare_levels(seed):
    rng = np.random.default_rng(seed)
    X = one_hot(rng, 100_000, [600, 3, 2])
    y = X @ rng.normal(0, 0.5, X.shape[1]) + rng.logistic(size=X.shape[0]) > 0
    result = logRegL2().fit(X, y).result
    assert result.converged and len(result.trace.f) <= 4
