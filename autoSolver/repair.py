"""A last try at a certificate, for a solver that has gone as far as rounding allows."""

import numpy as np

from autoSolver.groups import Groups
from descentcore.algebra import damped_solver
from descentcore.arrays import Array, length
from descentcore.driver import Step
from descentcore.hessian import DIRECT_LIMIT, Hessian
from descentcore.problem import Problem

REFINEMENTS = 2  # the second removes the first one's rounding


def repaired_dual(problem: Problem, step: Step) -> Array | None:
    """The step's dual point without the error that cancellation in Xw leaves in it.

    That error lies along X's strong directions, so a damped Newton step finds it.
    """
    data, w, theta = problem.data, step.w, step.dual
    entries = np.flatnonzero((w != 0) | (problem.lammies == 0) | problem.is_smooth)
    if theta is None or not 0 < len(entries) <= DIRECT_LIMIT:
        return theta
    curvature = problem.loss.second_derivative(theta, problem.y)
    H = Hessian(data, curvature, problem.lammies * problem.is_smooth).matrix(entries)
    solve = damped_solver(H)
    inwards = np.zeros(w.shape)
    if not problem.is_smooth:
        groups, noise = Groups.of(problem), data.noise.repeat(w.size // len(w)) * length(theta)
        inwards.flat[groups.entries] = groups.inwards(
            groups.listed(w.ravel()), groups.listed(noise)
        )
    for _ in range(REFINEMENTS):
        v, correction = data.gradient(theta), np.zeros(w.shape)
        miss = v + problem.penalty.subgradient(w, v) - inwards
        correction.flat[entries] = solve(miss.flat[entries])
        theta = theta - curvature.times(data.scores(correction))
    return theta
