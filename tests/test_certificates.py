"""Certificates and optima on random problems, judged by code that shares nothing with ours."""

import tracemalloc

import numpy as np
import pytest
from hard_problems import (
    MODELS,
    by_scikit_learn,
    draw,
    exactly,
    examine,
    fit_quietly,
    kinds,
    objective,
)
from hard_problems import optimality_residual as residual
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog
from sklearn.preprocessing import PolynomialFeatures

from descentcore.duality import certify
from descentcore.gram import PANEL, wide_gram
from linearModels import (
    SOLVERS,
    ConvergenceWarning,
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


@pytest.mark.parametrize(
    "seed", [*range(100), 216, 223, 261, 681, 1017, 1677, 1946, 25676, 34830, 80297]
)
def test_hard_problems_converge_and_no_gap_understates_the_error(seed):
    outcome, false_certificates = examine(seed)
    assert not false_certificates
    may_stall = "powers" in draw(seed).traits
    assert outcome in ("converged", "no optimum") or (may_stall and outcome == "stalled")


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("bias", [False, True])
def test_a_dual_point_lost_to_rounding_proves_nothing(kind, bias):
    problem = kind(bias=bias).problem(np.random.default_rng(0).random((30, 3)), np.arange(30) % 2)
    w = problem.zeros()
    with np.errstate(all="ignore"):
        f, gap = certify(problem, w, np.nan * problem.data.scores(w), 1e-6)
    assert gap >= f


def raw_powers(degree, low=290.0, width=10.0):
    t = np.linspace(0, 1, 120)
    y = np.sin(10 * t) + 0.5 * np.random.default_rng(0).normal(size=120)
    return (low + width * t)[:, None] ** np.arange(1, degree + 1), y


@pytest.mark.parametrize("degree", [3, 5, 6, 8])
@pytest.mark.parametrize(
    "model",
    [
        *(leastSquares(), leastSquares(bias=False), leastSquaresL2(1e-20), leastSquaresL1(1e-20)),
        *(logReg(), logRegL2(1e-20), softmaxClassifier(), softmaxClassifierL2()),
    ],
    ids=repr,
)
def test_the_gap_on_raw_powers_holds_in_exact_arithmetic(model, degree):
    X, y = raw_powers(degree)
    y = y if kinds(model)[0] == "squares" else y > 0
    fitted = fit_quietly(model, X, y)
    f, least = exactly(fitted, X, y)
    assert max(f, fitted.result.f) - least <= fitted.result.gap
    assert fitted.result.outcome in (["converged"] if degree == 3 else ["converged", "stalled"])


@pytest.mark.parametrize("powers", [(8, 290, 10), (2, 1e9, 100), (2, 1e9, 300), (3, 1e5, 2)])
def test_directions_lost_in_rounding_are_not_certified(powers):
    with pytest.warns(ConvergenceWarning, match="centre and scale"):
        assert leastSquares().fit(*raw_powers(*powers)).result.outcome == "stalled"


@pytest.mark.parametrize("kind", [leastSquares, logReg, softmaxClassifier])
@pytest.mark.parametrize("n", [120, 20_040])
def test_duplicated_summed_and_one_hot_columns_converge(kind, n):
    X, y = (np.resize(part, (n, *part.shape[1:])) for part in raw_powers(3))
    a, b = np.random.default_rng(1).normal(size=(2, n)) * [[1e4], [0.1]] + 3
    hot = np.eye(4)[np.arange(n) * 4 // n]
    y = y if kind is leastSquares else y + 10 * (b - 3) > 0
    needed = kind().fit(np.column_stack([X, hot[:, 1:], a, b]), y).result
    padded = kind().fit(np.column_stack([X, hot, a, b, a + b, X[:, 1]]), y).result
    assert padded.converged and padded.f == pytest.approx(needed.f, rel=2e-6)


@pytest.mark.parametrize("kind", [leastSquares, logReg, softmaxClassifier])
def test_dummies_need_no_qr_and_equal_columns_share_a_weight(kind, monkeypatch):
    monkeypatch.delattr("descentcore.hessian.dtpqrt")
    rng = np.random.default_rng(0)
    x, hot = rng.normal(size=(600, 1)), np.eye(5)[rng.integers(5, size=600)]
    X, z = np.hstack([x, x, 0 * x, hot]), x * [1, 0, -1] + rng.gumbel(size=(600, 3))
    y = {leastSquares: z[:, 0], logReg: z[:, 0] > 1, softmaxClassifier: z.argmax(axis=1)}[kind]
    model = kind().fit(X, y)
    assert model.result.converged and residual(model, X, y) < 1e-4
    assert model.w[0] == pytest.approx(model.w[1]) and not model.w[2].any()


@pytest.mark.parametrize("difference", 10.0 ** np.arange(-13, -4))
def test_a_column_that_is_nearly_a_copy_is_not_left_out(difference):
    x, y = np.random.default_rng(0).normal(size=(2, 200))
    result = fit_quietly(leastSquares(), np.column_stack([x, x + difference * y]), y).result
    assert result.f - result.gap <= 1e-3  # the columns' difference is y, so F* is nearly zero


def ids(n, levels, rng):
    """Two one-hot blocks in which every level is seen."""
    blocks = (rng.permutation(n) % levels for _ in range(2))
    return sparse.hstack([sparse.csr_array((np.ones(n), (np.arange(n), j))) for j in blocks], "csr")


@pytest.mark.parametrize("degree", [2, 8])
def test_large_least_squares_is_certified_only_without_sliding_powers(degree):
    rng = np.random.default_rng(0)
    X, y = (np.resize(part, (9000, *part.shape[1:])) for part in raw_powers(degree))
    result = fit_quietly(leastSquares(), sparse.hstack([X, ids(9000, 1300, rng)], "csr"), y).result
    assert result.converged == (degree == 2) and (result.converged or result.gap >= result.f)


@pytest.mark.parametrize("separating", ["nothing", "a column", "a difference"])
def test_large_data_has_no_optimum_exactly_when_something_separates(separating):
    rng = np.random.default_rng(0)
    X = ids(6000, 1300, rng)
    X, y = sparse.vstack([X, X]), np.repeat([1, -1], 6000)  # each row has both labels
    X = sparse.vstack([X, X.tocsr()[:3000]])
    y = np.append(y, np.sign(rng.normal(size=3000)))
    rare, shared = np.zeros((len(y), 1)), rng.normal(size=(len(y), 1))
    rare[-5:, 0] = y[-5:] * (separating != "nothing")
    extra = [rare + shared, shared] if separating == "a difference" else [rare]
    result = fit_quietly(logReg(), sparse.hstack([X, *extra], "csr"), y).result
    assert result.outcome == ("converged" if separating == "nothing" else "no optimum")


def test_softmax_on_squared_raw_columns_converges():
    rng = np.random.default_rng(0)
    raw = np.column_stack([rng.lognormal(10, 1, (100, 3)), rng.integers(1995, 2024, (100, 3))])
    X = PolynomialFeatures(2).fit_transform(np.column_stack([raw, rng.random((100, 4)) < 0.3]))
    y = rng.integers(5, size=100)
    model = softmaxClassifierL2().fit(X, y)
    f, least = exactly(model, X, y)
    assert model.result.converged and f - least <= model.result.gap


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


@pytest.mark.parametrize("longest", [1e3, 1e6])
@pytest.mark.parametrize("copies", [1, 2])
def test_wide_ridge_in_mixed_units_matches_the_closed_form(longest, copies, monkeypatch):
    X, y = large(leastSquaresL2, 40, 2600, 1)
    X *= np.geomspace(1e-3, longest, 2600)
    least = y @ np.linalg.solve(X @ X.T + np.eye(40) / copies, y) / 2
    if copies == 1:
        monkeypatch.delattr("autoSolver.row_space.qr")  # only dependent rows need it
    result = leastSquaresL2(bias=False).fit(np.tile(X, (copies, 1)), np.tile(y, copies)).result
    assert result.converged and result.f == pytest.approx(least, rel=2e-6, abs=0)


def test_dense_data_past_the_direct_limit_is_still_solved_directly(monkeypatch):
    monkeypatch.setattr("descentcore.hessian.DIRECT_LIMIT", 50)
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(130, 120)).cumsum(axis=1).cumsum(axis=1), rng.normal(size=130)
    result = leastSquares(bias=False).fit(X, y).result
    assert result.converged and result.passes < 100
    assert result.f == pytest.approx(np.linalg.lstsq(X, y, rcond=None)[1][0] / 2)


@pytest.mark.parametrize(
    ("kind", "shape", "correlation", "copies"),
    [
        (leastSquaresL2, (600, 550), 0.99, 2),  # the centred data and one matrix
        (logRegL2, (600, 550), 0.99, 2),
        (leastSquares, (600, 550), 0.99, 2),
        (leastSquares, (600, 550), 1 - 1e-11, 3),  # and a copy for its singular values
        (leastSquaresL2, (550, 800), 0.99, 3.4),  # or Q and R, for the row space
    ],
)
def test_a_direct_solve_keeps_few_copies_of_the_data(kind, shape, correlation, copies, monkeypatch):
    for name, value in {"DIRECT_LIMIT": 50, "BLOCK": 20_000, "LARGEST_BLOCK": 20_000}.items():
        monkeypatch.setattr(f"descentcore.hessian.{name}", value)
    monkeypatch.setattr("descentcore.gram.PANEL", 32)
    monkeypatch.setattr("autoSolver.tall_squares.DIRECT_LIMIT", 50)
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape) * (1 - correlation) ** 0.5 + rng.normal(size=(shape[0], 1))
    X, y = (X + 100) * np.geomspace(1, 1e5, shape[1]), rng.normal(size=shape[0])
    tracemalloc.start()
    result = kind().fit(X, y > 0 if kind is logRegL2 else y).result
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.converged and peak < (copies + 0.7) * X.nbytes


@pytest.mark.parametrize("density", [1, 0.01])
def test_a_wide_gram_matrix_adds_up_its_blocks(density):
    A = sparse.random(90, 2 * PANEL + 7, density, format="csr", random_state=0)
    total = wide_gram([A[:40], A[40:]], A.shape[1])
    assert total == pytest.approx((A.T @ A).toarray())


def test_a_rare_class_among_many_weights_has_no_optimum(monkeypatch):
    for module in ("hessian", "certificate"):
        monkeypatch.setattr(f"descentcore.{module}.DIRECT_LIMIT", 50)
    monkeypatch.delattr("descentcore.certificate.certify")  # it would iterate in vain
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 20)), np.append([5, 5, 5], rng.integers(5, size=397))
    model = fit_quietly(softmaxClassifier(), X, y)
    assert model.result.outcome == "no optimum" and ((model.predict(X) == 5) == (y == 5)).all()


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


@given(st.integers(0, 10**6), st.booleans(), st.floats(-6, -1))
def test_ridge_on_wide_counts_takes_few_passes_however_small_lammy_is(seed, bias, power):
    rng, lammy = np.random.default_rng(seed), 10**power
    X, y = rng.poisson(30 / np.arange(1, 2001), (150, 2000)).astype(float), rng.normal(5, 1, 150)
    model = leastSquaresL2(lammy, bias=bias).fit(sparse.csr_array(X), y)
    A, b = X - bias * X.mean(axis=0), y - bias * y.mean()
    least = lammy * b @ np.linalg.solve(A @ A.T + lammy * np.eye(150), b) / 2
    f = objective(model, X, y, model.w, model.b)[0]
    assert model.result.converged and f - least <= model.result.gap + 1e-9 * least
    assert model.result.passes < 100


@pytest.mark.parametrize("seed", range(2))
def test_large_counts_with_far_more_columns_than_rows_take_few_passes(seed):
    rng, shares = np.random.default_rng(seed), 1 / np.arange(20, 400_020)
    words = rng.choice(len(shares), (1500, 100), p=shares / shares.sum())
    X = sparse.csr_array((np.ones(words.size), (np.arange(1500).repeat(100), words.ravel())))
    y = X @ rng.normal(size=X.shape[1]) > 0
    model = logRegL2(0.1).fit(X, y)
    assert model.result.converged and model.result.passes < 25
