"""One look for every figure. Nothing here touches pyplot, so no display is needed."""

import io
import math
import re
import textwrap
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.text import Annotation
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from descentcore.arrays import Array

GAP_FLOOR = 1e-10  # F* is certified this far, so smaller gaps mean nothing
HEADROOM = 30  # a curve that rises this many times above the start leaves the panel
MARGIN = 0.1  # below the lowest curve, as a share of the height: room for a band or a note
SUBTITLE_WIDTH = 112  # characters that fit across a figure

SETTINGS: Any = {
    "font.size": 13,
    "axes.titlesize": 14,
    "axes.titley": 1.0,  # searching for a free place would measure every tick label again
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#E8E8E8",
    "lines.linewidth": 2.2,
    "lines.markersize": 8,
    "lines.markeredgewidth": 1.3,
    "legend.frameon": False,
    "legend.fontsize": 12.5,
    "figure.titlesize": 17,
    "figure.titleweight": "bold",
    "figure.constrained_layout.h_pad": 0.08,
    "figure.constrained_layout.w_pad": 0.08,
    "pdf.fonttype": 42,
    "svg.hashsalt": "descentlab",  # the same figure gives the same file
}


def styled() -> Any:
    """`with styled():` draw and save. The caller's own matplotlib settings come back afterwards."""
    return matplotlib.rc_context(SETTINGS)


def plain(text: str) -> str:
    """Text that matplotlib must not read as a formula."""
    return text.replace("$", r"\$")


def new_figure(title: str, panels: int | list[list[str]], **options: Any) -> tuple[Figure, list]:
    """A slide-shaped figure and its axes: a row of `panels`, or a `subplot_mosaic` layout."""
    layout: Any = [list(map(str, range(panels)))] if isinstance(panels, int) else panels
    figure = Figure(figsize=(12.8, 4.8 + 1.2 * len(layout)), dpi=125, layout="constrained")
    figure.suptitle(plain(title))
    return figure, list(figure.subplot_mosaic(layout, **options).values())


def look(solver: Any) -> dict[str, Any]:
    return {"color": solver.colour, "marker": solver.marker}


def draw_curve(ax: Axes, solver: Any, x: Any, values: Any, label: str, **line: Any) -> None:
    """`values` is seeds x points, or one curve: draw the median, and a band over all seeds."""
    values = np.atleast_2d(values)
    stagger = 0.02 + 0.023 * (len(ax.lines) % 7)  # so that markers on equal curves both show
    line = {**look(solver), "markevery": (stagger, 0.16), **line}
    ax.plot(x, np.median(values, axis=0), label=label, **line)
    if len(values) > 1:
        ax.fill_between(x, values.min(0), values.max(0), color=line["color"], alpha=0.18, lw=0)


def relative_gap(objectives: Any, optimum: float) -> Array:
    """(F - F*)/F* within what a log axis can draw."""
    gaps = (np.asarray(objectives, dtype=float) - optimum) / optimum
    return np.clip(np.nan_to_num(gaps, nan=1e30), GAP_FLOOR, 1e30)


def log_axis(ax: Axes, which: str = "y") -> None:
    """A log scale with plain-text ticks, which draw several times faster than formulas."""
    ax.set(**{f"{which}scale": "log"})
    axis = getattr(ax, f"{which}axis")
    low, high = sorted(axis.get_view_interval())
    subs = (1,) if high > 40 * low else (1, 2, 5) if high > 6 * low else range(1, 10)
    axis.set_major_locator(LogLocator(subs=subs, numticks=8))
    is_short = (low > 0.002 and high < 9000) or high < 4 * low
    axis.set_major_formatter(FuncFormatter(_decimal if is_short else _power))
    axis.set_minor_locator(NullLocator())


def _decimal(value: float, _: Any) -> str:
    return f"{value:g}"


def _power(value: float, _: Any) -> str:
    lead, power = f"{value:.0e}".split("e")
    raised = str(int(power)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return f"{lead}×10".removeprefix("1×") + raised


def gap_axis(ax: Axes, xlabel: str = "passes", floor: float = GAP_FLOOR) -> None:
    """Finish a panel of gap curves. It ends a little above their start, whatever diverges."""
    curves = [np.asarray(line.get_ydata()) for line in ax.lines]
    start, low = max(c[0] for c in curves), min(c.min() for c in curves)
    high = max(min(max(c.max() for c in curves), HEADROOM * start), low)
    margin = max((high / low) ** MARGIN, 1.3)
    ax.set(xlabel=xlabel, ylabel="relative gap  (F − F*) / F*", yscale="log")
    ax.set_ylim(low / margin, high * min(margin, 2))
    if low == floor:  # or a curve that runs along it would seem to have stalled
        ax.axhspan(low / margin, low, color="#EEEEEE", zorder=0)
        ax.text(0.02, 0.005, "F* is certified to here", transform=ax.transAxes, size=9, va="bottom")
    log_axis(ax)
    for line, curve in zip(ax.lines, curves, strict=True):
        if curve[-1] > ax.get_ylim()[1] and not str(line.get_label()).startswith("_"):
            line.set_label(f"{line.get_label()} (off the scale)")


def subscripts(text: str) -> str:
    """Our own prose, with L_c and its like set as formulas."""
    return re.sub(r"\bL_([cfj])\b", r"$L_\1$", text)


def subtitle(figure: Figure, text: str) -> None:
    """Put the figure's point, in a sentence, under its title."""
    lines = textwrap.wrap(plain(text), SUBTITLE_WIDTH)
    title = figure.texts[0]
    title.set_text(title.get_text() + "\n" * len(lines))  # the layout makes room only for a title
    words = Annotation(subscripts("\n".join(lines)), (0.5, 0), xycoords=title, size=14)
    words.set(ha="center", va="bottom", color="#004488", in_layout=False)
    figure.add_artist(words)


def legend(figure: Figure, note: str = "") -> None:
    """One legend for all panels, below them, where it can hide no curve."""
    entries: dict[str, Any] = {}
    for ax in figure.axes:
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            entries.setdefault(subscripts(label), handle)
    if not entries:
        return
    widths = sorted((len(label) + 8 for label in entries), reverse=True)  # in characters
    columns = max(1, int(np.searchsorted(np.cumsum(widths), 10 * figure.get_figwidth())))
    columns = math.ceil(len(entries) / math.ceil(len(entries) / columns))  # evenly filled
    box = figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)
    box.set_title(note, FontProperties(size=11, style="italic"))


def render(figure: Figure, format: str = "png", mark: str = "descentlab") -> bytes:
    """The figure as a file's contents, with the mark of its input and no date in it."""
    metadata: Any = {
        "png": {"Software": mark},
        "pdf": {"Creator": mark, "CreationDate": None},
        "svg": {"Creator": mark, "Date": None},
    }
    with styled(), io.BytesIO() as file:
        if format == "png":  # a fifth faster: savefig draws twice, and compresses harder
            light = {"compress_level": 3}
            FigureCanvasAgg(figure).print_png(file, metadata=metadata[format], pil_kwargs=light)
        else:
            figure.savefig(file, format=format, metadata=metadata[format])
        return file.getvalue()
