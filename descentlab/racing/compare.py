"""`compare`: which solver wins on this data? This sets up the race; comparison.py shows it."""

import math
import re
from collections.abc import Callable, Mapping
from copy import copy
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

import linearModels as lm
import softmaxClassifier as sm
from descentcore.arrays import Array
from descentcore.checks import InputError, check_count, check_number
from descentcore.compiled import can_compile
from descentcore.losses import likeliest
from descentcore.problem import Data, Problem
from descentlab.datasets import Dataset, load_dataset
from descentlab.progress import Progress
from descentlab.racing.race import Race, Run, Watched, find_optimum, one_thread, yields_steps
from descentlab.show.style import GAP_FLOOR

if TYPE_CHECKING:  # matplotlib loads late, so that a bad file is refused at once
    from descentlab.racing.comparison import Comparison

MODELS = {
    model.__name__: model
    for model in (
        *(lm.leastSquares, lm.leastSquaresL2, lm.leastSquaresL1),
        *(lm.logReg, lm.logRegL2, lm.logRegL1),
        *(sm.softmaxClassifier, sm.softmaxClassifierL2),
        *(sm.softmaxClassifierL1, sm.softmaxClassifierGL1),
    )
}
PASSES = 1000
SECONDS = 4.5  # shared equally by all the runs; up to ten times more for large data
SEEDS = 3


def compare(
    data: Any,
    model: Any = None,
    solvers: Any = None,
    *,
    valid: str | Path | None = None,
    label: str | int | None = None,
    lammy: float | None = None,
    bias: bool | None = None,
    passes: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
) -> "Comparison":
    """Race solvers on one problem. The result unpacks: `curves, figure = compare(...)`.

    data:     a bundled name, a file, a Dataset, (X, y) or (X, y, Xvalid, yvalid).
    model:    a model or its name; by default the L2 model that suits the labels.
    solvers:  a list of names and functions, or a dict from labels to those; by default "all" that
              fit. A function is a generator steps(problem, w, rng), or has findMin's signature.
    passes, seconds:  the budget of each run. Giving only `passes` lifts the limit on time.
    """
    dataset = _dataset(data, valid, label)
    model = _model(model, dataset, lammy, bias)
    if not isinstance(model, sm.SoftmaxModel):
        dataset = dataset.two_class()
    problem = model.problem(dataset.X, dataset.y)
    notes: list[str] = []
    entrants = _entrants(solvers, problem, notes)
    seed = check_count("seed", seed, least=0)
    seeds = {name: SEEDS if s.random and can_compile() else 1 for name, s in entrants.items()}
    has_budget = passes is not None or seconds is not None
    if seconds is not None:
        seconds = check_number("seconds", seconds)
    elif passes is None:
        entries = problem.data.size * (10 if problem.data.is_sparse else 1)  # sparse ones cost more
        work = entries * math.prod(problem.shape[1:]) + 20 * math.prod(problem.shape)
        seconds = SECONDS * min(max(work / 1e7, 1), 10) / sum(seeds.values())
    else:
        seconds = math.inf
    passes = check_count("passes", PASSES if passes is None else passes)

    curves: dict[str, list[Run]] = {}
    with one_thread(), Progress("compare", len(entrants)) as bar:
        bar.note, started = "F*", perf_counter()
        validate = _validator(model, dataset, problem)
        race = Race(problem, problem.objective, *_yardstick(problem, notes), validate)
        to_finish = math.inf, max(seconds, 2 * (perf_counter() - started))
        for name, solver in entrants.items():
            bar.note = name
            ends_itself = solver is lm.SOLVERS.get("auto") and not has_budget
            budget = to_finish if ends_itself else (passes, seconds)
            curves[name] = race.runs(solver, range(seed, seed + seeds[name]), *budget)
            bar.done += 1
        notes.append(
            f"Each run may take {passes:,} passes"
            + f" or {seconds:.2g} s" * (seconds < math.inf)
            + f". The table is for seed {seed}."
        )
        late = {name: runs[0] for name, runs in curves.items() if runs[0].status == "out of time"}
        if not has_budget and "auto" in curves:
            notes.append("auto may go on past these limits.")
            if late and (taken := curves["auto"][0].seconds[-1]) > 1.5 * seconds:
                # Otherwise auto could win only because the others were stopped.
                rival = min(late, key=lambda name: (name == "auto", late[name].objective[-1]))
                curves[rival][0] = race.run(entrants[rival], seed, passes, taken)
                notes[-1] += f" The best of those cut short, {rival}, was given as long."

    from descentlab.racing.comparison import Comparison

    title = f"{type(model).__name__} on {dataset.name}"
    title += f", λ = {problem.lammy:g}" * bool(problem.lammy) + ", no bias" * (not model.bias)
    error = "validation error" if isinstance(model, lm.Classifier) else "validation MSE"
    return Comparison(title, curves, race, None if dataset.Xvalid is None else error, notes)


def _dataset(data: Any, valid: str | Path | None, label: str | int | None) -> Dataset:
    if isinstance(data, str | Path):
        return load_dataset(data, valid, label)
    if valid is not None or label is not None:
        raise InputError("valid and label go with a file; pass arrays as (X, y, Xvalid, yvalid).")
    if isinstance(data, Mapping) and {"X", "y"} <= data.keys():
        name = getattr(data, "name", "arrays")
        return Dataset(data["X"], data["y"], data.get("Xvalid"), data.get("yvalid"), name=name)
    if isinstance(data, tuple | list) and len(data) in (2, 4):
        return Dataset(*data)
    raise InputError("data must be a name, a file, a Dataset, (X, y) or (X, y, Xvalid, yvalid).")


def _model(model: Any, dataset: Dataset, lammy: float | None, bias: bool | None) -> lm.LinearModel:
    if model is None:
        y = dataset.two_class().y
        kinds = len(np.unique(y))
        is_measured = y.dtype == float and (kinds > min(30, len(y) / 2) or (y % 1).any())
        model = "leastSquaresL2" if is_measured else "softmaxClassifierL2"
        model = "logRegL2" if kinds == 2 else model
    for name, known in MODELS.items():
        if model is known or (isinstance(model, str) and model.lower() == name.lower()):
            model = known()
    if not isinstance(model, lm.LinearModel):
        raise InputError(f"There is no model {model!r}; there are {', '.join(MODELS)}.")
    settings = {"lammy": lammy, "bias": bias}
    return copy(model).set_params(**{k: v for k, v in settings.items() if v is not None})


def _entrants(solvers: Any, problem: Problem, notes: list[str]) -> dict[str, lm.Solver]:
    if solvers is None:
        solvers = ["all"]
    elif isinstance(solvers, str):
        solvers = re.findall(r"[^,\s]+", solvers)
    elif callable(solvers):
        solvers = [solvers]
    names = {name.lower(): name for name in lm.SOLVERS}
    pairs = solvers.items() if isinstance(solvers, Mapping) else [(None, s) for s in solvers]
    entrants: dict[str, lm.Solver] = {}
    for label, solver in pairs:
        if solver == "all":
            entrants |= {name: lm.SOLVERS[name] for name in _usual_solvers(problem, notes)}
            continue
        if isinstance(solver, str):
            name = names.get(solver.lower(), solver)
            solver = lm.find_solver(name, problem)
        elif callable(solver):
            name = getattr(solver, "__name__", "yours").strip("<>")
            name = f"your {name}" if name in lm.SOLVERS else name
            if not yields_steps(solver) and not problem.is_smooth:
                raise InputError(f"{name} takes a funObj, so it needs a model without L1.")
            steps = solver if yields_steps(solver) else Watched(solver)
            solver = lm.Solver(steps, PASSES, random=steps is solver)
        else:
            raise InputError(f"A solver is a name or a function, not {solver!r}.")
        name = name if label is None else str(label)
        while entrants.get(name, solver) != solver:
            name += "'"
        entrants[name] = solver
    if not entrants:
        raise InputError("Name at least one solver.")
    return entrants


def _usual_solvers(problem: Problem, notes: list[str]) -> list[str]:
    names = [name for name, solver in lm.SOLVERS.items() if solver.fits(problem)]
    # The clock is read between passes, and an AdaGrad step touches every weight.
    work = problem.data.n * math.prod(problem.shape)
    if "adagrad" in names and problem.data.is_sparse and work > 2e9:
        notes.append("adagrad is left out, since each of its steps updates every weight.")
        names.remove("adagrad")
    return names


def _yardstick(problem: Problem, notes: list[str]) -> tuple[float, float, float]:
    """F* (NaN if there is none), what gaps are relative to, and the least gap that means much."""
    best = find_optimum(problem)
    if best is None:
        notes.append("Without the auto solver F* is unknown, so the figure shows the objective.")
        return math.nan, math.nan, math.nan
    start = problem.objective(problem.zeros())
    scale = best.f if best.f > 1e-14 * start else start or 1.0
    floor = max(GAP_FLOOR, (best.gap or 0) / scale)
    if best.outcome == "no optimum":
        notes.append(
            "There is no finite optimum: the classes can be separated and nothing is penalised,"
            " so the figure shows the objective."
        )
    elif floor > 1e-2:
        notes.append("F* could not be certified on this data, so the figure shows the objective.")
    else:
        notes.append(f"F* = {best.f:.10g}, certified to a relative gap of {floor:.0e}.")
        notes += ["F* is zero up to rounding, so gaps are relative to F(0)."] * (scale != best.f)
        return best.f, scale, floor
    return math.nan, math.nan, math.nan


def _validator(model: Any, dataset: Dataset, problem: Problem) -> Callable[[Array], float]:
    """The share of wrong classes on the held-out rows or, for least squares, the mean square."""
    if dataset.Xvalid is None or dataset.yvalid is None:
        return lambda w: math.nan
    held_out, y = Data(dataset.Xvalid, problem.data.bias), dataset.yvalid
    if not isinstance(model, lm.Classifier):
        return lambda w: float(np.mean((held_out.scores(w) - y) ** 2))
    classes = np.unique(dataset.y)
    truth = np.where(np.isin(y, classes), np.searchsorted(classes, y), -1)
    return lambda w: float(np.mean(likeliest(held_out.scores(w)) != truth))
