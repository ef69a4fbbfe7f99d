"""What is done to data of any origin, on request: holding out rows, and standardising."""

from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from descentcore.arrays import EPS, Array, Matrix, dense, squared_norms
from descentcore.checks import InputError, check_count, check_matrix
from descentlab.datasets.dataset import Dataset

ROUNDING = 1000 * EPS  # a column that varies by less than this share of its size is constant
SINGLE_ROUNDING = 4 * float(np.finfo(np.float32).eps)


def standardize_cols(X: Matrix, mu: Any = None, sigma: Any = None) -> tuple[Array, Array, Array]:
    """((X - mu) / sigma, mu, sigma). Pass the training set's mu and sigma for other rows.

    A column that is constant up to rounding becomes zeros. The result is dense.
    """
    rounding = SINGLE_ROUNDING if getattr(X, "dtype", None) == np.float32 else ROUNDING
    X = dense(check_matrix(X))
    constant = _are_constant(X, rounding)
    if mu is None:
        mu = np.where(constant, X[0], X.mean(axis=0))
    if sigma is None:
        sigma = np.where(constant, 1.0, X.std(axis=0))
    Z = X - mu
    Z[:, constant & np.isclose(X[0], mu, rtol=rounding, atol=0)] = 0
    Z /= sigma
    return Z, mu, sigma


def _are_constant(X: Matrix, rounding: float = ROUNDING) -> Array:
    low, high = dense(X.min(axis=0)).ravel(), dense(X.max(axis=0)).ravel()
    return high - low <= rounding * abs(high)


def standardized(data: Dataset) -> Dataset:
    """Both parts, by the training rows' means and deviations."""
    parts = [key for key in ("X", "Xvalid") if key in data]
    if sparse.issparse(data.X):
        mu, scale = _sparse_statistics(data.X)
        changed = {key: _sparse_standardized(data[key], mu, scale) for key in parts}
    else:
        Z, mu, sigma = standardize_cols(data.X)
        changed = {"X": Z} | {key: standardize_cols(data[key], mu, sigma)[0] for key in parts[1:]}
    return Dataset(**data | changed, name=data.name)


def _sparse_statistics(X: Matrix) -> tuple[Array, Array]:
    """What to subtract and multiply by. A column that is mostly zeros is not centred."""
    n, d = X.shape
    mu, centred = X.sum(axis=0) / n, X.copy()
    centred.data -= mu[X.indices]
    zeros = n - np.bincount(X.indices, minlength=d)
    sigma = np.sqrt((squared_norms(centred, 0) + zeros * mu**2) / n)
    return np.where(2 * zeros < n, mu, 0), 1 / np.where(_are_constant(X), np.inf, sigma)


def _sparse_standardized(X: Matrix, mu: Array, scale: Array) -> Matrix:
    ones = sparse.csr_array(np.ones((X.shape[0], 1)))
    Z = sparse.csr_array(X) - ones @ sparse.csr_array(mu[None])
    Z.data *= scale[Z.indices]
    return Z


def with_held_out(data: Dataset, share: float, seed: int) -> Dataset:
    """A random share of the rows held out: that share of each class, and never a whole class."""
    if not isinstance(share, Real) or not 0 < share < 1:
        raise InputError(f"--split is a share between 0 and 1, such as 0.2, but it is {share!r}.")
    if data.Xvalid is not None:
        raise InputError("--split cannot be used, since this data has held-out rows already.")
    n = len(data.y)
    labels, groups = np.unique(data.y, return_inverse=True)
    if data.y.dtype == float and len(labels) > max(2, n / 2):  # values, not classes
        groups = np.zeros(n, int)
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
