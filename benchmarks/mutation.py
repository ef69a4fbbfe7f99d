"""Do wrong answers pass? python benchmarks/mutation.py [MUTANTS OF EACH ANSWER] [WORD ...].

It grades single edits of the right answers, and lists those that keep their marks although the
battery of tests/mutants.py finds that they break their docstring. WORDs choose functions.
"""

import ast
import difflib
import random
import sys

from timing import ROOT

sys.path.insert(0, str(ROOT / "tests"))
from mutants import breaks, mutants, survives
from submissions import REFERENCE, RELEASED, only, own_answers, read_answers

import descentlab.grading.grader as grading


def main() -> None:
    most, words = int(sys.argv[1]) if sys.argv[1:] else 100, sys.argv[2:] or [""]
    grading.explain = lambda *_: ("", {})  # only the marks matter here
    grader = grading.Grader(REFERENCE, REFERENCE.assignment.select(), seed=1)
    rights = [*own_answers(RELEASED), *(answer for answer in read_answers() if answer["right"])]
    graded = kept = missed = 0
    for right in (r for r in rights if any(word in r["function"] for word in words)):
        if breaks(right, right):
            print(f"Left out, since the battery fails it as it stands: {right['id']}")
            continue
        narrow, sources = only(grader, right["question"], right["function"]), mutants(right["source"])
        for source in random.Random(0).sample(sources, min(most, len(sources))):
            mutant, graded = right | {"source": source}, graded + 1
            if survives(narrow, mutant):
                kept += 1
                if breaks(mutant, right):
                    missed += 1
                    changes = difflib.ndiff(ast.unparse(ast.parse(right["source"])).splitlines(), source.splitlines())
                    print(right["id"], *(line for line in changes if line[0] in "+-"), flush=True)
    print(f"{graded:,} mutants; {kept:,} keep their marks, and {missed} of those are wrong.")


if __name__ == "__main__":
    main()
