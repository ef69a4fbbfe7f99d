"""The panels of section 2.1, and the rates that 2.1.4 sets beside them."""

from itertools import islice
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from descentcore.arrays import Array, dense, scale_rows
from descentcore.problem import Problem
from descentlab.course.answer import draw_gaps, end_of, sentence, times
from descentlab.course.lab import Lab
from descentlab.racing.curve import Curve
from descentlab.show import style
from descentlab.show.table import format_gap
from descentmodels.solvers import SOLVERS

MAX_POINTS = 500  # coordinates drawn in a panel
MAX_HESSIAN = 1000  # coordinates; the local rates need a d x d matrix
NEAR = 1e-6  # a gap at which F is as good as quadratic
MAX_SHRINKING = 100  # of the distance to the optimum, which must stay well above rounding
LEAST_EIGENVALUE = 1e-14  # of a matrix whose diagonal is at most 1; below it lies rounding


def draw_work(ax: Axes, own: Curve, factor: float) -> None:
    """One run, charged as it is and again at `factor` times the price."""
    costly = own.solver.called("recomputed", "the same, with Xw recomputed", "#CC3311", "o")
    draw_gaps(
        ax,
        [own, own._replace(solver=costly, passes=factor * own.passes, expected=None)],
        "Xw cached, and recomputed",
    )
    ax.set_xlabel("work: entries of X read, in full gradients")
    start, end, height = own.passes[-1], factor * own.passes[-1], end_of(own)
    ax.annotate("", (end, height), (start, height), arrowprops={"arrowstyle": "<->", "lw": 1.5})
    place, label = (0.7 * start + 0.3 * end, height), f"{times(factor)} the work"
    ax.annotate(label, place, (0, 7), textcoords="offset points", ha="center", weight="bold")


def draw_shares(ax: Axes, own: Curve, p: Array, shares: Array, title: str) -> None:
    shown = thinned(p)
    shown = shown[shares[shown] > 0]
    ax.plot(p[shown], shares[shown], ls="", label="a coordinate", **style.look(own.solver))
    ends = [p.min(), p.max()]
    ax.plot(ends, ends, "k--", lw=1.3, label="share = $p_j$")
    ax.set(title=title, xlabel="$p_j$", ylabel="share of draws")
    style.log_axis(ax, "x")
    style.log_axis(ax, "y")


def draw_curvatures(ax: Axes, L: Array) -> None:
    shown = thinned(L)
    ax.plot(np.linspace(1, len(L), len(shown)), L[shown], "k.", ms=6)
    ax.set(title="Curvature $L_j$", xlabel="coordinates, sorted")
    style.log_axis(ax)


def thinned(values: Array) -> Array:
    """Indices from the largest value to the smallest, as many as a panel can show."""
    ranks = np.linspace(0, len(values) - 1, min(len(values), MAX_POINTS)).round().astype(int)
    return np.argsort(-values)[ranks]


# solution only
class Rate(NamedTuple):
    """The share of the distance to w* that an update removes, in the slowest direction."""

    predicted: float
    distances: Array  # the share left after each pass, in runs that start in that direction

    def measured(self, d: int) -> float:
        return float(1 - self.distances[-1] ** (1 / (d * (len(self.distances) - 1))))


# solution only
def local_rates(lab: Lab, problem: Problem, L: Array, curves: list[Curve]) -> list[Rate]:
    """Each random rule's rate near the optimum. Empty without a well-behaved Hessian there."""
    d, best = len(L), lab.solution(problem)
    if d > MAX_HESSIAN:
        lab.notes.append(f"The local rates are left out beyond {MAX_HESSIAN:,} coordinates.")
    if d > MAX_HESSIAN or best is None or not all(curves):
        return []
    slopes = problem.loss.slope(problem.data.scores(best.w), problem.y)
    weights = problem.loss.second_derivative(slopes, problem.y).diagonal
    H = dense(problem.X.T @ scale_rows(problem.X, weights)) + lab.lammy * np.eye(d)

    rates = []
    for curve, moves in zip(curves, expected_steps(L), strict=True):
        # On average, an update multiplies w - w* by I - diag(moves) H.
        roots = np.sqrt(moves)
        values, vectors = np.linalg.eigh(H * np.outer(roots, roots))
        if values[0] < LEAST_EIGENVALUE:
            return []
        centre = best.w - np.linalg.solve(H, problem.funObj(best.w)[1])  # Newton's step polishes
        start = centre + roots * vectors[:, 0] * np.sqrt(2 * NEAR * best.f / values[0])
        passes = int(np.clip(np.log(MAX_SHRINKING) / (d * values[0]), 1, lab.passes))
        distances = []
        for seed in range(lab.seed, lab.seed + lab.seeds):
            steps = SOLVERS[curve.solver.name].steps(problem, start, np.random.default_rng(seed))
            errors = np.array([step.w - centre for step in islice(steps, passes + 1)])
            squares = np.sum(errors @ H * errors, axis=1)  # in the norm of H
            distances.append(np.sqrt(squares / squares[0]))
        rates.append(Rate(values[0], np.mean(distances, axis=0)))  # as it predicts the mean
    return rates


# solution only
def expected_steps(L: Array) -> list[Array]:
    """For each random rule, each coordinate's probability times its step."""
    return [np.full(len(L), 1 / (len(L) * L.max())), np.full(len(L), 1 / L.sum()), 1 / (len(L) * L)]


# solution only
def explain_rates(
    lab: Lab, ax: Axes, L: Array, curves: list[Curve], rates: list[Rate]
) -> list[str]:
    """Draw the rates, if there are any, and say why the rules rank as they do."""

    def leader(scores: list[float]) -> str:
        tops = np.flatnonzero(np.array(scores) >= max(scores) * (1 - 1e-9))
        return f"2.1.{tops[0] + 1}" if len(tops) == 1 else "no single rule"

    verdicts = []
    if lab.lammy:  # the bounds are λ times these
        verdicts.append(
            f"the textbook bounds favour {leader([m.min() for m in expected_steps(L)])}"
        )
    if rates:
        verdicts.append(f"the local rates favour {leader([rate.predicted for rate in rates])}")
    if all(curves):
        verdicts.append(f"from zero, {leader([1 / end_of(curve) for curve in curves])} leads")
    sentences = [
        "; ".join(verdicts),
        f"the flattest coordinate's own step is {times(L.max() / L.min())} 1/L_c, and Lipschitz"
        f" sampling gives it {L.min() / L.mean():.2g} visits a pass where uniform sampling gives"
        " it one",
    ]
    if rates:
        draw_rates(ax, curves, rates, len(L))
        predicted = ", ".join(format_gap(rate.predicted, 0) for rate in rates)
        measured = ", ".join(format_gap(rate.measured(len(L)), 0) for rate in rates)
        sentences.append(
            f"the local rates of 2.1.1 to 2.1.3 are {predicted}; runs that start near the optimum,"
            f" in each rule's slowest direction, measure {measured}"
        )
    return [sentence(text) for text in sentences if text]


# solution only
def draw_rates(ax: Axes, curves: list[Curve], rates: list[Rate], d: int) -> None:
    for curve, rate in zip(curves, rates, strict=True):
        passes = np.arange(len(rate.distances))
        predicted = (1 - rate.predicted) ** (d * passes)
        style.draw_curve(ax, curve.solver, passes, rate.distances, curve.name, lw=3)
        ax.plot(passes, predicted, "k--", lw=1.3, label="predicted by the local rate")
    names = [f"2.1.{k}: {format_gap(rate.predicted, 0)}" for k, rate in enumerate(rates, start=1)]
    ax.legend(ax.lines[::2], names, title="local rate", fontsize=11, title_fontsize=11)
    ax.set(title="Near the optimum", xlabel="passes", ylabel="mean share of the distance left")
