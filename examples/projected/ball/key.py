from collections.abc import Iterator

import numpy as np

from descentlab.grading.keys import Case, Key, Mistake, between, signed

from .questions import PROJECT


def cases(rng: np.random.Generator) -> Iterator[dict | Case]:
    yield {"w": signed(rng, 2), "radius": between(rng, 0.1, 0.4)}
    yield {"w": 3 * signed(rng, 5), "radius": between(rng, 1.2, 2)}
    yield Case({"w": signed(rng, 3), "radius": between(rng, 3.6, 4)}, when="w is inside the ball")
    yield Case({"w": np.zeros(2), "radius": 1.0}, when="w is zero")


def clipped(w: np.ndarray, radius: float) -> np.ndarray:
    return np.clip(w, -radius, radius)


BOX = Mistake("box-not-ball", "you clip each entry, which projects on a box; scale w.", clipped)
KEYS = {PROJECT: Key(cases, [BOX])}
