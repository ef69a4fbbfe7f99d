"""Coordinate descent (section 2.1): choose a coordinate j, then w_j <- w_j - alpha_j ∇_j f(w).

Keeping Xw up to date makes an update cost one column of X, not all of it.
"""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse.linalg import svds

from descentcore.arrays import Array, Matrix, squared_norms
from descentcore.checks import InputError
from descentcore.compiled import compiled
from descentcore.driver import Step
from descentcore.losses import Loss
from descentcore.primitives import Lines, add_column, by_columns, column_slope
from descentcore.problem import Problem

# A rule turns the L_j into each coordinate's probability and step size.
Rule: TypeAlias = Callable[[Array], tuple[Array, Array]]


# hole: 2.1.1
def coordinate_lipschitz(X: Matrix, lammy: Any, curvature: float = 0.25) -> Array:
    """2.1.1  L_j = curvature ‖column j‖² + λ for every j; the logistic loss has curvature ¼.

    `lammy` is a number, or has one for each column.
    """
    return curvature * squared_norms(X, axis=0) + lammy


# hole: 2.1.1
def coordinate_pass(
    X: Lines,
    y: Array,
    w: Array,
    Xw: Array,
    order: Array,
    steps: Array,
    loss: Loss,
    lammy: Array,
    l1: Array,
) -> None:
    """2.1.1  For each j in `order`, w_j <- w_j - steps[j] ∇_j f(w), in O(n).

    ∇_j f(w) = Σ_i X_ij loss.slope(Xw_i, y_i) + lammy[j] w_j.
    Change w and Xw in place, so that Xw is always X @ w.
    l1[j] weighs an L1 penalty on w_j; it is zero in the assignment, which may ignore it.
    """
    for j in order:
        g = column_slope(X, j, loss, Xw, y) + lammy[j] * w[j]
        new = w[j] - steps[j] * g
        threshold = steps[j] * l1[j]
        new -= max(-threshold, min(new, threshold))
        if new != w[j]:
            add_column(X, j, new - w[j], Xw)
            w[j] = new


# hole: 2.1.2
def sampleDiscrete(p: Array, size: Any = None, rng: Any = None) -> Any:
    """2.1.2  Draw the index j = 0, 1, ... with probability p[j].

    Returns one index, or an array of `size` of them. `rng` is a numpy Generator, a seed or None.
    """
    p = np.asarray(p, dtype=float)
    if p.ndim != 1 or not (p >= 0).all() or not abs(p.sum() - 1) < 1e-6:
        raise InputError("p must be a vector of probabilities: none negative, and summing to 1.")
    ends = np.cumsum(p)
    return np.searchsorted(ends / ends[-1], np.random.default_rng(rng).random(size), side="right")


def lc_rule(L: Array) -> tuple[Array, Array]:
    """2.1.1  (p, steps): every j is as likely, and every step is 1/L_c with L_c = max_j L_j."""
    return np.full(len(L), 1 / len(L)), np.full(len(L), 1 / L.max())


# hole: 2.1.2
def lipschitz_rule(L: Array) -> tuple[Array, Array]:
    """2.1.2  (p, steps): p_j is proportional to L_j, and the step is 1/L_j."""
    return L / L.sum(), 1 / L


# hole: 2.1.3
def uniform_rule(L: Array) -> tuple[Array, Array]:
    """2.1.3  (p, steps): every j is as likely, and the step is 1/L_j."""
    return np.full(len(L), 1 / len(L)), 1 / L


# hole: 2.1.4
def greedy_choice(g: Array) -> int:
    """2.1.4  The Gauss-Southwell rule: the j with the largest |g_j|, the first on a tie."""
    return int(np.argmax(np.abs(g)))


def random_steps(
    problem: Problem, w: Array, rng: np.random.Generator, rule: Rule
) -> Iterator[Step]:
    """Each pass updates d coordinates, drawn with replacement."""
    state = Coordinates(problem, w)
    p, steps = rule(state.L)
    uniform = np.ptp(p) == 0
    for passes in count():
        yield Step(state.w, None, passes)
        d = len(p)
        state.update(rng.integers(d, size=d) if uniform else sampleDiscrete(p, d, rng), steps)


def cyclic_steps(problem: Problem, w: Array) -> Iterator[Step]:
    """Each pass updates the coordinates in order, with steps 1/L_j."""
    state = Coordinates(problem, w)
    for passes in count():
        yield Step(state.w, None, passes)
        state.update(np.arange(len(w)), 1 / state.L)


def greedy_steps(problem: Problem, w: Array) -> Iterator[Step]:
    """Update the steepest coordinate, with step 1/L_j. Finding it takes a whole pass."""
    state = Coordinates(problem, w)
    for passes in count():
        f, slopes = problem.loss.evaluate(state.Xw, problem.y)
        yield Step(state.w, f + problem.penalty.value(state.w), passes)
        g = problem.data.gradient(slopes)
        j = greedy_choice(g + problem.penalty.subgradient(state.w, g))
        state.update(np.array([j]), 1 / state.L)


class Coordinates:
    """What every rule keeps: w, its cache Xw and the L_j."""

    def __init__(self, problem: Problem, w: Array) -> None:
        self.problem, self.X = problem, by_columns(problem.X)
        self.w, self.Xw = w.copy(), problem.data.scores(w)
        self.l2 = problem.lammies * problem.is_smooth
        self.l1 = problem.lammies - self.l2
        L = coordinate_lipschitz(problem.X, self.l2, problem.loss.curvature)
        self.L = np.where(L > 0, L, 1.0)  # a column of zeros may take any step
        self.run = compiled(coordinate_pass, turns=problem.data.size / 10)

    def update(self, order: Array, steps: Array) -> None:
        y, loss = self.problem.y, self.problem.loss
        self.run(self.X, y, self.w, self.Xw, order, steps, loss, self.l2, self.l1)


def full_lipschitz(X: Matrix, lammy: float, curvature: float = 0.25) -> float:
    """L_f = curvature σ_max(X)² + λ, which sets gradient descent's step."""
    sigma_squared = squared_norms(X, axis=0).sum()  # exact for one row, one column or zeros
    if min(X.shape) > 1 and sigma_squared > 0:
        start = np.random.default_rng(0).random(min(X.shape))
        sigma_squared = svds(X, k=1, v0=start, return_singular_vectors=False)[0] ** 2
    return float(curvature * sigma_squared + lammy)
