"""Readers for a user's files, a module per family of formats."""

from pathlib import Path
from typing import Any

from descentcore.checks import InputError
from descentlab.readers.arrays import read_mat, read_npz


def read_files(path: Path, valid: Path | None, label: str | int | None) -> dict[str, Any]:
    if path.suffix.lower() not in (".mat", ".npz"):
        raise InputError(f"{path} is not a .mat or .npz file.")
    return (read_mat if path.suffix.lower() == ".mat" else read_npz)(path)
