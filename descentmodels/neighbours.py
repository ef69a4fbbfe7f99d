"""The methods next door to the notes', to compare with. The symbols are stochasticGradient.py's.

`step` multiplies a method's usual step size, and `shuffle` visits each example once a pass.
row_dot(X, i, w) is x_iᵀw, and add_row(X, i, a, g) adds a x_i to g, for dense and sparse X alike.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from queue import SimpleQueue
from threading import Thread

import numpy as np
from numpy.random import Generator

import stochasticGradient as sg
from coordinateDescent import full_lipschitz
from descentcore.arrays import Array
from descentcore.compiled import compiled
from descentcore.driver import Step
from descentcore.losses import Loss
from descentcore.passes import draw_order
from descentcore.primitives import Lines, add_row, add_scaled, by_rows, decay, prefetch, row_dot
from descentcore.problem import Problem

ADAM_MEMORY, ADAM_EPSILON = 0.999, 1e-8  # β₂ and ε, as in the paper


def full_step(problem: Problem) -> float:
    """1/L_f, for the smooth part of F."""
    l2 = problem.lammy if problem.is_smooth else 0.0
    return 1 / (full_lipschitz(problem.X, l2, problem.loss.curvature) or 1.0)


def heavy_ball_steps(
    problem: Problem, w: Array, _: object, step: float = 1.0, momentum: float = 0.9
) -> Iterator[Step]:
    """Polyak (1964), "Some methods of speeding up the convergence of iteration methods"."""
    alpha, v = step * full_step(problem), np.zeros_like(w)
    for passes in count():
        f, g = problem.funObj(w)
        yield Step(w, f, passes)
        v = momentum * v + g
        w = w - alpha * v


def lbfgs_steps(problem: Problem, w: Array, _: object) -> Iterator[Step]:
    """scipy's L-BFGS-B: the best point so far, after each gradient.

    Byrd, Lu, Nocedal and Zhu (1995), "A limited memory algorithm for bound constrained
    optimization". scipy keeps its own loop, so it waits in a thread for each gradient.
    """
    from scipy.optimize import minimize

    points: SimpleQueue = SimpleQueue()
    answers: SimpleQueue = SimpleQueue()

    def ask(point: Array) -> tuple[float, Array]:
        points.put(point.reshape(w.shape).copy())
        if (answer := answers.get()) is None:
            raise GeneratorExit
        return answer

    def search() -> None:
        endless = {"ftol": 0, "gtol": 0, "maxfun": math.inf, "maxiter": math.inf}
        try:
            with suppress(GeneratorExit):
                minimize(ask, w.ravel(), jac=True, method="L-BFGS-B", options=endless)
        finally:
            points.put(None)

    yield Step(w, None, 0)
    Thread(target=search, daemon=True).start()
    best, lowest, passes = w, math.inf, 0
    try:
        while (point := points.get()) is not None:
            f, g = problem.funObj(point)
            if f <= lowest:
                best, lowest = point, f
            yield Step(best, lowest, passes := passes + 1)
            answers.put((f, g.ravel()))
    finally:
        answers.put(None)


# solution only
def fista_steps(problem: Problem, w: Array, _: object, step: float = 1.0) -> Iterator[Step]:
    """Beck and Teboulle (2009), "A fast iterative shrinkage-thresholding algorithm"."""
    alpha, ahead, t = step * full_step(problem), w, 1.0
    for passes in count():
        yield Step(w, None, passes)
        new = ahead - alpha * problem.funObj(ahead)[1]
        if not problem.is_smooth:
            new = problem.penalty.prox(new, alpha)
        next_t = (1 + math.sqrt(1 + 4 * t * t)) / 2
        ahead = new + (t - 1) / next_t * (new - w)
        w, t = new, next_t


# solution only
def third_of_sag(problem: Problem) -> float:
    """1/(3L), the step of SAGA's theorem. It serves SVRG too."""
    return sg.sag_alpha(problem if problem.is_smooth else problem.with_lammy(0)) / 3


# solution only
def svrg_steps(
    problem: Problem, w: Array, rng: Generator, step: float = 1.0, shuffle: bool = False
) -> Iterator[Step]:
    """Johnson and Zhang (2013), "Accelerating stochastic gradient descent using predictive
    variance reduction". A full gradient at a snapshot, and a pass of steps that it corrects."""
    X, y, n, loss = by_rows(problem.X), problem.y, problem.data.n, problem.loss
    run, alpha, w = compiled(svrg_pass, n), step * third_of_sag(problem), w.copy()
    for passes in count(step=2):
        yield Step(w, None, passes)
        slopes = np.ascontiguousarray(loss.evaluate(problem.data.scores(w), y)[1])
        total = np.ascontiguousarray(problem.data.gradient(slopes))
        run(X, y, w, slopes, total, draw_order(n, rng, shuffle), alpha, loss, problem.lammies)


# solution only
def svrg_pass(
    X: Lines,
    y: Array,
    w: Array,
    slopes: Array,
    total: Array,
    order: Array,
    alpha: float,
    loss: Loss,
    lammy: Array,
) -> None:
    """w <- w - α ((slope - the snapshot's) x_i + (total + λw)/n)."""
    for t, i in enumerate(order):
        prefetch(X, order, t)
        change = loss.slope(row_dot(X, i, w), y[i]) - slopes[i]
        decay(alpha / len(y), lammy, w)
        add_scaled(-alpha / len(y), total, w)
        add_row(X, i, -alpha * change, w)


# solution only
def saga_steps(
    problem: Problem, w: Array, rng: Generator, step: float = 1.0, shuffle: bool = False
) -> Iterator[Step]:
    """Defazio, Bach and Lacoste-Julien (2014), "SAGA: a fast incremental gradient method with
    support for non-strongly convex composite objectives"."""
    X, y, n, loss = by_rows(problem.X), problem.y, problem.data.n, problem.loss
    run, alpha, w = compiled(saga_pass, n), step * third_of_sag(problem), w.copy()
    slopes, total = np.zeros((n, *w.shape[1:])), np.zeros_like(w)
    l2 = problem.lammies if problem.is_smooth else 0 * problem.lammies
    limits = (alpha / n * (problem.lammies - l2) + np.zeros_like(w)).ravel()
    for passes in count():
        yield Step(w, None, passes)
        run(X, y, w, slopes, total, draw_order(n, rng, shuffle), alpha, loss, l2, limits)


# solution only
def saga_pass(
    X: Lines,
    y: Array,
    w: Array,
    slopes: Array,
    total: Array,
    order: Array,
    alpha: float,
    loss: Loss,
    lammy: Array,
    limits: Array,
) -> None:
    """SVRG's step from each example's last slope, then a soft threshold by `limits`."""
    entries, has_l1 = w.reshape(-1), limits.any()
    for t, i in enumerate(order):
        prefetch(X, order, t)
        change = loss.slope(row_dot(X, i, w), y[i]) - slopes[i]
        decay(alpha / len(y), lammy, w)
        add_scaled(-alpha / len(y), total, w)
        add_row(X, i, -alpha * change, w)
        if has_l1:
            entries -= np.minimum(np.maximum(entries, -limits), limits)
        add_row(X, i, change, total)
        slopes[i] += change


# solution only
def batch_gradient(X: Lines, y: Array, w: Array, rows: Array, loss: Loss, lammy: Array) -> Array:
    """The mean of ∇f_i over some rows."""
    g = lammy / len(y) * w
    for i in rows:
        add_row(X, i, loss.slope(row_dot(X, i, w), y[i]) / len(rows), g)
    return g


# solution only
def minibatch_steps(
    problem: Problem,
    w: Array,
    rng: Generator,
    schedule: str = "sqrt",
    step: float = 1.0,
    shuffle: bool = False,
    batch: int = 1,
    momentum: float = 0.0,
) -> Iterator[Step]:
    """SGD on batches, with heavy-ball momentum; t counts batches. Bottou, Curtis and Nocedal
    (2018), "Optimization methods for large-scale machine learning"."""
    X, y, n, loss = by_rows(problem.X), problem.y, problem.data.n, problem.loss
    run, sizes, w = compiled(minibatch_pass, n), sg.schedules(problem)[schedule], w.copy()
    v, t = np.zeros_like(w), np.arange(1.0, math.ceil(n / batch) + 1)
    for passes in count():
        yield Step(w, None, passes)
        order, steps = draw_order(n, rng, shuffle), step * sizes(passes * len(t) + t)
        run(X, y, w, v, order, steps, min(batch, n), float(momentum), loss, problem.lammies)


# solution only
def minibatch_pass(
    X: Lines,
    y: Array,
    w: Array,
    v: Array,
    order: Array,
    steps: Array,
    batch: int,
    momentum: float,
    loss: Loss,
    lammy: Array,
) -> None:
    for t, alpha in enumerate(steps):
        g = batch_gradient(X, y, w, order[t * batch : (t + 1) * batch], loss, lammy)
        add_scaled(momentum - 1, v, v)
        add_scaled(1.0, g, v)  # v <- βv + g
        add_scaled(-alpha, v, w)


# solution only
def adam_steps(
    problem: Problem,
    w: Array,
    rng: Generator,
    step: float = 1.0,
    shuffle: bool = False,
    batch: int = 32,
    momentum: float = 0.9,
) -> Iterator[Step]:
    """Kingma and Ba (2015), "Adam: a method for stochastic optimization", with the steps α/√t of
    its theorem: with a constant one it need not converge. `momentum` is β₁."""
    X, y, n, loss = by_rows(problem.X), problem.y, problem.data.n, problem.loss
    run, alpha, w = compiled(adam_pass, n), step * sg.adagrad_settings(problem)[0], w.copy()
    moments, turns = np.zeros((2, *w.shape)), np.arange(1.0, math.ceil(n / batch) + 1)
    for passes in count():
        yield Step(w, None, passes)
        t, order = passes * len(turns) + turns, draw_order(n, rng, shuffle)
        steps = alpha / np.sqrt(t) * np.sqrt(1 - ADAM_MEMORY**t) / (1 - momentum**t)  # unbiased
        run(X, y, w, moments, order, steps, min(batch, n), float(momentum), loss, problem.lammies)


# solution only
def adam_pass(
    X: Lines,
    y: Array,
    w: Array,
    moments: Array,
    order: Array,
    steps: Array,
    batch: int,
    momentum: float,
    loss: Loss,
    lammy: Array,
) -> None:
    mean, square = moments[0], moments[1]
    for t, alpha in enumerate(steps):
        g = batch_gradient(X, y, w, order[t * batch : (t + 1) * batch], loss, lammy)
        add_scaled(1 - momentum, g - mean, mean)
        add_scaled(1 - ADAM_MEMORY, g * g - square, square)
        add_scaled(-alpha, mean / (np.sqrt(square) + ADAM_EPSILON), w)
