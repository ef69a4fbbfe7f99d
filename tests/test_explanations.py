"""A failed hole is told a true cause: a named mistake, a line or a relation."""

# ruff: noqa: E501 - a planted mistake reads best on one line

import contextlib
import io
import random
import re

import pytest
from submissions import (
    ROOT,
    SOLUTION,
    filled,
    grader_for,
    lost,
    read_answers,
    with_answer,
)

from descentlab.grading import explain

ANSWERS = {answer["id"]: answer for answer in read_answers()}
CACHE = "        Xw += change * X[:, j]\n"
SAG_STEP = "total / len(y) + lammy / len(X) * w"
L2 = "0.5 * self.lammy * np.linalg.norm(w) ** 2, g + self.lammy * w"
GROUP_STEP = "groupSoftThreshold(v, lammy * alpha, groups=groups)"
OWN_STEP = "1 - alpha * lammy / (lengths(v"
# student, check, mistake, right text, wrong text
PLANTED = [
    ("plain", "2.1.1.2", "recomputes-Xw", CACHE, "        Xw[:] = X @ w\n"),
    ("plain", "2.1.1.2", "recomputes-Xw", "slope(Xw, y)", "slope(X @ w, y)"),
    ("plain", "2.1.1.2", "recomputes-Xw", "X[:, j] @ residual", "(X.T @ residual)[j]"),
    ("plain", "2.1.2.1", "sample-one-based", "size, p=p)", "size, p=p) + 1"),
    ("unusual", "2.1.2.1", "sample-one-based", "range(len(p))", "range(1, len(p) + 1)"),
    ("plain", "2.1.2.1", "sample-ignores-p", "size, p=p)", "size)"),
    ("plain", "2.1.2.2", "step-lc", "1.0 / L", "1 / L.max()"),
    ("plain", "2.1.3.1", "step-lc", "L**-1.0", "np.ones(L.size) / max(L)"),
    ("plain", "2.1.3.1", "wrong-probabilities", "np.ones(L.size) / L.size", "L / L.sum()"),
    ("plain", "2.2.1.1", "spectral-norm", "norm(w) ** 2", "norm(w, 2) ** 2"),
    ("unusual", "2.2.1.1", "half-missing", "(w.T @ w) / 2", "(w.T @ w)"),
    ("plain", "2.2.1.1", "half-missing", L2, "self.lammy * np.sum(w**2), g + 2 * self.lammy * w"),
    ("plain", "2.2.2.2", "threshold-no-alpha", "(v, alpha * lammy)", "(v, lammy)"),
    ("unusual", "2.2.2.2", "threshold-no-alpha", "(x, alpha * lammy)", "(x, lammy)"),
    ("plain", "2.2.2.2", "threshold-no-lambda", "(v, alpha * lammy)", "(v, alpha)"),
    ("unusual", "2.2.2.2", "threshold-no-lambda", "(x, alpha * lammy)", "(x, alpha)"),
    ("plain", "2.2.2.2", "sign-lost", "softThreshold(v, a", "(lambda v, t: (abs(v) - t).clip(0))(v, a"),
    ("plain", "2.2.2.2", "penalty-twice", "lambda w: lammy *", "lambda w: 2 * lammy *"),
    ("unusual", "2.2.2.2", "penalty-twice", "ahead - alpha *", "ahead - alpha * lammy * np.sign(ahead) - alpha *"),
    ("unusual", "2.2.2.2", "penalty-not-in-objective", " + lammy * np.abs(w).sum()]", "]"),
    ("plain", "2.2.3.2", "threshold-no-alpha", "lammy * alpha, groups", "lammy, groups"),
    ("unusual", "2.2.3.2", "threshold-no-alpha", OWN_STEP, "1 - lammy / (lengths(v"),
    ("unusual", "2.2.3.2", "threshold-no-lambda", OWN_STEP, "1 - alpha / (lengths(v"),
    ("plain", "2.2.3.2", "elementwise-threshold", GROUP_STEP, "softThreshold(v, lammy * alpha)"),
    ("plain", "2.2.3.2", "groups-are-columns", "groups=groups)", "np.indices(v.shape)[-1])"),
    ("plain", "2.2.3.2", "l1-objective", "label]) for label", "label], 1) for label"),
    ("unusual", "2.2.3.2", "l1-objective", "lammy * sizes.sum()", "lammy * np.abs(w).sum()"),
    ("unusual", "2.2.3.2", "penalty-twice", "lammy * sizes.sum()", "2 * lammy * sizes.sum()"),
    ("plain", "2.2.3.3", "groups-are-columns", "np.arange(d)[:, None], (1, k)", "np.arange(k), (d, 1)"),
    ("plain", "2.3.1.1", "lambda-not-over-n", "lammy / len(y) * w", "lammy * w"),
    ("unusual", "2.3.1.1", "not-in-place", "w[:] = w - steps", "w = w - steps"),
    ("plain", "2.3.3.1", "lambda-not-over-n", "lammy * w / len(X)", "lammy * w"),
    ("plain", "2.3.4.1", "lambda-not-over-n", SAG_STEP, "total / len(y) + lammy * w"),
    ("plain", "2.3.4.1", "sag-divides-by-seen", "total / len(y)", "total / np.count_nonzero(slopes)"),
    ("plain", "2.3.4.1", "sag-divides-by-seen", SAG_STEP, "(total + lammy * w) / sum(slopes != 0)"),
    ("unusual", "2.3.4.1", "sag-divides-by-seen", "alpha / len(X)", 'alpha / memory["gradients"].any(1).sum()'),
    ("plain", "3.3.1", "wrong-dual-norm", "np.sum(np.abs(g)) * np.sign(g)", "g"),
]  # fmt: skip


@pytest.mark.parametrize(("student", "number", "mistake", "old", "new"), PLANTED)
def test_a_known_mistake_is_named(student, number, mistake, old, new, monkeypatch):
    monkeypatch.setattr(explain, "_search", lambda *_: None)  # which takes the time
    (test,) = grader_for(number).score(filled(student, old, new))["tests"]
    assert test["status"] == "failed"
    assert test["extra_data"]["mistake"] == mistake


def test_every_known_mistake_is_planted():
    known = set(grader_for().advice) - {"sag-sums-table"} | {explain.NOT_IN_PLACE}
    assert {mistake for _, _, mistake, _, _ in PLANTED} == known


def graded(name):
    answer = ANSWERS[name]
    sources, first = with_answer(SOLUTION, answer)
    (test,) = grader_for(answer).score(sources)["tests"]
    return test, first


@pytest.mark.parametrize(
    ("name", "offset", "words"),
    [
        ("lip-rows", 1, "axis"),
        ("lip-bracket", 1, "brackets"),
        ("cp-Xw-sign", 4, "sign"),
        ("cp-slopes-once", 1, "inside a loop"),
        ("sgd-y-t", 3, "index"),
        ("sgd-rebind", 4, "new array"),
        ("sgd-no-x", 3, "factor"),
        ("ada-late-squares", 4, "too early"),
        ("l1-ascent", 2, "sign"),
        ("sgd-column", 3, "should not be there"),  # though it raises on the next line
        ("fo-no-self", 2, "NameError"),
        ("lip-sum-squared", 2, "brackets"),  # though the sum is on the line before
        ("lip-row-for-column", 3, "index"),  # twice on one line
        ("sss-largest-entry", 2, "an operation"),
        ("lr-alias", 1, "a copy"),  # though a sign would mend it too
        ("cp-leaves-early", 4, "should not be there"),
        ("fo-penalty-subtracted", 4, "sign"),  # though a minus further up would make up for it
        ("fo-classes-from-one", 7, "should not be there"),  # and again two lines on
    ],
)
def test_the_line_and_the_kind_of_slip_are_named(name, offset, words):
    test, first = graded(name)
    assert test["extra_data"]["line"] == first + offset
    assert words in test["output"].partition("Input:")[0]


@pytest.mark.parametrize(
    ("name", "relation", "words"),
    [
        ("sgd-over-n", "factor", "1/4 times the right one"),
        ("st-hard-by-mask", "offset", "`threshold` too large"),
        ("si-norm-arg", "scale", "right direction"),
        ("sgd-turn-as-example", "ignores-input", "ignores `order`."),  # though a case raises
        ("grp-flat", "shape", "(3, 2)"),
        ("sd-whole-percentages", "same-draws", "under 1%"),
        ("l1-lambda-over-alpha", "stays", "that it was given"),
        ("l1-bb-zero-over-zero", "not-finite", "division by zero"),
        ("gl1-left-flat", "shape", "(3, 2)"),
        ("l1-stops-at-zero", "stops-early", "short of the optimum"),
        ("lr-swapped", "swapped", "swapped"),
        ("st-mutates", "changed-argument", "changed `w`"),
        ("cp-range", "ignores-input", "ignores `order`."),
        ("lip-column", "shape", "(3, 1)"),
        ("lip-int-array", "truncated", "whole numbers"),
        ("sag-no-store", "only-when", "an example comes up again"),
        ("gl1-F-frobenius", "partly-right", "`w` is right, but `F` is not"),
        ("l1-no-budget", "over-budget", "maxEvals is 30"),
        ("l1-no-args", "lost-args", "*args"),
        ("lr-over-largest", "scale", "right direction"),  # and not off by a multiple of L
        ("gst-unshrunk", "unchanged", "is just `w`"),
        ("gl1-squared-norms", "wrong-objective", "not f plus the penalty"),
    ],
)
def test_a_relation_is_named(name, relation, words, monkeypatch):
    monkeypatch.setattr(explain, "_search", lambda *_: None)
    test, _ = graded(name)
    assert test["extra_data"]["relation"] == relation
    assert words in test["output"]


@pytest.mark.parametrize("name", ["l1-returns-last-trial", "ada-scale-once"])
def test_an_edit_that_would_pass_by_accident_is_not_pointed_at(name):
    assert graded(name)[0]["extra_data"].keys() == {"relation"}


def test_both_lines_are_named_where_the_cases_cannot_tell_which_is_at_fault():
    test, first = graded("sss-over-d")
    assert re.findall(r"at line (\d+)", test["output"]) == [str(first + 1), str(first + 3)]


def test_an_edit_that_only_dodges_an_exception_is_not_pointed_at():
    output = graded("lip-indexes-a-number")[0]["output"]
    assert "It got to line" in output and "Look at line" not in output


def test_a_factor_that_means_nothing_is_not_reported(monkeypatch):
    monkeypatch.setattr(explain, "_search", lambda *_: None)
    assert "extra_data" not in graded("cp-y-twice")[0]


@pytest.mark.parametrize(
    ("number", "old", "new"),
    [
        ("2.1.2.2", "1.0 / L", "1 / L.max() + (L.size == 5)"),
        ("2.3.1.1", "lammy / len(y) * w", "lammy[0] * w"),
    ],
)
def test_a_mistake_that_fits_only_some_cases_is_not_named(number, old, new):
    (test,) = grader_for(number).score(filled("plain", old, new))["tests"]
    assert test["status"] == "failed"
    assert "mistake" not in test["extra_data"]


def test_a_norm_counted_for_each_entry_is_not_called_a_doubled_penalty():
    found = graded("gl1-norm-per-entry")[0]["extra_data"]
    assert "mistake" not in found and "line" in found


def test_nine_wrong_answers_in_ten_are_explained_and_alike_each_time():
    wrong = [name for name, answer in ANSWERS.items() if not answer["right"]]
    tests = {name: graded(name)[0] for name in random.Random(0).sample(wrong, 10)}
    assert sum("extra_data" in test for test in tests.values()) >= 9
    for name in *list(tests)[:2], "sd-randn":
        assert graded(name)[0] == (tests.get(name) or graded(name)[0])


def test_a_slip_in_a_helper_is_found_in_the_helpers_file():
    helper = b"import numpy as np\n\ndef sizes(X):\n    return np.sum(X**2, axis=1)\n"
    sources = filled("plain", "np.sum(X * X, axis=0)", "__import__('helpers').sizes(X)")
    failed = lost(grader_for("2.1.1.1").score(sources | {"helpers.py": helper}))
    assert failed["2.1.1.1"]["extra_data"].items() >= {"file": "helpers.py", "line": 4}.items()


def test_every_input_can_be_pasted(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    grader = grader_for()
    for check in grader.checks:
        for case in grader.recorded[f"{check.hole.name} in {check.hole.file}"]["cases"]:
            if case["keeps"] == 1:  # it is never shown
                continue
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(explain.to_paste(check.hole, case), {})
            assert re.search(r"\d|False", printed.getvalue())


UPHILL = """def proxGradL1(funObj, w, lammy, maxEvals, *args):
    f, g = funObj(w, *args)
    for k in range(maxEvals - 1):
        funObj(softThreshold(w + g / 2**k, lammy / 2**k), *args)
    return w, f + lammy * abs(w).sum()
"""
GIVES_UP = """def coordinate_pass(X, y, w, Xw, order, steps, loss, lammy, l1):
    for j in order if w.any() else []:
        change = -steps[j] * (X[:, j] @ loss.slope(Xw, y) + lammy[j] * w[j])
        w[j] += change
        Xw += change * X[:, j]
"""
TICKETS = """def sampleDiscrete(p, size=None, rng=None):
    bag = np.repeat(np.arange(len(p)), (100 * p + 1e-9).astype(int))
    return np.random.default_rng(rng).choice(bag, size)
"""


@pytest.mark.parametrize(
    ("source", "relation"),
    [(UPHILL, "uphill"), (GIVES_UP, "unchanged"), (TICKETS, "same-draws")],
    ids=["a step of -1", "in place but not always", "no rare draws"],
)
def test_a_slip_that_resembles_another_is_not_taken_for_it(source, relation):
    alike = next(a for a in ANSWERS.values() if source.startswith(f"def {a['function']}("))
    answer = alike | {"source": source}
    (test,) = grader_for(answer).score(with_answer(SOLUTION, answer)[0])["tests"]
    assert test["extra_data"]["relation"] == relation and "mistake" not in test["extra_data"]
