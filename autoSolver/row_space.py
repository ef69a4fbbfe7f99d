"""With an L2 penalty the optimum is a mix of X's rows, so n unknowns can stand for d.

If Xᵀ = QR and w = Qu, then Xw = Rᵀu and ‖w‖ = ‖u‖.
"""

import numpy as np
from scipy.linalg import qr
from scipy.linalg.blas import dtrsv
from scipy.linalg.lapack import dpocon

from autoSolver import costs
from descentcore.algebra import Operator, cholesky
from descentcore.arrays import EPS, Array, dense, diagonal_of, length
from descentcore.data import Data
from descentcore.gram import gram
from descentcore.hessian import DIRECT_LIMIT, direct_limit
from descentcore.losses import Squares
from descentcore.problem import Problem

WIDE = 1.2  # columns per row, from which the problem shrinks enough
WORTH_A_SOLVE = 1.5  # times what narrowing costs: the matrices that follow it take as long again
MOST_ENTRIES = 4 * DIRECT_LIMIT**2  # of sparse data that is written out: 200 MB
GRAM_ROUNDING = 4 * EPS  # of its trace: a few roundings in each entry
HARMLESS = 1e-6  # an error in XXᵀ, beside λ and its least eigenvalue. It leaves a gap of its square


def cost(problem: Problem) -> float:
    """Of `narrowed`, in products; infinite where it does not apply or cannot pay."""
    data, n = problem.data, problem.data.n
    fits = n <= direct_limit(data) and (not data.is_sparse or n * data.d <= MOST_ENTRIES)
    if not (problem.lammy and data.d > WIDE * n and fits):
        return np.inf
    work = costs.gram(data.d, n) + costs.factoring(n)
    if data.is_sparse and _rounding(data) > HARMLESS * problem.lammy:
        # QR may have to follow, and unlike everything else it gains nothing from the zeros.
        work += costs.root(data.d, n)
    products = costs.in_passes(data, work, problem.k)
    if isinstance(problem.loss, Squares):  # one matrix is all that follows
        return products
    # Each solve by conjugate gradients takes about the cube root of H's trace over λ.
    trace = problem.loss.curvature / problem.k * length(data.norms[: data.d]) ** 2
    return products if (trace / problem.lammy) ** (1 / 3) > WORTH_A_SOLVE * products else np.inf


def narrowed(problem: Problem, w: Array) -> tuple[Problem, Array, Operator]:
    """The problem in u, the u that is nearest to w, and the way back."""
    data, d = problem.data, problem.data.d
    R, Q = _by_cholesky(data, problem.lammy), None
    if R is None:
        order = np.argsort(-data.norms[:d])  # longest first, or QR would blur the short ones
        Q, R = qr(dense(data.X).take(order, axis=1).T, overwrite_a=True, mode="economic")

    def times_Q(u: Array) -> Array:
        if Q is None:  # it is XᵀR⁻¹
            return data.transposed @ _solved(R, u, trans=0)
        return (Q @ u)[np.argsort(order)]

    def nearest(weights: Array) -> Array:
        return _solved(R, data.X @ weights, trans=1) if Q is None else Q.T @ weights[order]

    def widen(u: Array) -> Array:
        weights = times_Q(u[: data.n])
        if _rounding(data) > HARMLESS * problem.lammy:  # too weak to forgive errors in the scores
            weights += times_Q(u[: data.n] - nearest(weights))
        return np.concatenate([weights, u[data.n :]])

    return problem.on(Data(R.T, data.bias)), np.concatenate([nearest(w[:d]), w[d:]]), widen


def _by_cholesky(data: Data, lammy: float) -> Array | None:
    """R from XXᵀ, unless that is too coarse."""
    K, rounding = gram(data.transposed), _rounding(data)
    is_harmless = rounding <= HARMLESS * lammy
    diagonal_of(K)[:] += rounding * is_harmless
    R = cholesky(K)
    if R is None:
        return None
    # The entries' errors mostly cancel.
    if is_harmless or rounding / data.n**0.5 <= HARMLESS * dpocon(R, 1.0)[0]:
        return np.tril(R.T).T
    return None


def _rounding(data: Data) -> float:
    """What must be added to the diagonal of XXᵀ for Cholesky, if rows are dependent."""
    return GRAM_ROUNDING * length(data.norms[: data.d]) ** 2


def _solved(R: Array, B: Array, trans: int) -> Array:
    """R⁻¹B or R⁻ᵀB, a column at a time so as not to wake the threads of scipy's own BLAS."""
    columns = [dtrsv(R, column, trans=trans) for column in B.reshape(len(B), -1).T]
    return np.transpose(columns).reshape(B.shape)
