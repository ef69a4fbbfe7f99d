"""The inner problem's Hessian as compiled loops over X's columns, with the biases minimised out.

With U the change in the scores so far, it remembers T = P∘U and T's sums s over the classes. The
gradient has then changed by Xᵀ(T - P∘s) - Cb, where b is the biases' gradient, which their own
step will cancel, and C their coupling to the weights. With one score per example, P is the
curvature and there is no s.
"""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from autoSolver import costs
from autoSolver.groups import Groups, shrink
from autoSolver.subproblem import FLAT
from descentcore.arrays import Array
from descentcore.compiled import borrowing, compiled
from descentcore.data import Data
from descentcore.losses import Curvature
from descentcore.primitives import prefetch_range
from descentcore.threads import in_parallel, spans

ROWS_AT_ONCE = 512  # of a dense X, to be transposed while they are in the cache
AHEAD = 2  # columns: a short one is read in about half the time that it takes to arrive
LEAST = 1e-100  # added to P, so that U can be read back from T
CANCELLED = 1e-12  # a curvature under this share of its own terms is rounding


class Columns(NamedTuple):
    values: Array
    first: Array  # for each entry, its column's range of `values`
    last: Array
    classes: Array
    P: Array  # a row per class
    C: Array  # like b, in units that make the biases' own Hessian I


class State(NamedTuple):
    T: Array
    s: Array
    b: Array


class Swept(NamedTuple):
    """What a sweep met at each group."""

    moved: Array  # its step's squared length, as H measures it
    pull: Array  # its gradient's length


class ColumnHessian:
    """The last of the `entries` are biases, whose gradient is `bias_gradient`."""

    def __init__(
        self, data: Data, entries: Array, curvature: Curvature, bias_gradient: Array
    ) -> None:
        D = _by_class(curvature.diagonal)
        P = (D if curvature.P is None else _by_class(curvature.P)) + LEAST
        self.biases = len(bias_gradient)
        size = len(entries) - self.biases
        features, classes = np.divmod(entries, len(P))
        self.features, biases = features[:size], classes[size:]
        values, self.rows, first, last = _stored_by_column(data, self.features)
        self.lengths = costs.reading(data, (last - first).astype(float))

        A = Columns(values, first, last, classes, P, np.empty((size, self.biases)))
        own, survey = np.empty(size), compiled(_survey)
        shares = spans(np.append(0, self.lengths.cumsum()))
        in_parallel(lambda span: survey(A, self.rows, D, biases, own, *span), shares)
        H = -P[biases] @ P[biases].T
        np.fill_diagonal(H, D[biases].sum(axis=1) * (1 + CANCELLED) + FLAT)
        self.whitening = np.linalg.inv(np.linalg.cholesky(H))
        self.A = A._replace(C=A.C @ self.whitening.T)
        self.diagonal = np.maximum(own - (self.A.C**2).sum(axis=1), CANCELLED * own) + FLAT
        self.memory, self.state = self._blank()
        self.state.b[:] = self.whitening @ bias_gradient

    def _blank(self) -> tuple[Array, State]:
        """A vector of zeros, and the state whose parts are views of it."""
        k, n = self.A.P.shape
        end = k * n + (n if k > 1 else 0)
        memory = np.zeros(end + self.biases)
        return memory, State(memory[: k * n].reshape(k, n), memory[k * n : end], memory[end:])

    @cached_property
    def memory_weights(self) -> Array:
        """uᵀHv is the dot product, with these weights, of the memories that u and v leave."""
        P = self.A.P.ravel()
        return np.append(1 / P, -np.ones(len(self.memory) - len(P)))

    def sweep(self, groups: Groups, v: Array, g: Array, L: Array, order: Array) -> Swept:
        """Give each group a proximal step."""
        penalty, swept = (
            (groups.starts, groups.lammies[0]),
            Swept(*np.zeros((2, len(groups.sizes)))),
        )
        aim = np.empty(len(v))
        compiled(_sweep)(self.A, self.rows, self.state, v, g, L, *penalty, order, aim, swept)
        return swept

    def slopes(self, entries: Array) -> Array:
        """The change so far in some entries' gradient."""
        slopes = np.empty(len(entries))
        compiled(_slopes)(self.A, self.rows, self.state, entries, slopes)
        return slopes

    def push(self, entries: Array, moves: Array, state: State | None = None) -> None:
        compiled(_pushes)(self.A, self.rows, state or self.state, entries, moves)

    def block(self, entries: Array) -> Array:
        """H for some entries. Of each pair of columns, only the shorter is read."""
        by_length, scratch = self.lengths[entries].argsort(), self._blank()[1]
        H = np.empty((len(entries), len(entries)))
        compiled(_block)(self.A, self.rows, scratch, entries, by_length, self.diagonal, H)
        np.fill_diagonal(H, np.maximum(H.diagonal(), self.diagonal[entries]))
        return H

    def scores(self) -> Array:
        """The change so far in the scores, a row per class, with the biases' step."""
        U = self.state.T / self.A.P
        U[self.A.classes[len(self.features) :]] += self.bias_step()[:, None]
        return U

    def bias_step(self) -> Array:
        return -self.state.b @ self.whitening


def _by_class(values: Array) -> Array:
    """A contiguous row per class, from a number or a row per example."""
    return np.ascontiguousarray(values.T).reshape(-1, len(values))


def _stored_by_column(data: Data, features: Array) -> tuple[Array, Array | None, Array, Array]:
    """Values, their rows unless X is dense, and where each of these columns starts and ends."""
    if data.is_sparse:
        values, rows, starts = data.column_lines
        return values, rows, starts[features], starts[features + 1]
    used, places = np.unique(features, return_inverse=True)
    values = np.empty((len(used), data.n))
    for start in range(0, data.n, ROWS_AT_ONCE):
        values[:, start : start + ROWS_AT_ONCE] = data.X[start : start + ROWS_AT_ONCE, used].T
    first = (places * data.n).astype(np.uint64)
    return values.ravel(), None, first, first + np.uint64(data.n)


@borrowing
def _row(rows: Any, first: int, p: int) -> Any:
    """The compiler sees whether `rows` is None, and then vectorises the dense loops."""
    return p - first if rows is None else rows[p]


@borrowing
def _prefetch(A: Columns, rows: Any, e: int) -> None:
    prefetch_range(A.values, A.first[e], A.last[e])
    prefetch_range(rows, A.first[e], A.last[e])


@borrowing
def _slope(A: Columns, rows: Any, state: State, e: int) -> float:
    x, first, total = A.values, A.first[e], 0.0
    P, T, s = A.P[A.classes[e]], state.T[A.classes[e]], state.s
    if len(s):
        for p in range(first, A.last[e]):
            i = _row(rows, first, p)
            total += x[p] * (T[i] - P[i] * s[i])
    else:
        for p in range(first, A.last[e]):
            total += x[p] * T[_row(rows, first, p)]
    for c in range(len(state.b)):
        total -= A.C[e, c] * state.b[c]
    return total


@borrowing
def _push(A: Columns, rows: Any, state: State, e: int, move: float) -> None:
    x, first = A.values, A.first[e]
    P, T, s = A.P[A.classes[e]], state.T[A.classes[e]], state.s
    for p in range(first, A.last[e]):
        i = _row(rows, first, p)
        rise = move * x[p] * P[i]
        T[i] += rise
        if len(s):
            s[i] += rise
    for c in range(len(state.b)):
        state.b[c] += A.C[e, c] * move


@borrowing
def _sweep(
    A: Columns,
    rows: Any,
    state: State,
    v: Array,
    g: Array,
    L: Array,
    starts: Array,
    lammy: float,
    order: Array,
    aim: Array,
    swept: Swept,
) -> None:
    for turn, group in enumerate(order):
        _prefetch(A, rows, starts[order[min(turn + AHEAD, len(order) - 1)]])
        first, last, pull = starts[group], starts[group + 1], 0.0
        for e in range(first, last):
            gradient = g[e] + _slope(A, rows, state, e)
            aim[e] = L[e] * v[e] - gradient
            pull += gradient * gradient
        swept.pull[group] = math.sqrt(pull)
        shrink(aim, L, first, last, lammy)
        for e in range(first, last):
            move = aim[e] - v[e]
            if move != 0:
                v[e] = aim[e]
                swept.moved[group] += L[e] * move * move
                _push(A, rows, state, e, move)


@borrowing
def _slopes(A: Columns, rows: Any, state: State, entries: Array, slopes: Array) -> None:
    for a in range(len(entries)):
        slopes[a] = _slope(A, rows, state, entries[a])


@borrowing
def _pushes(A: Columns, rows: Any, state: State, entries: Array, moves: Array) -> None:
    for a in range(len(entries)):
        if moves[a] != 0:
            _push(A, rows, state, entries[a], moves[a])


@borrowing
def _block(
    A: Columns,
    rows: Any,
    scratch: State,
    entries: Array,
    by_length: Array,
    diagonal: Array,
    H: Array,
) -> None:
    for rank in range(len(entries)):
        a = by_length[rank]
        move = diagonal[entries[a]] ** -0.5  # so no column's rounding swamps the next column
        _push(A, rows, scratch, entries[a], move)
        for b in by_length[: rank + 1]:
            H[a, b] = H[b, a] = _slope(A, rows, scratch, entries[b]) / move
        _push(A, rows, scratch, entries[a], -move)


@borrowing
def _survey(
    A: Columns, rows: Any, D: Array, biases: Array, diagonal: Array, start: int, stop: int
) -> None:
    """Fill in part of H's diagonal, and of C in plain units. D holds each class's curvatures."""
    x = A.values
    for e in range(start, stop):
        first, own, squares, total = A.first[e], A.classes[e], 0.0, 0.0
        for p in range(first, A.last[e]):
            weighted = x[p] * D[own, _row(rows, first, p)]
            squares += weighted * x[p]
            total += weighted
        diagonal[e] = squares
        for c in range(len(biases)):
            other, across = biases[c], 0.0
            if other != own:
                for p in range(first, A.last[e]):
                    i = _row(rows, first, p)
                    across += x[p] * A.P[own, i] * A.P[other, i]
            A.C[e, c] = total if other == own else -across
