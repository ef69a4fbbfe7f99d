"""Coordinate and stochastic passes against the notes' formulas, in every form they can run in."""

import doctest
import os
import subprocess
import sys
import tracemalloc
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse, special, stats

import coordinateDescent as cd
import findMin
import proxGrad
import softmaxClassifier
import stochasticGradient as sg
from descentcore import passes, tuned
from descentcore.checks import InputError
from descentcore.losses import Logistic
from descentcore.primitives import by_columns, by_rows
from linearModels import leastSquaresL1, leastSquaresL2, logRegL2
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


@pytest.fixture(params=["plain", "tuned", "tuned, sparse"])
def form(request):
    """The two modules of passes, and X as they take it."""
    if request.param == "plain":
        return cd, sg, X
    return tuned, tuned, (X if request.param == "tuned" else sparse.csr_array(X))


@pytest.mark.parametrize("module", [cd, sg, findMin, proxGrad, softmaxClassifier])
def test_the_worked_examples_are_right(module):
    failed, attempted = doctest.testmod(module)
    assert attempted and not failed


def test_coordinate_pass_follows_the_full_gradient(form):
    module, _, stored = form
    steps, order = 1 / cd.coordinate_lipschitz(stored, LAMMY), ORDER % d
    np.testing.assert_allclose(1 / steps, np.diag(X.T @ X) / 4 + LAMMY)
    w, Xw, expected = np.zeros(d), np.zeros(n), np.zeros(d)
    module.coordinate_pass(by_columns(stored), y, w, Xw, order, steps, Logistic(), LAMMIES, 0 * w)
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


def test_sgd_and_its_average_follow_the_formula(form):
    _, module, stored = form
    steps, w, mean = 1 / np.sqrt(np.arange(1, 51)), np.zeros(d), np.zeros(d)
    module.averaging_pass(by_rows(stored), y, w, ORDER, steps, Logistic(), LAMMIES, mean)
    iterates = [np.zeros(d)]
    for i, alpha in zip(ORDER, steps, strict=True):
        iterates.append(iterates[-1] - alpha * gradient(iterates[-1], i))
    np.testing.assert_allclose([w, mean], [iterates[-1], np.mean(iterates[1:], axis=0)])


def test_the_second_half_average_covers_the_later_passes():
    problem = logRegL2(bias=False).problem(X, y)
    whole = partial(sg.averaged_steps, second_half=False)
    later = 2 * iterate(problem, whole, 10) - iterate(problem, whole, 5)
    np.testing.assert_allclose(iterate(problem, sg.averaged_steps, 10), later)


def test_adagrad_follows_the_formula(form):
    _, module, stored = form
    w, expected, seen = np.zeros(d), np.zeros(d), []
    module.adagrad_pass(by_rows(stored), y, w, np.zeros(d), ORDER, 0.1, 2.0, Logistic(), LAMMIES)
    for i in ORDER:
        seen.append(gradient(expected, i))
        expected -= 0.1 * seen[-1] / np.sqrt(2 + np.sum(np.square(seen), axis=0))
    np.testing.assert_allclose(w, expected)


def test_sag_matches_a_table_of_gradients(form):
    _, module, stored = form
    alpha = sg.sag_step_size(stored, LAMMY)
    assert 1 / alpha == pytest.approx(np.diag(X @ X.T).max() / 4 + LAMMY / n)
    w, expected, table = np.zeros(d), np.zeros(d), np.zeros((n, d))
    module.sag_pass(by_rows(stored), y, w, sg.sag_memory(X, w), ORDER, alpha, Logistic(), LAMMIES)
    for i in ORDER:
        table[i] = loss_gradient(expected, i)
        expected -= alpha * (table.mean(axis=0) + LAMMY / n * expected)
    np.testing.assert_allclose(w, expected)


STOCHASTIC = [sg.sgd_steps, sg.averaged_steps, sg.adagrad_steps, sg.sag_steps]
RANDOM_COORDINATES = partial(cd.random_steps, rule=cd.lipschitz_rule)


@pytest.mark.parametrize(
    ("model", "steps"),
    [(logRegL2(LAMMY), steps) for steps in [*STOCHASTIC, RANDOM_COORDINATES]]
    + [(leastSquaresL1(LAMMY), RANDOM_COORDINATES), (softmaxClassifierL2(LAMMY), sg.sgd_steps)],
)
def test_every_form_gives_the_same_iterates_compiled_or_not(model, steps, monkeypatch):
    pytest.importorskip("numba")
    problem = model.problem(X, y)
    compiled = [
        iterate(problem, steps, 3),
        iterate(problem, partial(steps, tuned=True), 3),
        iterate(model.problem(sparse.csr_array(X), y), steps, 3),
    ]
    monkeypatch.setenv("DESCENTLAB_NUMBA", "0")
    np.testing.assert_allclose(compiled, [iterate(problem, steps, 3)] * 3, atol=1e-11)


@pytest.mark.parametrize("steps", STOCHASTIC)
@pytest.mark.parametrize("kind", [logRegL2, leastSquaresL2])
@pytest.mark.parametrize(("lammy", "bias"), [(0, True), (1, False), (1, True), (5000, True)])
def test_lazy_updates_give_the_plain_iterates(steps, kind, lammy, bias):
    problems = (kind(lammy, bias).problem(A[:60], y[:60]) for A in (X, sparse.csr_array(X)))
    np.testing.assert_allclose(*(iterate(p, steps, 3) for p in problems), atol=1e-10)


@pytest.mark.parametrize("lammy", [0, 1, 5000])
def test_softmax_passes_follow_the_formulas(stored, lammy):
    problem = softmaxClassifierL2(lammy).problem(stored[:60], np.arange(60) % 3)
    A, share = np.column_stack([X[:60], np.ones(60)]), problem.lammies / 60
    order = np.random.default_rng(1).integers(60, size=60)

    def example_gradient(W, i):
        return np.outer(A[i], special.softmax(A[i] @ W) - np.eye(3)[i % 3])

    sgd, sag, table = problem.zeros(), problem.zeros(), np.zeros((60, d + 1, 3))
    for i, step in zip(order, sg.schedules(problem)["sqrt"](np.arange(1, 61)), strict=True):
        sgd -= step * (example_gradient(sgd, i) + share * sgd)
        table[i] = example_gradient(sag, i)
        sag -= sg.sag_alpha(problem) * (table.mean(axis=0) + share * sag)
    np.testing.assert_allclose(iterate(problem, sg.sgd_steps, 1), sgd, atol=1e-12)
    np.testing.assert_allclose(iterate(problem, sg.sag_steps, 1), sag, atol=1e-12)


@pytest.mark.parametrize("steps", [*STOCHASTIC, RANDOM_COORDINATES])
def test_step_multiplies_a_short_move(steps):
    problem = logRegL2().problem(X[:60], y[:60])
    short, twice = (iterate(problem, partial(steps, step=step), 1) for step in (1e-7, 2e-7))
    assert short.any()
    np.testing.assert_allclose(2 * short, twice, rtol=1e-3)


@pytest.mark.parametrize("steps", [*STOCHASTIC, RANDOM_COORDINATES])
def test_a_shuffled_pass_leaves_nothing_out(steps):
    problem = leastSquaresL2(bias=False).problem(np.eye(40), np.ones(40))
    assert iterate(problem, partial(steps, shuffle=True), 1).all()
    assert not iterate(problem, steps, 1).all()


def test_a_large_delta_makes_adagrad_plain_sgd():
    problem = logRegL2().problem(X[:60], y[:60])
    ratio = sg.schedules(problem)["constant"]([1])[0] / sg.adagrad_settings(problem)[0]
    adagrad = partial(sg.adagrad_steps, delta=1e16, step=1e8 * ratio)
    sgd = partial(sg.sgd_steps, schedule="constant")
    np.testing.assert_allclose(iterate(problem, adagrad, 2), iterate(problem, sgd, 2))


def test_without_the_solution_only_the_plain_form_runs(monkeypatch):
    calls = []

    def sag_pass(*arguments):
        calls.append(arguments)

    monkeypatch.setattr(passes, "HAS_SOLUTION", False)
    monkeypatch.setattr(sg, "sag_pass", sag_pass)
    assert not iterate(
        logRegL2().problem(X[:60], y[:60]), partial(sg.sag_steps, tuned=True), 2
    ).any()
    assert len(calls) == 2
    with pytest.raises(InputError, match="Your sag_pass is written for dense X"):
        iterate(logRegL2().problem(sparse.csr_array(X), y), sg.sag_steps, 1)


@pytest.mark.parametrize("cause", ["needs an older numpy", "NUMBA_DISABLE_JIT"])
def test_an_unusable_numba_leaves_the_plain_loops_and_says_so_once(cause, tmp_path):
    if cause == "NUMBA_DISABLE_JIT":
        pytest.importorskip("numba")
        setting = {cause: "1"}
    else:
        (tmp_path / "numba.py").write_text(f"raise ImportError({cause!r})")
        setting = {"PYTHONPATH": str(tmp_path)}
    program = (
        "import numpy, linearModels; X = numpy.random.default_rng(0).random((250, 9))\n"
        "for solver in 'sag', 'cd-cyclic':\n"
        "    print(linearModels.logRegL2(solver=solver).fit(X, X[:, 0] > 0.5).result.outcome)"
    )
    run = subprocess.run(
        [sys.executable, "-c", program],
        cwd=Path(__file__).parents[1],
        env=os.environ | setting | {"DESCENTLAB_NUMBA": "1"},
        capture_output=True,
        text=True,
    )
    assert run.stdout.split() == ["converged"] * 2
    assert len(run.stderr.splitlines()) == 1 and cause in run.stderr


def test_the_theory_schedule_zeroes_the_scale_without_harm():
    def steps(problem, w, rng):
        return sg.sgd_steps(problem, w + 1, rng, "theory")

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
