"""Coordinate descent (section 2.1): choose a coordinate j, then w_j <- w_j - α_j ∇_j f(w).

The objective, for X with n rows and d columns, is f(w) = Σ_i loss(x_iᵀw, y_i) + ½ Σ_j λ_j w_j².
loss.slope(z, y) is the loss's derivative in z, for one example or for a vector of them.

Nesterov (2012), "Efficiency of coordinate descent methods on huge-scale optimization problems".
"""

from collections.abc import Callable, Iterator
from itertools import count
from typing import TypeAlias

import numpy as np
from scipy.sparse.linalg import svds

from descentcore.arrays import Array, Matrix, squared_norms
from descentcore.checks import check_probabilities
from descentcore.driver import Step
from descentcore.losses import Loss
from descentcore.passes import column_pass, draw_order
from descentcore.problem import Problem

# A rule turns the L_j into each coordinate's probability and step size.
Rule: TypeAlias = Callable[[Array], tuple[Array, Array]]


def coordinate_lipschitz(X: Array, lammy: float | Array, curvature: float = 0.25) -> Array:
    """2.1.1  The d numbers L_j = curvature ‖column j of X‖² + λ_j.

    X          (n, d), left unchanged
    lammy      one λ for all the columns, or (d,) with one for each
    curvature  the loss's largest second derivative: ¼ for the logistic loss, 1 for squares

    >>> coordinate_lipschitz(np.array([[2.0, 0.0], [2.0, 4.0]]), 1.0)
    array([3., 5.])
    """
    return curvature * np.sum(X**2, axis=0) + lammy


def coordinate_pass(
    X: Array,
    y: Array,
    w: Array,
    Xw: Array,
    order: Array,
    steps: Array,
    loss: Loss,
    lammy: Array,
    l1: Array,
) -> None:
    """2.1.1  For each j in `order`: w_j <- w_j - steps_j ∇_j f(w), where

        ∇_j f(w) = Σ_i X_ij loss.slope((Xw)_i, y_i) + λ_j w_j.

    Change w and Xw in place, and nothing else. An update must cost O(n), so keep Xw equal to
    the product of X and w by correcting it: computing it afresh costs O(nd).

    X, y   (n, d) and (n,)
    w, Xw  (d,) and (n,)
    order  the coordinates to update, in turn; any number of them, and they may repeat
    steps  (d,): a step size for each coordinate, not for each turn
    loss   logistic or squares
    lammy  (d,): λ_j, which may differ from weight to weight
    l1     (d,): an L1 penalty for each weight. Optional: it is all zeros in the assignment.

    >>> from descentcore.losses import Squares  # its slope is z - y
    >>> X, y = np.array([[1.0, 2.0], [1.0, 0.0]]), np.array([4.0, 2.0])
    >>> w, Xw, steps = np.zeros(2), np.zeros(2), np.array([0.5, 0.25])
    >>> coordinate_pass(X, y, w, Xw, np.array([1, 0]), steps, Squares(), np.ones(2), np.zeros(2))
    >>> w, Xw
    (array([1., 2.]), array([5., 1.]))
    """
    for j in order:
        g = X[:, j] @ loss.slope(Xw, y) + lammy[j] * w[j]
        new = w[j] - steps[j] * g
        if l1[j] > 0:
            new -= min(max(new, -steps[j] * l1[j]), steps[j] * l1[j])
        Xw += (new - w[j]) * X[:, j]
        w[j] = new


def sampleDiscrete(
    p: Array, size: int | None = None, rng: np.random.Generator | int | None = None
) -> int | Array:
    """2.1.2  Draw the index j with probability p_j. The notes count from 1; count from 0.

    p     (d,) probabilities that sum to 1, left unchanged; some may be zero
    size  None to return one integer, or how many independent draws to return in an array
    rng   a numpy Generator, a seed or None. Optional: drawing from it makes a run repeat.

    If you like, `check_probabilities` returns p as an array, and refuses one that is not valid.

    >>> sampleDiscrete(np.array([0.0, 1.0, 0.0]), 4)
    array([1, 1, 1, 1])
    """
    ends = np.cumsum(check_probabilities(p))  # j owns a stretch of length p_j
    points = np.random.default_rng(rng).random(size) * ends[-1]
    return np.searchsorted(ends, points, side="right")


def lc_rule(L: Array) -> tuple[Array, Array]:
    """2.1.1  (p, steps): every j is as likely, and every step is 1/L_c with L_c = max_j L_j."""
    return np.full(len(L), 1 / len(L)), np.full(len(L), 1 / L.max())


def lipschitz_rule(L: Array) -> tuple[Array, Array]:
    """2.1.2  (p, steps), each (d,): p_j is proportional to L_j, and the step is 1/L_j.

    L is (d,), positive and left unchanged. The notes put L_c here, but it belongs to 2.1.1.

    >>> lipschitz_rule(np.array([1.0, 4.0]))
    (array([0.2, 0.8]), array([1.  , 0.25]))
    """
    return L / L.sum(), 1 / L


def uniform_rule(L: Array) -> tuple[Array, Array]:
    """2.1.3  (p, steps), each (d,): every j is as likely, and the step is 1/L_j.

    L is (d,), positive and left unchanged.

    >>> uniform_rule(np.array([1.0, 4.0]))
    (array([0.5, 0.5]), array([1.  , 0.25]))
    """
    return np.full(len(L), 1 / len(L)), 1 / L


def greedy_choice(g: Array) -> int:
    """2.1.4  The Gauss-Southwell rule: the integer j with the largest |g_j|, the first on a tie.

    g is the gradient, (d,), left unchanged.

    >>> print(greedy_choice(np.array([1.0, -3.0, 3.0])))
    1
    """
    return int(np.argmax(np.abs(g)))


# The rest runs the functions above, and needs no change. `step` multiplies every step size, and
# descentcore/passes.py explains `tuned`.


class Coordinates:
    """What every rule keeps: w, its cache Xw and the L_j."""

    def __init__(self, problem: Problem, w: Array, tuned: bool = False) -> None:
        self.run, self.loss = column_pass(coordinate_pass, problem, tuned), problem.loss
        self.w, self.Xw = w.copy(), problem.data.scores(w)
        self.l2 = problem.lammies if problem.is_smooth else np.zeros(len(w))
        self.l1 = problem.lammies - self.l2
        L = np.asarray(coordinate_lipschitz(problem.X, self.l2, self.loss.curvature))
        self.L = np.where(L > 0, L, 1.0)  # a column of zeros may take any step

    def update(self, order: Array, steps: Array) -> None:
        self.run(self.w, self.Xw, order, steps, self.loss, self.l2, self.l1)


def random_steps(
    problem: Problem,
    w: Array,
    rng: np.random.Generator,
    rule: Rule,
    *,
    step: float = 1.0,
    shuffle: bool = False,
    tuned: bool = False,
) -> Iterator[Step]:
    """Each pass updates d coordinates: drawn from p or, with `shuffle`, each one once."""
    state, d = Coordinates(problem, w, tuned), len(w)
    p, steps = rule(state.L)
    ignore_p = shuffle or np.ptp(p) == 0
    for passes in count():
        yield Step(state.w, None, passes)
        order = draw_order(d, rng, shuffle) if ignore_p else sampleDiscrete(p, d, rng)
        state.update(np.asarray(order), step * np.asarray(steps))


def cyclic_steps(
    problem: Problem, w: Array, *, step: float = 1.0, tuned: bool = False
) -> Iterator[Step]:
    """Each pass updates the coordinates in order, with steps 1/L_j."""
    state = Coordinates(problem, w, tuned)
    for passes in count():
        yield Step(state.w, None, passes)
        state.update(np.arange(len(w)), step / state.L)


def greedy_steps(
    problem: Problem, w: Array, *, step: float = 1.0, tuned: bool = False
) -> Iterator[Step]:
    """Update the steepest coordinate, with step 1/L_j. Finding it takes a whole pass."""
    state = Coordinates(problem, w, tuned)
    for passes in count():
        f, slopes = problem.loss.evaluate(state.Xw, problem.y)
        yield Step(state.w, f + problem.penalty.value(state.w), passes)
        g = problem.data.gradient(slopes)
        j = greedy_choice(g + problem.penalty.subgradient(state.w, g))
        state.update(np.array([j]), step / state.L)


def full_lipschitz(X: Matrix, lammy: float, curvature: float = 0.25) -> float:
    """L_f = curvature σ_max(X)² + λ, which sets gradient descent's step."""
    sigma_squared = squared_norms(X, axis=0).sum()  # exact for one row, one column or zeros
    if min(X.shape) > 1 and sigma_squared > 0:
        start = np.random.default_rng(0).random(min(X.shape))
        sigma_squared = svds(X, k=1, v0=start, return_singular_vectors=False)[0] ** 2
    return float(curvature * sigma_squared + lammy)
