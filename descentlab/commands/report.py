"""`python main.py report`."""

from argparse import Namespace
from pathlib import Path

from descentcore.errors import InputError
from descentlab import files
from descentlab.commands.flags import reading
from descentlab.course.reference import open_reference
from descentlab.course.run import Missing
from descentlab.publish.report import make_report, status


def run(args: Namespace) -> int:
    reference = open_reference(args.assignment)
    questions = reference.assignment.select(args.question)
    if args.file and Path(args.file).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report must be a file whose name ends in .html, not {args.file}.")
    flags = {name: getattr(args, name) for name in ("data", "lammy", "passes", "seed")}
    flags["reading"] = reading(args)
    source = args.data and Path(args.data).exists() and Path(args.data).resolve()
    mark = files.mark_of(
        "report", reference.assignment.stamp, flags | {"data": source or args.data}
    )
    path = files.output_path(args.file, "report.html", mark, "a report with these settings")
    page, results = make_report(questions, reference, flags, mark)
    files.write(path, page.encode(errors="replace"))
    missing = [f"{q.number} ({status(r)})" for q, r in results.items() if isinstance(r, Missing)]
    print(f"Wrote {path}" + (f"; without results: {', '.join(missing)}." if missing else "."))
    return 0
