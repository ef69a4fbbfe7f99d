"""Section 2.1: coordinate descent."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import coordinateDescent as cd
from descentcore.arrays import Array
from descentcore.driver import Step
from descentcore.problem import Problem
from descentlab.course.answer import Answer, draw_gaps, times, versus, versus_each
from descentlab.course.lab import Lab
from descentlab.course.model import Hole, Question, Section
from descentmodels.solvers import SOLVERS

from . import figures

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
DRAWS = 200_000  # enough to see a probability of 1e-4
MAX_GREEDY_WORK = 5e9  # entries of X read by a greedy run of d updates a pass


def greedy_for_free(problem: Problem, w: Array, _: object, **settings: Any) -> Iterator[Step]:
    """The greedy rule, charged only for its updates: d of them to a pass, like the others."""
    for iterate in islice(cd.greedy_steps(problem, w, **settings), 0, None, len(w)):
        yield iterate._replace(passes=iterate.passes / len(w))


GREEDY_FOR_FREE = (
    SOLVERS["cd-greedy"]
    ._replace(steps=greedy_for_free)
    .called("cd-greedy-free", "greedy with free choices", "#5D3A00", "1")
)
GREEDY = SOLVERS["cd-greedy"]._replace(label="greedy at a full gradient per update")


def cached_updates(lab: Lab) -> Answer:
    problem = lab.logistic(ones=True)
    own, gd = lab.run(SOLVERS["cd-lc"], problem, own=True), lab.run(SOLVERS["gd"], problem)
    L_c = cd.Coordinates(problem, problem.zeros()).L.max()
    L_f = cd.full_lipschitz(problem.X, lab.lammy)
    # In columns of X: the partial derivative reads one, and so does correcting Xw.
    cached, recomputed = 2, problem.data.d + 1

    figure, (left, right) = lab.figure(2, width_ratios=[3, 2])
    figures.draw_work(left, own, recomputed / cached)
    draw_gaps(right, [own, gd], "Beside gradient descent")
    return Answer(
        own,
        figure,
        [
            f"Recomputing Xw at every update takes {times(recomputed / cached)} the work, for the"
            " very same iterates.",
            f"An update reads {cached} columns of X with Xw cached, and {recomputed:,} without.",
            versus(own, gd),
            f"Their constants are L_c = {L_c:.7g} and L_f = {L_f:.7g}.",
        ],
    )


def lipschitz_sampling(lab: Lab) -> Answer:
    problem = lab.logistic(ones=True)
    own = lab.run(SOLVERS["cd-lipschitz"], problem, own=True)
    before = lab.run(SOLVERS["cd-lc"], problem)
    p = np.asarray(cd.lipschitz_rule(cd.Coordinates(problem, problem.zeros()).L)[0])
    drawn = cd.sampleDiscrete(p, DRAWS, np.random.default_rng(lab.seed))
    shares = np.bincount(drawn, minlength=len(p))[: len(p)] / DRAWS

    figure, (left, right) = lab.figure(2, width_ratios=[3, 2])
    draw_gaps(left, [own, before])
    figures.draw_shares(right, own, p, shares, f"{DRAWS:,} draws by sampleDiscrete")
    draws = (
        f"The likeliest coordinate has p = {p.max():.2g} and the rarest p = {p.min():.2g};"
        f" no share of {DRAWS:,} draws is further than {np.abs(shares - p).max():.2g} from p."
    )
    return Answer(own, figure, [versus(own, before), draws], shows=draws)


def uniform_sampling(lab: Lab) -> Answer:
    problem = lab.logistic(ones=True)
    own = lab.run(SOLVERS["cd-uniform"], problem, own=True)
    others = [lab.run(SOLVERS[name], problem) for name in ("cd-lipschitz", "cd-lc")]
    figure, (ax,) = lab.figure(1)
    draw_gaps(ax, [own, *others])
    return Answer(own, figure, versus_each(own, others))


def all_rules(lab: Lab) -> Answer:
    problem = lab.logistic(ones=True)
    affordable = problem.data.size * problem.data.d * lab.passes <= MAX_GREEDY_WORK
    free = lab.run(GREEDY_FOR_FREE, problem, own=True) if affordable else None
    greedy, cyclic = lab.run(GREEDY, problem, own=not free), lab.run(SOLVERS["cd-cyclic"], problem)
    randoms = [lab.run(SOLVERS[name], problem) for name in RANDOM_RULES]
    if lab.settings.changes is not None:  # a sweep keeps only the curves
        return Answer(free or greedy, Figure(), [])
    L = cd.Coordinates(problem, problem.zeros()).L
    rates = lab.reference.explanation(lambda: figures.local_rates(lab, problem, L, randoms))

    widths = [3, 1.5, 3] if rates else [3, 1.5]
    figure, axes = lab.figure(len(widths), width_ratios=widths)
    draw_gaps(axes[0], [*randoms, cyclic, greedy, free], "From zero")
    figures.draw_curvatures(axes[1], L)
    why = lab.reference.explanation(lambda: figures.explain_rates(lab, axes[-1], L, randoms, rates))
    spread = f"The L_j run from {L.min():,.6g} to {L.max():,.6g}."
    sentences = [*why, versus(free, cyclic), versus(greedy, cyclic), spread]
    return Answer(free or greedy, figure, sentences, shows=spread)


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
