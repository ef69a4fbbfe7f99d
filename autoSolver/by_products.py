"""The inner problem through products with X, where its Hessian costs too much to write out."""

import numpy as np

from autoSolver.subproblem import Subproblem, dots, norms
from descentcore.arrays import Array
from descentcore.hessian import conjugate_gradient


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
