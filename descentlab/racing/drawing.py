"""The figure of a race, a sweep or an overlay."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from descentcore.arrays import Array
from descentlab.racing.curve import Curve
from descentlab.racing.sweep import describe, differences, value_text
from descentlab.show import style

SPARE_LOOKS = [("#CC3311", "+"), ("#0077BB", "4"), ("#225555", "|"), ("#AA4499", "2")]
SPARE_LOOKS += [("#663333", "1"), ("#999933", "3")]  # for solvers that have none
DASHES = ("-", "--", ":", "-.")  # tell apart what a shade cannot: a second setting, or files
TINT = 0.42  # a sweep's ends are this far towards white and black; paler is lost on a projector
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
    swept: str  # which of those its shade shows
    family: tuple  # the same for the lines that differ only in that
    level: float | None  # from 0 for the lightest to 1; None if it has no family
    plain: dict[str, Any]  # its family's look

    @property
    def look(self) -> dict[str, Any]:
        return {**self.plain, "color": _shade(self.plain["color"], self.level)}

    @property
    def failure(self) -> str:
        status = self.curve.runs[0].status.partition(":")[0]
        return status if status in ("diverged", "failed") else ""


def draw(title: str, curves: dict[str, Curve], xs: list[str], error_name: str | None) -> Figure:
    """A panel for each of `xs`, and one for the validation error if that has a name."""
    lines = _lines(curves)
    y = "objective" if any(curve.optimum is None for curve in curves.values()) else "gap"
    parts = _grouped(lines, lambda line: "others" if line.level is None else line.curve.method)
    is_crowded = len(lines) > CROWDED and len(parts) > 1
    panels = [(lines, x, "") for x in xs]
    if is_crowded:
        panels, error_name = [(part, xs[0], method) for method, part in parts.items()], None
    sweeps = [group for group in _grouped(lines, lambda x: x.family).values() if _is_long(group)]

    count = len(panels) + bool(error_name) + bool(sweeps)
    rows = 1 if count <= 3 else max(2, math.ceil(count / 4))
    cells = np.arange(rows * math.ceil(count / rows)).reshape(rows, -1)
    layout = cells.clip(max=count - 1).astype(str).tolist()  # the last panel takes what is left
    figure, axes = style.new_figure(title, layout)
    crossed: set[str] = set()
    for index, (ax, (group, x, heading)) in enumerate(zip(axes, panels, strict=False)):
        _draw_lines(ax, group, x, y)
        style.gap_axis(ax, x, floor=min(line.curve.floor for line in group))
        crossed |= _cross_out(ax, group)
        ax.set_title(style.plain(heading))
        if index not in cells[:, 0]:
            ax.set_ylabel("")
        elif y == "objective":
            ax.set_ylabel(y)
    if error_name:
        _draw_errors(axes[len(panels)], lines, xs[0], error_name)
    keys = dict(_key(line, is_crowded) for line in lines)
    if crossed:
        keys[", or ".join(sorted(crossed))] = {"color": "k", **CROSS}
    if sweeps:
        _draw_ends(axes[-1], sweeps, y, top=max(ax.get_ylim()[1] for ax in axes[: len(panels)]))
        keys["best"] = {"color": "k", **RING, "ms": 14}
    _legend(figure, keys)
    return figure


def _grouped(lines: list[Line], key: Callable[[Line], Any]) -> dict[Any, list[Line]]:
    groups = defaultdict(list)
    for line in lines:
        groups[key(line)].append(line)
    return groups


def _lines(curves: dict[str, Curve]) -> list[Line]:
    """A method's curves share its hue, shaded by whatever has the most values among them."""
    described = list(zip(curves.items(), differences([*curves.values()]), strict=True))
    unknown = list(dict.fromkeys(c.method for c in curves.values() if not c.solver.colour))
    dashed: dict[str, dict] = defaultdict(dict)
    lines = []
    for (label, curve), values in described:
        kin = [others for (_, other), others in described if other.method == curve.method]
        choices = {name: list(dict.fromkeys(k.get(name) for k in kin)) for k in kin for name in k}
        swept = max(reversed(choices), key=lambda name: len(choices[name]), default="")
        steps = choices.get(swept, [])
        level = steps.index(values.get(swept)) / (len(steps) - 1) if len(steps) > 1 else None
        family = curve.method, describe({k: v for k, v in values.items() if k != swept})
        hue, marker = curve.solver.colour, curve.solver.marker
        if not hue:
            hue, marker = SPARE_LOOKS[unknown.index(curve.method) % len(SPARE_LOOKS)]
        turn = dashed[hue].setdefault((family, values.get("file")), len(dashed[hue]))
        plain = {"color": hue, "marker": marker, "ls": DASHES[turn % len(DASHES)]}
        lines.append(Line(label, curve, values, swept, family, level, plain))
    return lines


def _shade(colour: str, level: float | None) -> Any:
    if level is None:
        return colour
    middle = np.maximum(to_rgb(colour), 0.2)  # black would have no darker shade
    shades = [middle + TINT * (1 - middle), middle, (1 - TINT) * middle]
    return LinearSegmentedColormap.from_list("", shades)(level)


def _heights(curve: Curve, y: str) -> Array:
    # On separable data the objective falls for ever.
    least = {"gap": curve.floor, "objective": 1e-6 * curve.objectives[0, 0] or 1, "valid_error": 0}
    return curve.across(y).clip(least[y], HIGHEST)


def _draw_lines(ax: Axes, lines: list[Line], x: str, y: str) -> None:
    places = [np.median(line.curve.across(x), axis=0) for line in lines]
    lasting = zip(places, lines, strict=True)
    ends = [at[-1] for at, line in lasting if not line.failure and at[-1] > 0]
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
        ax.locator_params("x", steps=[1, 2, 5, 10], integer=x == "passes")


def _draw_errors(ax: Axes, lines: list[Line], x: str, name: str) -> None:
    """The differences that matter are among the final errors, far below the start's."""
    _draw_lines(ax, lines, x, "valid_error")
    errors = [line.curve.runs[0].valid_error for line in lines]
    low, start = min(map(np.nanmin, errors)), errors[0][0]
    high = min(max(start, low), max(2.5 * np.median([e[-1] for e in errors]), 0.1 * start))
    margin = 0.05 * (high - low) or 0.01
    ax.set(ylabel=name, ylim=(low - margin, high + margin))


def _cross_out(ax: Axes, lines: list[Line]) -> set[str]:
    """A cross on the top edge, where a run leaves the panel for good. Returns the reasons.

    A logistic loss has a bounded slope, so a step far too long may never count as diverged.
    """
    top, reasons = ax.get_ylim()[1], set()
    for drawn, line in zip(list(ax.lines), lines, strict=True):
        x, y = np.asarray(drawn.get_data())
        if line.failure == "diverged" or y[-1] > top:
            leaves = np.argmax(y > top) if y.max() > top else -1
            ax.plot(x[leaves], top, color=line.look["color"], **CROSS)
            reasons.add("diverged" if line.failure == "diverged" else "off the scale")
    return reasons


def _is_long(family: list[Line]) -> bool:
    values = [line.values.get(line.swept) for line in family if line.swept != "seed"]
    return len(values) >= LONG_SWEEP and all(isinstance(value, int | float) for value in values)


def _draw_ends(ax: Axes, families: list[list[Line]], y: str, top: float) -> None:
    """Where each run ended, against its value. A ring marks each family's best."""
    name = families[0][0].swept
    families = [sorted(f, key=lambda x: x.values[name]) for f in families if f[0].swept == name]
    ticks = sorted({line.values[name] for family in families for line in family})
    for family in families:
        places = np.array([ticks.index(line.values[name]) for line in family])
        ends = np.array([np.median(_heights(line.curve, y)[:, -1]) for line in family])
        lost, colour = np.array([bool(x.failure) for x in family]), family[0].plain["color"]
        ax.plot(places, np.where(lost, np.nan, ends), **family[0].plain)
        ax.plot(places[lost], np.full(lost.sum(), top), color=colour, **CROSS)
        if not lost.all():  # of those that reach F*, the soonest
            best = np.lexsort((np.array([x.curve.passes[-1] for x in family]), ends, lost))[0]
            ax.plot(places[best], ends[best], color=colour, **RING)
    named = slice(None, None, math.ceil(len(ticks) / CROWDED))
    texts = [value_text(float(f"{value:.3g}")) for value in ticks[named]]
    ax.set_xticks(range(len(ticks))[named], texts, rotation=45 if len(ticks) > 6 else 0)
    ax.set(xlabel=_typeset(name), title=f"final {y}", yscale="log")
    style.log_axis(ax)


def _key(line: Line, is_crowded: bool) -> tuple[str, dict[str, Any]]:
    """Its entry in the legend. Where the panels name the methods, only the shades need names."""
    if is_crowded and line.level is not None:
        return describe(line.values), {"color": _shade("grey", line.level), "ls": line.plain["ls"]}
    return f"{line.label} ({line.failure})" if line.failure else line.label, line.look


def _legend(figure: Figure, keys: dict[str, Any]) -> None:
    """Below the panels, where it hides no curve."""
    widest = max(map(len, keys)) + 9  # characters, with the line and the gap
    rows = math.ceil(len(keys) / max(1, int(9.5 * figure.get_figwidth() / widest)))
    figure.set_figheight(figure.get_figheight() + 0.28 * max(0, rows - 2))
    handles = [Line2D([], [], **look) for look in keys.values()]
    blanks = [""] * len(keys)  # older matplotlib drops a name that starts with an underscore
    columns = math.ceil(len(keys) / rows)
    legend = figure.legend(
        handles, blanks, loc="outside lower center", ncols=columns, handlelength=3
    )
    for text, label in zip(legend.get_texts(), keys, strict=True):
        text.set_text(_typeset(label))


def _typeset(label: str) -> str:
    return style.plain(label.replace("lammy", "λ"))
