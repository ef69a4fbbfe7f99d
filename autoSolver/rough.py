"""Rough Newton directions for large problems: preconditioned conjugate gradients in float32."""

import numpy as np

from descentcore.arrays import Array, per_row
from descentcore.hessian import Hessian, Operator, cholesky, cholesky_solve, conjugate_gradient
from descentcore.losses import Curvature
from descentcore.problem import Data

DEAREST_PRECONDITIONER = 20  # in products


class RoughSolver:
    """Keeps a preconditioner until the products spent on it would have paid for a fresh one."""

    precondition: Operator

    def __init__(self, rng: np.random.Generator, limit: int) -> None:
        self.rng, self.limit, self.credit, self.struggling = rng, limit, 0.0, False

    def solve(self, exact: Hessian, g: Array, tol: float) -> Array:
        hessian = exact.single()
        if self.credit <= 0:
            self.precondition, self.credit = preconditioner(hessian, self.rng)
        # Examples classed with confidence add almost no curvature, so a few can stand for them.
        chance = np.minimum(1, 3 * _relative_curvature(hessian))
        thinned = hessian if chance.mean() > 0.7 else _sample(hessian, chance, self.rng)
        before = thinned.passes
        x = conjugate_gradient(thinned.times, g, self.precondition, tol, self.limit)
        products = thinned.passes - before
        self.struggling = products >= self.limit
        spent = products * thinned.data.n / hessian.data.n
        self.credit -= spent + 1
        exact.passes += hessian.passes + spent * (thinned is not hessian)
        return x


def preconditioner(hessian: Hessian, rng: np.random.Generator) -> tuple[Operator, float]:
    """The best stand-in for H⁻¹ that the shape can afford, and its cost in products.

    That is the Hessian of a sample of rows; or one matrix for all classes; or a diagonal.
    """
    data, D = hessian.data, hessian.curvature.diagonal
    for shared in (False, True)[: D.ndim]:
        size = hessian.shape[0] if shared else hessian.size
        rows = min(data.n, max(2000, 5 * size))
        cost = hessian.in_products((rows + 4 * size) * size**2)
        if cost > DEAREST_PRECONDITIONER:
            continue
        whole = Hessian(data, Curvature(D.mean(axis=1)), hessian.ridge) if shared else hessian
        sample = _sample(whole, np.minimum(1, rows / data.n * _relative_curvature(whole)), rng)
        H = sample.matrix()
        hessian.passes += sample.data.n / data.n * size**2 / (4 * hessian.size)
        H.flat[:: size + 1] += 1e-5 * H.diagonal() + (H.diagonal() == 0)
        if shared:
            return _inverse(H), 4 * cost  # inverting runs at a fraction of BLAS speed
        factor = cholesky(H)
        if factor is not None:
            return lambda r, U=factor: cholesky_solve(U, r.ravel()).reshape(r.shape), cost
    # Mostly λ: the full diagonal would spread out the many eigenvalues that equal λ.
    diagonal = hessian.diagonal()
    if hessian.k > 1:
        diagonal = diagonal.mean(axis=1, keepdims=True)
    scale = per_row(hessian.ridge, diagonal) + 0.01 * diagonal
    scale[scale == 0] = 1
    return lambda r: r / scale, 10


def _inverse(H: Array) -> Operator:
    """H⁻¹ written out, as it will meet many columns at once. Unused features are left out."""
    used, scale = np.count_nonzero(H, axis=1) > 1, 1 / np.sqrt(H.diagonal())[:, None]
    inverse = np.linalg.inv((H * scale * scale.T)[used][:, used]).astype(np.float32)

    def precondition(r: Array) -> Array:
        x = r * scale
        x[used] = inverse @ x[used].astype(np.float32)
        return x * scale

    return precondition


def _relative_curvature(hessian: Hessian) -> Array:
    D = hessian.curvature.diagonal
    weight = (D if D.ndim == 1 else D.sum(axis=1)) + 1e-30
    return weight / weight.mean()


def _sample(hessian: Hessian, chance: Array, rng: np.random.Generator) -> Hessian:
    """An unbiased estimate that keeps each row with its own chance."""
    kept = np.flatnonzero(rng.random(len(chance), np.float32) < chance)
    curvature = hessian.curvature.take(kept).weighted(1 / chance[kept])
    data = hessian.data
    return Hessian(Data(data.X[kept], data.bias), curvature, hessian.ridge)
