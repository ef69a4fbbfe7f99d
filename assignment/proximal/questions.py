"""Section 2.2: softmax with an L2, an L1 and a group-L1 penalty."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from descentcore.arrays import Array, FunObj
from descentcore.certificate import ConvergenceWarning
from descentcore.penalties import L2, L1Norm
from descentlab.course.answer import Answer, sentence
from descentlab.course.lab import Lab
from descentlab.course.model import Hole, Question, Section
from descentlab.datasets.bundled import planted_features
from descentlab.racing.curve import Curve
from descentlab.racing.race import Race, Watched
from descentmodels.solvers import Solver
from findMin import findMin
from proxGrad import proxGradGL1, proxGradL1
from softmaxClassifier import (
    softmaxClassifier,
    softmaxClassifierGL1,
    softmaxClassifierL1,
    softmaxClassifierL2,
)

from .figures import Fit, draw_fits, error_name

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

PATH = np.geomspace(1.01, 0.01, 13)  # other values of λ, as shares of the one that zeroes W


class Penalised(NamedTuple):
    name: str
    model: Any
    size: Callable[[Array], float]  # the penalty without λ, to check a solver's answer by
    look: tuple[str, str, str]  # its label, colour and marker


PENALTIES = {
    "findMin": Penalised("L2", softmaxClassifierL2, L2(1).value, ("L2 by findMin", "#332288", "h")),
    "proxGrad": Penalised(
        "L1", softmaxClassifierL1, L1Norm(1).value, ("L1 by proxGradL1", "#EE7733", "p")
    ),
    "proxGrad-group": Penalised(
        "group L1",
        softmaxClassifierGL1,
        lambda W: np.linalg.norm(W, axis=1).sum(),
        ("group L1 by proxGradGL1", "#117733", "s"),
    ),
}


def solve(lab: Lab, key: str, own: bool) -> Curve | None:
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
    lab.classes()  # which refuses a continuous label
    keys = [*PENALTIES][:count]
    fits: list[Fit] = []
    for key in reversed(keys):  # its own first, in the table and if a hole is blank
        if curve := solve(lab, key, own=key == keys[-1]):
            path = None if key == "findMin" else lab.known(f"path@{key}", partial(refit, lab, key))
            fits.insert(0, Fit(PENALTIES[key].name, curve, path))
    if lab.settings.changes is not None:  # a sweep keeps only the curves
        return Answer(fits[-1].curve, Figure(), [])
    is_planted = lab.data.name == "planted" and lab.data.X.shape[1] == 100
    truth = planted_features() if is_planted else np.array([], dtype=int)

    sentences = [features_used(fits[-1], truth), validation(lab, fits), best_lammy(lab, fits[-1])]
    if len(sparse := [fit for fit in fits if fit.path is not None]) == 2:
        sentences.insert(0, at_equal_sparsity(lab, *sparse))
        sentences += lab.reference.explanation(lambda: what_is_removed(*sparse))
    shows = "Each W is a heat map with its zeros in white."
    return Answer(fits[-1].curve, draw_fits(lab, fits, truth), sentences, shows)


def refit(lab: Lab, key: str) -> Array | None:
    """Rows of λ, the error (on held-out rows if there are any) and the features used."""
    model = PENALTIES[key].model(bias=False, solver="proxGrad", tol=1e-4, maxPasses=500)
    lammies = model.lammy_max(lab.data.X, lab.data.y) * PATH
    if not lammies.any():
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # near enough to draw
        weights = [fitted.W for fitted in model.path(lab.data.X, lab.data.y, lammies)]
    return np.array([lammies, [error(lab, W) for W in weights], [W.any(1).sum() for W in weights]])


def error(lab: Lab, W: Array) -> float:
    measures = lab.measure(W)
    return measures.get("valid_error", measures["train_error"])


def validation(lab: Lab, fits: list[Fit]) -> str:
    errors = [f"{error(lab, fit.curve.w):.3f} with {fit.title}" for fit in reversed(fits)]
    text = f"the {error_name(lab)} is {', '.join(errors)}"
    if len(fits) == 1 and lab.data.Xvalid is not None:
        text += f", against {lab.measure(fits[0].curve.w)['train_error']:.3f} on the training rows"
    return sentence(text)


def features_used(fit: Fit, truth: Array) -> str:
    W = fit.curve.w
    used = W.any(axis=1)
    text = (
        f"with {fit.title}, {np.count_nonzero(W):,} of {W.size:,} weights are not zero, in"
        f" {used.sum():,} of {len(W):,} features"
    )
    if len(truth):
        text += f", among them {used[truth].sum()} of the {len(truth)} true ones"
    return sentence(text)


def best_lammy(lab: Lab, fit: Fit) -> str:
    if fit.path is None or lab.data.Xvalid is None:
        return ""
    lammy, least, used = fit.path[:, fit.path[1].argmin()]
    return (
        f"Of the {fit.path.shape[1]} values of λ drawn, {lammy:.3g} validates best for"
        f" {fit.name}{lab.reference.credit}: an error of {least:.3f}"
        f" from {used:,.0f} of the features."
    )


def at_equal_sparsity(lab: Lab, l1: Any, group: Any) -> str:
    """One λ does not make the two penalties equally strong, so compare them along their paths."""
    paths = group.path, l1.path
    fewest = min(used[errors.argmin()] for _, errors, used in paths)  # that a best fit uses
    limit = max(used[used >= fewest].min() for _, _, used in paths)  # neither is held to fewer
    least = [errors[used <= limit].min() for _, errors, used in paths]
    text = (
        f"With at most {limit:,.0f} of the features, the least {error_name(lab)}"
        f"{lab.reference.credit} is {least[0]:.3f} for group L1 and {least[1]:.3f} for L1."
    )
    if group.curve.w.any(axis=1).sum() > l1.curve.w.any(axis=1).sum():
        return f"At the same λ group L1 is the weaker penalty, and keeps more features. {text}"
    return text


# solution only
def what_is_removed(l1: Fit, group: Fit) -> list[str]:
    zeros = [np.sum(fit.curve.w[fit.curve.w.any(axis=1)] == 0) for fit in (l1, group)]
    return [
        "L1 removes single weights, and group L1 whole features: within the features in use,"
        f" L1 has {zeros[0]:,} zeros and group L1 {zeros[1]:,}.",
        "A row's 2-norm is at most its 1-norm, so group L1 needs a larger λ to drop a feature.",
    ]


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
        " threshold after each gradient step.",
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
        asks="Make each row of W a group, and let proxGradGL1 apply the group threshold"
        " after each gradient step. Compare the three penalties.",
        formulas=(
            r"V = W - \alpha \nabla f(W)",
            r"W_g \leftarrow \frac{V_g}{\|V_g\|}\, \max(0,\, \|V_g\| - \alpha \lambda)",
        ),
        experiment=partial(compare_penalties, count=3),
        holes=(GROUP_THRESHOLD, GROUP_SOLVER, GROUPS),
        written="What does the L1 penalty remove from W, and what does group L1 remove?",
    ),
]
