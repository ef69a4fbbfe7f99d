"""The Hessian XᵀDX + λI of a smooth problem, and ways to solve with it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg.blas import dtrsv
from scipy.linalg.lapack import dpocon

from descentcore.arrays import EPS, Array, Matrix, dense, per_row, scale_rows, squared
from descentcore.losses import Curvature
from descentcore.problem import Data

Operator: TypeAlias = Callable[[Array], Array]

DIRECT_LIMIT = 2500  # the most unknowns for which a matrix is written out
BLOCK = 1 << 21  # entries handled at once, so that X is never copied whole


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
        total = sum(squared(X).T @ part.diagonal for X, part in self._blocks(self.shape[0]))
        return total + per_row(self.ridge, D)

    def in_products(self, flops: float) -> float:
        """The products that take as long as this many flops of matrix multiplication."""
        entries = self.data.size * (4 if self.data.is_sparse else 1) + 10 * self.data.n
        return flops / (15 * entries * (2 + self.k))

    def single(self) -> "Hessian":
        """The same in float32, which halves the memory traffic of a product."""
        return Hessian(self.data.single, self.curvature.single(), self.ridge)

    def matrix(self, entries: Array | None = None) -> Array:
        """The Hessian written out, whole or for some entries of w."""
        features, classes = np.divmod(np.arange(self.size) if entries is None else entries, self.k)
        self.passes += len(features) ** 2 / (4 * self.size)
        if self.k == 1 and not self.data.is_sparse and (self.curvature.diagonal == 1).all():
            H = self.data.gram.copy()
            H.flat[:: len(H) + 1] += self.ridge
            return H if len(features) == len(H) else H[features[:, None], features]
        H = np.zeros((len(features), len(features)))
        for X, part in self._blocks(len(features)):
            if part.P is None:
                H += gram(X if len(features) == self.size else X[:, entries], part.diagonal)
                continue
            columns = np.ascontiguousarray(dense(X).T)
            A = columns[features]
            A *= (part.P.T if part.weights is None else part.P.T * np.sqrt(part.weights))[classes]
            across = A @ A.T
            for c in range(self.k):  # p(1 - p) directly, as p - p² would lose its digits
                same = np.flatnonzero(classes == c)
                across[same[:, None], same] = -gram(columns[features[same]].T, part.diagonal[:, c])
            H -= across
        H.flat[:: len(H) + 1] += self.ridge[features]
        return H

    def root(self, entries: Array | None = None) -> Array:
        """R with RᵀR = `matrix`, by QR: slower, but it does not square the condition number."""
        entries = np.arange(self.size) if entries is None else entries
        features, classes = np.divmod(entries, self.k)
        self.passes += len(entries) ** 2 * self.k / (2 * self.size)
        R = np.diag(np.sqrt(self.ridge[features]))
        for X, part in self._blocks(len(entries) * self.k, densified=True):
            if part.P is None:
                rows = scale_rows(dense(X)[:, features], np.sqrt(part.diagonal))
            else:
                B = np.sqrt(part.P)[:, :, None] * (np.eye(self.k) - part.P[:, None, :])
                rows = (B[:, :, classes] * dense(X)[:, None, features]).reshape(-1, len(entries))
            R = triangular(np.vstack([rows, R]))
        return R

    def inverse(self) -> "Inverse":
        """A direct solver that is as careful as the conditioning demands."""
        H = self.matrix()
        shifts = self.shifts(H)
        if shifts is not None:
            H += shifts.T @ shifts
        return Inverse(
            H,
            lambda: self.root() if shifts is None else np.vstack([self.root(), shifts]),
            self.data.coarseness.repeat(self.k),
        )

    def shifts(self, H: Array) -> Array | None:
        """Softmax ignores a shift of all classes alike; these rows of a root give it curvature."""
        if self.k == 1:
            return None
        typical = H.diagonal().reshape(self.shape).mean(axis=1) / self.k
        return np.diag(np.sqrt(typical)).repeat(self.k, axis=1)

    def solver(self, tol: float = 1e-13) -> Operator:
        """g -> H⁻¹g: directly, or for a large H by iterating to `tol`."""
        if self.size <= DIRECT_LIMIT:
            return self.inverse()
        scale = self.diagonal()
        scale[scale == 0] = 1
        return lambda g: conjugate_gradient(self.times, g, lambda r: r / scale, tol, 4000)

    def _blocks(self, width: int, densified: bool = False) -> Iterator[tuple[Matrix, Curvature]]:
        n = self.data.n
        if self.data.is_sparse and self.k == 1 and not densified:
            width = self.data.size // n + 1
        height = max(BLOCK // width, min(width, DIRECT_LIMIT))
        if n <= height:
            yield self.data.written_out, self.curvature
            return
        for start in range(0, n, height):
            rows = slice(start, start + height)
            yield self.data.rows(rows), self.curvature.take(rows)


def gram(X: Matrix, weights: Array) -> Array:
    """Xᵀ diag(weights) X."""
    A = scale_rows(X, np.sqrt(weights))
    if sparse.issparse(A) and A.nnz > 0.05 * A.shape[0] * A.shape[1]:
        A = A.toarray()  # one block only, and BLAS is then faster
    return dense(A.T @ A)


class Inverse:
    """Solves Hx = g. Directions that only rounding tells apart from null are left out.

    It uses Cholesky if H is well conditioned in units that make its diagonal 1, and else the SVD
    of `root()`. `coarseness` is each unknown's relative rounding in the data, in units of ε.
    """

    def __init__(self, H: Array, root: Callable[[], Array], coarseness: Array) -> None:
        size = np.sqrt(H.diagonal())
        self.flat = size == 0
        self.scale = 1 / (size + self.flat)
        H = H * self.scale * self.scale[:, None]
        H[self.flat, self.flat] = 1
        self.factor = cholesky(H)
        least = max(1e-10, len(H) * (8 * EPS * coarseness.max()) ** 2)
        if self.factor is not None and dpocon(self.factor, 1.0)[0] > least:
            self.null = np.eye(len(H))[:, self.flat] if self.flat.any() else H[:, :0]
            return
        self.factor = None
        self.scale /= coarseness  # now every column is rounded alike
        _, sigma, Vt = np.linalg.svd(np.nan_to_num(root() * self.scale), full_matrices=False)
        real = sigma > 8 * EPS * max(1, sigma[0])
        self.half = Vt[real] / sigma[real, None] * self.scale * ~self.flat
        self.null = Vt[~real].T

    def __call__(self, g: Array) -> Array:
        if self.factor is None:
            return (self.half @ g.ravel() @ self.half).reshape(g.shape)
        x = cholesky_solve(self.factor, self.scale * g.ravel())
        return (x * self.scale * ~self.flat).reshape(g.shape)


def cholesky(H: Array) -> Array | None:
    """The upper factor, or None if H is not positive definite."""
    # numpy's, because scipy's BLAS has threads of its own that would fight numpy's for the cores.
    try:
        return np.linalg.cholesky(H).T
    except np.linalg.LinAlgError:
        return None


def triangular(A: Array) -> Array:
    """The upper factor of AᵀA, found without forming it."""
    return np.asfortranarray(np.linalg.qr(A, mode="r"))


def cholesky_solve(factor: Array, g: Array) -> Array:
    return dtrsv(factor, dtrsv(factor, g, trans=1))


def damped_solver(H: Array) -> Operator:
    """g -> H⁻¹g with H's diagonal raised, in place, just enough to factor it. H may be singular."""
    diagonal = H.diagonal() + 1e-300
    for damping in (1e-13, 1e-9, 1e-5, 1e-1):
        H.flat[:: len(H) + 1] = diagonal * (1 + damping)
        factor = cholesky(H)
        if factor is not None:
            return partial(cholesky_solve, factor)
    return lambda g: g / diagonal


def conjugate_gradient(
    times: Operator, g: Array, precondition: Operator, tol: float, limit: int
) -> Array:
    """x with ‖Hx - g‖ ≤ tol ‖g‖ in the preconditioner's norm, or the best of `limit` steps."""
    x, residual = np.zeros_like(g), g.copy()
    direction = precondition(g)
    size = float(np.vdot(g, direction))
    target = tol**2 * size
    for _ in range(limit):
        product = times(direction)
        curvature = float(np.vdot(direction, product))
        if not curvature > 0:
            break
        x += size / curvature * direction
        residual -= size / curvature * product
        guess = precondition(residual)
        previous, size = size, float(np.vdot(residual, guess))
        if size <= target:
            break
        direction = guess + size / previous * direction
    return x
