"""Files of named arrays: MATLAB's .mat and numpy's .npz."""

from pathlib import Path
from typing import Any

import numpy as np

KEYS = ("X", "y", "Xvalid", "yvalid", "features")


def read_mat(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat

    return {key: value for key, value in loadmat(path).items() if key in KEYS}


def read_npz(path: Path) -> dict[str, Any]:
    with np.load(path) as file:
        return {key: file[key] for key in KEYS if key in file}
