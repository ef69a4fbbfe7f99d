"""What is done to data of any origin, on request: holding out rows, and standardising."""

from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from descentcore.arrays import EPS, Array, Matrix, dense, squared_norms
from descentcore.checks import InputError, check_count, check_matrix
from descentlab.datasets.dataset import Dataset, are_classes

ROUNDING = 16 * EPS  # a column that varies by less than this share of its size is constant


def standardize_cols(X: Matrix, mu: Any = None, sigma: Any = None) -> tuple[Array, Array, Array]:
    """((X - mu) / sigma, mu, sigma). Pass the training set's mu and sigma for other rows.

    A column that is constant up to rounding becomes zeros. The result is dense.
    """
    X = dense(check_matrix(X))
    constant = _are_constant(X.min(axis=0), X.max(axis=0))
    mu = np.where(constant, X[0], X.mean(axis=0)) if mu is None else mu
    Z = X - mu
    Z[:, constant & _are_constant(X[0], mu)] = 0
    if sigma is None:
        sigma = np.where(constant, 1.0, X.std(axis=0))
    Z /= sigma
    return Z, mu, sigma


def _are_constant(low: Array, high: Array) -> Array:
    return abs(high - low) <= ROUNDING * abs(high)


def standardized(data: Dataset) -> Dataset:
    """Both parts, by the training rows' statistics. Sparse data is scaled but not centred."""
    parts = [key for key in ("X", "Xvalid") if key in data]
    if sparse.issparse(data.X):
        scale = sparse.dia_array(([1 / _sparse_sigma(data.X)], [0]), shape=(data.X.shape[1],) * 2)
        changed = {key: data[key] @ scale for key in parts}
    else:
        Z, mu, sigma = standardize_cols(data.X)
        changed = {"X": Z} | {key: standardize_cols(data[key], mu, sigma)[0] for key in parts[1:]}
    return Dataset(**data | changed, name=data.name)


def _sparse_sigma(X: Matrix) -> Array:
    """Each column's standard deviation, or 1 if it has none."""
    n, d = X.shape
    mu, centred = X.sum(axis=0) / n, X.copy()
    centred.data -= mu[X.indices]
    zeros = n - np.bincount(X.indices, minlength=d)
    sigma = np.sqrt((squared_norms(centred, 0) + zeros * mu**2) / n)
    low, high = (dense(extreme(axis=0)).ravel() for extreme in (X.min, X.max))
    return np.where(_are_constant(low, high), 1.0, sigma)


def with_held_out(data: Dataset, share: float, seed: int) -> Dataset:
    """A random share of the rows held out: that share of each class, and never a whole class."""
    if not isinstance(share, Real) or not 0 < share < 1:
        raise InputError(f"--split is a share between 0 and 1, such as 0.2, but it is {share!r}.")
    if data.Xvalid is not None:
        raise InputError("--split cannot be used, since this data has held-out rows already.")
    n = len(data.y)
    groups = np.unique(data.y, return_inverse=True)[1] if are_classes(data.y) else np.zeros(n, int)
    order = np.random.default_rng(check_count("seed", seed, 0)).permutation(n)
    sizes = np.bincount(groups)
    # Rounding the running total keeps the whole at its share, however small the classes are.
    counts = np.minimum(np.diff(np.round(share * sizes.cumsum()), prepend=0), sizes - 1)
    order = order[np.argsort(groups[order], kind="stable")]
    place = np.arange(n) - np.repeat(sizes.cumsum() - sizes, sizes)
    held = np.zeros(n, bool)
    held[order] = place < np.repeat(counts, sizes)
    if not held.any():
        raise InputError(f"--split {share:g} holds out none of the {n:,} rows.")
    X, y = data.X, data.y
    return Dataset(X[~held], y[~held], X[held], y[held], data.features, data.name)
