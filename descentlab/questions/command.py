"""`python main.py -q ...`: run questions, save their figures and print what came out."""

import json
import math
import re
import sys
import textwrap
import traceback
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from descentcore.checks import InputError
from descentlab.progress import Progress
from descentlab.questions import IS_STARTER, QUESTIONS, ROOT, select
from descentlab.questions.answer import Answer, Curve, Unsuited
from descentlab.report import style
from descentlab.report.table import format_gap, format_table

if TYPE_CHECKING:
    from descentlab.questions.lab import Lab

FLAGS = ("data", "valid", "label", "lammy", "passes", "seed")
COLUMNS = {
    "train_error": ("train error", ".3f"),
    "valid_error": ("valid error", ".3f"),
    "nonzeros": ("non-zeros", ","),
    "features_used": ("features", ","),
}


class Shown(NamedTuple):
    """A question's results, ready for a terminal or a page."""

    setting: str
    table: list[list[str]]  # the header first
    sentences: list[str]
    numbers: dict[str, Any]
    stem: str
    image: bytes


class Missing(NamedTuple):
    """Why a question has no results."""

    why: str
    is_unfinished: bool  # as opposed to unsuited to the data


def command(args: Namespace) -> int:
    numbers, folder = select(args.question), style.check_folder(args.figs)
    printed: dict[str, Any] = {}
    status, skipped = 0, defaultdict(list)
    for number, shown in run_questions(numbers, args, args.format):
        if isinstance(shown, Missing) and shown.is_unfinished:
            print(shown.why, file=sys.stderr)
            status = 2
        elif isinstance(shown, Missing):
            skipped[shown.why.removeprefix(number)].append(number)
        if isinstance(shown, Missing):
            continue
        path = folder / f"{shown.stem}.{args.format}"
        path.write_bytes(shown.image)
        if not args.json:
            print("\n" * bool(printed) + as_text(number, shown, path), flush=True)
        printed[number] = shown.numbers | {"figures": [str(path)]}
    for why, group in skipped.items():
        print(f"Skipped {', '.join(group)}: each{why}", file=sys.stderr)
    if args.json:
        print(json.dumps(printed, indent=2))
    return status


def run_questions(
    numbers: list[str], args: Namespace, format: str, quiet: bool = False
) -> Iterator[tuple[str, Shown | Missing]]:
    """Each question's results. One that is unfinished or unsuited does not stop the others."""
    settings, unsuited = None, []
    for number in numbers:
        outcome: Shown | Missing
        bar = Progress(number)
        # Whatever a student's code prints must not end up inside the JSON.
        with nullcontext() if quiet else bar, redirect_stdout(sys.stderr), style.styled():
            try:
                from descentlab.questions.lab import Lab, Settings  # imports the student's files

                settings = settings or Settings(*(getattr(args, flag) for flag in FLAGS))
                lab = Lab(number, settings, bar)
                outcome = show(lab, lab.answer(), format)
            except Exception as error:
                outcome = explain(number, error)
        if isinstance(outcome, Missing) and not outcome.is_unfinished:
            unsuited.append(outcome.why)
        if len(unsuited) == len(numbers):
            raise InputError(unsuited[0])
        yield number, outcome


def explain(number: str, error: Exception) -> Missing:
    """One line for what a user can mend: the data, or in a starter folder their code."""
    if isinstance(error, Unsuited):
        return Missing(f"{number} {error}", is_unfinished=False)
    if isinstance(error, NotImplementedError) and IS_STARTER:
        # Name all the holes that this question has left, not only the one that was met first.
        code = "".join(path.read_text("utf-8", "replace") for path in sorted(ROOT.glob("*.py")))
        holes = re.findall(rf'NotImplementedError\("({re.escape(number)}: [^"]+)"', code)
        if str(error) not in holes:
            holes.append(f"{error} ({number} builds on it)".strip())
        return Missing("\n".join(holes), is_unfinished=True)
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if Path(f.filename).resolve().parent == ROOT]
    if not IS_STARTER or (isinstance(error, InputError) and not theirs):
        raise error
    if isinstance(error, SyntaxError):  # Python's own layout points at the very character
        return Missing("".join(traceback.format_exception_only(error)).rstrip(), is_unfinished=True)
    where = f" at {Path(theirs[-1].filename).name}, line {theirs[-1].lineno}" if theirs else ""
    return Missing(
        f"{number}: your code led to {type(error).__name__}{where}: {str(error).rstrip('.')};"
        f" `python main.py grade -q {number}` may say why.",
        is_unfinished=True,
    )


def show(lab: "Lab", answer: Answer, format: str) -> Shown:
    own, section, (n, d) = answer.own, lab.question.section, lab.data.X.shape
    rows = []
    for curve in lab.curves.values():
        name = curve.name + ", columns scaled" * ("@" in curve.key)
        rows.append(table_row(lab, curve, name + ": yours" * bool(curve.expected)))
        if curve.expected:
            rows.append(table_row(lab, curve.expected, f"{name}: expected"))
    header = [column for column in rows[0] if any(row.get(column) for row in rows)]
    setting = f"{section.problem} on {lab.data.name} ({n:,} × {d:,}), λ = {lab.lammy:g}"
    setting += f", seed {lab.seed}." if section.module in ("coordinate", "stochastic") else "."
    setting += "" if own.optimum is None else f" F* = {own.optimum:.13g}."
    numbers = {
        "objective": own.f if math.isfinite(own.f) else None,
        "optimum": own.optimum,
        "passes": int(own.passes[-1]),
        "seconds": own.seconds,
    } | lab.measure(own.w)
    lab.bar.note, lab.bar.total = "drawing", None
    style.legend(answer.figure)
    return Shown(
        setting,
        [header, *([row.get(column, "") for column in header] for row in rows)],
        [text for text in (against_expected(own), *answer.sentences, *lab.notes) if text],
        {name: value for name, value in numbers.items() if value is not None},
        "_".join([lab.number, *(f"{name}-{value}" for name, value in lab.changes().items())]),
        style.render(answer.figure, format),
    )


def against_expected(own: Curve) -> str:
    if not own.expected:
        return ""
    ends = own.expected.objectives[:, -1] / own.optimum - 1
    span = " to ".join(dict.fromkeys(map(format_gap, (ends.min(), ends.max()))))
    yours = f"ends with a gap of {own.gap_text}" if math.isfinite(own.f) else "diverged"
    return f"Your run {yours}; the solution's gap is {span}{', by seed' * (' to ' in span)}."


def table_row(lab: "Lab", curve: Curve, name: str) -> dict[str, str]:
    row = {
        "method": name,
        "objective": f"{curve.f:.7g}",
        "gap": curve.gap_text,
        "passes": f"{curve.passes[-1]:,.0f}",
    }
    if "@" not in curve.key:  # a variant's w belongs to other data
        for measure, value in lab.measure(curve.w).items():
            row[COLUMNS[measure][0]] = f"{value:{COLUMNS[measure][1]}}"
    return row


def wrap(text: str) -> str:
    """Lines of 80 columns that never break at an equals sign."""
    lines = textwrap.fill(text.replace(" = ", "\0=\0"), 80, break_on_hyphens=False)
    return lines.replace("\0", " ")


def as_text(number: str, shown: Shown, figure: Path) -> str:
    question, title = QUESTIONS[number], f"{number}  {QUESTIONS[number].title}"
    blocks = [
        f"{title}\n{'=' * len(title)}\n{wrap(question.asks)}",
        wrap(shown.setting),
        format_table(shown.table[0], shown.table[1:]),
        wrap(" ".join(shown.sentences)),
        f"Figure: {figure}",
    ]
    return "\n\n".join(filter(None, blocks))
