"""Large sparse matrices: taking them in without needless sorting, and threaded products."""

from itertools import accumulate

import numpy as np
from scipy import sparse

from descentcore.arrays import IN_CACHE, Array, Matrix, with_values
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
    most, height = int(min(most, MOST_ENTRIES)), IN_CACHE // X.shape[1] + 1
    room, starts = most + X[:height].size, np.zeros(len(X) + 1, np.uint32)
    values, columns = np.empty(room), np.empty(room, np.uint32)
    for first in range(0, len(X), height):
        rows = np.ascontiguousarray(X[first : first + height])  # a frame is stored by column
        compiled(_add_differences)(rows, usual, values, columns, starts[first:])
        if (end := starts[first + len(rows)]) > most:
            return None
    parts = values[:end], columns[:end].view(np.int32), starts.view(np.int32)
    return sparse.csr_array(parts, X.shape)


def _add_differences(X: Array, usual: Array, values: Array, columns: Array, starts: Array) -> None:
    end = np.uint64(starts[0])
    for i in range(len(X)):
        for j in range(len(usual)):  # with no branch, which would be mispredicted at each entry
            columns[end] = j
            end += np.uint64(X[i, j] != usual[j])
        for p in range(np.uint64(starts[i]), end):
            values[p] = X[i, columns[p]] - usual[columns[p]]
        starts[i + 1] = end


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
