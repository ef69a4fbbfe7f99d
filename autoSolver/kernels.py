"""Compiled, threaded passes over sparse rows, which need none of scipy's temporary copies."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from descentcore.arrays import Array, diagonal_of
from descentcore.compiled import compiled
from descentcore.compressed import is_worth_compiling
from descentcore.data import Data
from descentcore.hessian import Hessian
from descentcore.primitives import Lines, add_row, row_dot
from descentcore.threads import LEAST_SHARE, spans, summed


def is_compiled(data: Data) -> bool:
    """Whether the kernels serve this data."""
    return data.is_sparse and is_worth_compiling(data.X)


def survey(data: Data) -> None:
    """Find the statistics of the rows and columns in one pass; each alone would take longer."""
    if "counts" in vars(data) or not is_compiled(data):
        return
    row_squares = np.empty(data.n)
    counts, sums, squares = _gathered(_survey_rows, data, (data.d, 3), row_squares).T
    data.counts, data.means, data.row_squares = counts.astype(int), sums / data.n, row_squares
    data.norms = np.sqrt(np.append(squares, data.n) if data.bias else squares)


class FastHessian(Hessian):
    """A Hessian that uses the kernels where they serve."""

    def times(self, v: Array) -> Array:
        if self.k > 1 or not is_compiled(self.data):
            return super().times(v)
        padded = np.zeros(self.data.d + 1, self.data.X.dtype)
        padded[: len(v)] = v
        return self._with_ones(_product_rows, padded) + self.ridge * v

    def diagonal(self) -> Array:
        if self.k > 1 or not is_compiled(self.data):
            return super().diagonal()
        return self._with_ones(_diagonal_rows) + self.ridge

    def matrix(self, entries: Array | None = None) -> Array:
        data = self.data
        if self.k > 1 or not is_compiled(data):
            return super().matrix(entries)
        entries = np.arange(self.size) if entries is None else entries
        size, places = len(entries), np.full(data.d + 1, -1, np.int32)
        places[entries] = np.arange(size)
        half = _gathered(_gram_rows, data, (size, size), self.curvature.diagonal, places)
        H = half + half.T
        diagonal_of(H)[:] = half.diagonal() + self.ridge[entries]
        return H

    def importance(self) -> Array:
        """Each row's curvature, as a multiple of the mean."""
        D = self.curvature.diagonal
        weight = D if D.ndim == 1 else D.sum(axis=1)
        return weight / weight.mean()

    def sample(self, chance: Array) -> "FastHessian":
        """An unbiased estimate that keeps each row with its own chance."""
        rng = np.random.default_rng(int(chance.sum()))  # so that one sample's errors do not recur
        draws = rng.random(len(chance), np.float32)
        data, rows = self.data, np.flatnonzero(draws < chance)
        curvature = self.curvature.take(rows).weighted(1 / chance[rows])
        return FastHessian(data.sample(rows), curvature, self.ridge)

    def single(self) -> "FastHessian":
        return FastHessian(self.data.single, self.curvature.single(), self.ridge)

    def _with_ones(self, kernel: Callable[..., None], *arguments: Any) -> Array:
        """A kernel's sums over the columns and a column of ones, which only a bias keeps."""
        D = self.curvature.diagonal
        return _gathered(kernel, self.data, (self.data.d + 1,), D, *arguments)[: self.size]


def _gathered(
    kernel: Callable[..., None], data: Data, shape: tuple[int, ...], *rest: Array
) -> Array:
    """The sums that kernel(X, start, stop, sums, *rest) gathers from all the rows."""
    run, X = compiled(kernel), data.row_lines

    def share(span: tuple[int, int]) -> Array:
        sums = np.zeros(shape, X.data.dtype)
        run(X, *span, sums, *rest)
        return sums

    # A thread has sums of its own, which must not outweigh its share of X.
    return summed(share, spans(X.indptr, max(LEAST_SHARE, math.prod(shape))))


def _survey_rows(X: Lines, start: int, stop: int, sums: Array, row_squares: Array) -> None:
    for i in range(start, stop):
        total = 0.0
        for p in range(X.indptr[i], X.indptr[i + 1]):
            j, x = X.indices[p], X.data[p]
            sums[j, 0] += 1
            sums[j, 1] += x
            sums[j, 2] += x * x
            total += x * x
        row_squares[i] = total


def _product_rows(X: Lines, start: int, stop: int, sums: Array, D: Array, v: Array) -> None:
    total = 0.0
    for i in range(start, stop):
        change = D[i] * (row_dot(X, i, v) + v[-1])
        add_row(X, i, change, sums)
        total += change
    sums[-1] = total


def _diagonal_rows(X: Lines, start: int, stop: int, sums: Array, D: Array) -> None:
    for i in range(start, stop):
        for p in range(X.indptr[i], X.indptr[i + 1]):
            sums[X.indices[p]] += D[i] * X.data[p] * X.data[p]
    sums[-1] = D[start:stop].sum()


def _gram_rows(X: Lines, start: int, stop: int, half: Array, D: Array, places: Array) -> None:
    """Adds each pair of a row's chosen entries once, on either side of the diagonal."""
    where, values = np.empty(len(half) + 1, np.uint32), np.empty(len(half) + 1)
    for i in range(start, stop):
        where[0], values[0], count = places[-1], 1.0, int(places[-1] >= 0)
        for p in range(X.indptr[i], X.indptr[i + 1]):
            place = places[X.indices[p]]
            where[count], values[count] = place, X.data[p]
            count += place >= 0
        for a in range(count):
            line, scaled = half[where[a]], D[i] * values[a]
            for b in range(a + 1):
                line[where[b]] += scaled * values[b]
