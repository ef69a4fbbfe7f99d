"""Curves side by side, as a table, a figure, a curves file or JSON."""

import math
from base64 import b64encode
from collections.abc import Iterator, Sequence
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from descentlab import files
from descentlab.racing.curve import MEASURES, Curve, Run
from descentlab.racing.drawing import draw
from descentlab.racing.stored import curves_file
from descentlab.racing.sweep import labelled
from descentlab.show import style
from descentlab.show.table import format_gap, format_table

TARGETS = (1e-2, 1e-4, 1e-6)


class Comparison:
    """`curves` maps each label to a Run per seed. Printing it gives the table.

    The best comes first, but a method with several curves keeps them together and in order.
    `mark` is that of the input, as files.py explains, and `stem` begins its files' names.
    """

    def __init__(
        self,
        title: str,
        curves: Sequence[Curve],
        notes: list[str],
        mark: str,
        xs: Sequence[str] = ("passes", "seconds"),
        error_name: str | None = None,
        stem: str = "",
    ) -> None:
        self.title, self.notes, self.mark, self.stem = title, notes, mark, stem
        self._xs, self._error_name = list(xs), error_name
        self._optima = {curve.optimum for curve in curves}
        self.optimum = curves[0].optimum if len(self._optima) == 1 else None
        methods = list(dict.fromkeys(curve.method for curve in curves))
        if len(methods) == len(curves):
            self._labelled = labelled(sorted(curves, key=_rank))
        else:
            self._labelled = labelled(sorted(curves, key=lambda curve: methods.index(curve.method)))
        self.curves: dict[str, list[Run]] = {k: list(c.runs) for k, c in self._labelled.items()}

    @cached_property
    def figure(self) -> Figure:
        with style.styled():
            return draw(self.title, self._labelled, self._xs, self._error_name)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.curves, self.figure))

    def __repr__(self) -> str:
        rows = [self._row(label, curve) for label, curve in self._labelled.items()]
        header = [column for column in rows[0] if any(row[column] for row in rows)]
        table = format_table(header, [[row[column] for column in header] for row in rows])
        key = "" if None in self._optima else "\nPasses and seconds to each relative gap:"
        failures = [
            f"{label} failed with {run.status.removeprefix('failed: ')}"
            for label, (run, *_) in self.curves.items()
            if run.status.startswith("failed: ")
        ]
        return "\n".join([self.title, key, table, "", *self.notes, *failures]).rstrip()

    def _row(self, label: str, curve: Curve) -> dict[str, str]:
        run = curve.runs[0]
        row = {"solver": label, "first step": _sizes(curve.first_step)}
        if None in self._optima:
            row["objective"] = f"{run.objective[-1]:.6g}"
            row["passes, seconds"] = _cost(run.passes[-1], run.seconds[-1])
        else:
            for gap, hit in zip(TARGETS, _hits(curve), strict=True):
                row[f"to 1e{math.log10(gap):.0f}"] = _cost(*hit) if hit else "-"
            row["final gap"] = format_gap(run.gap[-1], curve.floor)
            if len({f"{optimum:.7g}" for optimum in self._optima}) > 1:
                row["F*"] = f"{curve.optimum:.7g}"
        if self._error_name:
            row[self._error_name.replace("validation", "valid")] = f"{run.valid_error[-1]:#.3g}"
        row["status"] = run.status.partition(":")[0]
        if run.status == "diverged":  # its last finite point may be as good as the start
            row |= {name: "-" for name in row if name.startswith(("final", "objective", "valid"))}
        if run.status == "out of time":
            row["status"] += f" ({run.passes[-1]:.0f} passes)"
        return row

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        """A notebook shows the table and the figure, with or without pyplot."""
        image = b64encode(style.render(self.figure)).decode()
        page = f'<pre>{escape(repr(self))}</pre><img src="data:image/png;base64,{image}">'
        return {"text/html": page}

    def csv(self) -> bytes:
        return curves_file(self._labelled, self.mark)

    def to_csv(self, path: str | Path) -> None:
        """Write the curves, in place of any file of that name."""
        files.write(Path(path), self.csv())

    def summary(self) -> dict[str, Any]:
        """Where each solver ended on its first seed, ready for JSON."""
        solvers: dict[str, Any] = {}
        for label, curve in self._labelled.items():
            run = curve.runs[0]
            ends = {key: float(getattr(run, key)[-1]) for key in MEASURES}
            solvers[label] = {key: value for key, value in ends.items() if math.isfinite(value)}
            solvers[label] |= {"status": run.status}
            if len(self._optima) > 1:
                solvers[label]["optimum"] = curve.optimum
        return {"optimum": self.optimum, "solvers": solvers, "notes": self.notes}


def _hits(curve: Curve) -> list[tuple[float, float] | None]:
    return [curve.runs[0].reached(gap) if gap >= curve.floor else None for gap in TARGETS]


def _rank(curve: Curve) -> tuple[float, ...]:
    """By time to the smallest target, then the next; by objective if it reached none."""
    seconds = [hit[1] if hit else math.inf for hit in reversed(_hits(curve))]
    return *seconds, curve.runs[0].objective[-1]


def _cost(passes: float, seconds: float) -> str:
    return f"{round(passes, 1):g} {seconds:7.4f}s"


def _sizes(steps: Any) -> str:
    if steps is None:
        return ""
    ends = (format_gap(size, floor=0) for size in (np.min(steps), np.max(steps)))
    return " to ".join(dict.fromkeys(ends))
