"""Section 2.2: softmax with an L2, an L1 and a group-L1 penalty."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from descentcore.arrays import Array, FunObj
from descentcore.certificate import ConvergenceWarning
from descentlab.course.answer import Answer, draw_gaps, sentence
from descentlab.course.lab import Lab
from descentlab.course.model import Hole, Question, Section
from descentlab.racing.curve import Curve
from descentlab.racing.race import Race, Watched
from descentlab.show import style
from descentmodels.solvers import Solver
from findMin import findMin
from proxGrad import proxGradGL1, proxGradL1
from softmaxClassifier import (
    softmaxClassifier,
    softmaxClassifierGL1,
    softmaxClassifierL1,
    softmaxClassifierL2,
)

SECTION = Section(
    "2.2",
    "Proximal gradient",
    problem="Softmax with no bias",
    formula=r"f(W) = \sum_i \left(\log\, \sum_c\, e^{w_c^T x_i} - w_{y_i}^T x_i\right)",
    data="planted",
    lammy=10,
    passes=500,
)

L2_OBJECTIVE = Hole("softmaxClassifier.py", "softmaxClassifierL2.funObj", points=2)
THRESHOLD = Hole("proxGrad.py", "softThreshold", points=1)
L1_SOLVER = Hole("proxGrad.py", "proxGradL1", points=2)
GROUP_THRESHOLD = Hole("proxGrad.py", "groupSoftThreshold", points=1)
GROUP_SOLVER = Hole("proxGrad.py", "proxGradGL1", points=2)
GROUPS = Hole("softmaxClassifier.py", "softmaxClassifierGL1.groups", points=1)

MAX_ROWS = 150  # of W in a heat map


class Penalised(NamedTuple):
    name: str
    model: Any
    size: Callable[[Array], float]  # the penalty without λ, to check a solver's answer by
    look: tuple[str, str, str]  # its label, colour and marker


PENALTIES = {
    "findMin": Penalised(
        "L2", softmaxClassifierL2, lambda W: np.sum(W**2) / 2, ("L2 by findMin", "#332288", "h")
    ),
    "proxGrad": Penalised(
        "L1", softmaxClassifierL1, lambda W: np.abs(W).sum(), ("L1 by proxGradL1", "#EE7733", "p")
    ),
    "proxGrad-group": Penalised(
        "group L1",
        softmaxClassifierGL1,
        lambda W: np.linalg.norm(W, axis=1).sum(),
        ("group L1 by proxGradGL1", "#117733", "s"),
    ),
}


def fit(lab: Lab, key: str, own: bool) -> Curve | None:
    """Call the solver as the assignment does, and measure it by the true objective."""
    X, y, lammy, penalised = lab.data.X, lab.data.y, lab.lammy, PENALTIES[key]
    model = penalised.model(lammy, bias=False)
    loss = softmaxClassifier(bias=False).problem(X, y)

    def minimise(watched: FunObj, w: Array, maxEvals: int) -> Any:
        def funObj(W: Array, X: Any, y: Any) -> tuple[float, Array]:
            return watched(W)

        W = w.reshape(loss.shape)
        if key == "findMin":
            return findMin(funObj, W, maxEvals, X, y)
        if key == "proxGrad":
            return proxGradL1(funObj, W, lammy, maxEvals, X, y)
        return proxGradGL1(funObj, W, lammy, model.groups(*W.shape), maxEvals, X, y)

    solver = Solver(Watched(minimise, lambda W: model.funObj(W, X, y)), 0)
    race = Race(loss, lambda W: loss.objective(W) + lammy * penalised.size(W))
    optimum = lab.optimum(partial(model.problem, X, y), f"@{penalised.name}")
    return lab.race(solver.called(key, *penalised.look), race, optimum, own)


def compare_penalties(lab: Lab, count: int) -> Answer:
    """The question about the last of the first `count` penalties."""
    keys = [*PENALTIES][:count]
    fits = {key: fit(lab, key, own=key == keys[-1]) for key in reversed(keys)}
    curves = [curve for key in keys if (curve := fits[key])]
    own = curves[-1]
    paths = {
        key: lab.known(f"path@{key}", partial(path, lab, key)) for key in keys[1:] if fits[key]
    }
    paths = {key: value for key, value in paths.items() if value is not None}

    maps = [curve.solver.name for curve in curves]
    pictures = [f"pixels {key}" for key in maps] if lab.data.name == "digits" else maps
    layout = [["gap", *maps, *["error"] * bool(paths)], ["gap", *pictures, *["used"] * bool(paths)]]
    widths = [3.2, *[4 / (len(maps) + 1)] * len(maps), *[2.3] * bool(paths)]
    figure, panels = lab.figure(layout, width_ratios=widths)
    axes = {ax.get_label(): ax for ax in panels}
    draw_gaps(axes["gap"], curves)
    draw_weights(axes, curves)
    if paths:
        draw_paths(axes["error"], axes["used"], paths, lab)
    return Answer(own, figure, describe(lab, curves, paths.get(own.solver.name)))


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
        ax, shown = axes[curve.solver.name], np.ma.masked_equal(W[rows], 0)
        image = ax.imshow(shown, colours, vmin=-top, vmax=top, aspect="auto", interpolation="none")
        ax.set(title=PENALTIES[curve.solver.name].name, xlabel="class", xticks=[])
        ax.tick_params(left=curve is curves[0], labelleft=curve is curves[0])
        framed = [ax]
        if picture := axes.get(f"pixels {curve.solver.name}"):
            norms = np.linalg.norm(W, axis=1).reshape(8, 8)
            picture.imshow(np.ma.masked_equal(norms, 0), "viridis_r", vmin=0)
            picture.set(xlabel=f"{W.any(axis=1).sum()} pixels\nin use", xticks=[], yticks=[])
            framed.append(picture)
        for panel in framed:
            panel.grid(False)
            panel.spines[:].set_visible(True)
    first = axes[curves[0].solver.name]
    first.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    first.set_ylabel("feature" if d <= MAX_ROWS else f"the {MAX_ROWS} heaviest of {d:,} features")
    first.figure.colorbar(image, ax=ax, aspect=40, fraction=0.1, label="W (exact zeros are white)")


def draw_paths(error: Axes, used: Axes, paths: dict[str, Any], lab: Lab) -> None:
    for key, (lammies, errors, features) in paths.items():
        _, colour, marker = PENALTIES[key].look
        error.plot(lammies, errors, color=colour, marker=marker)
        used.plot(lammies, features, color=colour, marker=marker)
    for ax, what in (error, f"{error_name(lab)} error"), (used, "features used"):
        if lab.lammy:
            ax.axvline(lab.lammy, color="k", ls=":", lw=1.5, label=f"λ = {lab.lammy:g}")
        ax.set(ylabel=what, ylim=(0, None))
        style.log_axis(ax, "x")
    error.set_title("Expected, by λ" if lab.reference.is_students_work else "Other values of λ")
    used.set_xlabel("λ")


def error_name(lab: Lab) -> str:
    return "training" if lab.data.Xvalid is None else "validation"


def describe(lab: Lab, curves: list[Curve], path: Array | None) -> list[str]:
    fits = {PENALTIES[curve.solver.name].name: lab.measure(curve.w) for curve in reversed(curves)}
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
            * lab.reference.is_students_work
            + f"of the {path.shape[1]} values of λ drawn, {lammy:.3g} validates best for {name}:"
            f" an error of {error:.3f} from {used:,.0f} features"
        )
    return [sentence(text) for text in sentences]


QUESTIONS = [
    Question(
        "2.2.1",
        SECTION,
        "Softmax with an L2 penalty",
        asks="Add half the squared Frobenius norm of W, times λ, to the softmax loss and its"
        " gradient. Minimise the sum with findMin.",
        formulas=(r"F(W) = f(W) + \frac{\lambda}{2} \|W\|_F^2",),
        experiment=partial(compare_penalties, count=1),
        holes=(L2_OBJECTIVE,),
    ),
    Question(
        "2.2.2",
        SECTION,
        "Softmax with an L1 penalty",
        asks="Give proxGradL1 the softmax loss alone. It deals with the L1 penalty by a soft"
        " threshold after each gradient step, which sets weights to exactly zero.",
        formulas=(
            r"V = W - \alpha \nabla f(W)",
            r"W_{jc} \leftarrow \mathrm{sign}(V_{jc})\, \max(0,\, |V_{jc}| - \alpha \lambda)",
        ),
        experiment=partial(compare_penalties, count=2),
        holes=(THRESHOLD, L1_SOLVER),
    ),
    Question(
        "2.2.3",
        SECTION,
        "Softmax with a group-L1 penalty",
        asks="Make each row of W a group, and let proxGradGL1 threshold whole groups. A row of"
        " zeros is a feature that the model does without.",
        formulas=(
            r"V = W - \alpha \nabla f(W)",
            r"W_g \leftarrow \frac{V_g}{\|V_g\|}\, \max(0,\, \|V_g\| - \alpha \lambda)",
        ),
        experiment=partial(compare_penalties, count=3),
        holes=(GROUP_THRESHOLD, GROUP_SOLVER, GROUPS),
        written="What does the L1 penalty remove from W, and what does group L1 remove?",
    ),
]
