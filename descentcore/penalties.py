"""The penalties. L1 and group L1 get their proximal operators in proxGrad.py."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from descentcore.arrays import Array, length
from descentcore.checks import InputError, check_number

GROUPS_FORM = (
    "groups needs a label per entry of w, not lists of indices: [0, 1, 0, 1] puts entries 0 and 2"
    " in one group, and 1 and 3 in another"
)


class Penalty(Protocol):
    """r(w), with its factor λ included."""

    lammy: float

    def value(self, w: Array) -> float: ...

    def prox(self, w: Array, alpha: float) -> Array:
        """argmin_v ½‖v - w‖² + alpha r(v)."""

    def subgradient(self, w: Array, g: Array) -> Array:
        """The subgradient of r at w nearest to -g. At an optimum it equals -g."""

    def lammy_max(self, g: Array) -> float:
        """The least λ at which w = 0 is optimal, given the loss's gradient g there."""

    def gap(self, w: Array, v: Array) -> tuple[float, float]:
        """A factor s ≤ 1 that makes r*(-sv) finite, and r(w) + r*(-sv) + s vᵀw."""


@dataclass
class L2:
    """(λ/2)‖w‖². With λ = 0 it stands for no penalty."""

    lammy: float

    def value(self, w: Array) -> float:
        return 0.5 * self.lammy * length(w) ** 2 if self.lammy else 0.0

    def prox(self, w: Array, alpha: float) -> Array:
        return w / (1 + alpha * self.lammy)

    def subgradient(self, w: Array, g: Array) -> Array:
        return self.lammy * w

    def lammy_max(self, g: Array) -> float:
        return np.inf if g.any() else 0.0

    def gap(self, w: Array, v: Array) -> tuple[float, float]:
        if self.lammy == 0:
            return (0.0 if v.any() else 1.0), 0.0
        g = v + self.lammy * w
        return 1.0, length(g) ** 2 / (2 * self.lammy)


NO_PENALTY = L2(0.0)


class SparingBias:
    """A penalty on every row of w but the last, which is the bias."""

    def __init__(self, penalty: Penalty) -> None:
        self.penalty, self.lammy = penalty, penalty.lammy

    def value(self, w: Array) -> float:
        return self.penalty.value(w[:-1])

    def prox(self, w: Array, alpha: float) -> Array:
        return np.concatenate([self.penalty.prox(w[:-1], alpha), w[-1:]])

    def subgradient(self, w: Array, g: Array) -> Array:
        return np.concatenate([self.penalty.subgradient(w[:-1], g[:-1]), 0 * w[-1:]])

    def lammy_max(self, g: Array) -> float:
        return self.penalty.lammy_max(g[:-1])

    def gap(self, w: Array, v: Array) -> tuple[float, float]:
        return (0.0, self.value(w)) if v[-1].any() else self.penalty.gap(w[:-1], v[:-1])


class Norm:
    """λ times a norm. `lammy_max` is its dual norm, which gives the certificate what it needs."""

    def __init__(self, lammy: float) -> None:
        self.lammy = check_number("lammy", lammy)

    def gap(self: Penalty, w: Array, v: Array) -> tuple[float, float]:
        size = self.lammy_max(v)
        scale = 1.0 if size <= self.lammy else self.lammy / size
        return scale, self.value(w) + scale * float(np.vdot(v, w))


class L1Norm(Norm):
    """λ‖w‖₁."""

    def value(self, w: Array) -> float:
        return self.lammy * float(np.abs(w).sum())

    def subgradient(self, w: Array, g: Array) -> Array:
        inside = np.minimum(np.maximum(-g, -self.lammy), self.lammy)
        return np.where(w, np.copysign(self.lammy, w), inside)

    def lammy_max(self, g: Array) -> float:
        return float(np.abs(g).max())


class GroupNorm(Norm):
    """λ Σ_g ‖w_g‖."""

    def __init__(self, lammy: float, groups: Array) -> None:
        super().__init__(lammy)
        labels = _as_labels(groups)
        self.groups = np.unique(labels, return_inverse=True)[1].reshape(labels.shape)

    def norms(self, w: Array) -> Array:
        fits = isinstance(w, np.ndarray) and w.shape == self.groups.shape
        return group_norms(w, self.groups if fits else group_index(self.groups, w))

    def value(self, w: Array) -> float:
        return self.lammy * float(self.norms(w).sum())

    def subgradient(self, w: Array, g: Array) -> Array:
        index, norms = self.groups.reshape(w.shape), self.norms(w)
        sizes = np.where(norms, norms, np.maximum(self.norms(g), self.lammy))
        return np.where(norms[index], w, -g) * (self.lammy / np.where(sizes, sizes, 1))[index]

    def lammy_max(self, g: Array) -> float:
        return float(self.norms(g).max())


def group_index(groups: Array, w: Array) -> Array:
    """Labels of any kind as numbers from 0, shaped like w."""
    groups, w = _as_labels(groups), np.asarray(w)
    if groups.shape != w.shape and (
        groups.size != w.size or groups.ndim == w.ndim or _may_list_indices(groups)
    ):
        raise InputError(f"{GROUPS_FORM}; its shape is {groups.shape}, and w's is {w.shape}.")
    if groups.dtype.kind != "i" or groups.min() < 0 or groups.max() >= w.size:
        groups = np.unique(groups, return_inverse=True)[1]
    return groups.reshape(w.shape)


def group_norms(w: Array, index: Array) -> Array:
    """‖w_g‖ for each group of a `group_index`."""
    return np.sqrt(np.bincount(index.ravel(), weights=np.square(w, dtype=float).ravel()))


def _as_labels(groups: Array) -> Array:
    try:
        return np.asarray(groups)
    except ValueError:
        raise InputError(f"{GROUPS_FORM}; it holds lists of different lengths.") from None


def _may_list_indices(groups: Array) -> bool:
    """Labels for a flattened matrix repeat along a row; a list of a group's indices does not."""
    return groups.ndim == 2 and groups.shape[1] > 1 and len(set(groups[0])) == groups.shape[1]
