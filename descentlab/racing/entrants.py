"""Who races: the solvers that were named, a user's own functions, or a few that differ."""

import inspect
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from descentcore.checks import InputError
from descentcore.problem import Problem
from descentlab.racing.race import Watched
from descentlab.racing.sweep import Sweep
from descentmodels.solvers import NEIGHBOURS, SOLVERS, Solver, find_solver

# By default the first FEW of these that fit. No two of those follow the same path.
PREFERRED = [
    *("auto", "lbfgs", "findMin", "fista", "cd-cyclic", "sgd", "sag"),
    *("adam", "proxGrad", "saga", "heavy-ball", "gd", "cd-uniform", "cd-greedy"),
]
FEW = 7
# Rows x weights, the cost of a pass whose steps are dense. The clock is read only between passes.
USUAL_DENSE_WORK = 1e8  # for the default few: a run's share of the time must hold several passes
MAX_DENSE_WORK = 2e9  # for "all"


def choose(solvers: Any, problem: Problem, sweep: Sweep, notes: list[str]) -> list[Solver]:
    """Each one has a name of its own."""
    if solvers is None:
        solvers = _usual(problem, sweep)
    elif isinstance(solvers, str):
        solvers = re.findall(r"[^,\s]+", solvers)
    elif callable(solvers):
        solvers = [solvers]
    names = {name.lower(): name for name in SOLVERS}
    pairs = solvers.items() if isinstance(solvers, Mapping) else [(None, s) for s in solvers]
    entrants: dict[str, Solver] = {}
    for label, solver in pairs:
        if solver == "all":
            continue
        if isinstance(solver, str):
            name = names.get(solver.lower(), solver)
            solver = find_solver(name, problem)
        elif callable(solver):
            solver = _own(solver, problem)
            name = solver.name
        else:
            raise InputError(f"A solver is a name or a function, not {solver!r}.")
        name = name if label is None else str(label)
        while entrants.get(name, solver) != solver:
            name += "'"
        entrants[name] = solver
    if any(solver == "all" for _, solver in pairs):
        entrants = _affordable(problem, notes) | entrants
    if not entrants:
        raise InputError("Name at least one solver.")
    return [solver._replace(name=name) for name, solver in entrants.items()]


def _too_slow(solver: Solver, problem: Problem, limit: float) -> bool:
    work = problem.data.n * math.prod(problem.shape)
    return solver.dense_steps and problem.data.is_sparse and work > limit


def _affordable(problem: Problem, notes: list[str]) -> dict[str, Solver]:
    able = {name: solver for name, solver in SOLVERS.items() if solver.fits(problem)}
    if slow := [name for name in able if _too_slow(able[name], problem, MAX_DENSE_WORK)]:
        notes.append(
            f"Left out, since each of their steps updates every weight: {', '.join(slow)}."
        )
    return {name: solver for name, solver in able.items() if name not in slow}


def _usual(problem: Problem, sweep: Sweep) -> list[str]:
    """A few, with any that a user has added to the table, and one for each setting that is set."""
    able = _affordable(problem, [])
    quick = [name for name in able if not _too_slow(able[name], problem, USUAL_DENSE_WORK)]
    names = [name for name in PREFERRED if name in quick][:FEW]
    names += [name for name, solver in able.items() if not solver.name]
    for setting in sweep:
        having = [name for name, solver in able.items() if setting in solver.settings]
        if not set(having) & set(names):
            names += having[:1]
    return names


def _own(function: Callable, problem: Problem) -> Solver:
    """A generator steps(problem, w, rng), with its other keywords as settings, or a findMin."""
    name = getattr(function, "__name__", "yours").strip("<>")
    if name in SOLVERS and SOLVERS[name] not in NEIGHBOURS:  # one's own lbfgs stands in for ours
        name = f"your {name}"
    parameters = list(inspect.signature(function).parameters)
    if inspect.isgeneratorfunction(function) or parameters[:1] == ["problem"]:
        return Solver(function, 0, random=True, settings=tuple(parameters[3:]), name=name)
    if not problem.is_smooth:
        raise InputError(f"{name} takes a funObj, so it needs a model without L1.")
    return Solver(Watched(function), 0, name=name)
