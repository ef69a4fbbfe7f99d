"""`python main.py -q ...`: run questions, save their figures and print what came out."""

import json
import sys
import textwrap
from argparse import Namespace
from collections import defaultdict
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from descentlab import files
from descentlab.commands.flags import reading
from descentlab.course.model import Question
from descentlab.course.reference import open_reference
from descentlab.course.run import Missing, attempt, perform, perform_sweep
from descentlab.course.shown import show
from descentlab.publish.work import Work
from descentlab.racing.comparison import Comparison
from descentlab.racing.stored import curves_file, save
from descentlab.racing.sweep import Sweep, checked_sweep, file_stem, labelled, parse_sweep
from descentlab.show import style
from descentlab.show.table import format_table

if TYPE_CHECKING:  # it imports the method files, which must wait for `attempt`
    from descentlab.course.lab import Lab


class Output(NamedTuple):
    blocks: list[str]  # of text
    numbers: dict[str, Any]
    stem: str
    mark: str
    image: bytes
    curves: bytes


def run(args: Namespace) -> int:
    sweep = checked_sweep(parse_sweep(args.set or []), args.lammy)
    reference = open_reference(args.assignment)
    questions, folder = reference.assignment.select(args.question), files.check_folder(args.figs)
    flags = {"data": args.data, "reading": reading(args), "passes": args.passes, "seed": args.seed}
    if len(sweep.get("lammy", [])) == 1:
        (flags["lammy"],) = sweep.pop("lammy")
    make = partial(swept, sweep, args.format) if sweep else partial(answered, args.format)
    printed: dict[str, Any] = {}
    status, skipped = 0, defaultdict(list)
    work = Work(reference, questions)
    for note in work.notes:  # first, since one may say why the run will be slow
        print(wrap(note), file=sys.stderr)
    for question, output in attempt(questions, reference, flags, make, work.hazards):
        number = question.number
        if isinstance(output, Missing) and output.is_unfinished:
            print(output.why, file=sys.stderr)
            status = 2
        elif isinstance(output, Missing):
            skipped[output.why.removeprefix(number)].append(number)
        else:
            contents = {f".{args.format}": output.image, ".csv": output.curves}
            figure, table = save(folder, output.stem, output.mark, contents)
            if not args.json:
                blocks = [heading(question), *output.blocks, f"Figure: {figure}\nCurves: {table}"]
                print("\n" + "\n\n".join(filter(None, blocks)), flush=True)
            printed[number] = output.numbers | {"figures": [str(figure)], "csv": str(table)}
        if question in work.marks and not args.json:
            said = output.why if isinstance(output, Missing) else None
            causes = [wrap(cause) for cause in work.causes(question) if cause != said]
            print(f"\nMarks for {number}: {work.marks[question]}", *causes, sep="\n", flush=True)
    for why, group in skipped.items():
        print(f"Skipped {', '.join(group)}: each{why}", file=sys.stderr)
    if args.json:
        print(json.dumps(printed, indent=2))
    return status


def answered(format: str, lab: "Lab") -> Output:
    """The question's own table, sentences and figure."""
    shown = show(lab, perform(lab), format)
    table = format_table(shown.table[0], shown.table[1:])
    blocks = [wrap(shown.setting), table, wrap(" ".join(shown.sentences))]
    curves = curves_file(labelled([c for c in lab.curves.values() if c.runs]), shown.mark)
    return Output(blocks, shown.numbers, shown.stem, shown.mark, shown.image, curves)


def swept(sweep: Sweep, format: str, lab: "Lab") -> Output:
    """The common table and figure: the question's own are about its usual settings."""
    curves, best = perform_sweep(lab, sweep)
    stem = file_stem(lab.question.number, lab.changed() | sweep)
    mark = lab.mark(sweep)
    title = lab.title(with_lammy="lammy" not in sweep)
    notes = [f"The table is for seed {lab.seed}.", *map(wrap, lab.notes)]
    result = Comparison(title, curves, notes, mark, ["passes"])
    numbers = lab.numbers(best) | {"solvers": result.summary()["solvers"]}
    image = style.render(result.figure, format, mark)
    return Output(
        [repr(result).removeprefix(title).strip()], numbers, stem, mark, image, result.csv()
    )


def wrap(text: str) -> str:
    """Lines of 80 columns that never break at an equals sign."""
    lines = textwrap.fill(text.replace(" = ", "\0=\0"), 80, break_on_hyphens=False)
    return lines.replace("\0", " ")


def heading(question: Question) -> str:
    title = f"{question.number}  {question.title}"
    return f"{title}\n{'=' * len(title)}\n{wrap(question.asks)}"
