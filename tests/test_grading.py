"""Right answers get full marks, and each mistake its own diagnosis at the cost of one check."""

# ruff: noqa: E501 - a planted mistake reads best on one line

from contextlib import closing, nullcontext

import pytest
from submissions import BLANK, SOLUTION, extended, filled, lost, sections

from descentlab.grading import runner
from descentlab.grading.cases import draw
from descentlab.grading.checks import CHECKS, FILES
from descentlab.grading.commands import Grader
from descentlab.grading.mistakes import ADVICE
from descentlab.grading.verdict import judge


@pytest.fixture(scope="module")
def score():
    """Grades in one child for the whole module, since starting it is most of the time."""
    stored, fresh = Grader(list(CHECKS)), Grader(list(CHECKS), seed=11)
    with closing(runner.Child()) as child, pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner, "Child", lambda: child)
        patch.setattr(runner, "closing", nullcontext)

        def score(sources, file=None, on_stored=False):
            grader = stored if on_stored else fresh
            grader.checks = [check for check in CHECKS if file in (None, check.file)]
            return grader.score(sources)

        yield score


def diagnoses(results):
    return {n: test.get("extra_data", {}).get("mistake") for n, test in lost(results).items()}


def file_of(number):
    return next(check.file for check in CHECKS if check.number == number)


@pytest.mark.parametrize("on_stored", [True, False])
@pytest.mark.parametrize("sources", [SOLUTION, filled("plain"), filled("unusual")])
def test_right_answers_get_full_marks(score, sources, on_stored):
    results = score(sources, on_stored=on_stored)
    assert lost(results) == {}
    assert results["score"] == 27


def test_files_rewritten_from_scratch_get_full_marks(score):
    rewritten = {
        file: f"import numpy as np\n{text}".encode()
        for file, text in sections("unusual").items()
        if file != "softmaxClassifier.py"
    }
    assert lost(score(filled("unusual") | rewritten)) == {}


def test_a_line_search_may_live_in_the_students_own_findmin(score):
    parts = sections("plain")
    parts["findMin.py"] += parts["proxGrad.py"]
    parts["proxGrad.py"] += "from findMin import halving"
    assert lost(score(extended(BLANK, parts), "proxGrad.py")) == {}


def test_the_blank_starter_gets_nothing_and_is_told_what_to_write(score):
    results = score(BLANK)
    assert results["score"] == 0
    for check, test in zip(CHECKS, results["tests"], strict=True):
        name = check.function.split(".")[-1]
        assert test["output"] == f"{check.question}: write {name} in {check.file}"


@pytest.mark.parametrize("check", CHECKS[:-3], ids=lambda check: check.function)
def test_an_unwritten_hole_fails_no_other(score, check):
    name = check.function.split(".")[-1]
    sources = filled("plain", f"def {name}(", f"{name} = lambda *a, **k: 1 / 0\ndef unused(")
    assert diagnoses(score(sources, check.file)).keys() == {check.number}


CACHE = "        Xw += change * X[:, j]\n"
SAG_STEP = "total / len(y) + lammy / len(X) * w"
L2 = "0.5 * self.lammy * np.linalg.norm(w) ** 2, g + self.lammy * w"
GROUP_STEP = "groupSoftThreshold(v, lammy * alpha, groups=groups)"
OWN_STEP = "1 - alpha * lammy / (lengths(v"
# student, check, mistake, right text, wrong text
PLANTED = [
    ("plain", "2.1.1.1", "lipschitz-no-lambda", "axis=0) + lammy", "axis=0)"),
    ("plain", "2.1.1.1", "step-full-lipschitz", "np.sum(X * X, axis=0)", "np.linalg.norm(X, 2) ** 2"),
    ("plain", "2.1.1.2", "recomputes-Xw", CACHE, "        Xw[:] = X @ w\n"),
    ("plain", "2.1.1.2", "recomputes-Xw", "np.exp(y * Xw)", "np.exp(y * (X @ w))"),
    ("plain", "2.1.1.2", "recomputes-Xw", CACHE, "        Xw = X @ w\n"),
    ("plain", "2.1.1.2", "recomputes-Xw", "X[:, j] @ residual", "(X.T @ residual)[j]"),
    ("plain", "2.1.1.2", "cache-not-updated", CACHE, ""),
    ("unusual", "2.1.1.2", "cache-not-updated", "Xw[:] = Xw +", "Xw = Xw +"),
    ("plain", "2.1.1.2", "cache-wrong-sign", "Xw += change", "Xw -= change"),
    ("unusual", "2.1.1.2", "cache-wrong-sign", "(w[j] - old)", "(old - w[j])"),
    ("plain", "2.1.1.2", "penalty-not-in-gradient", " + lammy[j] * w[j]", ""),
    (
        "unusual",
        "2.1.1.2",
        "step-full-lipschitz",
        "columns = np.array(X.T)",
        "columns, steps = X.T, 1 / (np.linalg.eigvalsh(X @ X.T)[-1] / 4 + lammy)",
    ),
    ("plain", "2.1.2.1", "sample-one-based", "size, p=p)", "size, p=p) + 1"),
    ("unusual", "2.1.2.1", "sample-one-based", "range(len(p))", "range(1, len(p) + 1)"),
    ("plain", "2.1.2.1", "sample-ignores-p", "size, p=p)", "size)"),
    ("plain", "2.1.2.2", "step-lc", "1.0 / L", "1 / L.max()"),
    ("plain", "2.1.3.1", "step-lc", "L**-1.0", "np.ones(L.size) / max(L)"),
    ("plain", "2.1.3.1", "wrong-probabilities", "np.ones(L.size) / L.size", "L / L.sum()"),
    ("plain", "2.1.4.1", "largest-signed", "return np.abs(g).argmax()", "return g.argmax()"),
    ("unusual", "2.1.4.1", "last-on-tie", '-(g**2), kind="stable")[0]', 'g**2, kind="stable")[-1]'),
    ("plain", "2.2.1.1", "norm-not-squared", "norm(w) ** 2", "norm(w)"),
    ("plain", "2.2.1.1", "spectral-norm", "norm(w) ** 2", "norm(w, 2) ** 2"),
    ("plain", "2.2.1.1", "penalty-not-in-gradient", "g + self.lammy * w", "g"),
    ("unusual", "2.2.1.1", "half-missing", "(w.T @ w) / 2", "(w.T @ w)"),
    ("plain", "2.2.1.1", "half-missing", L2, "self.lammy * np.sum(w**2), g + 2 * self.lammy * w"),
    ("plain", "2.2.2.1", "sign-lost", "np.sign(w) * np.maximum", "np.maximum"),
    ("plain", "2.2.2.1", "zero-group", "np.sign(w) * np.maximum", "w / abs(w) * np.maximum"),
    ("plain", "2.2.2.2", "threshold-no-alpha", "(v, alpha * lammy)", "(v, lammy)"),
    ("unusual", "2.2.2.2", "threshold-no-alpha", "(x, alpha * lammy)", "(x, lammy)"),
    ("plain", "2.2.2.2", "threshold-no-lambda", "(v, alpha * lammy)", "(v, alpha)"),
    ("unusual", "2.2.2.2", "threshold-no-lambda", "(x, alpha * lammy)", "(x, alpha)"),
    ("plain", "2.2.2.2", "sign-lost", "softThreshold(v, a", "(lambda v, t: (abs(v) - t).clip(0))(v, a"),
    ("plain", "2.2.2.2", "penalty-twice", "lambda w: lammy *", "lambda w: 2 * lammy *"),
    ("unusual", "2.2.2.2", "penalty-twice", "ahead - alpha *", "ahead - alpha * lammy * np.sign(ahead) - alpha *"),
    ("unusual", "2.2.2.2", "penalty-not-in-objective", " + lammy * np.abs(w).sum()]", "]"),
    ("plain", "2.2.3.1", "zero-group", "if size > 0:", "if True:"),
    ("plain", "2.2.3.1", "zero-group", "if size > 0:", "if 1 / float(size):"),
    ("plain", "2.2.3.1", "elementwise-threshold", "return new\n", "return softThreshold(w, threshold)\n"),
    ("unusual", "2.2.3.1", "groups-are-columns", "lengths(w, groups) +", "np.linalg.norm(w, axis=0) +"),
    ("unusual", "2.2.3.1", "labels-ignored", "lengths(w, groups) +", "np.linalg.norm(w, axis=1)[:, None] +"),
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
    ("plain", "2.3.2.1", "average-fed-back", "(w - average) / t", "(w - average) / t; w[:] = average"),
    ("plain", "2.3.2.1", "average-not-normalised", "(w - average) / t", "w"),
    ("unusual", "2.3.2.1", "average-not-normalised", "average + w) / t", "average + w)"),
    ("plain", "2.3.3.1", "delta-outside-root", "np.sqrt(squares + delta)", "(np.sqrt(squares) + delta)"),
    ("plain", "2.3.3.1", "no-accumulation", "squares += g**2", "squares[:] = g**2"),
    ("unusual", "2.3.3.1", "no-accumulation", "squares[:] = squares", "squares = squares"),
    ("plain", "2.3.3.1", "squares-lag", "squares + delta", "squares - g**2 + delta"),
    ("plain", "2.3.3.1", "lambda-not-over-n", "lammy * w / len(X)", "lammy * w"),
    ("plain", "2.3.4.1", "lambda-not-over-n", SAG_STEP, "total / len(y) + lammy * w"),
    ("plain", "2.3.4.1", "sag-memory-cleared", "total = memory", "total = sag_memory(X, w)"),
    ("unusual", "2.3.4.1", "sag-memory-cleared", "memory, order, alpha, loss, lammy):", "_, order, alpha, loss, lammy):\n    memory = sag_memory(X, w)"),
    ("plain", "2.3.4.1", "sag-divides-by-seen", "total / len(y)", "total / np.count_nonzero(slopes)"),
    ("plain", "2.3.4.1", "sag-divides-by-seen", SAG_STEP, "(total + lammy * w) / sum(slopes != 0)"),
    ("unusual", "2.3.4.1", "sag-divides-by-seen", "alpha / len(X)", 'alpha / memory["gradients"].any(1).sum()'),
    ("plain", "2.3.4.2", "sag-columns", "X**2, axis=1", "X**2, axis=0"),
    ("unusual", "2.3.4.2", "sag-columns", "for x in X)", "for x in X.T)"),
    ("plain", "3.2.1", "largest-signed", "index(np.abs(g).argmax()", "index(g.argmax()"),
    ("plain", "3.2.1", "wrong-dual-norm", "p[j] = -g[j]", "p[j] = -np.sign(g[j]) * np.abs(g).sum()"),
    ("plain", "3.3.1", "wrong-dual-norm", "np.sum(np.abs(g))", "np.max(np.abs(g))"),
    ("unusual", "3.3.1", "wrong-dual-norm", "g.ravel(), 1", "g.ravel()"),
    ("unusual", "3.3.1", "sign-of-zero", "(g > 0)", "(g >= 0)"),
]  # fmt: skip


@pytest.mark.parametrize(("student", "number", "mistake", "old", "new"), PLANTED)
def test_a_mistake_in_a_starter_is_named_once(score, student, number, mistake, old, new):
    results = score(filled(student, old, new), file_of(number))
    assert diagnoses(results) == {number: mistake}
    assert ADVICE[mistake] in lost(results)[number]["output"]


def test_every_known_mistake_is_planted():
    assert {mistake for _, _, mistake, _, _ in PLANTED} == set(ADVICE)


TWICE = """
def proxGradL1(funObj, w, lammy, maxEvals, *args):
    def both(w):
        f, g = funObj(w, *args)
        return f + lammy * np.abs(w).sum(), g
    return minimise(proximal_steps(both, L1(lammy), w), maxEvals)
"""


@pytest.mark.parametrize("on_stored", [True, False])
@pytest.mark.parametrize(
    ("number", "mistake", "code"),
    [
        ("2.2.2.1", "sign-lost", "def softThreshold(w, t): return np.maximum(w - t, 0)"),
        ("2.2.2.2", "threshold-no-alpha", "L1.prox = lambda s, w, a: softThreshold(w, s.lammy)"),
        ("2.2.2.2", "threshold-no-lambda", "L1.prox = lambda s, w, a: softThreshold(w, a)"),
        ("2.2.2.2", "penalty-twice", TWICE),
        ("2.2.3.1", "elementwise-threshold", "groupSoftThreshold = lambda w, t, g: softThreshold(w, t)"),
        ("2.2.3.2", "threshold-no-alpha", "GroupL1.prox = lambda s, w, a: groupSoftThreshold(w, s.lammy, s.groups)"),
        ("2.2.3.2", "elementwise-threshold", "GroupL1.prox = L1.prox"),
        ("2.2.3.2", "l1-objective", "GroupL1.value = L1.value"),
    ],
)  # fmt: skip
def test_a_mistake_in_the_checkout_is_named_once(score, number, mistake, code, on_stored):
    results = score(extended(SOLUTION, {"proxGrad.py": code}), "proxGrad.py", on_stored)
    assert diagnoses(results) == {number: mistake}


def test_a_right_but_slow_pass_keeps_half_its_points(score):
    results = score(filled("plain", CACHE, "        Xw[:] = X @ w\n"), "coordinateDescent.py")
    assert lost(results)["2.1.1.2"]["score"] == 1


@pytest.mark.parametrize(
    ("number", "old", "new", "words"),
    [
        ("2.1.1.1", "0.25 * np.sum", "0.3 * np.sum", "X = [["),
        ("2.1.2.1", "size, p=p)", "size, p=p) * 1.0", "must be an integer"),
        ("2.1.2.1", "return np.random.choice", "return np.random.default_rng(0).choice", "size = None"),
        ("2.1.2.2", "return L / np.sum(L), 1.0 / L", "s = 1 / L; L /= L.sum(); return L, s", "changed its argument L"),
        ("2.1.4.1", "return np.abs(g).argmax()", "return 0", "Got:      0"),
        ("2.2.2.1", "return np.sign(w) *", "np.sign(w) *", "returned None"),
        ("2.2.2.2", "softThreshold(v, alpha * lammy)", "v", "Expected: w = ["),
        ("2.2.2.2", "def prox(v, alpha):\n        return soft", "while 1: funObj(w, *args)\n    def prox(v, alpha):\n        return soft", "after maxEvals"),
        ("2.3.1.1", "zip(steps, order,", "zip(steps, order + 9,", "IndexError"),
    ],
)  # fmt: skip
def test_an_unknown_mistake_loses_its_points_and_shows_the_input(score, number, old, new, words):
    results = score(filled("plain", old, new), file_of(number))
    assert diagnoses(results) == {number: None}
    test = lost(results)[number]
    assert test["score"] == 0
    assert test["output"].startswith("Input:")
    assert words in test["output"]


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("damage", ["missing", "\ndef broken(:", "\nimport no_such_module"])
def test_a_bad_file_costs_only_its_own_checks(score, file, damage):
    sources = extended(SOLUTION, {file: damage})
    if damage == "missing":
        del sources[file]
    failed = lost(score(sources))
    assert failed.keys() == {check.number for check in CHECKS if check.file == file}
    assert all(test["output"].startswith(file) for test in failed.values())


@pytest.mark.parametrize("number", ["2.2.2.1", "2.2.3.2", "2.2.1.1"])
def test_a_syntax_error_inside_a_hole_costs_only_that_hole(score, number):
    check = next(check for check in CHECKS if check.number == number)
    head = f"def {check.function.split('.')[-1]}(".encode()
    source = SOLUTION[check.file]
    line = source[: source.index(head)].count(b"\n") + 1
    failed = lost(score(SOLUTION | {check.file: source.replace(head, head + b",")}, check.file))
    assert failed.keys() == {number}
    assert f"({check.file}, line {line})" in failed[number]["output"]


@pytest.mark.parametrize("module", ["autoSolver", "descentlab.grading.mistakes", "tests"])
def test_the_child_cannot_import_the_solution(score, module):
    results = score(extended(SOLUTION, {"findMin.py": f"import {module}"}), "findMin.py")
    assert results["score"] == 0
    assert "ModuleNotFoundError" in results["tests"][0]["output"]


def test_a_submission_may_use_utils_and_any_line_ending(score):
    sources = extended(SOLUTION, {"findMin.py": "from utils import check_gradient"})
    sources = {file: b"\xef\xbb\xbf" + s.replace(b"\n", b"\r\n") for file, s in sources.items()}
    assert lost(score(sources, "findMin.py")) == {}


def test_memorised_answers_earn_nothing_on_another_seed():
    seen, fresh = draw(0)["cases"], draw(1)["cases"]
    for check in CHECKS:
        if check.function != "greedy_choice":  # its answers are a few small integers
            replies = [case["right"][0] for case in seen[check.number]]
            assert judge(check, seen[check.number], replies, ADVICE)["status"] == "passed"
            assert judge(check, fresh[check.number], replies, ADVICE)["score"] == 0


@pytest.mark.parametrize("seed", range(100, 106))
def test_any_seed_has_a_case_for_every_mistake(seed):
    def shown(cases):
        return {mistake["id"] for case in cases for mistake in case["mistakes"]}

    stored = Grader(list(CHECKS)).cases
    for number, cases in draw(seed)["cases"].items():
        assert shown(cases) == shown(stored[number])
