"""A question's results as a table, sentences and an image."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

from descentlab.course.answer import Answer, end_text, named
from descentlab.show import style
from descentlab.show.table import format_gap
from descentlab.show.words import describe

if TYPE_CHECKING:  # these import the method files, which must wait for `import_methods`
    from descentlab.course.lab import Lab
    from descentlab.racing.curve import Curve

COLUMNS = {
    "train_error": ("train error", ".3f"),
    "valid_error": ("valid error", ".3f"),
    "train_mse": ("train MSE", ".4g"),
    "valid_mse": ("valid MSE", ".4g"),
    "nonzeros": ("non-zeros", ","),
    "features_used": ("features", ","),
}


class Shown(NamedTuple):
    """A question's results, ready for a terminal or a page."""

    setting: str
    table: list[list[str]]  # the header first
    sentences: list[str]
    numbers: dict[str, Any]
    stem: str
    mark: str  # of its input, which the image carries
    image: bytes
    alt: str  # the image in words


def show(lab: "Lab", answer: Answer, format: str) -> Shown:
    own, figure = answer.own, answer.figure
    curves = [each for curve in lab.curves.values() for each in (curve, curve.expected) if each]
    sentences = [text for text in answer.sentences if text]
    alt = " ".join(filter(None, [*sentences[:1], answer.shows, describe(figure)]))

    lab.bar.note, lab.bar.total = "drawing", None
    seeds = max(len(curve.objectives) for curve in curves)
    bands = f"A band is the range of {seeds} seeds, and its line their median"
    style.legend(figure, note=bands if seeds > 1 else "")
    if sentences:
        style.subtitle(figure, sentences[0])
    mark = lab.mark()
    return Shown(
        setting(lab, curves, seeds),
        table(lab, curves, seeds),
        [text for text in dict.fromkeys([against_expected(own), *sentences, *lab.notes]) if text],
        lab.numbers(own),
        lab.stem(),
        mark,
        style.render(figure, format, mark),
        alt,
    )


def setting(lab: "Lab", curves: list["Curve"], seeds: int) -> str:
    """What was solved, and how to read the table."""
    n, d = lab.data.X.shape
    text = f"{lab.question.section.problem} on {lab.data.name} ({n:,} × {d:,}), λ = {lab.lammy:g}"
    text += f", seed {lab.seed}." if any(curve.solver.random for curve in curves) else "."
    optimum, *others = {curve.optimum for curve in curves}
    if optimum is not None and not others:
        text += f" F* = {optimum:.13g}."
    if seeds > 1:
        most = (
            "up to " if any(c.solver.random and len(c.objectives) < seeds for c in curves) else ""
        )
        text += f" The figure and the sentences use the median of {most}{seeds} seeds."
    return text


def table(lab: "Lab", curves: list["Curve"], seeds: int) -> list[list[str]]:
    """The first seed's numbers, beside the median at which the figure's line ends."""
    optima_differ = len({curve.optimum for curve in curves}) > 1
    rows = []
    for curve in curves:
        row = {
            "method": named(curve) + curve.variant.replace("@", ", "),
            "objective": f"{curve.f:.7g}",
            "F*": f"{curve.optimum:.13g}" if optima_differ and curve.optimum is not None else "",
            "gap": curve.gap_text,
            "median": end_text(curve) if seeds > 1 else "",
            "passes": f"{curve.passes[-1]:,.0f}",
        }
        if not curve.variant:  # a variant's w belongs to other data
            for measure, value in lab.measure(curve.w).items():
                row[COLUMNS[measure][0]] = f"{value:{COLUMNS[measure][1]}}"
        rows.append(row)
    columns = dict.fromkeys(column for row in rows for column in row)
    header = [column for column in columns if any(row.get(column) for row in rows)]
    return [header, *([row.get(column, "") for column in header] for row in rows)]


def against_expected(own: "Curve") -> str:
    if not own.expected or own.optimum is None:
        return ""
    ends = own.expected.objectives[:, -1] / own.optimum - 1
    best, worst = format_gap(ends.min()), format_gap(ends.max())
    span = best if best == worst else f"{best} to {worst}, by seed"
    yours = f"ends with a gap of {own.gap_text}" if math.isfinite(own.f) else "diverged"
    return f"Your run {yours}; the solution's gap is {span}."
