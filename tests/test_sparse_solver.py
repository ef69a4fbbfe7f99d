"""`auto` for L1, group L1 and tall tables, judged by optimality conditions and by scikit-learn."""

import numpy as np
import pytest
from hard_problems import exactly, fit_quietly, loss_and_slopes, objective
from hard_problems import optimality_residual as residual
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, sparse
from sklearn.linear_model import LassoLars, Ridge

from autoSolver.by_columns import ByColumns
from autoSolver.by_matrix import FEW, ByGram, ByRows
from autoSolver.groups import Groups, shrink
from autoSolver.subproblem import Goal
from autoSolver.triangle import Factor
from descentcore import threads
from descentcore.compressed import as_columns
from descentcore.data import Data
from descentcore.losses import Curvature
from linearModels import leastSquaresL1, leastSquaresL2, logRegL1
from softmaxClassifier import softmaxClassifierGL1, softmaxClassifierL1

PARTITIONS = {
    "pairs of rows": lambda d, k: np.arange(d * k).reshape(d, k) // (2 * k),
    "columns": lambda d, k: np.tile(np.arange(k), (d, 1)),
    "one group": lambda d, k: np.zeros((d, k), int),
    "single weights, backwards": lambda d, k: -np.arange(d * k).reshape(d, k),
    "scattered": lambda d, k: np.random.default_rng(0).integers(d * k // 3, size=(d, k)),
}


def words(n, d, shares, seed=0):
    """Counts of Zipf words, and classes of these sizes, each with some words of its own."""
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n, p=np.divide(shares, sum(shares)))
    ranks = np.arange(1, d + 1)
    columns = rng.choice(d, (n, 10), p=1 / ranks / np.sum(1 / ranks))
    columns[:, 0] = np.where(rng.random(n) < 0.6, d - 1 - y - 10 * rng.integers(5, size=n), 0)
    rows = np.arange(n).repeat(10)
    return sparse.csr_array((np.ones(10 * n), (rows, columns.ravel())), shape=(n, d)), y


@pytest.mark.parametrize("partition", PARTITIONS)
@pytest.mark.parametrize("form", ["small", "small, no bias", "sparse", "dense", "without numba"])
def test_any_partition_of_the_weights_reaches_the_optimum(partition, form, monkeypatch):
    class Grouped(softmaxClassifierGL1):
        def groups(self, d, k):
            return PARTITIONS[partition](d, k)

    if form == "without numba":
        monkeypatch.setenv("DESCENTLAB_NUMBA", "0")
    X, y = words(1500, 300, [5, 3, 1])
    X = X[:, :15] if "small" in form else X
    X = X @ sparse.diags(np.random.default_rng(0).lognormal(size=X.shape[1]))
    model = Grouped(bias="no bias" not in form, tol=1e-9)
    model.fit(X.toarray() if form == "dense" else X, y)
    slopes = loss_and_slopes("softmax", X @ model.W + model.b, y)[1]
    gradient, labels = X.T @ slopes, model.groups(*model.W.shape)
    assert model.result.converged and model.W.any()
    for label in np.unique(labels):
        w, g = model.W[labels == label], gradient[labels == label]
        if w.any():
            np.testing.assert_allclose(g, -w / np.linalg.norm(w), atol=1e-2)
        else:
            assert np.linalg.norm(g) <= 1 + 1e-2


@given(st.integers(0, 10**6))
def test_a_group_step_minimises_its_model(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(1, 5))
    aim, L, lammy = rng.normal(size=size), rng.lognormal(0, 2, size), rng.uniform(0.1, 2)

    def model(v):
        return L @ v**2 / 2 - aim @ v + lammy * np.linalg.norm(v)

    v = aim.copy()
    shrink(v, L, 0, size, lammy)
    assert model(v) <= optimize.minimize(model, aim / L, method="Powell").fun + 1e-9
    assert v.any() == (np.linalg.norm(aim) > lammy)


@pytest.mark.parametrize("kind", [softmaxClassifierL1, softmaxClassifierGL1, logRegL1])
@pytest.mark.parametrize("seed", range(2))
def test_rare_classes_take_few_steps(kind, seed):
    shares = [300, 1] if kind is logRegL1 else [200, 100, 10, 2, 1, 1]
    X, y = words(6000, 3000, shares, seed)
    model = kind(0.3).fit(X, y)
    assert model.result.converged and len(model.result.trace.f) < 20


@pytest.mark.parametrize("bias", [False, True])
def test_nearly_repeated_words_do_not_slow_the_sweeps(bias):
    X, y = words(4000, 1500, [1, 1])
    twins = X[:, 20:50].toarray() * np.random.default_rng(0).uniform(0.98, 1.02, (4000, 30))
    X = sparse.hstack([X, sparse.csr_array(twins)], "csr")
    model = logRegL1(0.3, bias=bias).fit(X, y)
    assert model.result.converged and residual(model, X.toarray(), y) < 1e-3
    assert model.result.passes < 300


@pytest.mark.parametrize("seed", [0, 2, 4])
def test_sweeps_with_no_bias_keep_pace_with_those_that_have_one(seed):
    X, y = words(6000, 3000, [1, 1], seed)
    X = sparse.hstack([X, words(6000, 3000, [1, 1], seed + 1)[0]], "csr")
    without, having = (logRegL1(2, bias=bias).fit(X, y).result for bias in (False, True))
    assert without.converged and without.passes < 1.3 * having.passes


@pytest.mark.parametrize("seed", range(12))
def test_sweeps_descend_even_where_no_weights_can_stand_in_for_a_bias(seed):
    """Nearly constant columns beside a full set of dummies are the hardest to borrow one from."""
    X, y = table(seed, levels=20)
    data, g, rng = Data(X, bias=False), -X.T @ y, np.random.default_rng(seed)
    groups = Groups.of_singles(np.full(len(g), rng.lognormal(2, 2)))
    inner = ByColumns(groups, np.zeros(len(g)), g, data, Curvature(np.ones(len(y))), np.inf)
    with np.errstate(all="ignore"):  # as under the driver
        inner.minimise(Goal(1e-6))
    exact = LassoLars(groups.lammies[0] / len(y), fit_intercept=False).fit(X, y).coef_

    def gain(v):
        return y @ y / 2 - np.sum((X @ v - y) ** 2) / 2 - groups.lammies @ np.abs(v)

    np.testing.assert_allclose(inner.change(), X @ inner.v, atol=1e-6)
    assert gain(inner.v) > 0.99 * gain(exact)


def table(seed, n=400, levels=130):
    """Raw columns, one of them constant, beside a full set of dummies."""
    rng = np.random.default_rng(seed)
    raw = rng.normal([0, 2000, 7, 5e4], [1, 10, 0, 2e4], (n, 4))
    X = np.c_[raw, np.eye(levels)[rng.integers(levels, size=n)]]
    return X, X @ (rng.normal(size=X.shape[1]) / (X.std(axis=0) + 0.5)) + rng.normal(size=n)


@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("bias", [False, True])
def test_every_gap_on_a_tall_path_bounds_the_true_error(stored, bias):
    X, y = table(0)
    for model in leastSquaresL1(bias=bias).path(stored(X), y, np.geomspace(1e8, 0.1, 12)):
        peer = LassoLars(model.lammy / len(y), fit_intercept=bias).fit(X, y)
        f = objective(model, X, y, model.w, model.b)[0]
        best = objective(model, X, y, peer.coef_, peer.intercept_)[0]
        assert model.result.converged and f - best <= model.result.gap
        assert model.result.f == pytest.approx(f, abs=model.result.gap)


@pytest.mark.parametrize("stored", [np.asarray, np.asfortranarray, sparse.csr_array])
@given(st.integers(0, 10**6), st.sampled_from([3, 130]), st.booleans(), st.floats(-2, 6))
def test_tall_ridge_is_certified_from_the_gram_matrix(stored, seed, levels, bias, power):
    X, y = table(seed, levels=levels)
    model = leastSquaresL2(10**power, bias=bias)
    peer = Ridge(model.lammy, fit_intercept=bias, solver="svd").fit(X, y)
    best = objective(model, X, y, peer.coef_, peer.intercept_)[0]
    for fitted in model.fit(stored(X), y), model.path(stored(X), y, [1e7, model.lammy])[1]:
        f, result = objective(fitted, X, y, fitted.w, fitted.b)[0], fitted.result
        assert result.converged and f - best <= result.gap
        assert result.f == pytest.approx(f, abs=result.gap)


def test_tall_ridge_needs_no_scores(monkeypatch):
    monkeypatch.delattr(Data, "scores")
    assert leastSquaresL2().fit(*table(0, 20_000, 10)).result.converged


@pytest.mark.parametrize("seed", range(6))
def test_ridge_on_huge_dependent_columns_is_certified_from_the_gram_matrix(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    size, group = rng.lognormal(11, 0.5, 80), np.eye(2)[rng.integers(2, size=80)]
    X, y = np.c_[size, size**2, group, size[:, None] * group], np.log(size) + rng.normal(size=80)
    monkeypatch.delattr(Data, "centred")  # which any other way would need
    model = leastSquaresL2().fit(X, y)
    f, least = exactly(model, X, y)
    assert model.result.converged and max(f, model.result.f) - least <= model.result.gap


@given(st.integers(0, 10**6), st.floats(1e-3, 0.9))
def test_a_loose_gap_from_the_gram_matrix_is_still_a_bound(seed, tol):
    X, y = table(seed, 60, 12)
    loose, tight = (fit_quietly(leastSquaresL1(), X, y, tol=t) for t in (tol, 1e-9))
    errors = [objective(fit, X, y, fit.w, fit.b)[0] for fit in (loose, tight)]
    assert errors[0] - errors[1] <= loose.result.gap


def test_a_column_in_huge_units_is_certified():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(100, 20)) * np.geomspace(1, 1e10, 20)
    y = np.log(X[:, -3:]).sum(axis=1) + rng.normal(size=100)
    assert logRegL1().fit(X, y > np.median(y)).result.converged


@pytest.mark.parametrize("bias", [False, True])
def test_a_wide_path_matches_least_angle_regression(bias):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 800)) + rng.normal(size=(120, 1))
    y = X[:, :30].sum(axis=1) + rng.normal(size=120)
    for model in leastSquaresL1(bias=bias).path(X, y)[::7]:
        peer = LassoLars(model.lammy / len(y), fit_intercept=bias).fit(X, y)
        best = objective(model, X, y, peer.coef_, peer.intercept_)[0]
        assert objective(model, X, y, model.w, model.b)[0] == pytest.approx(best, rel=1e-6)


def test_threads_do_not_change_an_l1_fit(monkeypatch):
    X, y = words(60_000, 3000, [3, 1])
    fits = []
    for count in "12":
        monkeypatch.setenv("OPENBLAS_NUM_THREADS", count)
        fits.append(logRegL1().fit(X, y).result)
    assert fits[0].converged and fits[0].f == pytest.approx(fits[1].f, rel=1e-6)


def test_columns_made_on_two_threads_are_scipys(monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 2)
    X = words(60_000, 3000, [3, 1])[0]
    X.data = np.random.default_rng(0).normal(size=X.nnz)
    ours, theirs = as_columns(X), X.tocsc()
    for part in ("indptr", "indices", "data"):
        np.testing.assert_array_equal(getattr(ours, part), getattr(theirs, part))


@given(st.integers(0, 10**6), st.sampled_from([ByGram, ByRows]))
def test_one_factor_serves_changing_working_sets(seed, form):
    """Each answer meets the optimality conditions, with repeated columns and too few rows."""
    rng = np.random.default_rng(seed)
    n, d = rng.integers(3, 40), FEW + 40
    A = rng.normal(size=(d, n)) + rng.normal(size=n)
    A[1], A[2] = A[0], 0
    y, w, factor = rng.normal(size=n), np.zeros(d), Factor()
    for lammy in np.abs(A @ y).max() * rng.uniform(0.001, 1, 4):
        entries = np.sort(rng.choice(d, FEW + rng.integers(1, 40), replace=False))
        rows, v = A[entries], w[entries]
        groups = Groups(entries, np.ones(len(v), int), np.full(len(v), lammy))
        lines = rows if form is ByRows else rows @ rows.T
        inner = form(groups, v, rows @ (v @ rows - y), lines, factor)
        assert inner.explore(1e-9 * lammy)
        w[:], w[entries] = 0, inner.v
        g, used = rows @ (w @ A - y), inner.v != 0
        np.testing.assert_allclose(g[used], -lammy * np.sign(inner.v[used]), rtol=1e-6)
        assert np.abs(g).max() <= lammy * (1 + 1e-6)


@pytest.mark.parametrize("numba", ["0", "1"])
def test_a_path_in_any_order_is_certified_even_where_the_gram_matrix_cannot(numba, monkeypatch):
    monkeypatch.setenv("DESCENTLAB_NUMBA", numba)
    X = np.random.default_rng(0).normal(3, 1, (300, 120))
    y = X[:, :5].sum(axis=1)  # with no noise, XᵀX loses the digits of a small F
    lammies = [10, 1e-6, 1e6, 1e-3, 10]
    for lammy, model in zip(lammies, leastSquaresL1().path(X, y, iter(lammies)), strict=True):
        peer = LassoLars(lammy / len(y), eps=1e-18).fit(X, y)
        f = objective(model, X, y, model.w, model.b)[0]
        assert model.lammy == lammy and model.result.converged
        assert f <= objective(model, X, y, peer.coef_, peer.intercept_)[0] * (1 + 1e-6)
        assert model.result.f == pytest.approx(f, rel=1e-6)
    assert leastSquaresL1().path(X, y, []) == []


def test_a_path_follows_a_penalty_that_a_subclass_rescales():
    class PerRow(leastSquaresL1):
        def penalty(self, lammy, shape):
            return super().penalty(60 * lammy, shape)

    X, y = table(0, 60, 12)
    for model in PerRow().path(X, y, [1.0, 0.01]):
        cold = leastSquaresL1(60 * model.lammy).fit(X, y)
        assert model.result.f == pytest.approx(cold.result.f, rel=2e-6)


@given(st.integers(0, 10**6))
def test_every_weight_is_exactly_zero_at_the_top_of_a_path(seed):
    first, second = leastSquaresL1().path(*table(seed, 60, 12))[:2]
    assert not first.w.any() and second.w.any()
