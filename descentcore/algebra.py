"""Solving Hx = g for a symmetric H with no negative curvature, which may well be singular."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.linalg.blas import dtrsv
from scipy.linalg.lapack import dpotrf

from descentcore.arrays import TINY, Array, diagonal_of, dot
from descentcore.threads import blas_is_held

Operator: TypeAlias = Callable[[Array], Array]

FLAT = 1e-13  # curvature, beside the preconditioner's, along which a step would follow rounding
DAMPINGS = 1e-13, 1e-9, 1e-5, 1e-1  # from just above the rounding in a sum of many rows
CONTESTED = range(64, 1000)  # sizes for which BLAS wakes its threads, but only briefly


def cholesky(H: Array) -> Array | None:
    """The upper factor, or None if H is not positive definite. H's lower triangle is used up.

    What lies below the factor's diagonal means nothing.
    """
    if blas_is_held() or len(H) not in CONTESTED:  # or scipy's threads would fight numpy's
        factor, failure = dpotrf(H.T, clean=False, overwrite_a=True)
        return None if failure else factor
    try:
        return np.linalg.cholesky(H).T
    except np.linalg.LinAlgError:
        return None


def triangular(A: Array) -> Array:
    """The upper factor of AᵀA, found without forming it."""
    return np.asfortranarray(np.linalg.qr(A, mode="r"))


def cholesky_solve(factor: Array, g: Array) -> Array:
    return dtrsv(factor, dtrsv(factor, g, trans=1))


def damped_factor(H: Array, least: float = 0.0) -> Array:
    """`cholesky` with H's diagonal raised just enough. H may be singular, and is used up."""
    diagonal = H.diagonal() + 1e-300
    for damping in DAMPINGS:
        diagonal_of(H)[:] = diagonal * (1 + max(damping, least))
        factor = cholesky(H)
        if factor is not None:
            return factor
        for i in range(len(H)):
            H[i, :i] = H[:i, i]
    return np.diag(np.sqrt(diagonal)).T


def damped_solver(H: Array, least: float = 0.0) -> Operator:
    """g -> H⁻¹g, by `damped_factor`."""
    return partial(cholesky_solve, damped_factor(H, least))


class Iterate(NamedTuple):
    """An estimate of H⁻¹g. Its arrays are overwritten by the next."""

    x: Array
    residual: Array  # g - Hx
    left: float  # the residual's length as a share of g's, in the preconditioner's norm
    decrement: float  # gᵀx, which grows to gᵀH⁻¹g
    growth: float  # the share of it that the last step added


def conjugate_steps(times: Operator, g: Array, precondition: Operator) -> Iterator[Iterate]:
    """Preconditioned conjugate gradients from zero, for as long as H shows curvature."""
    x, residual, direction = np.zeros_like(g), g.copy(), precondition(g)
    first = size = stride = dot(g, direction)  # `stride` is the direction's squared length
    decrement = 0.0
    while size > TINY:
        product = times(direction)
        curvature = dot(direction, product)
        if not curvature > FLAT * stride:
            return
        x += size / curvature * direction
        residual -= size / curvature * product
        gain = size * (size / curvature)
        decrement += gain
        guess = precondition(residual)
        previous, size = size, dot(residual, guess)
        yield Iterate(x, residual, abs(size / first) ** 0.5, decrement, gain / (decrement + TINY))
        carried = size / previous
        direction, stride = guess + carried * direction, size + carried * carried * stride


def conjugate_gradient(
    times: Operator, g: Array, precondition: Operator, tol: float, limit: int
) -> Array:
    """x with ‖Hx - g‖ ≤ tol ‖g‖ in the preconditioner's norm, or the best of `limit` steps."""
    x = np.zeros_like(g)
    for iterate in islice(conjugate_steps(times, g, precondition), limit):
        x = iterate.x
        if iterate.left <= tol:
            break
    return x
