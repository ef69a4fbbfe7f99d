"""A question's results as a table, sentences and an image."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

from descentlab.files import mark_of
from descentlab.show import style
from descentlab.show.table import format_gap

if TYPE_CHECKING:  # these import the method files, which must wait for `import_methods`
    from descentlab.course.answer import Answer
    from descentlab.course.lab import Lab
    from descentlab.racing.curve import Curve

COLUMNS = {
    "train_error": ("train error", ".3f"),
    "valid_error": ("valid error", ".3f"),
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


def show(lab: "Lab", answer: "Answer", format: str) -> Shown:
    own, (n, d) = answer.own, lab.data.X.shape
    rows = []
    for curve in lab.curves.values():
        name = curve.name + curve.variant.replace("@", ", ")
        if curve.expected:
            rows.append(table_row(lab, curve, f"{name}: yours"))
            rows.append(table_row(lab, curve.expected, f"{name}: expected"))
        else:
            rows.append(table_row(lab, curve, name if curve.runs else f"{name}: expected"))
    header = [column for column in rows[0] if any(row.get(column) for row in rows)]
    setting = f"{lab.question.section.problem} on {lab.data.name} ({n:,} × {d:,})"
    setting += f", λ = {lab.lammy:g}"
    setting += f", seed {lab.seed}." if any(c.solver.random for c in lab.curves.values()) else "."
    setting += "" if own.optimum is None else f" F* = {own.optimum:.13g}."
    numbers = {
        "objective": own.f if math.isfinite(own.f) else None,
        "optimum": own.optimum,
        "passes": int(own.passes[-1]),
        "seconds": float(own.runs[0].seconds[-1]),
    } | lab.measure(own.w)
    lab.bar.note, lab.bar.total = "drawing", None
    style.legend(answer.figure)
    sentences = dict.fromkeys([against_expected(own), *answer.sentences, *lab.notes])
    mark = mark_of(lab.stem(), lab.data.digest, float(lab.lammy), lab.passes)
    return Shown(
        setting,
        [header, *([row.get(column, "") for column in header] for row in rows)],
        [text for text in sentences if text],
        {name: value for name, value in numbers.items() if value is not None},
        lab.stem(),
        mark,
        style.render(answer.figure, format, mark),
    )


def against_expected(own: "Curve") -> str:
    if not own.expected or own.optimum is None:
        return ""
    ends = own.expected.objectives[:, -1] / own.optimum - 1
    best, worst = format_gap(ends.min()), format_gap(ends.max())
    span = best if best == worst else f"{best} to {worst}, by seed"
    yours = f"ends with a gap of {own.gap_text}" if math.isfinite(own.f) else "diverged"
    return f"Your run {yours}; the solution's gap is {span}."


def table_row(lab: "Lab", curve: "Curve", name: str) -> dict[str, str]:
    row = {
        "method": name,
        "objective": f"{curve.f:.7g}",
        "gap": curve.gap_text,
        "passes": f"{curve.passes[-1]:,.0f}",
    }
    if not curve.variant:  # a variant's w belongs to other data
        for measure, value in lab.measure(curve.w).items():
            row[COLUMNS[measure][0]] = f"{value:{COLUMNS[measure][1]}}"
    return row
