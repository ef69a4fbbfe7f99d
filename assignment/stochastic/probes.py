"""How the grader calls sag_pass, whose memory may take any form."""

from collections.abc import Callable
from typing import Any

import numpy as np

from descentcore.arrays import Array
from descentcore.losses import Logistic
from descentlab.grading.probe import find, grows
from descentlab.grading.values import Function, Named


def sag(
    function: Function, module: Any, X: Array, y: Array, w: Array, orders: Array, **rest: Any
) -> Named:
    """One pass for each row of `orders`, all with one memory."""
    memory = find(module, "sag_memory")(X, w)
    for order in orders:
        function(X, y, w, memory, order, *rest.values())
    return {}


def sag_cost(function: Function, module: Any, n: Array, d: int, steps: int) -> Named:
    """Whether the same steps become far slower when X gains rows that they never visit."""
    few = np.random.default_rng(0).random((n[0], d))

    def stepping(rows: int) -> Callable[[int], None]:
        X, y, w = np.tile(few, (rows // n[0], 1)), np.ones(rows), np.zeros(d)
        memory = module.sag_memory(X, w)
        return lambda count: function(
            X, y, w, memory, np.arange(count) % n[0], 0.01, Logistic(), np.ones(d)
        )

    return {"a step slows as n grows": grows(stepping(n[0]), stepping(n[1]), steps)}
