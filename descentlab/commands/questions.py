"""`python main.py -q ...`: run questions, save their figures and print what came out."""

import json
import sys
import textwrap
from argparse import Namespace
from collections import defaultdict
from pathlib import Path
from typing import Any

from descentlab import files
from descentlab.commands.flags import reading
from descentlab.course.model import Question
from descentlab.course.reference import open_reference
from descentlab.course.run import Missing, run_questions
from descentlab.course.shown import Shown
from descentlab.publish.work import Work
from descentlab.show.table import format_table


def run(args: Namespace) -> int:
    reference = open_reference(args.assignment)
    questions, folder = reference.assignment.select(args.question), files.check_folder(args.figs)
    flags = {"data": args.data, "reading": reading(args), "passes": args.passes, "seed": args.seed}
    flags["lammy"] = args.lammy[0] if args.lammy else None
    printed: dict[str, Any] = {}
    status, skipped = 0, defaultdict(list)
    work = Work(reference, questions)
    for question, shown in run_questions(questions, reference, flags, args.format, work.hazards):
        number = question.number
        if isinstance(shown, Missing) and shown.is_unfinished:
            print(shown.why, file=sys.stderr)
            status = 2
        elif isinstance(shown, Missing):
            skipped[shown.why.removeprefix(number)].append(number)
        else:
            suffix = f".{args.format}"
            path = folder / (files.free_stem(folder, shown.stem, [suffix], shown.mark) + suffix)
            files.write(path, shown.image)
            if not args.json:
                print(f"\n{as_text(question, shown, path)}", flush=True)
            printed[number] = shown.numbers | {"figures": [str(path)]}
        if question in work.marks and not args.json:
            print(f"\nMarks for {number}: {work.marks[question]}")
            print(*(wrap(cause) for cause in work.causes(question)), sep="\n", flush=True)
    for why, group in skipped.items():
        print(f"Skipped {', '.join(group)}: each{why}", file=sys.stderr)
    if args.json:
        print(json.dumps(printed, indent=2))
    return status


def wrap(text: str) -> str:
    """Lines of 80 columns that never break at an equals sign."""
    lines = textwrap.fill(text.replace(" = ", "\0=\0"), 80, break_on_hyphens=False)
    return lines.replace("\0", " ")


def as_text(question: Question, shown: Shown, figure: Path) -> str:
    title = f"{question.number}  {question.title}"
    blocks = [
        f"{title}\n{'=' * len(title)}\n{wrap(question.asks)}",
        wrap(shown.setting),
        format_table(shown.table[0], shown.table[1:]),
        wrap(" ".join(shown.sentences)),
        f"Figure: {figure}",
    ]
    return "\n\n".join(filter(None, blocks))
