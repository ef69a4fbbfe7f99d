"""Finds the questions, ours and an instructor's, and applies assignment.toml to them."""

import math
import sys
from dataclasses import replace
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from itertools import accumulate, pairwise
from pathlib import Path
from types import ModuleType
from typing import Any

from descentcore.errors import InputError
from descentlab.course.model import Assignment, Question, total
from descentlab.datasets import BUNDLED
from descentlab.places import HOME, ROOT

OURS = HOME / "assignment"
CONTENT = "descentlab.assignment"  # the package of every section, so that no generic name is taken
TOML = "assignment.toml"

AMOUNT = "a number, zero or more", lambda v: type(v) in (int, float) and 0 <= v < math.inf
TEXT = "one line of text", lambda v: isinstance(v, str) and v.strip() and v.isprintable()
SWITCH = "true or false", lambda v: isinstance(v, bool)
TOP = {"title": TEXT, "questions": ("a table", lambda v: isinstance(v, dict))}
SETTINGS = {
    "data": TEXT,
    "lammy": AMOUNT,
    "passes": ("a whole number, 1 or more", lambda v: type(v) is int and v > 0),
}
READING = {
    "label": ("a column's name or number", lambda v: type(v) in (str, int)),
    "drop": ("a list of columns", lambda v: isinstance(v, list)),
    "drop_missing": SWITCH,
    "standardize": SWITCH,
    "split": AMOUNT,
}
KEYS = {"points": AMOUNT, "written": AMOUNT, **SETTINGS, **READING}


def mount(folder: Path | None = None) -> None:
    """Make the sections importable: ours, and an instructor's with their method files."""
    package = module_from_spec(ModuleSpec(CONTENT, None, is_package=True))
    package.__path__.append(str(OURS))
    if folder:
        package.__path__.append(str(folder))
        sys.path.append(str(folder))
    sys.modules[CONTENT] = package


def content(home: str, name: str) -> ModuleType:
    """A section's module, such as its questions or its key."""
    if CONTENT not in sys.modules:
        mount()
    module = f"{CONTENT}.{home}.{name}"
    if not find_spec(module):
        raise InputError(f"The questions in the folder {home} need a {name}.py beside them.")
    return import_module(module)


def catalogue(folder: Path | None = None) -> Assignment:
    """Every question that there is to choose from, as its author set it."""
    mount(folder)
    course = import_module(f"{CONTENT}.course")
    homes = sorted(path.parent.name for path in OURS.glob("*/questions.py"))
    for path in sorted(folder.glob("*/questions.py")) if folder else []:
        if path.parent.name in homes:
            raise InputError(f"{path.parent} has the name of a built-in section; rename it.")
        homes.append(path.parent.name)
    questions: dict[str, Question] = {}
    for home in homes:
        for question in content(home, "questions").QUESTIONS:
            if question.number in questions:
                raise InputError(f"{home}/questions.py reuses the number {question.number}.")
            questions[question.number] = replace(question, home=home)
    files = [*course.METHOD_FILES, *(hole.file for q in questions.values() for hole in q.holes)]
    for file in files:
        if not (ROOT / file).is_file() and not (folder and (folder / file).is_file()):
            raise InputError(f"A hole is in {file}, but there is no such file beside {TOML}.")
    in_order = sorted(questions, key=lambda number: [part.zfill(9) for part in number.split(".")])
    return Assignment(course.TITLE, {n: questions[n] for n in in_order}, (*dict.fromkeys(files),))


def read_toml(folder: Path) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        try:
            import tomli as tomllib
        except ImportError:
            raise InputError(f"On Python 3.10, {TOML} needs `pip install tomli`.") from None
    try:
        return tomllib.loads((folder / TOML).read_text("utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"--assignment needs a folder with {TOML}; {folder} has none.") from None
    except ValueError as error:
        raise InputError(f"{folder / TOML} is not valid TOML: {error}.") from None


def resolve(everything: Assignment, wishes: dict[str, Any], folder: Path) -> Assignment:
    """The questions that assignment.toml names, or all if it names none, with its changes."""
    _check(wishes, TOP, TOML)
    tables = wishes.get("questions") or {number: {} for number in everything.questions}
    for number in tables.keys() - everything.questions.keys():
        known = ", ".join(everything.questions)
        raise InputError(
            f'{TOML} names {number!r}, which is no question; write [questions."N"],'
            f" with the quotes, and N one of {known}."
        )
    questions = {
        number: _changed(question, tables[number], folder)
        for number, question in everything.questions.items()
        if number in tables
    }
    return Assignment(wishes.get("title", everything.title), questions, everything.files)


def _check(table: Any, keys: dict[str, Any], where: str) -> None:
    if not isinstance(table, dict):
        raise InputError(f"{where} must be a table, with lines such as points = 4.")
    for key, value in table.items():
        if key not in keys:
            raise InputError(f"{where} has an unknown key {key!r}; it takes {', '.join(keys)}.")
        wanted, fits = keys[key]
        if not fits(value):
            raise InputError(f"In {where}, {key} must be {wanted}, but it is {value!r}.")


def _changed(question: Question, table: dict[str, Any], folder: Path) -> Question:
    where = f"{TOML}'s question {question.number}"
    _check(table, KEYS, where)
    section = replace(question.section, **{key: table[key] for key in SETTINGS if key in table})
    inherited = {} if "data" in table else section.reading
    section = replace(section, reading=inherited | {k: table[k] for k in READING if k in table})
    if section.data not in BUNDLED and not (folder / section.data).is_file():
        raise InputError(f"{where} needs the data file {folder / section.data}, which is missing.")
    if "written" in table and not question.written:
        raise InputError(f"{where} asks for no written answer, so it cannot have points for one.")
    holes = question.holes
    if "points" in table:
        if not question.points:
            raise InputError(f"{where} has no holes to share its points among.")
        # Rounding the running sums makes the shares add up exactly.
        sums = accumulate((hole.points for hole in holes), initial=0)
        ends = [round(table["points"] * so_far / question.points, 2) for so_far in sums]
        shares = [total([end, -start]) for start, end in pairwise(ends)]
        holes = tuple(replace(h, points=share) for h, share in zip(holes, shares, strict=True))
    written = table.get("written", question.written_points)
    return replace(question, section=section, holes=holes, written_points=written)
