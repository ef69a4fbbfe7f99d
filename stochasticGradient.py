"""Stochastic gradient methods (section 2.3): SGD, averaging, AdaGrad and SAG.

Each of the n examples carries its share of the penalty, f_i = loss_i + (1/2n) Σ_j λ_j w_j², so

    ∇f_i(w) = loss.slope(x_iᵀw, y_i) x_i + (λ/n) w.

A pass returns nothing: it changes w, and what it remembers, in place. All three are given

    X, y   (n, d) and (n,), left unchanged; x_i is row i of X, and may hold zeros
    w      (d,)
    order  the examples to visit, in turn; any number of them, and they may repeat
    loss   logistic or squares; loss.slope(z, y) is its derivative in z (for squares, z - y)
    lammy  (d,): λ_j, which may differ from weight to weight
"""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from descentcore.arrays import Array, squared_norms
from descentcore.compiled import borrowing
from descentcore.driver import Step
from descentcore.losses import Loss, Squares
from descentcore.passes import draw_order, row_pass
from descentcore.problem import Problem


def sgd_pass(
    X: Array, y: Array, w: Array, order: Array, steps: Array, loss: Loss, lammy: Array
) -> None:
    """2.3.1  For t = 0, 1, ... and i = order[t]: w <- w - steps[t] ∇f_i(w), in place.

    `steps` has a step size for each turn t, not for each example. The top of this file explains
    ∇f_i and the other arguments. Robbins and Monro (1951), "A stochastic approximation method".

    >>> X, y, w = np.array([[1.0, 2.0], [1.0, 0.0]]), np.array([1.0, 3.0]), np.ones(2)
    >>> sgd_pass(X, y, w, np.array([1]), np.array([0.5]), Squares(), np.array([2.0, 2.0]))
    >>> w
    array([1.5, 0.5])
    """
    n = len(y)
    for t, i in enumerate(order):
        slope = loss.slope(X[i] @ w, y[i])
        w -= steps[t] * (slope * X[i] + lammy / n * w)


def update_average(average: Array, w: Array, t: int) -> None:
    """2.3.2  Turn `average`, the mean of w_1 ... w_(t-1), into that of w_1 ... w_t, in place.

    average  (d,); all zeros when t is 1
    w        (d,): w_t, left unchanged, since the average is reported and never fed back
    t        1, 2, ...

    Polyak and Juditsky (1992), "Acceleration of stochastic approximation by averaging".

    >>> average = np.array([1.0, 4.0])
    >>> update_average(average, np.array([4.0, 1.0]), 3)
    >>> average
    array([2., 3.])
    """
    average += (w - average) / t


def adagrad_pass(
    X: Array,
    y: Array,
    w: Array,
    squares: Array,
    order: Array,
    alpha: float,
    delta: float,
    loss: Loss,
    lammy: Array,
) -> None:
    """2.3.3  For each i in `order`: w <- w - α D ∇f_i(w), with D_jj = 1/√(δ + squares_j).

    `squares` is (d,) and lasts from pass to pass. Its entry j sums the (∇_j f_i)² of every step so
    far, this one included. Change it and w in place. The notes write ∇f where ∇f_i is meant; the
    top of this file explains ∇f_i and the other arguments. Duchi, Hazan and Singer (2011),
    "Adaptive subgradient methods for online learning and stochastic optimization".

    >>> X, y, w, squares = np.array([[3.0, 0.0]]), np.array([1.0]), np.zeros(2), np.zeros(2)
    >>> adagrad_pass(X, y, w, squares, np.array([0]), 0.5, 16.0, Squares(), np.ones(2))
    >>> w, squares
    (array([0.3, 0. ]), array([9., 0.]))
    """
    n = len(y)
    for i in order:
        g = loss.slope(X[i] @ w, y[i]) * X[i] + lammy / n * w
        squares += g**2
        w -= alpha * g / np.sqrt(delta + squares)


def sag_memory(X: Array, w: Array) -> tuple[Array, Array]:
    """SAG's memory, all zeros: each example's last slope, (n,), and Σ_i slope_i x_i, (d,).

    Only `sag_pass` looks inside, so the two may agree on any other form.
    """
    return np.zeros((X.shape[0], *w.shape[1:])), np.zeros_like(w)


def sag_pass(
    X: Array,
    y: Array,
    w: Array,
    memory: tuple[Array, Array],
    order: Array,
    alpha: float,
    loss: Loss,
    lammy: Array,
) -> None:
    """2.3.4  For each i in `order`: g_i <- the gradient of loss i at w, then

        w <- w - (α/n) (Σ_k g_k + λw).

    Every g_k starts at zero, and the sum is divided by n from the first step. `memory` comes from
    `sag_memory` and lasts from pass to pass; change it and w in place. The top of this file
    explains the other arguments.

    The notes add up all n of the g_k at each step, where a running sum costs O(d). Their form is
    slow but right, and so is remembering all of ∇f_i in place of adding λw. Schmidt, Le Roux and
    Bach (2017), "Minimizing finite sums with the stochastic average gradient".

    >>> X, y, w = np.array([[1.0, 0.0], [0.0, 1.0]]), np.array([2.0, 4.0]), np.zeros(2)
    >>> sag_pass(X, y, w, sag_memory(X, w), np.array([0, 1]), 0.5, Squares(), np.zeros(2))
    >>> w
    array([1., 1.])
    """
    slopes, total = memory  # g_i = slopes[i] x_i, and total = Σ_k g_k
    n = len(y)
    for i in order:
        slope = loss.slope(X[i] @ w, y[i])
        total += (slope - slopes[i]) * X[i]
        slopes[i] = slope
        w -= alpha / n * (total + lammy * w)


def sag_step_size(X: Array, lammy: float, curvature: float = 0.25) -> float:
    """2.3.4  1/L, with L = curvature max_i ‖x_i‖² + λ/n: not + λ, as the objective is a sum.

    X          (n, d), left unchanged
    lammy      one number
    curvature  the loss's largest second derivative: ¼ for the logistic loss, 1 for squares

    >>> print(sag_step_size(np.array([[2.0, 2.0], [1.0, 0.0]]), 4.0))
    0.25
    """
    L = curvature * np.sum(X**2, axis=1).max() + lammy / X.shape[0]
    return 1 / L


# The rest runs the functions above, and needs no change. `step` multiplies the default step size,
# `shuffle` visits each example once a pass, and descentcore/passes.py explains `tuned`.

FIRST_STEP = 1.2  # SGD's c, times L; under 2, where a step would begin to overshoot
CONSTANT_SHARE = 1 / 300  # of c: a constant step must be short to keep its noise floor low
ADAGRAD_STEP = 0.1  # for standardised columns
SMALLEST_UNIT = 0.01  # of the largest column's: a smaller "typical" entry makes α too long
MARKS = 32  # a half may start 1/32 of the run early, so that few totals need keeping


def schedules(problem: Problem) -> dict[str, Callable[[Array], Array]]:
    """The three schedules of 2.3.1, scaled to the data: the step sizes at times t = 1, 2, ..."""
    mu = problem.lammy / problem.data.n
    L = problem.loss.curvature * squared_norms(problem.X, axis=1) + mu
    # A logistic slope is bounded, so a long step is soon forgiven; a squared loss blows up.
    typical = L.max() if isinstance(problem.loss, Squares) else L.mean()
    c = FIRST_STEP / (typical or 1.0)
    return {
        "theory": lambda t: 1 / (mu * t),
        "sqrt": lambda t: c / np.sqrt(t),
        "constant": lambda t: np.full(len(t), CONSTANT_SHARE * c),
    }


def adagrad_settings(problem: Problem) -> tuple[float, float]:
    """(α, δ): 0.1 and 1 for standardised columns, and the same run in any other units."""
    x_unit = y_unit = 1.0
    if (used := problem.data.norms > 0).any():
        entries = problem.data.norms[used] / np.sqrt((problem.X != 0).sum(axis=0)[used])
        x_unit = max(np.median(entries), SMALLEST_UNIT * entries.max())
    if isinstance(problem.loss, Squares) and problem.y.any():
        y_unit = np.sqrt(np.mean(problem.y**2))
    return float(ADAGRAD_STEP * y_unit / x_unit), float((x_unit * y_unit) ** 2)


def sag_alpha(problem: Problem) -> float:
    if not (problem.lammy or problem.data.norms.any()):
        return 1.0  # L = 0, and any step will do
    return sag_step_size(problem.X, problem.lammy, problem.loss.curvature)


def sgd_steps(
    problem: Problem,
    w: Array,
    rng: np.random.Generator,
    schedule: str = "sqrt",
    *,
    step: float = 1.0,
    shuffle: bool = False,
    tuned: bool = False,
) -> Iterator[Step]:
    """SGD's last iterate."""
    run, sizes = row_pass(sgd_pass, problem, tuned), schedules(problem)[schedule]
    n, w = problem.data.n, w.copy()
    for passes in count():
        yield Step(w, None, passes)
        steps = step * sizes(passes * n + np.arange(1.0, n + 1))
        run(w, draw_order(n, rng, shuffle), steps, problem.loss, problem.lammies)


@borrowing
def averaging_pass(
    X: Array, y: Array, w: Array, order: Array, steps: Array, loss: Loss, lammy: Array, mean: Array
) -> None:
    """`sgd_pass`, leaving the mean of its iterates in `mean`, which starts at zero."""
    for t in range(len(order)):
        sgd_pass(X, y, w, order[t : t + 1], steps[t : t + 1], loss, lammy)
        update_average(mean, w, t + 1)


def averaged_steps(
    problem: Problem,
    w: Array,
    rng: np.random.Generator,
    schedule: str = "sqrt",
    second_half: bool = True,
    *,
    step: float = 1.0,
    shuffle: bool = False,
    tuned: bool = False,
) -> Iterator[Step]:
    """The mean of SGD's iterates: of the later half of its passes so far, or of them all."""
    run, sizes = row_pass(averaging_pass, problem, tuned), schedules(problem)[schedule]
    yield Step(w, None, 0)
    n, w, total = problem.data.n, w.copy(), np.zeros_like(w)
    marks = deque([(0, total)])  # earlier sums of the passes' means, from which a half can start
    for passes in count(1):
        steps, mean = step * sizes((passes - 1) * n + np.arange(1.0, n + 1)), np.zeros_like(w)
        run(w, draw_order(n, rng, shuffle), steps, problem.loss, problem.lammies, mean)
        total = total + mean
        while len(marks) > 1 and marks[1][0] <= passes // 2:
            marks.popleft()
        start, before = marks[0]
        yield Step((total - before) / (passes - start), None, passes)
        if second_half and passes - marks[-1][0] > passes // MARKS:
            marks.append((passes, total))


def adagrad_steps(
    problem: Problem,
    w: Array,
    rng: np.random.Generator,
    *,
    step: float = 1.0,
    delta: float | None = None,
    shuffle: bool = False,
    tuned: bool = False,
) -> Iterator[Step]:
    """AdaGrad with a constant α."""
    run, w, squares = row_pass(adagrad_pass, problem, tuned), w.copy(), np.zeros_like(w)
    alpha, usual_delta = adagrad_settings(problem)
    delta = usual_delta if delta is None else float(delta)
    for passes in count():
        yield Step(w, None, passes)
        order = draw_order(problem.data.n, rng, shuffle)
        run(w, squares, order, step * alpha, delta, problem.loss, problem.lammies)


def sag_steps(
    problem: Problem,
    w: Array,
    rng: np.random.Generator,
    *,
    step: float = 1.0,
    shuffle: bool = False,
    tuned: bool = False,
) -> Iterator[Step]:
    """SAG with step 1/L."""
    run, w, memory = row_pass(sag_pass, problem, tuned), w.copy(), sag_memory(problem.X, w)
    alpha = step * sag_alpha(problem)
    for passes in count():
        yield Step(w, None, passes)
        order = draw_order(problem.data.n, rng, shuffle)
        run(w, memory, order, alpha, problem.loss, problem.lammies)
