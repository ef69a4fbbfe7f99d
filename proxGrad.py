"""Proximal gradient for f(w) + λ r(w), with r the L1 or the group-L1 norm (section 2.2).

funObj(w, *args) returns the value and gradient of the smooth part f only.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from descentcore.arrays import Array, FunObj
from descentcore.checks import InputError, check_number
from descentcore.driver import Result, Step
from descentcore.penalties import Penalty
from findMin import TOL, line_search_steps, minimise


# hole: 2.2.2
def softThreshold(w: Array, threshold: float) -> Array:
    """2.2.2  A new array with each entry sign(w_j) max(0, |w_j| - threshold)."""
    return np.sign(w) * np.maximum(0.0, np.abs(w) - threshold)


# hole: 2.2.3
def groupSoftThreshold(w: Array, threshold: float, groups: Array) -> Array:
    """2.2.3  A new array with each group (w_g / ‖w_g‖) max(0, ‖w_g‖ - threshold).

    `groups` holds a label for each entry of w. A group of zeros stays zero.
    """
    w = np.asarray(w, dtype=float)
    index = group_index(groups, w)
    norms = group_norms(w, index)
    kept = np.maximum(0.0, norms - threshold)
    return w * np.divide(kept, norms, out=np.zeros_like(norms), where=norms > 0)[index]


# solution only
def proximal_steps(smooth: FunObj, penalty: Penalty, w: Array) -> Iterator[Step]:
    """w <- prox_{alpha r}(w - alpha ∇f(w))."""

    def move(w: Array, g: Array, alpha: float) -> Array:
        return penalty.prox(w - alpha * g, alpha)

    return line_search_steps(smooth, w, move, penalty)


# hole: 2.2.2
def proxGradL1(
    funObj: FunObj,
    w: Array,
    lammy: float,
    maxEvals: int,
    *args: Any,
    tol: float = TOL,
    verbose: int = 0,
) -> Result:
    """2.2.2  Minimise f(w) + λ‖w‖₁ by w <- prox_{αλ‖·‖₁}(w - α∇f(w)).

    Returns (w, F), with the penalty in F, after at most maxEvals calls of funObj(w, *args).
    `line_search_steps` and `minimise` in findMin.py can choose α and say when to stop.
    """
    steps = proximal_steps(lambda w: funObj(w, *args), L1(lammy), w)
    return minimise(steps, maxEvals, tol, verbose)


# hole: 2.2.3
def proxGradGL1(
    funObj: FunObj,
    w: Array,
    lammy: float,
    groups: Array,
    maxEvals: int,
    *args: Any,
    tol: float = TOL,
    verbose: int = 0,
) -> Result:
    """2.2.3  Minimise f(w) + λ Σ_g ‖w_g‖ by w <- prox_{αλΣ‖·‖}(w - α∇f(w)).

    As `proxGradL1`; `groups` holds a label for each entry of w.
    """
    steps = proximal_steps(lambda w: funObj(w, *args), GroupL1(lammy, groups), w)
    return minimise(steps, maxEvals, tol, verbose)


class Norm:
    """λ times a norm. `lammy_max` is its dual norm, which gives the certificate what it needs."""

    def __init__(self, lammy: float) -> None:
        self.lammy = check_number("lammy", lammy)

    def gap(self: Penalty, w: Array, v: Array) -> tuple[float, float]:
        size = self.lammy_max(v)
        scale = 1.0 if size <= self.lammy else self.lammy / size
        return scale, self.value(w) + scale * float(np.vdot(v, w))


class L1(Norm):
    """λ‖w‖₁."""

    def value(self, w: Array) -> float:
        return self.lammy * float(np.abs(w).sum())

    # solution only
    def prox(self, w: Array, alpha: float) -> Array:
        return softThreshold(w, alpha * self.lammy)

    def subgradient(self, w: Array, g: Array) -> Array:
        inside = np.minimum(np.maximum(-g, -self.lammy), self.lammy)
        return np.where(w, np.copysign(self.lammy, w), inside)

    def lammy_max(self, g: Array) -> float:
        return float(np.abs(g).max())


class GroupL1(Norm):
    """λ Σ_g ‖w_g‖."""

    def __init__(self, lammy: float, groups: Array) -> None:
        super().__init__(lammy)
        self.groups = np.unique(groups, return_inverse=True)[1].reshape(np.shape(groups))

    def norms(self, w: Array) -> Array:
        return group_norms(w, group_index(self.groups, w))

    def value(self, w: Array) -> float:
        return self.lammy * float(self.norms(w).sum())

    # solution only
    def prox(self, w: Array, alpha: float) -> Array:
        return groupSoftThreshold(w, alpha * self.lammy, self.groups)

    def subgradient(self, w: Array, g: Array) -> Array:
        index, norms = self.groups.reshape(w.shape), self.norms(w)
        sizes = np.where(norms, norms, np.maximum(self.norms(g), self.lammy))
        return np.where(norms[index], w, -g) * (self.lammy / np.where(sizes, sizes, 1))[index]

    def lammy_max(self, g: Array) -> float:
        return float(self.norms(g).max())


def group_index(groups: Array, w: Array) -> Array:
    """Labels of any kind as numbers from 0, shaped like w."""
    groups = np.asarray(groups)
    if groups.size != w.size or (groups.ndim == w.ndim and groups.shape != w.shape):
        raise InputError(
            f"groups needs a label per entry of w, but its shape is {groups.shape}, not {w.shape}."
        )
    if groups.dtype.kind != "i" or groups.min() < 0 or groups.max() >= w.size:
        groups = np.unique(groups, return_inverse=True)[1]
    return groups.reshape(w.shape)


def group_norms(w: Array, index: Array) -> Array:
    """‖w_g‖ for each group of a `group_index`."""
    return np.sqrt(np.bincount(index.ravel(), weights=(w * w).ravel()))
