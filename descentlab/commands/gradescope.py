"""`python main.py gradescope FILE.zip`."""

import secrets
from argparse import Namespace

from descentlab import files
from descentlab.course.model import total
from descentlab.course.reference import open_reference
from descentlab.publish.gradescope import autograder


def run(args: Namespace) -> int:
    reference = open_reference(args.assignment).solution("gradescope")
    mark = files.mark_of("autograder", reference.assignment.title)
    path = files.output_path(args.file, "", mark, "this assignment's autograder")
    seed = 1 + secrets.randbelow(10**9) if args.seed is None else args.seed  # students have 0
    files.write(path, autograder(reference, seed, mark))
    points = total(question.points for question in reference.assignment.select())
    print(f"Wrote {path} ({points} points, seed {seed}); upload it under Configure Autograder.")
    return 0
