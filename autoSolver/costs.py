"""What each kind of work costs, in reads of one entry of a sparse matrix.

Every choice between methods compares these with the work counted so far. The ratios are rough, and
only decide between methods that all reach the same answer.
"""

from typing import Any

from descentcore.data import Data

DENSE_READ = 1 / 3  # vector instructions
MULTIPLY_ADD = 1 / 30  # inside a matrix product; a sparse one takes a whole read
COPY = 2  # gathering, scaling and storing an entry
CALLS = 50_000  # the numpy calls around a product, a matrix or a factorisation
SWEEP_CALLS = 2 * CALLS  # a sweep has its stopping test and its extrapolation too
SPARSE_CLASS = 0.4  # what each class adds to a read in a sparse product
BY_CHOLESKY, BY_QR = 1 / 3, 4  # twice their multiply-adds, as they run at half the speed


def reading(data: Data, entries: Any) -> Any:
    return entries if data.is_sparse else DENSE_READ * entries


def product(data: Data, k: int = 1) -> float:
    """A pass: the scores and the gradient of all the data, as in a product with the Hessian."""
    each = 1 + SPARSE_CLASS * k if data.is_sparse else DENSE_READ + MULTIPLY_ADD * k
    return CALLS + 2 * (each * data.size + COPY * k * data.d) + COPY * k * data.n


def in_passes(data: Data, work: Any, k: int = 1) -> Any:
    return work / product(data, k)


def gram(rows: float, size: float) -> float:
    """AᵀA for a dense A, which is first copied."""
    return rows * size * (COPY + size * MULTIPLY_ADD / 2)


def matrix(data: Data, size: float, k: int = 1, stored: float | None = None) -> float:
    """Writing out the Hessian of `size` weights, whose columns hold `stored` entries if known."""
    if k > 1 or not data.is_sparse:  # softmax's is made from dense columns
        return gram(data.n, size)
    stored = min(data.size + data.n, size * data.n) if stored is None else stored
    pairs = stored * (COPY + stored / data.n / 2)
    return data.size + pairs + 2 * COPY * size**2  # the matrix is cleared, and then mirrored


def factoring(size: float) -> float:
    return CALLS + size**2 * (COPY + BY_CHOLESKY * size * MULTIPLY_ADD)


def direct(data: Data, size: int, k: int = 1) -> float:
    return matrix(data, size, k) + factoring(size)


def root(rows: int, size: int) -> float:
    """QR of the rows, and again for each solve."""
    return 2 * CALLS + (rows + size) * size * (COPY + BY_QR * size * MULTIPLY_ADD)
