"""The inner problem by coordinate descent on columns, for one score per example.

With A = √D X the Hessian is AᵀA, so keeping u = A (the change in v) makes an update one column.
"""

import math
from collections import deque
from typing import Any

import numpy as np

from autoSolver.subproblem import Subproblem
from descentcore.arrays import Array, scale_rows, squared_norms
from descentcore.compiled import compiled
from descentcore.hessian import DIRECT_LIMIT, conjugate_gradient, damped_solver
from descentcore.primitives import Lines, add_row, by_columns, by_rows, prefetch, row_dot


class ByColumns(Subproblem):
    A: Any

    def hold(self, A: Any, squares: Array, precision: type) -> None:
        self.A, self.At, self.L = A, A.T, squares + 1e-300
        self.columns = by_rows(self.At.astype(precision, copy=False))
        self.rng = np.random.default_rng(0)

    def times(self, v: Array) -> Array:
        self.hessian.passes += 1
        return self.At @ (self.A @ v)

    def sweep(self, u: Array, order: Array, overshoot: float = 1.0) -> float:
        self.hessian.passes += 1
        state = self.v.ravel(), self.g.ravel(), self.lammies, self.L
        return compiled(column_sweep)(self.columns, u, *state, order, overshoot)

    def newton_step(self, on: Array, g: Array, units: Array, bend: Array, tol: float) -> Array:
        weights = (on / self.L)[:, None]
        return conjugate_gradient(self.times, g, lambda r: weights * r, max(tol, 1e-3), 100)


class ByDenseColumns(ByColumns):
    """Sweeps in float32 that overshoot, then a direct solve on the non-zeros."""

    def prepare(self) -> None:
        X, D = self.hessian.data.written_out, self.hessian.curvature.diagonal
        A = X if (D == 1).all() else scale_rows(X, np.sqrt(D))
        self.hold(A, squared_norms(A, axis=0), np.float32)

    def explore(self, target: float) -> None:
        u, start = np.zeros(len(self.A), np.float32), self.v.copy()
        target = max(target, 0.01 * self.residual())
        for sweeps in range(100):
            # Fresh orders beat a direction that all columns share; then overshooting, which
            # needs a fixed order and a factor under 2, beats general ill-conditioning.
            if early := sweeps < 4:
                order = self.rng.permutation(len(self.L))
            if self.sweep(u, order, 1.0 if early else 1.7) <= target:
                break
        self.g += self.times(self.v - start)

    def newton_step(self, on: Array, g: Array, units: Array, bend: Array, tol: float) -> Array:
        if np.count_nonzero(on) > DIRECT_LIMIT:
            return super().newton_step(on, g, units, bend, tol)
        At = self.At[on]
        self.hessian.passes += len(At) ** 2 / (4 * len(g))
        return self.direct_step(damped_solver(At @ At.T), on, g)


class BySparseColumns(ByColumns):
    """Shuffled sweeps, sped up by the best combination of the last few."""

    def prepare(self) -> None:
        X, D = self.hessian.data.written_out.tocsc(), self.hessian.curvature.diagonal
        values, squares = compiled(weigh_columns)(by_columns(X), np.sqrt(D))
        self.hold(type(X)((values, X.indices, X.indptr), shape=X.shape), squares, float)

    def explore(self, target: float) -> None:
        u, v = np.zeros(self.A.shape[0]), self.v.ravel()
        earlier: deque[tuple[Array, Array]] = deque(maxlen=4)
        for sweeps in range(200):
            earlier.append((v.copy(), u.copy()))
            if self.sweep(u, self.rng.permutation(len(v))) <= target:
                break
            if sweeps % 2:
                moves, changes = (np.array(part) for part in zip(*earlier, strict=True))
                self.extrapolate(u, v - moves, u - changes)
        self.g += self.At @ u[:, None]

    def extrapolate(self, u: Array, moves: Array, changes: Array) -> None:
        """Minimise along the rows of `moves`, whose effect on u is known, as if no sign changed."""
        v = self.v.ravel()
        H, g = changes @ changes.T, moves @ self.g.ravel() + changes @ u
        best = -damped_solver(H.copy())(g + moves @ (self.lammies * np.sign(v)))
        for mix in (best, best / 2, best / 4):
            move = mix @ moves
            if mix @ (g + H @ mix / 2) + self.lammies @ (np.abs(v + move) - np.abs(v)) < 0:
                v += move
                u += mix @ changes
                return


def weigh_columns(X: Lines, factors: Array) -> tuple[Array, Array]:
    """The values of diag(factors) X for sparse X, and its columns' squared lengths, in one pass."""
    values, squares = np.empty(len(X.data)), np.zeros(len(X.indptr) - 1)
    for j in range(len(squares)):
        total = 0.0
        for p in range(X.indptr[j], X.indptr[j + 1]):
            values[p] = X.data[p] * factors[X.indices[p]]
            total += values[p] ** 2
        squares[j] = total
    return values, squares


def column_sweep(
    A: Lines, u: Array, v: Array, g: Array, lammies: Array, L: Array, order: Array, overshoot: float
) -> float:
    """One sweep with the gradient held as g + Aᵀu. Returns how far it moved."""
    moved = 0.0
    for t, j in enumerate(order):
        prefetch(A, order, t)
        alpha = overshoot / L[j]
        aim, threshold = v[j] - alpha * (g[j] + row_dot(A, j, u)), alpha * lammies[j]
        change = aim - max(-threshold, min(aim, threshold)) - v[j]
        if change != 0:
            v[j] += change
            add_row(A, j, u.dtype.type(change), u)
            moved += L[j] * change**2
    return math.sqrt(moved)
