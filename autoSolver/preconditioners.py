"""Cheap stand-ins for the inverse Hessian: the best one that the problem's shape can afford."""

import numpy as np

from descentcore.arrays import Array, per_row, scale_rows
from descentcore.hessian import Hessian, Operator, cholesky, cholesky_solve
from descentcore.losses import Curvature
from descentcore.problem import Data


def preconditioner(hessian: Hessian, rng: np.random.Generator) -> Operator:
    data, D = hessian.data, hessian.curvature.diagonal
    # BLAS does about 25 flops of a Gram matrix in the time that a product takes for one.
    budget = 25 * 10 * data.size * (2 + hessian.k) * (4 if data.is_sparse else 1)
    for shared in (False, True):
        size = hessian.shape[0] if shared else hessian.size
        rows = min(data.n, max(2000, 10 * size))
        if (rows + 3 * size) * size**2 <= budget:
            # With `shared`, one matrix of the classes' mean curvature serves them all.
            curvature = Curvature(D.mean(axis=1)) if shared else hessian.curvature
            sample = _sample(Hessian(data, curvature, hessian.ridge), rows, rng)
            H = sample.matrix()
            hessian.passes += sample.passes * rows / data.n / (hessian.k if shared else 1)
            H.flat[:: size + 1] += 1e-5 * H.diagonal() + (H.diagonal() == 0)
            factor = cholesky(H)
            if factor is not None and shared:
                inverse = np.linalg.inv(H)
                return lambda r: inverse @ r
            if factor is not None:
                return lambda r: cholesky_solve(factor, r.ravel()).reshape(r.shape)
        if hessian.k == 1:
            break
    # Mostly λ: the full diagonal would spread out the many eigenvalues that equal λ.
    diagonal = hessian.diagonal()
    if hessian.k > 1:
        diagonal = diagonal.mean(axis=1, keepdims=True)
    scale = per_row(hessian.ridge, diagonal) + 0.1 * diagonal
    scale[scale == 0] = 1
    return lambda r: r / scale


def _sample(hessian: Hessian, rows: int, rng: np.random.Generator) -> Hessian:
    """An unbiased estimate from about this many rows, favouring those with most curvature."""
    data, D = hessian.data, hessian.curvature.diagonal
    weight: Array = D if D.ndim == 1 else D.sum(axis=1)
    chance = np.minimum(1, weight * (rows / weight.sum()))
    kept = np.flatnonzero(rng.random(data.n, np.float32) < chance)
    X = scale_rows(data.rows(kept), chance[kept] ** -0.5)
    return Hessian(Data(X, False), hessian.curvature.take(kept), hessian.ridge)
