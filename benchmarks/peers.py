"""Race default fits against the fastest peer, to a relative error of 1e-6.

    python benchmarks/peers.py [WORDS...]

With words, only the workloads whose names hold one. Without, it also redraws figs/speed.png.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from time import perf_counter, sleep
from typing import Any

import celer
import numpy as np
import skglm
from cyanure.estimators import Classifier
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.linear_model import Lasso, LogisticRegression
from threadpoolctl import threadpool_limits
from timing import ROOT, best_of, print_table
from workloads import HEADLINE, OTHERS, Workload

from tests.hard_problems import fit_quietly, kinds, loss_and_slopes, penalty_value

TARGET = 1e-6
BLANK = {"color": "white", "pad": 0}  # behind a label that meets the goal line
TOLERANCES = 10 ** np.arange(-1, -12, -0.5)
Peer = Callable[[float, int], Any]  # (tolerance, threads) -> an estimator


def peers(model: Any, X: Any) -> Iterator[tuple[str, Peer]]:
    """Every peer that solves the model's very problem, the likely winners first."""
    (loss, penalty), (n, d), lammy = kinds(model), X.shape, model.lammy
    bias = {"fit_intercept": model.bias}

    def scikit(solver: str, **more: Any) -> tuple[str, Peer]:
        more |= {"C": 1 / lammy, "solver": solver, "max_iter": 3000, "random_state": 0, **bias}
        name = f"scikit-learn {solver}{' (dual)' * more.get('dual', False)}"
        return name, lambda tol, _: LogisticRegression(tol=tol, **more)

    if loss == "squares":
        alpha = lammy / n
        yield "celer", lambda tol, _: celer.Lasso(alpha, tol=tol, **bias)
        yield "skglm", lambda tol, _: skglm.Lasso(alpha, tol=tol, **bias)
        more = {"precompute": n > d, "max_iter": 100_000, **bias}
        yield "scikit-learn", lambda tol, _: Lasso(alpha, tol=tol, **more)
        if n > d and not model.bias:
            yield "skglm Gram", lambda tol, _: GramLasso(alpha, tol)
        return
    # liblinear penalises the bias; a large constant column makes that negligible.
    scaling = {"intercept_scaling": 1000} if model.bias else {}
    if penalty == "L2":
        if loss == "logistic" and sparse.issparse(X) and not model.bias:
            yield scikit("liblinear", dual=True)
        if d < 200:
            yield scikit("newton-cholesky")
        yield from (scikit("newton-cg"), scikit("lbfgs"))
        if loss == "logistic":
            yield scikit("liblinear", **scaling)
        if sparse.issparse(X):
            yield scikit("sag")
    elif loss == "logistic":
        yield scikit("liblinear", l1_ratio=1, **scaling)
        yield "skglm", lambda tol, _: skglm.SparseLogisticRegression(lammy / n, tol=tol, **bias)
        if not model.bias:
            yield "celer", lambda tol, _: celer.LogisticRegression(C=1 / lammy, tol=tol)
    more = {
        "loss": "logistic" if loss == "logistic" else "multiclass-logistic",
        "penalty": {"L2": "l2", "L1": "l1", "GL1": "l1l2"}[penalty],
        "lambda_1": lammy / n,
        "verbose": False,
        **bias,
    }
    yield "cyanure", lambda tol, threads: Classifier(tol=tol, n_threads=threads, **more)


class GramLasso:
    """skglm's Gram solver, which has no estimator of its own."""

    def __init__(self, alpha: float, tol: float) -> None:
        self.solver = skglm.solvers.GramCD(tol=tol, max_iter=10_000, fit_intercept=False)
        self.penalty = skglm.penalties.L1(alpha)

    def fit(self, X: Any, y: Any) -> "GramLasso":
        self.coef_ = self.solver.solve(X, y, None, self.penalty)[0]
        return self


def objective(model: Any, X: Any, y: Any, w: Any, b: Any) -> float:
    """One judge for everyone."""
    loss, penalty = kinds(model)
    W = w if len(w) == X.shape[1] else w.T
    W = W.reshape(X.shape[1], -1)
    value = loss_and_slopes(loss, X @ W + np.ravel(b), y)[0]
    return float(value + model.lammy * penalty_value(penalty, W))


def timed(run: Callable[[], object]) -> float:
    sleep(0.3)  # the last contestant's threads spin for a while
    return best_of(run)


def time_peer(peer: Peer, X: Any, y: Any, reached: Callable[..., bool], beaten: float) -> float:
    """Its time at the loosest tolerance that reaches the target, on one thread or on all."""

    def fit(tol: float, threads: int) -> Any:
        return peer(tol, threads).fit(X, y)

    fit(TOLERANCES[0], -1)  # warm
    for tol in TOLERANCES:
        started = perf_counter()
        with threadpool_limits(1):
            fitted = fit(tol, 1)
        if perf_counter() - started > 2.5 * beaten:
            break
        if reached(fitted.coef_, fitted.intercept_ if getattr(fitted, "fit_intercept", 0) else 0):
            with threadpool_limits(1):
                alone = timed(partial(fit, tol, 1))
            return min(alone, timed(partial(fit, tol, -1)))
    return np.inf


def race(workload: Workload) -> tuple[float, str, float]:
    """Our time, and the fastest peer with its time."""
    model, X, y = workload.pose()
    best = fit_quietly(model, X, y, tol=1e-10)
    optimum = objective(model, X, y, best.w, best.b)

    def reached(w: Any, b: Any) -> bool:
        error = objective(model, X, y, w, b) / optimum - 1
        assert error > -1e-9, "a peer beat the certified optimum"
        return error <= TARGET

    ours = timed(lambda: model.fit(X, y))
    assert model.result.converged and reached(model.w, model.b)
    seconds, winner = 60.0, "none within 60 s"
    for name, peer in peers(model, X):
        seconds, winner = min((seconds, winner), (time_peer(peer, X, y, reached, seconds), name))
    return ours, winner, seconds


def draw(ratios: dict[str, float]) -> None:
    figure = Figure(figsize=(8, 0.36 * len(ratios) + 1), layout="constrained")
    axes = figure.subplots()
    colours = ["#0072B2" if name in HEADLINE else "#9ECAE1" for name in ratios]
    bars = axes.barh(list(ratios), np.array([*ratios.values()]) - 1, left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:.1f}x" for ratio in ratios.values()], padding=3, bbox=BLANK)
    axes.set(xscale="log", xlim=(0.3, 2 * max(ratios.values())))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.axvline(2, color="black", linestyle="--", linewidth=1, zorder=0)
    axes.set_xlabel("fastest peer's time / ours (dashed: the goal of 2x)")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(ROOT / "figs" / "speed.png", dpi=110)


def main(words: list[str]) -> None:
    warnings.simplefilter("ignore")
    ratios = {}

    def rows() -> Iterator[list[str]]:
        for name, workload in (HEADLINE | OTHERS).items():
            if not words or any(word in name for word in words):
                ours, winner, theirs = race(workload)
                ratios[name] = theirs / ours
                yield [name, f"{ours:.3g}", winner, f"{theirs:.3g}", f"{ratios[name]:.1f}x"]

    print_table(["Workload", "Ours (s)", "Fastest peer", "Peer (s)", "Ratio"], rows())
    if not words:
        mean = np.exp(np.mean([np.log(ratios[name]) for name in HEADLINE]))
        print(f"\nGeometric mean of the first {len(HEADLINE)}: {mean:.1f}x")
        draw(ratios)


if __name__ == "__main__":
    main(sys.argv[1:])
