"""The numba back end: the primitives as loops, and a compiler with a cache that stays fresh."""

import hashlib
import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload, overload_method, register_jitable

from descentcore import primitives
from descentcore.losses import Logistic, Squares

# Full fastmath would assume that NaN never occurs.
OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
OPTIONS["no_cfunc_wrapper"] = True  # nothing here is called from C, and it is slow to compile
INLINED = {**OPTIONS, "forceinline": True}
_known: set[Callable[..., Any]] = set()
_chosen: set[Callable[..., Any]] = set()  # those for which a loop below stands in


def compile_function(function: Any) -> Any:
    """Compile a plain function, and the plain functions that it calls."""
    # numba watches only the function's own file, so the cache's name carries the others.
    paths = {*Path(__file__).parent.glob("*.py"), *_register_callees(function)}
    sources = b"".join(path.read_bytes() for path in sorted(paths))
    twin = FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    twin.__qualname__ = f"{function.__name__}_{hashlib.sha256(sources).hexdigest()[:10]}"
    dispatcher = numba.njit(twin, nogil=True, _nrt=not hasattr(function, "borrows"), **OPTIONS)
    with suppress(RuntimeError):  # no folder is writable: compile afresh in each process
        dispatcher.enable_caching()
    return dispatcher


def _register_callees(function: Any) -> set[Path]:
    """Returns the files that they are in."""
    paths = set()
    for name in function.__code__.co_names:
        callee = function.__globals__.get(name)
        if isinstance(callee, FunctionType):
            if callee not in _known:
                _known.add(callee)
                register_jitable(**INLINED, _nrt=not hasattr(callee, "borrows"))(callee)
            if callee not in _chosen:
                paths |= {Path(callee.__code__.co_filename), *_register_callees(callee)}
    return {path for path in paths if path.is_file()}


def _compiles(function: Callable[..., Any]) -> Any:
    """Marks a chooser: given the argument types, it returns the loop that stands for `function`."""
    _known.add(function)
    _chosen.add(function)
    return overload(function, jit_options=INLINED, strict=False)


def _span(X: Any, i: Any) -> Any:
    """The positions p that make up row i: unsigned, or the loops would not vectorise well."""


def _entry(X: Any, i: Any, p: Any) -> Any:
    """The column and the value at position p of row i."""


@_compiles(_span)
def _choose_span(X: Any, i: Any) -> Any:
    if isinstance(X, types.Array):
        return lambda X, i: range(np.uint64(0), np.uint64(X.shape[1]))
    return lambda X, i: range(X.indptr[i], X.indptr[i + 1])


@_compiles(_entry)
def _choose_entry(X: Any, i: Any, p: Any) -> Any:
    if isinstance(X, types.Array):
        return lambda X, i, p: (p, X[i, p])
    return lambda X, i, p: (X.indices[p], X.data[p])


@_compiles(primitives._transpose)
def _choose_transpose(X: Any) -> Any:
    return (lambda X: X.T) if isinstance(X, types.Array) else (lambda X: X)


@_compiles(primitives.row_dot)
def _choose_row_dot(X: Any, i: Any, w: Any) -> Any:
    def vector(X: Any, i: Any, w: Any) -> Any:
        total = w.dtype.type(0)
        for p in _span(X, i):
            j, x = _entry(X, i, p)
            total += x * w[j]
        return total

    def matrix(X: Any, i: Any, w: Any) -> Any:
        total = np.zeros(w.shape[1])
        for p in _span(X, i):
            j, x = _entry(X, i, p)
            for c in range(w.shape[1]):
                total[c] += x * w[j, c]
        return total

    return vector if w.ndim == 1 else matrix


@_compiles(primitives.add_row)
def _choose_add_row(X: Any, i: Any, scale: Any, w: Any) -> Any:
    def vector(X: Any, i: Any, scale: Any, w: Any) -> None:
        for p in _span(X, i):
            j, x = _entry(X, i, p)
            w[j] += scale * x

    def matrix(X: Any, i: Any, scale: Any, w: Any) -> None:
        for p in _span(X, i):
            j, x = _entry(X, i, p)
            for c in range(w.shape[1]):
                w[j, c] += scale[c] * x

    return vector if w.ndim == 1 else matrix


@_compiles(primitives.column_slope)
def _choose_column_slope(X: Any, j: Any, loss: Any, z: Any, y: Any) -> Any:
    def loop(X: Any, j: Any, loss: Any, z: Any, y: Any) -> Any:
        columns, total = primitives._transpose(X), 0.0
        for p in _span(columns, j):
            i, x = _entry(columns, j, p)
            total += x * loss.slope(z[i], y[i])
        return total

    return loop


@_compiles(primitives.add_scaled)
def _choose_add_scaled(scale: Any, v: Any, w: Any) -> Any:
    def loop(scale: Any, v: Any, w: Any) -> None:
        for j in range(w.size):
            w.flat[j] += scale * v.flat[j]

    return loop


@_compiles(primitives.decay)
def _choose_decay(scale: Any, lammy: Any, w: Any) -> Any:
    def vector(scale: Any, lammy: Any, w: Any) -> None:
        for j in range(len(w)):
            w[j] -= scale * lammy[j] * w[j]

    def matrix(scale: Any, lammy: Any, w: Any) -> None:
        for j in range(len(w)):
            for c in range(w.shape[1]):
                w[j, c] -= scale * lammy[j, 0] * w[j, c]

    return vector if w.ndim == 1 else matrix


@intrinsic
def _touch(context: Any, array: Any, byte: Any) -> Any:
    """Ask the processor to cache the line at a byte offset into an array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address = builder.gep(builder.bitcast(data, pointer), [args[1]])
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(hint, [address, word(0), word(3), word(1)])

    return types.void(array, types.int64), generate


@_compiles(primitives.prefetch_range)
def _choose_prefetch_range(array: Any, start: Any, stop: Any) -> Any:
    def loop(array: Any, start: Any, stop: Any) -> None:
        first, last = np.int64(start) * array.itemsize, np.int64(stop) * array.itemsize
        for byte in range(first, min(last + 63, first + 1024), 64):  # hardware follows a longer run
            _touch(array, byte)

    return loop if isinstance(array, types.Array) else lambda array, start, stop: None


@_compiles(primitives.prefetch)
def _choose_prefetch(X: Any, order: Any, t: Any) -> Any:
    def dense(X: Any, order: Any, t: Any) -> None:
        i = order[min(t + 4, len(order) - 1)]
        primitives.prefetch_range(X, i * X.shape[1], (i + 1) * X.shape[1])

    def compressed(X: Any, order: Any, t: Any) -> None:
        _touch(X.indptr, 8 * order[min(t + 6, len(order) - 1)])
        i = order[min(t + 2, len(order) - 1)]
        start, stop = X.indptr[i], X.indptr[i + 1]
        primitives.prefetch_range(X.data, start, stop)
        primitives.prefetch_range(X.indices, start, stop)

    return dense if isinstance(X, types.Array) else compressed


@intrinsic
def _float_from_bits(context: Any, bits: Any) -> Any:
    return types.float64(types.int64), lambda _, b, __, args: b.bitcast(args[0], ir.DoubleType())


_TAYLOR = tuple((1 / math.factorial(i), 1 / math.factorial(i + 1)) for i in range(12, -1, -2))


@register_jitable(**{**INLINED, "fastmath": {"contract"}})
def _exp(x: float) -> float:
    """exp(x) = 2^k exp(r) with |r| ≤ ½ log 2. Unlike a library call, this vectorises."""
    x = -700.0 if x < -700.0 else (700.0 if x > 700.0 else x)  # NaN passes through
    k = np.floor(x * 1.4426950408889634 + 0.5)
    r = x - k * 0.6931471803691238 - k * 1.9082149292705877e-10  # log 2, in two parts
    even = odd = 0.0  # two short chains of multiplications finish sooner than one long one
    for of_even, of_odd in _TAYLOR:
        even, odd = even * (r * r) + of_even, odd * (r * r) + of_odd
    series = even + odd * r
    return series * _float_from_bits((np.int64(k if k == k else 0.0) + 1023) << 52)


@overload_method(types.BaseNamedTuple, "slope", jit_options=INLINED, strict=False)
def _choose_slope(loss: Any, z: Any, y: Any) -> Any:
    def softmax(loss: Any, z: Any, y: Any) -> Any:
        slopes, top, total = np.empty(len(z)), z[0], 0.0
        for c in range(len(z)):
            top = max(top, z[c])
        for c in range(len(z)):
            slopes[c] = _exp(z[c] - top)
            total += slopes[c]
        for c in range(len(z)):
            slopes[c] = slopes[c] / total - (c == y)
        return slopes

    def each(loss: Any, z: Any, y: Any) -> Any:
        slopes = np.empty(len(z))
        for i in range(len(z)):
            slopes[i] = loss.slope(z[i], y[i])
        return slopes

    if isinstance(y, types.Array):
        return each
    if loss.instance_class is Squares:
        return lambda loss, z, y: z - y
    if loss.instance_class is Logistic:
        return lambda loss, z, y: -y / (1 + _exp(y * z))
    return softmax
