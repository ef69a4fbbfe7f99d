"""AᵀA for a matrix A that comes in blocks of rows, with little room beside the result."""

from collections.abc import Iterable
from functools import partial, reduce
from operator import iadd

import numpy as np
from scipy import sparse

from descentcore.arrays import IN_CACHE, Array, Matrix, dense
from descentcore.products import SMALL_PRODUCT
from descentcore.threads import DENSE_SHARE, in_parallel, slices, summed

FULL_ENOUGH = 0.05  # the share of non-zeros from which a dense product is the faster
GRAM_WIDTH = 30  # a Gram matrix takes one more product's time for each so many columns
NARROW = 32  # columns, up to which a small product is the fastest way to a Gram matrix
TALLER = 4  # than wide: adding up flatter blocks' matrices would take longer than forming them
PANEL = 256  # rows of the result that are formed at once, at nearly full speed


def gram_shares(n: int, width: int) -> list[slice]:
    """The rows for each thread of a Gram matrix. A thread's matrix never outweighs its rows."""
    return slices(n, min(n / width, n * width * (1 + width / GRAM_WIDTH) / DENSE_SHARE))


def gram(A: Matrix) -> Array:
    """AᵀA, written out."""
    A = _as_fastest(A)
    return dense(A.T @ A)


def weighted_gram(A: Array, weights: Array) -> Array:
    """AᵀDA for a dense A stored by column, with the weights on D's diagonal."""
    n, width = A.shape
    is_narrow = width <= NARROW
    height = SMALL_PRODUCT // width**2 if is_narrow else max(IN_CACHE // width, TALLER * width)

    def of_block(rows: slice) -> Array:
        B, D = A[rows], weights[rows]
        return (B.T * D) @ B if is_narrow else gram(B * np.sqrt(D)[:, None])

    def of_share(rows: slice) -> Array:
        return reduce(iadd, map(of_block, blocks(rows, height)))

    return summed(of_share, gram_shares(n, width))


def blocks(rows: slice, height: int) -> list[slice]:
    starts = range(rows.start, rows.stop, height)
    return [slice(start, min(start + height, rows.stop)) for start in starts]


def wide_gram(parts: Iterable[Matrix], width: int) -> Array:
    """The sum of the parts' `gram`. Threads share out the result, so none needs a copy of it."""
    total = np.zeros((width, width))
    panels = [slice(start, start + PANEL) for start in range(0, width, PANEL)]
    threads = len(slices(len(panels), len(panels)))
    shares = [panels[first::threads] for first in range(threads)]
    for A in map(_as_fastest, parts):
        if sparse.issparse(A):
            product = (A.T @ A).tocoo()
            total[product.row, product.col] += product.data
        else:
            in_parallel(partial(_add_lower, total, A), shares)
    for rows in panels:
        total[: rows.start, rows] = total[rows, : rows.start].T
    return total


def _add_lower(total: Array, A: Array, panels: list[slice]) -> None:
    for rows in panels:
        total[rows, : rows.start] += A[:, rows].T @ A[:, : rows.start]
        total[rows, rows] += A[:, rows].T @ A[:, rows]


def is_thin(A: Matrix) -> bool:
    """Whether its Gram matrix is faster by a sparse product."""
    return not isinstance(A, np.ndarray) and A.nnz <= FULL_ENOUGH * A.shape[0] * A.shape[1]


def _as_fastest(A: Matrix) -> Matrix:
    return A if is_thin(A) else dense(A)
