"""How the grader calls those holes of section 2.2 for which one plain call will not do."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.linalg import norm

from descentcore.arrays import Array
from descentcore.losses import Softmax
from descentcore.penalties import GroupNorm
from descentlab.grading.probe import Wrong, split
from descentlab.grading.values import Function, Named

OVERRUN = 3  # times maxEvals: enough for a solver that counts its iterations and not its calls
FIT = 1e-3  # the share of a step that may be left unexplained, when it is taken apart
ROUNDING = 1e-9  # an α this far below the threshold is none
APART = 0.3  # a first step of 1 and a short second one can pass for one step this near to 1
EARLY = 50  # trial points that are looked at again
GLANCE = 64  # calls between looks for the optimum: a quick solver ends by itself before the first
PROGRESS = 1e-6  # the least fall in F, as a share of it, that counts
IMPROVING = "still improving"
CONSISTENCY = "F minus the objective at w"


class _Stopped(BaseException):
    """Ends a solver's run, with the probe's outputs. `except Exception` cannot swallow it."""


def objective(function: Function, module: Any, w: Array, X: Array, y: Array, lammy: float) -> Named:
    model = module.softmaxClassifierL2(lammy=lammy, bias=False)
    f, g = split(function(model, w, X, y), "f, g").values()
    return {"f": shaped(f, ()), "g": shaped(g, w.shape)}


def labels(function: Function, module: Any, d: int, k: int) -> Named:
    groups = function(module.softmaxClassifierGL1(), d, k)
    return {"result": renumber(groups) if np.ndim(groups) else groups}


def renumber(groups: Any) -> Array:
    """Labels of any kind as 0, 1, ... in the order in which they first appear."""
    _, first, index = np.unique(groups, return_index=True, return_inverse=True)
    return first.argsort().argsort()[index].reshape(np.shape(groups))


def shaped(values: Any, shape: tuple[int, ...]) -> Any:
    """A flat array does as well as a matrix, and an array of one number as well as that number."""
    is_flat = np.ndim(values) == 1 or not shape
    return np.reshape(values, shape) if is_flat and np.size(values) == np.prod(shape) else values


def quadratic(w: Array, H: Array, b: Array) -> tuple[float, Array]:
    """½ (w - b)ᵀ H (w - b), with w read as one long vector, and its gradient."""
    away = np.ravel(w) - b.ravel()
    g = H @ away
    return float(away @ g) / 2, g.reshape(np.shape(w))


def planted(w: Array, d: int, k: int, seed: int) -> tuple[float, Array]:
    """The softmax loss on data like the question's, and its gradient."""
    X, y = _planted_data(d, k, seed)
    f, slopes = Softmax(k).evaluate(X @ np.reshape(w, (d, k)), y)
    return f, (X.T @ slopes).reshape(np.shape(w))


@cache
def _planted_data(d: int, k: int, seed: int, n: int = 500) -> tuple[Array, Array]:
    rng = np.random.RandomState(seed)  # whose numbers are the same in every version of numpy
    X = rng.standard_normal((n, d))
    scores = X[:, :3] @ rng.uniform(-1, 1, (3, k))
    return X, (scores + rng.gumbel(size=(n, k))).argmax(axis=1)


class Run:
    """One call of a proximal solver, with the points at which it called funObj."""

    def __init__(self, funObj: Function, _table: Array, _lines: Any = None, **inputs: Any) -> None:
        self.funObj, self.inputs, self.table, self.lines = funObj, inputs, _table, _lines
        self.start, self.lammy = inputs["w"].copy(), inputs["lammy"]
        self.args = list(inputs.values())[list(inputs).index("maxEvals") + 1 :]
        self.entries = np.arange(self.start.size).reshape(self.start.shape)
        self.groups = inputs.get("groups", self.entries).copy()
        self.penalty = GroupNorm(self.lammy, self.groups)
        self.trials: list[Array] = []

    def watched(self, w: Array, *args: Any) -> tuple[float, Array]:
        if len(self.trials) >= OVERRUN * (budget := self.inputs["maxEvals"]):
            raise Wrong(
                "over-budget",
                f"it was still calling funObj after {len(self.trials):,} calls, though maxEvals is"
                f" {budget:,}. Every call counts, in a line search too.",
            )
        if len(args) != len(self.args):
            raise Wrong("lost-args", "it must call funObj(w, *args), with *args passed on.")
        result = self.funObj(w, *args)
        self.trials.append(np.array(w, dtype=float).reshape(self.start.shape))
        return result

    def solve(self, function: Function, module: Any, funObj: Any = None) -> tuple[Any, Any]:
        with standing_in(module, self.table, self.lines, self.groups):
            w, F = split(function(funObj or self.watched, *self.inputs.values()), "w, F").values()
        return w, shaped(F, ())

    def ending(self, w: Any, F: Any) -> Named:
        is_point = np.shape(w) == self.start.shape and np.asarray(w).dtype.kind == "f"
        return {"w": w, "F": F, "_clue": is_point and self.shortfall(np.asarray(w), F)}

    def objective(self, w: Array) -> float:
        return self.funObj(w, *self.args)[0] + self.penalty.value(w)

    def is_optimal(self, w: Array) -> bool:
        g = self.funObj(w, *self.args)[1]
        return bool(norm(g + self.penalty.subgradient(w, g)) < FIT * self.lammy)

    def shortfall(self, end: Array, F: Any) -> str | None:
        """How it came to end away from the optimum, if it did."""
        calls = len(self.trials)
        w = next((point for point in [end, *self.trials[::-1]] if np.isfinite(point).all()), end)
        if self.is_optimal(w):
            return None
        if not self.objective(w) <= self.objective(self.start):
            return (
                "rises: the objective ends above where it began: its steps are too long, or wrong."
            )
        if np.array_equal(w, self.start):
            return "stays: it returns the w that it was given."
        is_number = np.ndim(F) == 0 and np.asarray(F).dtype.kind == "f"
        if is_number and abs(F - self.objective(end)) > FIT * abs(F):
            return "wrong-objective: the F that it returns is not f plus the penalty, at its w."
        if min(map(self.objective, [w, *self.trials[:EARLY]])) < (1 - FIT) * self.objective(w):
            return (
                "discards: it returns a w that is worse, penalty included, than one it had tried."
            )
        if calls < self.inputs["maxEvals"] / 2:
            return f"stops-early: it stops after {calls:,} calls of funObj, short of the optimum."
        return f"never-arrives: {calls:,} calls of funObj do not bring it to the optimum."


def solver(function: Function, module: Any, **inputs: Any) -> Named:
    """Where a solver ends."""
    run = Run(**inputs)
    return run.ending(*run.solve(function, module))


def until_optimal(function: Function, module: Any, _patience: int = 0, **inputs: Any) -> Named:
    """As `solver`, but it is stopped at the optimum, where rounding can keep it going.

    With `_patience`, it is also stopped once it does better than in its first so many calls.
    """
    run, to_beat = Run(**inputs), None

    def funObj(w: Array, *args: Any) -> tuple[float, Array]:
        nonlocal to_beat
        result = run.watched(w, *args)
        w, calls = run.trials[-1], len(run.trials)
        if calls % GLANCE == 0 and run.is_optimal(w):
            raise _Stopped({"w": w, "F": run.objective(w)})
        if calls == _patience:
            to_beat = (1 - PROGRESS) * min(map(run.objective, run.trials))
        elif to_beat is not None and run.objective(w) < to_beat:
            raise _Stopped({IMPROVING: True})
        return result

    try:
        return run.ending(*run.solve(function, module, funObj))
    except _Stopped as stopped:
        return stopped.args[0]


def cut_short(function: Function, module: Any, **inputs: Any) -> Named:
    """What a solver does when maxEvals is too few to reach the optimum."""
    run = Run(**inputs)
    w, F = run.solve(function, module)
    if run.trials and norm(run.trials[0] - run.start) > norm(run.start) / 2:
        raise Wrong("ignores-input", "it does not start from the w that it is given.")
    clue = "stale-objective: when maxEvals runs out, the F that it returns is not that of its w."
    return {CONSISTENCY: F - run.objective(np.asarray(w)), "_clue": clue}


def first_steps(function: Function, module: Any, **inputs: Any) -> Named:
    """Measures the threshold and the penalty in F, whatever the line search.

    w starts so far from zero that a penalty is linear. So a trial point is w - α g - t u, where u
    is the gradient of the penalty that the solver shrinks by, and t is its threshold.
    """
    run, found = Run(**inputs), {}
    w, columns = run.start, np.indices(run.start.shape)[-1]
    kinds = {"own": run.groups, "entries": run.entries, "columns": columns, "whole": 0 * columns}
    with suppress(Exception, Wrong):
        end, F = run.solve(function, module)
        charged = F - run.funObj(end, *run.args)[0]
        # Where it has blown up, rounding hides the penalty.
        for kind, groups in kinds.items() if norm(end) < 2 * norm(w) else ():
            share = charged / GroupNorm(run.lammy, groups).value(end)
            found[f"F's penalty over that of {kind}"] = round(share, 4)
    trials = [trial for trial in run.trials if (trial != w).any()]
    found["signs are lost"] = bool(trials) and trials[0].min() >= 0 and trials[0].any()
    g = run.funObj(w, *run.args)[1]
    for trial in filter(np.all, trials):  # the penalty is not linear as far as zero
        for kind, groups in kinds.items():
            basis = np.reshape([g, GroupNorm(1, groups).subgradient(w, g)], (2, -1)).T
            step = np.nan_to_num(w - trial).ravel()
            alpha, t = parts = np.linalg.lstsq(basis, step, rcond=None)[0]
            # With α near ±1, α·λ cannot be told from λ.
            if norm(basis @ parts - step) < FIT * norm(step) and abs(abs(alpha) - 1) > APART:
                return found | _of_a_step(kind, alpha, t, run.lammy)
    return found


def _of_a_step(kind: str, alpha: float, t: float, lammy: float) -> Named:
    if abs(alpha) < ROUNDING * abs(t) / lammy:
        return {"_clue": "no-gradient-step: your trial points take no step along the gradient."}
    ratio = round(t / alpha / lammy, 2)
    found: Named = {
        f"shrinks {kind}": True,
        "threshold over λ": round(t / lammy, 3),
        "threshold over α": round(t / alpha, 2),
        "threshold over α·λ": ratio,
    }
    if alpha < 0:
        found["_clue"] = "uphill: your step goes along the gradient, and not against it."
    elif ratio == 0:
        found["_clue"] = "no-threshold: your trial points are plain gradient steps, not shrunk."
    elif kind == "whole":
        found["_clue"] = "one-group: you shrink all of w as one group."
    elif ratio != 1:
        found["_clue"] = f"factor: at an early trial point, the threshold is {ratio:g} times α·λ."
    return found


@contextmanager
def standing_in(module: Any, table: Array, lines: Any, groups: Array) -> Iterator[None]:
    """Stand-ins for the two thresholds, so that a mistake in one fails no hole that calls it.

    They hold no formula. They read answers off a recorded table, along the `lines` that the case's
    groups stay on, and pass any other call on to the student's own function.
    """

    def look_up(w: Any, threshold: Any) -> Array:
        if np.less(threshold, 0).any():
            raise ValueError("not recorded")
        ratio = np.divide(w, threshold)
        found = threshold * np.interp(ratio, *table)
        return np.where(np.abs(ratio) < table[0, -1], found, w)[()]

    def look_up_along(w: Any, threshold: float, given: Any) -> Array:
        flat = np.ravel(w)
        along = lines @ flat
        same = np.array_equal(given, groups)
        same = same or np.array_equal(renumber(np.ravel(given)), renumber(groups.ravel()))
        if not same or not np.abs(along @ lines - flat).max() <= 1e-6 * np.abs(flat).max():
            raise ValueError("not recorded")
        return (look_up(along, threshold) @ lines).reshape(np.shape(w))

    def call(name: str, stand_in: Function, names: list[str], *args: Any, **named: Any) -> Any:
        if set(named) == set(names[len(args) :]):
            with suppress(TypeError, ValueError):
                return stand_in(*args, *(named[key] for key in names[len(args) :]))
        return own[name](*args, **named)

    stand_ins: Named = {"softThreshold": (look_up, ["w", "threshold"])}
    if lines is not None:
        stand_ins["groupSoftThreshold"] = look_up_along, ["w", "threshold", "groups"]
    own: Named = {name: getattr(module, name, None) for name in stand_ins}
    vars(module).update({name: partial(call, name, *parts) for name, parts in stand_ins.items()})
    try:
        yield
    finally:
        vars(module).update(own)


def group_threshold(function: Function, module: Any, _table: Array, **inputs: Any) -> Named:
    with standing_in(module, _table, None, inputs["groups"]):
        return {"result": function(*inputs.values())}
