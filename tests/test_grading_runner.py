"""Code that hangs, crashes or floods costs only its own check, and leaves nothing behind."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from submissions import ROOT, SOLUTION, extended, lost, write

from descentlab.grading import runner
from descentlab.grading.checks import select
from descentlab.grading.commands import Grader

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
    results = Grader(select("2.1")).score(extended(SOLUTION, {"coordinateDescent.py": code}))
    failed = lost(results)
    assert failed.keys() == accidents.keys()
    for number, (_, _, words) in accidents.items():
        assert words in failed[number]["output"]
    text = json.dumps(results, ensure_ascii=False, allow_nan=False).encode()
    assert len(text) < 10_000
    assert b"\\u001b" not in text


def test_a_plot_does_not_wait_to_be_closed():
    code = "import matplotlib.pyplot as plt\nplt.plot([1, 2])\nplt.show()"
    assert lost(Grader(select("3.1")).score(extended(SOLUTION, {"findMin.py": code}))) == {}


@linux_only
def test_a_huge_allocation_costs_one_check():
    code = before("softThreshold", "np.ones(10**8)")
    failed = lost(Grader(select("2.2.2")).score(extended(SOLUTION, {"proxGrad.py": code})))
    assert failed.keys() == {"2.2.2.1"}
    assert "more memory" in failed["2.2.2.1"]["output"]


def looping(pids):
    """Code that starts a process, notes both ids and never returns."""
    sleeper = "subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(60)'])"
    note = f"open({str(pids)!r}, 'w').write(f'{{os.getpid()}} {{other.pid}}')"
    return f"other = {sleeper}; {note}\n    while True: pass"


@linux_only
def test_an_endless_loop_is_ended_with_all_it_started(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "CHECK_SECONDS", 1.0)
    code = before("sag_pass", looping(tmp_path / "pids"))
    failed = lost(
        Grader(select("2.3.4")).score(extended(SOLUTION, {"stochasticGradient.py": code}))
    )
    assert failed.keys() == {"2.3.4.1"}
    assert "endless loop" in failed["2.3.4.1"]["output"]
    assert all(map(has_ended, (tmp_path / "pids").read_text().split()))


@linux_only
def test_the_child_does_not_outlive_a_killed_grader(tmp_path):
    pids = tmp_path / "pids"
    code = before("steepestDirection", looping(pids))
    folder = write(tmp_path / "ada", extended(SOLUTION, {"findMin.py": code}))
    command = [sys.executable, ROOT / "main.py", "grade", folder, "-q", "3.1"]
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(tmp_path)}) as grader:
        while grader.poll() is None and not (pids.exists() and pids.read_text()):
            time.sleep(0.01)
        grader.kill()
    assert all(map(has_ended, pids.read_text().split()))


def test_a_file_that_exits_on_import_spares_the_files_that_import_it():
    grader = Grader(select("2.2.2") + select("3.1"))
    failed = lost(grader.score(extended(SOLUTION, {"findMin.py": "import os; os._exit(1)"})))
    assert failed.keys() == {"3.1.1"}
    assert failed["3.1.1"]["output"].startswith("findMin.py could not be imported")


def test_the_child_is_sent_no_expected_output(monkeypatch):
    sent = []
    monkeypatch.setattr(runner.Child, "ask", lambda self, request, *_: sent.append(request) or {})
    grader = Grader(select(None), seed=5)
    assert grader.score(SOLUTION)["score"] == 0
    text = json.dumps([request for request in sent if "inputs" in request])
    for number in "2.1.1.2", "2.2.2.2", "2.2.3.2", "2.3.4.1":
        case = grader.cases[number][0]
        assert json.dumps(case["inputs"]) in text
        assert json.dumps(case["right"][0]["w"]) not in text
