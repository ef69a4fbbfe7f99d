"""Section 2.3's cases and named mistakes. Students never get this file."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.random import Generator

from descentcore.arrays import Array
from descentcore.losses import Logistic
from descentlab.grading.keys import Case, Key, Mistake, between, ladder, signed
from descentlab.grading.values import Named
from stochasticGradient import adagrad_pass, sag_step_size, sgd_pass

from ..coordinate.key import REPEATS, SINGLE, examples, harder_examples, penalties, with_repeats
from . import probes
from .questions import ADAGRAD_PASS, AVERAGE, SAG_PASS, SAG_STEP, SGD_PASS

SLOWS = "a step slows as n grows"
WHOLE_LAMBDA = partial(
    Mistake, "lambda-not-over-n", "you use λ; one example's share of the penalty is λ/n."
)


def pass_cases(rng: Generator, *more: tuple[str, Named], **settings: Any) -> Iterator[Case]:
    """What the three passes share. `settings` are the arguments between w and the loss."""
    first = {**examples(rng, 4, 3), **settings, "loss": Logistic(), "lammy": np.zeros(3)}
    yield from ladder(
        first | {"order": [3]},
        ("one step follows another", {"order": [3, 0]}),
        ("an example comes up again", {"order": [3, 0, 3]}),
        ("`order` is longer than y, and repeats an example at once", {"order": [2, 0, 0, 3, 1, 2]}),
        *penalties(rng, 3, [2, 0, 0, 3, 1, 2]),
        *more,
        *harder_examples(rng, first["X"], first["y"]),
        ("w starts at zero", {"w": np.zeros(3)}),
    )
    wide = examples(rng, 2, 3) | {"lammy": np.abs(signed(rng, 3)), "order": [0, 1, 1, 0]}
    yield Case(first | wide, "X has more columns than rows")
    yield Case(first | wide | {k: v / 2 for k, v in settings.items() if isinstance(v, float)})
    cut = {k: v[:1] for k, v in settings.items() if isinstance(v, np.ndarray)}
    single = examples(rng, 1, 1) | {"lammy": np.abs(signed(rng, 1)), "order": [0, 0]}
    yield Case(first | cut | single, SINGLE)


def whole_lambda(right: Callable[..., None]) -> Mistake:
    return WHOLE_LAMBDA(lambda X, *rest: right(X, *rest[:-1], rest[-1] * len(X)))


def sgd_cases(rng: Generator) -> Iterator[Case]:
    steps = (np.abs(signed(rng, 6)) / 8).round(3)
    for case in pass_cases(rng, order=None, steps=None):
        case.inputs["steps"] = steps[: len(case.inputs["order"])]
        yield case


def average_cases(rng: Generator) -> Iterator[Case]:
    yield from ladder(
        {"average": signed(rng, 3), "w": (3 * signed(rng, 3)).round(2), "t": 5},
        ("", {"t": int(rng.integers(200, 900))}),
        ("", {"t": 2}),
        ("the average is all zeros", {"average": np.zeros(3)}),
        ("t is 1", {"t": 1}),
    )
    yield Case({"average": signed(rng, 4), "w": signed(rng, 4) * [1, 0, 1, 0] + 0.0, "t": 3})
    yield Case({"average": signed(rng, 1), "w": -signed(rng, 1), "t": 4}, "w has one entry")


def adagrad_cases(rng: Generator) -> Iterator[Case]:
    later = "`squares` holds sums from an earlier pass", {"squares": np.abs(signed(rng, 3))}
    alpha, delta = between(rng, 0.2, 0.45), between(rng, 0.55, 0.8)
    return pass_cases(rng, later, squares=np.zeros(3), order=None, alpha=alpha, delta=delta)


def sag_cases(rng: Generator) -> Iterator[Case]:
    again = "a second pass follows the first", {"order": [[2, 0, 0, 3, 1, 2], [1, 3, 2, 2, 0, 1]]}
    for case in pass_cases(rng, again, order=None, alpha=between(rng, 0.2, 0.45)):
        inputs = {name.replace("order", "orders"): value for name, value in case.inputs.items()}
        yield Case(inputs | {"orders": np.atleast_2d(inputs["orders"])}, case.when)
    sizes = {"n": [8, 40_000], "d": 80, "steps": 64}  # so large that even X.T @ slopes shows
    yield Case(sizes, right={SLOWS: False}, keeps=1, probe=probes.sag_cost)


@dataclass
class Sag:
    """sag_pass in one of its right forms, and with a slip if one is set."""

    form: str  # where the penalty goes: "outside" the memory, "remembered", or "implicit"
    seen: Callable[..., int] | None = None  # one of COUNTS, which stands for n
    memory: Any = None

    def __call__(self, X: Array, y: Array, w: Array, memory: Any, *rest: Any) -> None:
        order, alpha, loss, lammy = rest
        if memory is not self.memory:  # the first pass of a case
            self.memory, self.table, self.total, self.visited = memory, 0 * X, 0 * w, set[int]()
        share = lammy / len(y)
        for t, i in enumerate(order):
            g = loss.slope(X[i] @ w, y[i]) * X[i]
            if self.form == "remembered":
                g = g + share * w
            self.total, self.table[i] = self.total + g - self.table[i], g
            self.visited.add(i)
            count = self.seen(t, self.visited, self.table) if self.seen else len(y)
            outside = {"outside": share, "summed": lammy / count}.get(self.form, 0)
            w -= alpha * (self.total / count + outside * w)
            if self.form == "implicit":
                w /= 1 + alpha * share


COUNTS = (
    lambda t, visited, table: t + 1,
    lambda t, visited, table: len(visited),
    lambda t, visited, table: table.any(axis=1).sum(),
)
SAG_MISTAKES = [
    *(whole_lambda(Sag(form)) for form in ("outside", "remembered", "implicit")),
    *(
        Mistake(
            "sag-divides-by-seen",
            "you divide by the examples seen so far; divide by n from the start.",
            Sag(form, seen=seen),
        )
        for form, seen in product(("outside", "remembered", "summed"), COUNTS)
    ),
    Mistake(
        "sag-sums-table",
        "each step reads all n of the g_k, as the notes write it, which is why its question runs"
        " so slowly. A running sum makes a step O(d).",
        signs={SLOWS: True},
    ),
]


def step_cases(rng: Generator) -> Iterator[Case]:
    longest = np.array([[1], [3], [1], [1]])
    yield from ladder(
        {"X": (signed(rng, 4, 3) * longest).round(2), "lammy": 0.0},
        ("λ is not zero", {"lammy": between(rng, 1.3, 3)}),
        ("curvature is not ¼", {"curvature": 1.0}),
        ("curvature is not ¼ or 1", {"curvature": between(rng, 0.4, 0.9)}),
        ("", {"X": signed(rng, 3, 2) * [[0], [1], [10]] + 0.0}),
        ("", {"X": -np.abs(signed(rng, 2, 5)) * [[10], [1]]}),
        ("", {"X": np.array([[3.0, 0, 0], [2, -2, 1.5], [0, 1, 0], [1.8, 1.9, 1.85]])}),
        ("", {"X": (signed(rng, 5, 1) / 10).round(3)}),
        (REPEATS, {"X": with_repeats(signed(rng, 4, 3))}),
    )


KEYS = {
    SGD_PASS: Key(sgd_cases, [whole_lambda(sgd_pass)]),
    AVERAGE: Key(average_cases),
    ADAGRAD_PASS: Key(adagrad_cases, [whole_lambda(adagrad_pass)]),
    SAG_PASS: Key(
        sag_cases,
        SAG_MISTAKES,
        also_right=[Sag("remembered"), Sag("implicit")],
        probe=probes.sag,
        call="memory = sag_memory(X, w)\n"
        "[sag_pass(X, y, w, memory, order, alpha, loss, lammy) for order in orders]; print(w)",
    ),
    SAG_STEP: Key(
        step_cases, [WHOLE_LAMBDA(lambda X, lammy, *c: sag_step_size(X, lammy * len(X), *c))]
    ),
}
