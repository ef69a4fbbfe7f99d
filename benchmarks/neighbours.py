"""Milliseconds per pass of the neighbouring methods, beside gd, sgd and sag.

python benchmarks/neighbours.py
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from timing import best_of, print_table

from descentcore.problem import Problem
from descentmodels.solvers import NEIGHBOURS, SOLVERS, Solver
from linearModels import logRegL2


def problems() -> dict[str, Problem]:
    rng = np.random.default_rng(0)
    tables = {
        "dense 20,000 × 16": rng.standard_normal((20_000, 16)),
        "dense 20,000 × 500": rng.standard_normal((20_000, 500)),
        "sparse 20,000 × 5,000, 1%": sparse.random(20_000, 5_000, 0.01, "csr", random_state=rng),
    }
    return {
        name: logRegL2(bias=False).problem(X, X @ rng.standard_normal(X.shape[1]) > 0)
        for name, X in tables.items()
    }


def milliseconds(solver: Solver, problem: Problem) -> float:
    steps = solver.steps(problem, problem.zeros(), np.random.default_rng(0))
    next(steps), next(steps)  # its preparation, and compiling
    passes = next(steps).passes
    per_step = next(steps).passes - passes
    return 1000 * best_of(lambda: next(steps), 5) / per_step


def rows(posed: list[Problem]) -> Iterator[list[str]]:
    solvers = {s.name: s for s in (SOLVERS["gd"], SOLVERS["sgd"], SOLVERS["sag"], *NEIGHBOURS)}
    solvers["sgd, batch=32"] = SOLVERS["sgd"].using(batch=32)
    for name, solver in solvers.items():
        yield [f"`{name}`", *(f"{milliseconds(solver, problem):.3g}" for problem in posed)]


if __name__ == "__main__":
    named = problems()
    print_table(["ms per pass", *named], rows(list(named.values())))
