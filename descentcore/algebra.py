"""Solving Hx = g for a symmetric H with no negative curvature, which may well be singular."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.linalg.blas import dtrsv
from scipy.linalg.lapack import dpocon, dpotrf, dpstrf

from descentcore.arrays import EPS, TINY, Array, dot, length
from descentcore.threads import blas_is_held

Operator: TypeAlias = Callable[[Array], Array]

# If x varies by a share s of its size, 1, x and x² have singular values near 1, s and s². So one
# at rounding level is surely zero only if the next is above this many times the root of that level.
CLEAR_BREAK = 4
WELL_CONDITIONED = 1e-10  # the least eigenvalue at which Cholesky still gives several digits
FLAT = 1e-13  # curvature, beside the preconditioner's, along which a step would follow rounding
DAMPINGS = 1e-13, 1e-9, 1e-5, 1e-1  # from just above the rounding in a sum of many rows


class Inverse:
    """A direct solver. Directions that only rounding tells apart from null are left out.

    It uses Cholesky if, in units that make its diagonal 1, H is well conditioned but for plainly
    dependent columns, and else the SVD of a root. `H` is the matrix of `hessian`, and is used up.
    """

    def __init__(self, H: Array, root: Callable[[], Array], hessian: Any) -> None:
        self.rounding = EPS * (8 + hessian.data.n**0.5)  # what QR makes of a zero singular value
        coarseness, size = hessian.data.coarseness.repeat(hessian.k), np.sqrt(H.diagonal())
        self.flat = size == 0
        self.scale = 1 / (size + self.flat)
        H *= self.scale
        H *= self.scale[:, None]
        self.is_factored = self._factor(H, coarseness, hessian.null_part)
        if self.is_factored:
            return
        self.scale /= coarseness  # now every column is rounded alike
        R = np.nan_to_num(root() * self.scale)
        self.root = R[R.any(axis=1)]  # wide data leaves most rows empty
        _, sigma, Vt = np.linalg.svd(self.root, full_matrices=len(self.root) < len(H))
        self.rounding *= sigma.max(initial=1.0)
        real = sigma[sigma > self.rounding]
        self.half = Vt[: len(real)] / real[:, None] * self.scale * ~self.flat
        self.null, self.weakest = Vt[len(real) :].T, real.min(initial=1.0)

    def _factor(self, H: Array, coarseness: Array, null_part: Callable[..., Any]) -> bool:
        """Cholesky with pivots, and whether the data confirms that what it leaves over is null."""
        R, order, rank, _ = dpstrf(H.T, WELL_CONDITIONED, overwrite_a=True)
        self.kept, left = order[:rank] - 1, order[rank:] - 1
        self.factor, self.null = np.asfortranarray(R[:rank, :rank]), np.zeros((len(H), len(left)))
        least = dpocon(self.factor, 1.0)[0] if rank else 0.0
        self.weakest = least**0.5  # the least singular value that is not left out
        if not least > max(WELL_CONDITIONED, len(H) * (self.rounding * coarseness.max()) ** 2):
            return False
        if np.count_nonzero(~self.flat[left]) > rank:  # the SVD is quicker than so many checks
            return False
        for u, j in zip(self.null.T, left, strict=True):
            u[j] = 1
            if not self.flat[j]:
                found = null_part(u * self.scale, self._solve_kept)
                if found is None:
                    return False
                u[:] = found / self.scale
        if len(left):
            self.null = np.linalg.qr(self.null)[0]
            coarsest = coarseness[self.dependent].max()
            return self.weakest > coarsest * CLEAR_BREAK * (self.rounding * len(H) ** 0.5) ** 0.5
        return True

    def _solve_kept(self, g: Array) -> Array:
        x = np.zeros(g.size)
        x[self.kept] = cholesky_solve(self.factor, (self.scale * g.ravel())[self.kept])
        return (x * self.scale).reshape(g.shape)

    def __call__(self, g: Array) -> Array:
        if not self.is_factored:
            return (self.half @ g.ravel() @ self.half).reshape(g.shape)
        x = self._solve_kept(g)
        if self.null.size:  # so that equal columns share a weight equally
            along = x.ravel() / self.scale @ self.null @ self.null.T
            x -= (along * self.scale * ~self.flat).reshape(g.shape)
        return x

    @property
    def dependent(self) -> Array:
        """Which unknowns take part in the directions that are left out."""
        return np.linalg.norm(self.null, axis=1) > self.rounding / self.weakest

    @cached_property
    def is_clear(self) -> bool:
        """Whether the directions that are left out are surely null.

        Duplicated, summed and one-hot columns have singular values that drop to rounding at once.
        Those of raw powers slide through it, and the directions beyond are real.
        """
        if self.is_factored or not (self.null.size and self.root.size):
            return True
        sigma = np.linalg.svd(self.root[:, self.dependent], compute_uv=False)
        real = sigma[sigma > self.rounding]
        has_all_nulls = len(real) + self.null.shape[1] == np.count_nonzero(self.dependent)
        return bool(has_all_nulls and real.min(initial=1.0) > CLEAR_BREAK * self.rounding**0.5)

    def reach(self, errors: Array) -> float:
        """The most that √(eᵀH⁻¹e) can be if |e| ≤ errors."""
        if not self.is_clear:
            return np.inf
        return length(errors.ravel() * self.scale * ~self.flat) / self.weakest


def cholesky(H: Array) -> Array | None:
    """The upper factor, or None if H is not positive definite."""
    if blas_is_held():  # twice as fast, but the threads of scipy's BLAS would fight numpy's
        factor, failure = dpotrf(H.T)
        return None if failure else factor
    try:
        return np.linalg.cholesky(H).T
    except np.linalg.LinAlgError:
        return None


def triangular(A: Array) -> Array:
    """The upper factor of AᵀA, found without forming it."""
    return np.asfortranarray(np.linalg.qr(A, mode="r"))


def cholesky_solve(factor: Array, g: Array) -> Array:
    return dtrsv(factor, dtrsv(factor, g, trans=1))


def damped_factor(H: Array, least: float = 0.0) -> Array:
    """`cholesky` with H's diagonal raised, in place, just enough. H may be singular."""
    diagonal = H.diagonal() + 1e-300
    for damping in DAMPINGS:
        H.flat[:: len(H) + 1] = diagonal * (1 + max(damping, least))
        factor = cholesky(H)
        if factor is not None:
            return factor
    return np.diag(np.sqrt(diagonal)).T


def damped_solver(H: Array, least: float = 0.0) -> Operator:
    """g -> H⁻¹g, by `damped_factor`."""
    return partial(cholesky_solve, damped_factor(H, least))


class Iterate(NamedTuple):
    """An estimate of H⁻¹g. Its arrays are overwritten by the next."""

    x: Array
    residual: Array  # g - Hx
    left: float  # the residual's length as a share of g's, in the preconditioner's norm
    decrement: float  # gᵀx, which grows to gᵀH⁻¹g
    growth: float  # the share of it that the last step added


def conjugate_steps(times: Operator, g: Array, precondition: Operator) -> Iterator[Iterate]:
    """Preconditioned conjugate gradients from zero, for as long as H shows curvature."""
    x, residual, direction = np.zeros_like(g), g.copy(), precondition(g)
    first = size = stride = dot(g, direction)  # `stride` is the direction's squared length
    decrement = 0.0
    while size > TINY:
        product = times(direction)
        curvature = dot(direction, product)
        if not curvature > FLAT * stride:
            return
        x += size / curvature * direction
        residual -= size / curvature * product
        gain = size * (size / curvature)
        decrement += gain
        guess = precondition(residual)
        previous, size = size, dot(residual, guess)
        yield Iterate(x, residual, abs(size / first) ** 0.5, decrement, gain / (decrement + TINY))
        carried = size / previous
        direction, stride = guess + carried * direction, size + carried * carried * stride


def conjugate_gradient(
    times: Operator, g: Array, precondition: Operator, tol: float, limit: int
) -> Array:
    """x with ‖Hx - g‖ ≤ tol ‖g‖ in the preconditioner's norm, or the best of `limit` steps."""
    x = np.zeros_like(g)
    for iterate in islice(conjugate_steps(times, g, precondition), limit):
        x = iterate.x
        if iterate.left <= tol:
            break
    return x
