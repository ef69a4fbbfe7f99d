"""The stored expected outputs are up to date, and agree with independent solvers."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

import linearModels
from descentlab import load_dataset
from descentlab.course.lab import Lab, Settings
from descentlab.course.reference import Computed, Recorded
from descentlab.course.run import perform
from descentlab.progress import Progress

STORED = Recorded()
QUESTIONS = STORED.assignment.questions
STALE = "run `python main.py expected`"


def logistic_data(number):
    if number.startswith("2.3"):
        data = load_dataset("letter").two_class()
        X = data.X
    else:
        data = load_dataset("spambase")
        X = np.column_stack([np.ones(len(data.X)), data.X])
    return X, np.where(data.y == np.unique(data.y)[1], 1.0, -1.0)


@pytest.mark.parametrize("sections", [("2.1", "3"), ("2.3",)])
def test_the_logistic_optima_agree_with_scikit_learn(sections):
    from sklearn.linear_model import LogisticRegression

    X, y = logistic_data(sections[0])
    peer = LogisticRegression(fit_intercept=False, solver="newton-cholesky", tol=1e-12).fit(X, y)
    w = peer.coef_[0]
    optimum = np.logaddexp(0, -y * (X @ w)).sum() + w @ w / 2
    for number in (number for number in QUESTIONS if number.startswith(sections)):
        assert STORED.expected(f"{number}/extras/optimum") == pytest.approx(optimum, rel=1e-9)


@pytest.mark.parametrize("number", ["2.2.1", "2.2.2", "2.2.3"])
def test_the_softmax_optima_agree_with_lbfgs(number):
    """A norm is the least (a² + ‖V‖²) / 2 over W = aV, which makes each problem smooth."""
    data, lammy = load_dataset("planted"), 10
    own = np.equal.outer(data.y, np.unique(data.y))
    d, k = data.X.shape[1], own.shape[1]

    def objective(x):
        V, a = x[: d * k].reshape(d, k), x[d * k :].reshape(d, -1)
        scores = data.X @ (V * a if a.size else V)
        G = data.X.T @ (softmax(scores, axis=1) - own)
        by_a = (G * V).reshape(a.size, -1).sum(axis=1) if a.size else []
        f = logsumexp(scores, axis=1).sum() - scores[own].sum() + lammy * x @ x / 2
        return f, np.append(G * a if a.size else G, by_a) + lammy * x

    start = np.append(np.zeros(d * k), np.ones({"2.2.1": 0, "2.2.2": d * k, "2.2.3": d}[number]))
    found = minimize(objective, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-13})
    penalty = {"2.2.1": "L2", "2.2.2": "L1", "2.2.3": "group L1"}[number]
    optimum = STORED.expected(f"{number}/extras/optimum@{penalty}")
    assert optimum == pytest.approx(found.fun, rel=1e-7)


@pytest.mark.parametrize(
    ("number", "solver"),
    [("2.1.1", "cd-lc"), ("2.1.3", "cd-uniform"), ("2.3.1", "sgd"), ("2.3.4", "sag")],
)
def test_a_new_seed_runs_within_the_spread_of_the_stored_ones(monkeypatch, number, solver):
    monkeypatch.setenv("DESCENTLAB_NUMBA", "0")
    optimum, passes = (
        STORED.expected(f"{number}/extras/optimum"),
        20 if solver.startswith("cd") else 2,
    )
    problem = linearModels.logRegL2(bias=False).problem(*logistic_data(number))
    steps = linearModels.SOLVERS[solver].steps(problem, problem.zeros(), np.random.default_rng(99))
    w = next(step.w for step in steps if step.passes == passes)
    gap = np.log(problem.objective(w) - optimum)
    gaps = np.log(STORED.expected(f"{number}/objectives/{solver}")[:, passes] - optimum)
    assert abs(gap - gaps.mean()) < 6 * gaps.std(ddof=1), STALE


@pytest.mark.parametrize("number", ["2.2.3", "3.3"])
def test_the_stored_line_search_curves_are_today_s(number):
    """Only their start: a line search amplifies the rounding in which machines differ."""
    lab = Lab(QUESTIONS[number], Computed(None), Settings(), Progress(""))
    perform(lab)
    for name, array in lab.arrays.items():
        assert STORED.expected(name) is not None, STALE
        if "/objectives/" in name:
            assert STORED.expected(name)[:, :10] == pytest.approx(array[:, :10], rel=1e-6), STALE
