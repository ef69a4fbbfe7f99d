"""Builds submissions for the grading tests, as a source for each file."""

import ast
import copy
import json
import re
import subprocess
import sys
import textwrap
from functools import cache
from pathlib import Path

from descentlab.course.blanks import definitions, hole_source
from descentlab.course.reference import open_reference
from descentlab.grading.grader import Grader

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "tests" / "data"
REFERENCE = open_reference()
BLANK = REFERENCE.blanks()
SOLUTION = REFERENCE.sources()
RELEASED = {file: (DATA / "released" / file).read_bytes() for file in SOLUTION}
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


def read_answers(path=DATA / "answers.jsonl"):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


def with_answer(sources, answer):
    """The sources with an answer's code in place of its function, and the line where that starts.

    Any other function that it defines replaces the file's own.
    """
    lines = sources[answer["file"]].decode().split("\n")
    found = dict(definitions(ast.parse(sources[answer["file"]])))
    hole, code = found[answer["function"]], textwrap.dedent(answer["source"])
    lines[hole.lineno - 1 : hole.end_lineno] = [textwrap.indent(code, " " * hole.col_offset)]
    for name in re.findall(r"^def (\w+)", code, re.MULTILINE):
        if name in found and found[name].lineno > hole.lineno:
            lines.append(code[code.index(f"def {name}(") :])
    return sources | {answer["file"]: "\n".join(lines).encode()}, hole.lineno


def write(folder, sources):
    for file, source in sources.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(source)
    return folder


def lost(results):
    """The failed tests, by number."""
    return {test["number"]: test for test in results["tests"] if test["status"] == "failed"}


def python(folder, *arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", **options)


@cache
def _grader(seed):
    return Grader(REFERENCE, REFERENCE.assignment.select(), seed)


def grader_for(*wanted, seed=1):
    """For some checks, each by its number or by an answer, or for all. They share their workers."""
    grader = copy.copy(_grader(seed))
    tasks = [w if isinstance(w, str) else (w["question"], w["function"]) for w in wanted]
    if tasks:
        grader.checks = [
            check
            for check in grader.checks
            if check.number in tasks or (check.question.number, check.hole.function) in tasks
        ]
    return grader


def own_answers(sources):
    """Each hole of these files, in the form of answers.jsonl and without annotations."""
    for question in REFERENCE.assignment.select():
        for hole in question.holes:
            (function,) = ast.parse(hole_source(sources[hole.file], hole)).body
            function.returns = None
            for node in ast.walk(function.args):
                node.annotation = None
            code = ast.unparse(function)
            yield {"question": question.number, "file": hole.file, "function": hole.function} | {
                "id": hole.name,
                "source": code,
            }
