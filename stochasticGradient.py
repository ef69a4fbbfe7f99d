"""Stochastic gradient methods (section 2.3): SGD, averaging, AdaGrad and SAG.

Each example carries its share of the penalty, f_i = loss_i + (λ/2n)‖w‖², so that

    ∇f_i(w) = loss.slope(x_iᵀw, y_i) x_i + (λ/n) w.

A pass visits the examples in `order` and changes its arrays in place. `lammy` has a value for
each weight, so that a bias can go unpenalised.
"""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, TypeAlias

import numpy as np

from descentcore.arrays import Array, Matrix, squared_norms
from descentcore.compiled import compiled
from descentcore.driver import Step
from descentcore.losses import Loss, Squares
from descentcore.primitives import Lines, add_row, add_scaled, by_rows, decay, prefetch, row_dot
from descentcore.problem import Problem

Schedule: TypeAlias = Callable[[Array], Array]  # the step sizes at times t = 1, 2, ...


# hole: 2.3.1
def sgd_pass(
    X: Lines, y: Array, w: Array, order: Array, steps: Array, loss: Loss, lammy: Array
) -> None:
    """2.3.1  For t = 0, 1, ... and i = order[t]: w <- w - steps[t] ∇f_i(w)."""
    n = len(y)
    for t, i in enumerate(order):
        prefetch(X, order, t)
        slope = loss.slope(row_dot(X, i, w), y[i])
        decay(steps[t] / n, lammy, w)
        add_row(X, i, -steps[t] * slope, w)


# hole: 2.3.2
def update_average(average: Array, w: Array, t: int) -> None:
    """2.3.2  Given the mean of t - 1 iterates, make it (w_1 + ... + w_t) / t, where w_t is w."""
    add_scaled(-1 / t, average, average)
    add_scaled(1 / t, w, average)


# hole: 2.3.3
def adagrad_pass(
    X: Lines,
    y: Array,
    w: Array,
    squares: Array,
    order: Array,
    alpha: float,
    delta: float,
    loss: Loss,
    lammy: Array,
) -> None:
    """2.3.3  For each i in `order`: w <- w - alpha D ∇f_i(w), with D_jj = 1/√(δ + squares_j).

    squares_j sums the (∇_j f_i)² of every step so far, this one included.
    """
    share = lammy / len(y)
    for t, i in enumerate(order):
        prefetch(X, order, t)
        g = share * w
        add_row(X, i, loss.slope(row_dot(X, i, w), y[i]), g)
        add_scaled(1.0, g * g, squares)
        add_scaled(-alpha, g / np.sqrt(delta + squares), w)


def sag_memory(X: Matrix, w: Array) -> Any:
    """SAG's memory, all zeros: each example's last slope, and Σ_i slope_i x_i.

    Only `sag_pass` looks inside, so the two may agree on any other form.
    """
    return np.zeros((X.shape[0], *w.shape[1:])), np.zeros_like(w)


# hole: 2.3.4
def sag_pass(
    X: Lines,
    y: Array,
    w: Array,
    memory: Any,
    order: Array,
    alpha: float,
    loss: Loss,
    lammy: Array,
) -> None:
    """2.3.4  For each i in `order`: remember example i's gradient, then w <- w - (alpha/n) Σ_i g_i.

    `memory` comes from `sag_memory` and lasts from pass to pass. The penalty's gradient needs no
    memory: it may be applied to w directly.
    """
    slopes, total = memory
    n = len(y)
    for t, i in enumerate(order):
        prefetch(X, order, t)
        slope = loss.slope(row_dot(X, i, w), y[i])
        add_row(X, i, slope - slopes[i], total)
        slopes[i] = slope
        decay(alpha / n, lammy, w)
        add_scaled(-alpha / n, total, w)


# hole: 2.3.4
def sag_step_size(X: Matrix, lammy: float, curvature: float = 0.25) -> float:
    """2.3.4  1/L, with L = curvature max_i ‖x_i‖² + λ/n; the logistic loss has curvature ¼."""
    return 1 / (curvature * squared_norms(X, axis=1).max() + lammy / X.shape[0])


def averaging_pass(
    X: Lines, y: Array, w: Array, order: Array, steps: Array, loss: Loss, lammy: Array, mean: Array
) -> None:
    """`sgd_pass`, leaving the mean of its iterates in `mean`."""
    for t in range(len(order)):
        prefetch(X, order, t)
        sgd_pass(X, y, w, order[t : t + 1], steps[t : t + 1], loss, lammy)
        update_average(mean, w, t + 1)


def schedules(problem: Problem) -> dict[str, Schedule]:
    """The three schedules of 2.3.1, scaled to the data."""
    mu = problem.lammy / problem.data.n
    L = problem.loss.curvature * squared_norms(problem.X, axis=1) + mu
    # A logistic slope is bounded, so a long step is soon forgiven; a squared loss blows up.
    c = 1.2 / ((L.max() if isinstance(problem.loss, Squares) else L.mean()) or 1.0)
    return {
        "theory": lambda t: 1 / (mu * t),
        "sqrt": lambda t: c / np.sqrt(t),
        "constant": lambda t: np.full(len(t), c / 300),
    }


def adagrad_settings(problem: Problem) -> tuple[float, float]:
    """(alpha, δ): 0.1 and 1 for standardised columns, and the same run in any other units."""
    used = problem.data.norms > 0
    sizes = problem.data.norms[used] / np.sqrt((problem.X != 0).sum(axis=0)[used])
    x = max(np.median(sizes), sizes.max() / 100) if used.any() else 1.0  # a typical entry
    z = (np.sqrt(np.mean(problem.y**2)) or 1.0) if isinstance(problem.loss, Squares) else 1.0
    return float(0.1 * z / x), float((x * z) ** 2)


def sgd_passes(
    problem: Problem, w: Array, rng: np.random.Generator, schedule: Schedule | None, average: bool
) -> Iterator[tuple[Array, Array]]:
    """After each pass of SGD: the last iterate and, if asked for, the mean of that pass's."""
    X, y, n, w = by_rows(problem.X), problem.y, problem.data.n, w.copy()
    schedule = schedule or schedules(problem)["sqrt"]
    for done in count(0, n):
        steps = schedule(np.arange(done + 1.0, done + n + 1))
        args = X, y, w, rng.integers(n, size=n), steps, problem.loss, problem.lammies
        mean = np.zeros_like(w)
        if problem.data.is_sparse:
            from descentcore.lazy import lazy_sgd_pass

            compiled(lazy_sgd_pass, n)(*args, mean if average else None)
            mean /= n
        elif average:
            compiled(averaging_pass, n)(*args, mean)
        else:
            compiled(sgd_pass, n)(*args)
        yield w, mean


def sgd_steps(
    problem: Problem, w: Array, rng: np.random.Generator, schedule: Schedule | None = None
) -> Iterator[Step]:
    """SGD's last iterate. The default schedule is c/√t."""
    yield Step(w, None, 0)
    for passes, (last, _) in enumerate(sgd_passes(problem, w, rng, schedule, False), 1):
        yield Step(last, None, passes)


def averaged_steps(
    problem: Problem,
    w: Array,
    rng: np.random.Generator,
    schedule: Schedule | None = None,
    second_half: bool = True,
) -> Iterator[Step]:
    """The mean of SGD's iterates: of the later half of its passes so far, or of them all."""
    yield Step(w, None, 0)
    total = np.zeros_like(w)
    marks = deque([(0, total)])  # earlier totals, from which a half can start
    for passes, (_, mean) in enumerate(sgd_passes(problem, w, rng, schedule, True), 1):
        total = total + mean
        while len(marks) > 1 and marks[1][0] <= passes // 2:
            marks.popleft()
        start, before = marks[0]
        yield Step((total - before) / (passes - start), None, passes)
        if second_half and passes - marks[-1][0] > passes // 32:  # thinned, to bound the memory
            marks.append((passes, total))


def adagrad_steps(
    problem: Problem,
    w: Array,
    rng: np.random.Generator,
    settings: tuple[float, float] | None = None,
) -> Iterator[Step]:
    """AdaGrad with `settings` = (alpha, δ)."""
    X, y, n, w = by_rows(problem.X), problem.y, problem.data.n, w.copy()
    alpha, delta = settings or adagrad_settings(problem)
    squares, run = np.zeros_like(w), compiled(adagrad_pass, n)
    for passes in count():
        yield Step(w, None, passes)
        order = rng.integers(n, size=n)
        run(X, y, w, squares, order, alpha, delta, problem.loss, problem.lammies)


def sag_steps(problem: Problem, w: Array, rng: np.random.Generator) -> Iterator[Step]:
    """SAG with step 1/L."""
    X, y, n, w = by_rows(problem.X), problem.y, problem.data.n, w.copy()
    flat = not (problem.lammy or problem.data.norms.any())  # L = 0, and any step will do
    alpha = 1.0 if flat else sag_step_size(problem.X, problem.lammy, problem.loss.curvature)
    memory, run = sag_memory(problem.X, w), compiled(sag_pass, n)
    if problem.data.is_sparse:
        from descentcore.lazy import lazy_sag_pass

        run = compiled(lazy_sag_pass, n)
    for passes in count():
        yield Step(w, None, passes)
        run(X, y, w, memory, rng.integers(n, size=n), alpha, problem.loss, problem.lammies)
