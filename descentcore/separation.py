"""Whether an unpenalised classifier has a finite optimum.

It has none exactly when some direction raises a margin (an example's own score less another
class's) and lowers none.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import orth

from descentcore.arrays import Array, Matrix, scale_rows, squared_norms, with_values
from descentcore.compressed import sorted_rows
from descentcore.data import Data
from descentcore.hessian import Hessian, Iterated, direct_limit
from descentcore.problem import Problem

CANCELLED = 1e-9  # a sum below this share of its terms is only what their rounding left over
HOLDING_ROUNDS = 10  # each holds the margins that the last direction lowered; a few are usual
MOST_PIVOTS = 10_000  # of a linear program: a count, so that no outcome depends on a clock


def has_separating_column(problem: Problem) -> bool:
    """The usual case, a rare category: a column of one sign that a class never has, or only."""
    X, y = problem.data.X, problem.y
    own = (y[:, None] == np.unique(y)).astype(np.float32)
    values = X.data if sparse.issparse(X) else X
    positive, negative = (
        (with_values(X, side) if sparse.issparse(X) else side).T @ own > 0
        for side in (values > 0, values < 0)
    )
    # Lowering a class's weight does no harm if it has no positive entry and others no negative.
    for up, down in (positive, negative), (negative, positive):
        others_down = down.sum(axis=1, keepdims=True) > down
        if (~up & ~others_down & (up | down).any(axis=1, keepdims=True)).any():
            return True
    return False


def is_separable(problem: Problem, w: Array, doubt: float) -> bool | None:
    """Look for such a direction; None if the search gave up.

    Only margins whose wrong class has a probability under `doubt` at w may rise. Any `doubt`
    above F(w) - F* loses nothing, since sending a margin to infinity gains that probability.
    """
    centred = problem.data.centred
    problem, w = problem.on(centred), centred.shift_bias(w, +1)
    slopes = problem.loss.evaluate(centred.scores(w), problem.y)[1]
    free = _wrong(problem) & (np.abs(slopes) <= doubt)
    if not free.any():
        return False
    if w.size > direct_limit(centred):
        return _is_separable_along(problem, w, free)

    # The direction lies in the null space of the other margins, which is mostly empty.
    inverse = _holding(problem, free).inverse()
    if not inverse.null.size:
        return False
    if not (inverse.is_clear or _holding(problem, np.zeros_like(free)).inverse().is_clear):
        return None  # X has real directions that rounding hides
    margins = _margins(problem, free)
    changes = margins @ (inverse.scale[:, None] * inverse.null)
    rounding = CANCELLED * (abs(margins) @ (inverse.scale * ~inverse.flat))
    changes[np.abs(changes) <= rounding[:, None]] = 0
    changes = changes[changes.any(axis=1)]
    if not changes.size:
        return False
    rows = scale_rows(changes, 1 / _lengths(changes, axis=1))
    return _can_rise(orth(rows, rcond=CANCELLED / 10))


def _is_separable_along(problem: Problem, w: Array, free: Array) -> bool | None:
    """Without a matrix: a solver has moved w along the direction, so look for it in w."""
    free, y, data = free.copy(), problem.y, problem.data
    terms = Data(abs(sorted_rows(data.X)), data.bias).scores(np.abs(w))
    if terms.ndim == 2:
        terms += np.take_along_axis(terms, y[:, None], 1)
    for rounds in range(HOLDING_ROUNDS):
        holding = _holding(problem, free)
        direction = holding.null_part(w, Iterated(holding))
        if direction is None:
            break
        z, rounding = data.scores(direction), CANCELLED * terms[free]
        changes = (z * y if z.ndim == 1 else np.take_along_axis(z, y[:, None], 1) - z)[free]
        if not (changes < -rounding).any() and (changes > rounding).any():
            return True
        if not (np.abs(changes) > rounding).any():
            if rounds:  # a margin may have been held wrongly
                break
            return False
        free[free] = changes >= -rounding
    margins = _margins(problem, _wrong(problem))
    return _can_rise(scale_rows(margins.T, 1 / _lengths(margins, axis=0)).T)


def _wrong(problem: Problem) -> Array:
    """Which scores have a margin: for softmax, those of the other classes."""
    if len(problem.shape) == 1:
        return np.ones(problem.data.n, bool)
    return np.arange(problem.shape[1]) != problem.y[:, None]


def _holding(problem: Problem, free: Array) -> Hessian:
    """A Hessian that is null in just the directions that move no margin but the free ones."""
    wrong = _wrong(problem)
    slopes = (wrong & ~free) / (2 if wrong.ndim == 1 else wrong.shape[1])
    if wrong.ndim == 2:
        slopes[~wrong] = -slopes.sum(axis=1)
    return Hessian(problem.data, problem.loss.second_derivative(slopes, problem.y))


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
    from scipy.optimize import linprog

    A = scale_rows(A, 1 / _lengths(A, axis=1))
    both = sparse.vstack([sparse.csr_array(A), sparse.csr_array(-A)])
    limits, options = np.repeat([1.0, 0.0], A.shape[0]), {"maxiter": MOST_PIVOTS}
    found = linprog(-A.sum(axis=0), both, limits, bounds=(None, None), options=options)
    return found.fun < -0.5 if found.success else None
