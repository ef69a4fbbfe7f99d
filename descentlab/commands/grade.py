"""`python main.py grade`."""

import json
import secrets
from argparse import Namespace
from pathlib import Path

from descentlab.classroom.submission import read_submission
from descentlab.course.reference import open_reference
from descentlab.grading.grader import Grader
from descentlab.grading.results import feedback
from descentlab.places import ROOT


def run(args: Namespace) -> int:
    reference = open_reference(args.assignment)
    questions, seed = reference.assignment.select(args.question), args.seed
    if seed is None and args.files and reference.keys():
        seed = 1 + secrets.randbelow(10**9)
    submission = read_submission(Path(args.files[0]) if args.files else ROOT, reference.assignment)
    results = Grader(reference, questions, seed).score(submission.sources)
    print(json.dumps(results, indent=1) if args.json else feedback(results))
    return int(any(test["status"] == "failed" for test in results["tests"]))
