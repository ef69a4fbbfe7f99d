"""Random problems of the kinds that break solvers, and judges that share no code with ours."""

import warnings
from decimal import Decimal, localcontext
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse
from sklearn import linear_model

import linearModels as lm
import softmaxClassifier as sc

MODELS = [
    *(lm.leastSquares, lm.leastSquaresL2, lm.leastSquaresL1),
    *(lm.logReg, lm.logRegL2, lm.logRegL1),
    *(sc.softmaxClassifier, sc.softmaxClassifierL2, sc.softmaxClassifierL1),
    sc.softmaxClassifierGL1,
]
EPS = np.finfo(float).eps


class Case(NamedTuple):
    model: object
    X: np.ndarray
    y: np.ndarray
    is_sparse: bool
    traits: str

    @property
    def stored(self):
        return sparse.csr_array(self.X) if self.is_sparse else self.X


def kinds(model):
    """The model's loss and penalty, by name."""
    name = type(model).__name__
    penalty = next((p for p in ("GL1", "L1", "L2") if name.endswith(p)), None)
    return {"lea": "squares", "log": "logistic", "sof": "softmax"}[name[:3]], penalty


def draw(seed, tame=False):
    """Wide or tall, perhaps rank-deficient; unless tame, with wild scales, offsets and λ."""
    rng = np.random.default_rng(seed)
    model = MODELS[seed % 10](bias=bool(rng.integers(2)))
    loss, penalty = kinds(model)
    n, d = (int(np.exp(rng.uniform(*np.log(span)))) for span in ((5, 300), (1, 60)))
    if tame:
        n, d = int(rng.integers(60, 100)), int(rng.integers(2, 6))
    X, traits = rng.normal(size=(n, d)), []

    def has(trait, chance):
        found = rng.random() < chance
        if found:
            traits.append(trait)
        return found

    if not tame and has("correlated", 0.3):
        X += 10 ** rng.uniform(0, 2) * rng.normal(size=(n, 1))
    if has("zeros", 0.4):
        X *= rng.random((n, d)) < rng.uniform(0.5 if tame else 0.1, 0.8)
    is_polynomial = not tame and has("powers", 0.15)
    if is_polynomial:  # the labels follow powers of t, and the model sees those of t + offset
        t, powers = rng.uniform(-1, 1, (n, 1)), np.arange(1, min(d, rng.integers(2, 11)) + 1)
        X = np.hstack([3 * t**powers, X[:, len(powers) : len(powers) + rng.integers(3)]])
        d = X.shape[1]
    k = int(rng.integers(2, 6)) if loss == "softmax" else 1
    z = X @ (rng.normal(size=(d, k)) * (rng.random((d, 1)) < 0.5))
    z += (3 if tame else 10 ** rng.uniform(-2, 1)) * rng.normal(size=z.shape)
    if not tame and loss != "squares" and has("unequal", 0.3):
        z += z.std() * rng.uniform(1, 3) * np.linspace(1, -1, k)
    y = z[:, 0] if loss == "squares" else (z.argmax(axis=1) if k > 1 else (z[:, 0] > 0) * 1)
    if loss != "squares":
        y[:2] = 0, 1
    if is_polynomial:
        X[:, : len(powers)] = ((t + 10 ** rng.uniform(0, 3.5)) * 10 ** rng.uniform(-1, 2)) ** powers
    elif not tame:
        if d > 2 and has("dependent", 0.3):
            X[:, 0] = [X[:, 1], X[:, 1] - 2 * X[:, 2], 0, 7][rng.integers(4)]
        if has("offsets", 0.3):
            X += 10 ** rng.uniform(0, 8, d) * (rng.random(d) < 0.5)
        if has("scales", 0.5):
            X *= 10 ** rng.uniform(-8, 8, d if rng.random() < 0.7 else 1)
        if loss == "squares" and has("target", 0.4):
            y = (y + 10 ** rng.uniform(0, 6)) * 10 ** rng.uniform(-8, 8)
    if penalty:
        model.lammy = 10 ** (rng.uniform(-0.5, 1) if tame else rng.uniform(-4, 3))
        if is_polynomial and has("tiny", 0.5):
            model.lammy = 10 ** rng.uniform(-30, -4)
        if penalty != "L2" and not tame and rng.random() < 0.5:
            model.lammy = (model.lammy_max(X, y) or 1) * 10 ** rng.uniform(-4, 0.2)
    return Case(model, X, y, bool(rng.random() < 0.3), " ".join(traits))


def loss_and_slopes(loss, z, y):
    """From the definitions; z has a column per score."""
    if loss == "squares":
        return np.sum((z[:, 0] - y) ** 2) / 2, z - y[:, None]
    own = np.unique(y, return_inverse=True)[1]
    scores = np.hstack([0 * z, z]) if loss == "logistic" else z
    scores = scores - scores[np.arange(len(y)), own][:, None]
    losses = np.logaddexp.reduce(scores, axis=1)
    slopes = np.exp(scores - losses[:, None])
    slopes[np.arange(len(y)), own] = np.expm1(-losses)
    return losses.sum(), slopes[:, -z.shape[1] :]


def penalty_value(penalty, W):
    if penalty == "GL1":
        return np.sqrt((W**2).sum(axis=1)).sum()
    return {None: 0, "L2": (W**2).sum() / 2, "L1": np.abs(W).sum()}[penalty]


def objective(model, X, y, w, b):
    """F in extended precision, and how far one rounding of each entry of X could move it."""
    loss, penalty = kinds(model)
    W = np.asarray(w, np.longdouble).reshape(X.shape[1], -1)
    value, slopes = loss_and_slopes(loss, X.astype(np.longdouble) @ W + b, y)
    f = float(value + model.lammy * penalty_value(penalty, W))
    blur = 4 * EPS * (np.abs(X) @ np.abs(W) + np.abs(b))
    return f, float(np.sum(np.abs(slopes) * blur + blur**2))


def optimality_residual(model, X, y):
    """The largest violation of the optimality conditions, relative to the gradient at zero."""
    loss, penalty = kinds(model)
    W = model.w.reshape(X.shape[1], -1)
    slopes = loss_and_slopes(loss, X @ W + model.b, y)[1]
    g, axis = X.T @ slopes, (1 if penalty == "GL1" else ())
    if penalty in ("L1", "GL1"):
        size = np.sqrt(np.sum(W**2, axis=axis, keepdims=True))
        g = g + model.lammy * W / np.where(size > 0, size, 1)
        g = np.sqrt(np.sum(g**2, axis=axis, keepdims=True)) - model.lammy * (size == 0)
    else:
        g = np.abs(g + model.lammy * W)
    scale = np.linalg.norm(loss_and_slopes(loss, 0 * slopes, y)[1])
    columns = np.linalg.norm(X, axis=0)[:, None] + 1e-300
    bias = np.abs(slopes.sum(axis=0)).max() / np.sqrt(len(y)) * model.bias
    return max((g / columns).max(), bias) / scale


def by_scikit_learn(model, X, y):
    """(w, b) from scikit-learn, or None where it has no such model or gives up."""
    (loss, penalty), lammy = kinds(model), model.lammy
    shared = {"fit_intercept": model.bias}
    if loss == "squares":
        peer = {
            None: linear_model.LinearRegression(**shared),
            "L2": linear_model.Ridge(
                lammy, solver="lsqr" if sparse.issparse(X) else "svd", tol=1e-12, **shared
            ),
            "L1": linear_model.Lasso(lammy / len(y), tol=1e-12, **shared),
        }[penalty]
    elif penalty == "GL1" or (loss == "softmax" and len(set(y)) == 2):
        return None
    else:
        solver = {"solver": "saga", "l1_ratio": 1} if penalty == "L1" else {"solver": "newton-cg"}
        peer = linear_model.LogisticRegression(
            C=1 / lammy if penalty else np.inf, tol=1e-10, max_iter=50, **solver, **shared
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            peer.fit(X, y)
        except ValueError:  # its saga overflows on wild scales
            return None
    return peer.coef_.T, peer.intercept_


def by_polishing(model, X, y):
    """(w, b) after L-BFGS from the model's answer, in coordinates that whiten X."""
    loss, penalty = kinds(model)
    d = X.shape[1]
    A = np.hstack([X, np.full((len(y), 1), float(model.bias))])
    start = np.vstack([model.w.reshape(d, -1), np.reshape(model.b, (1, -1))])
    ridge = np.sqrt(model.lammy * (penalty == "L2")) * np.eye(d, d + 1)
    moving = np.append(start[:d].any(axis=1) | (penalty in (None, "L2")), True)
    stacked = np.vstack([A, ridge]) * moving
    lengths = np.linalg.norm(stacked, axis=0) + ~stacked.any(axis=0)
    _, sigma, Vt = np.linalg.svd(stacked / lengths, full_matrices=False)
    real = sigma > 1e-12
    basis = (Vt[real] / sigma[real, None] / lengths).T * moving[:, None]
    z, Z = A @ start, A @ basis

    def value_and_gradient(u):
        U = u.reshape(-1, start.shape[1])
        W = (start + basis @ U)[:d]
        value, slopes = loss_and_slopes(loss, z + Z @ U, y)
        size = {"GL1": np.linalg.norm(W, axis=1)[:, None], "L1": np.abs(W)}.get(penalty, 1)
        g = Z.T @ slopes + model.lammy * basis[:d].T @ (W / (size + 1e-300))
        return value + model.lammy * penalty_value(penalty, W), g.ravel()

    u = np.zeros(real.sum() * start.shape[1])
    if len(u):
        options = {"maxiter": 100, "ftol": 0, "gtol": 0}
        u = optimize.minimize(value_and_gradient, u, jac=True, method="L-BFGS-B", options=options).x
    W = start + basis @ u.reshape(-1, start.shape[1])
    return W[:d], W[d] * model.bias


def exactly(model, X, y):
    """F at the model's answer, and the least F that can be found, with no rounding in X.

    Gram-Schmidt to 200 digits gives an orthonormal basis of X's columns, where float64 is enough.
    """
    (loss, penalty), d = kinds(model), X.shape[1]
    precise = np.vectorize(Decimal, otypes=[object])
    with localcontext() as context:
        context.prec = 200
        A = precise(np.hstack([X, np.full((len(y), 1), float(model.bias))]))
        W = np.vstack([model.w.reshape(d, -1), np.reshape(model.b, (1, -1))])
        z = (A @ precise(W)).astype(float)
        ridge = Decimal(model.lammy * (penalty == "L2")).sqrt() * precise(np.eye(d, d + 1))
        rows, basis = len(y) + d, []
        for column in np.vstack([A, ridge, precise(np.eye(d + 1))]).T:
            before = column[:rows] @ column[:rows]
            for known in basis:
                column = column - known * (known[:rows] @ column[:rows])
            if column[:rows] @ column[:rows] > before * Decimal("1e-200"):
                basis.append(column / (column[:rows] @ column[:rows]).sqrt())
    B = np.array(basis, float).T
    Z, T = B[: len(y)], B[rows : rows + d]  # the changes in the scores and in the weights

    def value_and_gradient(u):
        U = u.reshape(-1, W.shape[1])
        V = W[:d] + T @ U
        value, slopes = loss_and_slopes(loss, z + Z @ U, y)
        size = {"GL1": np.linalg.norm(V, axis=1)[:, None], "L1": np.abs(V)}.get(penalty, 1)
        g = Z.T @ slopes + model.lammy * T.T @ (V / (size + 1e-300))
        return value + model.lammy * penalty_value(penalty, V), g.ravel()

    u, options = np.zeros(len(basis) * W.shape[1]), {"maxiter": 300, "ftol": 0, "gtol": 0}
    best = optimize.minimize(value_and_gradient, u, jac=True, method="L-BFGS-B", options=options)
    return value_and_gradient(u)[0], best.fun


def fit_quietly(model, X, y, **settings):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lm.ConvergenceWarning)
        return type(model)(**{**model.get_params(), **settings}).fit(X, y)


def examine(seed):
    """Fit a drawn problem; return its outcome and the solvers whose gap understates the error."""
    case = draw(seed)
    model, X, y = fit_quietly(case.model, case.stored, case.y), case.X, case.y
    able = [name for name, s in lm.SOLVERS.items() if s.fits(model.problem(X, y))]
    rng = np.random.default_rng(seed)
    cut_short = {"solver": able[rng.integers(len(able))], "maxPasses": int(rng.integers(1, 40))}
    fits = [model, fit_quietly(model, case.stored, y, **cut_short)]
    rivals = [(m.w, m.b) for m in fits] + [by_scikit_learn(model, X, y), by_polishing(model, X, y)]
    best = np.nanmin([sum(objective(model, X, y, *rival)) for rival in rivals if rival])
    false = []
    for fit in fits:
        f, rounding = objective(model, X, y, fit.w, fit.b)
        error = f - rounding - best
        if "powers" in case.traits:
            f, least = exactly(fit, X, y)
            error = max(error, max(f, fit.result.f) - least)
        if not error <= fit.result.gap + 1e-13 * f:
            false.append(fit.solver)
    return model.result.outcome, false
