"""The table of solvers: each one's steps, what it can solve, and its name and look in a figure.

The colours are Okabe and Ito's and Paul Tol's, for colour-blind readers. Markers serve grey print.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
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
    steps: Callable[..., Iterator[Step]]  # steps(problem, w, rng)
    budget: int  # the passes that maxPasses=None allows
    needs_smooth: bool = False
    needs_vector: bool = False  # not for softmax
    random: bool = False  # its curve depends on the seed
    name: str = ""  # on the command line and in files
    label: str = ""  # in a sentence or a legend
    colour: str = ""
    marker: str = ""

    def fits(self, problem: Problem) -> bool:
        return (problem.is_smooth or not self.needs_smooth) and (
            len(problem.shape) == 1 or not self.needs_vector
        )

    def called(self, name: str, label: str, colour: str, marker: str) -> "Solver":
        return self._replace(name=name, label=label, colour=colour, marker=marker)


def _auto(problem: Problem, w: Array, rng: np.random.Generator) -> Iterator[Step]:
    from autoSolver import auto_steps

    return auto_steps(problem, w, rng)


def _searched(problem: Problem, w: Array, rng: np.random.Generator) -> Iterator[Step]:
    return findMin.gradient_steps(problem.funObj, w)


def _fixed(problem: Problem, w: Array, rng: np.random.Generator) -> Iterator[Step]:
    L = cd.full_lipschitz(problem.X, problem.lammy, problem.loss.curvature)
    return findMin.fixed_steps(problem.funObj, w, 1 / (L or 1))


def _proximal(problem: Problem, w: Array, rng: np.random.Generator) -> Iterator[Step]:
    return proxGrad.proximal_steps(problem.loss_and_gradient, problem.penalty, w)


def _steepest(norm: float) -> Solver:
    return Solver(lambda p, w, _: findMin.steepest_steps(p.funObj, w, norm), 100_000, True)


def _random_coordinates(rule: cd.Rule) -> Solver:
    return Solver(partial(cd.random_steps, rule=rule), 20_000, needs_vector=True, random=True)


def _stochastic(steps: Callable[..., Iterator[Step]], budget: int = 1_000) -> Solver:
    return Solver(steps, budget, needs_smooth=True, random=True)


_TABLE = [
    Solver(_auto, 200_000).called("auto", "auto", "#000000", "*"),
    Solver(_searched, 20_000, True).called("findMin", "findMin", "#332288", "h"),
    Solver(_fixed, 100_000, True).called("gd", "gradient descent with 1/L_f", "#777777", "x"),
    Solver(_proximal, 20_000).called("proxGrad", "proximal gradient", "#EE7733", "p"),
    _steepest(1).called("steepest-1", "descent in the 1-norm", "#AA4499", "<"),
    _steepest(2).called("steepest-2", "descent in the 2-norm", "#4477AA", "8"),
    _steepest(np.inf).called("steepest-inf", "descent in the ∞-norm", "#999933", ">"),
    _random_coordinates(cd.lc_rule).called("cd-lc", "uniform sampling with 1/L_c", "#E69F00", "s"),
    _random_coordinates(cd.lipschitz_rule).called(
        "cd-lipschitz", "Lipschitz sampling with 1/L_j", "#0072B2", "^"
    ),
    _random_coordinates(cd.uniform_rule).called(
        "cd-uniform", "uniform sampling with 1/L_j", "#009E73", "o"
    ),
    Solver(lambda p, w, _: cd.cyclic_steps(p, w), 20_000, needs_vector=True).called(
        "cd-cyclic", "cyclic order", "#CC79A7", "D"
    ),
    Solver(lambda p, w, _: cd.greedy_steps(p, w), 100_000, needs_vector=True).called(
        "cd-greedy", "greedy order", "#882255", "v"
    ),
    _stochastic(sg.sgd_steps).called("sgd", "SGD with c/√t", "#56B4E9", "P"),
    _stochastic(sg.averaged_steps).called("sgd-average", "second-half averaging", "#004488", "X"),
    _stochastic(sg.adagrad_steps).called("adagrad", "AdaGrad", "#228833", "d"),
    _stochastic(sg.sag_steps, 10_000).called("sag", "SAG", "#D55E00", "H"),
]
SOLVERS = {solver.name: solver for solver in _TABLE}
# An import would not tell: it may find an installed copy that does not match this one.
if not (Path(__file__).resolve().parents[1] / "autoSolver").is_dir():
    del SOLVERS["auto"], SOLVERS["proxGrad"]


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
