"""The inner problem with its Hessian written out: coordinate descent, then a direct solve."""

import math
from functools import partial

import numpy as np

from autoSolver.subproblem import CHEAP, Subproblem, norms
from descentcore.arrays import Array
from descentcore.compiled import compiled
from descentcore.hessian import Operator, cholesky_solve, damped_solver, triangular
from descentcore.primitives import add_row

SMALL_DATA = 50_000  # entries times classes, up to which nothing waits for the compiler


class ByGram(Subproblem):
    def prepare(self) -> None:
        self.H, self.width = self.hessian.matrix(self.entries), self.v.shape[1]
        self.cheap = len(self.H) <= CHEAP
        self.L = self.H.diagonal() + 1e-300
        if self.width > 1:  # Gershgorin's bound on each block
            self.L = np.abs(self.blocks(self.H)).sum(axis=2).max(axis=1) + 1e-300

    def minimise(self, tol: float, allowed: float) -> None:
        if not self.cheap:
            return super().minimise(tol, allowed)
        # An active-set method: Newton steps let groups out, and sweeps let them in.
        for rounds in range(20):
            if ((norms(self.g) > self.lammies) & ~self.v.any(axis=1)).any():
                self.explore(0.0)
            elif rounds:
                break
            while self.polish(0.0):
                pass

    def blocks(self, H: Array) -> Array:
        """A writable view of the diagonal blocks, one per group."""
        groups = len(H) // self.width
        return np.einsum("gagb->gab", H.reshape(groups, self.width, groups, self.width))

    def times(self, v: Array) -> Array:
        return (self.H @ v.ravel()).reshape(v.shape)

    def explore(self, target: float) -> None:
        small = self.cheap or self.hessian.data.size * self.hessian.k <= SMALL_DATA
        run = gram_sweeps if small else compiled(gram_sweeps)
        sweeps = 2 if run is gram_sweeps else 30
        run(self.H, self.v.ravel(), self.g.ravel(), self.lammies, self.L, sweeps, target / 2)

    def newton_step(self, on: Array, g: Array, units: Array, bend: Array, tol: float) -> Array:
        kept = on.repeat(self.width).nonzero()[0]
        self.hessian.passes += len(kept) ** 3 / (12 * self.hessian.data.n * self.hessian.size)
        return self.direct_step(self.solver(on, kept, units, bend), on, g)

    def solver(self, on: Array, kept: Array, units: Array, bend: Array) -> Operator:
        H = self.H.take(kept, axis=0).take(kept, axis=1)
        if self.width > 1:
            self.blocks(H)[...] += group_blocks(units[on], bend[on], self.L[on])
        return damped_solver(H)


class ByRoot(ByGram):
    """H as RᵀR, for columns so nearly dependent that forming H loses their differences."""

    def prepare(self) -> None:
        super().prepare()
        self.R, self.cheap = self.hessian.root(self.entries), True

    def minimise(self, tol: float, allowed: float) -> None:
        # A small residual says little here, so go on until Newton steps gain no more.
        for _ in range(30):
            gained = self.gained
            self.explore(0.0)
            while self.polish(0.0):
                pass
            if self.gained <= 1.001 * gained:
                return

    def miss(self) -> float:
        return 0.0  # rounding hides it, so let the certificate decide

    def times(self, v: Array) -> Array:
        return (self.R @ v.ravel() @ self.R).reshape(v.shape)

    def solver(self, on: Array, kept: Array, units: Array, bend: Array) -> Operator:
        extra = np.diag(1e-13 * np.sqrt(self.L[on].repeat(self.width)))
        if self.width > 1:
            self.blocks(extra)[...] += group_blocks(units[on], bend[on] ** 0.5, self.L[on] ** 0.5)
        return partial(cholesky_solve, triangular(np.vstack([self.R[:, kept], extra])))


def group_blocks(units: Array, bend: Array, shift: Array) -> Array:
    """bend (I - unit unitᵀ), and curvature for the useless shift of all classes alike."""
    width = units.shape[1]
    across = np.eye(width) - units[:, :, None] * units[:, None, :]
    return bend[:, None, None] * across + shift[:, None, None] / width


def gram_sweeps(
    H: Array, v: Array, g: Array, lammies: Array, L: Array, sweeps: int, target: float
) -> None:
    """Give each group in turn a proximal step of size 1/L, until a sweep moves under `target`."""
    width = len(v) // len(L)
    aim = np.empty(width)
    for _ in range(sweeps):
        moved = 0.0
        for group in range(len(L)):
            first, size = group * width, 0.0
            for c in range(width):
                aim[c] = L[group] * v[first + c] - g[first + c]
                size += aim[c] ** 2
            size = math.sqrt(size)
            keep = (size - lammies[group]) / size / L[group] if size > lammies[group] else 0.0
            for c in range(width):
                change = keep * aim[c] - v[first + c]
                if change != 0:
                    v[first + c] += change
                    add_row(H, first + c, change, g)
                    moved += L[group] * change**2
        if moved <= target**2:
            break
