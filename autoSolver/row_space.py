"""With an L2 penalty the optimum is a mix of X's rows, so n unknowns can stand for d.

If Xᵀ = QR and w = Qu, then Xw = Rᵀu and ‖w‖ = ‖u‖.
"""

import numpy as np
from scipy.linalg.blas import dtrsv

from autoSolver.preconditioners import CALL, product_cost
from descentcore.algebra import Operator, cholesky
from descentcore.arrays import EPS, Array, dense
from descentcore.hessian import DIRECT_LIMIT, gram
from descentcore.problem import Data, Problem

WIDE = 1.2  # columns per row, from which the problem shrinks enough
MOST_ENTRIES = 4 * DIRECT_LIMIT**2  # of sparse data that is written out: 200 MB
HARMLESS = 1e-6  # an error in XXᵀ, as a share of λ. The gap that it leaves is its square
BY_REFLECTIONS = 10  # QR, as a multiple of forming XXᵀ


def cost(problem: Problem) -> float:
    """Of `narrowed`, in products; infinite where it does not apply."""
    data, n = problem.data, problem.data.n
    fits = n <= DIRECT_LIMIT and (not data.is_sparse or n * data.d <= MOST_ENTRIES)
    if not (problem.lammy and data.d > WIDE * n and fits):
        return np.inf
    factor = 1 if _rounding(data) <= HARMLESS * problem.lammy else BY_REFLECTIONS
    return (CALL + n**2 * (factor * data.d + n)) / product_cost(data, problem.k)


def narrowed(problem: Problem, w: Array) -> tuple[Problem, Array, Operator]:
    """The problem in u, the u that is nearest to w, and the way back."""
    data = problem.data
    d, rounding, Q = data.d, _rounding(data), None
    is_safe = rounding <= HARMLESS * problem.lammy
    R = cholesky(gram(data.transposed) + rounding * np.eye(data.n)) if is_safe else None
    if R is None:
        order = np.argsort(-data.norms[:d])  # longest first, or QR would blur the short ones
        Q, R = np.linalg.qr(dense(data.X)[:, order].T)
        Q = Q[np.argsort(order)]

    def widen(u: Array) -> Array:
        head = u[: data.n]  # without Q, it is XᵀR⁻¹
        weights = data.transposed @ _solved(R, head, trans=0) if Q is None else Q @ head
        return np.concatenate([weights, u[data.n :]])

    u = _solved(R, data.X @ w[:d], trans=1) if Q is None else Q.T @ w[:d]
    return problem.on(Data(R.T, data.bias)), np.concatenate([u, w[d:]]), widen


def _rounding(data: Data) -> float:
    """What must be added to the diagonal of XXᵀ for Cholesky, if rows are dependent."""
    return float(4 * EPS * np.sum(data.norms[: data.d] ** 2))


def _solved(R: Array, B: Array, trans: int) -> Array:
    """R⁻¹B or R⁻ᵀB, a column at a time so as not to wake the threads of scipy's own BLAS."""
    columns = [dtrsv(R, column, trans=trans) for column in B.reshape(len(B), -1).T]
    return np.transpose(columns).reshape(B.shape)
