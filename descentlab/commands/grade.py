"""`python main.py grade`."""

import json
import secrets
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Event

from descentcore.errors import InputError
from descentlab.classroom.archives import in_memory
from descentlab.classroom.batch import grade_all, score
from descentlab.classroom.download import Download
from descentlab.classroom.feedback import Feedback
from descentlab.classroom.gradebook import Gradebook
from descentlab.classroom.marks import Marks
from descentlab.classroom.submission import (
    Submission,
    read_own,
    read_present,
    read_submission,
    some,
)
from descentlab.classroom.summary import Summary
from descentlab.course.model import Question
from descentlab.course.reference import Reference, open_reference
from descentlab.grading.grader import Grader
from descentlab.grading.results import feedback, printable
from descentlab.places import HOME, ROOT
from descentlab.progress import Progress

LISTED = 20  # of the files that are no one's work


def run(args: Namespace) -> int:
    reference = open_reference(args.assignment)
    assignment = reference.assignment
    questions = assignment.select(args.question)
    if args.seed is not None:
        reference.solution("grade --seed")
    outputs = [Path(name) for name in (args.csv, args.feedback, args.gradebook) if name]
    if args.debug and (outputs or args.json):
        raise InputError(
            "--debug only prints, so it takes no --csv, --feedback, --gradebook or --json."
        )
    if not args.files and not outputs:
        return _grade_one(args, reference, questions, *_work_here(reference), args.seed)

    marks = Marks(Path(args.csv) if args.csv else None, assignment, questions)
    gradebook = Gradebook(Path(args.gradebook), assignment) if args.gradebook else None
    names = {row["student"] for row in marks.rows()}
    is_of_a_class = gradebook or names - {ROOT.name, Path.cwd().name}
    if is_of_a_class and not args.files:  # the solution must not become one of its students
        if not names or args.feedback:
            raise InputError(
                "Name the work to grade, or give just --csv, with marks, and --gradebook."
            )
        _say(args, *_save(marks, gradebook))
        return 0
    if args.feedback:
        outputs.append(Path(f"{Path(args.feedback)}.zip"))
    here, own = (None, None) if args.files else _work_here(reference)
    paths = [Path(name) for name in args.files or [here]]
    with _deferred_ctrl_c():
        download = Download(paths, assignment, names, outputs)
    if own:  # not all else that lies there, which in an installation is every library
        download.students[0].items = [in_memory(*pair) for pair in own.sources.items()]
    seed = marks.seed() if args.seed is None else args.seed
    if not reference.keys():
        seed = None
    elif seed is None and args.files:
        seed = 1 + secrets.randbelow(10**9)  # 0 gave the cases that students have
    if download.is_one and not outputs:
        submission = read_submission(paths[0], assignment)
        return _grade_one(args, reference, questions, paths[0], submission, seed)
    if args.debug:
        raise InputError(f"--debug takes one submission, but there are {len(download.students)}.")
    for student in download.students:
        marks.find(student)  # which may refuse
    grader = Grader(reference, questions, seed)
    return _grade_class(args, grader, questions, download, marks, gradebook)


def _work_here(reference: Reference) -> tuple[Path, Submission]:
    """Installed, ROOT holds the solution, which must not be taken for the work in this folder."""
    if HOME != ROOT and any(Path(file).exists() for file in reference.assignment.files):
        return Path.cwd(), read_own(Path.cwd(), reference.assignment)
    return ROOT, read_present(reference)


def _grade_one(
    args: Namespace,
    reference: Reference,
    questions: list[Question],
    path: Path,
    submission: Submission,
    seed: int | None,
) -> int:
    if args.debug:
        from descentlab.grading.debug import debug

        return debug(reference, questions, submission.sources, seed)
    with Progress("Grading"):
        grader = Grader(reference, questions, seed)
        results = score(grader, submission)
    heading = f"Grading {printable(path)} on the cases of seed {grader.seed}\n\n"
    print(json.dumps(results, indent=1) if args.json else heading + feedback(results))
    return int(any(test["status"] == "failed" for test in results["tests"]))


def _grade_class(
    args: Namespace,
    grader: Grader,
    questions: list[Question],
    download: Download,
    marks: Marks,
    gradebook: Gradebook | None,
) -> int:
    students, assignment = download.students, marks.assignment
    pages = Feedback(Path(args.feedback), assignment, students) if args.feedback else None
    _say(args, download.describe())
    if download.strays:
        _say(args, f"Left out, as no student's work: {some(download.strays, LISTED)}.")
    summary, everything = Summary(questions, grader), {}
    with closing(grade_all(grader, students, assignment)) as outcomes:
        try:
            with Progress("Grading", len(students)) as bar, _deferred_ctrl_c() as pressed:
                for graded in outcomes:
                    student, submission, results, _ = graded
                    row = marks.enter(student, questions, results, submission.files)
                    summary.add(graded)
                    bar.done += 1
                    if pages:
                        pages.write(student, results, submission.answers, row, marks)
                    if args.json:
                        everything[student.label] = results
                    if pressed.is_set():
                        break
        except BaseException:
            if bar.done:
                _say(args, *_save(marks, None), f"Stopped after {bar.done:.0f} students.")
            raise
    notices = _save(marks, gradebook)
    if pages:
        is_download = any(student.platform for student in students)
        packed = f", and {pages.pack()} to upload" if is_download else ""
        print(f"Wrote a page each in {args.feedback}{packed}.", file=sys.stderr)
    shown = results if download.is_one else dict(sorted(everything.items()))
    print(json.dumps(shown, indent=1) if args.json else f"\n{summary}\n")
    _say(args, *notices)
    return int(not summary.is_full)


@contextmanager
def _deferred_ctrl_c() -> Iterator[Event]:
    """Ctrl-C is noted, and raised when the block ends. A second one is raised at once.

    Python drops an exception that is raised inside a finaliser, and every zip file has one.
    """

    def note(*_: object) -> None:
        pressed.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    pressed = Event()
    before = signal.signal(signal.SIGINT, note)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, before)
    if pressed.is_set():
        raise KeyboardInterrupt


def _save(marks: Marks, gradebook: Gradebook | None) -> list[str]:
    """Returns what a person should read."""
    marks.add_up()
    if marks.path:
        print(marks.save(), file=sys.stderr)
    notices = sorted(set(marks.notices))
    if gradebook:
        notices += gradebook.fill(marks)
        print(gradebook.sheet.write(gradebook.target), file=sys.stderr)
    return notices


def _say(args: Namespace, *sentences: str) -> None:
    stream = sys.stderr if args.json else sys.stdout
    for sentence in sentences:
        print(printable(sentence, len(sentence)), file=stream, flush=True)
