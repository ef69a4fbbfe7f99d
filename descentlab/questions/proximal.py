"""Section 2.2: softmax with an L2, an L1 and a group-L1 penalty."""

import warnings
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from descentcore.arrays import Array
from descentcore.certificate import ConvergenceWarning
from descentlab.questions.answer import Answer, Curve, draw_gaps, sentence
from descentlab.questions.lab import Lab
from descentlab.report import style
from findMin import findMin
from proxGrad import proxGradGL1, proxGradL1
from softmaxClassifier import (
    softmaxClassifier,
    softmaxClassifierGL1,
    softmaxClassifierL1,
    softmaxClassifierL2,
)

MAX_ROWS = 150  # of W in a heat map


class Penalised(NamedTuple):
    name: str
    model: Any
    size: Callable[[Array], float]  # the penalty without λ, to check a solver's answer by


PENALTIES = {
    "findMin": Penalised("L2", softmaxClassifierL2, lambda W: np.sum(W**2) / 2),
    "proxGrad": Penalised("L1", softmaxClassifierL1, lambda W: np.abs(W).sum()),
    "proxGrad-group": Penalised(
        "group L1", softmaxClassifierGL1, lambda W: np.linalg.norm(W, axis=1).sum()
    ),
}


def fit(lab: Lab, key: str) -> Curve:
    """Call the solver as the assignment does, and watch its calls of funObj.

    That needs nothing back but (w, f), so it draws the curve of any student's solver.
    """
    X, y, lammy = lab.data.X, lab.data.y, lab.lammy
    model = PENALTIES[key].model(lammy, bias=False)
    loss = softmaxClassifier(bias=False).problem(X, y)
    seen, watching = [], 0.0

    def objective(W: Array) -> float:
        W = np.reshape(W, loss.shape)
        F = loss.objective(W) + lammy * PENALTIES[key].size(W)
        return F if np.isfinite(F) else np.inf

    def funObj(W: Array, X: Any, y: Any) -> tuple[float, Array]:
        nonlocal watching
        paused = perf_counter()
        seen.append(objective(W))
        lab.bar.done, lab.bar.total = len(seen), lab.passes
        watching += perf_counter() - paused
        return model.funObj(W, X, y)

    W, started = loss.zeros(), perf_counter()
    if key == "findMin":
        W, f = findMin(funObj, W, lab.passes, X, y)
    elif key == "proxGrad":
        W, f = proxGradL1(funObj, W, lammy, lab.passes, X, y)
    else:
        W, f = proxGradGL1(funObj, W, lammy, model.groups(*W.shape), lab.passes, X, y)
    seconds = perf_counter() - started - watching
    W = np.reshape(W, loss.shape)
    if not np.isclose(f, objective(W), rtol=1e-8):
        lab.notes.append(f"The solver reports f = {f:.10g} for a W whose F is {objective(W):.10g}.")
    # A trial point that the line search turned down is no iterate.
    objectives = np.append(np.minimum.accumulate(seen[:-1]), objective(W))
    return Curve(key, np.arange(1.0, len(objectives) + 1), objectives[None], W, seconds)


def compare_penalties(lab: Lab, count: int) -> Answer:
    """The question about the last of the first `count` penalties."""
    X, y, keys = lab.data.X, lab.data.y, [*PENALTIES][:count]
    curves = []
    for key in reversed(keys):
        pose = partial(PENALTIES[key].model(lab.lammy, bias=False).problem, X, y)
        optimum = lab.optimum(pose, f"@{PENALTIES[key].name}")
        curves.append(lab.curve(key, partial(fit, lab, key), optimum, own=key == keys[-1]))
    own, curves = curves[0], [curve for curve in reversed(curves) if curve]
    paths = {
        c.key: lab.known(f"path@{c.key}", partial(path, lab, c.key))
        for c in curves
        if c.key != "findMin"
    }
    paths = {key: value for key, value in paths.items() if value is not None}

    maps = [curve.key for curve in curves]
    pictures = [f"pixels {key}" for key in maps] if lab.data.name == "digits" else maps
    layout = [["gap", *maps, *["error"] * bool(paths)], ["gap", *pictures, *["used"] * bool(paths)]]
    widths = [3.2, *[4 / (len(maps) + 1)] * len(maps), *[2.3] * bool(paths)]
    figure, panels = lab.figure(layout, width_ratios=widths)
    axes = {ax.get_label(): ax for ax in panels}
    draw_gaps(axes["gap"], curves)
    draw_weights(axes, curves)
    if paths:
        draw_paths(axes["error"], axes["used"], paths, lab)
    return Answer(own, figure, describe(lab, curves, paths.get(own.key)))


ridge, lasso, group_lasso = (partial(compare_penalties, count=count) for count in (1, 2, 3))


def path(lab: Lab, key: str) -> Array | None:
    """Rows of λ, the error (on held-out rows if there are any) and the features used."""
    model = PENALTIES[key].model(bias=False, solver="proxGrad", tol=1e-4, maxPasses=500)
    lammies = model.lammy_max(lab.data.X, lab.data.y) * np.geomspace(1.01, 0.01, 13)
    if not lammies.any():
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # near enough to draw
        fits = [lab.measure(fitted.W) for fitted in model.path(lab.data.X, lab.data.y, lammies)]
    errors = [fit.get("valid_error", fit["train_error"]) for fit in fits]
    return np.array([lammies, errors, [fit["features_used"] for fit in fits]])


def draw_weights(axes: dict[str, Axes], curves: list[Curve]) -> None:
    """Each W on one colour scale, in which only an exact zero is white."""
    weights = np.nan_to_num([curve.w for curve in curves], posinf=0, neginf=0)
    d, top = weights.shape[1], np.abs(weights).max() or 1.0
    rows = np.sort(np.lexsort(-np.abs(weights).max(axis=2))[:MAX_ROWS])
    colours = colormaps["coolwarm"].with_extremes(bad="white")
    for curve, W in zip(curves, weights, strict=True):
        ax, shown = axes[curve.key], np.ma.masked_equal(W[rows], 0)
        image = ax.imshow(shown, colours, vmin=-top, vmax=top, aspect="auto", interpolation="none")
        ax.set(title=PENALTIES[curve.key].name, xlabel="class", xticks=[])
        ax.tick_params(left=curve is curves[0], labelleft=curve is curves[0])
        framed = [ax]
        if picture := axes.get(f"pixels {curve.key}"):
            norms = np.linalg.norm(W, axis=1).reshape(8, 8)
            picture.imshow(np.ma.masked_equal(norms, 0), "viridis_r", vmin=0)
            picture.set(xlabel=f"{W.any(axis=1).sum()} pixels\nin use", xticks=[], yticks=[])
            framed.append(picture)
        for panel in framed:
            panel.grid(False)
            panel.spines[:].set_visible(True)
    first = axes[curves[0].key]
    first.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    first.set_ylabel("feature" if d <= MAX_ROWS else f"the {MAX_ROWS} heaviest of {d:,} features")
    first.figure.colorbar(image, ax=ax, aspect=40, fraction=0.1, label="W (exact zeros are white)")


def draw_paths(error: Axes, used: Axes, paths: dict[str, Any], lab: Lab) -> None:
    for key, (lammies, errors, features) in paths.items():
        error.plot(lammies, errors, **style.look(key))
        used.plot(lammies, features, **style.look(key))
    for ax, what in (error, f"{error_name(lab)} error"), (used, "features used"):
        if lab.lammy:
            ax.axvline(lab.lammy, color="k", ls=":", lw=1.5, label=f"λ = {lab.lammy:g}")
        ax.set(ylabel=what, ylim=(0, None))
        style.log_axis(ax, "x")
    error.set_title("Expected, by λ" if lab.reference else "Other values of λ")
    used.set_xlabel("λ")


def error_name(lab: Lab) -> str:
    return "training" if lab.data.Xvalid is None else "validation"


def describe(lab: Lab, curves: list[Curve], path: Array | None) -> list[str]:
    fits = {PENALTIES[curve.key].name: lab.measure(curve.w) for curve in reversed(curves)}
    (name, own), W, kind = next(iter(fits.items())), curves[-1].w, error_name(lab)
    sentences = [
        f"with {name}, {own['nonzeros']:,} of {W.size:,} weights are not zero, and the model uses"
        f" {own['features_used']:,} of {len(W):,} features"
    ]
    errors = [
        f"{fit.get('valid_error', fit['train_error']):.3f} with {n}" for n, fit in fits.items()
    ]
    sentences.append(f"the {kind} error is {', '.join(errors)}")
    if len(fits) == 1 and "valid_error" in own:
        sentences[-1] += f", against {own['train_error']:.3f} on the training rows"
    if path is not None and "valid_error" in own:
        lammy, error, used = path[:, path[1].argmin()]
        sentences.append(
            "in the solution, "
            * bool(lab.reference)
            + f"of the {path.shape[1]} values of λ drawn, {lammy:.3g} validates best for {name}:"
            f" an error of {error:.3f} from {used:,.0f} features"
        )
    return [sentence(text) for text in sentences]
