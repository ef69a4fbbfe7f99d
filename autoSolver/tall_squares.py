"""Ridge and the lasso on a tall table. XᵀX serves every step, every λ, and the certificate."""

from collections.abc import Generator

import numpy as np

from autoSolver import costs
from autoSolver.by_matrix import FEW, ByGram
from autoSolver.groups import Groups
from autoSolver.moments import moments
from autoSolver.search import point_at
from autoSolver.subproblem import FINAL_GAP, Goal
from descentcore.algebra import cholesky, damped_solver
from descentcore.arrays import EPS, TINY, Array, diagonal_of, dot, length
from descentcore.certificate import is_proved
from descentcore.driver import Step
from descentcore.hessian import DIRECT_LIMIT
from descentcore.losses import Squares
from descentcore.problem import Problem
from proxGrad import L1

FIT_PASSES, PATH_PASSES = 30, 500  # about what iterating on X would take
EXACT = Goal(FINAL_GAP, FINAL_GAP)
SUMS = 4  # an entry of the gradient adds up this many sums over the rows, each with its rounding


def suits_gram(problem: Problem, passes: float) -> bool:
    """Whether this is ridge or a lasso whose XᵀX costs less than so many passes."""
    data, is_lasso = problem.data, type(problem.weight_penalty) is L1
    has_penalty = problem.lammy > 0 and (is_lasso or problem.is_smooth)
    if not (has_penalty and isinstance(problem.loss, Squares)):
        return False
    if data.d <= FEW:
        return True
    data = data.sparsified or data
    cost = costs.matrix(data, data.d) if is_lasso else costs.direct(data, data.d)
    return costs.in_passes(data, cost) <= passes and data.d <= min(data.n, DIRECT_LIMIT)


def gram_pays(problem: Problem, w: Array) -> bool:
    """For one fit, from w."""
    if not suits_gram(problem, FIT_PASSES):
        return False
    if problem.is_smooth or problem.data.d <= FEW:
        return True
    pull = np.abs(problem.data.recall(problem.data.gradient, point_at(problem, w).slopes))
    return bool(np.count_nonzero(pull > problem.lammy) > FEW)  # or a small working set will do


class Quadratic:
    """The loss at the best bias for weights v: at_zero + cᵀv + ½vᵀHv. Rows of V are several v."""

    def __init__(self, problem: Problem, v: Array) -> None:
        """A lasso's solves go on from v, and from each other."""
        self.data = data = problem.data
        self.mean = problem.loss.best_constant(problem.y) if data.bias else 0.0
        slopes = self.mean - problem.y
        self.H, sums, self.c, self.means = moments(data, slopes)
        self.at_zero, self.norms = dot(slopes, slopes) / 2, np.sqrt(self.H.diagonal())
        if data.bias:
            means = sums / data.n
            self.H = self.H - sums[:, None] * means
            self.c, self.means = self.c - means * slopes.sum(), self.means + means
        # A column that is constant has only rounding left, perhaps below zero.
        diagonal_of(self.H)[:] = np.maximum(self.H.diagonal(), EPS * self.norms**2)
        self.rounding = SUMS * data.rounding
        self.work = costs.product(data) + costs.matrix(data, data.d)
        self.lasso = None
        if not problem.is_smooth:
            self.lasso = ByGram(Groups.of_singles(np.zeros(data.d)), v, self.H @ v + self.c, self.H)
            self.least_noise = self.rounding * length(slopes) * self.norms.max()  # see `noise`

    def solve(self, lammy: float) -> tuple[Array, float]:
        """The best v, and the work done since the last solve."""
        lasso, work, self.work = self.lasso, self.work, 0.0
        if lasso is None:
            H = self.H.copy()
            diagonal_of(H)[:] += lammy
            return -damped_solver(H)(self.c), work + costs.factoring(len(H))
        lasso.groups.lammies[:], lasso.work = lammy, 0.0
        if lasso.v.any() or lasso.miss() > FINAL_GAP:  # at λ_max, rounding must not let a weight in
            lasso.rounding = self.least_noise / lammy
            lasso.minimise(EXACT)
        return lasso.v.copy(), work + lasso.work

    def noise(self, V: Array) -> tuple[Array, Array]:
        """The terms ‖y‖ + Σ_j ‖x_j v_j‖ that cancel in the residuals, and the gradient's error."""
        terms = (2 * self.at_zero) ** 0.5 + np.abs(V) @ self.norms
        return terms, np.multiply.outer(self.rounding * terms, self.norms)

    def steps(self, V: Array, lammies: Array, work: Array) -> list[Step]:
        """With the duality gaps of the residuals, widened by all that rounding may hide."""
        data, G, (terms, noise) = self.data, V @ self.H + self.c, self.noise(V)
        slope = (G * V).sum(axis=1)
        loss = self.at_zero + (V @ self.c + slope) / 2
        if self.lasso is None:
            penalty = lammies / 2 * (V * V).sum(axis=1)
            worst = np.abs(G + lammies[:, None] * V) + noise
            gaps = np.array(list(map(self._ridge_gap, worst, lammies, loss + penalty)))
        else:
            penalty = lammies * np.abs(V).sum(axis=1)
            scale = lammies / np.maximum(lammies, (np.abs(G) + noise).max(axis=1))
            gaps = (1 - scale) ** 2 * loss + penalty + scale * slope
        W = np.concatenate([V, self.mean - V @ self.means[:, None]], axis=1) if data.bias else V
        raw_terms = np.abs(W) @ data.norms + abs(self.mean) * data.n**0.5
        gaps += 2 * self.rounding * terms**2 + (self.rounding * raw_terms) ** 2
        passes = costs.in_passes(data, work)
        figures = zip(W, (loss + penalty).tolist(), passes.tolist(), gaps.tolist(), strict=True)
        return [Step(w, f, spent, guess=np.inf, gap=gap) for w, f, spent, gap in figures]

    def _ridge_gap(self, g: Array, lammy: float, f: float) -> float:
        """½ gᵀ(H + λI)⁻¹g is at most ‖g‖²/2λ. Where huge columns spoil that, H must help.

        With E a diagonal that exceeds H's rounding and s ≤ 1, the true H + λI is at least sE
        if H - 2E + (λ/s)I has a Cholesky factor.
        """
        gap, wanted = dot(g, g) / (2 * lammy), FINAL_GAP * f / 2
        if gap <= wanted:
            return gap
        E = self.rounding * len(g) * self.norms**2 + TINY
        s, H = dot(g, g / E) / (2 * wanted), self.H.copy()
        diagonal_of(H)[:] += lammy / s - 2 * E
        return wanted if 0 < s <= 1 and cholesky(H) is not None else gap


def gram_steps(problem: Problem, w: Array) -> Generator[Step, None, tuple[Array, float]]:
    """Returns the weights and the passes, for a method that reads X to go on from."""
    quadratic = Quadratic(problem, w[: problem.data.d])
    v, work = quadratic.solve(problem.lammy)
    (step,) = quadratic.steps(v[None], np.array([problem.lammy]), np.array([work]))
    if lasso := quadratic.lasso:
        yield step
        lasso.g -= lasso.groups.inwards(v, quadratic.noise(v)[1])
        v, more = quadratic.solve(problem.lammy)
        (step,) = quadratic.steps(v[None], np.array([problem.lammy]), np.array([work + more]))
    elif not is_proved(step, FINAL_GAP):  # rounding may have led it anywhere
        return w, step.passes
    yield step
    return step.w, step.passes


def gram_path(problem: Problem, lammies: Array) -> list[Step]:
    """A step for each λ, most of which are proved optimal; none if XᵀX does not pay."""
    if not suits_gram(problem, FIT_PASSES if problem.is_smooth else PATH_PASSES):
        return []  # ridge factors anew for each λ, so a path makes that no cheaper
    quadratic = Quadratic(problem, np.zeros(problem.data.d))
    V, work = np.empty((len(lammies), problem.data.d)), np.empty(len(lammies))
    for i, lammy in enumerate(lammies.tolist()):
        V[i], work[i] = quadratic.solve(lammy)
    return quadratic.steps(V, lammies, work)
