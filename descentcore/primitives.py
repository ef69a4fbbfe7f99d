"""What the inner loops do to one row or column of X, dense or sparse.

These are the numpy forms; native.py gives the compiler the same operations as loops.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from descentcore.arrays import Array, Matrix
from descentcore.losses import Loss


class Compressed(NamedTuple):
    """A sparse matrix as plain arrays: its rows (CSR) or its columns (CSC), one after another."""

    data: Array
    indices: Array
    indptr: Array


Lines: TypeAlias = Any  # a 2-D array or a Compressed


def by_rows(X: Matrix) -> Lines:
    """X stored so that a row is quick to read."""
    if not sparse.issparse(X):
        return _read_only(np.ascontiguousarray(X))
    X = X.tocsr()
    # Unsigned indices spare the compiled loops a test for negative ones.
    indices = X.indices.astype(np.int32, copy=False).view(np.uint32)
    return Compressed(*map(_read_only, (X.data, indices, X.indptr.astype(np.uint64))))


def by_columns(X: Matrix) -> Lines:
    """X stored so that a column is quick to read."""
    return by_rows(X.T) if sparse.issparse(X) else by_rows(X.T).T


def _read_only(array: Array) -> Array:
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _row(X: Lines, i: int) -> tuple[Array | slice, Array]:
    if isinstance(X, Compressed):
        span = slice(X.indptr[i], X.indptr[i + 1])
        return X.indices[span], X.data[span]
    return slice(None), X[i]


def _transpose(X: Lines) -> Lines:
    return X if isinstance(X, Compressed) else X.T


def row_dot(X: Lines, i: int, w: Array) -> Any:
    """X[i] @ w."""
    where, values = _row(X, i)
    return values @ w[where]


def add_row(X: Lines, i: int, scale: Any, w: Array) -> None:
    """w += scale * X[i]; for a matrix w, `scale` has an entry per column."""
    where, values = _row(X, i)
    w[where] += values * scale if w.ndim == 1 else np.outer(values, scale)


def add_column(X: Lines, j: int, scale: float, z: Array) -> None:
    """z += scale * X[:, j]."""
    add_row(_transpose(X), j, scale, z)


def column_slope(X: Lines, j: int, loss: Loss, z: Array, y: Array) -> float:
    """X[:, j] @ loss.slope(z, y): the summed loss's derivative along coordinate j."""
    where, values = _row(_transpose(X), j)
    return values @ loss.slope(z[where], y[where])


def add_scaled(scale: float, v: Array, w: Array) -> None:
    """w += scale * v."""
    w += scale * v


def decay(scale: float, lammy: Any, w: Array) -> None:
    """w -= scale * lammy * w, with a λ for each row of w."""
    w -= scale * lammy * w


def prefetch(X: Lines, order: Array, t: int) -> None:
    """Start loading a row that comes soon after order[t]. Only compiled code can."""


def prefetch_range(array: Array | None, start: int, stop: int) -> None:
    """The same for array[start:stop]."""
