"""Grades a class on all cores, holding only a few students' files at a time."""

import os
import sys
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, as_completed, wait
from typing import NamedTuple

from descentcore.errors import InputError
from descentlab.classroom.archives import Unclear
from descentlab.classroom.download import Student
from descentlab.classroom.submission import Submission, read_items
from descentlab.course.model import Assignment
from descentlab.grading.grader import Grader


class Graded(NamedTuple):
    student: Student
    submission: Submission
    results: dict  # with no score and no tests, if a person must decide
    problem: str = ""  # why nothing was run


def grade_all(
    grader: Grader, students: list[Student], assignment: Assignment
) -> Generator[Graded, None, None]:
    """In the order that they finish. Threads are enough, since each only waits for its child."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    running: set[Future[Graded]] = set()
    with ThreadPoolExecutor(cores) as pool:
        for student in students:
            try:  # here, since threads should not share the download's zip
                submission = read_items(student.items, assignment)
            except InputError as error:
                yield Graded(student, Submission({}), _unread(grader, error), str(error))
                continue
            if len(running) == cores:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                yield from (future.result() for future in done)
            running.add(pool.submit(_graded, grader, student, submission))
        yield from (future.result() for future in as_completed(running))


def score(grader: Grader, submission: Submission) -> dict:
    results = grader.score(submission.sources)
    results["extra_data"]["notes"] = submission.notes + results["extra_data"]["notes"]
    return results


def _graded(grader: Grader, student: Student, submission: Submission) -> Graded:
    return Graded(student, submission, score(grader, submission))


def _unread(grader: Grader, error: InputError) -> dict:
    if not isinstance(error, Unclear):
        return grader.zero(str(error))
    notes = [f"For a person to grade: {error}"]
    return {"score": None, "tests": [], "extra_data": {"seed": grader.seed, "notes": notes}}
