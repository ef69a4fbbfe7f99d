"""The figure of a race, a sweep or an overlay."""

import math
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from descentcore.arrays import Array
from descentlab.racing.curve import Curve
from descentlab.racing.sweep import describe, differences
from descentlab.show import style

SPARE_LOOKS = [("#CC3311", "+"), ("#0077BB", "4"), ("#225555", "|"), ("#AA4499", "2")]
SPARE_LOOKS += [("#663333", "1"), ("#999933", "3")]  # for solvers that have none
DASHES = ("-", "--", ":", "-.")  # tell apart what shares a hue and is no sweep
TINT = 0.5  # a sweep's ends are this far towards white and black; paler is lost on a projector
CROWDED = 12  # curves; a sweep with more has a panel for each method
LONG_SWEEP = 5  # values; from here on a panel shows the final gap against the value
UNEVEN = 10  # runs whose lengths differ by more than this factor need a log axis
HIGHEST = 1e30  # a log axis cannot draw infinity
ON_EDGE: Any = {"clip_on": False, "in_layout": False}
CROSS: Any = {"marker": "X", "ms": 13, "mec": "white", "ls": "", "zorder": 5, **ON_EDGE}
RING: Any = {"marker": "o", "ms": 20, "mfc": "none", "mew": 2, "ls": "", **ON_EDGE}


class Line(NamedTuple):
    label: str
    curve: Curve
    values: dict[str, Any]  # how it differs from the others
    hue: str
    look: dict[str, Any]

    @property
    def status(self) -> str:
        return self.curve.runs[0].status.partition(":")[0]


def draw(title: str, curves: dict[str, Curve], xs: list[str], error_name: str | None) -> Figure:
    """A panel for each of `xs`, and one for the validation error if that has a name."""
    lines = _lines(curves)
    y = "objective" if any(curve.optimum is None for curve in curves.values()) else "gap"
    methods = _grouped(lines, lambda line: line.curve.method)
    swept = {method: group for method, group in methods.items() if len(group) > 1}
    is_crowded = len(lines) > CROWDED and len(swept) > 1
    if is_crowded:
        others = [line for line in lines if line.curve.method not in swept]
        panels = [(group, xs[0], y, method) for method, group in swept.items()]
        if others:
            panels.append((others, xs[0], y, "the others"))
    else:
        panels = [(lines, x, y, "") for x in xs]
        if error_name:
            panels.append((lines, xs[0], "valid_error", ""))

    setting = _long_sweep(lines)
    count = len(panels) + bool(setting)
    rows = 1 if count <= 3 else max(2, math.ceil(count / 4))
    columns = math.ceil(count / rows)
    cells = [str(min(cell, count - 1)) for cell in range(rows * columns)]  # the last one stretches
    figure, axes = style.new_figure(title, np.reshape(cells, (rows, columns)).tolist())
    for ax, (group, x, measure, heading) in zip(axes, panels, strict=False):
        _draw_lines(ax, group, x, measure)
        ax.set_title(style.plain(heading))
        if measure == "valid_error":
            _limit_errors(ax, lines, str(error_name))
        else:
            style.gap_axis(ax, x, floor=min(line.curve.floor for line in lines))
    gap_axes = [ax for ax, panel in zip(axes, panels, strict=False) if panel[2] == y]
    limits = [limit for ax in gap_axes for limit in ax.get_ylim()]
    for index, ax in enumerate(gap_axes + axes[len(panels) :]):
        ax.set_ylim(min(limits), max(limits))
        style.log_axis(ax)
        if index % columns or y == "objective":
            ax.set_ylabel("" if index % columns else y)
    for ax, (group, *_) in zip(gap_axes, panels, strict=False):
        _cross_out(ax, group)
    keys = _draw_ends(axes[-1], lines, setting, y) if setting else {}
    _legend(figure, _key_by_value(swept, others) if is_crowded else _key_by_line(lines), keys)
    return figure


def _grouped(lines: list[Line], key: Any) -> dict[Any, list[Line]]:
    groups = defaultdict(list)
    for line in lines:
        groups[key(line)].append(line)
    return groups


def _lines(curves: dict[str, Curve]) -> list[Line]:
    """A method's curves share its hue, from light to dark."""
    methods = [curve.method for curve in curves.values()]
    unknown = list(dict.fromkeys(c.method for c in curves.values() if not c.solver.colour))
    lines: list[Line] = []
    sharing: dict[str, dict] = defaultdict(dict)
    for (label, curve), values in zip(curves.items(), differences([*curves.values()]), strict=True):
        hue, marker = curve.solver.colour, curve.solver.marker
        if not hue:
            hue, marker = SPARE_LOOKS[unknown.index(curve.method) % len(SPARE_LOOKS)]
        turn = sharing[hue].setdefault((curve.method, curve.about.get("file")), len(sharing[hue]))
        rank, size = methods[: len(lines)].count(curve.method), methods.count(curve.method)
        look = {"color": _shade(hue, rank, size), "marker": marker, "ls": DASHES[turn % 4]}
        lines.append(Line(label, curve, values, hue, look))
    return lines


def _shade(colour: str, rank: int, size: int) -> Any:
    if size == 1:
        return colour
    middle = np.maximum(to_rgb(colour), 0.2)  # black would have no darker shade
    shades = [middle + TINT * (1 - middle), middle, (1 - TINT) * middle]
    return LinearSegmentedColormap.from_list("", shades)(rank / (size - 1))


def _heights(curve: Curve, y: str) -> Array:
    # On separable data the objective falls for ever.
    least = {"gap": curve.floor, "objective": 1e-6 * curve.objectives[0, 0] or 1, "valid_error": 0}
    return curve.across(y).clip(least[y], HIGHEST)


def _draw_lines(ax: Axes, lines: list[Line], x: str, y: str) -> None:
    places = [np.median(line.curve.across(x), axis=0) for line in lines]
    lasting = zip(places, lines, strict=True)
    ends = [at[-1] for at, line in lasting if line.status != "diverged" and at[-1] > 0]
    is_log = bool(ends) and max(ends) > UNEVEN * min(ends)
    first = min((at[1] for at in places if len(at) > 1 and at[1] > 0), default=1) if is_log else 0
    for at, line in zip(places, lines, strict=True):
        look = {"markersize": 6, "lw": 1.8, **line.look}
        if len(at) < 6:
            look["markevery"] = 1
        at = np.maximum(at, first / 2)  # a log axis has no zero
        style.draw_curve(ax, line.curve.solver, at, _heights(line.curve, y), "", **look)
    ax.set_xlabel(x)
    if is_log:
        ax.set_xlim(0.8 * first, 1.25 * max(at[-1] for at in places))
        style.log_axis(ax, "x")
    else:
        ax.locator_params("x", nbins=5, steps=[1, 2, 5, 10], integer=x == "passes")


def _limit_errors(ax: Axes, lines: list[Line], name: str) -> None:
    """The differences that matter are among the final errors, far below the start's."""
    errors = [line.curve.runs[0].valid_error for line in lines]
    low, start = min(map(np.nanmin, errors)), errors[0][0]
    high = min(max(start, low), max(2.5 * np.median([e[-1] for e in errors]), 0.1 * start))
    margin = 0.05 * (high - low) or 0.01
    ax.set(ylabel=name, ylim=(low - margin, high + margin))


def _cross_out(ax: Axes, lines: list[Line]) -> None:
    """A cross on the top edge, where a diverging run leaves the panel."""
    top = ax.get_ylim()[1]
    for drawn, line in zip(list(ax.lines), lines, strict=True):
        if line.status == "diverged":
            x, y = np.asarray(drawn.get_data())
            leaves = np.argmax(y > top) if y.max() > top else -1
            ax.plot(x[leaves], top, color=line.look["color"], **CROSS)


def _long_sweep(lines: list[Line]) -> str | None:
    """The numerical setting with the most values, if it has enough for a panel."""
    values = defaultdict(set)
    for line in lines:
        for name, value in line.values.items():
            if not isinstance(value, str) and name != "seed":
                values[name].add(value)
    longest = max(values, key=lambda name: len(values[name]), default=None)
    return longest if longest and len(values[longest]) >= LONG_SWEEP else None


def _draw_ends(ax: Axes, lines: list[Line], setting: str, y: str) -> dict[str, Any]:
    """Where each run ended against its value, the best of each method ringed. Returns its keys."""
    lines = [line for line in lines if setting in line.values]
    ticks = sorted({line.values[setting] for line in lines})
    top, keys = ax.get_ylim()[1], {}
    alike = _grouped(lines, lambda line: describe({**line.values, setting: line.curve.method}))
    for group in alike.values():
        group.sort(key=lambda line: line.values[setting])
        places = np.array([ticks.index(line.values[setting]) for line in group])
        ends = np.array([np.median(_heights(line.curve, y)[:, -1]) for line in group])
        lost = np.array([line.status in ("diverged", "failed") for line in group])
        look = {**group[0].look, "color": group[0].hue}
        ax.plot(places, np.where(lost, np.nan, np.minimum(ends, top)), **ON_EDGE, **look)
        ax.plot(places[lost], np.full(lost.sum(), top), color=look["color"], **CROSS)
        if lost.any():
            keys["diverged"] = {"color": "k", **CROSS}
        if not lost.all():  # of those that reach F*, the soonest
            best = np.lexsort([[line.curve.passes[-1] for line in group], ends, lost])[0]
            ax.plot(places[best], min(ends[best], top), color=look["color"], **RING)
            keys["best"] = {"color": "k", **RING, "ms": 14}
    named = slice(None, None, math.ceil(len(ticks) / CROWDED))
    texts = [f"{value:.3g}" for value in ticks[named]]
    ax.set_xticks(range(len(ticks))[named], texts, rotation=45 if len(ticks) > 6 else 0)
    ax.set(xlabel=_typeset(setting), title=f"final {y}")
    return keys


def _key_by_line(lines: list[Line]) -> dict[str, Any]:
    return {
        f"{line.label} ({line.status})" if line.status in ("diverged", "failed") else line.label: (
            line.look
        )
        for line in lines
    }


def _key_by_value(swept: dict[str, list[Line]], others: list[Line]) -> dict[str, Any]:
    """Where the panels name the methods, the key need only name the shades, if all have the same."""
    first, *rest = ([describe(line.values) for line in group] for group in swept.values())
    lines = [line for group in swept.values() for line in group]
    if any(labels != first for labels in rest):
        return _key_by_line(lines + others)
    keys = {label: {"color": _shade("grey", i, len(first))} for i, label in enumerate(first)}
    if any(line.status == "diverged" for line in lines):
        keys["diverged"] = {"color": "k", **CROSS}
    return keys | _key_by_line(others)


def _legend(figure: Figure, keys: dict[str, Any], more: dict[str, Any]) -> None:
    """Below the panels, where it hides no curve."""
    keys = keys | more
    widest = max(map(len, keys)) + 7  # characters, with the line and the gap
    rows = math.ceil(len(keys) / max(1, int(9.5 * figure.get_figwidth() / widest)))
    figure.set_figheight(figure.get_figheight() + 0.28 * max(0, rows - 2))
    handles = [Line2D([], [], **look) for look in keys.values()]
    blanks = [""] * len(keys)  # older matplotlib drops a name that starts with an underscore
    columns = math.ceil(len(keys) / rows)
    legend = figure.legend(handles, blanks, loc="outside lower center", ncols=columns)
    for text, label in zip(legend.get_texts(), keys, strict=True):
        text.set_text(_typeset(label))


def _typeset(label: str) -> str:
    return style.plain(label.replace("lammy", "λ"))
