"""The questions' numbers and sentences, against the assignment's answers and independent sums."""

import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.io import savemat
from sklearn.linear_model import LogisticRegression

import main
from descentlab.progress import Progress
from descentlab.questions import QUESTIONS, record
from descentlab.questions.answer import Curve, versus
from descentlab.questions.lab import Lab, Settings
from descentlab.report import style


@pytest.fixture
def ask(tmp_path, capsys, monkeypatch):
    """Run `-q` and return its JSON, or its text. Rendering, the slow part, is tested apart."""
    monkeypatch.setattr(style, "render", lambda figure, format: b"")

    def run(*args, text=False):
        flags = ["--figs", str(tmp_path), *([] if text else ["--json"])]
        assert main.main(["-q", *map(str, args), *flags]) == 0
        out = capsys.readouterr().out
        return " ".join(out.split()) if text else json.loads(out)

    return run


@pytest.fixture
def small(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((90, 4)) * [1, 5, 0.3, 1] * (rng.random((90, 4)) < 0.6)
    y = np.where(X @ [1, 0.2, 2, 0] + rng.standard_normal(90) > 0, 2, 1)
    arrays = {"X": X[:60], "y": y[:60], "Xvalid": X[60:], "yvalid": y[60:]}
    np.savez(tmp_path / "small.npz", **arrays)
    return tmp_path / "small.npz", arrays


def gaps(recorded, at):
    return {k: np.median(f[:, at]) / recorded.optimum - 1 for k, (_, f) in recorded.curves.items()}


def test_coordinate_rules_end_where_the_assignment_says():
    recorded = record("2.1.4", seeds=1)
    found = gaps(recorded, 100)
    for key, gap in {"cd-lc": 0.93, "cd-lipschitz": 0.04, "cd-uniform": 0.015}.items():
        assert found[key] == pytest.approx(gap, rel=0.4)
    assert recorded.extras["rates"][1] == pytest.approx([7e-7, 2.3e-5, 4.4e-5], rel=0.03)


def test_stochastic_methods_end_where_the_assignment_says():
    pytest.importorskip("numba")
    recorded = record("2.3.4", seeds=3)
    wanted = {"gd": 0.04, "sgd": 7e-4, "sgd-average": 1e-4, "adagrad": 5e-4, "sag": 1e-4}
    for key, gap in gaps(recorded, 10).items():
        assert wanted[key] / 2.5 < gap < wanted[key] * 2.5
    assert next(iter(recorded.curves)) == "sag" and gaps(recorded, 20)["sag"] < 1e-6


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
    answer = Lab("2.2.1", Settings("digits", passes=5), Progress("")).answer()
    images = [image.get_array() for ax in answer.figure.axes for image in ax.images]
    picture = next(image for image in images if image.shape == (8, 8))
    assert picture.mask[0, 0] and not picture.mask[3, 3]  # no digit touches the corner


@given(*[st.floats(-12, 6).map(lambda power: 10**power) | st.just(np.inf)] * 2)
def test_a_comparison_is_true_whichever_method_wins(first, second):
    a, b = (
        Curve(key, np.arange(2), np.array([[9, 1 + gap]]), None, 0, 1.0)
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
    style.draw_curve(ax, "sag", range(3), [1, 1e-2, 1e-4], "good")
    style.draw_curve(ax, "sgd", range(3), style.relative_gap([2, 1e20, np.nan], 1), "wild")
    style.gap_axis(ax)
    assert ax.get_ylim()[0] < 1e-4 and 1 < ax.get_ylim()[1] < 100
    assert ax.get_legend_handles_labels()[1] == ["good", "wild (off the scale)"]
