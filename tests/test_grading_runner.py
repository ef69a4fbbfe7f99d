"""Code that hangs, crashes or floods costs only its own check, and leaves nothing behind."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from submissions import REFERENCE, ROOT, SOLUTION, extended, grader_for, lost, python, write

from descentlab.grading import explain, runner, session
from descentlab.grading.grader import Grader

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc or a memory limit")


def before(function, code):
    """Source that runs `code` whenever `function` is called, and then gives the right answer."""
    return (
        f"import os, subprocess, sys\ndef {function}(*args, right={function}):\n"
        f"    {code}\n    return right(*args)\n"
    )


def has_ended(pid):
    for _ in range(500):
        try:
            if Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z":
                return True
        except (FileNotFoundError, ProcessLookupError):
            return True
        time.sleep(0.01)
    return False


def test_each_accident_is_explained_and_costs_one_check():
    accidents = {
        "2.1.1.1": ("coordinate_lipschitz", "os._exit(0)", "ended the whole process"),
        "2.1.2.2": ("lipschitz_rule", "input('L? ')", "input()"),
        "2.1.3.1": ("uniform_rule", "sys.exit('bye')", "end the program"),
        "2.1.1.2": ("coordinate_pass", r"raise ValueError('\x1b[2J\udc80' * 10**6)", "ValueError"),
    }
    code = "".join(before(function, line) for function, line, _ in accidents.values())
    # Neither a megabyte of prints nor a forged reply does any harm.
    code += before("greedy_choice", "print('x' * 10**6); os.write(1, b'{}\\n'); breakpoint()")
    results = grader_for().score(extended(SOLUTION, {"coordinateDescent.py": code}))
    failed = lost(results)
    assert failed.keys() == accidents.keys()
    for number, (_, _, words) in accidents.items():
        assert words in failed[number]["output"]
    text = json.dumps(results, ensure_ascii=False, allow_nan=False).encode()
    assert len(text) < 10_000
    assert results["extra_data"]["unsafe"] == ["2.1.1"]
    assert b"\\u001b" not in text


def test_a_plot_does_not_wait_to_be_closed():
    code = "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.show()"
    assert lost(grader_for("3.1.1").score(extended(SOLUTION, {"findMin.py": code}))) == {}


@linux_only
def test_a_huge_allocation_costs_one_check():
    code = before("softThreshold", "np.ones(10**8)")
    failed = lost(grader_for().score(extended(SOLUTION, {"proxGrad.py": code})))
    assert failed.keys() == {"2.2.2.1"}
    assert "more memory" in failed["2.2.2.1"]["output"]


def looping(pids):
    """Code that starts a process, notes both ids and never returns."""
    sleeper = "subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(60)'])"
    note = f"open({str(pids)!r}, 'w').write(f'{{os.getpid()}} {{other.pid}}')"
    return f"other = {sleeper}; {note}\n    while True: pass"


@linux_only
def test_an_endless_loop_is_ended_with_all_it_started(tmp_path, monkeypatch):
    monkeypatch.setattr(session, "CHECK_SECONDS", 1.0)
    monkeypatch.setattr(explain, "_search", lambda *_: None)
    code = before("sag_pass", looping(tmp_path / "pids"))
    failed = lost(grader_for().score(extended(SOLUTION, {"stochasticGradient.py": code})))
    assert failed.keys() == {"2.3.4.1"}
    assert "endless loop" in failed["2.3.4.1"]["output"]
    assert failed["2.3.4.1"]["extra_data"]["line"] > SOLUTION["stochasticGradient.py"].count(b"\n")
    assert all(map(has_ended, (tmp_path / "pids").read_text().split()))


@linux_only
def test_the_child_does_not_outlive_a_killed_grader(tmp_path):
    pids = tmp_path / "pids"
    code = before("steepestDirection", looping(pids))
    folder = write(tmp_path / "student-a", extended(SOLUTION, {"findMin.py": code}))
    command = [sys.executable, ROOT / "main.py", "grade", folder, "-q", "3.1"]
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(tmp_path)}) as grader:
        while grader.poll() is None and not (pids.exists() and pids.read_text()):
            time.sleep(0.01)
        grader.kill()
    assert all(map(has_ended, pids.read_text().split()))


def test_a_file_that_exits_on_import_spares_the_files_that_import_it():
    grader = grader_for("2.2.2.2", "3.1.1")
    results = grader.score(extended(SOLUTION, {"findMin.py": "import os; os._exit(1)"}))
    failed = lost(results)
    assert results["extra_data"]["unsafe_files"] == ["findMin.py"]
    assert failed.keys() == {"3.1.1"}
    assert failed["3.1.1"]["output"].startswith("findMin.py could not be imported")


@linux_only
@pytest.mark.parametrize("code", ["__import__('time').sleep(600)", "sum(range(10**15))"])
def test_a_hole_that_sleeps_or_loops_inside_c_is_ended(code, monkeypatch):
    monkeypatch.setattr(runner, "SLEEP_SECONDS", 0.5)
    monkeypatch.setattr(session, "CHECK_SECONDS", 0.5)
    monkeypatch.setattr(explain, "SEARCH_SECONDS", 0.1)
    sources = extended(SOLUTION, {"coordinateDescent.py": before("greedy_choice", code)})
    results = grader_for("2.1.4.1", "2.1.3.1").score(sources)
    assert lost(results).keys() == {"2.1.4.1"}
    assert results["extra_data"]["unsafe"] == ["2.1.4"]


@linux_only
def test_waiting_for_a_processor_counts_as_neither_work_nor_sleep(monkeypatch):
    monkeypatch.setattr(runner, "SLEEP_SECONDS", 0.3)
    monkeypatch.setattr(session, "CHECK_SECONDS", 0.3)
    starve = f"""
import os, time
def greedy_choice(g, right=greedy_choice, end=[]):
    if not end:
        end.append(time.monotonic() + 1)
        os.sched_setaffinity(0, {{{min(os.sched_getaffinity(0))}}})
        rival = os.fork() == 0
        os.nice(0 if rival else 19)
        while time.monotonic() < end[0]: pass
        if rival: os._exit(0)
    return right(g)
"""
    results = grader_for("2.1.4.1").score(extended(SOLUTION, {"coordinateDescent.py": starve}))
    assert lost(results) == {}


def test_it_grades_alike_where_it_cannot_fork(monkeypatch):
    """As on macOS, where each worker is a new Python."""
    sources = extended(
        SOLUTION, {"coordinateDescent.py": "def greedy_choice(g): return g.argmin()"}
    )
    forked = grader_for("2.1.4.1").score(sources)
    monkeypatch.setattr(runner, "sys", type("sys", (), {**vars(sys), "platform": "darwin"}))
    assert Grader(REFERENCE, REFERENCE.assignment.select(["2.1.4"]), 1).score(sources) == forked


def test_threads_do_not_mix_up_submissions():
    broken = extended(SOLUTION, {"findMin.py": "1 / 0"})
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(grader_for("3.1.1").score, [SOLUTION, broken] * 4)
        assert [found["score"] for found in results] == [1, 0] * 4


def test_a_worker_is_sent_no_right_output_but_the_one_that_is_shown(monkeypatch):
    sent, ask = [], runner.Runner.ask

    def spy(self, do, seconds, **arguments):
        sent.append(json.dumps(arguments))
        return ask(self, do, seconds, **arguments)

    monkeypatch.setattr(runner.Runner, "ask", spy)
    grader = grader_for("2.3.2.1")
    wrong = "def update_average(average, w, t): average -= (w - average) / t"
    grader.score(extended(SOLUTION, {"stochasticGradient.py": wrong}))
    cases = grader.recorded["update_average in stochasticGradient.py"]["cases"]
    told = [json.dumps(case["right"][0]) in "".join(sent) for case in cases]
    assert told == [True] + [False] * (len(cases) - 1)


def test_debug_shows_prints_stops_at_breakpoints_and_gives_a_traceback(tmp_path):
    code = "def greedy_choice(g):\n    print('size', len(g))\n    breakpoint()\n    return g[99]"
    write(tmp_path, extended(SOLUTION, {"coordinateDescent.py": code}))
    ran = python(ROOT, "main.py", "grade", tmp_path, "-q", "2.1.4", "--debug", input="p 6 * 7\nc\n")
    assert ran.returncode == 1
    assert "size 3" in ran.stdout
    assert "(Pdb) 42" in ran.stdout
    assert "return g[99]" in ran.stderr
    assert "descentlab" not in ran.stderr


@pytest.mark.parametrize("ending", ["exit()", "import os; os._exit(0)"])
def test_debug_runs_a_hole_though_a_file_that_it_imports_is_broken(ending, tmp_path):
    code = "softmaxClassifierGL1.groups = lambda self, d, k: print('rows', d)"
    additions = {"softmaxClassifier.py": code, "coordinateDescent.py": ending}
    write(tmp_path, extended(SOLUTION, additions))
    ran = python(ROOT, "main.py", "grade", tmp_path, "-q", "2.2.3", "--debug")
    assert "rows 3" in ran.stdout
