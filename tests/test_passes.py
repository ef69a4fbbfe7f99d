"""Coordinate and stochastic passes against the notes' formulas, in every form they can run in."""

import tracemalloc
from itertools import islice

import numpy as np
import pytest
from scipy import sparse, stats

import coordinateDescent as cd
import stochasticGradient as sg
from descentcore.checks import InputError
from descentcore.losses import Logistic
from descentcore.primitives import by_columns, by_rows
from linearModels import SOLVERS, leastSquaresL1, leastSquaresL2, logRegL2
from softmaxClassifier import softmaxClassifierL2

rng = np.random.default_rng(0)
n, d, LAMMY = 600, 9, 2.0
X = rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.4)
y = np.where(X[:, 0] + rng.normal(size=n) > 0, 1.0, -1.0)
LAMMIES, ORDER = np.full(d, LAMMY), rng.integers(n, size=50)


def loss_gradient(w, i):
    return -y[i] * X[i] / (1 + np.exp(y[i] * X[i] @ w))


def gradient(w, i):
    return loss_gradient(w, i) + LAMMY / n * w


def iterate(problem, steps, passes):
    return next(islice(steps(problem, problem.zeros(), np.random.default_rng(1)), passes, None)).w


@pytest.fixture(params=[np.asarray, sparse.csr_array])
def stored(request):
    return request.param(X)


def test_coordinate_pass_follows_the_full_gradient(stored):
    steps, order = 1 / cd.coordinate_lipschitz(stored, LAMMY), ORDER % d
    np.testing.assert_allclose(1 / steps, np.diag(X.T @ X) / 4 + LAMMY)
    w, Xw, expected = np.zeros(d), np.zeros(n), np.zeros(d)
    cd.coordinate_pass(by_columns(stored), y, w, Xw, order, steps, Logistic(), LAMMIES, np.zeros(d))
    for j in order:
        expected[j] -= steps[j] * sum(gradient(expected, i) for i in range(n))[j]
    np.testing.assert_allclose(w, expected)
    np.testing.assert_allclose(Xw, X @ w, atol=1e-13)


def test_full_lipschitz_is_the_largest_eigenvalue(stored):
    assert cd.full_lipschitz(stored, 1) == pytest.approx(np.linalg.eigvalsh(X.T @ X)[-1] / 4 + 1)


def test_sample_discrete_draws_in_proportion():
    counts = np.bincount(cd.sampleDiscrete([0.2, 0, 0.3, 0.5, 0], 20_000, rng=0), minlength=5)
    assert counts[1] == counts[4] == 0
    assert stats.chisquare(counts[[0, 2, 3]], [4_000, 6_000, 10_000]).pvalue > 0.001
    assert cd.sampleDiscrete([0, 1]) == 1
    with pytest.raises(InputError, match="probabilities"):
        cd.sampleDiscrete([0.5, 0.6])


def test_sgd_and_its_average_follow_the_formula(stored):
    steps, w, mean = 1 / np.sqrt(np.arange(1, 51)), np.zeros(d), np.zeros(d)
    sg.averaging_pass(by_rows(stored), y, w, ORDER, steps, Logistic(), LAMMIES, mean)
    iterates = [np.zeros(d)]
    for i, alpha in zip(ORDER, steps, strict=True):
        iterates.append(iterates[-1] - alpha * gradient(iterates[-1], i))
    np.testing.assert_allclose([w, mean], [iterates[-1], np.mean(iterates[1:], axis=0)])


def test_the_second_half_average_covers_the_later_passes():
    problem = logRegL2(bias=False).problem(X, y)
    passes = sg.sgd_passes(problem, np.zeros(d), np.random.default_rng(1), None, True)
    means = [mean for _, mean in islice(passes, 10)]
    np.testing.assert_allclose(iterate(problem, sg.averaged_steps, 10), np.mean(means[5:], axis=0))


def test_adagrad_follows_the_formula(stored):
    w, expected, seen = np.zeros(d), np.zeros(d), []
    sg.adagrad_pass(by_rows(stored), y, w, np.zeros(d), ORDER, 0.1, 2.0, Logistic(), LAMMIES)
    for i in ORDER:
        seen.append(gradient(expected, i))
        expected -= 0.1 * seen[-1] / np.sqrt(2 + np.sum(np.square(seen), axis=0))
    np.testing.assert_allclose(w, expected)


def test_sag_matches_a_table_of_gradients(stored):
    alpha = sg.sag_step_size(stored, LAMMY)
    assert 1 / alpha == pytest.approx(np.diag(X @ X.T).max() / 4 + LAMMY / n)
    w, expected, table = np.zeros(d), np.zeros(d), np.zeros((n, d))
    sg.sag_pass(by_rows(stored), y, w, sg.sag_memory(X, w), ORDER, alpha, Logistic(), LAMMIES)
    for i in ORDER:
        table[i] = loss_gradient(expected, i)
        expected -= alpha * (table.mean(axis=0) + LAMMY / n * expected)
    np.testing.assert_allclose(w, expected)


STOCHASTIC = ["sgd", "sgd-average", "adagrad", "sag"]


@pytest.mark.parametrize(
    ("model", "solver"),
    [(logRegL2(LAMMY), solver) for solver in [*STOCHASTIC, "cd-lipschitz"]]
    + [(leastSquaresL1(LAMMY), "cd-uniform"), (softmaxClassifierL2(LAMMY), "sgd")],
)
def test_compiled_and_plain_give_the_same_iterates(model, solver, stored, monkeypatch):
    pytest.importorskip("numba")
    problem = model.problem(stored, y)
    compiled = iterate(problem, SOLVERS[solver].steps, 3)
    monkeypatch.setenv("DESCENTLAB_NUMBA", "0")
    np.testing.assert_allclose(compiled, iterate(problem, SOLVERS[solver].steps, 3), atol=1e-11)


@pytest.mark.parametrize("solver", STOCHASTIC)
@pytest.mark.parametrize("kind", [logRegL2, leastSquaresL2, softmaxClassifierL2])
@pytest.mark.parametrize(("lammy", "bias"), [(0, True), (1, False), (1, True), (5000, True)])
def test_lazy_sparse_updates_give_the_dense_iterates(solver, kind, lammy, bias, monkeypatch):
    monkeypatch.setenv("DESCENTLAB_NUMBA", "0")
    problems = (kind(lammy, bias).problem(A[:60], y[:60]) for A in (X, sparse.csr_array(X)))
    np.testing.assert_allclose(
        *(iterate(p, SOLVERS[solver].steps, 3) for p in problems), atol=1e-10
    )


def test_the_theory_schedule_zeroes_the_scale_without_harm():
    def steps(problem, w, rng):
        return sg.sgd_steps(problem, w + 1, rng, sg.schedules(problem)["theory"])

    problems = (logRegL2(50.0, False).problem(A[:60], y[:60]) for A in (X, sparse.csr_array(X)))
    np.testing.assert_allclose(*(iterate(p, steps, 2) for p in problems), atol=1e-10)


def test_sag_remembers_one_number_per_example():
    wide = sparse.eye(150, 20_000, format="csr")
    tracemalloc.start()
    iterate(logRegL2().problem(wide, y[:150]), sg.sag_steps, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150 * 20_000 * 8 / 10


def test_the_compiled_exponential_is_accurate():
    native = pytest.importorskip("descentcore.native")
    exp = native.numba.njit(lambda x: native._exp(x))
    x = np.linspace(-700, 700, 5001)
    np.testing.assert_allclose([exp(value) for value in x], np.exp(x), rtol=5e-16)
    assert np.isnan(exp(np.nan))
