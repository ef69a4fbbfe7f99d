"""Section 2.1: coordinate descent."""

from collections.abc import Iterator
from itertools import islice
from timeit import repeat

import numpy as np
from matplotlib.axes import Axes

import coordinateDescent as cd
from descentcore.arrays import Array, dense, scale_rows
from descentcore.driver import Step
from descentcore.problem import Problem
from descentlab.course.answer import (
    Answer,
    draw_gaps,
    sentence,
    times,
    versus,
    versus_each,
)
from descentlab.course.lab import Lab
from descentlab.course.model import Hole, Question, Section
from descentlab.racing.curve import Curve
from descentlab.show import style
from descentlab.show.table import format_gap
from descentmodels.solvers import SOLVERS, Solver
from linearModels import logRegL2

SECTION = Section(
    "2.1",
    "Coordinate optimisation",
    problem="L2 logistic regression with a penalised column of ones",
    formula=r"F(w) = \sum_i\, \log(1 + e^{-y_i w^T x_i}) + \frac{\lambda}{2} \|w\|^2",
    data="spambase",
    lammy=1,
    passes=100,
)

LIPSCHITZ = Hole("coordinateDescent.py", "coordinate_lipschitz", points=1)
PASS = Hole("coordinateDescent.py", "coordinate_pass", points=2)
SAMPLE = Hole("coordinateDescent.py", "sampleDiscrete", points=1)
LIPSCHITZ_RULE = Hole("coordinateDescent.py", "lipschitz_rule", points=1)
UNIFORM_RULE = Hole("coordinateDescent.py", "uniform_rule", points=1)
GREEDY_CHOICE = Hole("coordinateDescent.py", "greedy_choice", points=1)

RANDOM_RULES = ("cd-lc", "cd-lipschitz", "cd-uniform")
MAX_HESSIAN = 1000  # the local rates need a d x d matrix
MAX_POINTS = 500  # coordinates drawn in a panel
DRAWS = 200_000
MAX_GREEDY_WORK = 5e9  # entries of X read by a greedy run of d updates a pass


def greedy_for_free(problem: Problem, w: Array, _: object) -> Iterator[Step]:
    """The greedy rule, charged only for its updates: d of them to a pass, like the others."""
    for step in islice(cd.greedy_steps(problem, w), 0, None, len(w)):
        yield step._replace(passes=step.passes / len(w))


GREEDY_FOR_FREE = Solver(greedy_for_free, 0).called(
    "cd-greedy-free", "greedy, if choosing were free", "#5D3A00", "1"
)
GREEDY = SOLVERS["cd-greedy"]._replace(label="greedy order (a full gradient per update)")


def cached_updates(lab: Lab) -> Answer:
    problem = lab.logistic(ones=True)
    own, gd = lab.run(SOLVERS["cd-lc"], problem, own=True), lab.run(SOLVERS["gd"], problem)
    L_c = cd.coordinate_lipschitz(problem.X, lab.lammy).max()
    L_f = cd.full_lipschitz(problem.X, lab.lammy)
    n, widths = 2000, [4, 16, 64, 256, 1024]
    cached, recomputed = 1e6 * np.transpose([update_seconds(n, d) for d in widths])

    figure, (left, right) = lab.figure(2)
    draw_gaps(left, [own, gd])
    right.plot(widths, cached, label="Xw cached", **style.look(SOLVERS["cd-lc"]), mfc="white")
    right.plot(widths, recomputed, label="Xw recomputed", **style.look(0), ms=11, mew=2)
    right.set(title=f"Cost of an update (random X, n = {n:,})", xlabel="d", ylabel="microseconds")
    style.log_axis(right, "x")
    style.log_axis(right, "y")
    return Answer(
        own,
        figure,
        [
            versus(own, gd),
            f"Their steps come from L_c = {L_c:.7g} and L_f = {L_f:.7g}.",
            f"At d = {widths[-1]:,} an update takes {cached[-1]:,.0f} µs with Xw cached and"
            f" {recomputed[-1]:,.0f} µs without; at d = {widths[0]}, {cached[0]:,.0f} and"
            f" {recomputed[0]:,.0f} µs.",
        ],
    )


def update_seconds(n: int, d: int, updates: int = 32) -> list[float]:
    """The time of one update: with Xw cached, and with Xw computed afresh."""
    rng = np.random.default_rng(0)
    problem = logRegL2(bias=False).problem(rng.random((d, n)).T, np.arange(n) % 2)
    state, order = cd.Coordinates(problem, problem.zeros()), rng.integers(d, size=(updates, 1))
    steps = 1 / state.L

    def run(recompute: bool) -> None:
        for j in order:
            if recompute:
                state.Xw = problem.X @ state.w
            state.update(j, steps)

    return [
        min(repeat(f, number=1, repeat=5)) / updates
        for f in (lambda: run(False), lambda: run(True))
    ]


def lipschitz_sampling(lab: Lab) -> Answer:
    problem = lab.logistic(ones=True)
    own, before = (
        lab.run(SOLVERS["cd-lipschitz"], problem, own=True),
        lab.run(SOLVERS["cd-lc"], problem),
    )
    p = cd.lipschitz_rule(cd.Coordinates(problem, problem.zeros()).L)[0]
    drawn = cd.sampleDiscrete(p, DRAWS, np.random.default_rng(lab.seed))
    shares = np.bincount(drawn, minlength=len(p))[: len(p)] / DRAWS

    figure, (left, right) = lab.figure(2)
    draw_gaps(left, [own, before])
    shown = spread(p)[shares[spread(p)] > 0]
    right.plot(
        p[shown], shares[shown], ls="", label="a coordinate", **style.look(SOLVERS["cd-lipschitz"])
    )
    right.plot(*[[p.min(), p.max()]] * 2, "k--", lw=1.3, label="share = $p_j$")
    right.set(title=f"{DRAWS:,} draws by sampleDiscrete", xlabel="$p_j$", ylabel="share of draws")
    style.log_axis(right, "x")
    style.log_axis(right, "y")
    return Answer(
        own,
        figure,
        [
            versus(own, before),
            f"The likeliest coordinate has p = {p.max():.2g} and the rarest p = {p.min():.2g};"
            f" no share of {DRAWS:,} draws is further than {np.abs(shares - p).max():.2g} from p.",
        ],
    )


def spread(values: Array) -> Array:
    """Indices from the largest value to the smallest, thinned to what a panel can show."""
    ranks = np.linspace(0, len(values) - 1, min(len(values), MAX_POINTS)).round().astype(int)
    return np.argsort(-values)[ranks]


def uniform_sampling(lab: Lab) -> Answer:
    problem = lab.logistic(ones=True)
    own = lab.run(SOLVERS["cd-uniform"], problem, own=True)
    lipschitz, lc = lab.run(SOLVERS["cd-lipschitz"], problem), lab.run(SOLVERS["cd-lc"], problem)
    figure, (ax,) = lab.figure(1)
    draw_gaps(ax, [own, lipschitz, lc])
    return Answer(own, figure, versus_each(own, [lc, lipschitz]))


def all_rules(lab: Lab) -> Answer:
    problem = lab.logistic(ones=True)
    affordable = problem.data.size * problem.data.d * lab.passes <= MAX_GREEDY_WORK
    free = affordable and lab.run(GREEDY_FOR_FREE, problem, own=True)
    greedy, cyclic = lab.run(GREEDY, problem, own=not free), lab.run(SOLVERS["cd-cyclic"], problem)
    randoms = [lab.run(SOLVERS[key], problem) for key in RANDOM_RULES]
    L = cd.Coordinates(problem, problem.zeros()).L
    rates = lab.known("rates", lambda: predicted_rates(lab, problem, L))

    widths = [2, 1] if rates is None else [2, 1, 1]
    figure, axes = lab.figure(len(widths), width_ratios=widths)
    draw_gaps(axes[0], [*randoms, cyclic, greedy, free or None])
    shown = spread(L)
    axes[1].plot(np.linspace(1, len(L), len(shown)), L[shown], "k.", ms=6)
    axes[1].set(title="Curvature $L_j$", xlabel="coordinates, sorted")
    style.log_axis(axes[1])
    sentences = [
        f"The L_j run from {L.min():,.6g} to {L.max():,.6g}, so the flattest coordinate's own"
        f" step is {times(L.max() / L.min())} 1/L_c, and Lipschitz sampling gives it"
        f" {L.min() / L.mean():.2g} visits a pass where uniform sampling gives it one."
    ]
    if rates is not None:
        draw_rates(axes[0], axes[2], randoms, rates, len(L))
        sentences.append(judge_rates(randoms, rates))
    if len(L) > MAX_HESSIAN:
        sentences.append(f"The local rates are left out beyond {MAX_HESSIAN:,} coordinates.")
    closing = versus(greedy, cyclic, "paying a full gradient per update, ")
    if free and cyclic and greedy:
        closing += f" If choosing cost nothing, its gap would be {free.gap_text}."
    return Answer(free or greedy, figure, [*sentences, closing])


def predicted_rates(lab: Lab, problem: Problem, L: Array) -> Array | None:
    """The share of the gap that an update of each random rule removes.

    A row of textbook bounds, then a row of local rates if the Hessian at the optimum can be had.
    """
    d, best = len(L), lab.solution(problem)
    rates = [[lab.lammy / (d * L.max()), lab.lammy / L.sum(), lab.lammy / (d * L.max())]]
    if best is not None and d <= MAX_HESSIAN:
        slopes = problem.loss.slope(problem.data.scores(best.w), problem.y)
        weights = problem.loss.second_derivative(slopes, problem.y).diagonal
        H = dense(problem.X.T @ scale_rows(problem.X, weights)) + lab.lammy * np.eye(d)
        mu, scaled = (np.linalg.eigvalsh(M)[0] for M in (H, H / np.sqrt(np.outer(L, L))))
        mu = max(mu, lab.lammy)  # rounding may put it lower
        if scaled > 1e-14:
            rates.append([mu / (d * L.max()), mu / L.sum(), scaled / d])
    return None if best is None or not np.any(rates) else np.maximum(rates, 0)


def draw_rates(gaps: Axes, ax: Axes, curves: list[Curve], rates: Array, d: int) -> None:
    """Each rate as a mark in `ax`, and as a line among the `gaps`: a bound, or a forecast."""
    # Each kind's name, dashes and marker fill, and the point of a curve where its line starts.
    kinds = [("textbook bound", ":", "white", 0), ("local rate", "--", None, -1)]
    for (kind, dashes, face, start), row in zip(kinds, rates, strict=False):
        for x, (curve, rate) in enumerate(zip(curves, row, strict=True)):
            if curve and rate > 0:
                look = style.look(curve.solver)
                passes = np.linspace(curve.passes[start], 1.3 * curve.passes[-1])
                shrunk = (1 - rate) ** (d * (passes - passes[0]))
                line = np.maximum(np.median(curve.heights[:, start]) * shrunk, style.GAP_FLOOR)
                gaps.plot(passes, line, dashes, color=look["color"], lw=1.6, scaley=False)
                ax.plot(x + (-0.13 if face else 0.13), rate, ms=11, mew=2, mfc=face, **look)
        ax.plot([], [], f"ko{dashes}", lw=1.6, mfc=face, label=kind)
    ax.set(title="Predicted rate per update", xlim=(-0.5, 2.5))
    ax.set_xticks(range(3), ["2.1.1", "2.1.2", "2.1.3"])
    style.log_axis(ax)


def judge_rates(curves: list[Curve], rates: Array) -> str:
    def leaders(scores: Array) -> str:
        tops = np.flatnonzero(scores >= scores.max() * (1 - 1e-9))
        return f"2.1.{tops[0] + 1}" if len(tops) == 1 else "no single rule"

    text = f"the textbook bounds favour {leaders(rates[0])}"
    if len(rates) > 1:
        numbers = ", ".join(format_gap(rate, 0) for rate in rates[1])
        text += f"; the local rates of 2.1.1 to 2.1.3 ({numbers}) favour {leaders(rates[1])}"
    if all(curves):
        text += f"; in this run {leaders(np.array([1 / curve.gap for curve in curves]))} leads"
    return sentence(text)


QUESTIONS = [
    Question(
        "2.1.1",
        SECTION,
        "Coordinate descent in O(n) per update",
        asks="Update one random coordinate at a time with the step 1/L_c. Keep Xw up to date, so"
        " that an update reads one column of X. Compare with gradient descent.",
        formulas=(
            r"w_j \leftarrow w_j - \frac{1}{L_c} \nabla_j F(w)",
            r"L_c = \max_j L_j, \quad L_j = \frac{1}{4} \|X_{:j}\|^2 + \lambda",
        ),
        experiment=cached_updates,
        holes=(LIPSCHITZ, PASS),
    ),
    Question(
        "2.1.2",
        SECTION,
        "Lipschitz sampling",
        asks="Use sampleDiscrete to draw coordinate j in proportion to L_j, and give it the step"
        " 1/L_j.",
        formulas=(
            r"p_j = \frac{L_j}{\Sigma_k L_k}",
            r"w_j \leftarrow w_j - \frac{1}{L_j} \nabla_j F(w)",
        ),
        experiment=lipschitz_sampling,
        holes=(SAMPLE, LIPSCHITZ_RULE),
        needs=(LIPSCHITZ, PASS),
    ),
    Question(
        "2.1.3",
        SECTION,
        "Uniform sampling, a step per coordinate",
        asks="Keep the steps 1/L_j, but draw every coordinate equally often.",
        formulas=(r"p_j = \frac{1}{d}, \quad w_j \leftarrow w_j - \frac{1}{L_j} \nabla_j F(w)",),
        experiment=uniform_sampling,
        holes=(UNIFORM_RULE,),
        needs=(LIPSCHITZ, PASS),
    ),
    Question(
        "2.1.4",
        SECTION,
        "Which coordinate rule wins, and why",
        asks="Explain the order of the three random rules by their rates near the optimum, where"
        " the Hessian H has least eigenvalue μ and D = diag(L_j). Add cyclic order, and the"
        " greedy (Gauss-Southwell) rule, whose every update costs a full gradient.",
        formulas=(
            r"\mathrm{greedy:}\ j = \mathrm{argmax}_k\, |\nabla_k F(w)|",
            r"\mathrm{local\ rates:}\ \frac{\mu}{d L_c},\ \frac{\mu}{\Sigma_j L_j},"
            r"\ \frac{\lambda_{\min}(D^{-1/2} H D^{-1/2})}{d}",
        ),
        experiment=all_rules,
        holes=(GREEDY_CHOICE,),
        needs=(LIPSCHITZ, PASS),
        written="Of the three random rules, why does that of 2.1.3 win?",
    ),
]
