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
from submissions import RELEASED, own_answers, read_answers

from descentlab.grading import marking


def main() -> None:
    most, words = int(sys.argv[1]) if sys.argv[1:] else 100, sys.argv[2:] or [""]
    marking.explain = lambda *_: ("", {})  # only the marks matter here
    rights = [*own_answers(RELEASED), *(answer for answer in read_answers() if answer["right"])]
    graded = kept = missed = 0
    for right in (r for r in rights if any(word in r["function"] for word in words)):
        if breaks(right, right):
            print(f"Left out, since the battery fails it as it stands: {right['id']}")
            continue
        sources = mutants(right["source"])
        for source in random.Random(0).sample(sources, min(most, len(sources))):
            mutant, graded = right | {"source": source}, graded + 1
            if survives(mutant):
                kept += 1
                if breaks(mutant, right):
                    missed += 1
                    changes = difflib.ndiff(
                        ast.unparse(ast.parse(right["source"])).splitlines(), source.splitlines()
                    )
                    print(right["id"], *(line for line in changes if line[0] in "+-"), flush=True)
    print(f"{graded:,} mutants; {kept:,} keep their marks, and {missed} of those are wrong.")


if __name__ == "__main__":
    main()
