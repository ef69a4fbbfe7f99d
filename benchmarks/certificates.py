"""Count false certificates and failures to converge over random hard problems.

python benchmarks/certificates.py [COUNT [FIRST_SEED]]
"""

import sys
from collections import Counter

from timing import print_table

# isort: split
from hard_problems import draw, examine


def main(count: int = 10_000, first: int = 0) -> None:
    tally: Counter[str] = Counter({"false certificates": 0})
    for seed in range(first, first + count):
        outcome, false = examine(seed)
        tally[outcome] += 1
        tally["false certificates"] += len(false)
        if false or outcome not in ("converged", "no optimum"):
            case = draw(seed)
            print(seed, outcome, false, case.model, case.X.shape, case.traits, file=sys.stderr)
    print_table(["Of " + f"{count:,} problems", "Count"], tally.items())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
