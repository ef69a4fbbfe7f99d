"""Projected gradient: w <- project(w - α∇f(w))."""

import numpy as np


def project(w: np.ndarray, radius: float) -> np.ndarray:
    """4.1  The point nearest to the vector w in the ball ‖v‖₂ ≤ radius. Leave w unchanged.

    >>> project(np.array([3.0, 4.0]), 1.0)
    array([0.6, 0.8])
    """
    length = np.linalg.norm(w)
    return w.copy() if length <= radius else w * radius / length
