"""Section 2.1's cases and named mistakes. Students never get this file."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.random import Generator

from coordinateDescent import coordinate_pass
from descentcore.arrays import Array
from descentcore.losses import Logistic, Squares
from descentlab.grading.keys import Case, Key, Mistake, between, ladder, made, signed
from descentlab.grading.values import Named

from . import probes
from .questions import GREEDY_CHOICE, LIPSCHITZ, LIPSCHITZ_RULE, PASS, SAMPLE, UNIFORM_RULE

SPREADS = 7  # standard deviations by which a share of draws may miss: once in a billion
SLOWS = "an update slows as d grows"
SINGLE = "X has one row and one column"
REPEATS = "X repeats a row and a column"


def examples(rng: Generator, n: int, d: int) -> Named:
    X = rng.permutation(signed(rng, n * d)).reshape(n, d)
    w = (signed(rng, d) / 4).round(3)  # with larger scores, a slope can be too small to show a slip
    return {"X": X, "y": (-1.0) ** (np.arange(n) + rng.integers(2)), "w": w}


def with_repeats(X: Array) -> Array:
    """Its third row and column are copies of its first."""
    X = X.copy()
    X[2] = X[0]
    X[:, 2] = X[:, 0]
    return X


def harder_examples(rng: Generator, X: Array, y: Array) -> Iterator[tuple[str, Named]]:
    """The last rungs of a pass's ladder."""
    yield "the loss is squares", {"loss": Squares(), "y": y * between(rng, 0.3, 1.7, len(y))}
    yield REPEATS, {"X": with_repeats(X)}
    gaps = X * (1 - np.eye(*X.shape)) + 0.0
    yield "X holds zeros", {"X": gaps}
    lammy = between(rng, 0.6, 1.9, X.shape[1]) * (np.arange(X.shape[1]) != 1)
    yield "one weight has λ = 0", {"lammy": lammy}
    gaps = gaps * (np.arange(len(X)) != 2)[:, None] * (np.arange(X.shape[1]) != 2) + 0.0
    yield "a whole row and a whole column of X are zero", {"X": gaps}


def penalties(rng: Generator, d: int, order: list[int]) -> Iterator[tuple[str, Named]]:
    """The middle rungs of a pass's ladder. One step shows best what is wrong with a penalty."""
    yield "λ is not zero", {"lammy": np.full(d, between(rng, 1.3, 1.9)), "order": [1]}
    yield "λ is not zero and one step follows another", {"order": order}
    yield "λ differs from weight to weight", {"lammy": np.abs(signed(rng, d))}


def lipschitz_cases(rng: Generator) -> Iterator[Case]:
    yield from ladder(
        {"X": signed(rng, 4, 3), "lammy": 0.0},
        ("λ is not zero", {"lammy": between(rng, 1.3, 3)}),
        ("each column has its own λ", {"lammy": np.abs(signed(rng, 3))}),
        ("curvature is not ¼", {"curvature": 1.0}),
        ("curvature is not ¼ or 1", {"curvature": between(rng, 0.4, 0.9)}),
        ("X is square", {"X": signed(rng, 3, 3)}),
        ("X has more columns than rows", {"X": signed(rng, 2, 3)}),
        ("X has a column of zeros", {"X": signed(rng, 2, 3) * [1, 0, 1] + 0.0}),
        ("λ is zero, and so is a column", {"lammy": 0.0}),
        (SINGLE, {"X": signed(rng, 1, 1), "lammy": np.abs(signed(rng, 1))}),
        (REPEATS, {"X": with_repeats(signed(rng, 4, 3)), "lammy": 1.5}),
    )


def pass_cases(rng: Generator) -> Iterator[Case]:
    def arguments(n: int, d: int, order: list[int]) -> Named:
        data, steps = examples(rng, n, d), np.abs(signed(rng, d)) / 10
        rest = {"steps": steps.round(3), "loss": Logistic(), "lammy": np.zeros(d)}
        return {**data, "Xw": None, "order": order, **rest, "l1": np.zeros(d)}

    first = arguments(4, 3, [1])
    cases = ladder(
        first,
        ("one update follows another", {"order": [1, 0]}),
        ("a coordinate comes up again", {"order": [1, 0, 1]}),
        ("`order` is longer than w, and repeats a coordinate at once", {"order": [2, 0, 0, 1, 2]}),
        *penalties(rng, 3, [2, 0, 0, 1, 2]),
        *harder_examples(rng, first["X"], first["y"]),
        ("w starts at zero", {"w": np.zeros(3)}),
        ("w starts at one", {"w": np.ones(3)}),
    )
    wide = arguments(3, 5, [4, 2, 0, 0, 3, 1, 2, 4]) | {"lammy": np.abs(signed(rng, 5))}
    single = arguments(1, 1, [0, 0]) | {"lammy": np.abs(signed(rng, 1))}
    for case in *cases, Case(wide, "X has more columns than rows"), Case(single, SINGLE):
        case.inputs["Xw"] = (case.inputs["X"] @ case.inputs["w"]).round(5) + 0.0
        yield case
    sizes = {"n": 400, "d": [8, 8000], "updates": 128}
    call = "from assignment.coordinate.probes import cost\n"
    call += "print(cost(coordinate_pass, None, n, d, updates))"
    yield Case(sizes, right={SLOWS: False}, keeps=0.5, probe=probes.cost, call=call)


RECOMPUTES = Mistake(
    "recomputes-Xw",
    "an update costs O(nd), so it recomputes Xw or the whole gradient; it must read column j only.",
    coordinate_pass,
    signs={SLOWS: True},
)


def sample_cases(rng: Generator) -> Iterator[Case]:
    rare = between(rng, 0.06, 0.14)
    p = np.array([0.2, 0, round(0.8 - rare, 2), rare])
    seed = int(rng.integers(1000))
    generator = made("numpy.random", f"default_rng({seed})")
    ends = np.array([0, 0.45, 0.02, 0.13, 0.4, 0])
    kinds: list[tuple[Named, str]] = [
        ({"p": p, "size": 250, "rng": generator}, ""),
        ({"p": ends, "size": 5000, "rng": generator}, ""),
        ({"p": np.array([0.57, 0.4, 0.03]), "size": 5000, "rng": generator}, ""),
        ({"p": np.array([0.004, 0.992, 0.004]), "size": 9000, "rng": generator}, "p_j is under 1%"),
        ({"p": p[::-1], "_calls": 250}, "it is called many times, with no size or rng"),
        ({"p": p, "size": 1, "rng": None, "_calls": 100}, "size is 1"),
        ({"p": p, "size": 2, "rng": generator, "_calls": 300}, "one Generator serves many calls"),
        ({"p": p, "size": 250, "rng": seed}, "rng is a seed"),
    ]
    for inputs, when in kinds:
        shares, count = np.append(inputs["p"], 0), inputs.get("_calls", 1) * inputs.get("size", 1)
        right = {probes.SHARES: shares, probes.REPEATS: shares @ shares}
        variances = {probes.SHARES: shares * (1 - shares), probes.REPEATS: 0.5}
        tolerance = {name: SPREADS * np.sqrt(value / count) for name, value in variances.items()}
        yield Case(inputs, when, right, tolerance)


def sample(p: Array, size: Any = None, rng: Any = None, first: int = 0, even: bool = False) -> Any:
    return first + np.random.choice(len(p), size, p=None if even else p)


def rule_cases(rng: Generator) -> Iterator[Named]:
    yield from ({"L": 4 * np.abs(signed(rng, d))} for d in (3, 5, 2, 1))
    yield {"L": np.array([250, 0.004, 0.5, 250]) * between(rng, 1, 2)}


def even(L: Array) -> Array:
    return np.full(len(L), 1 / len(L))


def rule_key(own: Any, other: Any) -> Key:
    """For the rule whose probabilities are `own`."""
    mistakes = [
        Mistake(
            "step-lc",
            "your step is 1/L_c for every coordinate; it must be 1/L_j.",
            lambda L: (own(L), np.full(len(L), 1 / L.max())),
        ),
        Mistake(
            "wrong-probabilities",
            "these are the other rule's probabilities.",
            lambda L: (other(L), 1 / L),
        ),
    ]
    return Key(rule_cases, mistakes, returns="p, steps")


def gradients(rng: Generator) -> Iterator[tuple[Array, str]]:
    small, medium, large = (np.sort(np.abs(signed(rng, 3))) + 1).round(2)
    yield np.array([small, large, -medium]), ""
    yield np.array([small, -large, -medium]), "the largest entry in size is negative"
    yield np.array([-small, -large, -medium]), "every entry is negative"
    yield np.array([large, small, -medium]), "the largest entry is the first"
    yield np.array([small, -medium, large]), "the largest entry is the last"
    yield np.array([0, -small, 0, large, medium, 0]), "an entry is zero"
    yield np.array([small, large, -large, 0, medium]), "two entries tie"
    yield np.array([small, -large, medium, large, -large]), "entries tie, a negative one first"
    for place in 0, 3:
        tied = np.roll([large, -large, small, 0, medium], place)
        yield from ((g, "entries tie in other places") for g in (tied, 0 - tied))
    yield (np.array([small, -medium, -large, 0]) / 100).round(4), "every entry is small"
    for d in 0, 5, 6, 7:
        yield rng.permutation(np.append(signed(rng, d), -2 - small)), ""
    yield np.zeros(3), "g is all zeros"
    for sizes in product([0, small, large], repeat=3):  # every placing of ties and zeros
        g = np.multiply(sizes, rng.choice([-1, 1], 3)) + 0.0
        yield g, "entries of one size, or zeros, lie elsewhere"


def choice_cases(rng: Generator) -> Iterator[Case]:
    return (Case({"g": g}, when) for g, when in gradients(rng))


KEYS = {
    LIPSCHITZ: Key(lipschitz_cases),
    PASS: Key(pass_cases, [RECOMPUTES]),
    SAMPLE: Key(
        sample_cases,
        [
            Mistake(
                "sample-one-based",
                "your indices start at 1; Python's start at 0.",
                partial(sample, first=1),
            ),
            Mistake(
                "sample-ignores-p",
                "every index is as likely as any other; j must have probability p[j].",
                partial(sample, even=True),
            ),
        ],
        probe=probes.draws,
    ),
    LIPSCHITZ_RULE: rule_key(own=lambda L: L / L.sum(), other=even),
    UNIFORM_RULE: rule_key(own=even, other=lambda L: L / L.sum()),
    GREEDY_CHOICE: Key(choice_cases, probe=probes.choice),
}
