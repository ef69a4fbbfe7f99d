"""Shares work that releases the GIL, such as products and compiled loops, among cores.

BLAS's own threads spin while they wait for one another, which on a busy machine makes a fit many
times slower. So a fit holds BLAS to one thread, and splits its large products here instead.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, reduce
from importlib.util import find_spec
from itertools import pairwise
from operator import iadd
from threading import Lock
from typing import Any, TypeVar

import numpy as np

Piece = TypeVar("Piece")

LEAST_SHARE = 200_000  # stored entries; with fewer, waking a thread takes as long as the work
DENSE_SHARE = 4 * LEAST_SHARE  # dense entries are that much quicker to read
BLAS_SHARE = 5000  # entries below which BLAS starts no threads either


class _Hold:
    """The fits that are running, and the threads that each BLAS had before the first."""

    def __init__(self) -> None:
        self.lock, self.fits = Lock(), 0
        self.threads: list[int] = []

    def release(self) -> None:
        for library, count in zip(_blas() if self.threads else (), self.threads, strict=True):
            library.set_num_threads(count)
        self.threads = []


_HOLD = _Hold()


@cache
def _blas() -> list[Any]:
    if not find_spec("threadpoolctl"):
        return []
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def one_blas_thread(entries: int, least: int = BLAS_SHARE) -> Iterator[None]:
    """For work on this many entries. Without threadpoolctl, BLAS keeps its threads."""
    if entries < least:
        yield
        return
    with _HOLD.lock:
        _HOLD.fits += 1
        if _HOLD.fits == 1:
            _HOLD.threads = [library.get_num_threads() for library in _blas()]
            for library in _blas():
                library.set_num_threads(1)
    try:
        yield
    finally:
        with _HOLD.lock:
            _HOLD.fits -= 1
            if not _HOLD.fits:
                _HOLD.release()


def blas_is_held() -> bool:
    return bool(_HOLD.threads)


def cores() -> int:
    """The threads to use: no more than BLAS was allowed, as by joblib in its workers."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = (os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"))
    asked = [int(limit) for limit in limits if limit.isdigit()]
    return min(count for count in (usable or 1, *asked, *_HOLD.threads) if count)


def spans(indptr: Any, least: int = LEAST_SHARE) -> list[tuple[int, int]]:
    """The lines of a compressed matrix as (start, stop), in shares of at least `least` entries."""
    lines, entries = len(indptr) - 1, int(indptr[-1])
    if entries < 2 * least:
        return [(0, lines)]
    shares = min(cores(), entries // least)
    ends = np.arange(1, shares, dtype=indptr.dtype) * (entries // shares)
    return list(pairwise([0, *np.searchsorted(indptr, ends).tolist(), lines]))


def slices(lines: int, most: float) -> list[slice]:
    """Up to `most` equal shares of dense lines; only one while BLAS has threads of its own."""
    if most < 2 or not blas_is_held():
        return [slice(0, lines)]
    shares = min(cores(), int(most), lines)
    return [slice(lines * i // shares, lines * (i + 1) // shares) for i in range(shares)]


def in_parallel(function: Callable[[Piece], Any], pieces: Sequence[Piece]) -> list[Any]:
    """`function` of each piece. The caller does whatever no other thread has started on."""
    if len(pieces) == 1:
        return [function(pieces[0])]

    def quietly(piece: Piece) -> Any:
        with np.errstate(all="ignore"):  # as under the driver, whose setting is its thread's own
            return function(piece)

    try:
        futures = [_pool().submit(quietly, piece) for piece in pieces[1:]]
    except RuntimeError:  # no thread can start, as when the main thread has ended
        return [function(piece) for piece in pieces]
    results = [function(pieces[0])]
    for piece, future in zip(pieces[1:], futures, strict=True):
        results.append(function(piece) if future.cancel() else future.result())
    return results


def summed(function: Callable[[Piece], Any], pieces: Sequence[Piece]) -> Any:
    """The sum of `in_parallel`, whose results must be fresh arrays."""
    return function(pieces[0]) if len(pieces) == 1 else reduce(iadd, in_parallel(function, pieces))


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count())


def _after_fork() -> None:
    """A child inherits no threads, and so no running fit."""
    _pool.cache_clear()
    _HOLD.release()
    _HOLD.lock, _HOLD.fits = Lock(), 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
