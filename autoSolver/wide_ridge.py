"""Ridge on wide sparse data, by conjugate gradients on (XXᵀ + λI)α = y. Then w = Xᵀα.

w never leaves the row space, where a small λ would be slow to bring it back. And the duality gap is
half the squared residual of that system, however small λ is.
"""

from collections.abc import Generator

import numpy as np

from descentcore.algebra import conjugate_steps
from descentcore.arrays import EPS, Array, dot, squared
from descentcore.compressed import product
from descentcore.driver import Step
from descentcore.losses import Squares
from descentcore.problem import Problem

WIDE = 1.5  # columns in use for each row, from which XXᵀ is usually the better conditioned
PROGRESS = 4  # a step is worth its product once the gap has fallen by this factor,
PATIENCE = 60.0  # and Newton's method takes over if so many products bring none


def suits_wide_ridge(problem: Problem) -> bool:
    data = problem.data
    is_ridge = isinstance(problem.loss, Squares) and problem.lammy > 0
    return is_ridge and data.is_sparse and np.count_nonzero(data.counts) >= WIDE * data.n


def wide_ridge_steps(problem: Problem, w: Array) -> Generator[Step, None, tuple[Array, float]]:
    """Returns its last w and the passes spent once progress is slow."""
    data, y, lammy = problem.data, problem.y, problem.lammy
    # Common columns only add a few large eigenvalues; the rare ones set each row's scale.
    scales = 1 / (squared(data.X) @ (data.counts < data.n**0.5) + lammy)

    def centred(u: Array) -> Array:
        return u - u.mean() if data.bias else u

    def weights_of(alpha: Array) -> Array:
        return data.gradient(alpha)[: data.d]

    def times(alpha: Array) -> Array:
        return centred(product(data.X, weights_of(alpha)) + lammy * alpha)

    def precondition(r: Array) -> Array:
        """With a bias, α must sum to zero."""
        return scales * (r - dot(scales, r) / scales.sum() if data.bias else r)

    target = centred(y)
    passes, due, best = 1.0, PATIENCE, dot(target, target) / 2
    for found in conjugate_steps(times, target, precondition):
        passes, gap = passes + 1, dot(found.residual, found.residual) / 2
        if gap < best / PROGRESS:
            w, passes = weights_of(found.x), passes + 0.5
            if data.bias:
                w = np.append(w, y.mean() - data.means @ w)
            yield Step(w, None, passes, guess=gap, dual=-lammy * found.x)
            best, due = gap, passes + PATIENCE
        if passes > due or best < EPS * lammy * found.decrement:
            break
    return w, passes
