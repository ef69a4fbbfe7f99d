"""The inner problem through products with X, where its Hessian costs too much to write out."""

import math

import numpy as np

from autoSolver.subproblem import Subproblem, dots, norms
from descentcore.arrays import Array, scale_rows, squared_norms, with_ones
from descentcore.compiled import compiled
from descentcore.hessian import DIRECT_LIMIT, conjugate_gradient, damped_solve
from descentcore.primitives import Lines, add_row, by_columns, by_rows, prefetch, row_dot

SHUFFLED_SWEEPS = 4
OVERSHOOT = 1.7  # any factor under 2 still descends


class ByProducts(Subproblem):
    """Accelerated proximal gradient, then conjugate gradients."""

    def prepare(self) -> None:
        self.single = self.hessian.single()
        diagonal = self.hessian.diagonal().ravel()[self.entries]
        self.L = diagonal.reshape(self.v.shape).max(axis=1) + 1e-300
        self.stiffness = 1.0  # H ≤ stiffness diag(L), as far as has been seen

    def times(self, v: Array) -> Array:
        full = np.zeros(self.hessian.shape)
        full.ravel()[self.entries] = v.ravel()
        self.hessian.passes += 1
        return self.single.times(full).ravel()[self.entries].reshape(v.shape)

    def explore(self, target: float) -> None:
        ahead, g_ahead, age = self.v, self.g, 0
        for _ in range(20):
            L = self.stiffness * self.L
            aim = ahead - g_ahead / L[:, None]
            v = aim * np.maximum(0, 1 - self.lammies / (L * norms(aim) + 1e-300))[:, None]
            move = v - ahead
            product = self.times(move)
            seen = float(np.vdot(move, product) / (L @ dots(move, move) + 1e-300))
            if seen > 1:
                self.stiffness *= max(1.2, seen)
                continue
            g = g_ahead + product
            age = 0 if L @ dots(move, v - self.v) < 0 else age + 1  # restart if going uphill
            momentum = age / (age + 3)
            ahead, g_ahead = v + momentum * (v - self.v), g + momentum * (g - self.g)
            self.v, self.g = v, g
            if self.residual() <= target:
                return

    def newton_step(self, on: Array, g: Array, units: Array, bend: Array, tol: float) -> Array:
        def along(v: Array) -> Array:
            return units * dots(units, v)[:, None]

        def times(v: Array) -> Array:
            return (self.times(v) + bend[:, None] * (v - along(v))) * on[:, None]

        def precondition(r: Array) -> Array:
            radial = along(r)
            return radial / self.L[:, None] + (r - radial) / (self.L + bend)[:, None]

        return conjugate_gradient(times, g, precondition, max(tol, 0.01), 100)


class ByColumns(Subproblem):
    """For one score per example: coordinate descent on the columns of A = √D X, as H = AᵀA."""

    def prepare(self) -> None:
        data, D = self.hessian.data, self.hessian.curvature.diagonal
        X = with_ones(data.by_column) if data.bias else data.by_column
        if data.is_sparse:
            values, self.L = compiled(weigh_columns)(by_columns(X), np.sqrt(D))
            self.A = type(X)((values, X.indices, X.indptr), shape=X.shape)
        else:
            self.A = X if (D == 1).all() else scale_rows(X, np.sqrt(D))
            self.L = squared_norms(self.A, axis=0)
        self.At, self.L = self.A.T, self.L + 1e-300
        self.is_sparse, self.rng = data.is_sparse, np.random.default_rng(0)
        self.precision = float if self.is_sparse else np.float32
        self.columns = by_rows(self.At.astype(self.precision, copy=False))

    def times(self, v: Array) -> Array:
        self.hessian.passes += 1
        return self.At @ (self.A @ v)

    def explore(self, target: float) -> None:
        u, start = np.zeros(self.A.shape[0], self.precision), self.v.copy()
        state = self.columns, u, self.v.ravel(), self.g.ravel(), self.lammies, self.L
        for sweeps in range(SHUFFLED_SWEEPS if self.is_sparse else 100):
            # Fresh orders beat a direction that all columns share; then overshooting, which
            # needs a fixed order, beats general ill-conditioning.
            if early := sweeps < SHUFFLED_SWEEPS:
                order = self.rng.permutation(len(self.L))
            self.hessian.passes += 1
            if compiled(column_sweep)(*state, order, 1.0 if early else OVERSHOOT) <= target:
                break
        self.g += self.At @ u[:, None] if self.is_sparse else self.times(self.v - start)

    def newton_step(self, on: Array, g: Array, units: Array, bend: Array, tol: float) -> Array:
        if self.is_sparse or np.count_nonzero(on) > DIRECT_LIMIT:
            weights = (on / self.L)[:, None]
            return conjugate_gradient(self.times, g, lambda r: weights * r, max(tol, 1e-4), 100)
        step, At = np.zeros_like(g), self.At[on]
        self.hessian.passes += len(At) ** 2 / (4 * len(g))
        step[on, 0] = damped_solve(At @ At.T, g[on, 0])
        return step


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
