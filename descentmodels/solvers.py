"""The table of solvers: each one's name, look, steps and settings.

The colours are Okabe and Ito's and Paul Tol's, for colour-blind readers. Markers serve grey print.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy as np

import coordinateDescent as cd
import findMin
import proxGrad
import stochasticGradient as sg
from descentcore.arrays import Array
from descentcore.checks import InputError
from descentcore.compiled import HAS_SOLUTION
from descentcore.driver import Step
from descentcore.problem import Problem
from descentmodels import neighbours as nb
from descentmodels.solver import Solver as Solver

Steps: TypeAlias = Callable[..., Iterator[Step]]

# The methods, each in the form steps(problem, w, rng, **settings).


def _auto(problem: Problem, w: Array, _: object) -> Iterator[Step]:
    from autoSolver import auto_steps

    return auto_steps(problem, w)


def _auto_path(problem: Problem, lammies: Array) -> list[Step]:
    from autoSolver.tall_squares import gram_path

    return gram_path(problem, lammies)


def _searched(problem: Problem, w: Array, _: object) -> Iterator[Step]:
    return findMin.gradient_steps(problem.funObj, w)


def _fixed(problem: Problem, w: Array, _: object, step: float = 1.0) -> Iterator[Step]:
    return findMin.fixed_steps(problem.funObj, w, step * nb.full_step(problem))


def _proximal(problem: Problem, w: Array, _: object) -> Iterator[Step]:
    return proxGrad.proximal_steps(problem.loss_and_gradient, problem.penalty, w)


def _steepest(norm: float) -> Steps:
    return lambda problem, w, _: findMin.steepest_steps(problem.funObj, w, norm)


def _ordered(steps: Steps) -> Steps:
    return _tuned(lambda problem, w, _, **settings: steps(problem, w, **settings))


def _sgd(*args: Any, **settings: Any) -> Iterator[Step]:
    """The notes' SGD, unless a setting takes it beyond them."""
    if settings.keys() & {"batch", "momentum"}:
        settings.pop("tuned", None)  # it has only one form
        return nb.minibatch_steps(*args, **settings)
    return sg.sgd_steps(*args, **settings)


def _tuned(steps: Steps, **keywords: Any) -> Steps:
    """In its tuned form, where that is shipped."""
    return partial(steps, tuned=True, **keywords) if HAS_SOLUTION else partial(steps, **keywords)


# The step sizes that the setting `step` multiplies.


def _coordinate_steps(problem: Problem, rule: cd.Rule | None = None) -> Array:
    L = cd.Coordinates(problem, problem.zeros()).L
    return rule(L)[1] if rule else 1 / L


def _sgd_step(problem: Problem, schedule: str = "sqrt") -> Array:
    return sg.schedules(problem)[schedule](np.ones(1))


def _adagrad_step(problem: Problem) -> float:
    return sg.adagrad_settings(problem)[0]


def _sag_step(problem: Problem) -> float:
    return sg.sag_alpha(problem)


def _row(
    name: str,
    label: str,
    colour: str,
    marker: str,
    steps: Steps,
    budget: int,
    traits: dict[str, Any],
    settings: str = "",
    usual_step: Callable[..., Any] | None = None,
) -> Solver:
    solver = Solver(steps, budget, settings=(*settings.split(),), usual_step=usual_step, **traits)
    return solver.called(name, label, colour, marker)


SMOOTH, VECTOR, RANDOM = {"needs_smooth": True}, {"needs_vector": True}, {"random": True}
NO_GROUPS, DENSE = {"needs_no_groups": True}, {"dense_steps": True}
BEYOND_THE_HOLE = "batch momentum" if HAS_SOLUTION else ""

# fmt: off
#        name            label                             colour     marker
#          steps, budget, traits, settings, and the size that `step` multiplies
_NOTES = [
    _row("findMin",      "findMin",                        "#332288", "h",
           _searched, 20_000, SMOOTH),
    _row("gd",           "gradient descent with 1/L_f",    "#777777", "x",
           _fixed, 100_000, SMOOTH, "step", nb.full_step),
    _row("steepest-1",   "descent in the 1-norm",          "#AA4499", "<",
           _steepest(1), 100_000, SMOOTH),
    _row("steepest-2",   "descent in the 2-norm",          "#4477AA", "8",
           _steepest(2), 100_000, SMOOTH),
    _row("steepest-inf", "descent in the ∞-norm",          "#999933", ">",
           _steepest(np.inf), 100_000, SMOOTH),
    _row("cd-lc",        "uniform sampling with 1/L_c",    "#E69F00", "s",
           _tuned(cd.random_steps, rule=cd.lc_rule), 20_000, VECTOR | RANDOM,
           "step shuffle", _coordinate_steps),
    _row("cd-lipschitz", "Lipschitz sampling with 1/L_j",  "#0072B2", "^",
           _tuned(cd.random_steps, rule=cd.lipschitz_rule), 20_000, VECTOR | RANDOM,
           "step shuffle", _coordinate_steps),
    _row("cd-uniform",   "uniform sampling with 1/L_j",    "#009E73", "o",
           _tuned(cd.random_steps, rule=cd.uniform_rule), 20_000, VECTOR | RANDOM,
           "step shuffle", _coordinate_steps),
    _row("cd-cyclic",    "cyclic order",                   "#CC79A7", "D",
           _ordered(cd.cyclic_steps), 20_000, VECTOR, "step", _coordinate_steps),
    _row("cd-greedy",    "greedy order",                   "#882255", "v",
           _ordered(cd.greedy_steps), 100_000, VECTOR, "step", _coordinate_steps),
    _row("sgd",          "SGD with c/√t",                  "#56B4E9", "P",
           _tuned(_sgd), 1_000, SMOOTH | RANDOM,
           f"step schedule shuffle {BEYOND_THE_HOLE}", _sgd_step),
    _row("sgd-average",  "second-half averaging",          "#004488", "X",
           _tuned(sg.averaged_steps), 1_000, SMOOTH | RANDOM, "step schedule shuffle", _sgd_step),
    _row("adagrad",      "AdaGrad",                        "#228833", "d",
           _tuned(sg.adagrad_steps), 1_000, SMOOTH | RANDOM | DENSE,
           "step delta shuffle", _adagrad_step),
    _row("sag",          "SAG",                            "#D55E00", "H",
           _tuned(sg.sag_steps), 10_000, SMOOTH | RANDOM, "step shuffle", _sag_step),
]
NEIGHBOURS = [
    _row("heavy-ball",   "heavy ball",                     "#8844CC", "o",
           nb.heavy_ball_steps, 100_000, SMOOTH, "step momentum", nb.full_step),
    _row("lbfgs",        "L-BFGS",                         "#44AA99", "s",
           nb.lbfgs_steps, 20_000, SMOOTH),
]
if HAS_SOLUTION:  # the rest would give a hole away
    _NOTES = [
        _row("auto",     "auto",                           "#000000", "*",
               _auto, 200_000, {"path": _auto_path, "needs_rng": False}),
        _row("proxGrad", "proximal gradient",              "#EE7733", "p",
               _proximal, 20_000, {}),
        *_NOTES,
    ]
    NEIGHBOURS += [
        _row("fista",    "FISTA",                          "#DDAA33", "^",
               nb.fista_steps, 100_000, {}, "step", nb.full_step),
        _row("svrg",     "SVRG",                           "#6699CC", "<",
               nb.svrg_steps, 10_000, SMOOTH | RANDOM | DENSE, "step shuffle", nb.third_of_sag),
        _row("saga",     "SAGA",                           "#117733", ">",
               nb.saga_steps, 10_000, NO_GROUPS | RANDOM | DENSE, "step shuffle", nb.third_of_sag),
        _row("adam",     "Adam",                           "#EE3377", "v",
               nb.adam_steps, 1_000, SMOOTH | RANDOM | DENSE,
               "step batch momentum shuffle", _adagrad_step),
    ]
# fmt: on
SOLVERS = {solver.name: solver for solver in _NOTES + NEIGHBOURS}


def find_solver(name: str, problem: Problem) -> Solver:
    """The named solver, if it can handle the problem."""
    if name in list(SOLVERS) and SOLVERS[name].fits(problem):
        return SOLVERS[name]
    able = [known for known, solver in SOLVERS.items() if solver.fits(problem)]
    if name in list(SOLVERS):
        why = f"{name} cannot handle {SOLVERS[name].cannot_handle(problem)}"
    else:
        why = f"There is no solver {name!r}"
    raise InputError(f"{why}; these fit this model: {', '.join(able)}.")
