"""Section 3's cases and named mistakes. Students never get this file."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.random import Generator

from descentlab.grading.keys import Case, Key, Mistake, signed
from findMin import steepestDirection

from ..coordinate.key import gradients
from .questions import DUAL, MAX_NORM, ONE_NORM, TWO_NORM


def cases(rng: Generator, norm: float) -> Iterator[Case]:
    for g, when in gradients(rng):
        yield Case({"g": g, "norm": norm}, when)
    for shape in (2, 3), (3, 2):
        g = signed(rng, *shape)
        g[1, 1] = -2.5
        yield Case({"g": g, "norm": norm}, "g is a matrix")
    tied = np.array([[0.5, 0, -3], [3, -1.25, 0]]) * signed(rng, 1)
    yield Case({"g": tied.round(4), "norm": norm}, "entries of a matrix tie")


def key(norm: float) -> Key:
    advice = "this is the steepest direction in another norm."
    mistakes = [
        Mistake("wrong-dual-norm", advice, lambda g, _, other=other: steepestDirection(g, other))
        for other in DUAL
        if other != norm
    ]
    return Key(partial(cases, norm=norm), mistakes)


KEYS = {TWO_NORM: key(2), ONE_NORM: key(1), MAX_NORM: key(np.inf)}
