"""The bundled data sets, and the one way in for a user's own files."""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from descentcore.checks import InputError
from descentlab.datasets.bundled import BUNDLED
from descentlab.datasets.dataset import Dataset
from descentlab.datasets.formats import TableOptions, read_files
from descentlab.datasets.prepare import standardize_cols, standardized, with_held_out
from descentlab.datasets.summary import summary

__all__ = ["BUNDLED", "Dataset", "load_dataset", "standardize_cols"]


def load_dataset(
    name_or_path: str | os.PathLike[str],
    valid: str | os.PathLike[str] | None = None,
    label: str | int | None = None,
    *,
    drop: Iterable[str | int] = (),
    drop_missing: bool = False,
    standardize: bool = False,
    split: float | None = None,
    seed: int = 0,
) -> Dataset:
    """A bundled data set, prepared as in the assignment, or the data in a file.

    `valid` is a file of held-out rows; `split` holds out that share of the rows instead, drawn by
    `seed`. `label` (by default the last) and `drop` name a table's columns, or number them from 1.
    """
    columns = [drop] if isinstance(drop, str | int) else list(drop)
    options = TableOptions(label, columns, drop_missing)
    if valid is not None and split is not None:
        raise InputError("--valid and --split both choose the held-out rows; give only one.")
    if isinstance(name_or_path, str) and (name := name_or_path.lower()) in BUNDLED:
        options.refuse(f"{name} is bundled")
        if valid is not None:
            raise InputError(f"--valid is for your own files, but {name} is bundled.")
        return _prepared(Dataset(**BUNDLED[name](), name=name), standardize, split, seed)
    path = Path(name_or_path).expanduser()
    if not os.path.exists(path):
        raise InputError(f"There is no file {path}; the bundled data are {', '.join(BUNDLED)}.")
    reading = read_files(path, None if valid is None else Path(valid).expanduser(), options)
    # The extension stays in the name, so that digits.csv is never taken for the bundled digits.
    name = re.sub(r"\W+", "-", path.name).strip("-")[-60:]
    data = Dataset(
        **reading.arrays, name=f"{name}-file" if name.lower() in ("", *BUNDLED) else name
    )
    data = _prepared(data, standardize, split, seed)
    if standardize:
        reading.notes.append("standardised")
    print(f"{path.name}: {summary(data, reading.label, reading.notes)}", file=sys.stderr)
    return data


def _prepared(data: Dataset, standardize: bool, split: float | None, seed: int) -> Dataset:
    if split is not None:
        data = with_held_out(data, split, seed)
    return standardized(data) if standardize else data
