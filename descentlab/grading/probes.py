"""How each hole is called, and what is noted of its behaviour. This runs in the child.

A probe takes the function, its module and one case's inputs, and returns named arrays. Names
that start with _ serve the diagnosis and are not shown to the student.
"""

import copy
import traceback
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any, TypeAlias

import numpy as np

from descentcore.arrays import Array
from descentcore.losses import Logistic
from descentlab.grading.checks import FILES, Check

Function: TypeAlias = Callable[..., Any]
Named: TypeAlias = dict[str, Any]

MAX_ENTRIES = 10_000
SLOWDOWN = "time with the larger d over time with the smaller"
HINTS = {
    "EOFError": "Nobody is there to answer input().",
    "MemoryError": "It asked for more memory than the grader allows.",
    "ModuleNotFoundError": "Use only numpy, scipy, matplotlib and the starter's own files.",
    "SystemExit": "It tried to end the program.",
}


class Wrong(BaseException):
    """Behaviour that is wrong whatever the numbers. `except Exception` cannot swallow it."""


def observe(check: Check, module: Any, inputs: Named) -> Named:
    """What the module's function does on one case, as plain lists."""
    function = module
    for name in check.function.split("."):
        if not hasattr(function, name):
            raise Wrong(f"{check.file} has no {check.function}.")
        function = getattr(function, name)
    arrays = {k: np.array(v) if isinstance(v, list) else v for k, v in inputs.items()}
    probe = globals()["cost" if "updates" in inputs else check.probe]
    with np.errstate(all="ignore"):
        outputs = probe(function, module, **arrays)
    return {k: v if k == "error" else numbers(v).tolist() for k, v in outputs.items()}


def describe(error: BaseException) -> str:
    """An exception in one line, with the last place it passed in the student's files."""
    if isinstance(error, Wrong | NotImplementedError) and str(error):
        return str(error)
    kind = "MemoryError" if isinstance(error, MemoryError) else type(error).__name__
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in FILES]
    known = not frames or isinstance(error, SyntaxError)  # which names its own place
    place = "" if known else f" ({frames[-1].filename}, line {frames[-1].lineno})"
    return f"{kind}: {str(error)[:300]}{place}. {HINTS.get(kind, '')}".strip()


def numbers(value: Any) -> Array:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise Wrong(f"It returned {value!r:.80} where numbers were expected.")
    if array.size > MAX_ENTRIES:
        raise Wrong(f"It returned an array of shape {array.shape}, which is far too large.")
    return array


def pair(result: Any, names: str) -> Named:
    try:
        return dict(zip(names.split(", "), result, strict=True))
    except (TypeError, ValueError):
        raise Wrong(f"It returned {result!r:.80} where ({names}) was expected.") from None


def indices(values: Any) -> Array:
    if numbers(values).dtype.kind not in "iu":
        raise Wrong(f"An index must be an integer, but it returned {values!r:.80}.")
    return np.ravel(values)


def call(function: Function, module: Any, **inputs: Any) -> Named:
    """A function that returns its answer and must leave its arguments alone."""
    given = copy.deepcopy(inputs)
    result = function(*given.values())
    for name, value in inputs.items():
        if isinstance(value, np.ndarray) and not np.array_equal(value, given[name]):
            raise Wrong(f"It changed its argument {name}, which the caller still needs.")
    return {"result": result}


def rule(function: Function, module: Any, L: Array) -> Named:
    return pair(call(function, module, L=L)["result"], "p, steps")


def choice(function: Function, module: Any, g: Array) -> Named:
    return {"result": indices(call(function, module, g=g)["result"]).squeeze()}


def draws(
    function: Function, module: Any, p: Array, size: Any, rng: Any, _count: int, _seed: int = 0
) -> Named:
    """How often each index comes up, with one place more for an index past the end."""
    rng = np.random.default_rng(_seed) if rng == "a Generator" else rng
    if size is None:
        drawn = indices([function(p.copy()) for _ in range(_count)])
    else:
        drawn = indices(call(function, module, p=p, size=size, rng=rng)["result"])
    if len(drawn) != _count:
        raise Wrong(f"It returned {len(drawn):,} indices when asked for {_count:,}.")
    if drawn.min() < 0 or drawn.max() > len(p):
        raise Wrong(f"It drew indices from {drawn.min()} to {drawn.max()}.")
    return {"share of each index": np.bincount(drawn.astype(int), minlength=len(p) + 1) / _count}


def coordinates(
    function: Function, module: Any, X: Array, y: Array, w: Array, Xw: Array, **rest: Array
) -> Named:
    function(X, y, w, Xw, rest["order"], rest["steps"], Logistic(), rest["lammy"], np.zeros(len(w)))
    return {"w": w, "Xw": Xw}


def cost(function: Function, module: Any, n: int, d: Array, updates: int) -> Named:
    """How much slower the same updates become when X gains columns that they never visit."""
    rng = np.random.default_rng(0)
    X, y = rng.random((d[1], n)).T, rng.choice([-1.0, 1.0], n)

    def seconds(width: int, count: int) -> float:
        w, Xw, ones, order = np.zeros(width), np.zeros(n), np.ones(width), np.arange(count) % d[0]
        arguments = X[:, :width], y, w, Xw, order, ones / n, Logistic(), ones, 0 * ones
        started = perf_counter()
        function(*arguments)
        return perf_counter() - started

    # A busy machine only ever adds time, so the least of several runs is the true cost.
    best = np.full(3, np.inf)
    for run in range(5):
        times = seconds(d[0], updates), seconds(d[1], 1), seconds(d[1], updates)
        narrow, setting_up, wide = best = np.minimum(best, times)
        slowdown = (wide - 2 * setting_up) / narrow  # work done once a pass is fair
        if run and slowdown < 3:
            break
    return {SLOWDOWN: max(1, round(slowdown))}


def objective(function: Function, module: Any, lammy: float, **inputs: Array) -> Named:
    model = module.softmaxClassifierL2(lammy=lammy, bias=False)
    f, g = pair(call(partial(function, model), module, **inputs)["result"], "f, g").values()
    return {"f": np.squeeze(f), "g": _shaped(g, inputs["w"].shape)}


def labels(function: Function, module: Any, d: int, k: int) -> Named:
    return {"groups": renumber(_shaped(function(module.softmaxClassifierGL1(), d, k), (d, k)))}


def renumber(groups: Any) -> Array:
    """Labels of any kind as 0, 1, ... in the order in which they first appear."""
    if np.ndim(groups) == 0:
        raise Wrong(f"It returned {groups!r:.80} where an array of labels was expected.")
    _, first, index = np.unique(groups, return_index=True, return_inverse=True)
    return first.argsort().argsort()[index].reshape(np.shape(groups))


def _shaped(values: Any, shape: tuple[int, ...]) -> Any:
    """A flat array does as well as a matrix."""
    return np.reshape(values, shape) if np.shape(values) == (np.prod(shape),) else values


def solver(function: Function, module: Any, funObj: str, H: Array, b: Array, **rest: Any) -> Named:
    """Where a proximal solver ends, and the first points that it tries on the way."""
    trials: list[Array] = []

    def smooth(w: Array, H: Array, b: Array) -> tuple[float, Array]:
        away = np.ravel(w) - b.ravel()
        return float(away @ H @ away) / 2, (H @ away).reshape(np.shape(w))

    def watched(w: Array, H: Array, b: Array) -> tuple[float, Array]:
        if len(trials) > 3 * rest["maxEvals"]:
            raise Wrong("It went on calling funObj long after maxEvals calls.")
        f, g = smooth(w, H, b)
        trials.append(np.array(w, dtype=float).ravel())
        return f, g

    try:
        w, F = pair(function(watched, *rest.values(), H, b), "w, F").values()
        w = numbers(_shaped(w, b.shape))
        end = {"w": w, "F": np.squeeze(F), "_f": smooth(w, H, b)[0] if w.shape == b.shape else 0}
    except (Exception, Wrong) as error:
        end = {"error": describe(error)}
    return {**end, "_trials": trials[:60]}


def sgd(function: Function, module: Any, X: Array, y: Array, w: Array, **rest: Array) -> Named:
    function(X, y, w, rest["order"], rest["steps"], Logistic(), rest["lammy"])
    return {"w": w}


def averaging(function: Function, module: Any, average: Array, w: Array, t: int) -> Named:
    function(average, w, t)
    return {"average": average, "w": w}


def adagrad(function: Function, module: Any, X: Array, y: Array, w: Array, **rest: Any) -> Named:
    squares = np.zeros_like(w)
    for order in rest["orders"]:
        function(X, y, w, squares, order, rest["alpha"], rest["delta"], Logistic(), rest["lammy"])
    return {"w": w}


def sag(function: Function, module: Any, X: Array, y: Array, w: Array, **rest: Any) -> Named:
    memory = module.sag_memory(X, w)
    for order in rest["orders"]:
        function(X, y, w, memory, order, rest["alpha"], Logistic(), rest["lammy"])
    return {"w": w}
