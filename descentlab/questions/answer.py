"""What a question returns, and the drawing and wording that all questions share."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from descentcore.arrays import Array
from descentcore.checks import InputError
from descentcore.driver import Result
from descentlab.report import style
from descentlab.report.table import format_gap

NAMES = {
    "gd": "gradient descent with 1/L_f",
    "cd-lc": "uniform sampling with 1/L_c",
    "cd-lipschitz": "Lipschitz sampling with 1/L_j",
    "cd-uniform": "uniform sampling with 1/L_j",
    "cd-cyclic": "cyclic order",
    "cd-greedy": "greedy order",
    "cd-greedy-free": "greedy, if choosing were free",
    "findMin": "L2 by findMin",
    "proxGrad": "L1 by proxGradL1",
    "proxGrad-group": "group L1 by proxGradGL1",
    "sgd": "SGD with c/√t",
    "sgd-theory": "SGD with n/(λt)",
    "sgd-constant": "SGD with a constant step",
    "sgd-average": "second-half averaging",
    "sgd-average-all": "averaging from the start",
    "adagrad": "AdaGrad",
    "sag": "SAG",
    "steepest-2": "descent in the 2-norm",
    "steepest-1": "descent in the 1-norm",
    "steepest-inf": "descent in the ∞-norm",
}


class Unsuited(InputError):
    """The data is sound, but not for this question. The message follows its number."""


class Curve(NamedTuple):
    """A method's runs. Figures show every seed; numbers and sentences are about the first."""

    key: str
    passes: Array
    objectives: Array  # seeds x points; infinite once a run has diverged
    w: Any
    seconds: float | None
    optimum: float | None = None
    expected: Any = None  # in a starter folder, the Curve that this one should match

    @staticmethod
    def of(key: str, runs: list[Result]) -> "Curve":
        passes = np.unique(np.concatenate([[*run.trace.passes, run.passes] for run in runs]))
        objectives = np.full((len(runs), len(passes)), np.inf)
        for row, run in zip(objectives, runs, strict=True):
            row[: len(run.trace.f)] = run.trace.f
        return Curve(key, passes, objectives, runs[0].w, runs[0].trace.seconds[-1])

    @property
    def method(self) -> str:
        return self.key.partition("@")[0]

    @property
    def name(self) -> str:
        return NAMES[self.method]

    @property
    def f(self) -> float:
        return float(self.objectives[0, -1])

    @property
    def heights(self) -> Array:
        """What is drawn: relative gaps, or with no F* the objectives."""
        if self.optimum is None:
            return np.clip(self.objectives, 1e-300, 1e300)
        return style.relative_gap(self.objectives, self.optimum)

    @property
    def gap(self) -> float:
        return float(self.heights[0, -1])

    @property
    def gap_text(self) -> str:
        if not math.isfinite(self.f):
            return "diverged"
        return "" if self.optimum is None else format_gap((self.f - self.optimum) / self.optimum)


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
        label = curve.name + (" (a full gradient per update)" * (curve.method == "cd-greedy"))
        if expected := curve.expected:
            pale: Any = {"marker": "", "lw": 9, "alpha": 0.3}
            label, name = f"{label}: yours", f"{curve.name}: expected"
            style.draw_curve(ax, curve.method, expected.passes, expected.heights, name, **pale)
        alone: Any = {"markevery": None} if len(curve.passes) < 6 else {}
        style.draw_curve(ax, curve.method, curve.passes, curve.heights, label, **alone)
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
