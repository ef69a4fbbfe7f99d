"""Section 3: steepest descent in three norms."""

from functools import partial
from itertools import islice

import numpy as np
from matplotlib.axes import Axes

from descentcore.arrays import Array
from descentlab.course.answer import Answer, draw_gaps, versus_each
from descentlab.course.lab import Lab
from descentlab.course.model import Hole, Question, Section
from descentlab.show import style
from descentmodels.solvers import SOLVERS
from findMin import steepest_steps, steepestDirection

SECTION = Section(
    "3",
    "Steepest descent",
    problem="L2 logistic regression with a penalised column of ones",
    formula=r"F(w) = \sum_i\, \log(1 + e^{-y_i w^T x_i}) + \frac{\lambda}{2} \|w\|^2",
    data="spambase",
    lammy=1,
    passes=100,
)

TWO_NORM = Hole("findMin.py", "steepestDirection", points=1, when="norm == 2")
ONE_NORM = Hole("findMin.py", "steepestDirection", points=1, when="norm == 1")
MAX_NORM = Hole("findMin.py", "steepestDirection", points=1, when="norm == np.inf")

METHODS = {2: SOLVERS["steepest-2"], 1: SOLVERS["steepest-1"], np.inf: SOLVERS["steepest-inf"]}
DUAL = {2: 2, 1: np.inf, np.inf: 1}
SHAPES = {2: "a circle", 1: "a diamond", np.inf: "a square"}

# The two-dimensional problem ½ wᵀAw, and where its path starts.
A = np.array([[1.0, 0.8], [0.8, 2.0]])
START = np.array([-4.0, 1.0])
PATH_STEPS = 30  # by then no step can be seen


def steepest(lab: Lab, norm: float, beside: tuple[float, ...] = ()) -> Answer:
    """The question about one norm, perhaps `beside` others."""
    problem = lab.logistic(ones=True)
    own = lab.run(METHODS[norm], problem, own=True)
    others = [lab.run(METHODS[other], problem) for other in beside]
    g = A @ START
    p, radius = np.asarray(steepestDirection(g.copy(), norm)), np.linalg.norm(g, DUAL[norm])

    figure, (left, middle, right) = lab.figure(3, width_ratios=[1, 1, 1.1])
    draw_ball(left, norm, g, p)
    for other, curve in zip(beside, others, strict=True):
        if curve and (known := lab.known(f"path@{other}", partial(path, other))) is not None:
            middle.plot(*known.T, lw=1.3, ls="--", mfc="white", **style.look(curve.solver))
    middle.plot(*path(norm).T, **style.look(own.solver))
    draw_contours(middle)
    if beside:
        middle.set_title(f"{middle.get_title()}\ndashed: other norms{lab.reference.credit}")
    draw_gaps(right, [own, *others], "Convergence on the data")
    picked = (
        f"For g = ({g[0]:.3g}, {g[1]:.3g}) the direction is"
        f" p = ({p[0] + 0:.3g}, {p[1] + 0:.3g}), so gᵀp = {g @ p:.4g};"
        f" the square of g's dual norm is {radius**2:.4g}."
    )
    moved = f"On the data, the run has moved {np.count_nonzero(own.w):,} of {len(own.w):,} weights."
    shows = f"The ball is {SHAPES[norm]}. A path on a quadratic's contours takes such directions."
    return Answer(own, figure, [*versus_each(own, others), picked, moved], shows)


def path(norm: float) -> Array:
    steps = steepest_steps(lambda w: (w @ A @ w / 2, A @ w), START, norm)
    return np.array([step.w for step in islice(steps, PATH_STEPS)])


def draw_contours(ax: Axes) -> None:
    grid = np.stack(np.meshgrid(np.linspace(-4.6, 1.6, 80), np.linspace(-2.3, 3.9, 80)))
    heights = np.einsum("ixy,ij,jxy->xy", grid, A, grid) / 2
    ax.contour(
        *grid, heights, np.linspace(0.4, 6, 12) ** 2 / 2, colors="#BBBBBB", linewidths=1, zorder=1
    )
    ax.plot(0, 0, "k*", ms=13, label="minimum")
    ax.annotate("start", tuple(START), (2, -24), textcoords="offset points", ha="center")
    ax.set(title="Path on a quadratic", xlabel="$w_1$", ylabel="$w_2$", aspect="equal")
    ax.set(xlim=(grid[0].min(), grid[0].max()), ylim=(grid[1].min(), grid[1].max()))
    ax.grid(False)


def draw_ball(ax: Axes, norm: float, g: Array, p: Array) -> None:
    """The ball whose radius is g's dual norm, and the line of equal gᵀp that just touches it."""
    dual, colour = DUAL[norm], METHODS[norm].colour
    angles, radius = np.linspace(0, 2 * np.pi, 161), np.linalg.norm(g, dual)
    circle = np.array([np.cos(angles), np.sin(angles)])
    ball = radius * circle / np.linalg.norm(circle, norm, axis=0)
    ax.fill(*ball, facecolor=f"{colour}26", edgecolor=colour, lw=2)
    foot = -g * radius**2 / (g @ g)
    ax.axline(
        foot, (foot[0] - g[1], foot[1] + g[0]), color="k", ls="--", lw=1.3, label="least $g^T p$"
    )
    for name, tip, shade in ("g", g, "k"), ("p", p, colour):
        arrow = {"arrowstyle": "-|>", "color": shade, "lw": 2.5, "shrinkA": 0, "shrinkB": 0}
        ax.annotate("", tuple(tip), (0, 0), arrowprops=arrow)
        place = tip / 2 + np.array([-0.2, 0.55])
        ax.annotate(f"${name}$", tuple(place), color=shade, size=17, ha="center", va="center")
    ax.set(title="The ball and its direction", xlabel="$p_1$", ylabel="$p_2$", aspect="equal")
    ax.set(xlim=(-5.5, 5.5), ylim=(-5.5, 5.5))


QUESTIONS = [
    Question(
        "3.1",
        SECTION,
        "Steepest descent in the 2-norm",
        asks="Find the p that minimises gᵀp over a round ball, where g is the gradient. The method"
        " is gradient descent.",
        formulas=(r"p = -g, \quad g^T p = -\|g\|_2^2",),
        experiment=partial(steepest, norm=2),
        holes=(TWO_NORM,),
    ),
    Question(
        "3.2",
        SECTION,
        "Steepest descent in the 1-norm",
        asks="Find the p that minimises gᵀp over a ball of the 1-norm, where g is the gradient."
        " The method is greedy coordinate descent.",
        formulas=(
            r"p = -g_j e_j, \quad j = \mathrm{argmax}_k\, |g_k|",
            r"g^T p = -\|g\|_\infty^2",
        ),
        experiment=partial(steepest, norm=1),
        holes=(ONE_NORM,),
    ),
    Question(
        "3.3",
        SECTION,
        "Steepest descent in the ∞-norm",
        asks="Find the p that minimises gᵀp over a ball of the ∞-norm, where g is the gradient."
        " The method follows the gradient's signs. Compare the three norms.",
        formulas=(r"p = -\|g\|_1\, \mathrm{sign}(g), \quad g^T p = -\|g\|_1^2",),
        experiment=partial(steepest, norm=np.inf, beside=(2, 1)),
        holes=(MAX_NORM,),
    ),
]
