"""Curves files: CSV with a row for each point of each run. docs/compare.md describes the format."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.markers import MarkerStyle

from descentcore.errors import InputError
from descentlab import files
from descentlab.racing.curve import MEASURES, Curve, Run
from descentlab.racing.sweep import describe, parse_sweep
from descentmodels.solver import Solver

FORMAT = 2  # format 1 has only the POINT columns
POINT = ("solver", "seed", *MEASURES)
ABOUT = ("data", "model", "lammy")
LOOK = ("colour", "marker")
FIRST_ROW = ("format", "status", "method", "settings", *ABOUT, "optimum", *LOOK, "mark")
FORMULA = r"[=+\-@\t\r]"  # a spreadsheet runs a cell that starts so
SWAP_SIGNS = str.maketrans(",.", ".,")


def curves_file(curves: Mapping[str, Curve], mark: str) -> bytes:
    file = io.StringIO(newline="")
    writer = csv.writer(file)
    writer.writerow(POINT + FIRST_ROW)
    for label, curve in curves.items():
        facts = {"format": FORMAT, "method": curve.method, "settings": describe(curve.settings)}
        facts |= {**curve.about, "optimum": curve.optimum, "mark": mark}
        facts |= {"colour": curve.solver.colour, "marker": curve.solver.marker}
        for run in curve.runs:
            facts["status"] = run.status
            opening = [_inert(facts.get(column)) for column in FIRST_ROW]
            start, points = [_inert(label), run.seed], [getattr(run, key) for key in MEASURES]
            for point in np.column_stack(points).tolist():
                writer.writerow([*start, *("" if v != v else v for v in point), *opening])
                opening = [""] * len(FIRST_ROW)
    return file.getvalue().encode(errors="replace")


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and re.match(f"'*{FORMULA}", cell) else cell


def save(folder: Path, stem: str, mark: str, contents: dict[str, bytes]) -> list[Path]:
    """A file for each suffix, under one name that replaces only the same input's earlier files."""
    stem = files.free_stem(folder, stem, list(contents), mark)
    for suffix, data in contents.items():
        files.write(folder / f"{stem}{suffix}", data)
    return [folder / f"{stem}{suffix}" for suffix in contents]


def read_curves(path: Path) -> list[Curve]:
    """Of any format so far, as it was written or as a spreadsheet has saved it."""
    try:
        runs: dict[str, dict[int, list]] = defaultdict(lambda: defaultdict(list))
        for row in _rows(path.read_text("utf-8-sig")):
            runs[row["solver"]][int(row["seed"])].append(row)
        if not runs:
            raise InputError("it has a header but no rows.")
        return [_curve(label, seeds) for label, seeds in runs.items()]
    except UnicodeDecodeError:
        why = "it is not text in the UTF-8 encoding; in a spreadsheet, save it as CSV UTF-8."
    except csv.Error as error:
        why = f"{error}."
    except InputError as error:
        why = str(error)
    raise InputError(f"{path} cannot be read as curves: {why}")


def _rows(text: str) -> list[dict[str, Any]]:
    """Each row under the header, without its empty cells."""
    header = re.search(r"^(?=.*solver)(?=.*passes).*", text, re.IGNORECASE | re.MULTILINE)
    if not header:
        raise InputError(f"it has no header with the columns {', '.join(POINT)}.")
    separator, above = max(",;\t|", key=header[0].count), text.count("\n", 0, header.start())
    reader = csv.reader(io.StringIO(text[header.start() :]), delimiter=separator, strict=True)
    columns = [name.strip().lower().replace(" ", "_") for name in next(reader)]
    for name in POINT:
        if columns.count(name) != 1:
            raise InputError(f"it needs one column {name!r}, and has {columns.count(name)}.")
    rows = {}
    for cells in reader:
        pairs = zip(columns, map(str.strip, cells), strict=False)
        if row := {name: cell for name, cell in pairs if cell and name in POINT + FIRST_ROW}:
            rows[above + reader.line_num] = row
    has_points = any("." in row.get("seconds", "") for row in rows.values())
    return [_parsed(row, line, has_points) for line, row in rows.items()]


def _parsed(row: dict[str, Any], line: int, has_points: bool) -> dict[str, Any]:
    """With decimal points or else commas. The other sign would part thousands, and is refused."""
    for name, cell in row.items():
        if name in ("seed", *MEASURES, "format", "lammy", "optimum"):
            try:
                row[name] = float(cell if has_points else cell.translate(SWAP_SIGNS))
            except ValueError:
                raise InputError(f"line {line} has {name} {cell!r}, not a plain number.") from None
        elif re.match(f"'+{FORMULA}", cell):
            row[name] = cell[1:]
    if "solver" not in row:
        raise InputError(f"line {line} names no solver.")
    for name in "seed", "passes", "seconds", "objective":
        if not 0 <= row.get(name, -1) < np.inf:
            raise InputError(f"line {line} needs a finite number, zero or more, under {name}.")
    if row.get("format", FORMAT) > FORMAT:
        raise InputError(f"line {line} has format {row['format']:g}; upgrade to read that.")
    return row


def _curve(label: str, seeds: dict[int, list[dict]]) -> Curve:
    runs: list[Run] = []
    facts: dict[str, Any] = {}
    for seed, rows in sorted(seeds.items()):
        rows.sort(key=lambda row: row["passes"])
        facts |= {name: cell for row in rows for name, cell in row.items()}
        measures: Any = {
            name: np.array([row.get(name, np.nan) for row in rows]) for name in MEASURES
        }
        if not np.diff(measures["passes"]).all():
            raise InputError(f"{label} has two rows for the same seed and passes.")
        status = facts.pop("status", "")
        runs.append(Run(seed, status, **measures, w=None, spent=rows[-1]["passes"]))
    optimum, first = facts.get("optimum"), runs[0]
    if any(np.isnan(run.gap).any() for run in runs):
        optimum = None
    elif optimum is None:
        optimum = first.objective[-1] / (1 + first.gap[-1])
    colour, marker = facts.get("colour", ""), facts.get("marker")
    solver = Solver(iter, 0, name=facts.get("method", label))
    if re.fullmatch(r"#[0-9A-Fa-f]{6}", colour) and marker in MarkerStyle.markers:
        solver = solver._replace(colour=colour, marker=marker)
    settings = parse_sweep(filter(None, facts.get("settings", "").split(", ")))
    about = {name: facts[name] for name in ABOUT if name in facts}
    return Curve.of(
        solver, runs, optimum, about=about, settings={k: v[0] for k, v in settings.items()}
    )
