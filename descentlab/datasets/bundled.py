"""The bundled data sets, prepared as the assignment uses them."""

from typing import Any

import numpy as np

from descentcore.arrays import Array
from descentlab.datasets.prepare import standardize_cols
from descentlab.places import DATA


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


def _planted_truth() -> tuple[Array, Array]:
    """X, and a W by which five classes depend on only 6 of 100 features."""
    rng = np.random.default_rng(1)
    X, W = rng.standard_normal((1000, 100)), np.zeros((100, 5))
    W[rng.choice(100, 6, replace=False)] = rng.standard_normal((6, 5))
    return X, W


def planted_features() -> Array:
    """The indices of the features that decide planted's classes, in order."""
    return np.flatnonzero(_planted_truth()[1].any(axis=1))


def _planted() -> dict[str, Any]:
    X, W = _planted_truth()
    y = (X @ W).argmax(axis=1)
    return {"X": X[:500], "y": y[:500], "Xvalid": X[500:], "yvalid": y[500:]}


BUNDLED = {"spambase": _spambase, "letter": _letter, "digits": _digits, "planted": _planted}
