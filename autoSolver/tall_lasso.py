"""The lasso on a tall table. XᵀX serves every step, every λ of a path, and the certificate."""

from collections.abc import Generator
from weakref import WeakKeyDictionary

import numpy as np

from autoSolver import costs
from autoSolver.by_matrix import FEW, ByGram
from autoSolver.factor import Factor
from autoSolver.groups import Groups
from autoSolver.kernels import FastHessian
from autoSolver.search import point_at
from autoSolver.subproblem import FINAL_GAP, Goal
from descentcore.arrays import EPS, TINY, Array
from descentcore.compiled import can_compile, compiled
from descentcore.driver import Step
from descentcore.hessian import DIRECT_LIMIT
from descentcore.losses import Curvature, Squares
from descentcore.problem import Data, Problem
from descentcore.threads import DENSE_SHARE, slices, summed
from proxGrad import L1

FIT_PASSES, PATH_PASSES = 60, 1000  # about what a working set costs, in readings of X
SAMPLE = 31  # rows that show each column's usual value
UNUSUAL = 0.1  # with fewer entries than this share, a sparse product is the faster
SUMS = 4  # an entry of the gradient adds up this many sums over the rows, each with its rounding


def is_tall_lasso(problem: Problem, w: Array) -> bool:
    """Whether XᵀX pays. Only a path brings the same data twice."""
    data = problem.data
    if not (isinstance(problem.loss, Squares) and type(problem.weight_penalty) is L1):
        return False
    if data.d <= FEW or _known.get(data):
        return True
    is_path, _known[data] = data in _known, None
    passes = (PATH_PASSES if is_path else FIT_PASSES) * costs.reading(data, data.size)
    if data.d > min(data.n, DIRECT_LIMIT) or costs.matrix(data, data.d, data.size) > passes:
        return False
    if is_path:
        return True
    pull = np.abs(data.recall(Data.gradient, point_at(problem, w).slopes))
    return bool(np.count_nonzero(pull > problem.lammy) > FEW)  # or a small working set will do


class Quadratic:
    """The loss at the best bias for weights v: at_zero + cᵀv + ½vᵀHv."""

    def __init__(self, problem: Problem) -> None:
        data, d, self.y = problem.data, problem.data.d, problem.y
        self.mean = problem.loss.best_constant(self.y) if data.bias else 0.0
        self.at_zero, slopes = problem.loss.evaluate(np.full(data.n, self.mean), self.y)
        gram, self.c, self.means = _moments(data, slopes)
        self.H = gram[:d, :d]
        if data.bias:
            means = gram[d, :d] / data.n
            self.H = self.H - np.outer(gram[d, :d], means)
            self.c, self.means = self.c[:d] - means * self.c[d], self.means + means
        self.norms = np.sqrt(gram.diagonal()[:d])
        self.rounding = SUMS * EPS * (4 + data.n**0.5)  # of xᵀu, relative to ‖x‖ ‖u‖
        # A column that is constant has only rounding left, perhaps below zero.
        np.fill_diagonal(self.H, np.maximum(self.H.diagonal(), EPS * self.norms**2))
        self.groups = Groups.of_singles(np.zeros(d))
        self.factor, self.last = Factor(), (np.zeros(d), self.c)

    def gradient(self, v: Array) -> Array:
        """Hv + c. Each λ of a path starts where the last was certified."""
        if not np.array_equal(self.last[0], v):
            self.last = v.copy(), self.H @ v + self.c
        return self.last[1]

    def terms(self, v: Array) -> float:
        """‖y‖ + Σ_j ‖x_j v_j‖, which the residuals are the difference of."""
        return (2 * self.at_zero) ** 0.5 + float(self.norms @ np.abs(v))

    def step(self, problem: Problem, v: Array, passes: float) -> Step:
        """With the duality gap of the scaled residuals, widened by all that rounding may hide."""
        data, lammy = problem.data, problem.lammy
        g = self.gradient(v)
        loss, penalty = self.at_zero + float(v @ (self.c + g)) / 2, problem.weight_penalty.value(v)
        terms = self.terms(v)
        longest = float((np.abs(g) + self.rounding * terms * self.norms).max())
        scale = lammy / max(lammy, longest)
        gap = (1 - scale) ** 2 * loss + penalty + scale * float(g @ v)
        w = np.append(v, self.mean - self.means @ v) if data.bias else v
        raw_terms = float(data.raw_norms @ np.abs(w)) + abs(self.mean) * data.n**0.5
        gap += 2 * self.rounding * terms**2 + (self.rounding * raw_terms) ** 2
        return Step(w, loss + penalty, passes, guess=np.inf, gap=gap)


def _moments(data: Data, slopes: Array) -> tuple[Array, Array, Array]:
    """SᵀS and Sᵀ slopes for S = X - offsets, and the offsets, which the bias absorbs.

    Dummy columns, standardised or not, are sparse once their usual value is taken off.
    """
    if data.bias and not data.is_sparse and data.d > FEW:
        sample = data.X[np.linspace(0, data.n - 1, SAMPLE, dtype=int)]
        usual = np.median(sample, axis=0)
        if np.mean(sample != usual) < UNUSUAL and can_compile():
            run, shares = compiled(_unusual_moments), slices(data.n, data.size / DENSE_SHARE)
            sums = summed(lambda rows: run(data.X[rows], usual, slopes[rows]), shares)
            gram = sums[:-1] + sums[:-1].T
            np.fill_diagonal(gram, sums.diagonal())
            return gram, sums[-1], usual
    gram = FastHessian(data, Curvature(np.ones(data.n))).matrix()
    return gram, data.recall(Data.gradient, slopes), np.zeros(data.d)


def _unusual_moments(X: Array, usual: Array, slopes: Array) -> Array:
    """The lower half of SᵀS, and Sᵀ slopes in a last row."""
    n, d = X.shape
    sums = np.zeros((d + 2, d + 1))
    where, values = np.empty(d + 1, np.uint32), np.empty(d + 1)
    for i in range(n):
        count = 0
        for j in range(d):
            if X[i, j] != usual[j]:
                where[count], values[count], count = j, X[i, j] - usual[j], count + 1
        where[count], values[count] = d, 1.0
        for a in range(count + 1):
            sums[d + 1, where[a]] += values[a] * slopes[i]
            for b in range(a + 1):
                sums[where[a], where[b]] += values[a] * values[b]
    return sums


_known: "WeakKeyDictionary[Data, Quadratic | None]" = WeakKeyDictionary()


def tall_lasso_steps(problem: Problem, w: Array) -> Generator[Step, None, tuple[Array, float]]:
    """Returns the weights and the passes, for a working set to finish if rounding demands it."""
    data, passes = problem.data, 1.0
    quadratic = _known.get(data)
    if quadratic is None or quadratic.y is not problem.y:
        quadratic = _known[data] = Quadratic(problem)
        passes += costs.in_passes(data, costs.matrix(data, data.d, data.size))
    v, groups = w[: data.d], quadratic.groups
    groups.lammies[:] = problem.lammy
    inner = ByGram(groups, v, quadratic.gradient(v), quadratic.H, quadratic.factor)
    if not inner.explore(FINAL_GAP * problem.lammy / (quadratic.norms.max() + TINY)):
        inner.polish(0.0)
    yield quadratic.step(problem, inner.v, passes)  # on a path, one round is mostly enough
    goal = Goal(FINAL_GAP, FINAL_GAP)
    inner.minimise(goal)
    yield quadratic.step(problem, inner.v, passes + costs.in_passes(data, inner.work))
    noise = quadratic.rounding * quadratic.terms(inner.v) * quadratic.norms
    inner.g -= groups.inwards(inner.v, noise)
    inner.minimise(goal)
    step = quadratic.step(problem, inner.v, passes + costs.in_passes(data, inner.work))
    yield step
    return step.w, step.passes
