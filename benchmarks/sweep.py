"""Hunt for cliffs: every penalised model on real tables and texts, raw and scaled, at three λ.

A fit is named like "MASS/Boston raw leastSquaresL1 max/10". A word may be several, all needed:
"text/ L1" picks the L1 and group L1 fits of texts.
"""

import warnings
from collections import Counter
from collections.abc import Iterator
from functools import cache, partial
from itertools import product

import numpy as np
from race import HEADER, arguments, race
from real_data import SWEPT
from timing import print_table
from workloads import Workload

import linearModels as lm
import softmaxClassifier as sc

CAP = 2  # a peer that takes twice our time is stopped
MOST_CLASSES = 12  # a column of numbers with more values is a quantity
SOFTMAXES = [sc.softmaxClassifierL2, sc.softmaxClassifierL1, sc.softmaxClassifierGL1]
LAMMIES = {
    "L2": {"0.01": {"lammy": 0.01}, "1": {"lammy": 1.0}, "100": {"lammy": 100.0}},
    "L1": {"max/10": {"share": 0.1}, "max/300": {"share": 1 / 300}, "1": {"lammy": 1.0}},
}


def workloads(words: list[str]) -> Iterator[tuple[str, Workload]]:
    kinds = [lm.leastSquaresL2, lm.leastSquaresL1, lm.logRegL2, lm.logRegL1, *SOFTMAXES]
    for (table, load), scale in product(SWEPT.items(), ["raw", "scaled"]):
        data = cache(partial(load, scale == "scaled"))
        for kind in kinds:
            for label, lammy in LAMMIES[kind.__name__[-2:]].items():
                name = f"{table} {scale} {kind.__name__} {label}"
                wanted = any(all(part in name for part in word.split()) for word in words or [""])
                if wanted and kind in suited(data()[1]):
                    yield name, Workload(kind, data, **lammy)


def suited(y: np.ndarray) -> list[type]:
    values = len(set(y))
    if values > MOST_CLASSES:
        return [lm.leastSquaresL2, lm.leastSquaresL1]
    return [lm.logRegL2, lm.logRegL1, *SOFTMAXES] if values == 2 else SOFTMAXES


def main() -> None:
    args, tally = arguments(__doc__), Counter({"not converged": 0, "under 0.5x": 0})
    warnings.simplefilter("ignore")

    def rows() -> Iterator[list[str]]:
        for name, workload in workloads(args.words):
            result = race(name, workload.pose(), args, CAP, thorough=False)
            if result.outcome != "converged":
                tally["not converged"] += 1
            elif result.peer == "-":
                tally["converged, with no peer"] += 1
            else:
                bands = ["under 0.5x", "0.5x to 1x", "1x to 2x", "2x or more"]
                tally[bands[np.searchsorted([0.5, 1, CAP], result.ratio, side="right")]] += 1
            yield [name, *result.cells()]

    print_table(HEADER, rows())
    print()
    print_table([f"Of {tally.total():,} fits", "Count"], sorted(tally.items()))


if __name__ == "__main__":
    main()
