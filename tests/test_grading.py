"""Right answers get full marks, wrong ones do not, and a fault costs only its own hole."""

import json
import random
import shutil

import numpy as np
import pytest
from mutants import breaks, mutants, survives
from submissions import (
    BLANK,
    DATA,
    REFERENCE,
    RELEASED,
    SOLUTION,
    extended,
    filled,
    grader_for,
    lost,
    own_answers,
    read_answers,
    sections,
    with_answer,
)

from descentcore.errors import InputError
from descentlab.course.reference import open_reference
from descentlab.grading import cases, marking, probe
from descentlab.grading.grader import Grader
from descentlab.grading.results import cause, feedback, points
from descentlab.grading.verdict import agree, passes

CHECKS = grader_for().checks


@pytest.fixture
def marks_only(monkeypatch):
    monkeypatch.setattr(marking, "explain", lambda *_: ("", {}))


def in_file(file):
    return {check.number for check in CHECKS if check.hole.file == file}


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize("sources", [SOLUTION, RELEASED, filled("plain"), filled("unusual")])
def test_right_work_gets_full_marks(sources, seed):
    results = grader_for(seed=seed).score(sources)
    assert lost(results) == {}
    assert results["score"] == 27
    assert results["extra_data"]["notes"] == []


@pytest.mark.parametrize("file", RELEASED)
def test_a_released_file_gets_full_marks_among_new_ones(file):
    assert lost(grader_for().score(filled("plain") | {file: RELEASED[file]})) == {}


def test_files_rewritten_from_scratch_get_full_marks():
    rewritten = {
        file: f"import numpy as np\n{text}".encode()
        for file, text in sections("unusual").items()
        if file != "softmaxClassifier.py"
    }
    assert lost(grader_for().score(filled("unusual") | rewritten)) == {}


def test_labelled_answers_are_judged_as_labelled(marks_only):
    """Every right one, and a sample of the wrong. benchmarks/explanations.py grades them all."""
    answers = [a for place, a in enumerate(read_answers()) if a["right"] or place % 4 == 0]
    assert [answer["id"] for answer in answers if survives(answer) != answer["right"]] == []


def test_no_mutant_that_breaks_its_docstring_keeps_its_marks(marks_only):
    rng = random.Random(0)
    for right in own_answers(RELEASED):
        assert not breaks(right, right, range(10))
        sources = mutants(right["source"])
        for source in rng.sample(sources, 2):
            mutant = right | {"source": source}
            assert not (survives(mutant) and breaks(mutant, right, range(20))), source


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("r-gl1-stop-test-uses-step", "size(w - shrink", "size(shrink"),
        ("r-l1-halving-loose-armijo", "size(v) > f", "size(v) >= f"),
        ("l1-lengthens-its-step", "return theta", "return trial"),
        ("gc-max-with-key", "len(g)", "len(np.unique(g))"),
        ("cp-with-l1", "steps[j] * l1", "steps[1] * l1"),
    ],
)
def test_an_edit_that_seldom_goes_wrong_loses_its_marks(name, old, new, marks_only):
    (right,) = (answer for answer in read_answers() if answer["id"] == name)
    mutant = right | {"source": right["source"].replace(old, new)}
    assert breaks(mutant, right) and not survives(mutant)


def test_the_battery_sees_the_slips_that_few_inputs_show():
    answers = {answer["id"]: answer for answer in read_answers()}
    rights = {(answer["question"], answer["function"]): answer for answer in own_answers(RELEASED)}
    for name in "lip-hard-quarter", "sgd-lammy-0", "gst-notes-nan", "sd-sorted", "l1-no-budget":
        wrong = answers[name]
        assert breaks(wrong, rights[wrong["question"], wrong["function"]]), name


def test_a_fixed_step_and_a_deleted_hole_fail(marks_only):
    fixed = (
        "    for _ in range(maxEvals - 1):\n        w = prox(w - 0.05 * funObj(w, *args)[1], 0.05)"
    )
    old = "    return halving(funObj, w, prox, lambda w: lammy * np.abs(w).sum(), maxEvals, args)"
    new = f"{fixed}\n    return w, funObj(w, *args)[0] + lammy * np.abs(w).sum()"
    assert lost(grader_for().score(filled("plain", old, new))).keys() == {"2.2.2.2"}
    deleted = extended(RELEASED, {"softmaxClassifier.py": "del softmaxClassifierL2.funObj"})
    assert lost(grader_for().score(deleted)).keys() == {"2.2.1.1"}


def test_the_blank_starter_gets_nothing_and_is_told_what_to_write():
    results = grader_for().score(BLANK)
    assert results["score"] == 0
    for check, test in zip(CHECKS, results["tests"], strict=True):
        name = check.hole.function.split(".")[-1]
        assert cause(test) == f"{check.question.number}: write {name} in {check.hole.file}"


@pytest.mark.parametrize(
    ("number", "name"), [("2.2.2.1", "softThreshold"), ("2.2.3.1", "groupSoftThreshold")]
)
def test_a_wrong_threshold_fails_no_hole_that_calls_it(number, name, marks_only):
    sources = filled("plain", f"def {name}(", f"{name} = lambda *a, **k: 1 / 0\ndef unused(")
    assert lost(grader_for(*in_file("proxGrad.py")).score(sources)).keys() == {number}


def test_a_slow_coordinate_pass_keeps_half_and_a_slow_sag_all():
    answers = {answer["id"]: answer for answer in read_answers()}
    sources = with_answer(SOLUTION, answers["cp-full-gradient"])[0]
    results = grader_for().score(with_answer(sources, answers["r-sag-resums-table"])[0])
    assert points(results)["2.1.1"] == (2, 3)
    assert lost(results).keys() == {"2.1.1.2"}
    assert "Note: sag_pass has full marks, but each step reads all n" in feedback(results)


@pytest.mark.parametrize("file", SOLUTION)
@pytest.mark.parametrize("damage", ["missing", "\ndef broken(:", "\nimport no_such_module"])
def test_a_bad_file_costs_only_its_own_checks(file, damage):
    sources = extended(SOLUTION, {file: damage})
    if damage == "missing":
        del sources[file]
    failed = lost(grader_for().score(sources))
    assert failed.keys() == in_file(file)
    assert all(test["output"].startswith(file) for test in failed.values())


@pytest.mark.parametrize(
    "damage",
    [
        "np.random.seed = 0",
        "np.maximum = np.sum = np.array = None",
        "import sys; sys.setrecursionlimit(40)",
        "import descentcore.losses as losses; losses.Logistic.slope = None",
    ],
)
def test_one_file_cannot_damage_anothers_holes(damage, marks_only):
    failed = lost(grader_for().score(extended(SOLUTION, {"findMin.py": damage})))
    assert failed.keys() <= in_file("findMin.py")


@pytest.mark.parametrize("number", ["2.2.2.1", "2.2.3.2", "2.2.1.1"])
def test_a_syntax_error_inside_a_hole_costs_only_that_hole(number):
    hole = next(check.hole for check in CHECKS if check.number == number)
    source, first = SOLUTION[hole.file], {"funObj": b"class softmaxClassifierL2"}
    name = hole.function.split(".")[-1]
    at = source.index(f"def {name}(".encode(), source.index(first.get(name, b""))) + len(name) + 5
    broken = SOLUTION | {hole.file: source[:at] + b"," + source[at:]}
    failed = lost(grader_for(*in_file(hole.file)).score(broken))
    assert failed.keys() == {number}
    assert failed[number]["extra_data"]["line"] == source[:at].count(b"\n") + 1


def test_a_students_own_modules_are_part_of_the_submission():
    parts = sections("plain")
    own = {
        "utils.py": b"from mine import halving",
        "mine/__init__.py": b"from .search import halving",
        "mine/search.py": b"import numpy as np\n" + parts["proxGrad.py"].encode(),
        "descentcore/losses.py": b"raise SystemExit",
    }
    parts["proxGrad.py"] += "from utils import halving"
    assert lost(grader_for().score(extended(BLANK, parts) | own)) == {}


@pytest.mark.parametrize("module", ["pytest", "autoSolver", "assignment.proximal.key"])
def test_an_import_that_the_official_grader_lacks_is_flagged(module):
    results = grader_for("3.1.1").score(extended(SOLUTION, {"findMin.py": f"import {module}"}))
    assert results["score"] == 0
    assert f"has no module {module.split('.')[0]}," in results["extra_data"]["notes"][0]


def test_a_submission_may_guard_an_import_and_have_any_line_ending():
    code = "from utils import check_gradient\ntry: import numba\nexcept ImportError: pass"
    sources = extended(SOLUTION, {"findMin.py": code})
    sources = {file: b"\xef\xbb\xbf" + s.replace(b"\n", b"\r\n") for file, s in sources.items()}
    assert lost(grader_for().score(sources)) == {}


def test_work_from_another_starter_is_noted(tmp_path):
    (tmp_path / "assignment.toml").write_text('title = "Other"\n[questions."3.1"]\npoints = 0.5')
    other = open_reference(tmp_path)
    grader, own = (
        Grader(other, other.assignment.select()),
        extended(other.blanks(), sections("plain")),
    )

    def notes(grader, sources):
        return " ".join(grader.score(sources)["extra_data"]["notes"])

    assert points(grader.score(own)) == {"3.1": (0.5, 0.5)}
    assert notes(grader, own) == notes(grader, SOLUTION) == ""
    assert "another assignment" in notes(grader, filled("plain"))
    assert "another assignment" in notes(grader, RELEASED)
    assert '("Other")' in notes(grader_for("3.1.1"), own)


def test_memorised_answers_earn_nothing_on_another_seed():
    seen, fresh = grader_for(seed=None).recorded, grader_for().recorded
    for name in seen:
        if not name.startswith(("greedy", "sample")):  # whose answers are small integers, or loose
            pairs = zip(seen[name]["cases"], fresh[name]["cases"], strict=True)
            assert not all(passes({"outputs": old["right"][0]}, new) for old, new in pairs), name


def test_the_stored_cases_are_those_of_seed_0():
    drawn = json.loads(cases.dumps([cases.draw(REFERENCE, 0)]))["sets"][0]["checks"]
    stored = grader_for(seed=None).recorded
    assert stored.keys() == drawn.keys()
    for name, check in stored.items():
        assert [m["advice"] for m in check["mistakes"]] == [
            m["advice"] for m in drawn[name]["mistakes"]
        ]
        for old, new in zip(check["cases"], drawn[name]["cases"], strict=True):
            assert (old["when"], old["run"]["probe"]) == (new["when"], new["run"]["probe"])
            assert agree(new["right"][0], old["right"][0], {}), "run `python main.py expected`"


def test_stored_cases_of_format_1_still_grade(tmp_path, monkeypatch):
    monkeypatch.setattr(cases, "DATA", tmp_path)
    shutil.copy(DATA / "expected-1.json", tmp_path / cases.STORED)
    grader = Grader(REFERENCE, REFERENCE.assignment.select())
    (old,) = json.loads((DATA / "expected-1.json").read_bytes())["sets"]
    for check in CHECKS:
        now = [case["right"] for case in grader.recorded[cases.label(check.hole)]["cases"]]
        for case in old["cases"][check.number]:
            kept = [[[*r.values()][:1] for r in rights] for rights in (case["right"], *now)]
            assert "updates" in case["inputs"] or kept[0] in kept[1:]
    assert grader.score(RELEASED)["score"] == 27
    failed = lost(grader.score(filled("plain", "(v, alpha * lammy)", "(v, lammy)")))
    assert [test["extra_data"]["mistake"] for test in failed.values()] == ["threshold-no-alpha"]


@pytest.mark.parametrize(("text", "words"), [("{", "fresh copy"), ('{"format": 3}', "upgrade")])
def test_unreadable_cases_get_a_sentence(tmp_path, monkeypatch, text, words):
    monkeypatch.setattr(cases, "DATA", tmp_path)
    (tmp_path / cases.STORED).write_text(text)
    with pytest.raises(InputError, match=words):
        Grader(REFERENCE, REFERENCE.assignment.select())


def test_a_solvers_cases_are_as_hard_on_every_seed():
    """Armijo's search crawls at some curvatures, so a drawn one would make its mark a lottery."""
    for name in "proxGradL1 in proxGrad.py", "proxGradGL1 in proxGrad.py":
        seen, fresh = (grader_for(seed=seed).recorded[name]["cases"] for seed in (None, 1))
        for old, new in zip(seen, fresh, strict=True):
            old, new = old["run"]["inputs"], new["run"]["inputs"]
            assert old == new or np.allclose(*(np.linalg.eigvalsh(c["H"]) for c in (old, new)))


@pytest.mark.parametrize("slowdown", [1, 100])
@pytest.mark.parametrize("stall", range(4))
def test_a_cpu_clock_that_stands_still_changes_no_verdict_on_growth(monkeypatch, slowdown, stall):
    """As in a virtual machine, whose CPU clock pauses to make up for time that the host took."""
    clocks = {"cpu": 0.0, "wall": 0.0, "calls": 0}

    def run(cost, steps):
        clocks["wall"] += cost * steps
        clocks["calls"] += 1
        if not stall <= clocks["calls"] < stall + 50:
            clocks["cpu"] += cost * steps

    monkeypatch.setattr(probe, "process_time", lambda: clocks["cpu"])
    monkeypatch.setattr(probe, "perf_counter", lambda: clocks["wall"])
    found = probe.grows(lambda k: run(1e-5, k), lambda k: run(1e-5 * slowdown, k), 128)
    assert found == (slowdown > 1)
