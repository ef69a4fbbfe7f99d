"""Compares a worker's reply with a case's right outputs."""

from typing import Any

import numpy as np

from descentcore.arrays import Array
from descentlab.grading.values import Named

TOLERANCE = 1e-6  # absolute and relative, unless a case has its own


def passes(reply: Named, case: Named) -> bool:
    if "outputs" not in reply or spoiled(reply, case):
        return False
    return any(agree(reply["outputs"], right, case) for right in case["right"])


def spoiled(reply: Named, case: Named) -> list[str]:
    """The arguments that were changed, though the caller still needs them."""
    return [name for name in reply.get("changed", ()) if name not in case["run"]["in_place"]]


def agree(outputs: Named, wanted: Named, case: Named) -> bool:
    """Whether the outputs include those that are wanted."""
    for name, value in wanted.items():
        got, right = numbers(outputs.get(name)), numbers(value)
        if got is None or right is None or got.shape != right.shape:
            return False
        if not close(got, right, case.get("tolerance", {}).get(name, TOLERANCE)):
            return False
    return True


def close(got: Any, right: Any, tolerance: Any = TOLERANCE) -> bool:
    """np.allclose with NaN equal to NaN, but quicker to say no."""
    with np.errstate(all="ignore"):
        near = np.abs(got - right) <= tolerance + TOLERANCE * np.abs(right)
        near &= np.isfinite(right)
        return bool(np.all(near | (got == right) | (np.isnan(got) & np.isnan(right))))


def numbers(value: Any) -> Array | None:
    if value is None or isinstance(value, str):
        return None
    try:
        return np.array(value, dtype=float)
    except (TypeError, ValueError, OverflowError):
        return None
