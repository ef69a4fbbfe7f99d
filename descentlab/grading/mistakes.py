"""The known mistakes: what each one returns, in its usual phrasings, and what to tell a student.

Each function takes a case's inputs and yields (id, outputs). The ids are stable.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from numpy.linalg import norm

from descentcore.arrays import Array
from descentcore.losses import Logistic, Softmax
from descentlab.grading.probes import renumber

Outputs: TypeAlias = Iterator[tuple[str, Any]]

RIGHT = "right"  # not a mistake: another answer that earns full marks
ADVICE = {
    "recomputes-Xw": "an update costs O(nd), so it recomputes Xw or the whole gradient;"
    " it must read column j only.",
    "cache-not-updated": "Xw does not follow w; after each update, change it in place.",
    "cache-wrong-sign": "Xw moves the wrong way; it must move by the change in w_j, new less old.",
    "step-full-lipschitz": "you use L_f, the whole gradient's constant; a coordinate has its own.",
    "lipschitz-no-lambda": "λ is missing from L; the penalty adds curvature too.",
    "step-lc": "your step is 1/L_c for every coordinate; it must be 1/L_j.",
    "sample-one-based": "your indices start at 1; Python's start at 0.",
    "sample-ignores-p": "every index is as likely as any other; j must have probability p[j].",
    "wrong-probabilities": "these are the other rule's probabilities.",
    "norm-not-squared": "the penalty uses ‖W‖; it must use ‖W‖².",
    "spectral-norm": "for a matrix, norm(W, 2) is the largest singular value; sum the squares.",
    "half-missing": "your penalty is λ‖W‖²; it must be (λ/2)‖W‖².",
    "penalty-not-in-gradient": "the penalty is missing from the gradient.",
    "penalty-not-in-objective": "the penalty is missing from the objective that you return.",
    "threshold-no-alpha": "your threshold is λ; it must be α·λ.",
    "threshold-no-lambda": "your threshold is α; it must be α·λ.",
    "sign-lost": "negative entries lose their sign; shrink the size and keep the sign.",
    "zero-group": "a zero gives 0/0; it must stay zero.",
    "elementwise-threshold": "each entry is thresholded alone; a group must shrink as one.",
    "groups-are-columns": "your groups are columns of W; a feature is a row.",
    "labels-ignored": "you take the rows of w as groups; use the labels in `groups`.",
    "l1-objective": "you report f + λ‖w‖₁; the group penalty is λ Σ_g ‖w_g‖.",
    "penalty-twice": "the penalty is counted twice; it enters the step through the threshold"
    " alone, and F once.",
    "lambda-not-over-n": "you use λ; one example's share of the penalty is λ/n.",
    "average-fed-back": "the average is written into w; report it, but leave the iterate alone.",
    "average-not-normalised": "the weights of the iterates do not sum to 1; each must be 1/t.",
    "delta-outside-root": "δ is outside the square root; it must be √(δ + squares).",
    "no-accumulation": "the squared gradients are not added up in `squares`, step after step.",
    "squares-lag": "the current gradient must join `squares` before the step is taken.",
    "sag-columns": "your L comes from the longest column; an example is a row.",
    "sag-memory-cleared": "the memory does not last from one pass to the next; change it in place"
    " and never clear it.",
    "sag-divides-by-seen": "you divide by the examples seen so far; divide by n from the start.",
    "largest-signed": "you take the largest g_j; it must be the largest |g_j|.",
    "last-on-tie": "on a tie you take the last j; it must be the first.",
    "wrong-dual-norm": "the wrong dual norm: gᵀp must be -‖g‖₂² for norm 2, -‖g‖∞² for norm 1"
    " and -‖g‖₁² for norm ∞.",
    "sign-of-zero": "you treat sign(0) as ±1; it must be 0.",
    "not-in-place": "nothing changed; update the arrays in place (w -= ..., not w = w - ...).",
}
slope = Logistic().slope


def coordinate_lipschitz(X: Array, lammy: Any) -> Outputs:
    yield "lipschitz-no-lambda", (X**2).sum(axis=0) / 4
    yield "step-full-lipschitz", np.full(X.shape[1], norm(X, 2) ** 2 / 4) + lammy


def coordinate_pass(X: Array, y: Array, w: Array, Xw: Array, **case: Array) -> Outputs:
    def run(sign: int = 1, steps: Array = case["steps"], lammy: Any = case["lammy"]) -> Any:
        v, z = w.copy(), Xw.copy()
        for j in case["order"]:
            change = -steps[j] * (X[:, j] @ slope(z, y) + lammy[j] * v[j])
            v[j] += change
            z += sign * change * X[:, j]
        return {"w": v, "Xw": z}

    yield "cache-not-updated", run(sign=0)
    yield "cache-not-updated", {**run(), "Xw": Xw}
    yield "cache-wrong-sign", run(sign=-1)
    yield "step-full-lipschitz", run(steps=1 / (norm(X, 2) ** 2 / 4 + case["lammy"]))
    yield "penalty-not-in-gradient", run(lammy=0 * w)
    yield "not-in-place", {"w": w, "Xw": Xw}


def sampleDiscrete(p: Array, **_: Any) -> Outputs:
    yield "sample-one-based", np.append(0, p)
    yield "sample-ignores-p", np.append(np.full(len(p), 1 / len(p)), 0)


def lipschitz_rule(L: Array) -> Outputs:
    yield "step-lc", {"p": L / L.sum(), "steps": np.full(len(L), 1 / L.max())}
    yield "wrong-probabilities", {"p": np.full(len(L), 1 / len(L)), "steps": 1 / L}


def uniform_rule(L: Array) -> Outputs:
    yield "step-lc", {"p": np.full(len(L), 1 / len(L)), "steps": np.full(len(L), 1 / L.max())}
    yield "wrong-probabilities", {"p": L / L.sum(), "steps": 1 / L}


def greedy_choice(g: Array) -> Outputs:
    yield "largest-signed", g.argmax()
    yield "last-on-tie", len(g) - 1 - np.abs(g)[::-1].argmax()


def funObj(w: Array, X: Array, y: Array, lammy: float) -> Outputs:
    f, slopes = Softmax(w.shape[1]).evaluate(X @ w, y)
    yield from (("norm-not-squared", {"f": f + lammy * c * norm(w)}) for c in (0.5, 1))
    yield "spectral-norm", {"f": f + lammy / 2 * norm(w, 2) ** 2}
    yield "half-missing", {"f": f + lammy * norm(w) ** 2}
    yield "penalty-not-in-gradient", {"f": f + lammy / 2 * norm(w) ** 2, "g": X.T @ slopes}
    yield "penalty-not-in-objective", {"f": f}


def softThreshold(w: Array, threshold: float) -> Outputs:
    size = np.maximum(0, np.abs(w) - threshold)
    yield "sign-lost", size
    yield "sign-lost", np.maximum(0, w - threshold)
    yield "zero-group", w / np.abs(w) * size


def groupSoftThreshold(w: Array, threshold: float, groups: Array) -> Outputs:
    def shrink(labels: Array) -> Array:
        sizes = np.sqrt(np.equal.outer(labels.ravel(), labels.ravel()) @ w.ravel() ** 2)
        return w * (np.maximum(0, sizes - threshold) / sizes).reshape(w.shape)

    yield "zero-group", shrink(groups)
    if np.isnan(shrink(groups)).any():
        yield "zero-group", {"error": "ZeroDivisionError"}
    yield "sign-lost", np.nan_to_num(np.abs(shrink(groups)))
    yield "elementwise-threshold", np.sign(w) * np.maximum(0, np.abs(w) - threshold)
    rows, columns = np.indices(w.shape)[0], np.indices(w.shape)[1]
    for tidy in (np.nan_to_num, np.asarray):
        yield "groups-are-columns", tidy(shrink(columns))
    yield "labels-ignored", np.nan_to_num(shrink(rows))


def groups(d: int, k: int) -> Outputs:
    yield "groups-are-columns", np.indices((d, k))[1]
    yield "groups-are-columns", renumber(np.repeat(np.arange(k), d).reshape(d, k))
    yield "elementwise-threshold", np.arange(d * k).reshape(d, k)


def rays(w: Array, g: Array, lammy: float, u: Array) -> Outputs:
    """A first trial point is start + α·direction, if w is far from zero and ∇r(w) = u there."""
    yield RIGHT, (w, -g - lammy * u)
    yield "threshold-no-alpha", (w - lammy * u, -g)
    yield "threshold-no-lambda", (w, -g - u)
    yield "penalty-twice", (w, -g - 2 * lammy * u)
    yield "sign-lost", (np.abs(w), (-g - lammy * u) * np.sign(w))
    if w.ndim == 2:
        yield "elementwise-threshold", (w, -g - lammy * np.sign(w))
        yield "groups-are-columns", (w, -g - lammy * w / norm(w, axis=0))


def charges(w: Array, lammy: float, u: Array) -> Outputs:
    """The reported F is f(w) + vᵀw, for w as in `rays`. These are the wrong v."""
    yield "penalty-twice", 2 * lammy * u
    yield "penalty-not-in-objective", 0 * u
    if w.ndim == 2:
        yield "l1-objective", lammy * np.sign(w)
        yield "groups-are-columns", lammy * w / norm(w, axis=0)


def sgd_pass(X: Array, y: Array, w: Array, order: Array, steps: Array, lammy: Array) -> Outputs:
    for name, share in ("lambda-not-over-n", lammy), ("penalty-not-in-gradient", 0):
        v = w
        for i, step in zip(order, steps, strict=True):
            v = v - step * (slope(X[i] @ v, y[i]) * X[i] + share * v)
        yield name, v
    yield "not-in-place", w


def update_average(average: Array, w: Array, t: int) -> Outputs:
    mean = average + (w - average) / t
    yield from (("average-fed-back", {"w": fed}) for fed in (mean, average))
    for old, new in product((1, t - 1, 1 / t, 1 - 1 / t), (1, 1 / t)):
        yield "average-not-normalised", {"average": old * average + new * w, "w": w}
    yield "not-in-place", {"average": average, "w": w}


def adagrad_pass(X: Array, y: Array, w: Array, lammy: Array, **case: Any) -> Outputs:
    n, delta = len(y), case["delta"]

    def run(scale: Any = None, share: Any = lammy / n, keep: int = 1) -> Array:
        v, past = w, 0 * w
        for order in case["orders"]:
            past = keep * past
            for i in order:
                g = slope(X[i] @ v, y[i]) * X[i] + share * v
                root = scale(past, g**2) if scale else np.sqrt(delta + past + g**2)
                v, past = v - case["alpha"] * g / root, past + g**2
        return v

    yield "delta-outside-root", run(lambda past, now: delta + np.sqrt(past + now))
    yield "delta-outside-root", run(lambda past, now: np.sqrt(delta) + np.sqrt(past + now))
    yield "no-accumulation", run(lambda past, now: np.sqrt(delta + now))
    yield "no-accumulation", run(lambda past, now: np.sqrt(delta))
    yield "no-accumulation", run(keep=0)
    yield "squares-lag", run(lambda past, now: np.sqrt(delta + past))
    yield "lambda-not-over-n", run(share=lammy)
    yield "penalty-not-in-gradient", run(share=0)
    yield "not-in-place", w


def sag_pass(X: Array, y: Array, w: Array, orders: Array, alpha: float, lammy: Array) -> Outputs:
    n = len(y)

    def run(form: str, share: Any = lammy / n, keep: Any = (1, 1), seen: Any = None) -> Array:
        v, memory, total = w, 0 * X, 0 * w
        for order in orders:
            memory, total = keep[0] * memory, keep[1] * total
            for t, i in enumerate(order):
                g = slope(X[i] @ v, y[i]) * X[i] + (form == "remembered") * share * v
                total, memory[i] = total + g - memory[i], g
                m = seen(t, memory) if seen else n
                outside = {"outside": share, "summed": share * n / m}.get(form, 0)
                v = v - alpha * (total / m + outside * v)
                v = v / (1 + alpha * share) if form == "implicit" else v
        return v

    for form in "outside", "remembered", "implicit":
        yield RIGHT, run(form)
        yield "lambda-not-over-n", run(form, share=lammy)
        for keep in (0, 0), (0, 1), (1, 0):
            yield "sag-memory-cleared", run(form, keep=keep)
    counts = (lambda t, memory: t + 1), (lambda t, memory: memory.any(axis=1).sum())
    for form, seen in product(("outside", "remembered", "summed"), counts):
        yield "sag-divides-by-seen", run(form, seen=seen)
    yield "penalty-not-in-gradient", run("outside", share=0)
    yield "not-in-place", w


def sag_step_size(X: Array, lammy: float) -> Outputs:
    rows, columns = ((X**2).sum(axis=axis).max() / 4 for axis in (1, 0))
    for count in X.shape:
        yield "sag-columns", 1 / (columns + lammy / count)
    yield "lambda-not-over-n", 1 / (rows + lammy)
    yield "lipschitz-no-lambda", 1 / rows


def steepestDirection(g: Array, **case: float) -> Outputs:
    size, e = np.abs(g), np.eye(len(g))
    # For each norm, the steepest direction of length 1 and the dual norm that scales it.
    unit = {2: -g / norm(g), 1: -np.sign(g) * e[size.argmax()], np.inf: -np.sign(g)}
    dual = {2: norm(g), 1: size.max(), np.inf: size.sum()}
    own = case["norm"]
    for other in unit:
        yield "wrong-dual-norm", unit[other] * dual[other]
        yield "wrong-dual-norm", unit[own] * dual[other]
    yield "wrong-dual-norm", unit[own]
    if own == 1:
        yield from ((name, -g * e[j]) for name, j in greedy_choice(g))
    if own == np.inf:
        for zero in 1, -1:
            yield "sign-of-zero", -size.sum() * np.where(g == 0, zero, np.sign(g))
