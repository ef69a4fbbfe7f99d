"""`compare`: which solver wins on this data? This sets up the race; comparison.py shows it."""

import math
from collections.abc import Callable, Mapping
from copy import copy
from inspect import signature
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

import linearModels as lm
import softmaxClassifier as sm
from descentcore.arrays import Array
from descentcore.checks import InputError, check_count
from descentcore.data import Data
from descentcore.losses import likeliest
from descentcore.problem import Problem
from descentlab.datasets import Dataset, load_dataset
from descentlab.datasets.prepare import standardized
from descentlab.files import mark_of
from descentlab.progress import Progress
from descentlab.racing.budget import Budget
from descentlab.racing.comparison import Comparison
from descentlab.racing.curve import Curve
from descentlab.racing.entrants import choose
from descentlab.racing.race import Race, find_optimum, one_thread
from descentlab.racing.sweep import checked_sweep, combinations, refusal, taken_by, title_of
from descentlab.show.style import GAP_FLOOR
from descentmodels.wiring import has_own_objective

MODELS = {
    model.__name__: model
    for model in (
        *(lm.leastSquares, lm.leastSquaresL2, lm.leastSquaresL1),
        *(lm.logReg, lm.logRegL2, lm.logRegL1),
        *(sm.softmaxClassifier, sm.softmaxClassifierL2),
        *(sm.softmaxClassifierL1, sm.softmaxClassifierGL1),
    )
}
MAX_CLASSES = 30  # more different whole numbers than this are taken for a measurement
UNLIKE_UNITS = 100  # between two columns' typical entries; standardised ones differ far less
CRAWLING = 1e-4  # a relative gap that is still left at the end


def compare(
    data: Any,
    model: Any = None,
    solvers: Any = None,
    *,
    lammy: Any = None,
    settings: Mapping[str, Any] | None = None,
    bias: bool | None = None,
    passes: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    **reading: Any,
) -> Comparison:
    """Race solvers on one problem. The result unpacks: `curves, figure = compare(...)`.

    data:     a bundled name, a file, a Dataset, (X, y) or (X, y, Xvalid, yvalid).
    model:    a model or its name; by default the L2 model that suits the labels.
    solvers:  a list of names and functions, or a dict from labels to those; by default a few that
              differ. A function is a generator steps(problem, w, rng), or has findMin's signature.
    lammy, settings:  λ, and a dict such as {"step": 10}. A list in place of a value sweeps it.
    passes, seconds:  the budget of each run. Giving only `passes` lifts the limit on time.
    reading:  load_dataset's keywords, such as valid, label and standardize.
    """
    sweep, seed = checked_sweep(settings or {}, lammy), check_count("seed", seed, least=0)
    dataset = _dataset(data, reading, seed)
    model = _model(model, dataset, bias)
    if not isinstance(model, sm.SoftmaxModel):
        dataset = dataset.two_class()
    lammies = sweep.pop("lammy", [model.lammy])
    problems = [copy(model).set_params(lammy=x).problem(dataset.X, dataset.y) for x in lammies]
    notes: list[str] = []
    entrants = choose(solvers, problems[-1], sweep, notes)  # λ = 0 is smooth, and comes first
    if why := refusal(sweep, entrants):
        raise InputError(f"Among {', '.join(solver.name for solver in entrants)} there is {why}")
    heats = [(solver, combinations(taken_by(solver, sweep))) for solver in entrants]
    budget = Budget(problems, heats, passes, seconds, seed)

    about = {
        "data": f"standardised {dataset.name}" if reading.get("standardize") else dataset.name,
        "model": type(model).__name__ if model.bias else f"{type(model).__name__} with no bias",
    }
    curves: list[Curve] = []
    with one_thread(), Progress("compare", budget.curves) as bar:
        for problem in problems:
            bar.note, started = "F*", perf_counter()
            validate = _validator(model, dataset, problem)
            race = Race(problem, problem.objective, *_yardstick(problem, notes), validate)
            found = budget.spend(race, perf_counter() - started, bar)
            facts = {**about, "lammy": problem.lammy}
            curves += [curve._replace(about=facts, floor=race.floor) for curve in found]
    if len(problems) > 1:  # the table has each F*
        notes = [note for note in dict.fromkeys(notes) if not note.startswith("F* = ")]
    notes += budget.notes + _units(problems[0], curves)

    error = "validation error" if isinstance(model, lm.Classifier) else "validation MSE"
    names = [solver.name for solver in entrants]
    mark = mark_of(dataset.digest, about, [*map(float, lammies)], sweep, names, passes, seed)
    error_name = error if "Xvalid" in dataset else None
    stem = f"compare-{dataset.name}-{type(model).__name__}"
    return Comparison(title_of(curves), curves, notes, mark, error_name=error_name, stem=stem)


def _dataset(data: Any, reading: dict[str, Any], seed: int) -> Dataset:
    if unknown := [name for name in reading if name not in signature(load_dataset).parameters]:
        raise InputError(f"compare has no keyword {unknown[0]}; a solver's go in settings={{...}}.")
    if isinstance(data, str | Path):
        return load_dataset(data, **reading, seed=seed)
    for name, value in reading.items():
        if value is not None and name != "standardize":
            raise InputError(f"{name} does not go with arrays; pass (X, y, Xvalid, yvalid) ready.")
    if isinstance(data, Mapping) and {"X", "y"} <= data.keys():
        name = getattr(data, "name", "arrays")
        dataset = Dataset(data["X"], data["y"], data.get("Xvalid"), data.get("yvalid"), name=name)
    elif isinstance(data, tuple | list) and len(data) in (2, 4):
        dataset = Dataset(*data)
    else:
        raise InputError("data is a name, a file, a Dataset, (X, y) or (X, y, Xvalid, yvalid).")
    return standardized(dataset) if reading.get("standardize") else dataset


def _model(model: Any, dataset: Dataset, bias: bool | None) -> lm.LinearModel:
    if model is None:
        y = dataset.two_class().y
        kinds = len(np.unique(y))
        is_measured = y.dtype == float and (kinds > min(MAX_CLASSES, len(y) / 2) or (y % 1).any())
        model = "leastSquaresL2" if is_measured else "softmaxClassifierL2"
        model = "logRegL2" if kinds == 2 else model
    for name, known in MODELS.items():
        if model is known or (isinstance(model, str) and model.lower() == name.lower()):
            model = known()
    if not isinstance(model, lm.LinearModel):
        raise InputError(f"There is no model {model!r}; there are {', '.join(MODELS)}.")
    if has_own_objective(model):
        raise InputError(f"{type(model).__name__} has its own objective, whose F* is not known.")
    return model if bias is None else copy(model).set_params(bias=bias)


def _yardstick(problem: Problem, notes: list[str]) -> tuple[float, float, float]:
    """F* (NaN if there is none), what gaps are relative to, and the least gap that means much."""
    best = find_optimum(problem)
    if best is None:
        notes.append(
            "A starter folder cannot find F* with an L1 penalty, so the figure shows the objective."
        )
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
        if scale != best.f:
            notes.append("F* is zero up to rounding, so gaps are relative to F(0).")
        return best.f, scale, floor
    return math.nan, math.nan, math.nan


def _units(problem: Problem, curves: list[Curve]) -> list[str]:
    """A note, if most methods with one step for all columns crawl and the columns are unlike."""
    affected = [
        c for c in curves if c.method not in ("auto", "lbfgs") and not c.solver.needs_vector
    ]
    slow = [curve.method for curve in affected if curve.runs[0].gap[-1] > CRAWLING]
    if 2 * len(slow) <= len(affected) or not problem.data.norms.any():
        return []
    used = problem.data.norms > 0
    sizes = problem.data.norms[used] / np.sqrt((problem.X != 0).sum(axis=0)[used])
    small = np.sort(sizes)[len(sizes) // 10]  # among thousands of columns, a few are always tiny
    if sizes.max() < UNLIKE_UNITS * small:
        return []
    return [
        f"The columns' typical entries run from {small:.3g} to {sizes.max():.3g}, which slows"
        f" {', '.join(dict.fromkeys(slow))} to a crawl; try --standardize (standardize=True)."
    ]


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
