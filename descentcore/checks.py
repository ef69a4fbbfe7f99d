"""Input checks. Each failure is an `InputError`: one sentence that names the cause."""

import math
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from descentcore.arrays import Array, FunObj, Matrix
from descentcore.compressed import tidy_rows
from descentcore.errors import InputError as InputError
from descentcore.threads import DENSE_SHARE, one_blas_thread, slices, summed

MAX_WEIGHTS = 50_000_000  # features x classes; the solvers hold a few dozen such arrays
MAX_SCORES = 100_000_000  # examples x classes
LABELS_SHOWN = 5  # in a message
ALWAYS_CLASSES = 20  # more labels than this are classes only if they repeat
PROBABILITY_SLACK = 1e-6  # enough for probabilities that were held in float32


class WrongType(InputError, TypeError):
    """An entry is no number at all, for which scikit-learn expects a TypeError."""


def check_number(name: str, value: Any) -> float:
    """A finite number that is not negative."""
    if not isinstance(value, Real) or not math.isfinite(value) or value < 0:
        raise InputError(f"{name} must be a finite number, zero or more, but it is {value!r}.")
    return float(value)


def check_count(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, Real) or not float(value).is_integer() or value < least:
        raise InputError(f"{name} must be a whole number, {least} or more, but it is {value!r}.")
    return int(float(value))


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, Real | np.bool_) or value not in (0, 1):
        raise InputError(f"{name} must be True or False, but it is {value!r}.")
    return bool(value)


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
        # numpy would take a frame of mixed types one entry at a time.
        array = values.to_numpy(float) if _is_frame_of_numbers(values) else np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"found {array.dtype}")
        if np.ma.is_masked(values):
            raise TypeError("some entries are masked")
        return array.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise WrongType(f"{name} must be an array of real numbers ({error}).") from None


def _column_types(X: Any) -> Any:
    return getattr(X, "dtypes", ()) if hasattr(X, "columns") else ()


def _is_frame_of_numbers(X: Any) -> bool:
    kinds = {getattr(dtype, "kind", "O") for dtype in _column_types(X)}
    return bool(kinds) and kinds <= set("biuf")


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
    with np.errstate(all="ignore"), one_blas_thread(flat.size):
        shares = slices(flat.size, flat.size / DENSE_SHARE)
        # BLAS clears almost every input.
        if math.isfinite(summed(lambda part: np.dot(flat[part], flat[part]), shares)):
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
    """`as_matrix`, with no NaN or infinity."""
    X = as_matrix(X, name)
    check_finite(X, name)
    return X


def as_matrix(X: Any, name: str = "X") -> Matrix:
    """X as contiguous float64, or as CSR with distinct entries. X itself is unchanged."""
    if _has_sparse_columns(X):
        X = _sparse_from_frame(X, name)
    elif not sparse.issparse(X):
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
    return X


def _has_sparse_columns(X: Any) -> bool:
    return any(hasattr(dtype, "fill_value") for dtype in _column_types(X))


def _sparse_from_frame(frame: Any, name: str) -> Matrix:
    """A pandas frame as a sparse matrix, made one column at a time."""
    rows, values = [], []
    for j, (_, column) in enumerate(frame.items()):
        if str(getattr(column.dtype, "fill_value", None)) in ("0", "0.0", "False"):
            rows.append(column.array.sp_index.indices)
            values.append(as_floats(column.array.sp_values, name))
        else:
            full = as_floats(column, name)
            check_finite(full, f"Column {j} of {name}")  # at once, as it may be mostly NaN
            rows.append(np.flatnonzero(full))
            values.append(full[rows[-1]])
    ends = np.cumsum([0, *map(len, rows)])
    return sparse.csc_array((np.concatenate(values), np.concatenate(rows), ends), shape=frame.shape)


def column_names(X: Any) -> list[Any]:
    return list(getattr(X, "columns", ()))


def check_same_columns(names: list[Any], fitted: list[Any]) -> None:
    """A frame's columns must be those that were fitted, unless only one of the two names them."""
    if not names or not fitted or names == fitted:
        return
    unnamed = list(range(len(names)))
    if unnamed not in (names, fitted) or not any(isinstance(n, str) for n in names + fitted):
        raise InputError("X's columns differ in name or order from those it was fitted on.")


def check_labels(y: Any, n: int, name: str = "y") -> Array:
    """y as a vector of n labels of any kind, none missing."""
    labels = np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError(f"{name} must hold one value per row, but its shape is {labels.shape}.")
    if len(labels) != n:
        raise InputError(f"X has {n:,} rows but {name} has {len(labels):,} values.")
    if np.ma.is_masked(y):
        row = int(np.ma.getmaskarray(y).argmax())
        raise InputError(f"{name} has no label at row {row} (counting from 0): it is masked.")
    if labels.dtype.kind == "f":
        check_finite(labels.astype(float, copy=False), name)
    elif labels.dtype == object or (labels.dtype.kind == "U" and not isinstance(y, np.ndarray)):
        # Among text, numpy would turn a NaN into the label "nan".
        objects = np.asarray(y, dtype=object).ravel()
        for row, label in enumerate(objects if set(map(type, objects)) != {str} else ()):
            if not isinstance(label, str | np.bool_) and not (
                isinstance(label, Real) and math.isfinite(label)
            ):
                raise InputError(f"{name} has no label at row {row} (counting from 0): {label!r}.")
    return labels


def check_comparable(labels: Array, others: Array, whose: str) -> None:
    """Refuse two sets of labels that spell the classes differently. Either may lack a class."""
    ours, theirs = set(labels.tolist()), set(others.tolist())
    only_ours, only_theirs = ours - theirs, theirs - ours
    if not only_ours or not only_theirs:
        return
    both = ours | theirs
    if {_kind(label) for label in ours} != {_kind(label) for label in theirs}:
        differ = True
    elif _folded(only_ours) & _folded(only_theirs):
        differ = True  # "Yes" against "yes"
    elif both <= {-1, 0, 1} and only_ours | only_theirs >= {-1, 0}:
        differ = True  # ±1 against 0 and 1
    else:
        shifted = only_ours | only_theirs == {0, len(ours)} and both == set(range(len(ours) + 1))
        differ = min(len(ours), len(theirs)) > 1 and (shifted or not ours & theirs)
    if differ:
        raise InputError(
            f"y's labels ({_some(ours)}) cannot be compared with {whose} ({_some(theirs)});"
            " spell the classes the same way in both."
        )


def all_among(y: Any, classes: Array) -> bool:
    labels = np.asarray(y)
    kinds = {labels.dtype.kind, classes.dtype.kind}
    if kinds & set("SU") and kinds & set("biuf"):
        return False  # numpy 1 would warn of comparing text with numbers
    return bool(np.isin(labels, classes).all())


def _kind(label: Any) -> type:
    return next((kind for kind in (str, bytes) if isinstance(label, kind)), float)


def _folded(labels: set[Any]) -> set[str]:
    """Words without their case and padding. A and a may well be two classes."""
    return {text.strip().casefold() for text in labels if isinstance(text, str) and len(text) > 1}


def _some(labels: set[Any]) -> str:
    shown = sorted(map(repr, labels))
    return ", ".join(shown if len(shown) <= LABELS_SHOWN else [*shown[:LABELS_SHOWN], "..."])


def find_classes(labels: Array) -> Array:
    """The sorted distinct labels; there must be at least two."""
    rows = len(labels)
    if labels.dtype == object:  # which is slow to sort
        labels = np.array(list(dict.fromkeys(labels)), object)
    try:
        classes = np.unique(labels, return_counts=True)[0]  # which sorts; hashing is slower
    except TypeError:
        raise InputError("y mixes text and numbers; use one kind of label.") from None
    if len(classes) < 2:
        raise InputError(f"y has only one class ({classes[0]}); a classifier needs two or more.")
    if len(classes) > max(ALWAYS_CLASSES, rows / 2):
        raise InputError(
            f"y has {len(classes):,} different labels in {rows:,} rows, which are hardly"
            " classes; only a leastSquares model fits a continuous y."
        )
    return classes
