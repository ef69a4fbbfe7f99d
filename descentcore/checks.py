"""Input checks. Each failure is an `InputError`: one sentence that names the cause."""

import math
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from descentcore.arrays import Array, FunObj, Matrix, tidy_rows
from descentcore.errors import InputError as InputError

MAX_WEIGHTS = 50_000_000  # features x classes; the solvers hold a few dozen such arrays
MAX_SCORES = 100_000_000  # examples x classes
PROBABILITY_SLACK = 1e-6  # enough for probabilities that were held in float32


def check_number(name: str, value: Any) -> float:
    """A finite number that is not negative."""
    if not isinstance(value, Real) or not math.isfinite(value) or value < 0:
        raise InputError(f"{name} must be a finite number, zero or more, but it is {value!r}.")
    return float(value)


def check_count(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, Real) or not float(value).is_integer() or value < least:
        raise InputError(f"{name} must be a whole number, {least} or more, but it is {value!r}.")
    return int(float(value))


def check_size(n: int, d: int, k: int = 1) -> None:
    """Refuse, before anything is allocated, a model too large to fit."""
    if d * k > MAX_WEIGHTS:
        raise InputError(f"The model would have {d * k:,} weights; the limit is {MAX_WEIGHTS:,}.")
    if n * k > MAX_SCORES:
        raise InputError(
            f"{n:,} rows with {k:,} classes need {n * k:,} scores; the limit is {MAX_SCORES:,}."
        )


def as_floats(values: Any, name: str) -> Array:
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"found {array.dtype}")
        if np.ma.is_masked(values):
            raise TypeError("some entries are masked")
        return array.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers ({error}).") from None


def check_probabilities(p: Any) -> Array:
    p = as_floats(p, "p")
    if p.ndim != 1 or not (p >= 0).all() or not abs(p.sum() - 1) < PROBABILITY_SLACK:
        raise InputError("p must be a vector of probabilities: none negative, and summing to 1.")
    return p


def call_funObj(funObj: FunObj, w: Array) -> tuple[float, Array]:
    """A user's (f, g) as a number and a new array shaped like w; g is NaN where f is not finite.

    It works on copies, as a funObj may write into its argument or reuse its gradient's memory.
    """
    result = funObj(w.copy())
    try:
        f, g = result
        f = float(np.asarray(f).item())
    except (TypeError, ValueError):
        raise InputError("funObj must return a pair (f, g): one number and its gradient.") from None
    if not math.isfinite(f):
        return f, np.full(w.shape, np.nan)
    if g is None or np.size(g) != w.size:
        found = 0 if g is None else np.size(g)
        raise InputError(f"funObj returned {found} derivatives for {w.size} weights.")
    return f, np.array(g, dtype=float).reshape(w.shape)


def check_finite(values: Matrix, name: str) -> None:
    """Name the first NaN or infinity."""
    stored = values.data if sparse.issparse(values) else values
    flat = stored.ravel(order="K")
    with np.errstate(all="ignore"):
        if math.isfinite(flat @ flat):  # one BLAS call clears almost every input
            return
    bad = np.argwhere(~np.isfinite(stored))
    if not len(bad):
        raise InputError(f"{name} holds numbers too large to square in float64; rescale it.")
    place = tuple(bad[0])
    kind = "NaN" if np.isnan(stored[place]) else "an infinite value"
    if sparse.issparse(values):
        entries = values.tocoo()
        place = entries.row[place], entries.col[place]
    where = ", ".join(f"{axis} {i}" for axis, i in zip(("row", "column"), place, strict=False))
    raise InputError(f"{name} has {kind} at {where} (counting from 0).")


def check_matrix(X: Any, name: str = "X") -> Matrix:
    """X as contiguous float64, or as CSR with sorted, distinct entries. X itself is unchanged."""
    if not sparse.issparse(X):
        X = as_floats(X, name)
    if X.ndim != 2:
        raise InputError(f"{name} must be 2-D, a row per example, but its shape is {X.shape}.")
    if 0 in X.shape:
        raise InputError(f"{name} has no {'columns' if X.shape[0] else 'rows'}.")
    check_size(*X.shape)
    if sparse.issparse(X):
        if X.dtype.kind == "c":
            raise InputError(f"{name} must be an array of real numbers (found {X.dtype}).")
        X = tidy_rows(X)
    elif not X.flags.forc:
        X = np.ascontiguousarray(X)
    check_finite(X, name)
    return X


def check_labels(y: Any, n: int, name: str = "y") -> Array:
    """y as a vector of n labels of any kind, none missing."""
    labels = np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError(f"{name} must hold one value per row, but its shape is {labels.shape}.")
    if len(labels) != n:
        raise InputError(f"X has {n:,} rows but {name} has {len(labels):,} values.")
    if labels.dtype.kind == "f":
        check_finite(labels.astype(float, copy=False), name)
    elif labels.dtype == object:
        for row, label in enumerate(labels):
            if not isinstance(label, str | np.bool_) and not (
                isinstance(label, Real) and math.isfinite(label)
            ):
                raise InputError(f"{name} has no label at row {row} (counting from 0): {label!r}.")
    return labels


def find_classes(labels: Array) -> Array:
    """The sorted distinct labels; there must be at least two."""
    try:
        classes = np.unique(labels)
    except TypeError:
        raise InputError("y mixes text and numbers; use one kind of label.") from None
    if len(classes) < 2:
        raise InputError(f"y has only one class ({classes[0]}); a classifier needs two or more.")
    if len(classes) > max(20, len(labels) / 2):
        raise InputError(
            f"y has {len(classes):,} different labels in {len(labels):,} rows, which are hardly"
            " classes; only a leastSquares model fits such a y."
        )
    return classes
