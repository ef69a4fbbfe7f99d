"""The bundled data sets, and the one way in for a user's own files."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from descentcore.checks import InputError
from descentlab.datasets.bundled import BUNDLED, DATA
from descentlab.datasets.dataset import Dataset
from descentlab.datasets.formats import read_files
from descentlab.datasets.prepare import standardize_cols, standardized, with_held_out

__all__ = ["BUNDLED", "DATA", "Dataset", "load_dataset", "standardize_cols"]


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
    """A bundled data set, prepared as in the assignment, or the data in a file."""
    if drop or drop_missing:
        raise InputError("--drop and --drop-missing are not available yet.")
    if isinstance(name_or_path, str) and (name := name_or_path.lower()) in BUNDLED:
        if valid is not None or label is not None:
            raise InputError(f"--valid and --label are for your own files, but {name} is bundled.")
        data = Dataset(**BUNDLED[name](), name=name)
    else:
        path = Path(name_or_path).expanduser()
        if not os.path.exists(path):
            raise InputError(f"There is no file {path}; the bundled data are {', '.join(BUNDLED)}.")
        arrays = read_files(path, None if valid is None else Path(valid).expanduser(), label)
        # The extension stays in the name, so that digits.csv is never taken for the bundled digits.
        name = re.sub(r"\W+", "-", path.name).strip("-")[-60:]
        data = Dataset(**arrays, name=f"{name}-file" if name.lower() in ("", *BUNDLED) else name)
    if split is not None:
        data = with_held_out(data, split, seed)
    return standardized(data) if standardize else data
