"""The stored expected outputs are up to date, and agree with independent solvers."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

import linearModels
from descentcore.driver import follow
from descentlab import load_dataset
from descentlab.grading import expected
from descentlab.grading.cases import draw
from descentlab.grading.mistakes import ADVICE
from descentlab.grading.verdict import agree
from descentlab.questions import QUESTIONS

STORED = expected.load(expected.CASES)
STALE = "run `python main.py expected`"


def test_the_stored_cases_are_those_of_their_seed():
    (stored,) = STORED["sets"]
    assert STORED["advice"] == ADVICE, STALE
    for number, cases in draw(stored["seed"])["cases"].items():
        for new, old in zip(cases, stored["cases"][number], strict=True):
            assert new.keys() == old.keys(), STALE
            assert [m["id"] for m in new["mistakes"]] == [m["id"] for m in old["mistakes"]], STALE


def test_the_solver_cases_meet_the_optimality_conditions():
    cases = STORED["sets"][0]["cases"]
    for case in cases["2.2.2.2"] + cases["2.2.3.2"]:
        inputs, right = case["inputs"], case["right"][0]
        w, lammy = np.ravel(right["w"]), inputs["lammy"]
        groups, away = np.ravel(inputs.get("groups", range(len(w)))), w - np.ravel(inputs["b"])
        g = inputs["H"] @ away
        F = g @ away / 2
        for part in np.equal.outer(np.unique(groups), groups):
            size = np.linalg.norm(w[part])
            F += lammy * size
            if size:
                assert g[part] == pytest.approx(-lammy * w[part] / size, abs=1e-3)
            else:
                assert np.linalg.norm(g[part]) < 0.9 * lammy  # clearly zero, for any solver
        assert agree(right, {"F": F}, {})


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
        assert expected.reference(number).optimum == pytest.approx(optimum, rel=1e-9)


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
    assert expected.reference(number).optimum == pytest.approx(found.fun, rel=1e-7)


@pytest.mark.parametrize(
    ("number", "solver"),
    [("2.1.1", "cd-lc"), ("2.1.3", "cd-uniform"), ("2.3.1", "sgd"), ("2.3.4", "sag")],
)
def test_a_new_seed_runs_within_the_spread_of_the_stored_ones(monkeypatch, number, solver):
    monkeypatch.setenv("DESCENTLAB_NUMBA", "0")
    reference, passes = expected.reference(number), 20 if solver.startswith("cd") else 2
    problem = linearModels.logRegL2(bias=False).problem(*logistic_data(number))
    steps = linearModels.SOLVERS[solver].steps(problem, problem.zeros(), np.random.default_rng(99))
    gap = np.log(follow(steps, passes, problem.objective).f - reference.optimum)
    at, objectives = reference.curves[solver]
    gaps = np.log(objectives[:, list(at).index(passes)] - reference.optimum)
    assert abs(gap - gaps.mean()) < 6 * gaps.std(ddof=1), STALE
