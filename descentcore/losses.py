"""The three losses, as functions of the scores z = Xw and the targets y.

They are named tuples so that compiled loops can take them as arguments.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.special import expit

from descentcore.arrays import TINY, Array, dot, per_row

LARGEST_EXPONENT = 700.0  # exp overflows soon after, and log(1 + exp(t)) is t long before


class Curvature(NamedTuple):
    """Each example's second derivative: a number, or for softmax the matrix diag(p) - p pᵀ."""

    diagonal: Array
    P: Any = None  # softmax's probabilities
    y: Any = None
    weights: Any = None  # how many examples each row of P stands for, if not one

    def times(self, u: Array) -> Array:
        if self.P is None:
            return self.diagonal * u
        # Measuring from the example's own class keeps the digits when its p is nearly 1.
        u = u - u.ravel("F")[_own(self.y)][:, None]
        u -= np.einsum("ic,ic->i", self.P, u)[:, None]
        u *= self.P
        return u if self.weights is None else u * self.weights[:, None]

    def single(self) -> "Curvature":
        """In float32, kept clear of the subnormal numbers that slow a processor down."""
        P = None if self.P is None else np.maximum(self.P, 1e-18, dtype=np.float32)
        return self._replace(diagonal=np.maximum(self.diagonal, 1e-18, dtype=np.float32), P=P)

    def take(self, rows: Array | slice) -> "Curvature":
        parts: list[Any] = [part if part is None else part.T[..., rows].T for part in self]
        return Curvature(*parts)

    def weighted(self, weights: Array) -> "Curvature":
        diagonal = self.diagonal * per_row(weights, self.diagonal)
        return self._replace(diagonal=diagonal, weights=weights)


class Squares(NamedTuple):
    """½(z - y)²."""

    curvature: float = 1.0  # the largest second derivative

    def slope(self, z: Any, y: Any) -> Any:
        """The derivative with respect to z, for one example or many."""
        return z - y

    def evaluate(self, z: Array, y: Array) -> tuple[float, Array]:
        """The summed loss and each example's slope."""
        residual = z - y
        return 0.5 * dot(residual, residual), residual

    def at_zero(self, y: Array) -> float:
        """The summed loss of w = 0."""
        return 0.5 * dot(y, y)

    def best_constant(self, y: Array) -> Any:
        """The one score that suits all examples best."""
        return y[0] + (y - y[0]).sum() / len(y)

    def second_derivative(self, slopes: Array, y: Array) -> Curvature:
        return Curvature(np.ones_like(slopes))

    def feasible(self, theta: Array, y: Array) -> Array:
        """θ moved into the range that slopes can take."""
        return theta

    def gap(self, z: Array, y: Array, value: float, theta: Array) -> float:
        """loss(z) + loss*(θ) - θᵀz, given value = loss(z). It is zero where θ is the slope."""
        return self.evaluate(z - theta, y)[0]


class Logistic(NamedTuple):
    """log(1 + exp(-yz)), y = ±1."""

    curvature: float = 0.25

    def slope(self, z: Any, y: Any) -> Any:
        return -y * expit(-y * z)

    def evaluate(self, z: Array, y: Array) -> tuple[float, Array]:
        # In place, as fresh memory for a long vector takes longer than its exponentials.
        against = y * z
        np.negative(against, out=against)
        odds = np.minimum(against, LARGEST_EXPONENT)
        np.exp(odds, out=odds)
        losses = np.log1p(odds)
        value = float(np.maximum(losses, against, out=losses).sum())
        odds /= np.subtract(-1, odds, out=losses)
        odds *= y
        return value, odds

    def at_zero(self, y: Array) -> float:
        return len(y) * math.log(2)

    def best_constant(self, y: Array) -> Any:
        return math.log(np.count_nonzero(y > 0) / np.count_nonzero(y < 0))

    def second_derivative(self, slopes: Array, y: Array) -> Curvature:
        wrong = np.abs(slopes)
        return Curvature(wrong * (1 - wrong))

    def feasible(self, theta: Array, y: Array) -> Array:
        return -y * np.minimum(np.maximum(-y * theta, 0), 1)

    def gap(self, z: Array, y: Array, value: float, theta: Array) -> float:
        wrong = -y * theta
        return value + _negative_entropy(wrong, wrong) - dot(theta, z)


class Softmax(NamedTuple):
    """-z_y + log Σ_c exp(z_c), y = 0, ..., classes - 1."""

    classes: int
    curvature: float = 0.5

    def slope(self, z: Any, y: Any) -> Any:
        return softmax(z) - np.equal.outer(y, np.arange(self.classes))

    def evaluate(self, z: Array, y: Array) -> tuple[float, Array]:
        # Leaving the own class out of the sum keeps the digits of a loss near zero.
        top, own = z.max(axis=1), _own(y)
        slopes = np.subtract(z, top[:, None], order="F")
        flat = slopes.ravel("F")
        lead = flat[own]
        np.exp(flat, out=flat)
        mine, flat[own] = flat[own], 0
        others = slopes.sum(axis=1)
        flat[own] = -others
        slopes /= (others + mine)[:, None]
        return float((np.log1p(others + np.expm1(lead)) - lead).sum()), slopes

    def at_zero(self, y: Array) -> float:
        return len(y) * math.log(self.classes)

    def best_constant(self, y: Array) -> Any:
        logs = np.log(np.bincount(y))
        return logs - logs.mean()

    def second_derivative(self, slopes: Array, y: Array) -> Curvature:
        P, size = slopes.copy(order="F"), np.abs(slopes)
        P.ravel("F")[_own(y)] += 1
        return Curvature(size * (1 - size), P, y)

    def feasible(self, theta: Array, y: Array) -> Array:
        own, theta = _own(y), np.maximum(theta, 0, order="F")
        theta.ravel("F")[own] = 0
        wrong = theta.sum(axis=1)
        theta.ravel("F")[own] = -wrong
        return theta / np.maximum(wrong, 1)[:, None]

    def gap(self, z: Array, y: Array, value: float, theta: Array) -> float:
        own, others = _own(y), theta.copy(order="F")
        others.ravel("F")[own] = 0
        entropy = _negative_entropy(others, others.sum(axis=1))
        return value + entropy - dot(others, z - z.ravel("F")[own][:, None])


Loss: TypeAlias = Squares | Logistic | Softmax


def softmax(z: Array) -> Array:
    """Probabilities from scores, along the last axis."""
    exps = np.exp(z - z.max(axis=-1, keepdims=True))
    return exps / exps.sum(axis=-1, keepdims=True)


def likeliest(z: Array) -> Array:
    """Each example's predicted class, counting from 0, from one score or from one per class."""
    return z.argmax(axis=1) if z.ndim == 2 else (z > 0).astype(int)


def _own(y: Array) -> Array:
    """Each example's own class, in scores flattened by column: much faster than two indices."""
    return np.arange(len(y)) + len(y) * y.astype(np.intp, copy=False)


def _negative_entropy(others: Array, wrong: Array) -> float:
    """Σ p log p, given the other classes' p and their sums."""
    own = (1 - wrong) * np.log1p(-np.minimum(wrong, 1 - 1e-16))
    return dot(others, np.log(others + TINY)) + float(own.sum())
