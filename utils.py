"""A student's helpers: load_dataset, standardize_cols, check_gradient, classification_error."""

from typing import Any

import numpy as np

from descentcore.arrays import EPS, Array, FunObj
from descentcore.checks import InputError, as_floats, check_comparable, check_labels
from descentlab.datasets import load_dataset, standardize_cols

__all__ = ["check_gradient", "classification_error", "load_dataset", "standardize_cols"]


def check_gradient(funObj: FunObj, w: Array, *args: Any, tol: float = 1e-5) -> float:
    """Compare funObj's gradient at w with central differences.

    Returns the largest difference, relative to the gradient's largest entry. If that is more than
    tol, and more than rounding explains, raises an AssertionError that names the entry.
    """
    w = as_floats(w, "w")
    f, g = funObj(w.copy(), *args)
    if np.size(g) != w.size:
        raise AssertionError(f"funObj returned {np.size(g)} derivatives for {w.size} weights.")
    g = np.array(g, dtype=float).reshape(w.shape)
    steps, estimate = 1e-6 * np.maximum(1, np.abs(w)), np.zeros(w.shape)
    for j in np.ndindex(w.shape):
        e = np.zeros(w.shape)
        e[j] = steps[j]
        rise = funObj(w + e, *args)[0] - funObj(w - e, *args)[0]
        estimate[j] = np.asarray(rise).item() / (2 * steps[j])
    errors, scale = np.abs(g - estimate), np.abs(estimate).max()
    excess = errors - tol * scale - 100 * EPS * np.abs(f) / steps
    if not (excess <= 0).all():
        j = np.unravel_index(np.argmax(excess), w.shape)
        raise AssertionError(
            f"g{[int(i) for i in j]} is {g[j]:.8g}, but differences of f give {estimate[j]:.8g}."
        )
    return float(errors.max() / (scale or 1.0))


def classification_error(y: Any, yhat: Any) -> float:
    """The share of labels that differ. A column and a vector compare entry by entry."""
    n = np.size(y)
    if n != np.size(yhat):
        raise InputError(f"There are {n:,} labels but {np.size(yhat):,} predictions.")
    y, yhat = _labels(y, "y"), _labels(yhat, "yhat")
    check_comparable(y, yhat, "the predictions")
    return float(np.mean(y != yhat))


def _labels(values: Any, name: str) -> Array:
    return check_labels(values if np.ndim(values) == 1 else np.ravel(values), np.size(values), name)
