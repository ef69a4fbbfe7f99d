"""Right answers in plain numpy, for dense X. Each section is added to the file that it names."""

import numpy as np

# in findMin.py


def steepestDirection(g, norm):
    if norm == 1:
        j = np.unravel_index(np.abs(g).argmax(), g.shape)
        p = np.zeros(g.shape)
        p[j] = -g[j]
        return p
    return -g if norm == 2 else -np.sum(np.abs(g)) * np.sign(g)


# in coordinateDescent.py


def coordinate_lipschitz(X, lammy, curvature=0.25):
    return curvature * np.sum(X * X, axis=0) + lammy


def coordinate_pass(X, y, w, Xw, order, steps, loss, lammy, l1):
    for j in order:
        residual = loss.slope(Xw, y)
        change = -steps[j] * (X[:, j] @ residual + lammy[j] * w[j])
        w[j] += change
        Xw += change * X[:, j]


def sampleDiscrete(p, size=None, rng=None):
    return np.random.choice(len(p), size, p=p)


def lipschitz_rule(L):
    return L / np.sum(L), 1.0 / L


def uniform_rule(L):
    return np.ones(L.size) / L.size, L**-1.0


def greedy_choice(g):
    return np.abs(g).argmax()


# in proxGrad.py


def softThreshold(w, threshold):
    return np.sign(w) * np.maximum(np.abs(w) - threshold, 0)


def groupSoftThreshold(w, threshold, groups):
    new = np.zeros(w.shape)
    for label in np.unique(groups):
        part = w[groups == label]
        size = np.linalg.norm(part)
        if size > 0:
            new[groups == label] = part / size * softThreshold(size, threshold)
    return new


def halving(funObj, w, prox, penalty, maxEvals, args):
    """Start each search at 1, and halve until f is under its quadratic bound."""
    f, g = funObj(w, *args)
    alpha = 1.0
    for _ in range(maxEvals - 1):
        new = prox(w - alpha * g, alpha)
        f_new, g_new = funObj(new, *args)
        s = new - w
        if f_new > f + np.sum(g * s) + np.sum(s * s) / (2 * alpha):
            alpha /= 2
            continue
        w, f, g, alpha = new, f_new, g_new, 1.0
        if np.abs(s).max() < 1e-5:
            break
    return w, f + penalty(w)


def proxGradL1(funObj, w, lammy, maxEvals, *args, tol=None, verbose=0):
    def prox(v, alpha):
        return softThreshold(v, alpha * lammy)

    return halving(funObj, w, prox, lambda w: lammy * np.abs(w).sum(), maxEvals, args)


def proxGradGL1(funObj, w, lammy, groups, maxEvals, *args, tol=None, verbose=0):
    def prox(v, alpha):
        return groupSoftThreshold(v, lammy * alpha, groups=groups)

    def penalty(w):
        return lammy * sum(np.linalg.norm(w[groups == label]) for label in np.unique(groups))

    return halving(funObj, w, prox, penalty, maxEvals, args)


# in softmaxClassifier.py


def funObj(self, w, X, y):
    f, g = self.loss(w, X, y)
    return f + 0.5 * self.lammy * np.linalg.norm(w) ** 2, g + self.lammy * w


def groups(self, d, k):
    return np.tile(np.arange(d)[:, None], (1, k))


# in stochasticGradient.py


def sgd_pass(X, y, w, order, steps, loss, lammy):
    for step, i in zip(steps, order, strict=True):
        w -= step * (loss.slope(X[i] @ w, y[i]) * X[i] + lammy / len(y) * w)


def update_average(average, w, t):
    average += (w - average) / t


def adagrad_pass(X, y, w, squares, order, alpha, delta, loss, lammy):
    for i in order:
        g = loss.slope(X[i] @ w, y[i]) * X[i] + lammy * w / len(X)
        squares += g**2
        w -= alpha * g / np.sqrt(squares + delta)


def sag_memory(X, w):
    return np.zeros(len(X)), np.zeros(len(w))


def sag_pass(X, y, w, memory, order, alpha, loss, lammy):
    slopes, total = memory
    for i in order:
        slope = loss.slope(X[i] @ w, y[i])
        total += (slope - slopes[i]) * X[i]
        slopes[i] = slope
        w -= alpha * (total / len(y) + lammy / len(X) * w)


def sag_step_size(X, lammy, curvature=0.25):
    return 1 / (np.max(np.sum(X**2, axis=1)) * curvature + lammy / len(X))
