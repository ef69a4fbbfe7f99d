"""The figure of section 2.2: each penalty's W, its convergence, and other values of λ."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from descentcore.arrays import Array
from descentlab.course.answer import draw_gaps, named
from descentlab.course.lab import Lab
from descentlab.racing.curve import Curve
from descentlab.show import style

MAX_ROWS = 150  # of W in a heat map


class Fit(NamedTuple):
    name: str  # of the penalty
    curve: Curve
    path: Array | None  # rows of λ, the error and the features used

    @property
    def title(self) -> str:
        """Its name, and whose it is."""
        return named(self.curve).replace(self.curve.name, self.name)


def error_name(lab: Lab) -> str:
    return "training error" if lab.data.Xvalid is None else "validation error"


def draw_fits(lab: Lab, fits: list[Fit], truth: Array) -> Figure:
    """`truth` has the features on which the labels depend, if those are known."""
    paths = [fit for fit in fits if fit.path is not None]
    maps = [fit.name for fit in fits]
    pictures = [f"pixels {name}" for name in maps] if lab.data.name == "digits" else maps
    top = ["equal", "gap"] if len(paths) > 1 else ["gap", "gap"]
    bottom = ["error", "used"] if paths else top
    widths = [1.7 / len(maps)] * len(maps) + [1, 1]
    figure, panels = lab.figure([[*maps, *top], [*pictures, *bottom]], width_ratios=widths)
    axes = {str(ax.get_label()): ax for ax in panels}
    draw_weights(axes, fits, truth)
    draw_gaps(axes["gap"], [fit.curve for fit in fits])
    if paths:
        axes["gap"].set_ylabel(axes["gap"].get_ylabel().partition("  ")[0])
        draw_paths(axes, paths, lab)
    return figure


def draw_weights(axes: dict[str, Axes], fits: list[Fit], truth: Array) -> None:
    """Each W on one colour scale, in which only an exact zero is white."""
    weights = np.nan_to_num([fit.curve.w for fit in fits], posinf=0, neginf=0)
    d, top = weights.shape[1], np.abs(weights).max() or 1.0
    rows = np.sort(np.lexsort(-np.abs(weights).max(axis=2))[:MAX_ROWS])
    colours = colormaps["coolwarm"].with_extremes(bad="white")
    for fit, W in zip(fits, weights, strict=True):
        ax, shown, used = axes[fit.name], np.ma.masked_equal(W[rows], 0), W.any(axis=1).sum()
        image = ax.imshow(shown, colours, vmin=-top, vmax=top, aspect="auto", interpolation="none")
        ax.set(title=fit.title.replace(" (", "\n("), xticks=[])
        ax.set_xlabel(f"{used:,} features\nin use")
        ax.tick_params(left=False, labelleft=fit is fits[0])
        framed = [ax]
        for row in truth:
            arrow: Any = {"transform": ax.get_yaxis_transform(), "clip_on": False}
            ax.plot(0, row, "k", ls="", marker=5, ms=8, label="a true feature", **arrow)
        if picture := axes.get(f"pixels {fit.name}"):
            norms = np.linalg.norm(W, axis=1).reshape(8, 8)
            picture.imshow(np.ma.masked_equal(norms, 0), "viridis_r", vmin=0)
            picture.set(xlabel="as pixels", xticks=[], yticks=[])
            framed.append(picture)
        for panel in framed:
            panel.grid(False)
            panel.spines[:].set_visible(True)
    first = axes[fits[0].name]
    first.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    which = "features" if d <= MAX_ROWS else f"{MAX_ROWS} heaviest features"
    first.set_ylabel(f"W: {which} × classes")
    first.figure.colorbar(image, ax=ax, aspect=40, fraction=0.1, label="exact zeros are white")


def draw_paths(axes: dict[str, Axes], fits: list[Any], lab: Lab) -> None:
    for fit in fits:
        (lammies, errors, used), look = fit.path, style.look(fit.curve.solver)
        axes["error"].plot(lammies, errors, ms=6, **look)
        axes["used"].plot(lammies, used, ms=6, **look)
        if "equal" in axes:
            axes["equal"].plot(used[used > 0], errors[used > 0], ms=6, **look)
    for name, what in ("error", error_name(lab)), ("used", "features used"):
        ax = axes[name]
        if lab.lammy:
            ax.axvline(lab.lammy, color="k", ls=":", lw=1.5, label=f"λ = {lab.lammy:g}")
        ax.set(title=f"Other λ{lab.reference.credit}", xlabel="λ", ylabel=what, ylim=(0, None))
        style.log_axis(ax, "x")
    if "equal" in axes:
        ax = axes["equal"]
        ax.set(title=f"At equal sparsity{lab.reference.credit}", xlabel="features used")
        ax.set(ylabel=error_name(lab), ylim=(0, None))
        style.log_axis(ax, "x")
