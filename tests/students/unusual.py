"""Right answers that share little with ours: loops, momentum, and SAG's whole n x d memory."""

import numpy as np

# in findMin.py


def steepestDirection(g, norm):
    if norm == np.inf:
        return np.linalg.norm(g.ravel(), 1) * ((g < 0) * 1.0 - (g > 0))
    if norm == 2:
        return 0 - g
    first = max(range(g.size), key=lambda j: abs(g.flat[j]))
    return -g * np.eye(g.size)[first].reshape(g.shape)


# in coordinateDescent.py


def coordinate_lipschitz(X, lammy, curvature=0.25):
    return np.diag(curvature * X.T @ X) + lammy


def coordinate_pass(X, y, w, Xw, order, steps, loss, lammy, l1):
    columns = np.array(X.T)
    Xw[:] = X @ w  # once a pass, against drift
    for j in order:
        old = w[j]
        w[j] = old - steps[j] * (sum(columns[j] * loss.slope(Xw, y)) + (lammy * w)[j])
        Xw[:] = Xw + columns[j] * (w[j] - old)


def sampleDiscrete(p, size=None, rng=None):
    import random

    drawn = random.choices(range(len(p)), weights=p, k=size or 1)
    return drawn if size else drawn[0]


def lipschitz_rule(L):
    return [Lj / sum(L) for Lj in L], np.reciprocal(L)


def uniform_rule(L):
    return [1 / len(L)] * len(L), np.reciprocal(L)


def greedy_choice(g):
    return int(np.argsort(-(g**2), kind="stable")[0])


# in proxGrad.py


def softThreshold(w, threshold):
    return w - np.clip(w, -threshold, threshold)


def lengths(w, groups):
    return np.sqrt([np.sum(w[groups == label] ** 2) for label in groups.flat]).reshape(w.shape)


def groupSoftThreshold(w, threshold, groups):
    return w * np.maximum(0, 1 - threshold / (lengths(w, groups) + 1e-12))


def proxGradL1(funObj, w, lammy, maxEvals, *args, tol=None, verbose=0):
    """FISTA with a fixed step from a power iteration, thresholding entry by entry."""
    g, v = funObj(w, *args)[1], np.random.randn(*w.shape)
    for _ in range(20):
        v = funObj(w + v / np.linalg.norm(v), *args)[1] - g
    alpha, ahead = 0.8 / np.linalg.norm(v), w
    for k in range(min(maxEvals - 22, 150)):
        moved = ahead - alpha * funObj(ahead, *args)[1]
        new = np.reshape([softThreshold(x, alpha * lammy) for x in moved.flat], w.shape)
        ahead, w = new + k / (k + 3) * (new - w), new
    return [w, funObj(w, *args)[0] + lammy * np.abs(w).sum()]


def proxGradGL1(funObj, w, lammy, groups, maxEvals, *args, tol=None, verbose=0):
    """A flat w, a threshold of its own, a step that grows, and a loose stopping rule."""
    shape, w, groups = w.shape, w.ravel(), groups.ravel()

    def whole(w):
        f, g = funObj(w.reshape(shape), *args)
        sizes = np.sqrt(np.bincount(groups, w**2))
        return f + lammy * sizes.sum(), g.ravel()

    (F, g), alpha = whole(w), 1e-3
    for _ in range(maxEvals - 1):
        v = w - alpha * g
        new = v * np.maximum(0, 1 - alpha * lammy / (lengths(v, groups) + 1e-300))
        F_new, g_new = whole(new)
        if np.abs(new - w).max() < 1e-2 * alpha:
            break
        w, F, g, alpha = (new, F_new, g_new, 1.5 * alpha) if F_new < F else (w, F, g, alpha / 3)
    return w.reshape(shape), F


# in softmaxClassifier.py


def funObj(self, w, X, y):
    scores, own = X @ w, np.equal.outer(y, np.unique(y))
    totals = np.exp(scores).sum(axis=1, keepdims=True)
    f = np.log(totals).sum() - scores[own].sum() + self.lammy * np.trace(w.T @ w) / 2
    return f, X.T @ (np.exp(scores) / totals - own) + self.lammy * w


def groups(self, d, k):
    return np.array([[7 * (d - j)] * k for j in range(d)])


# in stochasticGradient.py


def gradient(X, y, w, i, loss, lammy):
    return X[i] * loss.slope(np.dot(w, X[i]), y[i]) + lammy * w / X.shape[0]


def sgd_pass(X, y, w, order, steps, loss, lammy):
    for t in range(len(order)):
        w[:] = w - steps[t] * gradient(X, y, w, order[t], loss, lammy)


def update_average(average, w, t):
    average[:] = ((t - 1) * average + w) / t


def adagrad_pass(X, y, w, squares, order, alpha, delta, loss, lammy):
    for i in order:
        g = gradient(X, y, w, i, loss, lammy)
        squares[:] = squares + g * g
        w -= alpha * np.diag((delta + squares) ** -0.5) @ g


def sag_memory(X, w):
    return {"gradients": np.zeros(X.shape), "sum": np.zeros(X.shape[1])}


def sag_pass(X, y, w, memory, order, alpha, loss, lammy):
    for i in order:
        g = gradient(X, y, w, i, loss, lammy)
        memory["sum"] = memory["sum"] + g - memory["gradients"][i]
        memory["gradients"][i] = g
        w -= alpha / len(X) * memory["sum"]


def sag_step_size(X, lammy, curvature=0.25):
    return min(1 / (curvature * x @ x + lammy / len(X)) for x in X)
