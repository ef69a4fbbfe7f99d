"""The close look at constant and decreasing steps in 2.3.1."""

from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes

import stochasticGradient as sg
from descentcore.passes import draw_order, row_pass
from descentcore.problem import Problem
from descentlab.course.answer import draw_gaps, end_of, named
from descentlab.racing.curve import Curve
from descentlab.show import style

EARLY = np.geomspace(0.002, 0.6, 10)  # shares of the first pass after which F is measured
MIN_POINTS = 5  # fewer cannot tell noise from progress


def noise_floor(curve: Curve) -> float | None:
    """The gap round which the second half of the run hovers, if it does hover."""
    late = np.log(curve.heights[:, len(curve.passes) // 2 :])
    if curve.optimum is None or late.shape[1] < MIN_POINTS or end_of(curve) > curve.heights[0, 0]:
        return None
    # Noise moves a gap as much in one pass as over all of them. Progress and drift add up.
    hovers = np.diff(late).var(axis=1).mean() > late.var(axis=1).mean() / 2
    return float(np.exp(np.median(late))) if hovers else None


def draw_floors(ax: Axes, problem: Problem, curves: list[Curve]) -> None:
    """Log-log axes, on which a floor is level and a gap that falls as a power of t is straight."""
    draw_gaps(ax, [from_the_start(problem, curve) for curve in curves], "Constant or decreasing")
    for line, curve in zip(ax.lines, curves, strict=True):
        line.set_label(named(curve))  # "yours", though the solution's is not drawn under it
    for curve in curves:
        if curve.solver.keywords.get("schedule") == "constant" and (floor := noise_floor(curve)):
            colour, place = curve.solver.colour, ax.get_yaxis_transform()
            ax.axhline(floor, color=colour, ls=":", lw=2)
            ax.text(0.02, floor, "noise floor", transform=place, va="bottom", weight="bold")
    style.log_axis(ax, "x")


def from_the_start(problem: Problem, curve: Curve) -> Curve:
    """The curve with its first pass run again, and measured on the way. Most happens there."""
    n, settings = problem.data.n, curve.solver.keywords
    ends = np.unique(np.ceil(EARLY * n).astype(int))
    schedule = sg.schedules(problem)[settings.get("schedule", "sqrt")]
    steps = settings.get("step", 1) * schedule(np.arange(1.0, n + 1))
    update = row_pass(sg.sgd_pass, problem, tuned=False)
    early = np.empty((len(curve.runs), len(ends)))
    for objectives, run in zip(early, curve.runs, strict=True):
        w, order = problem.zeros(), draw_order(n, np.random.default_rng(run.seed), shuffle=False)
        for k, (start, end) in enumerate(pairwise([0, *ends])):
            with np.errstate(all="ignore"):  # it may diverge
                update(w, order[start:end], steps[start:end], problem.loss, problem.lammies)
                objectives[k] = problem.objective(w)
    return curve._replace(
        passes=np.append(ends / n, curve.passes[1:]),
        objectives=np.hstack([early, curve.objectives[:, 1:]]),
        expected=None,
    )
