"""Proximal gradient (section 2.2) for F(w) = f(w) + λ r(w), with r the L1 or the group-L1 norm:

    w <- prox_{αλr}(w - α∇f(w)),  where  prox_{t r}(v) = argmin_u ½‖u - v‖² + t r(u).

Wright, Nowak and Figueiredo (2009), "Sparse reconstruction by separable approximation".
"""

from collections.abc import Iterator

import numpy as np

from descentcore.arrays import Array, FunObj
from descentcore.driver import Result, Step
from descentcore.penalties import GroupNorm, L1Norm, Penalty, group_index, group_norms
from findMin import TOL, line_search_steps, minimise


def softThreshold(w: Array, threshold: float) -> Array:
    """2.2.2  The prox of the L1 norm: each entry becomes (w_j / |w_j|) max(0, |w_j| - threshold).

    w is a vector or a matrix, left unchanged; return a new array of its shape. The threshold is a
    number, zero or more. An entry of 0, where the notes divide by zero, stays 0.

    >>> softThreshold(np.array([3.0, 0.0, 0.5, -2.0]), 1.0)
    array([ 2.,  0.,  0., -1.])
    """
    return np.sign(w) * np.maximum(0.0, np.abs(w) - threshold)


def groupSoftThreshold(w: Array, threshold: float, groups: Array) -> Array:
    """2.2.3  The prox of group L1: each group becomes (w_g / ‖w_g‖) max(0, ‖w_g‖ - threshold).

    w is a vector or a matrix, left unchanged; return a new array of its shape. The threshold is a
    number, zero or more. A group of zeros, where the notes divide by zero, stays zero.

    `groups` has w's shape, and entries with the same label form a group. The labels are integers
    that may have gaps and come in any order; groups may differ in size. You may use `group_index`
    and `group_norms`, from descentcore/penalties.py.

    >>> groupSoftThreshold(np.array([3.0, 0.5, 4.0]), 2.5, np.array([7, 2, 7]))
    array([1.5, 0. , 2. ])
    """
    index = group_index(groups, w)  # the labels as 0, 1, ...
    norms = group_norms(w, index)
    kept = np.maximum(0.0, norms - threshold)
    factors = kept / np.where(norms > 0, norms, 1.0)
    return factors[index] * w


def proxGradL1(
    funObj: FunObj,
    w: Array,
    lammy: float,
    maxEvals: int,
    *args: object,
    tol: float = TOL,
    verbose: int = 0,
) -> Result:
    """2.2.2  Minimise F(w) = f(w) + λ‖w‖₁ by proximal gradient, and return (w, F).

    funObj        funObj(w, *args) returns the smooth part only: f(w), and ∇f(w) shaped like w
    w             where to start: a vector or a matrix, left unchanged
    lammy         λ, one number. The threshold is α·λ, where the notes have α alone.
    maxEvals      stop after this many calls of funObj (three times as many loses the marks)
    tol, verbose  optional: when to stop sooner, and whether to print

    The F that you return includes the penalty. No fixed α suits every f, so search for it: with a
    loop of your own, or with `line_search_steps` and `minimise`. `steepestDescent` in findMin.py
    shows how they are used, and `L1` below is the penalty that they need to be told of.

    >>> def funObj(w, centre):
    ...     return np.sum((w - centre) ** 2) / 2, w - centre
    >>> w, F = proxGradL1(funObj, np.zeros(2), 1.0, 100, np.array([3.0, 0.5]))
    >>> print(w.round(3), round(F, 3))
    [2. 0.] 2.625
    """

    def move(w: Array, g: Array, alpha: float) -> Array:
        return softThreshold(w - alpha * g, alpha * lammy)

    steps = line_search_steps(lambda w: funObj(w, *args), w, move, L1(lammy))
    return minimise(steps, maxEvals, tol, verbose)


def proxGradGL1(
    funObj: FunObj,
    w: Array,
    lammy: float,
    groups: Array,
    maxEvals: int,
    *args: object,
    tol: float = TOL,
    verbose: int = 0,
) -> Result:
    """2.2.3  Minimise F(w) = f(w) + λ Σ_g ‖w_g‖ by proximal gradient, and return (w, F).

    `groups` is as in `groupSoftThreshold`, and all the rest as in `proxGradL1`, with `GroupL1` as
    the penalty. The threshold is α·λ, where the notes have λ alone.

    >>> def funObj(w, centre):
    ...     return np.sum((w - centre) ** 2) / 2, w - centre
    >>> w, F = proxGradGL1(funObj, np.zeros(2), 1.0, np.array([0, 0]), 100, np.array([3.0, 4.0]))
    >>> print(w.round(3), round(F, 3))
    [2.4 3.2] 4.5
    """

    def move(w: Array, g: Array, alpha: float) -> Array:
        return groupSoftThreshold(w - alpha * g, alpha * lammy, groups)

    steps = line_search_steps(lambda w: funObj(w, *args), w, move, GroupL1(lammy, groups))
    return minimise(steps, maxEvals, tol, verbose)


class L1(L1Norm):
    """L1(lammy) is the penalty λ‖w‖₁; its value(w) is that number."""

    # solution only
    def prox(self, w: Array, alpha: float) -> Array:
        return softThreshold(w, alpha * self.lammy)


class GroupL1(GroupNorm):
    """GroupL1(lammy, groups) is the penalty λ Σ_g ‖w_g‖; its value(w) is that number."""

    # solution only
    def prox(self, w: Array, alpha: float) -> Array:
        return groupSoftThreshold(w, alpha * self.lammy, self.groups)


# solution only
def proximal_steps(smooth: FunObj, penalty: Penalty, w: Array) -> Iterator[Step]:
    """Proximal gradient for any penalty, such as one that spares a bias."""

    def move(w: Array, g: Array, alpha: float) -> Array:
        return penalty.prox(w - alpha * g, alpha)

    return line_search_steps(smooth, w, move, penalty)
