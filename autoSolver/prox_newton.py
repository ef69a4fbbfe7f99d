"""Proximal Newton on a working set, for L1 and group L1.

Each step picks the non-zero groups and those that most want to be, and minimises the loss's
quadratic model plus the penalty over them alone. For L1, a group is one weight.
"""

from collections.abc import Iterator

import numpy as np

from autoSolver.search import Progress, point_at, search
from autoSolver.subproblem import minimise_model, norms
from descentcore.arrays import Array
from descentcore.driver import Step
from descentcore.hessian import Hessian
from descentcore.problem import Problem
from proxGrad import GroupL1

FIRST_SET = 100  # weights
HASTY_STEPS = 50  # after these, suspect the conditioning


def prox_newton_steps(problem: Problem, w: Array) -> Iterator[Step]:
    data, at, progress = problem.data, point_at(problem, w), Progress(problem)
    k = w.size // len(w)
    width = k if isinstance(problem.weight_penalty, GroupL1) else 1
    lammies = problem.lammies.repeat(k // width)
    scales = np.where(data.norms > 0, data.norms, 1.0).repeat(k // width)
    passes, taken, gain, dual, careful = 0.0, 0, np.inf, None, False
    while True:
        g = data.gradient(at.slopes)
        passes += 1
        excess = norms(g.reshape(-1, width)) - lammies
        in_use = (norms(at.w.reshape(-1, width)) > 0) | (lammies == 0)
        wanting = np.flatnonzero((excess > 0) & ~in_use)
        shortfall = (excess[wanting] / lammies[wanting]).max(initial=0)
        guess = (
            gain + shortfall * problem.penalty.value(at.w)
            if at.w[: data.d].any()
            else shortfall * at.f
        )
        yield Step(at.w, at.f, passes, guess=guess, dual=dual)

        room = max(FIRST_SET // width, np.count_nonzero(in_use) // 2, 5)
        if len(wanting) > room:
            wanting = wanting[np.argpartition(excess[wanting] / scales[wanting], -room)[-room:]]
        in_use[wanting] = True
        if len(lammies) * width <= FIRST_SET:
            in_use[:] = True
        if data.bias and k > width:
            in_use[-k + np.argmax(np.abs(at.slopes).sum(axis=0))] = (
                False  # k biases are one too many
            )
        groups = np.flatnonzero(in_use)
        if not len(groups):
            return
        entries = (groups[:, None] * width + np.arange(width)).ravel()
        features, position = np.unique(entries // k, return_inverse=True)
        columns = data.columns(features[: len(features) - data.bias])
        curvature = problem.loss.second_derivative(at.slopes, problem.y)
        hessian = Hessian(columns, curvature)
        local = position * k + entries % k

        start = at.w.ravel()[entries].reshape(-1, width)
        slope = g.ravel()[entries].reshape(-1, width)
        tol = 0.1 if gain > 1e-2 * at.f else 0.01
        move = minimise_model(hessian, local, start, slope, lammies[groups], tol, careful) - start
        passes += hessian.passes * columns.size / max(data.size, 1)

        step, local_step = np.zeros_like(w), np.zeros(hessian.shape)
        step.ravel()[entries] = local_step.ravel()[local] = move.ravel()
        change = columns.scores(local_step)
        predicted = np.vdot(slope, move) + lammies[groups] @ (norms(start + move) - norms(start))
        dual = at.slopes + curvature.times(change)
        before, at = at, search(problem, at, step, change, min(predicted, 0))
        gain = abs(predicted)
        stalled, taken = progress.stalled(before, at), taken + 1
        if careful and stalled:
            return
        if not careful and (stalled or taken > HASTY_STEPS):
            careful, progress = True, Progress(problem)
