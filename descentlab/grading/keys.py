"""What a section's key.py is written with: `KEYS = {HOLE: Key(cases, mistakes)}`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from descentcore.arrays import Array
from descentlab.grading.values import Function, Named


@dataclass(frozen=True)
class Case:
    """One call of a hole. A plain dict of inputs will do where nothing else is set."""

    inputs: Named  # the arguments, in order. Names that start with _ are for a probe alone.
    when: str = ""  # what is new since the cases before it: "an example repeats"
    right: Named | list[Named] | None = None  # the outputs, if they are not the solution's
    tolerance: Named = field(default_factory=dict)  # absolute, for outputs that need more
    keeps: float = 0  # the share of the points that failing only this case leaves
    probe: Function | None = None  # in place of the key's
    call: str = ""  # in place of the key's


@dataclass(frozen=True)
class Mistake:
    """A known mistake. List it once for each of its usual forms."""

    id: str
    advice: str
    wrong: Function | None = None  # the hole, written with this mistake
    signs: Named = field(default_factory=dict)  # outputs that show it, in a case that `keeps`


@dataclass(frozen=True)
class Key:
    cases: Callable[[np.random.Generator], Iterable[Named | Case]]  # the simplest first
    mistakes: Sequence[Mistake] = ()
    also_right: Sequence[Function] = ()  # versions of the hole with other right outputs
    returns: str = ""  # names for the parts of a tuple: "p, steps"
    probe: Function | None = None  # from probes.py, if one plain call will not do
    call: str = ""  # for a student to paste, if the probe's is not one plain call


def ladder(first: Named, *rungs: tuple[str, Named]) -> Iterator[Case]:
    """Cases that each change the one before in one way, so that a failure shows its cause."""
    inputs = first
    for when, changes in ("", {}), *rungs:
        inputs = inputs | changes
        yield Case(dict(inputs), when)


def made(module: str, code: str) -> Named:
    """An input whose repr would not make it again: made("numpy.random", "default_rng(1)")."""
    return {"from": module, "make": code}


def signed(rng: np.random.Generator, *shape: int) -> Array:
    """Short numbers, all of different sizes from 0.4 to 2, with signs that alternate."""
    count = int(np.prod(shape))
    sizes = rng.choice(np.arange(40, 200), count, replace=False) / 100
    return (sizes * (-1) ** np.arange(count)).reshape(shape)


def between(rng: np.random.Generator, low: float, high: float, *shape: int) -> Any:
    """A number, or an array of them, with two decimals."""
    return np.round(rng.uniform(low, high, shape or None), 2)
