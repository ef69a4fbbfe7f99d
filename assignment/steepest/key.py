"""Section 3's cases and named mistakes. Students never get this file."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.random import Generator

from descentcore.arrays import Array
from descentlab.grading.keys import Case, Key, Mistake, signed

from ..coordinate.key import LARGEST_SIGNED, LAST_ON_TIE, gradients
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
    yield Case({"g": np.zeros(3), "norm": norm}, "g is all zeros")


def scaled(g: Array, norm: float, direction: float, size: float | None) -> Array:
    """The steepest direction of one norm, with the length that another's dual gives, or with 1."""
    largest = np.arange(g.size).reshape(g.shape) == np.abs(g).argmax()
    units = {2: g / np.linalg.norm(g), 1: np.sign(g) * largest, np.inf: np.sign(g)}
    length = np.linalg.norm(g.ravel(), DUAL[size]) if size else 1
    return -np.nan_to_num(units[direction]) * length


def wrong_norms(norm: float) -> list[Mistake]:
    advice = (
        "the wrong dual norm: gᵀp must be -‖g‖₂² for norm 2, -‖g‖∞² for norm 1"
        " and -‖g‖₁² for norm ∞."
    )
    others = [other for other in DUAL if other != norm]
    forms = [(norm, None), *((norm, other) for other in others), *((o, o) for o in others)]
    return [
        Mistake("wrong-dual-norm", advice, partial(scaled, direction=direction, size=size))
        for direction, size in forms
    ]


def along(choice: Mistake) -> Mistake:
    """A mistake in choosing j, made in 3.2."""

    def direction(g: Array, norm: float) -> Array:
        assert choice.wrong
        return -g * (np.arange(g.size).reshape(g.shape) == choice.wrong(g.ravel()))

    return Mistake(choice.id, choice.advice, direction)


def sign_of_zero(g: Array, norm: float, zero: int) -> Array:
    return -np.abs(g).sum() * np.where(g == 0, zero, np.sign(g))


SIGN_OF_ZERO = [
    Mistake("sign-of-zero", "you treat sign(0) as ±1; it must be 0.", partial(sign_of_zero, zero=z))
    for z in (1, -1)
]
KEYS = {
    TWO_NORM: Key(partial(cases, norm=2), wrong_norms(2)),
    ONE_NORM: Key(
        partial(cases, norm=1), [*wrong_norms(1), along(LARGEST_SIGNED), along(LAST_ON_TIE)]
    ),
    MAX_NORM: Key(partial(cases, norm=np.inf), wrong_norms(np.inf) + SIGN_OF_ZERO),
}
