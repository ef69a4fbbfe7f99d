"""Turns a solution's source into a starter's: holes emptied, and `# solution only` parts gone."""

import ast
import re
from collections.abc import Iterator
from importlib.util import decode_source
from textwrap import dedent
from typing import TypeAlias

from descentcore.errors import InputError
from descentlab.course.model import Assignment, Hole

Definition: TypeAlias = ast.FunctionDef | ast.ClassDef

SOLUTION_ONLY = "# solution only"


def definitions(parent: ast.Module | ast.ClassDef) -> Iterator[tuple[str, Definition]]:
    """Each function, class and Class.method, by that name."""
    for node in parent.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name, node
        if isinstance(node, ast.ClassDef):
            yield from ((f"{node.name}.{name}", inner) for name, inner in definitions(node))


def hole_source(source: bytes, hole: Hole) -> str:
    """The hole's code, without the docstring that sets the task."""
    try:
        node = dict(definitions(ast.parse(source)))[hole.function]
    except (SyntaxError, ValueError, KeyError):
        return f"# {hole.file} has no {hole.function}, or is not valid Python."
    lines = decode_source(source).split("\n")
    first, *rest = node.body
    if ast.get_docstring(node) and rest:
        kept = lines[node.lineno - 1 : first.lineno - 1] + lines[first.end_lineno : node.end_lineno]
    else:
        kept = lines[node.lineno - 1 : node.end_lineno]
    return dedent("\n".join(kept))


def given_holes(assignment: Assignment) -> list[Hole]:
    """Other questions' holes that the chosen ones cannot run without. They are shipped solved."""
    questions = assignment.questions.values()
    own = {(hole.file, hole.function) for question in questions for hole in question.holes}
    needed = dict.fromkeys(hole for question in questions for hole in question.needs)
    return [hole for hole in needed if (hole.file, hole.function) not in own]


def blank_file(file: str, source: str, assignment: Assignment, everything: Assignment) -> str:
    """A method file as students get it. `everything` also has the questions that were not set."""
    given = {hole.function for hole in given_holes(assignment) if hole.file == file}
    bodies: dict[str, list[str]] = {}
    for number, question in everything.questions.items():
        for hole in question.holes:
            if hole.file != file or hole.function in given:
                continue
            task = f"{number}: write {hole.function.split('.')[-1]} in {file}"
            if number not in assignment.questions:
                task = f"{hole.name} is not part of this assignment"
            lines = [f'raise NotImplementedError("{task}")']
            if hole.when:
                lines = [f"if {hole.when}:", f"    {lines[0]}"]
            bodies.setdefault(hole.function, []).extend(lines)
    return f"{assignment.stamp}\n{without_solution(file, source, bodies)}"


def without_solution(file: str, source: str, bodies: dict[str, list[str]]) -> str:
    """The source with new `bodies` under those functions' docstrings, and no marked part."""
    lines, found = source.split("\n"), dict(definitions(ast.parse(source)))
    for name in bodies:
        if name not in found or not ast.get_docstring(found[name]):
            raise InputError(f"{file} must define the hole {name}, with a docstring.")
    for name, node in reversed(found.items()):  # from the end, so that line numbers stay true
        above = min(part.lineno for part in (node, *node.decorator_list)) - 2
        if name in bodies:
            docstring = node.body[0]
            body = [" " * docstring.col_offset + line for line in bodies[name]]
            lines[docstring.end_lineno : node.end_lineno] = body
        elif above >= 0 and lines[above].strip() == SOLUTION_ONLY:
            while not lines[above - 1].strip():
                above -= 1
            del lines[above : node.end_lineno]
    if any(line.strip() == SOLUTION_ONLY for line in lines):
        raise InputError(f"In {file}, `{SOLUTION_ONLY}` must be directly above a def or a class.")
    return _prune_imports(lines, source)


def _prune_imports(lines: list[str], original: str) -> str:
    """Drop the imports that only the solution used. numpy stays, and what a docstring offers."""

    def used(text: str) -> set[str]:
        names = {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}
        return names | set(re.findall(r"`(\w+)`", text)) | {"np"}

    text = "\n".join(lines)
    if text == original:
        return text
    dropped = used(original) - used(text)
    for node in reversed(ast.parse(text).body):
        if isinstance(node, ast.Import | ast.ImportFrom):
            kept = [name for name in node.names if (name.asname or name.name) not in dropped]
            if kept != node.names:
                node.names = kept
                lines[node.lineno - 1 : node.end_lineno] = [ast.unparse(node)] if kept else []
    return "\n".join(lines)
