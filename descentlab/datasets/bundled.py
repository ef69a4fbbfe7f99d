"""The bundled data sets, prepared as the assignment uses them."""

from pathlib import Path
from typing import Any

import numpy as np

from descentlab.datasets.prepare import standardize_cols

_PACKAGE = Path(__file__).resolve().parents[1]
DATA = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent / "data"


def _stored(name: str) -> dict[str, Any]:
    with np.load(DATA / f"{name}.npz") as file:
        return dict(file)


def _spambase() -> dict[str, Any]:
    arrays = _stored("spambase")
    return arrays | {"X": np.log1p(arrays["X"])}


def _letter() -> dict[str, Any]:
    arrays = _stored("letter")
    return arrays | {"X": standardize_cols(arrays["X"])[0]}


def _digits() -> dict[str, Any]:
    arrays = _stored("digits")
    X, y = arrays["X"] / 16, arrays["y"]
    return {"X": X[::2], "y": y[::2], "Xvalid": X[1::2], "yvalid": y[1::2]}


def _planted() -> dict[str, Any]:
    """Five classes that depend on only 6 of 100 features."""
    rng = np.random.default_rng(1)
    X, W = rng.standard_normal((1000, 100)), np.zeros((100, 5))
    W[rng.choice(100, 6, replace=False)] = rng.standard_normal((6, 5))
    y = (X @ W).argmax(axis=1)
    return {"X": X[:500], "y": y[:500], "Xvalid": X[500:], "yvalid": y[500:]}


BUNDLED = {"spambase": _spambase, "letter": _letter, "digits": _digits, "planted": _planted}
