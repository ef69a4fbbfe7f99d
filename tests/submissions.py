"""Builds submissions for the grading tests, as a source for each file."""

import re
import subprocess
import sys
from pathlib import Path

from descentlab.grading.checks import FILES
from descentlab.grading.starter import blank_files

ROOT = Path(__file__).resolve().parent.parent
BLANK = blank_files()
SOLUTION = {file: (ROOT / file).read_bytes() for file in FILES}
METHODS = "softmaxClassifierL2.funObj, softmaxClassifierGL1.groups = funObj, groups\n"


def sections(student, old="", new=""):
    """The code that tests/students/<student>.py has for each file, after one replacement."""
    text = (ROOT / "tests" / "students" / f"{student}.py").read_text(encoding="utf-8")
    assert not old or text.count(old) == 1
    _, *parts = re.split(r"# in (\S+)\n", text.replace(old, new))
    found = dict(zip(parts[::2], parts[1::2], strict=True))
    found["softmaxClassifier.py"] += METHODS
    return found


def extended(sources, additions):
    return {file: sources[file] + f"\n{additions.get(file, '')}\n".encode() for file in sources}


def filled(student, old="", new=""):
    """A starter's files, filled in."""
    return extended(BLANK, sections(student, old, new))


def write(folder, sources):
    folder.mkdir(parents=True, exist_ok=True)
    for file, source in sources.items():
        (folder / file).write_bytes(source)
    return folder


def lost(results):
    """The failed tests, by number."""
    return {test["number"]: test for test in results["tests"] if test["status"] == "failed"}


def python(folder, *arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", **options)
