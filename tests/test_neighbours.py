"""Each neighbour against the optimum, and against its known rate or another implementation."""

import threading
from itertools import islice

import numpy as np
import pytest
from scipy import optimize, sparse

import stochasticGradient as sg
from descentlab.course.blanks import without_solution
from descentlab.racing.sweep import ALLOWED, SCHEDULES
from descentmodels import neighbours
from descentmodels.solvers import SOLVERS
from linearModels import leastSquaresL1, leastSquaresL2, logRegL1, logRegL2
from softmaxClassifier import softmaxClassifierGL1, softmaxClassifierL1, softmaxClassifierL2

rng = np.random.default_rng(0)
N, D = 24, 4
X = rng.standard_normal((N, D)) * (rng.random((N, D)) < 0.7)
y = np.where(X[:, 0] + rng.standard_normal(N) > 0, 1.0, -1.0)
LOGISTIC = logRegL2(2.0, bias=False).problem(X, y)
RIDGE = leastSquaresL2(2.0, bias=False).problem(X, y)
HESSIAN = X.T @ X + 2 * np.eye(D)
BEST = np.linalg.solve(HESSIAN, X.T @ y)


@pytest.fixture(autouse=True)
def uncompiled(monkeypatch):
    monkeypatch.setenv("DESCENTLAB_NUMBA", "0")


def iterates(name, problem, count, seed=0, **settings):
    steps = SOLVERS[name].steps(problem, problem.zeros(), np.random.default_rng(seed), **settings)
    return np.array([step.w.copy() for step in islice(steps, count + 1)])


def gradient(w, rows):
    """The mean of the rows' ∇f_i on LOGISTIC, written out."""
    rows = np.atleast_1d(rows)
    return -(y[rows] / (1 + np.exp(y[rows] * (X[rows] @ w)))) @ X[rows] / len(rows) + 2 / N * w


def orders(count):
    rng = np.random.default_rng(0)
    return [rng.integers(N, size=N) for _ in range(count)]


SMOOTH = [leastSquaresL2, logRegL2, softmaxClassifierL2]
L1 = [leastSquaresL1, logRegL1, softmaxClassifierL1]
CASES = [
    (name, kind) for name in ("heavy-ball", "lbfgs", "svrg", "saga", "fista") for kind in SMOOTH
]
CASES += [(name, kind) for name in ("saga", "fista") for kind in L1]


@pytest.mark.parametrize("name, kind", [*CASES, ("fista", softmaxClassifierGL1)])
def test_it_reaches_the_certified_optimum(name, kind):
    labels = np.arange(N) % 3 if "softmax" in kind.__name__ else y
    best, model = kind(1.5, tol=1e-10).fit(X, labels), kind(1.5, solver=name, tol=1e-7)
    assert model.fit(sparse.csr_array(X), labels).result.converged
    assert model.result.f == pytest.approx(best.result.f, rel=1e-7)
    assert np.array_equal(model.w == 0, best.w == 0)


def test_adam_approaches_the_optimum():
    best = logRegL2(2.0, bias=False).fit(X, y).result.f
    assert LOGISTIC.objective(iterates("adam", LOGISTIC, 300)[-1]) == pytest.approx(best, rel=2e-3)


def test_fista_keeps_beck_and_teboulles_bound_where_plain_steps_do_not():
    d = 101  # Nesterov's worst case for a first-order method
    A, b = np.eye(d + 1, d) - np.eye(d + 1, d, -1), np.eye(d + 1)[0]
    problem, w = leastSquaresL2(0.0, bias=False).problem(A, b), np.linalg.lstsq(A, b, rcond=None)[0]
    bound = 2 * np.linalg.norm(A, 2) ** 2 * (w @ w) / np.arange(2, 602) ** 2
    fista, plain = (
        np.array([problem.objective(v) for v in iterates(name, problem, 600)[1:]])
        - problem.objective(w)
        for name in ("fista", "gd")
    )
    assert (fista <= bound).all() and plain[-1] > bound[-1]


def test_heavy_ball_with_polyaks_settings_has_his_rate():
    mu, L = np.linalg.eigvalsh(HESSIAN)[[0, -1]] ** 0.5
    rate = (L - mu) / (L + mu)
    path = iterates("heavy-ball", RIDGE, 12, step=4 * L**2 / (L + mu) ** 2, momentum=rate**2)
    errors = np.linalg.norm(path - BEST, axis=1)
    assert errors[-1] <= (1 + 2 * 12) * rate**12 * errors[0]


def test_lbfgs_is_scipys_and_leaves_no_thread():
    seen, before = [], set(threading.enumerate())

    def funObj(w):
        seen.append(LOGISTIC.objective(w))
        return LOGISTIC.funObj(w)

    optimize.minimize(funObj, np.zeros(D), jac=True, method="L-BFGS-B")
    ours = [LOGISTIC.objective(w) for w in iterates("lbfgs", LOGISTIC, 5)[1:]]
    assert ours == pytest.approx(np.minimum.accumulate(seen[:5]), rel=1e-14)
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
        assert not thread.is_alive()


ALPHA = 1 / (3 * (0.25 * np.sum(X**2, axis=1).max() + 2 / N))


def test_svrg_is_the_papers_update():
    w = np.zeros(D)
    for order in orders(3):
        snapshot = w
        for i in order:
            w = w - ALPHA * (gradient(w, i) - gradient(snapshot, i) + gradient(snapshot, range(N)))
    assert iterates("svrg", LOGISTIC, 3)[-1] == pytest.approx(w, abs=1e-13)


def test_saga_is_the_papers_update_with_a_table_of_gradients():
    w, table, alpha = np.zeros(D), np.zeros((N, D)), 1 / (3 * np.sum(X**2, axis=1).max())
    for i in np.concatenate(orders(3)):
        g = (X[i] @ w - y[i]) * X[i]
        v = w - alpha * (g - table[i] + table.mean(axis=0))
        w, table[i] = np.sign(v) * np.maximum(np.abs(v) - alpha * 3 / N, 0), g
    lasso = leastSquaresL1(3.0, bias=False).problem(X, y)
    assert iterates("saga", lasso, 3)[-1] == pytest.approx(w, abs=1e-13)


@pytest.mark.parametrize("name", ["adam", "sgd"])
def test_batches_and_momentum_match_scikit_learns_optimisers(name):
    theirs = pytest.importorskip("sklearn.neural_network._stochastic_optimizers")
    w, first = np.zeros(D), float(np.max(SOLVERS[name].first_step(LOGISTIC)))
    batches = [order[start : start + 5] for order in orders(3) for start in range(0, N, 5)]
    if name == "adam":
        optimiser = theirs.AdamOptimizer([w], first, beta_1=0.8)
    else:
        optimiser = theirs.SGDOptimizer([w], first / 300, momentum=0.8, nesterov=False)
    for t, rows in enumerate(batches, 1):
        optimiser.learning_rate_init = first / t**0.5  # only Adam reads it again
        optimiser.update_params([w], [gradient(w, rows)])
    settings = {"batch": 5, "momentum": 0.8} | ({"schedule": "constant"} if name == "sgd" else {})
    assert iterates(name, LOGISTIC, 3, **settings)[-1] == pytest.approx(w, abs=1e-12)


def test_a_batch_of_one_is_the_notes_sgd():
    assert iterates("sgd", LOGISTIC, 3, batch=1) == pytest.approx(iterates("sgd", LOGISTIC, 3))


@pytest.mark.parametrize("name, kind", [("svrg", logRegL2), ("saga", softmaxClassifierL1)])
def test_compiled_passes_give_the_same_iterates(name, kind, monkeypatch):
    problem = kind().problem(sparse.csr_array(np.tile(X, (9, 1))), np.tile(y, 9))
    plain = iterates(name, problem, 2)
    monkeypatch.delenv("DESCENTLAB_NUMBA")
    np.testing.assert_allclose(iterates(name, problem, 2), plain, atol=1e-11)


CHANGED = {"step": 0.5, "delta": 9.0, "batch": 3, "momentum": 0.3, "shuffle": True}
CHANGED["schedule"] = "constant"


@pytest.mark.parametrize("name", [name for name, solver in SOLVERS.items() if solver.settings])
def test_every_setting_in_the_table_changes_the_run(name):
    usual = iterates(name, LOGISTIC, 3)
    for setting in SOLVERS[name].settings:
        assert setting in ALLOWED
        assert not np.allclose(iterates(name, LOGISTIC, 3, **{setting: CHANGED[setting]}), usual)
    assert set(SCHEDULES) == set(sg.schedules(LOGISTIC))


def test_a_starter_gets_no_stochastic_or_proximal_step():
    with open(neighbours.__file__, encoding="utf-8") as file:
        shipped = without_solution("neighbours.py", file.read(), {})
    assert "heavy_ball_steps" in shipped and "slope" not in shipped and "prox" not in shipped
