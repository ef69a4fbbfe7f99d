"""The result of `compare`, as a table, a figure, a CSV file or JSON."""

import csv
import math
from base64 import b64encode
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from descentlab.racing.race import Race, Run
from descentlab.show import style
from descentlab.show.table import format_gap, format_table
from descentmodels.solvers import SOLVERS

TARGETS = (1e-2, 1e-4, 1e-6)
COLUMNS = ("passes", "seconds", "objective", "gap", "valid_error")


class Comparison:
    """`curves` maps each solver, best first, to a Run per seed. Printing it gives the table."""

    def __init__(
        self,
        title: str,
        curves: dict[str, list[Run]],
        race: Race,
        error_name: str | None,
        notes: list[str],
    ) -> None:
        self.title, self.notes, self._race, self._error_name = title, notes, race, error_name
        self.optimum = None if math.isnan(race.optimum) else race.optimum
        self.curves = dict(sorted(curves.items(), key=lambda item: self._rank(item[1][0])))
        with style.styled():
            self.figure = self._draw(
                [name for name in curves if not (name in SOLVERS and SOLVERS[name].colour)]
            )

    def __iter__(self) -> Iterator[Any]:
        return iter((self.curves, self.figure))

    def _times(self, run: Run) -> list[tuple[float, float] | None]:
        return [run.reached(gap) if gap >= self._race.floor else None for gap in TARGETS]

    def _rank(self, run: Run) -> tuple[float, ...]:
        """By time to the smallest target, then the next; by objective if it reached none."""
        seconds = [hit[1] if hit else math.inf for hit in reversed(self._times(run))]
        return *seconds, run.objective[-1]

    def __repr__(self) -> str:
        rows, notes = [], list(self.notes)
        for name, (run, *_) in self.curves.items():
            status, _colon, why = run.status.partition(": ")
            notes += [f"{name} failed with {why}"] * bool(why)
            row = {"solver": name}
            if self.optimum is None:
                row["objective"] = f"{run.objective[-1]:.6g}"
                row["passes, seconds"] = _cost(run.passes[-1], run.seconds[-1])
            else:
                for gap, hit in zip(TARGETS, self._times(run), strict=True):
                    row[f"to 1e{math.log10(gap):.0f}"] = _cost(*hit) if hit else "-"
                row["final gap"] = format_gap(run.gap[-1], self._race.floor)
            if self._error_name:
                row[self._error_name.replace("validation", "valid")] = f"{run.valid_error[-1]:#.3g}"
            ended = f" ({run.passes[-1]:.0f} passes)" * (status == "out of time")
            rows.append(row | {"status": status + ended})
        table = format_table(list(rows[0]), [list(row.values()) for row in rows])
        key = "" if self.optimum is None else "\nPasses and seconds to each relative gap:"
        return f"{self.title}\n{key}\n{table}\n\n" + "\n".join(notes)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        """A notebook shows the table and the figure, with or without pyplot."""
        image = b64encode(style.render(self.figure)).decode()
        page = f'<pre>{escape(repr(self))}</pre><img src="data:image/png;base64,{image}">'
        return {"text/html": page}

    def _draw(self, own: list[str]) -> Figure:
        figure, axes = style.new_figure(self.title, 3 if self._error_name else 2)
        figure.set_figheight(5 + 0.3 * math.ceil(len(self.curves) / 4))
        height = "objective" if self.optimum is None else "gap"
        panels = [("passes", height), ("seconds", height), ("passes", "valid_error")]
        for ax, (x, y) in zip(axes, panels, strict=False):
            for name, runs in self.curves.items():
                look = own.index(name) if name in own else SOLVERS[name]
                self._draw_runs(ax, look, name, runs, x, y)
            ax.set_xlabel(x)
            spent = np.concatenate([getattr(runs[0], x)[1:] for runs in self.curves.values()])
            if spent.any():
                ax.set_xlim(0.8 * spent.min(), 1.25 * spent.max())
                style.log_axis(ax, "x")
        firsts = [runs[0] for runs in self.curves.values()]
        for ax in axes[:2]:
            self._limit(ax, [getattr(run, height) for run in firsts])
        axes[1].tick_params(labelleft=False)
        scale = "F*" if self._race.scale == self.optimum else "F(0)"
        axes[0].set_ylabel(height if self.optimum is None else f"relative gap  (F − F*) / {scale}")
        if self.optimum is None:
            axes[0].set_title("No optimum to measure from", loc="left")
        if self._error_name:
            errors = [run.valid_error for run in firsts]
            low, start = min(map(np.nanmin, errors)), errors[0][0]
            # The differences that matter are among the final errors, far below the start's.
            high = min(max(start, low), max(2.5 * np.median([e[-1] for e in errors]), 0.1 * start))
            margin = 0.05 * (high - low) or 0.01
            axes[2].set(ylabel=self._error_name, ylim=(low - margin, high + margin))
        labels = [style.plain(_label(name, runs[0])) for name, runs in self.curves.items()]
        columns = 5 if max(map(len, labels)) < 18 else 4
        blanks = [""] * len(labels)  # older matplotlib drops a name that starts with an underscore
        legend = figure.legend(axes[0].lines, blanks, loc="outside lower center", ncols=columns)
        for text, label in zip(legend.get_texts(), labels, strict=False):
            text.set_text(label)
        return figure

    def _draw_runs(self, ax: Axes, look: Any, name: str, runs: list[Run], x: str, y: str) -> None:
        """Each seed is read at the first seed's passes, and drawn at its seconds."""
        passes, first = runs[0].passes, getattr(runs[0], y)
        values = np.array([np.interp(passes, r.passes, getattr(r, y), right=np.nan) for r in runs])
        values = np.where(np.isnan(values), first, values)  # a seed that ended sooner
        least = {"gap": self._race.floor, "objective": 1e-100, "valid_error": 0}[y]
        values = values.clip(least, 1e100)
        start = int(values.shape[1] > 1)  # a log axis has no zero
        line: dict[str, Any] = {"linewidth": 1.8, "markersize": 6}
        if isinstance(look, int):  # the user's own go on top, and outnumber their colours
            line |= {"zorder": 3, "markersize": 10, "linestyle": ("-", "--", ":")[look // 3 % 3]}
        if values.shape[1] - start < 4:
            line["markevery"] = 1
        style.draw_curve(ax, look, getattr(runs[0], x)[start:], values[:, start:], name, **line)

    def _limit(self, ax: Axes, heights: list[Any]) -> None:
        """The axis ends a little above the start, whatever diverges."""
        start = max(h[0] for h in heights) or 1.0
        least = 1e-6 * start if self.optimum is None else self._race.floor
        low = max(min(map(np.min, heights)), least)
        high = max(low, min(max(map(np.max, heights)), 10 * start))
        ax.set_ylim(low / 1.5, 1.5 * high)
        style.log_axis(ax)

    def to_csv(self, path: str | Path) -> None:
        """A row for each point of each seed's curve."""
        with open(path, "w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(["solver", "seed", *COLUMNS])
            for name, runs in self.curves.items():
                text = "'" + name if name.startswith(tuple("=+-@\t\r")) else name  # no formulas
                for run in runs:
                    for point in np.column_stack([getattr(run, key) for key in COLUMNS]).tolist():
                        writer.writerow([text, run.seed, *("" if v != v else v for v in point)])

    def summary(self) -> dict[str, Any]:
        """Where each solver ended on its first seed, ready for JSON."""
        solvers = {}
        for name, (run, *_) in self.curves.items():
            ends = {key: float(getattr(run, key)[-1]) for key in COLUMNS}
            finite = {key: value for key, value in ends.items() if math.isfinite(value)}
            solvers[name] = {**finite, "status": run.status}
        return {"optimum": self.optimum, "solvers": solvers, "notes": self.notes}


def _cost(passes: float, seconds: float) -> str:
    return f"{round(passes, 1):g} {seconds:7.4f}s"


def _label(name: str, run: Run) -> str:
    status = run.status.partition(":")[0]
    return f"{name} ({status})" if status in ("diverged", "failed") else name
