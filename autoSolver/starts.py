"""Better starting points than zero, found by solving easier problems roughly."""

import math
from collections.abc import Callable, Generator, Iterator
from itertools import islice
from typing import TypeAlias

import numpy as np

from autoSolver.prox_newton import prox_newton_steps
from autoSolver.search import point_at
from descentcore.arrays import Array
from descentcore.driver import Step
from descentcore.problem import Data, Problem

Method: TypeAlias = Callable[[Problem, Array, float], Iterator[Step]]

THINNING = 8  # a head start looks at one row in this many


def lowering_lammy(problem: Problem, w: Array) -> Generator[Step, None, tuple[Array, float]]:
    """Approach a tiny λ through larger ones, so that far too many weights never become non-zero."""
    ratio, passes = problem.lammy_max() / 100 / problem.lammy, 0.0
    stages = min(12, round(math.log(max(1, min(ratio, 1e30)), 4)))
    for stage in range(stages, 0, -1):
        eased = problem.with_lammy(problem.lammy * ratio ** (stage / stages))
        for step in islice(prox_newton_steps(eased, w, passes), 15):
            w, passes = step.w, step.passes
            yield Step(w, None, passes, guess=np.inf)
            assert step.f is not None and step.guess is not None
            if step.guess < 0.1 * step.f:
                break
    return w, passes


def head_start(problem: Problem, w: Array, method: Method) -> tuple[Array, float]:
    """Take the early steps on a share of the rows. Returns the better start, and the passes."""
    data = problem.data
    rows = np.sort(np.random.default_rng(0).integers(data.n, size=data.n // THINNING))
    penalty = problem.with_lammy(problem.lammy / THINNING).weight_penalty
    thin = Problem(Data(data.X[rows], data.bias), problem.y[rows], problem.loss, penalty)
    previous = np.inf
    for step in islice(method(thin, w, 0.0), 12):
        assert step.f is not None
        if previous - step.f < w.size:
            break  # further gains would only fit the sample's noise
        previous = step.f
    better = point_at(problem, w).f > point_at(problem, step.w).f
    return step.w if better else w, step.passes / THINNING + 0.5
