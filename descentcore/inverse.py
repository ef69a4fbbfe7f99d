"""A direct solver for a Hessian that may well be singular, which says how far it can be trusted.

Its matrices may be as large as the data, so each factorisation overwrites its input.
"""

from typing import Any

import numpy as np
from scipy.linalg import qr, svdvals
from scipy.linalg.lapack import dgeqp3, dormrz, dpocon, dpstrf, dtzrzf

from descentcore.algebra import cholesky_solve
from descentcore.arrays import EPS, Array, length, squared_norms

# If x varies by a share s of its size, 1, x and x² have singular values near 1, s and s². So one
# at rounding level is surely zero only if the next is above this many times the root of that level.
CLEAR_BREAK = 4
WELL_CONDITIONED = 1e-10  # the least eigenvalue at which Cholesky still gives several digits
WORKSPACE = 200  # for each column, which lets LAPACK work in blocks


class Inverse:
    """g -> H⁻¹g. Directions that only rounding tells apart from null are left out.

    It uses Cholesky if, in units that make its diagonal 1, H is well conditioned but for plainly
    dependent columns, and else QR of a root. Both pivot, to put the dependent columns last.
    """

    factor: Array  # of H for the unknowns `kept`
    kept: Array
    null: Array  # an orthonormal basis of what is left out,
    is_clear = True  # and whether that is surely null
    weakest: float  # the least singular value that is not left out

    def __init__(self, hessian: Any) -> None:
        self.rounding = EPS * (8 + hessian.data.n**0.5)  # what QR makes of a zero singular value
        coarseness = hessian.data.coarseness.repeat(hessian.k)
        if not self._by_cholesky(hessian, coarseness):
            self.factor = self.null = np.empty(0)  # to make room
            self.scale /= coarseness  # now every column is rounded alike
            self._by_qr(hessian)

    def _by_cholesky(self, hessian: Any, coarseness: Array) -> bool:
        """Whether it served, and the data confirms that what it leaves over is null."""
        H = hessian.shifted_matrix()
        size = np.sqrt(H.diagonal())
        self.flat = size == 0
        self.scale = 1 / (size + self.flat)
        H *= self.scale
        H *= self.scale[:, None]
        R, order, rank, _ = dpstrf(H.T, WELL_CONDITIONED, overwrite_a=True)
        self.factor, self.kept, left = _corner(R, rank), order[:rank] - 1, order[rank:] - 1
        least = dpocon(self.factor, 1.0)[0] if rank else 0.0
        self.weakest = least**0.5
        if not least > max(WELL_CONDITIONED, len(H) * (self.rounding * coarseness.max()) ** 2):
            return False
        if np.count_nonzero(~self.flat[left]) > rank:  # QR is quicker than so many checks
            return False
        self.null = np.zeros((len(H), len(left)), order="F")
        if not len(left):
            return True
        for u, j in zip(self.null.T, left, strict=True):
            u[j] = 1
            if not self.flat[j]:
                found = hessian.null_part(u * self.scale, self._solve_kept)
                if found is None:
                    return False
                u[:] = found / self.scale
        self.null = qr(self.null, overwrite_a=True, mode="economic", check_finite=False)[0]
        coarsest = coarseness[self.dependent].max()
        return self.weakest > coarsest * CLEAR_BREAK * (self.rounding * len(H) ** 0.5) ** 0.5

    def _by_qr(self, hessian: Any) -> None:
        """The singular values decide what is left out. Their vectors would take too much room."""
        R = hessian.shifted_root()
        R *= self.scale
        R[~np.isfinite(R)] = 0
        sigma = np.linalg.svd(R, compute_uv=False)
        self.rounding *= sigma.max(initial=1.0)
        real, size = sigma[sigma > self.rounding], R.shape[1]
        self.weakest, rank = real.min(initial=1.0), len(real)
        R, order = dgeqp3(R, WORKSPACE * (size + WORKSPACE), overwrite_a=True)[:2]
        for i in range(1, len(R)):
            R[i, :i] = 0
        places = np.argsort(order)
        self.null = _null_space(R[:rank])[places]
        if rank < size:
            self.is_clear = self._has_clear_break(R[:, places[self.dependent]])
        self.factor, self.kept = _corner(R, rank), order[:rank] - 1

    def _has_clear_break(self, dependent: Array) -> bool:
        """Duplicated, summed and one-hot columns have singular values that drop to rounding at
        once. Those of raw powers slide through it, and the directions beyond are real.
        """
        sigma = svdvals(dependent, overwrite_a=True)
        real = sigma[sigma > self.rounding]
        has_all_nulls = len(real) + self.null.shape[1] == dependent.shape[1]
        return bool(has_all_nulls and real.min(initial=1.0) > CLEAR_BREAK * self.rounding**0.5)

    def _solve_kept(self, g: Array) -> Array:
        x = np.zeros(g.size)
        if len(self.kept):
            x[self.kept] = cholesky_solve(self.factor, (self.scale * g.ravel())[self.kept])
        return (x * self.scale).reshape(g.shape)

    def __call__(self, g: Array) -> Array:
        x = self._solve_kept(g)
        if self.null.size:  # so that equal columns share a weight equally
            along = x.ravel() / self.scale @ self.null @ self.null.T
            x -= (along * self.scale * ~self.flat).reshape(g.shape)
        return x

    @property
    def dependent(self) -> Array:
        """Which unknowns take part in the directions that are left out."""
        return np.sqrt(squared_norms(self.null, axis=1)) > self.rounding / self.weakest

    def reach(self, errors: Array) -> float:
        """The most that √(eᵀH⁻¹e) can be if |e| ≤ errors."""
        if not self.is_clear:
            return np.inf
        return length(errors.ravel() * self.scale * ~self.flat) / self.weakest


def _corner(R: Array, size: int) -> Array:
    """R[:size, :size], packed by columns into the start of R's own memory."""
    corner = R.ravel("F")[: size * size].reshape((size, size), order="F")
    if size < len(R):
        for j in range(size):
            corner[:, j] = R[:size, j]
    return corner


def _null_space(R: Array) -> Array:
    """An orthonormal basis, for an upper triangle of full rank with further columns beside it."""
    rank, size = R.shape
    basis = np.eye(size, size - rank, -rank, order="F")
    if not 0 < rank < size:
        return basis
    work = WORKSPACE * (size + WORKSPACE)
    turns, factors, _ = dtzrzf(R, work)
    return dormrz(turns, factors, basis, trans="T", lwork=work, overwrite_c=True)[0]
