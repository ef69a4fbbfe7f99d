"""The assignment's questions. Importing this loads no numpy, so that listing them is instant."""

from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING

from descentlab.questions.catalogue import QUESTIONS

if TYPE_CHECKING:
    from descentlab.questions.lab import Record

ROOT = Path(__file__).resolve().parents[2]  # the folder with the method files
IS_STARTER = not (ROOT / "autoSolver").is_dir()


def listing() -> str:
    lines, section = [], None
    for number, question in QUESTIONS.items():
        if question.section != section:
            section = question.section
            lines += ["", f"{section.number}  {section.title} (data: {section.data})"]
        lines.append(f"  {number:7}{question.title}")
    return "\n".join(lines[1:])


def select(wanted: str) -> list[str]:
    """The numbers that "2.1.1", a section such as "2.1", or "all" stands for."""
    prefix = wanted.strip().lower().rstrip(".") + "."
    if found := [n for n in QUESTIONS if prefix == "all." or f"{n}.".startswith(prefix)]:
        return found
    from descentcore.checks import InputError

    siblings = [n for n in QUESTIONS if n.rpartition(".")[0] == wanted.rpartition(".")[0]]
    near = siblings or sorted(get_close_matches(wanted, QUESTIONS, cutoff=0.5)) or [*QUESTIONS]
    raise InputError(f"There is no question {wanted!r}; try {', '.join(near)} or all.")


def record(number: str, seeds: int = 5) -> "Record":
    """What a starter folder needs to know of a question: F*, its curves and a few arrays."""
    from descentlab.progress import Progress
    from descentlab.questions.lab import Lab, Settings

    lab = Lab(number, Settings(seeds=seeds), Progress(number))
    return lab.record(lab.answer())
