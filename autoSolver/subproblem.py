"""Proximal Newton's inner problem: minimise gᵀ(v - w) + ½(v - w)ᵀH(v - w) + Σ_g λ_g ‖v_g‖.

Vectors have a row per group. A first-order method finds which groups are non-zero, and Newton
steps on those supply the digits. H is written out where that is cheaper than multiplying by X.
"""

import numpy as np

from descentcore.arrays import Array, length
from descentcore.compiled import compiled
from descentcore.hessian import (
    DIRECT_LIMIT,
    Hessian,
    cholesky_solve,
    conjugate_gradient,
    damped_solve,
)
from descentcore.primitives import add_row


def norms(v: Array) -> Array:
    return np.abs(v[:, 0]) if v.shape[1] == 1 else np.sqrt(np.einsum("ij,ij->i", v, v))


def minimise_model(
    hessian: Hessian, entries: Array, w: Array, g: Array, lammies: Array, tol: float, careful: bool
) -> Array:
    """A v whose optimality residual is at most `tol` times w's."""
    data = hessian.data
    products = data.n * len(entries) ** 2 / (25 * (data.size + data.n) * (2 + hessian.k))
    written_out = len(entries) <= DIRECT_LIMIT and (careful or products <= 50)
    kind = (Careful if careful else Explicit) if written_out else Implicit
    model = kind(hessian, entries, w, g, lammies)
    target = 0.0 if kind is Careful else tol * model.residual()
    for _ in range(30):
        gained = model.gained
        model.explore(target)
        if model.residual() <= target and not model.cheap:
            break
        while model.polish(target):
            pass
        if model.residual() <= target or (kind is Careful and model.gained <= 1.001 * gained):
            break
    return model.v


class Model:
    """The inner problem, its iterate v and the smooth part's gradient g there."""

    cheap = False
    L: Array  # each group's curvature

    def __init__(self, w: Array, g: Array, lammies: Array) -> None:
        self.v, self.g, self.lammies = w.copy(), g.copy(), lammies
        self.gained = 0.0  # by Newton steps

    def times(self, v: Array) -> Array:
        raise NotImplementedError

    def explore(self, target: float) -> None:
        raise NotImplementedError

    def newton_step(self, on: Array, g: Array, units: Array, bend: Array, tol: float) -> Array:
        """Solve on the groups `on` with H + the norms' Hessian, bend (I - unit unitᵀ)."""
        raise NotImplementedError

    def residual(self) -> float:
        sizes = norms(self.v)
        pull = self.lammies / np.where(sizes > 0, sizes, np.inf)
        miss = norms(self.g + pull[:, None] * self.v) - self.lammies * (sizes == 0)
        return length(np.maximum(miss, 0) / np.sqrt(self.L))

    def polish(self, target: float) -> bool:
        """One Newton step on the non-zero groups. Returns whether to take another."""
        sizes, lammies = norms(self.v), self.lammies
        on = (sizes > 0) | (lammies == 0)
        if not on.any():
            return False
        safe = np.where(sizes > 0, sizes, np.inf)
        units = self.v / safe[:, None]
        g = (self.g + lammies[:, None] * units) * on[:, None]
        size = length(norms(g) / np.sqrt(self.L))
        if size == 0:
            return False
        step = -self.newton_step(on, g, units, lammies / safe, min(0.5, 0.5 * target / size))
        inward = -np.einsum("ij,ij->i", step, units) * (lammies > 0)
        zero_at = np.where(inward > 0, sizes / inward, np.inf)  # when each group passes zero
        first = zero_at.min()
        trials = [t for t in (1, 0.5, 0.25, 0.1) if t > first] + [min(first, 1)]
        for t in trials + [trials[-1] / 4**i for i in range(1, 6)]:
            move = np.where((zero_at <= t)[:, None], -self.v, t * step)
            product = self.times(move)
            new = norms(self.v + move)
            # This form of ‖v + move‖ - ‖v‖ keeps its digits when the move is tiny.
            growth = np.einsum("ij,ij->i", move, 2 * self.v + move) / (new + sizes + 1e-300)
            gain = -np.vdot(move, self.g + product / 2) - lammies @ growth
            if gain > 0:
                self.gained += gain
                self.v += move
                self.g += product
                return t >= first and self.cheap
        return False


class Explicit(Model):
    """H as a matrix: coordinate descent and Cholesky."""

    def __init__(
        self, hessian: Hessian, entries: Array, w: Array, g: Array, lammies: Array
    ) -> None:
        super().__init__(w, g, lammies)
        self.H = hessian.matrix(entries)
        self.cheap = len(entries) <= 150
        self.L = np.abs(diagonal_blocks(self.H, w.shape[1])).sum(axis=2).max(axis=1) + 1e-300
        self.sweep = compiled(coordinate_sweeps, hessian.data.size * hessian.k / 250)

    def times(self, v: Array) -> Array:
        return (self.H @ v.ravel()).reshape(v.shape)

    def explore(self, target: float) -> None:
        sweeps = 2 if self.sweep is coordinate_sweeps else 30
        v, g = self.v.ravel(), self.g.ravel()
        self.sweep(self.H, v, g, self.lammies, self.L, sweeps, target / 2)

    def newton_step(self, on: Array, g: Array, units: Array, bend: Array, tol: float) -> Array:
        width = g.shape[1]
        kept = np.flatnonzero(on.repeat(width))
        H = self.H.take(kept, axis=0).take(kept, axis=1)
        if width > 1:
            blocks = diagonal_blocks(H, width)
            blocks += bend[on, None, None] * across(units[on])
            blocks += self.L[on, None, None] / width  # no need to shift all classes alike
        step = np.zeros_like(g)
        step.ravel()[kept] = damped_solve(H, g.ravel()[kept])
        return step


class Careful(Explicit):
    """H as RᵀR, for columns so nearly dependent that forming H loses their differences."""

    def __init__(
        self, hessian: Hessian, entries: Array, w: Array, g: Array, lammies: Array
    ) -> None:
        super().__init__(hessian, entries, w, g, lammies)
        self.R, self.cheap = hessian.root(entries), True

    def times(self, v: Array) -> Array:
        return (self.R @ v.ravel() @ self.R).reshape(v.shape)

    def newton_step(self, on: Array, g: Array, units: Array, bend: Array, tol: float) -> Array:
        width = g.shape[1]
        kept = np.flatnonzero(on.repeat(width))
        extra = np.diag(1e-13 * np.sqrt(self.L[on].repeat(width)))
        if width > 1:
            blocks = diagonal_blocks(extra, width)
            blocks += np.sqrt(bend[on, None, None]) * across(units[on])
            blocks += np.sqrt(self.L[on, None, None]) / width
        factor = np.linalg.qr(np.vstack([self.R[:, kept], extra]), mode="r")
        step = np.zeros_like(g)
        step.ravel()[kept] = cholesky_solve(np.asfortranarray(factor), g.ravel()[kept])
        return step


def diagonal_blocks(H: Array, width: int) -> Array:
    """A writable view of them, one per group."""
    return np.einsum("gagb->gab", H.reshape(len(H) // width, width, len(H) // width, width))


def across(units: Array) -> Array:
    """I - u uᵀ for each row u."""
    return np.eye(units.shape[1]) - units[:, :, None] * units[:, None, :]


def coordinate_sweeps(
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
            size = size**0.5
            keep = (size - lammies[group]) / size / L[group] if size > lammies[group] else 0.0
            for c in range(width):
                change = keep * aim[c] - v[first + c]
                if change != 0:
                    v[first + c] += change
                    add_row(H, first + c, change, g)
                    moved += L[group] * change**2
        if moved <= target**2:
            break


class Implicit(Model):
    """H through products with X: accelerated proximal gradient and conjugate gradients."""

    def __init__(
        self, hessian: Hessian, entries: Array, w: Array, g: Array, lammies: Array
    ) -> None:
        super().__init__(w, g, lammies)
        self.counted, self.hessian, self.entries = hessian, hessian.single(), entries
        self.L = hessian.diagonal().ravel()[entries].reshape(w.shape).max(axis=1) + 1e-300
        self.stiffness = 1.0  # H ≤ stiffness diag(L), as far as has been seen

    def times(self, v: Array) -> Array:
        full = np.zeros(self.hessian.shape)
        full.ravel()[self.entries] = v.ravel()
        self.counted.passes += 1
        return self.hessian.times(full).ravel()[self.entries].reshape(v.shape)

    def explore(self, target: float) -> None:
        ahead, g_ahead, age = self.v, self.g, 0
        for _ in range(20):
            L = self.stiffness * self.L
            aim = ahead - g_ahead / L[:, None]
            v = aim * np.maximum(0, 1 - self.lammies / (L * norms(aim) + 1e-300))[:, None]
            move = v - ahead
            product = self.times(move)
            seen = np.vdot(move, product) / (L @ norms(move) ** 2 + 1e-300)
            if seen > 1:
                self.stiffness *= max(1.2, seen)
                continue
            g = g_ahead + product
            age = 0 if np.vdot(move * L[:, None], v - self.v) < 0 else age + 1
            momentum = age / (age + 3)
            ahead, g_ahead = v + momentum * (v - self.v), g + momentum * (g - self.g)
            self.v, self.g = v, g
            if self.residual() <= target:
                return

    def newton_step(self, on: Array, g: Array, units: Array, bend: Array, tol: float) -> Array:
        def along(v: Array) -> Array:
            return units * np.einsum("ij,ij->i", units, v)[:, None]

        def times(v: Array) -> Array:
            return (self.times(v) + bend[:, None] * (v - along(v))) * on[:, None]

        def precondition(r: Array) -> Array:
            radial = along(r)
            return radial / self.L[:, None] + (r - radial) / (self.L + bend)[:, None]

        return conjugate_gradient(times, g, precondition, max(tol, 0.1), 100)
