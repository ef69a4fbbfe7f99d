"""Makes the student's folder from the real source, by its `# hole:` and `# solution only` marks."""

import ast
import re
from pathlib import Path

from descentcore.checks import InputError
from descentlab.datasets import BUNDLED, DATA
from descentlab.grading import expected
from descentlab.grading.checks import CHECKS, FILES

PACKAGE = Path(__file__).resolve().parent.parent
LEFT_OUT = re.compile(  # the rest of the solution, and hidden files, caches and backups
    r"descentcore/(native|lazy)\b|descentlab/grading/(cases|mistakes|starter|gradescope|handout)\b"
    r"|.*/(\.|__pycache__/)|.*(~|\.bak|\.orig)$"
)
MARK = re.compile(r"\s*# (?:hole: (.+)|solution only)\s*$")
PART = re.compile(r"^(\d\S*) +(\w+) = (\S+):", re.MULTILINE)  # "3.1  norm = 2:" in a docstring


def write_starter(folder: Path) -> None:
    files = starter_files()
    try:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} already exists and may hold work; name a new folder.")
        for name, contents in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(contents)
    except OSError as error:
        raise InputError(f"{folder} cannot be written ({error.strerror}).") from None


def starter_files() -> dict[str, bytes]:
    """Each file of the student's folder, by its path there."""
    data = [*(f"{name}.npz" for name in BUNDLED), "README.md", expected.CASES, expected.CURVES]
    paths = {f"data/{name}": DATA / name for name in data if (DATA / name).exists()}
    for package in PACKAGE.parent / "descentcore", PACKAGE:
        for path in package.rglob("*"):
            if path.is_file() and DATA not in path.parents:
                paths[path.relative_to(PACKAGE.parent).as_posix()] = path
    for name in "main.py", "utils.py":  # a wheel keeps these inside the package
        paths[name] = paths.pop(f"descentlab/{name}", PACKAGE.parent / name)
    files = {
        name: blank(path) if name.endswith(".py") else path.read_bytes()
        for name, path in sorted(paths.items())
        if not LEFT_OUT.match(name)
    }
    graded = blank_files()
    texts = {file: source.decode() for file, source in graded.items()}
    files[f"data/{expected.BLANKS}"] = expected.dumps(files=texts)
    return {**files, **graded, "README.md": handout().encode()}


def blank_files() -> dict[str, bytes]:
    return {file: blank(PACKAGE.parent / file) for file in FILES}


def handout() -> str:
    rows = (f"| {c.question} | `{c.function}` | `{c.file}` | {c.points} |" for c in CHECKS)
    text = (PACKAGE / "grading" / "handout.md").read_text(encoding="utf-8")
    return text.replace("{holes}", "\n".join(rows))


def blank(path: Path) -> bytes:
    """A source file with its holes emptied and the rest of the solution taken out."""
    source = path.read_text(encoding="utf-8")
    lines = source.split("\n")
    if not any(map(MARK.match, lines)):
        return source.encode()
    kinds = ast.FunctionDef, ast.ClassDef
    nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, kinds)]
    for node in sorted(nodes, key=lambda node: -node.lineno):
        above = min(part.lineno for part in (node, *node.decorator_list)) - 2
        if above < 0 or not (mark := MARK.match(lines[above])):
            continue
        if mark[1]:
            body = _unwritten(node, mark[1], path.name)
            lines[node.body[0].end_lineno : node.end_lineno] = body
            del lines[above]
        else:
            while not lines[above - 1].strip():
                above -= 1
            del lines[above : node.end_lineno]
    if any(map(MARK.match, lines)):
        raise InputError(f"{path} has a marker that is not directly above a def or a class.")
    return _prune_imports(lines, source).encode()


def _unwritten(node: ast.FunctionDef | ast.ClassDef, questions: str, file: str) -> list[str]:
    """The body of a hole. One that serves several questions gets a branch for each."""
    docstring = ast.get_docstring(node)
    if not docstring:
        raise InputError(f"The hole {node.name} in {file} needs a docstring.")

    def refusal(question: str) -> str:
        return f'raise NotImplementedError("{question}: write {node.name} in {file}")'

    body = []
    for question, name, value in PART.findall(docstring):
        body += [f"if {name} == {value}:", f"    {refusal(question)}"]
    return [" " * node.body[0].col_offset + line for line in body or [refusal(questions)]]


def _prune_imports(lines: list[str], original: str) -> str:
    """Drop the imports that only the solution used. numpy stays, and what a docstring offers."""

    def used(text: str) -> set[str]:
        names = {node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)}
        return names | set(re.findall(r"`(\w+)`", text)) | {"np"}

    text = "\n".join(lines)
    dropped = used(original) - used(text)
    for node in reversed(ast.parse(text).body):
        if isinstance(node, ast.Import | ast.ImportFrom):
            kept = [name for name in node.names if (name.asname or name.name) not in dropped]
            if kept != node.names:
                node.names = kept
                lines[node.lineno - 1 : node.end_lineno] = [ast.unparse(node)] if kept else []
    return "\n".join(lines)
