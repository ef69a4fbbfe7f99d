"""The Hessian XᵀDX + λI of a smooth problem, and ways to solve with it."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial, reduce
from itertools import islice, starmap
from operator import iadd
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dtpqrt

from descentcore.algebra import Operator, conjugate_steps
from descentcore.arrays import (
    EPS,
    Array,
    Matrix,
    dense,
    diagonal_of,
    dot,
    length,
    per_row,
    scale_rows,
    squared,
    squared_norms,
)
from descentcore.data import BLOCK, Data, Table
from descentcore.gram import (
    PANEL,
    TALLER,
    blocks,
    gram,
    gram_shares,
    is_thin,
    weighted_gram,
    wide_gram,
)
from descentcore.inverse import Inverse
from descentcore.losses import Curvature
from descentcore.threads import summed

DIRECT_LIMIT = 2500  # the most unknowns for which a matrix is written out: 50 MB, a few times over
LARGEST_BLOCK = 8 * BLOCK  # entries: 17 MB
REFLECTIONS = 32  # that QR applies at once
NULL = 32 * EPS  # of the terms in Xu, what rounding may leave of a null direction
ROUNDS = 3  # of solving for what the last solve left over

# Least squares with no penalty needs the same one for its solver and for its certificate.
_PLAIN_INVERSES: WeakKeyDictionary[Data, Inverse] = WeakKeyDictionary()


def direct_limit(data: Data) -> float:
    """The most unknowns for a matrix, which may be a little larger than dense data itself."""
    return DIRECT_LIMIT if data.is_sparse else max(DIRECT_LIMIT, (1.5 * data.size) ** 0.5)


class Hessian:
    """As a matrix, its rows and columns follow w.ravel()."""

    def __init__(self, data: Data, curvature: Curvature, ridge: Array | None = None) -> None:
        self.data, self.curvature = data, curvature
        self.shape = (data.d + data.bias, *curvature.diagonal.shape[1:])
        self.k = self.shape[1] if len(self.shape) > 1 else 1
        self.size = self.shape[0] * self.k
        self.ridge = np.zeros(self.shape[0]) if ridge is None else ridge.ravel()

    def times(self, v: Array) -> Array:
        u = self.data.scores(v.astype(self.data.X.dtype, copy=False))
        return self.data.gradient(self.curvature.times(u)) + self.ridges * v

    @cached_property
    def ridges(self) -> Array:
        """Shaped like w, as numpy is slow to broadcast along a few classes."""
        return self.ridge.repeat(self.k).reshape(self.shape)

    def diagonal(self) -> Array:
        D = self.curvature.diagonal
        total = self._summed(lambda X, part: squared(X).T @ part.diagonal, 1)
        if self.data.bias:
            total = np.concatenate([total, D.sum(axis=0, keepdims=True)])
        return total + self.ridges

    def single(self) -> "Hessian":
        """The same in float32, which halves the memory traffic of a product."""
        return Hessian(self.data.single, self.curvature.single(), self.ridge)

    def matrix(self, entries: Array | None = None) -> Array:
        """The Hessian written out, whole or for some entries of w, in increasing order."""
        data, width = self.data, self.size if entries is None else len(entries)
        features = None if entries is None or width == self.size else entries // self.k
        if self.k > 1 and entries is not None and width < self.size:
            H = self._summed(partial(self._across, entries), width)
        elif self.k > 1:
            H = self._all_classes()
        elif isinstance(data, Table):
            A = data.written_out
            H = weighted_gram(A if features is None else A.T[features].T, self.curvature.diagonal)
        elif not data.is_sparse and self.size <= DIRECT_LIMIT and self.is_constant:
            H = data.gram.copy() if features is None else data.gram[features[:, None], features]
        else:
            H = self._gram(lambda X, part: self._scaled(X, features, np.sqrt(part.diagonal)), width)
        H = np.asarray(H, float)
        diagonal_of(H)[:] += self.ridge.repeat(self.k) if features is None else self.ridge[features]
        return H

    @property
    def is_constant(self) -> bool:
        """Whether the loss's part is just XᵀX."""
        return bool((self.curvature.diagonal == 1).all())

    def root(self, entries: Array | None = None) -> Array:
        """R with RᵀR = `matrix`, by QR: slower, but it does not square the condition number."""
        entries = np.arange(self.size) if entries is None else entries
        features, classes = np.divmod(entries, self.k)
        parts, ridge = self._root_rows(features, classes), self.ridge[features]
        if self.data.n * self.k < len(entries) and not ridge.any():  # QR would add rows
            return np.asfortranarray(np.vstack(list(parts)))
        R, together = np.diag(np.sqrt(ridge)).T, min(REFLECTIONS, len(entries))
        for rows in parts:
            R = dtpqrt(0, together, R, rows, overwrite_a=True)[0]
        return R

    def shifted_matrix(self) -> Array:
        """Softmax ignores a shift of all classes alike; this `matrix` gives it curvature."""
        H = self.matrix()
        if self.k > 1:
            own = np.einsum("icid->icd", H.reshape(self.shape * 2))
            own += np.einsum("icc->i", own)[:, None, None] / self.k**2
        return H

    def shifted_root(self) -> Array:
        """The `root` of that."""
        R = self.root()
        if self.k == 1:
            return R
        typical = squared_norms(R, axis=0).reshape(self.shape).sum(axis=1) / self.k**2
        return np.hstack([R.T, np.diag(np.sqrt(typical)).repeat(self.k, axis=0)]).T

    def inverse(self) -> Inverse:
        """A direct solver that is as careful as the conditioning demands."""
        if self.ridge.any() or not self.is_constant:
            return Inverse(self)
        if self.data not in _PLAIN_INVERSES:
            _PLAIN_INVERSES[self.data] = Inverse(self)
        return _PLAIN_INVERSES[self.data]

    def null_part(self, u: Array, solve: Operator) -> Array | None:
        """What `solve` leaves of u, if H has no curvature along that; else None."""
        data, v = self.data, u.reshape(self.shape)
        if self.k > 1:  # a shift of all classes alike is null, but of no interest
            v = v - v.mean(axis=1, keepdims=True)
        rounding = NULL * length(per_row(data.coarseness, v) * self.lengths * v)
        for _ in range(ROUNDS):
            v = v - solve(self.times(v))
            change = data.scores(v)
            bend = dot(change, self.curvature.times(change)) + dot(v, self.ridges * v)
            if bend <= rounding**2:
                return v.reshape(u.shape)
        return None

    @cached_property
    def lengths(self) -> Array:
        return np.sqrt(self.diagonal())

    def solver(self) -> "Inverse | Iterated":
        """g -> H⁻¹g, to the last digits."""
        return self.inverse() if self.size <= direct_limit(self.data) else Iterated(self)

    def _all_classes(self) -> Array:
        """The whole of a softmax Hessian."""

        def spread(X: Matrix, part: Curvature) -> Array:
            roots = np.ones(X.shape[0], X.dtype) if part.weights is None else np.sqrt(part.weights)
            columns = self._scaled(X, None, roots)
            return np.multiply(columns.T[:, None], part.P.T, order="C").reshape(self.size, -1).T

        H = self._gram(spread, self.size).reshape(self.shape * 2)
        same = np.einsum("icjc->icj", H)
        same[:] = 0  # p(1 - p) as a sum over the other classes, as p - p² would lose digits
        same[:] = -(H @ np.ones(self.k, H.dtype))
        return np.negative(H, out=H).reshape(self.size, -1)

    def _across(self, entries: Array, X: Matrix, part: Curvature) -> Array:
        """Some rows' share of a softmax Hessian for some entries."""
        features, classes = np.divmod(entries, self.k)
        P = part.P.T if part.weights is None else part.P.T * np.sqrt(part.weights)
        distinct, places = np.unique(features, return_inverse=True)
        columns = self._scaled(X, distinct, np.ones(X.shape[0], X.dtype)).T.copy()
        A = columns[places]
        A *= P[classes]
        H, roots = -(A @ A.T), np.sqrt(part.diagonal.T)
        for c in range(self.k):
            same = np.flatnonzero(classes == c)
            H[same[:, None], same] = gram((columns[places[same]] * roots[c]).T)
        return H

    def _root_rows(self, features: Array, classes: Array) -> Iterator[Array]:
        """Blocks of rows whose Gram matrices add up to the loss's part."""
        for X, part in self._blocks(len(features), slice(0, self.data.n)):
            if part.P is None:
                yield dense(self._scaled(X, features, np.sqrt(part.diagonal)))
                continue
            rows = self._scaled(X, features, np.ones(X.shape[0]))
            for c in range(self.k):  # diag(p) - p pᵀ = Σ_c p_c (e_c - p)(e_c - p)ᵀ
                yield np.sqrt(part.P[:, [c]]) * ((classes == c) - part.P[:, classes]) * rows

    def _scaled(self, X: Matrix, features: Array | None, factors: Array) -> Matrix:
        """These columns or all, each row times its factor. Column d is the bias's ones."""
        width = self.shape[0]
        if features is not None:
            width, stored = len(features), features[features < self.data.d]
            if len(stored) != self.data.d or (stored[1:] == stored[:-1]).any():
                X = X[:, stored]
        if self.k == 1 and is_thin(X):
            ones = np.tile(factors[:, None], width - X.shape[1])
            return sparse.hstack([scale_rows(X, factors), sparse.csr_array(ones)], "csr")
        X = dense(X)
        A = np.empty_like(X, shape=(len(X), width))
        np.multiply(X, factors[:, None], out=A[:, : X.shape[1]])
        A[:, X.shape[1] :] = factors[:, None]
        return A

    def _gram(self, rows_of: Callable[[Matrix, Curvature], Matrix], width: int) -> Array:
        """AᵀA, where A has this width and `rows_of` makes its blocks."""
        if width <= 2 * PANEL:
            return self._summed(lambda X, part: gram(rows_of(X, part)), width)
        return wide_gram(starmap(rows_of, self._blocks(width, slice(0, self.data.n))), width)

    def _summed(self, of_block: Callable[[Matrix, Curvature], Array], width: int) -> Array:
        """The sum over blocks of rows, whose matrices have this width."""

        def of_share(rows: slice) -> Array:
            return reduce(iadd, starmap(of_block, self._blocks(width, rows)))

        return summed(of_share, gram_shares(self.data.n, width))

    def _blocks(self, width: int, rows: slice) -> Iterator[tuple[Matrix, Curvature]]:
        """These rows and their curvature, in blocks for a matrix of this width."""
        data = self.data
        widest = max(width, data.size // data.n, 1)
        height = max(BLOCK // widest, min(TALLER * width, LARGEST_BLOCK // width), 1)
        if data.n == rows.stop - rows.start <= height:
            yield data.X, self.curvature
            return
        X = data.X.tocsr() if data.is_sparse else data.X
        for block in blocks(rows, height):
            yield X[block], self.curvature.take(block)


def dividing(diagonal: Array) -> Operator:
    scale = np.divide(1, diagonal, out=np.zeros(diagonal.shape), where=diagonal > 0)
    return partial(np.multiply, scale)


def with_head(diagonal: Array, head: Array, solve: Operator) -> Operator:
    """A preconditioner that uses `solve` for the rows `head` of w, and divides the others."""
    divide = dividing(diagonal)

    def precondition(r: Array) -> Array:
        x = divide(r)
        x[head] = solve(r[head])
        return x

    return precondition


class Iterated:
    """`Inverse` for an H too large to write out: conjugate gradients, to the last digits."""

    HEAD = 200  # the weights of the fullest columns, where raw units are, get a direct solve
    TOL = EPS**0.5  # so two rounds reach rounding
    MOST_STEPS = 2000  # in a round; what needs more is not certified

    def __init__(self, hessian: Hessian) -> None:
        self.hessian, data = hessian, hessian.data
        self.head = data.fullest(self.HEAD // hessian.k + 1)
        columns = data.columns(self.head[self.head < data.d])
        self.of_head = Hessian(columns, hessian.curvature, hessian.ridge[self.head]).inverse()
        self.dependent = np.ones(hessian.size, bool)  # for all that is known
        self.precondition = with_head(hessian.lengths**2, self.head, self.of_head)

    def __call__(self, g: Array) -> Array:
        """The iterate with the least residual: once that is only rounding, it grows again."""
        best, least = np.zeros_like(g), 1.0
        for found in islice(
            conjugate_steps(self.hessian.times, g, self.precondition), self.MOST_STEPS
        ):
            if found.left < least:
                best, least = found.x.copy(), found.left
            if least <= self.TOL:
                break
        return best

    def reach(self, errors: Array) -> float:
        """As `Inverse.reach`.

        A random vector has a part in every direction. If all that the solves leave of it is null,
        then no direction is both real and too weak for them to find.
        """
        scaled = dividing(self.hessian.lengths)
        probe = scaled(np.random.default_rng(0).normal(size=errors.shape))
        if self.hessian.null_part(probe, self) is None:
            return np.inf
        return self.of_head.reach(errors[self.head]) + scaled(errors).max() / self.TOL
