"""What the ways of solving an L1 inner problem cost, in reads of one entry of a sparse matrix.

The ratios are rough, and only decide between methods that all reach the same answer.
"""

from typing import Any

from descentcore.problem import Data

DENSE_READ = 1 / 3  # vector instructions
MULTIPLY_ADD = 1 / 30  # inside a matrix product
COPY = 3  # gathering, scaling and storing an entry
CALLS = 100_000  # the numpy calls around a sweep, or around a factorisation
SOLVES = 1  # the factorisations in a usual direct solve, at half a product's speed


def reading(data: Data, entries: Any) -> Any:
    return entries if data.is_sparse else DENSE_READ * entries


def factoring(size: Any) -> Any:
    return CALLS + size**2 * (COPY + size * MULTIPLY_ADD / 3)


def dense_matrix(n: int, size: Any) -> Any:
    return n * size * (COPY + size * MULTIPLY_ADD / 2)


def matrix(data: Data, size: Any, entries: Any) -> Any:
    """Writing out the Hessian of `size` weights, whose columns hold this many entries."""
    if data.is_sparse:
        return entries * (2 * COPY + entries / data.n)
    return dense_matrix(data.n, size)


def direct_solve(data: Data, size: Any, entries: Any) -> Any:
    return matrix(data, size, entries) + SOLVES * factoring(1.0 * size)


def in_passes(data: Data, work: float, k: int = 1) -> float:
    """A pass is the scores and the gradient of all the data."""
    return work / (2 * k * reading(data, data.size + data.n) + CALLS)
