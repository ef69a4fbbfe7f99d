"""Shares work that releases the GIL, such as sparse products and compiled loops, among cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

Piece = TypeVar("Piece")

LEAST_SHARE = 200_000  # stored entries; with fewer, waking a thread takes as long as the work


def cores() -> int:
    """The threads to use. joblib sets these variables in its workers, which so never compete."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = (os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"))
    return min([usable or 1, *(int(limit) for limit in limits if limit.isdigit() and int(limit))])


def spans(indptr: Any, least: int = LEAST_SHARE) -> list[tuple[int, int]]:
    """The lines of a compressed matrix as (start, stop), in shares of at least `least` entries."""
    lines, entries = len(indptr) - 1, int(indptr[-1])
    if entries < 2 * least:
        return [(0, lines)]
    shares = min(cores(), entries // least)
    cuts = np.searchsorted(
        indptr, (np.arange(1, shares) * (entries // shares)).astype(indptr.dtype)
    )
    return list(pairwise([0, *cuts.tolist(), lines]))


def in_parallel(function: Callable[[Piece], Any], pieces: Sequence[Piece]) -> list[Any]:
    """`function` of each piece. The caller does whatever no other thread has started on."""
    try:
        futures = [_pool().submit(function, piece) for piece in pieces[1:]]
    except RuntimeError:  # no thread can start, as when the main thread has ended
        return [function(piece) for piece in pieces]
    results = [function(pieces[0])]
    for piece, future in zip(pieces[1:], futures, strict=True):
        results.append(function(piece) if future.cancel() else future.result())
    return results


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits no threads
