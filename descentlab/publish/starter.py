"""Makes the student's folder from the real source."""

from pathlib import Path

from descentcore.errors import InputError
from descentlab import files
from descentlab.course import loader
from descentlab.course.blanks import given_holes, without_solution
from descentlab.course.model import Assignment
from descentlab.course.reference import Computed
from descentlab.course.run import record
from descentlab.course.written import ANSWERS, template
from descentlab.places import HOME, ROOT

# Only what is named here is shipped, beside the method files and what `starter_files` makes.
ENGINE = {
    "descentcore": "__init__ algebra arrays certificate checks compiled compressed driver errors"
    " estimator hessian losses passes penalties primitives problem separation stopping threads",
    "descentmodels": "*",
    "descentlab": "__init__ cli files places progress",
    "descentlab/classroom": "*",
    "descentlab/commands": "*",
    "descentlab/course": "*",
    "descentlab/datasets": "*",
    "descentlab/grading": "*",
    "descentlab/publish": "*",
    "descentlab/racing": "*",
    "descentlab/show": "*",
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
        folder.mkdir(exist_ok=True)  # not replaced, since a shell may be standing in it
        for path in list(draft.iterdir()):
            path.rename(folder / path.name)


def starter_files(reference: Computed, arrays: dict) -> dict[str, bytes]:
    """Each file of the student's folder, by its path there. `arrays` come from `record`."""
    assignment = reference.assignment
    paths = {name: ROOT / name for name in STYLES} | {name: HOME / name for name in BESIDE}
    for package, modules in ENGINE.items():
        for module in modules.split():
            paths |= {f"{package}/{p.name}": p for p in (ROOT / package).glob(f"{module}.py")}
    for home in dict.fromkeys(question.home for question in assignment.select()):
        folder = Path(loader.content(home, "questions").__file__ or "").parent
        present = (name for name in OF_A_SECTION if (folder / name).exists())
        paths |= {f"assignment/{home}/{name}": folder / name for name in present}
    shipped = {name: _shippable(path) for name, path in paths.items()}
    shipped |= {f"data/{name}": data for name, data in reference.for_starter(arrays).items()}
    if any(question.written for question in assignment.select()):
        shipped[ANSWERS] = template(assignment).encode()
    return shipped | reference.blanks() | {"README.md": handout(assignment).encode()}


def _shippable(path: Path) -> bytes:
    if path.suffix != ".py":
        return path.read_bytes()
    return without_solution(path.name, path.read_text("utf-8-sig"), {}).encode()


def handout(assignment: Assignment) -> str:
    questions, rows = assignment.select(), []
    for question in questions:
        for hole in question.holes:
            rows.append(f"| {question.number} | `{hole.name}` | `{hole.file}` | {hole.points:g} |")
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
