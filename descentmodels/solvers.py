"""The table of solvers."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

import coordinateDescent as cd
import findMin
import proxGrad
import stochasticGradient as sg
from descentcore.arrays import Array
from descentcore.checks import InputError
from descentcore.driver import Step
from descentcore.problem import Problem


class Solver(NamedTuple):
    steps: Callable[[Problem, Array, np.random.Generator], Iterator[Step]]
    budget: int  # the passes that maxPasses=None allows
    needs_smooth: bool = False
    needs_vector: bool = False  # not for softmax
    random: bool = False  # its curve depends on the seed

    def fits(self, problem: Problem) -> bool:
        return (problem.is_smooth or not self.needs_smooth) and (
            len(problem.shape) == 1 or not self.needs_vector
        )


def _auto(problem: Problem, w: Array, rng: np.random.Generator) -> Iterator[Step]:
    if _in_starter():
        raise InputError("A starter folder has no 'auto' solver; try solver='findMin'.")
    from autoSolver import auto_steps

    return auto_steps(problem, w, rng)


def _proximal(problem: Problem, w: Array, rng: np.random.Generator) -> Iterator[Step]:
    if _in_starter():
        raise InputError("In a starter folder, call your proxGradL1 or proxGradGL1 directly.")
    return proxGrad.proximal_steps(problem.loss_and_gradient, problem.penalty, w)


def _in_starter() -> bool:
    return not hasattr(proxGrad, "proximal_steps")


def _steepest(norm: float) -> Solver:
    return Solver(lambda p, w, _: findMin.steepest_steps(p.funObj, w, norm), 100_000, True)


def _random_coordinates(rule: cd.Rule) -> Solver:
    return Solver(partial(cd.random_steps, rule=rule), 20_000, needs_vector=True, random=True)


SOLVERS = {
    "auto": Solver(_auto, 200_000),
    "findMin": Solver(lambda p, w, _: findMin.gradient_steps(p.funObj, w), 20_000, True),
    "proxGrad": Solver(_proximal, 20_000),
    "steepest-1": _steepest(1),
    "steepest-2": _steepest(2),
    "steepest-inf": _steepest(np.inf),
    "cd-lc": _random_coordinates(cd.lc_rule),
    "cd-lipschitz": _random_coordinates(cd.lipschitz_rule),
    "cd-uniform": _random_coordinates(cd.uniform_rule),
    "cd-cyclic": Solver(lambda p, w, _: cd.cyclic_steps(p, w), 20_000, needs_vector=True),
    "cd-greedy": Solver(lambda p, w, _: cd.greedy_steps(p, w), 100_000, needs_vector=True),
    "sgd": Solver(sg.sgd_steps, 1_000, needs_smooth=True, random=True),
    "sgd-average": Solver(sg.averaged_steps, 1_000, needs_smooth=True, random=True),
    "adagrad": Solver(sg.adagrad_steps, 1_000, needs_smooth=True, random=True),
    "sag": Solver(sg.sag_steps, 10_000, needs_smooth=True, random=True),
}


def find_solver(name: str, problem: Problem) -> Solver:
    """The named solver, if it can handle the problem."""
    able = [known for known, solver in SOLVERS.items() if solver.fits(problem)]
    if name in able:
        return SOLVERS[name]
    if name not in list(SOLVERS):
        why = f"There is no solver {name!r}"
    elif SOLVERS[name].needs_smooth:
        why = f"{name} cannot handle a penalty that is not smooth"
    else:
        why = f"{name} cannot handle softmax"
    raise InputError(f"{why}; these fit this model: {', '.join(able)}.")
