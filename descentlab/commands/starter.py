"""`python main.py starter DIR`."""

from argparse import Namespace
from pathlib import Path

from descentlab.course.blanks import given_holes
from descentlab.course.reference import open_reference
from descentlab.publish.starter import write_starter


def run(args: Namespace) -> int:
    reference = open_reference(args.assignment).solution("starter")
    write_starter(Path(args.folder), reference)
    print(f"Wrote the student's folder to {args.folder}; its README.md is the handout.")
    if given := ", ".join(hole.name for hole in given_holes(reference.assignment)):
        print(f"Shipped solved, because the chosen questions need them: {given}.")
    return 0
