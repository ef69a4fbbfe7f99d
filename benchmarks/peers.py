"""Race default fits against the fastest peer. A whole run also redraws figs/speed.png."""

import warnings
from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from race import HEADER, arguments, race
from timing import ROOT, print_table
from workloads import NO_BIAS, OTHERS, REAL

CAP = 10  # no ratio above this counts, so slower peers are stopped
BLANK = {"color": "white", "pad": 0}  # behind a label that meets the goal line


def draw(ratios: dict[str, float]) -> None:
    figure = Figure(figsize=(8, 0.36 * len(ratios) + 1), layout="constrained")
    axes = figure.subplots()
    colours = ["#0072B2" if name in REAL else "#9ECAE1" for name in ratios]
    bars = axes.barh(list(ratios), np.array([*ratios.values()]) - 1, left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:.1f}x" for ratio in ratios.values()], padding=3, bbox=BLANK)
    axes.set(xscale="log", xlim=(0.3, 2 * max(ratios.values())))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.axvline(2, color="black", linestyle="--", linewidth=1, zorder=0)
    axes.set_xlabel("fastest peer's time / ours (dashed: the goal of 2x)")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "figs" / "speed.png", dpi=110)


def main() -> None:
    args, ratios = arguments(__doc__), {}
    warnings.simplefilter("ignore")

    def rows() -> Iterator[list[str]]:
        for name, workload in (REAL | NO_BIAS | OTHERS).items():
            if not args.words or any(word in name for word in args.words):
                result = race(name, workload.pose(), args, CAP)
                ratios[name] = min(result.ratio, CAP)
                yield [name, *result.cells()]

    print_table(HEADER, rows())
    if not (args.words or args.ours):
        for title, group in {"real": REAL, "with no bias": NO_BIAS}.items():
            mean = np.exp(np.mean([np.log(ratios[name]) for name in group]))
            print(f"\nGeometric mean of the {len(group)} {title}: {mean:.1f}x")
        draw(ratios)


if __name__ == "__main__":
    main()
