"""Section 3: steepest descent in three norms."""

from functools import partial
from itertools import islice

import numpy as np
from matplotlib.axes import Axes

from descentcore.arrays import Array
from descentlab.questions.answer import Answer, draw_gaps, versus_each
from descentlab.questions.lab import Lab
from descentlab.report import style
from findMin import steepest_steps, steepestDirection

# Each method's norm, and the dual of that norm.
NORMS = {"steepest-2": (2, 2), "steepest-1": (1, np.inf), "steepest-inf": (np.inf, 1)}

# The two-dimensional problem ½ wᵀAw, and where its path starts.
A = np.array([[1.0, 0.8], [0.8, 2.0]])
START = np.array([-4.0, 1.0])


def steepest(lab: Lab, key: str) -> Answer:
    problem, (norm, dual) = lab.logistic(ones=True), NORMS[key]
    own = lab.run(key, problem, own=True)
    others = [lab.run(other, problem) for other in NORMS if other != key]
    g = A @ START
    p, radius = np.asarray(steepestDirection(g.copy(), norm)), np.linalg.norm(g, dual)

    figure, (left, middle, right) = lab.figure(3, width_ratios=[1, 1, 1.25])
    draw_path(left, key)
    draw_ball(middle, key, g, p)
    draw_gaps(right, [own, *others], "Convergence on the data")
    picked = (
        f"For the gradient g = ({g[0]:.3g}, {g[1]:.3g}) the direction is"
        f" p = ({p[0] + 0:.3g}, {p[1] + 0:.3g}), so gᵀp = {g @ p:.4g};"
        f" the square of g's dual norm is {radius**2:.4g}."
    )
    return Answer(own, figure, [picked, *versus_each(own, others)])


two_norm, one_norm, max_norm = (partial(steepest, key=key) for key in NORMS)


def draw_path(ax: Axes, key: str) -> None:
    steps = steepest_steps(lambda w: (w @ A @ w / 2, A @ w), START, NORMS[key][0])
    path = np.array([step.w for step in islice(steps, 30)])
    grid = np.stack(np.meshgrid(np.linspace(-4.6, 1.6, 80), np.linspace(-2.3, 3.9, 80)))
    heights = np.einsum("ixy,ij,jxy->xy", grid, A, grid) / 2
    ax.contour(*grid, heights, np.linspace(0.4, 6, 12) ** 2 / 2, colors="#BBBBBB", linewidths=1)
    ax.plot(*path.T, **style.look(key), scalex=False, scaley=False)
    ax.plot(0, 0, "k*", ms=13, label="minimum")
    ax.annotate("start", tuple(START), (2, -24), textcoords="offset points", ha="center")
    ax.set(title="Path on a quadratic", xlabel="$w_1$", ylabel="$w_2$", aspect="equal")
    ax.grid(False)


def draw_ball(ax: Axes, key: str, g: Array, p: Array) -> None:
    """The ball whose radius is g's dual norm, and the line of equal gᵀp that just touches it."""
    (norm, dual), colour = NORMS[key], style.look(key)["color"]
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
