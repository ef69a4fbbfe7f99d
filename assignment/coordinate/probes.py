"""How the grader calls those holes of section 2.1 for which one plain call will not do."""

from functools import partial
from typing import Any

import numpy as np

from descentcore.arrays import Array
from descentcore.losses import Logistic
from descentlab.grading.probe import Wrong, grows
from descentlab.grading.values import Function, Named

SHARES, REPEATS = "share of each index", "share of draws equal to the one before"
CLEARLY = 2  # over the root of the number of draws: four standard deviations of a share, or more


def indices(result: Any, shape: tuple[int, ...]) -> Array:
    """The result, if it is integers in that shape."""
    if result is None:
        raise Wrong("no-result", "it returns None; it must return its result.")
    array = np.asarray(result)
    if array.shape != shape:
        got, wanted = (f"an array of shape {s}" if s else "one index" for s in (array.shape, shape))
        got = got.replace("index", "value")
        raise Wrong("shape", f"it returns {got}; it must return {wanted}.")
    if array.dtype.kind not in "iu":
        raise Wrong("not-an-index", f"it returns {array.dtype}, but an index must be an integer.")
    return array


def choice(function: Function, module: Any, g: Array) -> Named:
    return {"result": indices(function(g), ())}


def draws(function: Function, module: Any, p: Array, _calls: int = 1, **optional: Any) -> Named:
    """How often each index comes up, with one place more for an index past the end."""
    size, given = optional.get("size"), p.copy()
    calls = []
    for _ in range(_calls):
        calls.append(indices(function(p, *optional.values()), () if size is None else (size,)))
        if not np.array_equal(p, given):
            return {}  # which the grader reports
    drawn = np.ravel(calls).astype(int)
    if drawn.min() < 0 or drawn.max() > len(p):
        raise Wrong("range", f"it draws {drawn.min()} to {drawn.max()}; p has {len(p)} entries.")
    shares = np.bincount(drawn, minlength=len(p) + 1) / len(drawn)
    repeats = np.mean(drawn[1:] == drawn[:-1])
    j, noise, clue = np.abs(shares[:-1] - p).argmax(), CLEARLY / np.sqrt(len(drawn)), None
    if np.ptp(drawn) == 0 and _calls == 1:
        clue = f"same-draws: all {size} draws are the same index, {drawn[0]}."
    elif _calls > 1 and np.ptp(calls, axis=0).max() == 0:
        clue = f"same-draws: all {_calls} calls give the same answer."
    elif abs(shares[j] - p[j]) > noise:
        clue = f"uneven: {shares[j]:.0%} of your draws are the index {j}, whose p is {p[j]}."
    elif abs(repeats - p @ p) > 2 * noise:
        clue = "dependent: each draw depends on the one before; they must be independent."
    return {SHARES: shares, REPEATS: repeats, "_clue": clue}


def cost(function: Function, module: Any, n: int, d: Array, updates: int) -> Named:
    """Whether the same updates become far slower when X gains columns that they never visit."""
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.random((d[0], n)), (d[1] // d[0], 1)).T, rng.choice([-1.0, 1.0], n)

    def run(width: int, count: int) -> None:
        w, Xw, ones, order = np.zeros(width), np.zeros(n), np.ones(width), np.arange(count) % d[0]
        function(X[:, :width], y, w, Xw, order, ones / n, Logistic(), ones, 0 * ones)

    return {"an update slows as d grows": grows(partial(run, d[0]), partial(run, d[1]), updates)}
