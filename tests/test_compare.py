import csv
import json
import time
from itertools import count

import numpy as np
import pytest
from scipy import sparse

import descentlab
from descentcore.checks import InputError
from descentcore.driver import Step
from descentlab import compare
from descentlab.cli import main
from descentlab.racing import compare as module
from descentlab.racing.entrants import choose
from descentlab.show.style import render
from findMin import findMin
from linearModels import SOLVERS, logRegL1, logRegL2

rng = np.random.default_rng(0)
X = rng.standard_normal((40, 3))
y = np.sign(X[:, 0] + 2 * rng.standard_normal(40))


@pytest.fixture(autouse=True)
def uncompiled(monkeypatch):
    monkeypatch.setenv("DESCENTLAB_NUMBA", "0")


@pytest.fixture
def as_if_compiled(monkeypatch):
    """Several seeds and a warm-up, with loops too short to compile."""
    monkeypatch.setattr("descentlab.racing.race.can_compile", lambda: True)
    monkeypatch.setattr("descentlab.racing.budget.can_compile", lambda: True)


def descent(problem, w, rng):
    while True:
        w -= 0.02 * problem.funObj(w)[1]
        yield w


@pytest.mark.parametrize("name", module.MODELS)
def test_every_model_runs_every_solver_that_fits(name):
    data = sparse.csr_array(X) if "L2" in name else X
    result = compare((data, y, data[:9], y[:9]), name, "all", passes=30)
    problem = module.MODELS[name]().problem(X, y)
    assert set(result.curves) == {name for name, s in SOLVERS.items() if s.fits(problem)}
    for (run,) in result.curves.values():
        assert result.optimum * (1 - 1e-9) <= run.objective[-1] < run.objective[0], run.status
        assert run.passes[-1] <= 30 and np.isfinite(run.valid_error).all()


def test_numbers_agree_with_the_closed_form_for_ridge():
    w = np.linalg.solve(X.T @ X + 3 * np.eye(3), X.T @ y)
    best = 0.5 * np.sum((X @ w - y) ** 2) + 1.5 * w @ w
    result = compare((X, y, X[:5], y[:5]), "leastSquaresL2", ["auto", "sgd"], lammy=3, bias=False)
    assert result.optimum == pytest.approx(best, rel=1e-10)
    assert list(result.curves) == ["auto", "sgd"]
    (run,) = result.curves["auto"]
    assert run.valid_error[-1] == pytest.approx(np.mean((X[:5] @ w - y[:5]) ** 2), rel=1e-4)
    assert result.curves["sgd"][0].gap[0] == pytest.approx(20 / best - 1)


def test_validation_error_is_the_models_own():
    labels = np.array(["a", "b", "c"])[np.arange(40) % 3]
    held_out = X[:20], np.where(labels[:20] == "a", "unseen", labels[:20])
    curves, figure = compare((X, labels, *held_out), solvers="auto")
    model = module.MODELS["softmaxClassifierL2"]().fit(X, labels)
    assert curves["auto"][0].valid_error[-1] == pytest.approx(1 - model.score(*held_out))
    assert len(figure.axes) == 3


def test_own_solvers_of_both_forms_match_ours():
    def course(funObj, w, maxEvals):
        return findMin(funObj, w, maxEvals)

    def endless(funObj, w, maxEvals):
        while True:
            w = w - 0.02 * funObj(w)[1]

    curves, _ = compare((X, y), logRegL2(), ["findMin", course, descent, endless], passes=6)
    assert curves["course"][0].objective == pytest.approx(curves["findMin"][0].objective)
    assert curves["endless"][0].objective[1:] == pytest.approx(curves["descent"][0].objective[:-1])
    assert curves["endless"][0].status == curves["descent"][0].status == "out of passes"


def test_ones_own_function_keeps_a_neighbours_name_and_its_keywords_are_settings():
    def lbfgs(problem, w, rng, alpha=0.02):
        while True:
            yield (w := w - alpha * problem.funObj(w)[1])

    curves, _ = compare((X, y), solvers=["all", lbfgs, descent], passes=3)
    assert curves["lbfgs"][0].objective == pytest.approx(curves["descent"][0].objective)
    curves, _ = compare((X, y), solvers=lbfgs, passes=3, settings={"alpha": [0, 0.02]})
    assert np.ptp(curves["lbfgs, alpha=0"][0].objective) == 0


def test_a_model_with_its_own_objective_is_refused():
    class Doubled(logRegL2):
        def funObj(self, w, X, y):
            return tuple(2 * part for part in super().funObj(w, X, y))

    with pytest.raises(InputError, match="its own objective"):
        compare((X, y), Doubled())


def test_bad_solvers_are_reported_and_stop_nobody():
    def explodes(problem, w, rng):
        for passes in count():
            yield Step(w + 1e9**passes, 0.0, passes)  # and lies about f

    def crashes(problem, w, rng):
        yield w
        raise KeyError("oops")

    def idles(problem, w, rng):
        while True:
            yield Step(w, None, 0)

    def misshapen(problem, w, rng):
        yield w[:, None]

    def raises(funObj, w, maxEvals):
        return 1 / 0

    result = compare((X, y), solvers=[explodes, crashes, idles, misshapen, raises, "findMin"])
    status = {name: runs[0].status for name, runs in result.curves.items()}
    assert next(iter(status.items())) == ("findMin", "converged")
    assert status["explodes"] == "diverged" and status["crashes"] == "failed: KeyError: 'oops'"
    assert "passes" in status["idles"] and "shape (4,)" in status["misshapen"]
    assert "raises failed with ZeroDivisionError" in str(result)
    assert result.figure.axes[0].get_ylim()[1] < 100 and render(result.figure)


def test_time_budget():
    def slow(problem, w, rng):
        while True:
            time.sleep(0.02)
            yield w

    (run,) = compare((X, y), solvers=slow, seconds=0.01).curves["slow"]
    assert run.status == "out of time" and run.passes[-1] <= 1


def test_seeds_give_bands_and_repeat(as_if_compiled):
    (first, figure), (second, _) = (compare((X, y), None, "sgd", passes=5, seed=s) for s in (0, 1))
    assert np.array_equal(first["sgd"][1].objective, second["sgd"][0].objective)
    assert len({run.objective[-1] for run in first["sgd"]}) == 3
    assert len(figure.axes[0].collections) == 1


def test_compiling_is_off_the_clock(as_if_compiled, monkeypatch):
    now = [0.0]
    monkeypatch.setattr("descentcore.driver.perf_counter", lambda: now[0])

    def compiles(problem, w, rng):
        now[0] = max(now[0], 50)  # the import
        yield Step(w, None, 0)
        now[0] = 100
        yield from descent(problem, w, rng)

    curves, _ = compare((X, y), solvers=compiles, passes=3, seconds=1)
    assert curves["compiles"][0].seconds[-1] == 0


def test_separable_data_plots_the_objective():
    result = compare((X, np.sign(X[:, 0])), "logReg", "findMin,sag", passes=20)
    assert result.optimum is None and "no finite optimum" in str(result)
    assert result.figure.axes[0].get_ylabel() == "objective"
    json.dumps(result.summary(), allow_nan=False)


@pytest.mark.parametrize("weights", [[1, 2, 3], [0, 0, 0]])
def test_optimum_of_zero(weights):
    result = compare((X, X @ weights), "leastSquares", "findMin")
    assert result.curves["findMin"][0].status == "converged" and "F(0)" in str(result)


def test_names_stay_text(tmp_path):
    names = ["$x^$", "=1+1", "<b>", "_mine"]
    result = compare((X, y), solvers=dict.fromkeys(names, descent), passes=2)
    assert "<b>" not in result._repr_mimebundle_()["text/html"]
    assert len(result.figure.legends[0].texts) == 4
    result.to_csv(tmp_path / "a.csv")
    assert "\n'=1+1," in (tmp_path / "a.csv").read_text()


@pytest.mark.parametrize(
    "args, message",
    [
        (((X, y), "logRegL3"), "no model 'logRegL3'.*logRegL2"),
        (((X, y), "logRegL1", "sag"), "not smooth; these fit"),
        (((X, y), "logRegL1", findMin), "without L1"),
        (((X, y), None, ","), "at least one"),
        (("digits", "logRegL2"), "two classes"),
        ((X, y), r"\(X, y\)"),
    ],
)
def test_bad_input(args, message):
    with pytest.raises(InputError, match=message):
        descentlab.compare(*args)


def test_command(tmp_path, capsys):
    np.savez(tmp_path / "my data.npz", X=X, y=y)
    argv = ["compare", "--data", str(tmp_path / "my data.npz"), "--figs", str(tmp_path)]
    argv += ["--solvers", "sag, findMin", "--passes", "4", "--format", "pdf"]
    assert main([*argv, "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    with open(printed["csv"]) as file:
        last = [row for row in csv.DictReader(file) if row["solver"] == "sag"][-1]
    assert float(last["objective"]) == printed["solvers"]["sag"]["objective"] > printed["optimum"]
    assert main([*argv, "--no-bias"]) == 0 and "to 1e-6" in capsys.readouterr().out
    assert len(list(tmp_path.glob("*.pdf"))) == 2


def test_the_default_few_have_no_dense_steps_on_wide_sparse_data():
    wide = sparse.eye(2000, 100_000, format="csr")
    problem = logRegL1().problem(wide, np.arange(2000) % 2)
    assert not any(solver.dense_steps for solver in choose(None, problem, {}, []))
    assert "saga" in [solver.name for solver in choose("all", problem, {}, [])]
