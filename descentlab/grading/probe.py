"""Calls a hole on one case and notes what it does. A section's probes.py may use these too.

A probe is given the function, its module and the case's inputs, and returns named outputs. Those
whose names start with _ serve the diagnosis, and are not shown to the student.
"""

import random
from collections.abc import Callable
from time import perf_counter, process_time
from typing import Any

import numpy as np

from descentlab.grading.values import Function, Named, decode

MAX_ENTRIES = 10_000
MAX_SLOWDOWN = 12  # work that does not grow with the data measures about 1, and other work over 40
SETTING_UP = 8  # work done once a call is fair, and a large copy can vary this much under load
TIMINGS = 4  # noise can spoil a timing, so growth must show in each of these
LONG_TIMING = 0.5  # CPU seconds; noise cannot explain a slowdown of a run this long
_SEEDERS = random.seed, np.random.seed  # taken before a student can assign to them


class Wrong(BaseException):
    """Behaviour that is wrong whatever the numbers. `except Exception` cannot swallow it."""

    def __init__(self, relation: str, sentence: str) -> None:
        super().__init__(sentence)
        self.relation = relation


def observe(function: Function, module: Any, run: Named) -> Named:
    """The reply to a case's "run": the outputs, and the arguments that changed."""
    inputs = {name: decode(value) for name, value in run["inputs"].items()}
    for seed in _SEEDERS:
        seed(0)
    with np.errstate(all="ignore"):
        outputs = (decode(run.get("probe")) or call)(function, module, **inputs)
    if run.get("returns"):
        outputs |= split(outputs.pop("result"), run["returns"])
    arrays = {k: v.tolist() for k, v in inputs.items() if isinstance(v, np.ndarray)}
    changed = {name: after for name, after in arrays.items() if after != run["inputs"][name]}
    kept = {name: arrays[name] for name in run.get("in_place", ())}
    return {"outputs": kept | {k: _plain(v) for k, v in outputs.items()}, "changed": changed}


def call(function: Function, module: Any, /, **inputs: Any) -> Named:
    """The generic probe."""
    return {"result": function(*inputs.values())}


def find(module: Any, name: str) -> Function:
    """A function or a Class.method, which must be the class's own and not one that it inherits."""
    found = module
    for part in name.split("."):
        if part not in getattr(found, "__dict__", ()):
            raise Wrong("missing", f"{module.__name__}.py has no {name}.")
        found = getattr(found, part)
    return found


def split(result: Any, names: str) -> Named:
    if result is None:
        raise Wrong("no-result", f"it returns None; it must return ({names}).")
    try:
        return dict(zip(names.split(", "), result, strict=True))
    except (TypeError, ValueError):
        raise Wrong("not-a-tuple", f"it must return ({names}), with every part.") from None


def _plain(value: Any) -> Any:
    """Numbers as nested lists, None as it is, and anything else as a short text."""
    try:
        array = np.asarray(value)
    except ValueError:  # ragged
        array = np.asarray(None)
    if array.size > MAX_ENTRIES:
        return f"an array of shape {array.shape}"
    if array.dtype.kind in "biuf":
        return array.tolist()
    return value if value is None or isinstance(value, str) else f"{value!r:.80}"


def grows(small: Callable[[int], Any], large: Callable[[int], Any], steps: int) -> bool:
    """Whether a step takes far more CPU time on large data. Each runs a given number of steps."""
    small(1)  # a first call is slow, and would excuse much
    for _ in range(TIMINGS):
        on_small = _seconds(small, steps)
        setting_up, on_large = _seconds(large, 1), _seconds(large, steps)
        if on_large - SETTING_UP * setting_up < MAX_SLOWDOWN * on_small:
            return False
        if on_large > LONG_TIMING and on_large > MAX_SLOWDOWN * setting_up:
            break
    return True


def _seconds(run: Callable[[int], Any], steps: int) -> float:
    """CPU time, unless that clock stood still, as on Windows or a virtual machine it often does."""
    cpu, wall = process_time(), perf_counter()
    run(steps)
    cpu, wall = process_time() - cpu, perf_counter() - wall
    return min(cpu, wall) if cpu else wall
