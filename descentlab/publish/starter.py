"""Makes the student's folder from the real source."""

import subprocess
import sys
from pathlib import Path

from descentcore.errors import InputError
from descentlab import files
from descentlab.course import loader
from descentlab.course.blanks import given_holes, without_solution
from descentlab.course.model import Assignment
from descentlab.course.reference import Computed
from descentlab.course.run import record
from descentlab.course.written import ANSWERS, template
from descentlab.grading.grader import for_starter
from descentlab.places import HOME, ROOT

# Only what is named here is shipped, beside the method files and what `starter_files` makes.
ENGINE = {
    "descentcore": "algebra arrays certificate checks compiled compressed data driver duality"
    " errors estimator gram hessian inverse losses passes penalties primitives problem"
    " products separation stopping threads",
    "descentlab": "cli files places progress",
    "descentlab/classroom": "archives batch download feedback gradebook marks record sheet"
    " submission summary",
    "descentlab/commands": "compare expected flags grade gradescope handin listing plot"
    " questions report starter",
    "descentlab/course": "answer blanks lab loader model reference run shown written",
    "descentlab/datasets": "arff arrays bundled cells columns dataset encoding formats layout"
    " libsvm prepare summary table text traps",
    "descentlab/grading": "cases debug edits explain grader importer keys layout marking"
    " probe relations results runner search session slips values verdict worker",
    "descentlab/publish": "as_tests gradescope report starter work",
    "descentlab/racing": "budget compare comparison curve drawing entrants race stored sweep",
    "descentlab/show": "html style table words",
    "descentmodels": "base kinds neighbours solver solvers wiring",
}
STYLES = ("descentlab/show/page.css",)
BESIDE = (
    *("main.py", "utils.py"),
    *("data/README.md", "data/digits.npz", "data/letter.npz", "data/spambase.npz"),
)
OF_A_SECTION = ("questions.py", "figures.py", "probes.py")  # never key.py


def write_starter(folder: Path, reference: Computed) -> None:
    """The folder appears whole or not at all."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists and may hold work; name a new folder.")
    files.check_folder(folder if folder.exists() else folder.parent)
    contents = starter_files(reference, record(reference))
    with files.scratch(folder if folder.exists() else folder.parent) as draft:
        for name, data in contents.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(data)
        _check_imports(draft, reference.assignment)
        folder.mkdir(exist_ok=True)  # not replaced, since a shell may be standing in it
        for path in list(draft.iterdir()):
            path.rename(folder / path.name)


def starter_files(reference: Computed, arrays: dict) -> dict[str, bytes]:
    """Each file of the student's folder, by its path there. `arrays` come from `record`."""
    assignment = reference.assignment
    paths = {name: ROOT / name for name in STYLES} | {name: HOME / name for name in BESIDE}
    for package, modules in ENGINE.items():
        names = (f"{package}/{module}.py" for module in ["__init__", *modules.split()])
        paths |= {name: ROOT / name for name in names}
    needed = (other for q in assignment.select() for other in reference.everything.builders(q))
    for home in dict.fromkeys(question.home for question in (*assignment.select(), *needed)):
        folder = Path(loader.content(home, "questions").__file__ or "").parent
        present = (name for name in OF_A_SECTION if (folder / name).exists())
        paths |= {f"assignment/{home}/{name}": folder / name for name in present}
    shipped = {name: _shippable(path) for name, path in paths.items()}
    shipped |= {f"data/{name}": data for name, data in reference.for_starter(arrays).items()}
    shipped |= for_starter(reference)
    if any(question.written for question in assignment.select()):
        shipped[ANSWERS] = template(assignment).encode()
    return shipped | reference.blanks() | {"README.md": handout(assignment).encode()}


def _check_imports(starter: Path, assignment: Assignment) -> None:
    """An instructor's questions may import what stays behind, and would fail for every student."""
    for home in dict.fromkeys(question.home for question in assignment.select()):
        if (loader.OURS / home).exists():
            continue
        code = f"from descentlab.course.loader import content; content({home!a}, 'questions')"
        done = subprocess.run([sys.executable, "-B", "-c", code], cwd=starter, capture_output=True)
        if done.returncode:
            why = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise InputError(
                f"{home}/questions.py would fail in the starter ({why}); of your code, students get"
                f" only {', '.join(OF_A_SECTION)} and the files with holes."
            )


def _shippable(path: Path) -> bytes:
    if path.suffix != ".py":
        return path.read_bytes()
    return without_solution(path.name, path.read_text("utf-8-sig"), {}).encode()


def handout(assignment: Assignment) -> str:
    questions, rows = assignment.select(), []
    for question in questions:
        for hole in question.holes:
            name = hole.name.replace(hole.function, f"`{hole.function}`")
            rows.append(f"| {question.number} | {name} | `{hole.file}` | {hole.points:g} |")
        if question.written:
            points = f"{question.written_points:g}"
            rows.append(f"| {question.number} | {question.written} | `{ANSWERS}` | {points} |")
    given = ", ".join(f"`{hole.name}`" for hole in given_holes(assignment))
    return (Path(__file__).with_name("handout.md").read_text("utf-8")).format(
        title=assignment.title,
        number=questions[0].number,
        rows="\n".join(rows),
        given=f"- These come already written, because your questions call them: {given}.\n"
        if given
        else "",
    )
