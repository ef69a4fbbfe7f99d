"""Section 2.3: stochastic gradient methods."""

import numpy as np

import stochasticGradient as sg
from descentcore.arrays import scale_rows
from descentcore.problem import Problem
from descentlab.course.answer import (
    LEVEL,
    Answer,
    draw_gaps,
    end_of,
    end_text,
    has_diverged,
    named,
    sentence,
    times,
    versus,
)
from descentlab.course.lab import Lab
from descentlab.course.model import Hole, Question, Section
from descentlab.racing.curve import Curve
from descentlab.show.style import GAP_FLOOR, log_axis
from descentlab.show.table import format_gap
from descentmodels.solvers import SOLVERS
from linearModels import logRegL2

from .figures import draw_floors, noise_floor

SECTION = Section(
    "2.3",
    "Stochastic gradient",
    problem="L2 logistic regression with no bias",
    formula=r"f_i(w) = \log(1 + e^{-y_i w^T x_i}) + \frac{\lambda}{2n} \|w\|^2",
    data="letter",
    lammy=1,
    passes=20,
)

SGD_PASS = Hole("stochasticGradient.py", "sgd_pass", points=2)
AVERAGE = Hole("stochasticGradient.py", "update_average", points=1)
ADAGRAD_PASS = Hole("stochasticGradient.py", "adagrad_pass", points=2)
SAG_PASS = Hole("stochasticGradient.py", "sag_pass", points=2)
SAG_STEP = Hole("stochasticGradient.py", "sag_step_size", points=1)

SGD = SOLVERS["sgd"]
SCHEDULES = {
    "sqrt": SGD,
    "constant": SGD.using(schedule="constant").called(
        "sgd-constant", "SGD with a constant step", "#DDAA33", "s"
    ),
    "theory": SGD.using(schedule="theory").called("sgd-theory", "SGD with n/(λt)", "#AA3377", "v"),
}
LONGER = SGD.using(schedule="constant", step=10).called(
    "sgd-constant-long", "SGD with a longer constant step", "#994F00", "D"
)
AVERAGE_OF_ALL = (
    SOLVERS["sgd-average"]
    .using(second_half=False)
    .called("sgd-average-all", "averaging from the start", "#CC6677", "^")
)


def step_sizes(lab: Lab) -> Answer:
    problem = lab.logistic()
    names = [name for name in SCHEDULES if lab.lammy or name != "theory"]  # it divides by λ
    curves = {name: lab.run(SCHEDULES[name], problem, own=True) for name in names}
    longer, gd = lab.run(LONGER, problem, own=True), lab.run(SOLVERS["gd"], problem)
    close = [longer, curves["constant"], curves["sqrt"]]
    first = {name: sg.schedules(problem)[name](np.ones(1))[0] for name in curves}

    figure, (left, right) = lab.figure(2, width_ratios=[3, 2])
    draw_floors(left, problem, close)
    draw_gaps(right, [*curves.values(), gd], "All three schedules")
    steps = LONGER.keywords["step"] * first["constant"], first["constant"]
    sentences = [
        f"The {'objective' if longer.optimum is None else 'gap'} {fate(longer)} with a step of"
        f" {steps[0]:.2g}, {fate(curves['constant'])} with {steps[1]:.2g}, and"
        f" {ending(curves['sqrt'])} with {first['sqrt']:.2g}/√t."
    ]
    if wild := curves.get("theory"):
        sentences.append(versus(wild, gd, f"starting from a step of {first['theory']:,.6g}, "))
    sentences += lab.reference.explanation(lambda: name_the_best([*curves.values()], gd))
    return Answer(min(curves.values(), key=lambda curve: curve.f), figure, sentences)


def fate(curve: Curve) -> str:
    floor = noise_floor(curve)
    return f"stalls near {format_gap(floor)}" if floor else ending(curve)


def ending(curve: Curve) -> str:
    return "diverges" if has_diverged(curve) else f"ends at {end_text(curve)}"


# solution only
def name_the_best(curves: list[Curve], gd: Curve | None) -> list[str]:
    return [versus(min(curves, key=end_of), gd, "as the best of the three schedules, ")]


def averaging(lab: Lab) -> Answer:
    problem = lab.logistic()
    half = lab.run(SOLVERS["sgd-average"], problem, own=True)
    whole = lab.run(AVERAGE_OF_ALL, problem, own=True)
    last = lab.run(SOLVERS["sgd"], problem)
    figure, (ax,) = lab.figure(1)
    draw_gaps(ax, [half, whole, last])
    lead = "from the very same iterates, "
    return Answer(half, figure, [versus(half, last, lead), versus(whole, half)])


def adagrad(lab: Lab) -> Answer:
    problem = lab.logistic()
    plain = lab.run(SOLVERS["adagrad"], problem, own=True), lab.run(SOLVERS["sgd"], problem)
    stretched = with_scaled_columns(problem)
    scaled = (
        lab.run(SOLVERS["adagrad"], stretched, variant="scaled", own=True),
        lab.run(SOLVERS["sgd"], stretched, variant="scaled"),
    )
    figure, (left, right) = lab.figure(2)
    draw_gaps(left, plain, "Data as it is")
    draw_gaps(right, scaled, "Columns × 0.01 to 100")
    if (plain[0].optimum is None) == (scaled[0].optimum is None):
        limits = [*left.get_ylim(), *right.get_ylim()]
        for ax in left, right:
            ax.set_ylim(min(limits), max(limits))
            log_axis(ax)
    alpha, delta = sg.adagrad_settings(problem)
    sentences = [
        versus(*scaled, "with the columns scaled, "),
        versus(*plain, "on the data as it is, "),
        f"There α = {alpha:.2g} and δ = {delta:.2g}.",
    ]
    return Answer(plain[0], figure, sentences)


def with_scaled_columns(problem: Problem) -> Problem:
    X = scale_rows(problem.X.T, np.geomspace(0.01, 100, problem.data.d)).T
    return logRegL2(problem.lammy, bias=False).problem(X, problem.y)


def sag(lab: Lab) -> Answer:
    problem = lab.logistic()
    own = lab.run(SOLVERS["sag"], problem, own=True)
    rivals = [lab.run(SOLVERS[key], problem) for key in ("sgd", "sgd-average", "adagrad")]
    rivals.append(lab.run(SOLVERS["gd"], problem))
    best = min(filter(None, rivals), key=end_of, default=None)
    figure, (ax,) = lab.figure(1)
    draw_gaps(ax, [own, *rivals])
    paces = [pace for curve in (own, best) if curve and (pace := late_pace(curve))]
    late = sentence(f"over the second half of the run, {' and '.join(paces)}") if paces else ""
    return Answer(own, figure, [versus(own, best, "against the best of the others, "), late])


def late_pace(curve: Curve) -> str:
    """How the gap changed lately. Linear convergence keeps shrinking it by large factors."""
    halfway, end = np.median(curve.heights[:, (len(curve.passes) - 1) // 2]), end_of(curve)
    if curve.optimum is None or halfway <= GAP_FLOOR or has_diverged(curve):
        return ""
    ratio = max(halfway / end, end / halfway)
    change = f"shrinks {'at least ' if end <= GAP_FLOOR else ''}" if end < halfway else "grows "
    return f"the gap of {named(curve)} {change + times(ratio) if ratio > LEVEL else 'barely moves'}"


QUESTIONS = [
    Question(
        "2.3.1",
        SECTION,
        "Step sizes for SGD",
        asks="Step along one random example's gradient at a time. Try three schedules for the step"
        " size, and other sizes with --set step=0.1,1,10. Report the best.",
        formulas=(
            r"w \leftarrow w - \alpha_t \nabla f_i(w)",
            r"\alpha_t = \frac{n}{\lambda t}, \quad \frac{c}{\sqrt{t}} \quad \mathrm{or} \quad c",
        ),
        experiment=step_sizes,
        holes=(SGD_PASS,),
        written="Which step size is the best that you found, and how did you find it?",
    ),
    Question(
        "2.3.2",
        SECTION,
        "Averaging the iterates",
        asks="Leave SGD as it is, but report the mean of its iterates: of them all, or of the"
        " second half.",
        formulas=(r"\bar{w}_t = \bar{w}_{t-1} + \frac{1}{t} (w_t - \bar{w}_{t-1})",),
        experiment=averaging,
        holes=(AVERAGE,),
        needs=(SGD_PASS,),
    ),
    Question(
        "2.3.3",
        SECTION,
        "AdaGrad",
        asks="Give each coordinate its own step size, from the gradients seen so far. Compare with"
        " SGD, then again with the columns scaled from 0.01 to 100.",
        formulas=(
            r"w \leftarrow w - \alpha D \nabla f_i(w)",
            r"D_{jj} = \left(\delta + \sum_{k \leq t} (\nabla_j f_{i_k}(w_k))^2\right)^{-1/2}",
        ),
        experiment=adagrad,
        holes=(ADAGRAD_PASS,),
    ),
    Question(
        "2.3.4",
        SECTION,
        "Stochastic average gradient (SAG)",
        asks="Remember each example's last gradient. Refresh one per step, and move along the mean"
        " of them all with the step 1/L.",
        formulas=(
            r"g_i \leftarrow \nabla f_i(w), \quad w \leftarrow w - \frac{1}{L n} \sum_k\, g_k",
            r"L = \frac{1}{4}\, \max_i \|x_i\|^2 + \frac{\lambda}{n}",
        ),
        experiment=sag,
        holes=(SAG_PASS, SAG_STEP),
    ),
]
