"""Section 2.3: stochastic gradient methods."""

from functools import partial

import numpy as np

import stochasticGradient as sg
from descentcore.arrays import scale_rows
from descentcore.problem import Problem
from descentlab.questions.answer import Answer, Curve, draw_gaps, sentence, times, versus
from descentlab.questions.coordinate import GRADIENT_DESCENT
from descentlab.questions.lab import Lab
from descentlab.report.style import GAP_FLOOR, log_axis
from linearModels import SOLVERS, logRegL2


def step_sizes(lab: Lab) -> Answer:
    problem = lab.logistic(ones=False)
    schedules, curves = sg.schedules(problem), {}
    for key, name in {"sgd": "sqrt", "sgd-constant": "constant", "sgd-theory": "theory"}.items():
        if lab.lammy or name != "theory":  # it divides by λ
            solver = SOLVERS["sgd"]._replace(steps=partial(sg.sgd_steps, schedule=schedules[name]))
            curves[name] = lab.run(key, problem, own=True, solver=solver)
    gd = lab.run("gd", problem, solver=GRADIENT_DESCENT)
    best = min(curves.values(), key=lambda curve: curve.f)
    first = {name: schedules[name](np.ones(1))[0] for name in curves}
    figure, (ax,) = lab.figure(1)
    draw_gaps(ax, [*curves.values(), gd])
    sizes = f"The steps are {first['sqrt']:.2g}/√t and a constant {first['constant']:.2g}."
    wild = curves.get("theory")
    theory = wild and versus(
        wild, curves["sqrt"], f"starting from a step of {first['theory']:,.6g}, "
    )
    return Answer(best, figure, [versus(best, gd, "as the best schedule, "), sizes, theory or ""])


def averaging(lab: Lab) -> Answer:
    problem = lab.logistic(ones=False)
    half = lab.run("sgd-average", problem, own=True)
    solver = SOLVERS["sgd"]._replace(steps=partial(sg.averaged_steps, second_half=False))
    whole = lab.run("sgd-average-all", problem, own=True, solver=solver)
    last = lab.run("sgd", problem)
    figure, (ax,) = lab.figure(1)
    draw_gaps(ax, [half, whole, last])
    lead = "from the very same iterates, "
    return Answer(half, figure, [versus(half, last, lead), versus(whole, half)])


def adagrad(lab: Lab) -> Answer:
    problem = lab.logistic(ones=False)
    plain = lab.run("adagrad", problem, own=True), lab.run("sgd", problem)
    stretched = with_scaled_columns(problem)
    scaled = lab.run("adagrad@scaled", stretched, own=True), lab.run("sgd@scaled", stretched)
    figure, (left, right) = lab.figure(2)
    draw_gaps(left, plain, "Data as it is")
    draw_gaps(right, scaled, "Columns × 0.01 to 100")
    if (plain[0].optimum is None) == (scaled[0].optimum is None):
        limits = [*left.get_ylim(), *right.get_ylim()]
        for ax in left, right:
            ax.set_ylim(min(limits), max(limits))
            log_axis(ax)
    alpha, delta = sg.adagrad_settings(problem)
    lead = f"on the data as it is, with α = {alpha:.2g} and δ = {delta:.2g}, "
    return Answer(
        plain[0], figure, [versus(*plain, lead), versus(*scaled, "with the columns scaled, ")]
    )


def with_scaled_columns(problem: Problem) -> Problem:
    X = scale_rows(problem.X.T, np.geomspace(0.01, 100, problem.data.d)).T
    return logRegL2(problem.lammy, bias=False).problem(X, problem.y)


def sag(lab: Lab) -> Answer:
    problem = lab.logistic(ones=False)
    own = lab.run("sag", problem, own=True)
    rivals = [lab.run(key, problem) for key in ("sgd", "sgd-average", "adagrad")]
    rivals.append(lab.run("gd", problem, solver=GRADIENT_DESCENT))
    best = min(filter(None, rivals), key=lambda curve: curve.f)
    figure, (ax,) = lab.figure(1)
    draw_gaps(ax, [own, *rivals])
    paces = [pace for curve in (own, best) if (pace := late_pace(curve))]
    late = sentence(f"over the second half of the run, {' and '.join(paces)}") if paces else ""
    return Answer(own, figure, [versus(own, best, "against the best of the others, "), late])


def late_pace(curve: Curve) -> str:
    """How the gap changed lately. Linear convergence keeps shrinking it by large factors."""
    halfway = curve.heights[0, (len(curve.passes) - 1) // 2]
    if curve.optimum is None or halfway <= GAP_FLOOR or not np.isfinite(curve.f):
        return ""
    change = "shrinks" if curve.gap <= halfway else "grows"
    ratio = max(halfway / curve.gap, curve.gap / halfway)
    bound = "at least " * (curve.gap <= GAP_FLOOR)
    return f"the gap of {curve.name} " + (
        f"{change} {bound}{times(ratio)}" if ratio > 1.05 else "barely moves"
    )
