"""`python main.py expected`: renew the copies in data/ that the listing and `grade` read."""

import os
from argparse import Namespace

from descentcore.errors import InputError
from descentlab import files
from descentlab.course.model import RESOLVED
from descentlab.course.reference import CURVES, open_reference
from descentlab.course.run import record
from descentlab.grading.cases import STORED, draw, dumps
from descentlab.places import DATA


def run(args: Namespace) -> int:
    reference = open_reference(args.assignment).solution("expected")
    if args.assignment:
        record(reference)
        draw(reference, 0)
        print("Every question runs. `starter` and `gradescope` record its outputs as they write.")
        return 0
    if not os.access(DATA, os.W_OK):
        raise InputError(f"{DATA} cannot be written; run this in a clone.")
    recorded = reference.for_starter(record(reference))
    recorded[STORED] = dumps([draw(reference, 0)])
    for name in RESOLVED, CURVES, STORED:
        files.write(DATA / name, recorded[name])
    print(f"Wrote {RESOLVED}, {CURVES} and {STORED} in {DATA}.")
    return 0
