"""All that least squares needs to know of a tall table, gathered in one reading."""

from typing import NamedTuple

import numpy as np

from autoSolver.by_matrix import FEW
from autoSolver.kernels import FastHessian, survey
from descentcore.arrays import Array
from descentcore.compiled import can_compile, compiled
from descentcore.data import FAR, Data, gram_shares
from descentcore.hessian import TALLER
from descentcore.losses import Curvature
from descentcore.threads import summed

IN_CACHE = 1 << 16  # entries: half a megabyte
SAMPLE = 31  # rows that show each column's usual value
UNUSUAL = 0.1  # with fewer entries than this share, a sparse product is the faster


class Moments(NamedTuple):
    """Of S = X - offsets. The bias absorbs the offsets, which would otherwise drown the digits."""

    gram: Array  # SᵀS
    sums: Array  # of each column of S
    cross: Array  # Sᵀy
    offsets: Array


def moments(data: Data, y: Array) -> Moments:
    if data.is_sparse:
        return _of_sparse(data, y)
    X, d = data.X, data.d
    sample, usual, is_sparse = X[:: max(1, data.n // SAMPLE)], np.zeros(d), False
    is_far = data.n * (sample.sum(axis=0) / len(sample)) ** 2 > FAR * data.norms[:d] ** 2
    if data.bias and (d > FEW or is_far.any()):
        usual = np.sort(sample, axis=0)[len(sample) // 2]
        # Dummy columns, standardised or not, are sparse once their usual value is taken off.
        is_sparse = d > FEW and np.mean(sample != usual) < UNUSUAL and can_compile()
        if not (is_sparse or is_far.any()):
            usual[:] = 0  # which spares a copy of X
    add = compiled(_add_unusual) if is_sparse else _add_blocks

    def of_share(rows: slice) -> Array:
        totals = np.zeros((d + 2, d))
        add(X[rows], usual, y[rows], totals)
        return totals

    totals = summed(of_share, gram_shares(data.n, d))
    return Moments(totals[:d], totals[d], totals[d + 1], usual)


def _of_sparse(data: Data, y: Array) -> Moments:
    survey(data)
    data, d = data.centred, data.d
    gram = FastHessian(data, Curvature(np.ones(data.n))).matrix()
    offsets = np.zeros(d) if data.offsets is None else data.offsets
    return Moments(gram[:d, :d], gram[-1, :d], data.gradient(y)[:d], offsets)


def _add_blocks(X: Array, offsets: Array, y: Array, totals: Array) -> None:
    """Add SᵀS, then a row of sums and one of Sᵀy. Each block is still in the cache for those."""
    d, is_shifted = X.shape[1], offsets.any()
    height = min(len(X), max(IN_CACHE // d, TALLER * d))
    room, ones = np.empty_like(X[:height]), np.ones(height)
    for start in range(0, len(X), height):
        S = X[start : start + height]
        if is_shifted:
            S = np.subtract(S, offsets, out=room[: len(S)])
        totals[:d] += S.T @ S
        totals[d] += ones[: len(S)] @ S
        totals[d + 1] += y[start : start + height] @ S


def _add_unusual(X: Array, offsets: Array, y: Array, totals: Array) -> None:
    """The same, for an S that is mostly zeros."""
    n, d = X.shape
    where, values = np.empty(d, np.uint32), np.empty(d)
    for i in range(n):
        count = 0
        for j in range(d):
            if X[i, j] != offsets[j]:
                where[count], values[count], count = j, X[i, j] - offsets[j], count + 1
        for a in range(count):
            totals[d, where[a]] += values[a]
            totals[d + 1, where[a]] += values[a] * y[i]
            for b in range(a + 1):
                totals[where[a], where[b]] += values[a] * values[b]
    for a in range(d):
        for b in range(a):
            totals[b, a] = totals[a, b]
