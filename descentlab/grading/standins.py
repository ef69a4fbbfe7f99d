"""Stand-ins for the thresholds, so that a mistake in one does not fail the holes that call it.

They hold no formula. They read answers off a recorded table, along the few directions that one
case's iterates can take, and pass any other call on to the student's own function.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from descentcore.arrays import Array
from descentlab.grading.probes import Function, Named, renumber


@contextmanager
def standing_in(module: Any, recorded: Named, groups: Any) -> Iterator[None]:
    def look_up(w: Any, threshold: Any) -> Array:
        with np.errstate(all="ignore"):
            ratio = np.divide(w, threshold)
            found = threshold * np.interp(ratio, recorded["inputs"], recorded["outputs"])
        return np.where(np.abs(ratio) < recorded["inputs"][-1], found, w)[()]

    def look_up_along(w: Any, threshold: float, given: Any) -> Array:
        directions, flat = np.array(recorded["directions"]), np.ravel(w)
        along = directions @ flat
        same = np.array_equal(renumber(np.ravel(given)), renumber(np.ravel(groups)))
        if not same or not np.abs(along @ directions - flat).max() <= 1e-6 * np.abs(flat).max():
            raise ValueError("not recorded")
        return (look_up(along, threshold) @ directions).reshape(np.shape(w))

    def replace(name: str, stand_in: Function, parameters: tuple[str, ...]) -> None:
        def function(*args: Any, **named: Any) -> Any:
            if set(named) == set(parameters[len(args) :]):
                with suppress(TypeError, ValueError):
                    return stand_in(*args, *(named[key] for key in parameters[len(args) :]))
            return own[name](*args, **named)

        own[name] = getattr(module, name, None)
        setattr(module, name, function)

    own: Named = {}
    if "inputs" in recorded:
        replace("softThreshold", look_up, ("w", "threshold"))
    if "directions" in recorded:
        replace("groupSoftThreshold", look_up_along, ("w", "threshold", "groups"))
    try:
        yield
    finally:
        vars(module).update(own)
