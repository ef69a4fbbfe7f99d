"""Products with a dense X, in the shapes that BLAS does fastest."""

import numpy as np

from descentcore.arrays import Array

SMALL_PRODUCT = 10**6  # multiply-adds that OpenBLAS does without packing, in half the time


def _stacked(X: Array, v: Array) -> Array | None:
    """Most rows of X as a stack of blocks whose products with v are small, if that pays."""
    if v.ndim == 1 or not (X.size and X.flags.c_contiguous):
        return None
    height = SMALL_PRODUCT // (X.shape[1] * v.shape[1])
    pays = len(X) > height >= 4 * v.shape[1]  # or the blocks' gradients would outweigh X
    return X[: len(X) // height * height].reshape(-1, height, X.shape[1]) if pays else None


def times(X: Array, w: Array, out: Array) -> None:
    """Xw, for dense X. matmul keeps the GIL if its result is short; dot copies what is strided."""
    if w.ndim == 1 and X.flags.c_contiguous:
        np.dot(X, w, out=out)
        return
    if (stack := _stacked(X, w)) is not None:
        done = stack.size // X.shape[1]
        out[:done] = (stack @ np.ascontiguousarray(w)).reshape(done, -1)
        X, out = X[done:], out[done:]
    np.matmul(w.T, X.T, out=out.T)


def crossed(X: Array, u: Array) -> Array:
    """Xᵀu, likewise."""
    if (stack := _stacked(X, u)) is None:
        return np.dot(u, X) if u.ndim == 1 and X.flags.c_contiguous else (u.T @ X).T
    done = stack.size // X.shape[1]
    parts = u[:done].reshape(*stack.shape[:2], -1).transpose(0, 2, 1) @ stack
    return (parts.sum(axis=0) + u[done:].T @ X[done:]).T
