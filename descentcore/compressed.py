"""Large sparse matrices: taking them in without needless sorting, and threaded products."""

from itertools import accumulate

import numpy as np
from scipy import sparse

from descentcore.arrays import Array, Matrix, with_values
from descentcore.compiled import compiled, pays_to_compile
from descentcore.primitives import Lines, by_rows
from descentcore.threads import LEAST_SHARE, in_parallel, spans, summed

MOST_ENTRIES = 2**30  # well within 32-bit indices
WORTH_COMPILING = 100_000  # stored entries; a smaller fit ends before the compiler has loaded


def is_worth_compiling(X: Matrix) -> bool:
    """Whether compiled passes over rows serve this sparse X."""
    return X.format == "csr" and pays_to_compile(X.nnz > WORTH_COMPILING)


def tidy_rows(X: Matrix) -> Matrix:
    """Sparse X as float64 CSR with no repeated entry. X itself is unchanged.

    A large X stays in its order if that is all it lacks: sorting a vectoriser's output takes as
    long as fitting it.
    """
    if X.format != "csr":
        X = X.astype(float, copy=False).tocsr()
    X = with_values(X, X.data.astype(float, copy=False))
    if X.has_canonical_format or not is_worth_compiling(X):
        return sorted_rows(X)
    check, indices = compiled(_has_repeats), X.indices.view()
    indices.flags.writeable = False  # they are the caller's, and scipy would sort them in place
    rows = spans(X.indptr)
    if any(in_parallel(lambda span: check(indices, X.indptr, *span, X.shape[1]), rows)):
        return sorted_rows(X)
    X.indices = indices
    return X


def _has_repeats(indices: Array, indptr: Array, start: int, stop: int, columns: int) -> bool:
    last_row, found = np.full(columns, -1, np.int32), False
    for i in range(start, stop):
        for j in indices[indptr[i] : indptr[i + 1]]:
            found |= last_row[np.uint32(j)] == i
            last_row[np.uint32(j)] = i
    return found


def sorted_rows(X: Matrix) -> Matrix:
    """X, or if it is sparse and out of order, a copy with sorted, distinct entries."""
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.tocsc().tocsr()  # in half the time that sorting takes
        X.sum_duplicates()
    return X


def as_columns(X: Matrix) -> Matrix:
    """X.tocsc(), on as many cores as pay."""
    d = X.shape[1]
    shares = spans(X.indptr, max(LEAST_SHARE, d))
    if len(shares) == 1 or not is_worth_compiling(X):
        return X.tocsc()
    lines, count, scatter = by_rows(X), compiled(_counts), compiled(_scatter)
    counts = np.zeros((len(shares), d), int)
    in_parallel(lambda s: count(lines, *shares[s], counts[s]), range(len(shares)))
    starts = np.append(0, counts.sum(axis=0).cumsum())
    places = list(accumulate(counts[:-1], initial=starts[:-1].copy()))  # of each share's next entry
    values, rows = np.empty_like(X.data), np.empty_like(X.indices)
    in_parallel(lambda s: scatter(lines, *shares[s], places[s], values, rows), range(len(shares)))
    return sparse.csc_array((values, rows, starts.astype(rows.dtype)), shape=X.shape)


def _counts(X: Lines, start: int, stop: int, counts: Array) -> None:
    for p in range(X.indptr[start], X.indptr[stop]):
        counts[X.indices[p]] += 1


def _scatter(X: Lines, start: int, stop: int, places: Array, values: Array, rows: Array) -> None:
    for i in range(start, stop):
        for p in range(X.indptr[i], X.indptr[i + 1]):
            place = np.uint64(places[X.indices[p]])
            values[place], rows[place] = X.data[p], i
            places[X.indices[p]] += 1


def differences(X: Array, usual: Array, most: float) -> Matrix | None:
    """X - usual as CSR, for a dense X; None if that has over `most` entries."""
    lines, usuals, kind = X, np.broadcast_to(usual, X.shape), sparse.csr_array
    if X.flags.f_contiguous:  # as a frame is
        lines, usuals, kind = X.T, usuals.T, sparse.csc_array
    room = int(min(most, MOST_ENTRIES)) + lines.shape[1]
    values, places = np.empty(room), np.empty(room, np.uint32)
    starts = np.zeros(len(lines) + 1, np.uint32)
    if not compiled(_list_differences)(lines, usuals, values, places, starts):
        return None
    parts = values[: starts[-1]], places[: starts[-1]].view(np.int32), starts.view(np.int32)
    return kind(parts, X.shape).tocsr()


def _list_differences(X: Array, usual: Array, values: Array, places: Array, starts: Array) -> bool:
    """Returns whether they had room."""
    end = np.uint64(0)
    for i in range(len(X)):
        if end + X.shape[1] > len(values):
            return False
        for j in range(X.shape[1]):  # with no branch, which would be mispredicted at each entry
            places[end] = j
            end += np.uint64(X[i, j] != usual[i, j])
        for p in range(np.uint64(starts[i]), end):
            values[p] = X[i, places[p]] - usual[i, places[p]]
        starts[i + 1] = end
    return True


def product(X: Matrix, v: Array) -> Array:
    """X @ v for compressed X, on as many cores as pay."""
    pieces = spans(X.indptr, max(LEAST_SHARE, v.size))
    if len(pieces) == 1:
        return X @ v
    v = np.ascontiguousarray(v)
    if X.format == "csr":
        return np.concatenate(in_parallel(lambda span: _lines(X, *span) @ v, pieces))
    return summed(lambda span: _lines(X, *span) @ v[slice(*span)], pieces)


def _lines(X: Matrix, start: int, stop: int) -> Matrix:
    """Some rows of CSR, or columns of CSC, as a view; slicing and the constructor both copy."""
    view = type(X)((stop - start, X.shape[1]) if X.format == "csr" else (X.shape[0], stop - start))
    first, last = X.indptr[start], X.indptr[stop]
    view.data, view.indices = X.data[first:last], X.indices[first:last]
    view.indptr = X.indptr[start : stop + 1] - first
    return view
