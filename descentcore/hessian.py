"""The Hessian XᵀDX + λI of a smooth problem, and ways to solve with it."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial, reduce
from itertools import islice, starmap
from operator import iadd

import numpy as np
from scipy import sparse

from descentcore.algebra import Inverse, Operator, conjugate_steps, triangular
from descentcore.arrays import EPS, Array, Matrix, dense, dot, length, per_row, scale_rows, squared
from descentcore.losses import Curvature
from descentcore.problem import BLOCK, Data, gram_shares
from descentcore.threads import summed

DIRECT_LIMIT = 2500  # the most unknowns for which a matrix is written out: 50 MB, a few times over
TALLER = 4  # than wide: adding up flatter blocks' matrices would take longer than forming them
FULL_ENOUGH = 0.05  # the share of non-zeros from which a dense Gram matrix is the faster
NULL = 32 * EPS  # of the terms in Xu, what rounding may leave of a null direction
ROUNDS = 3  # of solving for what the last solve left over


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
        self.passes = 0.0  # the work done so far, in full gradients

    def times(self, v: Array) -> Array:
        self.passes += 1
        u = self.data.scores(v.astype(self.data.X.dtype, copy=False))
        return self.data.gradient(self.curvature.times(u)) + per_row(self.ridge, v) * v

    def diagonal(self) -> Array:
        self.passes += 0.5
        D = self.curvature.diagonal
        total = self._summed(lambda X, part: squared(X).T @ part.diagonal, 1)
        if self.data.bias:
            total = np.concatenate([total, D.sum(axis=0, keepdims=True)])
        return total + per_row(self.ridge, D)

    def single(self) -> "Hessian":
        """The same in float32, which halves the memory traffic of a product."""
        return Hessian(self.data.single, self.curvature.single(), self.ridge)

    def matrix(self, entries: Array | None = None) -> Array:
        """The Hessian written out, whole or for some entries of w, in increasing order."""
        features, classes = np.divmod(np.arange(self.size) if entries is None else entries, self.k)
        self.passes += len(features) ** 2 / (4 * self.size)
        if self.k > 1:
            H = self._summed(lambda X, part: self._across(X, part, features, classes), len(classes))
        elif not self.data.is_sparse and (self.curvature.diagonal == 1).all():
            H = self.data.gram.take(features, 0).take(features, 1)
        else:
            H = self._summed(
                lambda X, part: gram(self._scaled(X, features, np.sqrt(part.diagonal))),
                len(features),
            )
        H = np.asarray(H, float)
        H.flat[:: len(H) + 1] += self.ridge[features]
        return H

    def root(self, entries: Array | None = None) -> Array:
        """R with RᵀR = `matrix`, by QR: slower, but it does not square the condition number."""
        entries = np.arange(self.size) if entries is None else entries
        features, classes = np.divmod(entries, self.k)
        self.passes += len(entries) ** 2 * self.k / (2 * self.size)
        R = np.diag(np.sqrt(self.ridge[features]))
        for X, part in self._blocks(len(entries), slice(0, self.data.n)):
            rows = dense(self._scaled(X, features, np.ones(X.shape[0])))
            if part.P is None:
                R = triangular(np.vstack([scale_rows(rows, np.sqrt(part.diagonal)), R]))
                continue
            for c in range(self.k):  # diag(p) - p pᵀ = Σ_c p_c (e_c - p)(e_c - p)ᵀ
                B = np.sqrt(part.P[:, [c]]) * ((classes == c) - part.P[:, classes])
                R = triangular(np.vstack([B * rows, R]))
        return R

    def inverse(self) -> Inverse:
        """A direct solver that is as careful as the conditioning demands."""
        H = self.matrix()
        if self.k == 1:
            return Inverse(H, self.root, self)
        shifts = self.shifts(H)
        H += shifts.T @ shifts
        return Inverse(H, lambda: np.vstack([self.root(), shifts]), self)

    def null_part(self, u: Array, solve: Operator) -> Array | None:
        """What `solve` leaves of u, if H has no curvature along that; else None."""
        data, v = self.data, u.reshape(self.shape)
        if self.k > 1:  # a shift of all classes alike is null, but of no interest
            v = v - v.mean(axis=1, keepdims=True)
        rounding = NULL * length(per_row(data.coarseness, v) * self.lengths * v)
        for _ in range(ROUNDS):
            v = v - solve(self.times(v))
            change = data.scores(v)
            bend = dot(change, self.curvature.times(change)) + dot(v, per_row(self.ridge, v) * v)
            if bend <= rounding**2:
                return v.reshape(u.shape)
        return None

    @cached_property
    def lengths(self) -> Array:
        return np.sqrt(self.diagonal())

    def shifts(self, H: Array) -> Array:
        """Softmax ignores a shift of all classes alike; these rows of a root give it curvature."""
        typical = H.diagonal().reshape(self.shape).mean(axis=1) / self.k
        return np.diag(np.sqrt(typical)).repeat(self.k, axis=1)

    def solver(self) -> "Inverse | Iterated":
        """g -> H⁻¹g, to the last digits."""
        return self.inverse() if self.size <= direct_limit(self.data) else Iterated(self)

    def _across(self, X: Matrix, part: Curvature, features: Array, classes: Array) -> Array:
        """Some rows' share of a softmax Hessian."""
        P = part.P.T if part.weights is None else part.P.T * np.sqrt(part.weights)
        if len(features) == self.size:
            rows, ones = self.shape[0], np.ones(X.shape[0], X.dtype)
            columns = dense(self._scaled(X, np.arange(rows), ones)).T
            A = np.multiply(columns[:, None], P, order="C").reshape(self.size, -1)
            H = -(A @ A.T).reshape(rows, self.k, rows, self.k)
            same = np.einsum("icjc->icj", H)
            same[:] = 0  # p(1 - p) as a sum over the other classes, as p - p² would lose digits
            same[:] = -(H @ np.ones(self.k, H.dtype))
            return H.reshape(self.size, -1)
        distinct, places = np.unique(features, return_inverse=True)
        columns = dense(self._scaled(X, distinct, np.ones(X.shape[0], X.dtype))).T.copy()
        A = columns[places]
        A *= P[classes]
        H, roots = -(A @ A.T), np.sqrt(part.diagonal.T)
        for c in range(self.k):
            same = np.flatnonzero(classes == c)
            H[same[:, None], same] = gram((columns[places[same]] * roots[c]).T)
        return H

    def _scaled(self, X: Matrix, features: Array, factors: Array) -> Matrix:
        """These columns of some rows, each row times its factor. Column d is the bias's ones."""
        stored = features[features < self.data.d]
        if len(stored) != self.data.d or (stored[1:] == stored[:-1]).any():
            X = X[:, stored]
        if sparse.issparse(X):
            ones = np.tile(factors[:, None], len(features) - len(stored))
            return sparse.hstack([scale_rows(X, factors), sparse.csr_array(ones)], "csr")
        A = np.empty_like(X, shape=(len(X), len(features)))
        np.multiply(X, factors[:, None], out=A[:, : len(stored)])
        A[:, len(stored) :] = factors[:, None]
        return A

    def _summed(self, of_block: Callable[[Matrix, Curvature], Array], width: int) -> Array:
        """The sum over blocks of rows, whose matrices have this width."""

        def of_share(rows: slice) -> Array:
            return reduce(iadd, starmap(of_block, self._blocks(width, rows)))

        return summed(of_share, gram_shares(self.data.n, width))

    def _blocks(self, width: int, rows: slice) -> Iterator[tuple[Matrix, Curvature]]:
        """These rows and their curvature, in blocks taller than the matrix that they add to."""
        data = self.data
        height = max(BLOCK // max(width, data.size // data.n, 1), min(TALLER * width, DIRECT_LIMIT))
        if data.n == rows.stop - rows.start <= height:
            yield data.column_major if data.size <= BLOCK else data.X, self.curvature
            return
        X = data.X.tocsr() if data.is_sparse else data.X
        for start in range(rows.start, rows.stop, height):
            block = slice(start, min(start + height, rows.stop))
            yield X[block], self.curvature.take(block)


def gram(A: Matrix) -> Array:
    """AᵀA, written out."""
    if sparse.issparse(A) and A.nnz > FULL_ENOUGH * A.shape[0] * A.shape[1]:
        A = A.toarray()
    return dense(A.T @ A)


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
