"""What `pytest` runs in a starter: the grader's checks, one test for each."""

import pytest

from descentlab.classroom.submission import read_submission
from descentlab.course.reference import open_reference
from descentlab.grading.grader import Grader, checks_of
from descentlab.grading.values import Named
from descentlab.places import ROOT

REFERENCE = open_reference()
QUESTIONS = REFERENCE.assignment.select()
NUMBERS = {f"{c.question.number}-{c.hole.function}": c.number for c in checks_of(QUESTIONS)}


@pytest.fixture(scope="module")
def results() -> Named:
    return Grader(REFERENCE, QUESTIONS).score(read_submission(ROOT, REFERENCE.assignment).sources)


@pytest.mark.parametrize("number", NUMBERS.values(), ids=NUMBERS)
def test_hole(results: Named, number: str) -> None:
    (test,) = (test for test in results["tests"] if test["number"] == number)
    if test["status"] == "failed":
        pytest.fail("\n".join([test["output"], *results["extra_data"]["notes"]]), pytrace=False)
