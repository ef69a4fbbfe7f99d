"""Better starting points than zero, found by solving easier problems roughly."""

import math
from collections.abc import Callable, Generator, Iterator
from itertools import islice
from typing import TypeAlias

import numpy as np

from autoSolver import costs
from autoSolver.by_matrix import FEW
from autoSolver.forms import Forms
from autoSolver.prox_newton import prox_newton_steps
from autoSolver.search import point_at
from descentcore.arrays import Array, per_row
from descentcore.driver import Step
from descentcore.losses import Squares
from descentcore.problem import Problem

Method: TypeAlias = Callable[[Problem, Array, float], Iterator[Step]]

THINNING = 8  # a head start looks at one row in this many
ROWS_PER_WEIGHT = 32  # with fewer, such a sample says little
TRUSTED_COUNT = 100  # a column's entries in it; of a rare class, that is still only a few
FIRST_SHARE = 0.01  # of λ_max: down to here, a working set that doubles finds the non-zeros well
LOWERING = 4  # λ falls by about this factor at each stage,
MOST_STAGES = 12  # or by more if it has far to go
ROUGHLY = 0.03  # a stage has served its purpose once a step promises less than this share of F
MOST_STEPS = 15  # for any easier problem


def l1_steps(problem: Problem, w: Array) -> Iterator[Step]:
    """Proximal Newton, from the best start that the problem's shape offers."""
    data, passes, forms = problem.data, 0.0, None
    if suits_head_start(problem, w):
        w, passes = head_start(problem, w, prox_newton_steps)
    elif w.size > FEW and not (w[: data.d].any() or data.mostly_empty):
        forms = Forms(problem)
        w, passes = yield from lowering_lammy(problem, w, forms)
    yield from prox_newton_steps(problem, w, passes, forms)


def lowering_lammy(
    problem: Problem, w: Array, forms: Forms
) -> Generator[Step, None, tuple[Array, float]]:
    """Approach a tiny λ through larger ones, so that far too many weights never become non-zero."""
    top, passes = max(FIRST_SHARE * problem.lammy_max(), problem.lammy), 0.0
    stages = min(MOST_STAGES, round(math.log(top, LOWERING) - math.log(problem.lammy, LOWERING)))
    for lammy in np.geomspace(top, problem.lammy, stages + 1)[:-1]:
        g = problem.data.recall(problem.data.gradient, point_at(problem, w).slopes)
        if problem.penalty.lammy_max(g * (w == 0)) < lammy:
            continue  # no weight would come in
        steps = prox_newton_steps(problem.with_lammy(lammy), w, passes, forms)
        for step in islice(steps, MOST_STEPS):
            w, passes = step.w, step.passes
            yield Step(w, None, passes, guess=np.inf)
            assert step.f is not None and step.residual is not None
            if step.residual**2 < ROUGHLY * step.f:
                break
    return w, passes


def suits_head_start(problem: Problem, w: Array) -> bool:
    """Cheap steps are not worth saving, least squares has none, and a path has a better start."""
    is_dear = costs.product(problem.data, problem.k) > THINNING * costs.CALLS
    tall = is_dear and problem.data.n >= ROWS_PER_WEIGHT * w.size
    return tall and not (isinstance(problem.loss, Squares) or w[: problem.data.d].any())


def head_start(problem: Problem, w: Array, method: Method) -> tuple[Array, float]:
    """Take the early steps on a share of the rows. Returns the better start, and the passes."""
    data = problem.data
    rows = np.sort(np.random.default_rng(0).integers(data.n, size=data.n // THINNING))
    penalty = problem.with_lammy(problem.lammy / THINNING).weight_penalty
    thin = Problem(data.sample(rows), problem.y[rows], problem.loss, penalty)
    previous = np.inf
    for step in islice(method(thin, w, 0.0), MOST_STEPS):
        assert step.f is not None
        if previous - step.f < w.size:
            break  # further gains would only fit the sample's noise
        previous = step.f
    start = step.w.copy()
    if data.is_sparse:  # a rare level's weight is mostly noise, which a Newton step would overshoot
        trust = np.minimum(1, thin.data.counts / TRUSTED_COUNT)
        start[: data.d] *= per_row(trust, start)
        start[data.d :] += data.means @ (step.w - start)[: data.d]
    better = point_at(problem, w).f > point_at(problem, start).f
    return start if better else w, step.passes / THINNING + 0.5
