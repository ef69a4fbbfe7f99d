"""The tuned form of each pass in coordinateDescent.py and stochasticGradient.py.

They are written over primitives.py, so X may be dense or sparse and, compiled, they allocate
little. passes.py chooses between the two forms.
"""

import numpy as np

from descentcore.arrays import Array
from descentcore.lazy import lazy_sag_pass, lazy_sgd_pass
from descentcore.losses import Loss
from descentcore.primitives import (
    Lines,
    add_column,
    add_row,
    add_scaled,
    column_slope,
    prefetch,
    row_dot,
)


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
    for j in order:
        g = column_slope(X, j, loss, Xw, y) + lammy[j] * w[j]
        new = w[j] - steps[j] * g
        threshold = steps[j] * l1[j]
        new -= max(-threshold, min(new, threshold))
        if new != w[j]:
            add_column(X, j, new - w[j], Xw)
            w[j] = new


def sgd_pass(
    X: Lines, y: Array, w: Array, order: Array, steps: Array, loss: Loss, lammy: Array
) -> None:
    lazy_sgd_pass(X, y, w, order, steps, loss, lammy, None)


def averaging_pass(
    X: Lines, y: Array, w: Array, order: Array, steps: Array, loss: Loss, lammy: Array, mean: Array
) -> None:
    lazy_sgd_pass(X, y, w, order, steps, loss, lammy, mean)
    mean /= len(order)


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
    share = lammy / len(y)
    for t, i in enumerate(order):
        prefetch(X, order, t)
        g = share * w
        add_row(X, i, loss.slope(row_dot(X, i, w), y[i]), g)
        add_scaled(1.0, g * g, squares)
        add_scaled(-alpha, g / np.sqrt(delta + squares), w)


sag_pass = lazy_sag_pass
