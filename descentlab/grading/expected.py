"""Stores and loads the expected outputs: the cases, and each question's F* and curves."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from descentcore.arrays import Array
from descentcore.checks import InputError
from descentlab.datasets import DATA
from descentlab.grading.probes import Named

FORMAT = 1
CASES, CURVES = "expected.json", "expected.npz"
BLANKS = "blanks.json"  # only a starter has it: its graded files as they were handed out


class Reference(NamedTuple):
    """What the solution gives on a question's default data."""

    optimum: float
    curves: dict[str, tuple[Array, Array]]  # passes, and objectives with a row per seed
    extras: dict[str, Array]


def has_solution() -> bool:
    """False in a starter folder and in an autograder."""
    return find_spec("descentlab.grading.cases") is not None


def dumps(**contents: Any) -> bytes:
    return json.dumps({"format": FORMAT, **contents}, separators=(",", ":")).encode() + b"\n"


def load(name: str) -> Named:
    try:
        contents = json.loads((DATA / name).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{DATA / name} cannot be read ({error}); get a fresh copy.") from None
    _check_format(name, contents["format"])
    return contents


def blanks() -> dict[str, bytes]:
    if has_solution():
        from descentlab.grading.starter import blank_files

        return blank_files()
    return {file: text.encode() for file, text in load(BLANKS)["files"].items()}


def reference(number: str) -> Reference:
    try:
        stored = np.load(DATA / CURVES)
    except (OSError, ValueError) as error:
        raise InputError(f"{DATA / CURVES} cannot be read ({error}); get a fresh copy.") from None
    with stored:
        _check_format(CURVES, stored["format"])

        def part(kind: str) -> dict[str, Array]:
            prefix = f"{number}/{kind}/"
            return {k.removeprefix(prefix): stored[k] for k in stored if k.startswith(prefix)}

        passes = part("passes")
        curves = {label: (passes[label], f) for label, f in part("objectives").items()}
        return Reference(float(stored[f"{number}/optimum"]), curves, part("extras"))


def save_references(path: Path, references: dict[str, Any]) -> None:
    arrays: Named = {"format": FORMAT}
    for number, recorded in references.items():
        arrays[f"{number}/optimum"] = recorded.optimum
        for label, (passes, objectives) in recorded.curves.items():
            arrays[f"{number}/passes/{label}"] = passes
            arrays[f"{number}/objectives/{label}"] = objectives
        arrays.update({f"{number}/extras/{k}": v for k, v in recorded.extras.items()})
    np.savez_compressed(path, **arrays)


def _check_format(name: str, found: int) -> None:
    if found > FORMAT:
        raise InputError(f"{name} was written by a later descentlab; upgrade to read it.")
