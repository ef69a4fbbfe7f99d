"""`python main.py handin`."""

import io
from argparse import Namespace
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from descentcore.errors import InputError
from descentlab import files
from descentlab.classroom.batch import score
from descentlab.classroom.submission import read_present, read_submission
from descentlab.course.reference import open_reference
from descentlab.course.written import ANSWERS, read_answers, template
from descentlab.grading.grader import Grader
from descentlab.grading.results import feedback
from descentlab.places import HOME, ROOT
from descentlab.progress import Progress
from descentlab.publish.report import make_report


def run(args: Namespace) -> int:
    if HOME != ROOT:
        raise InputError("Installed, this would hand in the solution; use `python main.py handin`.")
    if args.file and Path(args.file).suffix.lower() != ".zip":
        raise InputError(f"The hand-in must be a file whose name ends in .zip, not {args.file}.")
    reference = open_reference(args.assignment)
    assignment, questions = reference.assignment, reference.assignment.select()
    mark = files.mark_of("handin", assignment.stamp)
    path = files.output_path(args.file, "handin.zip", mark, "a hand-in for this assignment")

    work = read_present(reference)
    page, _ = make_report(questions, reference, {}, files.mark_of("handed in"))
    texts = {ANSWERS: work.answers or template(assignment), "report.html": page}
    contents = work.sources | {name: text.encode(errors="replace") for name, text in texts.items()}
    whole = io.BytesIO()
    with ZipFile(whole, "w", ZIP_DEFLATED) as archive:
        archive.comment = mark.encode()
        for name, data in contents.items():
            archive.writestr(name, data)
    files.write(path, whole.getvalue())

    with Progress("Grading"):
        submission = read_submission(path, assignment)
        results = score(Grader(reference, questions), submission)
    print(feedback(results), end="\n\n")
    failed = [test for test in results["tests"] if test["status"] == "failed"]
    blank = [test["name"] for test in failed if ": write " in test["output"]]
    answers = read_answers(submission.answers, assignment)
    blank += [f"{number} in {ANSWERS}" for number, answer in answers.items() if not answer]
    print(f"Still blank: {', '.join(blank)}." if blank else "Nothing is blank.")
    print(f"Wrote {path}, with {', '.join(contents)}. Hand in that file.")
    return int(bool(failed))
