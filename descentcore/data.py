"""X, its two products, and what the solvers need to know of it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from descentcore.arrays import (
    EPS,
    Array,
    Matrix,
    dense,
    length,
    squared_norms,
    with_ones,
    with_values,
)
from descentcore.checks import as_matrix, check_finite
from descentcore.compiled import pays_to_compile
from descentcore.compressed import as_columns, differences, product
from descentcore.gram import NARROW, gram_shares
from descentcore.primitives import Lines, by_columns, by_rows
from descentcore.products import crossed, times
from descentcore.threads import DENSE_SHARE, in_parallel, one_blas_thread, slices, summed

BLOCK = 1 << 18  # entries handled at once: X is never copied whole, and the copy stays in cache
SINGLE_RANGE = 1e15  # well under the root of the largest float32
WIDEST_TABLE = 256  # columns; past that, the calls that it saves no longer count
SAMPLE = 31  # rows that show each column's usual value
UNUSUAL = 0.15  # with fewer entries than this share, sparse products are the faster
LONG_FIT = 10**7  # entries, from which that saves more time than the compiler takes to load
FAR = 0.99  # a column is centred if its mean makes up this share of its squared length


def _identity(v: Array) -> object:
    return v.strides, v.tobytes("A")


class Data:
    """X, with an implied last column of ones if there is a bias, and what is known about it."""

    def __init__(self, X: Matrix, bias: bool, offsets: Array | None = None) -> None:
        self.X, self.bias = X, bias
        self.offsets = offsets  # what `centred` took off each column
        self.n, self.d = X.shape
        self.is_sparse = sparse.issparse(X)
        self.size = X.nnz if self.is_sparse else X.size
        self.mostly_empty = self.size < 0.05 * self.n * self.d
        self._products: dict[str, tuple[object, Array]] = {}

    @classmethod
    def checked(cls, X: Any, bias: bool) -> "Data":
        """From a user's X. If it is dense, the lengths that a fit needs anyway show any NaN."""
        data = cls(as_matrix(X), bias)
        with np.errstate(all="ignore"), one_blas_thread(data.size, DENSE_SHARE):
            if data.is_sparse or not length(data.norms) < np.inf:
                check_finite(data.X, "X")
        return data

    def scores(self, w: Array) -> Array:
        """Xw + b. Softmax scores are stored by column, where numpy sums over classes fastest."""
        weights = w[: self.d]
        if not weights.any():
            z = np.zeros((self.n, *w.shape[1:]), w.dtype, order="F")
        elif self.is_sparse:
            z = np.asfortranarray(product(self.X, weights))
        else:
            z = np.empty((self.n, *w.shape[1:]), np.result_type(w, self.X), order="F")
            in_parallel(lambda rows: times(self.X[rows], weights, z[rows]), self._shares(w.ndim))
        if self.bias:
            z += w[-1]
        return z

    def precise_scores(self, w: Array) -> Array:
        """Xw + b, summed in extended precision where the machine has it."""
        wide, height = w.astype(np.longdouble), BLOCK * self.n // (self.size + 1) + 1
        starts = range(0, self.n, height)
        z = np.concatenate([self.X[start : start + height] @ wide[: self.d] for start in starts])
        return (z + wide[-1] if self.bias else z).astype(float, order="F")

    def gradient(self, slopes: Array) -> Array:
        """Xᵀ slopes, with a last row for the bias."""
        if self.is_sparse:
            g = product(self.transposed, slopes)
        else:
            g = summed(lambda rows: crossed(self.X[rows], slopes[rows]), self._shares(slopes.ndim))
        if self.bias:
            return np.concatenate([g, slopes.sum(axis=0, keepdims=True)])
        return np.ascontiguousarray(g)

    def _shares(self, ndim: int = 1) -> list[slice]:
        """The rows for each thread of a dense product. BLAS takes twice as long with a matrix."""
        return slices(self.n, ndim * self.size / DENSE_SHARE)

    def recall(self, method: Callable[[Array], Array], v: Array) -> Array:
        """Its `scores` or `gradient` of v, not recomputed if that was the last v asked for.

        A solver, its certificate and the next fit on a path often need the very same product.
        """
        name, identity = method.__name__, _identity(v)
        if name not in self._products or self._products[name][0] != identity:
            self._products[name] = identity, method(v)
        return self._products[name][1]

    def remember(self, method: Callable[[Array], Array], v: Array, result: Array) -> None:
        self._products[method.__name__] = _identity(v), result

    def rows(self, index: Array) -> Matrix:
        """Some rows, with the column of ones written out."""
        return with_ones(self.X[index]) if self.bias else self.X[index]

    def sample(self, rows: Array) -> "Data":
        return Data(self.X[rows], self.bias)

    def columns(self, index: Array) -> "Data":
        """Some columns, in increasing order, and the bias."""
        if len(index) == self.d:
            return self
        X = (
            self.X.take(index, axis=1)
            if not self.is_sparse and self.X.flags.c_contiguous
            else self.by_column[:, index]
        )
        return Data(X, self.bias, None if self.offsets is None else self.offsets[index])

    def fullest(self, count: int) -> Array:
        """The rows of w for the columns with most entries (if dense, the longest) and the bias."""
        rank = self.counts if self.is_sparse else self.norms[: self.d]
        chosen = np.argpartition(-rank, min(count, self.d - 1))[:count]
        return np.append(np.sort(chosen), np.arange(self.d, self.d + self.bias))

    @cached_property
    def written_out(self) -> Matrix:
        """X with the bias's column of ones, last."""
        return with_ones(self.X) if self.bias else self.X

    @cached_property
    def single(self) -> "Data":
        """The same in float32, if that can hold its squares."""
        if not 1 / SINGLE_RANGE < self.norms[: self.d].max(initial=0) < SINGLE_RANGE:
            return self
        return self._in_single()

    def _in_single(self) -> "Data":
        if self.is_sparse:
            return Data(with_values(self.X, self.X.data.astype(np.float32)), self.bias)
        return Data(self.X.astype(np.float32), self.bias)

    def forget_single(self) -> None:
        """Make room for a matrix."""
        vars(self).pop("single", None)

    @cached_property
    def gram(self) -> Array:
        """XᵀX for dense X, the bias's column included."""
        gram = np.empty((self.d + self.bias,) * 2)
        shares = gram_shares(self.n, self.d)
        gram[: self.d, : self.d] = summed(lambda rows: self.X[rows].T @ self.X[rows], shares)
        if self.bias:
            gram[-1, :-1] = gram[:-1, -1] = self.means * self.n
            gram[-1, -1] = self.n
        return gram

    @cached_property
    def row_squares(self) -> Array:
        return squared_norms(self.X, axis=1)

    @cached_property
    def counts(self) -> Array:
        """The entries stored in each column of X."""
        if not self.is_sparse:
            return np.full(self.d, self.n)
        if self.X.format == "csc":
            return np.diff(self.X.indptr)
        return np.bincount(self.X.indices, minlength=self.d)

    @cached_property
    def coarseness(self) -> Array:
        """Each column's rounding relative to its spread, in units of ε."""
        return np.divide(
            self.raw_norms, self.norms, out=np.ones(len(self.norms)), where=self.norms > 0
        )

    @cached_property
    def transposed(self) -> Matrix:
        return self.X.T

    @cached_property
    def by_column(self) -> Matrix:
        return as_columns(self.X) if self.is_sparse else self.X

    @cached_property
    def row_lines(self) -> Lines:
        """X, as compiled loops take it."""
        return by_rows(self.X)

    @cached_property
    def column_lines(self) -> Lines:
        return by_columns(self.by_column)

    @cached_property
    def norms(self) -> Array:
        """The length of each column, the bias's too."""
        if "gram" in vars(self):
            return np.sqrt(self.gram.diagonal())
        if self.is_sparse:
            squares = squared_norms(self.X, axis=0)
        else:
            squares = summed(lambda rows: squared_norms(self.X[rows], axis=0), self._shares())
        return np.sqrt(np.concatenate([squares, [self.n]]) if self.bias else squares)

    @cached_property
    def raw_norms(self) -> Array:
        """The lengths before centring, which set how finely the data is known."""
        if self.offsets is None:
            return self.norms
        return np.hypot(self.norms, np.concatenate([self.offsets, [0]]) * self.n**0.5)

    @cached_property
    def noise(self) -> Array:
        """How much of each entry of Xᵀθ, for θ of length 1, may be rounding: in the sum or in X."""
        return self.rounding * self.norms + 4 * EPS * self.raw_norms / self.n**0.5

    @property
    def rounding(self) -> float:
        """Of a sum xᵀu over the rows, relative to ‖x‖ ‖u‖."""
        return EPS * (4 + self.n**0.5)

    @cached_property
    def means(self) -> Array:
        return self.gradient(np.ones(self.n))[: self.d] / self.n

    @property
    def some_rows(self) -> Array:
        """Of dense X, evenly spaced."""
        return self.X[:: self.n // SAMPLE + 1]

    @cached_property
    def medians(self) -> Array:
        """Of `some_rows`; each is a value that its column holds."""
        return np.sort(self.some_rows, axis=0)[len(self.some_rows) // 2]

    @property
    def centred(self) -> "Data":
        """The same scores from X less some `offsets`, which the bias absorbs, stored for speed."""
        return self._centred or self

    @cached_property
    def _centred(self) -> "Data | None":
        if self.offsets is not None:
            return None
        if self.sparsified:
            return self.sparsified
        offsets = self._far_means()
        if not self.is_sparse and self.d <= min(self.n, WIDEST_TABLE) and self.size <= DENSE_SHARE:
            return Table.of(self, offsets)
        if offsets is None:
            return None
        if not self.is_sparse:
            return Data(self.X - offsets, True, offsets)
        X = self.X.tocsr()
        return Data(with_values(X, X.data - offsets[X.indices]), True, offsets)

    @cached_property
    def sparsified(self) -> "Data | None":
        """A tall table of dummy columns, standardised or not, is sparse less their usual values."""
        if self.is_sparse or not NARROW < self.d <= self.n or self.size <= BLOCK:
            return None
        usual = self.medians * self.bias
        if np.mean(self.some_rows != usual) > UNUSUAL or not pays_to_compile(self.size > LONG_FIT):
            return None
        X = differences(self.X, usual, 2 * UNUSUAL * self.size)  # or the sample has misled us
        return None if X is None else Data(X, self.bias, usual if self.bias else None)

    def _far_means(self) -> Array | None:
        """Each column's mean if that would drown its digits, else zero. None if none would."""
        if not self.bias:
            return None
        far = self.means**2 > FAR / self.n * self.norms[:-1] ** 2
        if self.is_sparse:
            far &= self.counts == self.n  # it stays as sparse as it is
        if not np.count_nonzero(far):
            return None
        first = dense(self.X[:1])[0]
        # A constant column must become exactly zero, and its mean may be off by rounding.
        is_mean = np.abs(first - self.means) <= self.n * EPS * np.abs(first)
        return np.where(is_mean, first, self.means) * far

    def terms(self, w: Array) -> float:
        """The length of the terms that add up to the scores, before they cancel."""
        return length(self.norms.dot(np.abs(w)))

    def shift_bias(self, w: Array, sign: int) -> Array:
        """Move w into (+1) or out of (-1) the coordinates of this centred data."""
        if self.offsets is None:
            return w
        shifted = w.copy()
        shifted[-1] += sign * self.offsets.dot(w[:-1])
        return shifted


class Table(Data):
    """Small dense data, stored by column with its ones: a product is then a single call."""

    _centred = None

    def __init__(self, A: Array, bias: bool, offsets: Array | None) -> None:
        super().__init__(A[:, : A.shape[1] - bias], bias, offsets)
        self.written_out = A

    @classmethod
    def of(cls, data: Data, offsets: Array | None) -> "Table":
        table = cls(np.empty((data.n, data.d + data.bias), order="F"), data.bias, offsets)
        table.X[:], table.written_out[:, data.d :] = data.X, 1
        if offsets is None:
            table.norms = data.norms
        else:
            table.X -= offsets
        return table

    def scores(self, w: Array) -> Array:
        return w.T.dot(self.written_out.T).T

    def gradient(self, slopes: Array) -> Array:
        return self.written_out.T.dot(slopes)

    def _in_single(self) -> Data:
        return Table(self.written_out.astype(np.float32), self.bias, None)

    def sample(self, rows: Array) -> Data:
        return Table(self.written_out.T.take(rows, axis=1).T, self.bias, None)

    def columns(self, index: Array) -> Data:
        kept = np.append(index, self.d) if self.bias else index
        offsets = None if self.offsets is None else self.offsets[index]
        return Table(self.written_out.T[kept].T, self.bias, offsets)
