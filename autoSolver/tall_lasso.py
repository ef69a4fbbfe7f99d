"""The lasso on a tall table. XᵀX serves every step, every λ of a path, and the certificate."""

from collections.abc import Generator, Iterable

import numpy as np

from autoSolver import costs
from autoSolver.by_matrix import FEW, ByGram
from autoSolver.groups import Groups
from autoSolver.kernels import FastHessian
from autoSolver.search import point_at
from autoSolver.subproblem import FINAL_GAP, Goal
from descentcore.arrays import EPS, Array
from descentcore.compiled import can_compile, compiled
from descentcore.driver import Step
from descentcore.hessian import DIRECT_LIMIT
from descentcore.losses import Curvature, Squares
from descentcore.problem import Data, Problem
from descentcore.threads import DENSE_SHARE, slices, summed
from proxGrad import L1

FIT_PASSES, PATH_PASSES = 60, 1000  # about what a working set costs, in readings of X
EXACT = Goal(FINAL_GAP, FINAL_GAP)
SAMPLE = 31  # rows that show each column's usual value
UNUSUAL = 0.1  # with fewer entries than this share, a sparse product is the faster
SUMS = 4  # an entry of the gradient adds up this many sums over the rows, each with its rounding


def suits_gram(problem: Problem, passes: float) -> bool:
    """Whether this is a lasso whose XᵀX costs less than reading X so many times."""
    data = problem.data
    if not (isinstance(problem.loss, Squares) and type(problem.weight_penalty) is L1):
        return False
    is_cheap = costs.matrix(data, data.d) <= passes * costs.reading(data, data.size)
    return data.d <= FEW or (is_cheap and data.d <= min(data.n, DIRECT_LIMIT))


def is_tall_lasso(problem: Problem, w: Array) -> bool:
    """Whether XᵀX pays for one fit."""
    if not suits_gram(problem, FIT_PASSES):
        return False
    if problem.data.d <= FEW:
        return True
    pull = np.abs(problem.data.recall(Data.gradient, point_at(problem, w).slopes))
    return bool(np.count_nonzero(pull > problem.lammy) > FEW)  # or a small working set will do


class Quadratic:
    """The loss at the best bias for weights v: at_zero + cᵀv + ½vᵀHv. Rows of V are several v."""

    def __init__(self, problem: Problem) -> None:
        self.data = data = problem.data
        d, y = data.d, problem.y
        self.mean = problem.loss.best_constant(y) if data.bias else 0.0
        self.at_zero, slopes = problem.loss.evaluate(np.full(data.n, self.mean), y)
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
        self.passes = 1 + costs.in_passes(data, costs.matrix(data, d))

    def inner(self, v: Array) -> ByGram:
        groups = Groups.of_singles(np.zeros(len(v)))
        return ByGram(groups, v, self.H @ v + self.c, self.H)

    def terms(self, V: Array) -> Array:
        """‖y‖ + Σ_j ‖x_j v_j‖, which the residuals are the difference of."""
        return (2 * self.at_zero) ** 0.5 + np.abs(V) @ self.norms

    def steps(self, V: Array, lammies: Array, passes: Iterable[float]) -> list[Step]:
        """With the duality gaps of the scaled residuals, widened by all that rounding may hide."""
        data, G, terms = self.data, V @ self.H + self.c, self.terms(V)
        slope, penalty = (G * V).sum(axis=1), lammies * np.abs(V).sum(axis=1)
        loss = self.at_zero + (V @ self.c + slope) / 2
        longest = (np.abs(G) + (self.rounding * terms)[:, None] * self.norms).max(axis=1)
        scale = lammies / np.maximum(lammies, longest)
        gaps = (1 - scale) ** 2 * loss + penalty + scale * slope
        W = np.concatenate([V, self.mean - V @ self.means[:, None]], axis=1) if data.bias else V
        raw_terms = np.abs(W) @ data.raw_norms + abs(self.mean) * data.n**0.5
        gaps += 2 * self.rounding * terms**2 + (self.rounding * raw_terms) ** 2
        figures = zip(W, (loss + penalty).tolist(), passes, gaps.tolist(), strict=True)
        return [Step(w, f, spent, guess=np.inf, gap=gap) for w, f, spent, gap in figures]


def _moments(data: Data, slopes: Array) -> tuple[Array, Array, Array]:
    """SᵀS and Sᵀ slopes for S = X - offsets, and the offsets, which the bias absorbs.

    Dummy columns, standardised or not, are sparse once their usual value is taken off.
    """
    if data.bias and not data.is_sparse and data.d > FEW:
        sample = data.X[np.linspace(0, data.n - 1, SAMPLE, dtype=int)]
        usual = np.median(sample, axis=0)
        if np.mean(sample != usual) < UNUSUAL and can_compile():

            def of_share(rows: slice) -> Array:
                sums = np.zeros((data.d + 2, data.d + 1))
                compiled(_unusual_moments)(data.X[rows], usual, slopes[rows], sums)
                return sums

            sums = summed(of_share, slices(data.n, data.size / DENSE_SHARE))
            gram = sums[:-1] + sums[:-1].T
            np.fill_diagonal(gram, sums.diagonal())
            return gram, sums[-1], usual
    gram = FastHessian(data, Curvature(np.ones(data.n))).matrix()
    return gram, data.recall(Data.gradient, slopes), np.zeros(data.d)


def _unusual_moments(X: Array, usual: Array, slopes: Array, sums: Array) -> None:
    """Add up the lower half of SᵀS, and Sᵀ slopes in a last row."""
    n, d = X.shape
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


def _solve(inner: ByGram, lammy: float) -> None:
    inner.groups.lammies[:] = lammy
    if inner.v.any() or inner.miss() > FINAL_GAP:  # at λ_max, rounding must not let a weight in
        inner.minimise(EXACT)


def tall_lasso_steps(problem: Problem, w: Array) -> Generator[Step, None, tuple[Array, float]]:
    """Returns the weights and the passes, for a working set to finish if rounding demands it."""
    quadratic = Quadratic(problem)
    inner = quadratic.inner(w[: problem.data.d])

    def step() -> Step:
        passes = quadratic.passes + costs.in_passes(problem.data, inner.work)
        return quadratic.steps(inner.v[None], np.array([problem.lammy]), [passes])[0]

    _solve(inner, problem.lammy)
    yield step()
    noise = quadratic.rounding * quadratic.terms(inner.v) * quadratic.norms
    inner.g -= inner.groups.inwards(inner.v, noise)
    inner.minimise(EXACT)
    last = step()
    yield last
    return last.w, last.passes


def tall_lasso_path(problem: Problem, lammies: Array) -> list[Step]:
    """A step for each λ, most of which are proved optimal."""
    quadratic, V = Quadratic(problem), np.empty((len(lammies), problem.data.d))
    inner, work = quadratic.inner(np.zeros(problem.data.d)), np.empty(len(lammies))
    for i, lammy in enumerate(lammies.tolist()):
        _solve(inner, lammy)
        V[i], work[i], inner.work = inner.v, inner.work, 0.0
    passes = costs.in_passes(problem.data, work)
    passes[:1] += quadratic.passes
    return quadratic.steps(V, lammies, passes.tolist())
