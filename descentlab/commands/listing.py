"""`python main.py`: list the questions."""

from argparse import Namespace

from descentlab.course.model import RESOLVED, Assignment
from descentlab.places import DATA


def run(args: Namespace) -> int:
    if args.assignment:
        from descentlab.course.reference import open_reference

        assignment = open_reference(args.assignment).assignment
    else:  # the recorded copy spares the wait for numpy
        assignment = Assignment.from_json((DATA / RESOLVED).read_bytes())
    first = next(iter(assignment.questions))
    print(assignment.listing())
    print(f"\nRun one with: {args.program} -q {first}    More: {args.program} --help")
    return 0
