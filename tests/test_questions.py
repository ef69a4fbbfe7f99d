"""The questions' numbers and sentences, against the assignment's answers and independent sums."""

import json
import re
from importlib import import_module
from operator import attrgetter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.io import savemat
from sklearn.linear_model import LogisticRegression

import coordinateDescent as cd
from descentlab.cli import main
from descentlab.course.answer import versus
from descentlab.course.lab import Lab, Settings
from descentlab.course.reference import Computed, Recorded
from descentlab.course.run import perform
from descentlab.course.shown import show
from descentlab.progress import Progress
from descentlab.racing.curve import Curve
from descentlab.show import style
from descentmodels.solvers import SOLVERS

CLONE = Computed(None)
QUESTIONS = CLONE.assignment.questions


@pytest.fixture(autouse=True)
def no_rendering(monkeypatch):
    """It is the slow part, and test_page.py has it."""
    monkeypatch.setattr(style, "render", lambda *_: b"")


@pytest.fixture
def ask(tmp_path, capsys):
    """Run `-q` and return its JSON, or its text."""

    def run(*args, text=False):
        flags = ["--figs", str(tmp_path), *([] if text else ["--json"])]
        assert main(["-q", *map(str, args), *flags]) == 0
        out = capsys.readouterr().out
        return " ".join(out.split()) if text else json.loads(out)

    return run


def answered(number, reference=CLONE, **settings):
    """The Lab, the Answer and what is shown. With a Recorded, as in a finished starter."""
    lab = Lab(QUESTIONS[number], reference, Settings(**settings), Progress(""))
    answer = perform(lab)
    return lab, answer, show(lab, answer, "png")


def panel(answer, title):
    return next(ax for ax in answer.figure.axes if ax.get_title().startswith(title))


def rows(shown):
    header, *body = shown.table
    return {row[0]: dict(zip(header, row, strict=True)) for row in body}


@pytest.fixture
def small(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((90, 4)) * [1, 5, 0.3, 1] * (rng.random((90, 4)) < 0.6)
    y = np.where(X @ [1, 0.2, 2, 0] + rng.standard_normal(90) > 0, 2, 1)
    arrays = {"X": X[:60], "y": y[:60], "Xvalid": X[60:], "yvalid": y[60:]}
    np.savez(tmp_path / "small.npz", **arrays)
    return tmp_path / "small.npz", arrays


def gaps(lab, at):
    return {name: np.median(curve.heights[:, at]) for name, curve in lab.curves.items()}


def test_coordinate_rules_end_where_the_assignment_says_and_at_their_local_rates():
    lab, answer, shown = answered("2.1.4")
    found = gaps(lab, 100)
    for key, gap in {"cd-lc": 0.93, "cd-lipschitz": 0.04, "cd-uniform": 0.015}.items():
        assert found[key] == pytest.approx(gap, rel=0.4)
    rates = next(text for text in shown.sentences if text.startswith("The local rates of"))
    predicted, measured = np.array(re.findall(r"\d\.\de-\d", rates), dtype=float).reshape(2, 3)
    assert predicted == pytest.approx([7e-7, 2.3e-5, 4.4e-5], rel=0.03)
    assert measured == pytest.approx(predicted, rel=0.5)
    assert len(answer.figure.legends[0].texts) <= 7


def test_stochastic_methods_end_where_the_assignment_says():
    pytest.importorskip("numba")
    lab, answer, _ = answered("2.3.4", seeds=3)
    wanted = {"gd": 0.04, "sgd": 7e-4, "sgd-average": 1e-4, "adagrad": 5e-4, "sag": 1e-4}
    for key, gap in gaps(lab, 10).items():
        assert wanted[key] / 2.5 < gap < wanted[key] * 2.5
    assert answer.own.solver.name == "sag" and gaps(lab, 20)["sag"] < 1e-6


def test_the_work_of_an_update_is_what_the_cached_pass_reads(small):
    class Counting:
        read = 0

        def __getitem__(self, index):
            self.read += problem.X[index].size
            return problem.X[index]

    lab, answer, _ = answered("2.1.1", data=str(small[0]), passes=3)
    problem, X = lab.logistic(ones=True), Counting()
    (n, d), zeros = problem.X.shape, problem.zeros
    cd.coordinate_pass(
        X, problem.y, zeros(), np.zeros(n), range(d), zeros() + 0.01, problem.loss, zeros(), zeros()
    )
    full_gradient, recomputing = 2 * n * d, d * (n * d + n)
    cached, recomputed = panel(answer, "Xw cached").lines
    assert cached.get_xdata()[1] == X.read / full_gradient
    assert recomputed.get_xdata()[1] == recomputing / full_gradient
    assert np.array_equal(cached.get_ydata(), recomputed.get_ydata())


def test_a_noise_floor_is_where_theory_puts_it():
    pytest.importorskip("numba")
    lab, answer, _ = answered("2.3.1")
    problem, best = lab.logistic(), lab.solution(lab.logistic())
    X, y = problem.X, problem.y
    # A constant step α hovers at F - F* = (α/4) Σ_i ‖∇f_i(w*)‖².
    noise = np.sum((X / (1 + np.exp(y * (X @ best.w)))[:, None]) ** 2) / 4 / best.f
    lines = panel(answer, "Constant or decreasing").lines
    floors = [line.get_ydata()[0] for line in lines if line.get_linestyle() == ":"]
    assert floors == pytest.approx([0.01 * noise, 0.001 * noise], rel=0.25)
    assert lines[2].get_ydata()[-1] < min(floors)


def test_a_run_that_is_still_falling_is_not_said_to_stall():
    _, answer, _ = answered("2.3.1", data="spambase", passes=9, seeds=1)
    assert re.search(r", ends at \S+ with \S+, and", answer.sentences[0])  # the shorter constant


def test_the_true_features_are_marked_and_each_penalty_has_its_own_optimum():
    _, answer, shown = answered("2.2.3")
    heaviest = np.argsort(-np.linalg.norm(answer.own.w, axis=1))[:6]
    assert {line.get_ydata()[0] for line in panel(answer, "group L1").lines} == set(heaviest)
    assert len(panel(answer, "At equal sparsity").lines) == 2
    for row in rows(shown).values():
        assert float(row["F*"]) == pytest.approx(float(row["objective"]), rel=1e-6)


@pytest.mark.parametrize("number", ["2.1.4", "2.3.2", "2.3.4"])
def test_the_table_gives_the_end_of_each_line(number, small):
    _, answer, shown = answered(number, data=str(small[0]), passes=4, seeds=3)
    lines = {line.get_label(): line.get_ydata()[-1] for line in answer.figure.axes[0].lines}
    medians = {name: float(row["median"]) for name, row in rows(shown).items()}
    assert medians == pytest.approx(lines, rel=0.06)
    assert all(f"{name} goes from" in shown.alt for name in lines)


def test_a_starter_says_whose_each_curve_is():
    _, answer, shown = answered("3.3", Recorded())
    names = ["∞-norm (yours)", "∞-norm (solution)", "2-norm (solution)", "1-norm (solution)"]
    names = {f"descent in the {name}" for name in names}
    assert set(rows(shown)) == names
    assert {line.get_label() for line in panel(answer, "Convergence").lines} == names


@pytest.mark.parametrize(
    ("number", "explanation"), [("2.1.4", "favour"), ("2.2.3", "removes"), ("2.3.1", "the best")]
)
def test_a_starter_does_not_give_the_written_answer(number, explanation, small):
    for reference, is_given in (CLONE, True), (Recorded(), False):
        data = None if number == "2.2.3" else str(small[0])
        _, _, shown = answered(number, reference, data=data, passes=3)
        assert (explanation in " ".join([*shown.sentences, shown.alt])) == is_given


@pytest.mark.parametrize("number", [n for n, q in QUESTIONS.items() if not q.holes[0].when])
def test_a_question_needs_exactly_the_holes_that_it_lists(number, small, monkeypatch):
    def blank(*_, **__):
        raise NotImplementedError

    def run_with(written):
        with monkeypatch.context() as patch:
            for hole in {hole for q in QUESTIONS.values() for hole in q.holes} - written:
                module = import_module(hole.file.removesuffix(".py"))
                patch.setattr(attrgetter(hole.function)(module), "__code__", blank.__code__)
            answered(number, Recorded(), data=str(small[0]), passes=2)

    monkeypatch.setenv("DESCENTLAB_NUMBA", "0")
    listed = {*QUESTIONS[number].holes, *QUESTIONS[number].needs}
    run_with(listed)
    for hole in listed:
        with pytest.raises(NotImplementedError):
            run_with(listed - {hole})


@pytest.mark.parametrize(("number", "lost"), [("2.2.3", "path@"), ("3.3", "path@"), ("3.3", "/")])
def test_a_missing_recorded_array_costs_only_its_part(number, lost):
    reference = Recorded()
    reference._arrays = {k: v for k, v in reference._arrays.items() if lost not in k}
    _, answer, shown = answered(number, reference)
    assert shown.numbers["objective"] == answered(number)[2].numbers["objective"]
    assert not any(ax.get_title().startswith("Other λ") for ax in answer.figure.axes)


def test_the_course_s_coordinate_answers(ask, course):
    found = ask("2.1", "--data", course / "logisticData.mat", "--passes", 500)
    assert found["2.1.1"]["optimum"] == pytest.approx(140.9117951734, abs=1e-9)
    assert 147.15 < found["2.1.1"]["objective"] < 147.35
    assert 141.6 < found["2.1.2"]["objective"] < 144.0
    assert found["2.1.3"]["objective"] == pytest.approx(140.9118, abs=1e-4)
    assert found["2.1.3"]["train_error"] == 0.102


def test_the_course_s_softmax_answers(ask, course):
    found = ask("2.2", "--data", course / "groupData.mat")
    keys = "objective", "valid_error", "nonzeros", "features_used"
    assert [[answer[key] for key in keys] for answer in found.values()] == [
        pytest.approx([243.3606466181, 0.274, 500, 100], abs=1e-8),
        pytest.approx([403.0185397976, 0.080, 35, 19], abs=1e-8),
        pytest.approx([304.2112113351, 0.054, 115, 23], abs=1e-8),
    ]


def test_optimum_and_errors_match_scikit_learn(ask, small):
    path, a = small
    found = ask("2.1.3", "--data", path, "--lammy", 0.5, "--passes", 200)["2.1.3"]
    X, Xvalid = (np.c_[np.ones(len(M)), M] for M in (a["X"], a["Xvalid"]))
    peer = LogisticRegression(C=2, fit_intercept=False, solver="newton-cholesky", tol=1e-12)
    w = peer.fit(X, a["y"]).coef_[0]
    F = np.logaddexp(0, -(2 * a["y"] - 3) * (X @ w)).sum() + 0.25 * w @ w
    assert [found["optimum"], found["objective"]] == pytest.approx([F, F], rel=1e-9)
    assert found["train_error"] == pytest.approx(1 - peer.score(X, a["y"]))
    assert found["valid_error"] == pytest.approx(1 - peer.score(Xvalid, a["yvalid"]))


def test_sparse_data_gives_the_dense_numbers(ask, small, tmp_path, monkeypatch):
    monkeypatch.setenv("DESCENTLAB_NUMBA", "0")
    path, arrays = small
    savemat(tmp_path / "sparse.mat", arrays | {"X": sparse.csc_array(arrays["X"])})
    dense = ask("all", "--data", path, "--passes", 6, "--lammy", 2)
    thin = ask("all", "--data", tmp_path / "sparse.mat", "--passes", 6, "--lammy", 2)
    assert list(dense) == list(QUESTIONS)
    for number, found in dense.items():
        assert found["optimum"] < found["objective"] < 60 * np.log(2)
        assert found["passes"] == 6
        for key in "objective", "optimum", "valid_error":
            assert thin[number][key] == pytest.approx(found[key], rel=1e-8), number


@pytest.mark.parametrize("number", ["2.1.2", "2.3.4"])
def test_a_seed_gives_the_same_numbers_compiled_or_not(ask, monkeypatch, number):
    def objective(seed):
        return ask(number, "--data", "spambase", "--passes", 2, "--seed", seed)[number]["objective"]

    first, other = objective(3), objective(4)
    monkeypatch.setenv("DESCENTLAB_NUMBA", "0")
    assert objective(3) == pytest.approx(first, rel=1e-9)
    assert other != pytest.approx(first, rel=1e-9)


def test_separable_data_without_a_penalty_has_no_optimum(ask, tmp_path):
    X = np.random.default_rng(0).standard_normal((30, 2))
    np.savez(tmp_path / "apart.npz", X=X, y=X[:, 0] > 0)
    flags = "--data", tmp_path / "apart.npz", "--lammy", 0, "--passes", 3
    assert "optimum" not in ask("2.1.4", *flags)["2.1.4"]
    text = ask("2.3.1", *flags, text=True)
    assert "No optimum" in text and "closer" not in text and "n/(λt)" not in text


def test_wide_sparse_data_gets_no_hessian(ask, tmp_path, monkeypatch):
    monkeypatch.setenv("DESCENTLAB_NUMBA", "0")
    X = sparse.eye(40, 2000, format="csc")
    savemat(tmp_path / "wide.mat", {"X": X, "y": np.arange(40) % 2})
    text = ask("2.1.4", "--data", tmp_path / "wide.mat", "--passes", 1, text=True)
    assert "local rates are left out" in text


def test_digits_adds_a_picture_of_the_pixels_in_use():
    _, answer, _ = answered("2.2.1", data="digits", passes=5)
    images = [image.get_array() for ax in answer.figure.axes for image in ax.images]
    picture = next(image for image in images if image.shape == (8, 8))
    assert picture.mask[0, 0] and not picture.mask[3, 3]  # no digit touches the corner


@given(*[st.floats(-12, 6).map(lambda power: 10**power) | st.just(np.inf)] * 2)
def test_a_comparison_is_true_whichever_method_wins(first, second):
    a, b = (
        Curve(SOLVERS[key], np.arange(2), np.array([[9, 1 + gap]]), None, 1.0, runs=[None])
        for key, gap in (("sag", first), ("adagrad", second))
    )
    text = versus(a, b)
    assert ("diverged" in text) == (np.inf in (first, second))
    if claim := re.match(r"SAG ends (\S+) times (closer|further)", text):
        ratio = second / first if claim[2] == "closer" else first / second
        assert ratio > 1 and float(claim[1].replace(",", "")) == pytest.approx(ratio, rel=0.06)
    elif "level" in text:
        assert first == pytest.approx(second, rel=0.2)
    elif "diverged" not in text:
        assert ("SAG ends at F*" in text or "both" in text) == (first < 1.00001e-10)


def test_a_diverging_curve_does_not_flatten_the_others():
    _, (ax,) = style.new_figure("", 1)
    style.draw_curve(ax, SOLVERS["sag"], range(3), [1, 1e-2, 1e-4], "good")
    style.draw_curve(ax, SOLVERS["sgd"], range(3), style.relative_gap([2, 1e20, np.nan], 1), "wild")
    style.gap_axis(ax)
    assert ax.get_ylim()[0] < 1e-4 and 1 < ax.get_ylim()[1] < 100
    assert ax.get_legend_handles_labels()[1] == ["good", "wild (off the scale)"]
