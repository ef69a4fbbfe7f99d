"""SGD and SAG in which a step costs the row's non-zeros instead of d.

Each step shrinks every weight by the same factor, so w is held as scale * v and only `scale`
shrinks. The iterates are those of the passes in stochasticGradient.py. The bias, if any, is the
last row of w, where λ is zero.
"""

from descentcore.arrays import Array
from descentcore.losses import Loss
from descentcore.primitives import Lines, add_row, add_scaled, decay, prefetch, row_dot

SMALLEST_SCALE = 1e-3  # below this, v has grown enough to cost digits


def lazy_sgd_pass(
    X: Lines,
    y: Array,
    w: Array,
    order: Array,
    steps: Array,
    loss: Loss,
    lammy: Array,
    total: Array | None,
) -> None:
    """`sgd_pass`, which also adds every iterate to `total` unless that is None.

    The sum of the iterates so far is held as total + scales * v.
    """
    n, shared = len(y), lammy.flat[0]
    has_bias = lammy.flat[len(w) - 1] != shared
    scale, scales = 1.0, 0.0
    for t in range(len(order)):
        prefetch(X, order, t)
        i, shrink = order[t], 1 - steps[t] * shared / n
        z = row_dot(X, i, w)
        z *= scale
        slope = loss.slope(z, y[i])
        if scale * shrink < SMALLEST_SCALE:  # also the step that shrinks w to zero
            if total is not None:
                add_scaled(scales, w, total)
            add_scaled(scale - 1, w, w)
            decay(steps[t] / n, lammy, w)
            scale, scales = 1.0, 0.0
        else:
            scale *= shrink
            if has_bias:  # undo the shrinking
                if total is not None:
                    add_scaled(-scales * (1 / shrink - 1), w[-1:], total[-1:])
                add_scaled(1 / shrink - 1, w[-1:], w[-1:])
        add_row(X, i, -steps[t] / scale * slope, w)
        if total is not None:
            add_row(X, i, scales * steps[t] / scale * slope, total)
        scales += scale
    if total is not None:
        add_scaled(scales, w, total)
    add_scaled(scale - 1, w, w)


def lazy_sag_pass(
    X: Lines,
    y: Array,
    w: Array,
    memory: tuple[Array, Array],
    order: Array,
    alpha: float,
    loss: Loss,
    lammy: Array,
) -> None:
    """`sag_pass`, with the iterate held as scale * (v - owed * total)."""
    slopes, total = memory
    n, shared = len(y), lammy.flat[0]
    has_bias = lammy.flat[len(w) - 1] != shared
    shrink = 1 - alpha * shared / n
    scale, owed = 1.0, 0.0
    # For dense X and a matrix w, one flat sweep costs less than the two row products that it saves.
    pay_at_once = w.ndim == 2 and not hasattr(X, "indptr")
    for t in range(len(order)):
        prefetch(X, order, t)
        i = order[t]
        z = row_dot(X, i, w)
        if owed:
            z -= owed * row_dot(X, i, total)
        z *= scale
        slope = loss.slope(z, y[i])
        change = slope - slopes[i]
        slopes[i] = slope
        add_row(X, i, change, total)
        if owed:
            add_row(X, i, owed * change, w)
        if scale * shrink < SMALLEST_SCALE:
            add_scaled(-owed, total, w)
            add_scaled(scale - 1, w, w)
            decay(alpha / n, lammy, w)
            scale, owed = 1.0, 0.0
        else:
            scale *= shrink
            if has_bias:  # undo the shrinking
                add_scaled(1 / shrink - 1, w[-1:], w[-1:])
                add_scaled(-owed * (1 / shrink - 1), total[-1:], w[-1:])
        owed += alpha / (n * scale)
        if pay_at_once:
            add_scaled(-owed, total, w)
            owed = 0.0
    add_scaled(-owed, total, w)
    add_scaled(scale - 1, w, w)
