"""Array types, and the few whole-matrix operations that differ between dense and sparse."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # a 2-D numpy array or a scipy sparse array
FunObj: TypeAlias = Callable[..., tuple[float, Array]]

EPS = float(np.finfo(float).eps)
TINY = float(np.finfo(float).tiny)
IN_CACHE = 1 << 15  # entries that a core's own cache holds, beside a copy of them


def dense(X: Matrix) -> Array:
    return X if isinstance(X, np.ndarray) else X.toarray()


def with_values(X: Matrix, values: Array) -> Matrix:
    """Compressed X with other stored values. Unlike scipy's operations, this never sorts."""
    kind = sparse.csc_array if X.format == "csc" else sparse.csr_array
    return kind((values, X.indices, X.indptr), shape=X.shape)


def squared(X: Matrix) -> Matrix:
    """X with each entry squared."""
    return with_values(X, X.data**2) if sparse.issparse(X) else X * X


def squared_norms(X: Matrix, axis: int) -> Array:
    """The squared length of each column (axis 0) or row (axis 1)."""
    if axis == 0:
        X = X.T
    if not sparse.issparse(X):
        return np.einsum("ij,ij->i", X, X)
    if X.format != "csr":
        return squared(X.tocsc()) @ np.ones(X.shape[1])
    sums, filled = np.zeros(X.shape[0]), np.diff(X.indptr) > 0
    sums[filled] = np.add.reduceat(X.data**2, X.indptr[:-1][filled])
    return sums


def scale_rows(X: Matrix, factors: Array) -> Matrix:
    if sparse.issparse(X):
        each = factors[X.indices] if X.format == "csc" else factors.repeat(np.diff(X.indptr))
        return with_values(X, X.data * each)
    return X * factors[:, None]


def with_ones(X: Matrix, first: bool = False) -> Matrix:
    """X with a column of ones put last, or first."""
    ones = np.ones((X.shape[0], 1), X.dtype)
    if sparse.issparse(X):
        kind = sparse.csc_array if X.format == "csc" else sparse.csr_array
        blocks = [kind(ones), kind(X)]
        return kind(sparse.hstack(blocks if first else blocks[::-1]))
    return np.hstack([ones, X] if first else [X, ones])


def diagonal_of(H: Array) -> Array:
    """As a view that may be written to."""
    view = H.diagonal()
    view.setflags(write=True)
    return view


def per_row(values: Array, w: Array) -> Array:
    """One value per row of w, shaped to broadcast whether w is a vector or a matrix."""
    return values.reshape((-1,) + (1,) * (w.ndim - 1))


def dot(u: Array, v: Array) -> float:
    """Σ u v, for arrays of one shape."""
    order: Any = "F" if u.flags.f_contiguous else "C"
    return float(u.ravel(order).dot(v.ravel(order)))


def length(v: Array) -> float:
    """The Euclidean norm of an array of any shape."""
    flat = v.ravel("K")
    return math.sqrt(flat.dot(flat))
