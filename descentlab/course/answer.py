"""What a question returns, and the drawing and wording that all questions share."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from descentlab.racing.curve import Curve
from descentlab.show import style


class Answer(NamedTuple):
    own: Curve  # the method that the question is about
    figure: Figure
    sentences: list[str]  # an empty one is left out


def draw_gaps(ax: Axes, curves: Iterable[Curve | None], title: str = "Convergence") -> None:
    """Gap against passes. In a starter folder, the student's curve lies over the expected one."""
    drawn = [curve for curve in curves if curve]
    if any(curve.optimum is None for curve in drawn):  # gaps and objectives cannot share an axis
        drawn = [curve._replace(optimum=None) for curve in drawn]
    for curve in drawn:
        label = curve.name if curve.runs else f"{curve.name}: expected"
        if expected := curve.expected:
            pale: Any = {"marker": "", "lw": 9, "alpha": 0.3}
            label, name = f"{label}: yours", f"{curve.name}: expected"
            style.draw_curve(ax, curve.solver, expected.passes, expected.heights, name, **pale)
        alone: Any = {"markevery": None} if len(curve.passes) < 6 else {}
        style.draw_curve(ax, curve.solver, curve.passes, curve.heights, label, **alone)
    style.gap_axis(ax)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    seeds = max(len(curve.objectives) for curve in drawn)
    ax.set_title(title + f" (median and range of {seeds} seeds)" * (seeds > 1))
    if drawn[0].optimum is None:
        ax.set_ylabel("objective F")


def times(ratio: float) -> str:
    """Two digits: 1.5 times, 23 times, 4,100 times."""
    return f"{float(f'{ratio:.2g}'):,.12g} times"


def versus(a: Curve | None, b: Curve | None, lead: str = "") -> str:
    """A sentence on where `a` ends beside `b`, whichever way that turns out."""
    if not a or not b:
        return ""
    if lost := [curve.name for curve in (a, b) if not math.isfinite(curve.f)]:
        text = f"{' and '.join(lost)} diverged"
    elif a.optimum is None:
        text = f"{a.name} ends at F = {a.f:.6g}, and {b.name} at {b.f:.6g}"
    elif max(a.gap, b.gap) <= style.GAP_FLOOR:
        text = f"{a.name} and {b.name} both reach F*"
    elif a.gap <= style.GAP_FLOOR:
        text = f"{a.name} ends at F*, while {b.name} has a gap of {b.gap_text}"
    elif b.gap <= style.GAP_FLOOR:
        text = f"{a.name} ends with a gap of {a.gap_text}, while {b.name} reaches F*"
    elif max(a.gap / b.gap, b.gap / a.gap) < 1.15:
        text = f"{a.name} ends about level with {b.name}"
    else:
        side = "closer to" if a.gap < b.gap else "further from"
        ratio = times(max(a.gap / b.gap, b.gap / a.gap))
        text = f"{a.name} ends {ratio} {side} F* than {b.name}"
    return sentence(lead + text)


def versus_each(a: Curve, others: Iterable[Curve | None]) -> list[str]:
    """`versus` for several, naming `a` only once."""
    texts = [versus(a, b) for b in others if b]
    name = sentence(a.name).removesuffix(".")
    return texts[:1] + [text.replace(f"{name} ends", "It ends") for text in texts[1:]]


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
