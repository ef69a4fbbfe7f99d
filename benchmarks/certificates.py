"""Count false certificates and failures to converge over random hard problems.

python benchmarks/certificates.py [COUNT [FIRST_SEED]]
"""

import sys
from collections import Counter

from timing import print_table

# isort: split
from hard_problems import draw, examine


def main(count: int = 10_000, first: int = 0) -> None:
    tallies: dict[str, Counter[str]] = {"Raw powers": Counter(), "Others": Counter()}
    for seed in range(first, first + count):
        case, (outcome, false) = draw(seed), examine(seed)
        is_polynomial = "powers" in case.traits
        tally = tallies["Raw powers" if is_polynomial else "Others"]
        tally[outcome] += 1
        tally["false certificates"] += len(false)
        if false or not (is_polynomial or outcome in ("converged", "no optimum")):
            print(seed, outcome, false, case.model, case.X.shape, case.traits, file=sys.stderr)
    columns = ["false certificates", "converged", "no optimum", "stalled", "budget", "diverged"]
    rows = ([name, *(tally[column] for column in columns)] for name, tally in tallies.items())
    print_table([f"Of {count:,} problems", *columns], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
