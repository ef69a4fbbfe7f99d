"""Do wrong answers pass? It grades single edits of the right answers, and lists those that keep
their marks although the battery of tests/mutants.py finds that they break their docstring.

No docstring promises a speed, and even Armijo's search runs out of calls on a few of the battery's
problems. So a solver that fails one is given it again with a larger budget, and counted apart if
it then arrives.
"""

import ast
import difflib
import random
import sys
from argparse import ArgumentParser
from collections import Counter
from collections.abc import Sequence

from timing import ROOT

sys.path.insert(0, str(ROOT / "tests"))
from mutants import BUDGET, TRIALS, breaks, mutants, survives
from submissions import DATA, RELEASED, own_answers, read_answers

from descentlab.grading import marking

LARGER = 50 * BUDGET  # enough for Armijo's search


def failures(answer: dict, right: dict, trials: Sequence[int], budget: int = BUDGET) -> list[int]:
    if not breaks(answer, right, trials, budget):  # which is much quicker than one at a time
        return []
    return [trial for trial in trials if breaks(answer, right, [trial], budget)]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("most", nargs="?", type=int, default=100, help="mutants of each answer")
    parser.add_argument("words", nargs="*", default=[""], help="only functions with one of these")
    parser.add_argument("--sample", type=int, default=0, help="the seed that picks the mutants")
    parser.add_argument("--answers", default=DATA / "answers.jsonl")
    args = parser.parse_args()
    marking.explain = lambda *_: ("", {})  # only the marks matter here
    rights = [*own_answers(RELEASED), *(a for a in read_answers(args.answers) if a["right"])]
    counts = Counter()
    for right in (r for r in rights if any(word in r["function"] for word in args.words)):
        too_slow = failures(right, right, TRIALS)
        trials = [trial for trial in TRIALS if trial not in too_slow]
        if failures(right, right, too_slow, LARGER):
            print(f"Left out, since the battery fails it as it stands: {right['id']}")
            continue
        sources, lines = mutants(right["source"]), ast.unparse(ast.parse(right["source"]))
        for source in random.Random(args.sample).sample(sources, min(args.most, len(sources))):
            mutant = right | {"source": source}
            if not survives(mutant):
                counts["lose their marks"] += 1
            elif not (failed := failures(mutant, right, trials)):
                counts["keep them and are right"] += 1
            elif not failures(mutant, right, failed, LARGER):
                counts["keep them and are only slow"] += 1
            else:
                counts["keep them and are wrong"] += 1
                changes = difflib.ndiff(lines.splitlines(), source.splitlines())
                print(right["id"], *(line for line in changes if line[0] in "+-"), flush=True)
    print(f"{counts.total():,} mutants:", "; ".join(f"{n:,} {what}" for what, n in counts.items()))


if __name__ == "__main__":
    main()
