"""Everything else about the speed of a fit.

python benchmarks/fits.py [passes] [small] [hard] [startup] [plain] [growth] [grid]
"""

import os
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from functools import partial

import numpy as np
from sklearn import linear_model as sk
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits
from timing import ROOT, best_of, print_table
from workloads import HARD, NO_BIAS, correlated, dense, labels, text

import linearModels as lm
import softmaxClassifier as sc
from findMin import findMin
from proxGrad import proxGradL1

# isort: split
from hard_problems import fit_quietly


def passes(count: int = 20) -> None:
    """The notes' own methods against scikit-learn's: whole fits, divided by their passes."""

    def rows():
        for name, (X, y) in {"dense": dense(), "sparse": text()}.items():
            shared = {"max_iter": count, "fit_intercept": False}
            for solver, peer in {
                "sag": sk.LogisticRegression(solver="sag", tol=0, **shared),
                "sgd": sk.SGDClassifier("log_loss", alpha=1 / len(y), tol=None, **shared),
            }.items():
                model = lm.logRegL2(bias=False, solver=solver, tol=0, maxPasses=count)
                ours, theirs = (best_of(partial(m.fit, X, y)) * 1e3 / count for m in (model, peer))
                yield f"{solver}, {name}", f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}x"

    print_table(["A pass of", "Ours (ms)", "scikit-learn (ms)", "Ratio"], rows())


def small() -> None:
    X = correlated(100, 5, 0.3)
    y, two, three = (
        X @ [1, -2, 0, 0, 1] + np.sin(np.arange(100)),
        labels(X, 2, 1, 1),
        labels(X, 3, 1, 1),
    )
    races = [
        (lm.leastSquares(), sk.LinearRegression(), y),
        (lm.leastSquaresL2(), sk.Ridge(), y),
        (lm.leastSquaresL1(10), sk.Lasso(0.1), y),
        (lm.logReg(), sk.LogisticRegression(C=np.inf), two),
        (lm.logRegL2(), sk.LogisticRegression(), two),
        (lm.logRegL1(), sk.LogisticRegression(l1_ratio=1, solver="liblinear"), two),
        (sc.softmaxClassifierL2(), sk.LogisticRegression(), three),
        (sc.softmaxClassifierL1(), sk.LogisticRegression(l1_ratio=1, solver="saga"), three),
    ]

    def rows():
        for *models, target in races:
            ours, theirs = (best_of(partial(m.fit, X, target), 300) * 1e6 for m in models)
            yield type(models[0]).__name__, f"{ours:.0f}", f"{theirs:.0f}", f"{theirs / ours:.1f}x"

    print_table(["100 × 5", "Ours (µs)", "scikit-learn (µs)", "Ratio"], rows())

    scales, start = np.geomspace(1, 1e6, 100), np.ones(100)

    def funObj(w):
        return scales @ w**2 / 2, scales * w

    own = best_of(lambda: funObj(start), 1000)
    for name, solve in [
        ("findMin", findMin),
        ("proxGradL1", lambda f, w, n: proxGradL1(f, w, 1e-3, n)),
    ]:
        run = partial(solve, funObj, start, 500)
        print(f"\n{name} adds {(best_of(run, 10) / run().passes - own) * 1e6:.0f} µs to each call")


def hard(seeds: int = 20) -> None:
    def rows():
        for name, workload in HARD.items():
            tasks = [workload._replace(data=partial(workload.data, s)).pose() for s in range(seeds)]
            slowest = max(best_of(task.run, 1) for task in tasks)
            outcomes = {task.model.result.outcome for task in tasks}
            yield name, f"{slowest:.2g}", ", ".join(outcomes)

    print_table(["Problem", f"Slowest of {seeds} seeds (s)", "Outcome"], rows())


def startup() -> None:
    """What the first fit of a process costs beyond the second, with an empty cache and a full."""

    def wait(name: str, cache: str) -> str:
        program = (
            "from workloads import *; from timing import best_of\n"
            f"model, X, y, _ = NO_BIAS[{name!r}].pose()\n"
            "first, second = (best_of(lambda: model.fit(X, y), 1) for _ in 'ab')\n"
            "print(f'{max(0, first - second):.2f}', end='')"
        )
        environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
        command = [sys.executable, "-c", program]
        return subprocess.check_output(command, cwd=ROOT / "benchmarks", env=environment, text=True)

    def rows():
        for name in NO_BIAS:
            with tempfile.TemporaryDirectory() as cache:
                yield name, wait(name, cache), wait(name, cache)

    print_table(["Workload", "First ever (s)", "Later processes (s)"], rows())


def plain() -> None:
    def rows():
        for name, workload in NO_BIAS.items():
            model, X, y, _ = workload.pose()
            seconds = best_of(partial(model.fit, X, y))
            yield name, f"{seconds:.3g}", model.result.outcome

    os.environ["DESCENTLAB_NUMBA"] = "0"
    print_table(["Workload", "Without numba (s)", "Outcome"], rows())
    del os.environ["DESCENTLAB_NUMBA"]


def growth() -> None:
    def measure(model, X, y):
        if isinstance(model, lm.logRegL1):
            model.lammy = model.lammy_max(X, y) / 100
        seconds = best_of(partial(model.fit, X, y), 2)
        tracemalloc.start()
        assert fit_quietly(model, X, y).result.converged
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        size = X.nbytes if isinstance(X, np.ndarray) else X.data.nbytes + X.indices.nbytes
        return seconds, peak / size

    def rows():
        for name, data in {
            "100 dense columns": lambda n: dense(n, 100),
            "1,000,000 sparse columns, 50 words a row": lambda n: text(n, 1_000_000, 50),
        }.items():
            for kind in (lm.logRegL2, lm.logRegL1):
                (few, _), (many, extra) = (measure(kind(), *data(n)) for n in (10**5, 10**6))
                times = f"{few:.3g}", f"{many:.3g}", f"{many / few:.1f}x"
                yield f"{kind.__name__}, {name}", *times, f"{extra:.2f}"

    header = ["Problem", "100,000 rows (s)", "1,000,000 rows (s)", "Growth", "Extra memory / data"]
    print_table(header, rows())


def grid() -> None:
    """Whether our threads get in the way of joblib's workers, beside what joblib itself takes."""

    def seconds(model, choices, jobs: int, threads: int | None = None) -> str:
        search = GridSearchCV(model, choices, cv=3, n_jobs=jobs, refit=False)
        with threadpool_limits(threads):
            return f"{best_of(partial(search.fit, X, y), 5):.2f}"

    rows = []
    for name in ("dense-l2", "zipf-l2", "zipf-l1", "mnist-l2"):
        model, X, y, _ = NO_BIAS[name].pose()
        ours = partial(seconds, model, {"lammy": model.lammy * np.array([1, 3, 10, 30])})
        empty = seconds(DummyClassifier(), {"random_state": range(4)}, -1)
        rows.append([name, ours(1, 1), ours(1), ours(-1), empty])
    header = ["One thread", "n_jobs=1", "n_jobs=-1", "n_jobs=-1, fitting nothing"]
    print_table(["12 fits in GridSearchCV (s)", *header], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in (passes, small, hard, startup, plain, growth, grid):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
            print()
