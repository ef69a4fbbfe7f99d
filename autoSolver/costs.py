"""What the ways of solving an L1 inner problem cost, in reads of one entry of a sparse matrix.

The ratios are rough, and only decide between methods that all reach the same answer.
"""

from typing import Any

from descentcore.problem import Data

DENSE_READ = 1 / 3  # vector instructions
MULTIPLY_ADD = 1 / 30  # inside a matrix product
COPY = 3  # gathering, scaling and storing an entry
CALLS = 100_000  # the numpy calls around a sweep, or around a factorisation


def reading(data: Data, entries: Any) -> Any:
    return entries if data.is_sparse else DENSE_READ * entries


def factoring(size: float) -> float:
    return CALLS + size**2 * (COPY + size * MULTIPLY_ADD / 3)


def matrix(data: Data, size: float, entries: float, k: int = 1) -> float:
    """Writing out the Hessian of `size` weights, whose columns hold this many entries."""
    if data.is_sparse and k == 1:  # softmax's is made from dense columns
        return entries * (2 * COPY + entries / data.n)
    return data.n * size * (COPY + size * MULTIPLY_ADD / 2)


def root(n: int, size: int) -> float:
    """QR of the rows, and again for each solve. It has four times the flops, at half the speed."""
    return 2 * CALLS + (n + size) * size * (COPY + 4 * size * MULTIPLY_ADD)


def in_passes(data: Data, work: Any, k: int = 1) -> Any:
    """A pass is the scores and the gradient of all the data."""
    return work / (2 * k * reading(data, data.size + data.n) + CALLS)
