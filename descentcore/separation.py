"""Whether an unpenalised classifier has a finite optimum.

It has none exactly when some direction raises a margin (an example's own score less another
class's) and lowers none.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import orth

from descentcore.arrays import Array, Matrix, scale_rows, squared_norms
from descentcore.hessian import DIRECT_LIMIT, Hessian
from descentcore.problem import Problem

LP_SECONDS = 10


def is_separable(problem: Problem, w: Array, doubt: float) -> bool | None:
    """Look for such a direction; None if the search ran out of time.

    Only margins whose wrong class has a probability under `doubt` at w may rise. Any `doubt`
    above F(w) - F* loses nothing, since sending a margin to infinity gains that probability.
    """
    centred = problem.data.centred
    problem, w = problem.on(centred), centred.shift_bias(w, +1)
    slopes = problem.loss.evaluate(centred.scores(w), problem.y)[1]
    is_softmax = slopes.ndim == 2
    wrong = np.arange(slopes.shape[1]) != problem.y[:, None] if is_softmax else slopes == slopes
    free = wrong & (np.abs(slopes) <= doubt)
    if not free.any():
        return False
    if w.size > DIRECT_LIMIT:
        margins = _margins(problem, wrong)
        return _can_rise(scale_rows(margins.T, 1 / _lengths(margins, axis=0)).T)

    # The direction lies in the null space of the other margins, which is mostly empty.
    held = (wrong & ~free) / (slopes.shape[1] if is_softmax else 2)
    if is_softmax:
        held[~wrong] = -held.sum(axis=1)
    inverse = Hessian(centred, problem.loss.second_derivative(held, problem.y)).inverse()
    if not inverse.null.size:
        return False
    margins = _margins(problem, free)
    changes = margins @ (inverse.scale[:, None] * inverse.null)
    # A change that is only what cancellation left over is no change.
    rounding = 1e-9 * (abs(margins) @ (inverse.scale * ~inverse.flat))
    changes[np.abs(changes) <= rounding[:, None]] = 0
    changes = changes[changes.any(axis=1)]
    if not changes.size:
        return False
    return _can_rise(orth(scale_rows(changes, 1 / _lengths(changes, axis=1)), rcond=1e-10))


def _margins(problem: Problem, chosen: Array) -> Matrix:
    """The matrix that maps w.ravel() to the chosen margins."""
    examples, *classes = np.nonzero(chosen)
    X, y = sparse.csr_array(problem.data.rows(examples)), problem.y[examples]
    if not classes:
        return scale_rows(X, y)
    k, counts = chosen.shape[1], np.diff(X.indptr)

    def scores(of: Array) -> Matrix:
        columns = X.indices.astype(int) * k + of.repeat(counts)
        return sparse.csr_array((X.data, columns, X.indptr), shape=(len(y), X.shape[1] * k))

    return scores(y) - scores(classes[0])


def _lengths(A: Matrix, axis: int) -> Array:
    lengths = np.sqrt(squared_norms(A, axis))
    return np.where(lengths > 0, lengths, 1.0)


def _can_rise(A: Matrix) -> bool | None:
    """Whether Av ≥ 0 and Av ≠ 0 for some v: the most of Σ Av under 0 ≤ Av ≤ 1 is 0, or ≥ 1."""
    from scipy.optimize import milp

    A = scale_rows(A, 1 / _lengths(A, axis=1))
    options = {"time_limit": LP_SECONDS}
    found = milp(-A.sum(axis=0), constraints=(A, 0, 1), bounds=(-np.inf, np.inf), options=options)
    return found.fun < -0.5 if found.success else None
