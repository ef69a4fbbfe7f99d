"""Imports only point down, lazy ones too, and the engine knows no question."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from descentlab.course.loader import catalogue

ROOT = Path(__file__).parents[1]
ENGINE = "cli commands publish classroom grading course racing show datasets files progress places"
LAYERS = [
    *("main", "utils", "assignment"),
    *(f"descentlab.{part}" for part in ENGINE.split()),
    *("softmaxClassifier", "linearModels", "descentmodels", "autoSolver"),
    *("proxGrad", "coordinateDescent", "stochasticGradient", "findMin", "descentcore"),
]
FOLDERS = "assignment", "descentlab", "descentmodels", "autoSolver", "descentcore"
PATHS = [*ROOT.glob("*.py"), *(path for top in FOLDERS for path in (ROOT / top).rglob("*.py"))]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PATHS
}
del MODULES["descentlab"]  # it only offers two names to users


def imports(module):
    """The project's modules that this one imports, anywhere in it."""
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            base = ".".join([*module.split(".")[: -node.level or 0], *filter(None, [node.module])])
            names = (f"{base}.{alias.name}" for alias in node.names)
            found |= {name if name in MODULES else base for name in names}
    return found & MODULES.keys()


def depth(module):
    return next(i for i, layer in enumerate(LAYERS) if f"{module}.".startswith(f"{layer}."))


def test_imports_only_point_down():
    upward = [(a, b) for a in MODULES for b in imports(a) if depth(b) < depth(a)]
    assert upward == []


def test_no_files_import_each_other_in_a_circle():
    order = TopologicalSorter({module: imports(module) for module in MODULES}).static_order()
    assert set(order) == set(MODULES)


def code(module):
    """The source without comments and docstrings, where an example may name anything."""
    tree = ast.parse(MODULES[module].read_text("utf-8"))
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
    return ast.unparse(tree)


@pytest.mark.parametrize("module", [name for name in MODULES if name.startswith("descentlab.")])
def test_the_engine_names_no_question_and_no_hole(module):
    questions = catalogue().select()
    numbers = [q.number for q in questions if q.number.count(".") == 2]  # 3.1 may be any number
    holes = [hole.function for q in questions for hole in q.holes]
    pattern = "|".join(rf"\b{re.escape(name)}\b" for name in numbers + holes)
    assert re.findall(pattern, code(module)) == []
