"""What a penalty must provide, and the smooth one. L1 and group L1 are in proxGrad.py."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from descentcore.arrays import Array, length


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
        return 1.0, float(np.vdot(g, g)) / (2 * self.lammy)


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
