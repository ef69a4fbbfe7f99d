"""What a question returns, and the drawing and wording that all questions share."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from descentlab.show import style
from descentlab.show.table import format_gap

if TYPE_CHECKING:  # it imports the method files, which must wait for `import_methods`
    from descentlab.racing.curve import Curve

LEVEL = 1.15  # gaps within this factor are too close to rank
FEW_POINTS = 6  # a curve with fewer has a marker on each


class Answer(NamedTuple):
    """The figure's text alternative is its first sentence, `shows`, and what its lines do."""

    own: Curve  # the method that the question is about
    figure: Figure
    sentences: list[str]  # the first is the figure's subtitle; an empty one is left out
    shows: str = ""  # what the figure has besides named lines, for those who cannot see it


def named(curve: Curve) -> str:
    """Its name and, where a student's curves stand beside recorded ones, whose it is."""
    if not curve.runs:
        return f"{curve.name} (solution)"
    return f"{curve.name} (yours)" if curve.expected else curve.name


def end_of(curve: Curve) -> float:
    """Where its line ends: the median over seeds of the last gap or, with no F*, objective."""
    return float(np.median(curve.heights[:, -1]))


def has_diverged(curve: Curve) -> bool:
    return not math.isfinite(np.median(curve.objectives[:, -1]))


def end_text(curve: Curve) -> str:
    """`end_of`, as a table or a sentence gives it."""
    if has_diverged(curve):
        return "diverged"
    if curve.optimum is None:
        return f"{end_of(curve):.7g}"
    return format_gap(float(np.median(curve.objectives[:, -1])) / curve.optimum - 1)


def draw_gaps(ax: Axes, curves: Iterable[Curve | None], title: str = "Convergence") -> None:
    """Gap against passes.

    In a starter folder, a student's curve lies over the solution's, and borrowed ones are dashed.
    """
    drawn = [curve for curve in curves if curve]
    if any(curve.optimum is None for curve in drawn):  # gaps and objectives cannot share an axis
        drawn = [curve._replace(optimum=None) for curve in drawn]
    for curve in drawn:
        if curve.expected:
            expected = curve.expected._replace(optimum=curve.optimum)
            _draw(ax, expected, marker="", lw=9, alpha=0.3)
        if curve.runs:
            _draw(ax, curve)
        else:
            _draw(ax, curve, ls="--", lw=1.5, mfc="white")
    style.gap_axis(ax)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.set_title(title)
    if drawn[0].optimum is None:
        ax.set_ylabel("objective F")


def _draw(ax: Axes, curve: Curve, **line: Any) -> None:
    if len(curve.passes) < FEW_POINTS:
        line["markevery"] = None
    style.draw_curve(ax, curve.solver, curve.passes, curve.heights, named(curve), **line)


def times(ratio: float) -> str:
    """Two digits: 1.5 times, 23 times, 4,100 times."""
    return f"{float(f'{ratio:.2g}'):,.12g} times"


def versus(a: Curve | None, b: Curve | None, lead: str = "") -> str:
    """A sentence on where the line of `a` ends beside that of `b`, whichever way that turns out."""
    if not a or not b:
        return ""
    first, second = named(a), named(b)
    low, high = sorted([end_of(a), end_of(b)])
    if lost := [named(curve) for curve in (a, b) if has_diverged(curve)]:
        text = f"{' and '.join(lost)} diverged"
    elif a.optimum is None:
        text = f"{first} ends at F = {end_text(a)}, and {second} at {end_text(b)}"
    elif high <= style.GAP_FLOOR:
        text = f"{first} and {second} both reach F*"
    elif end_of(a) <= style.GAP_FLOOR:
        text = f"{first} ends at F*, while {second} has a gap of {end_text(b)}"
    elif end_of(b) <= style.GAP_FLOOR:
        text = f"{first} ends with a gap of {end_text(a)}, while {second} reaches F*"
    elif high / low < LEVEL:
        text = f"{first} ends about level with {second}"
    else:
        side = "closer to" if end_of(a) == low else "further from"
        text = f"{first} ends {times(high / low)} {side} F* than {second}"
    return sentence(lead + text)


def versus_each(a: Curve, others: Iterable[Curve | None]) -> list[str]:
    """`versus` for several, naming `a` only once."""
    texts = [versus(a, b) for b in others if b]
    name = sentence(named(a)).removesuffix(".")
    return texts[:1] + [text.replace(f"{name} ends", "It ends") for text in texts[1:]]


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
