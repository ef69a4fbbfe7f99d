"""All that least squares needs to know of a tall table, gathered in one reading."""

from typing import NamedTuple

import numpy as np

from autoSolver.kernels import FastHessian, survey
from descentcore.arrays import IN_CACHE, Array
from descentcore.data import FAR, Data
from descentcore.gram import TALLER, blocks, gram_shares
from descentcore.losses import Curvature
from descentcore.threads import summed


class Moments(NamedTuple):
    """Of S = X - offsets. The bias absorbs the offsets, which would otherwise drown the digits."""

    gram: Array  # SᵀS
    sums: Array  # of each column of S
    cross: Array  # Sᵀy
    offsets: Array


def moments(data: Data, y: Array) -> Moments:
    if data.is_sparse or data.sparsified:
        return _of_sparse(data, y)
    X, d = data.X, data.d
    sample, offsets = data.some_rows, np.zeros(d)
    means = sample.sum(axis=0) / len(sample)  # the true ones would take another reading
    if data.bias and np.count_nonzero(means**2 > FAR / data.n * data.norms[:d] ** 2):
        offsets = data.medians
    totals = summed(lambda rows: _totals(X[rows], offsets, y[rows]), gram_shares(data.n, d))
    return Moments(totals[:d], totals[d], totals[d + 1], offsets)


def _of_sparse(data: Data, y: Array) -> Moments:
    survey(data)
    data, d = data.centred, data.d
    gram = FastHessian(data, Curvature(np.ones(data.n))).matrix()
    offsets = np.zeros(d) if data.offsets is None else data.offsets
    return Moments(gram[:d, :d], gram[-1, :d], data.gradient(y)[:d], offsets)


def _totals(X: Array, offsets: Array, y: Array) -> Array:
    """SᵀS, then a row of sums and one of Sᵀy. Each block is still in the cache for those."""
    d, is_shifted = X.shape[1], np.count_nonzero(offsets)
    height = min(len(X), max(IN_CACHE // d, TALLER * d))
    totals, ones = np.zeros((d + 2, d)), np.ones(height)
    room, shifts = np.empty_like(X[:height]), offsets[None]
    if is_shifted and len(X) > height:  # numpy is slow to broadcast a short row
        shifts = np.full_like(room, offsets)
    for rows in blocks(slice(0, len(X)), height):
        S = X[rows]
        if is_shifted:
            S = np.subtract(S, shifts[: len(S)], out=room[: len(S)])
        totals[:d] += S.T @ S
        totals[d] += ones[: len(S)].dot(S)
        totals[d + 1] += y[rows].dot(S)
    return totals
