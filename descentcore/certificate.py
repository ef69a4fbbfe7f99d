"""The duality gap: a proof of how far w is from optimal, whichever solver found it.

For any θ, a number per score, and v = Xᵀθ, weak duality gives

    F(w) - F* ≤ [loss(Xw) + loss*(θ) - θᵀXw] + [r(w) + r*(-v) + vᵀw].

Both brackets vanish at the optimum when θ holds the loss's slopes. Elsewhere θ must be adjusted
to keep r* finite: it sums to zero with a bias, and Xᵀθ = 0 with no penalty.
"""

from collections.abc import Iterator

import numpy as np

from descentcore.arrays import EPS, Array, length, per_row
from descentcore.driver import Reading, Result, Step, drive
from descentcore.losses import Squares
from descentcore.problem import Problem


class ConvergenceWarning(UserWarning):
    """A fit ended without a certificate."""


def certify(problem: Problem, w: Array, theta: Array | None = None) -> tuple[float, float]:
    """F(w) and a bound on F(w) - F*. `theta` is a dual point to try in place of the slopes."""
    problem = problem.on(problem.data.centred)
    data, w = problem.data, problem.data.shift_bias(w, +1)
    z = data.scores(w)
    loss, slopes = problem.loss.evaluate(z, problem.y)
    f = loss + problem.penalty.value(w)
    if not np.isfinite(f):
        return f, np.inf
    if theta is None:
        theta = slopes
    if data.bias:
        theta = _balanced(problem, theta)
    v = data.gradient(theta)
    wanted = problem.penalty.subgradient(w, v)
    noise = per_row(data.noise, w) * length(theta)
    miss = v + wanted
    scale, gap = problem.penalty.gap(w, miss - np.clip(miss, -noise, noise) - wanted)
    gap += problem.loss.gap(z, problem.y, loss, scale * theta)
    return f, min(f, max(gap, 0.0)) if gap == gap else f


def _balanced(problem: Problem, theta: Array) -> Array:
    curvature = problem.loss.second_derivative(theta, problem.y)
    if curvature.P is None:
        return theta - curvature.diagonal * (theta.sum() / curvature.diagonal.sum())
    H = -curvature.P.T @ curvature.P
    np.fill_diagonal(H, curvature.diagonal.sum(axis=0))
    shift = np.linalg.lstsq(H, theta.sum(axis=0), rcond=1e-13)[0]
    return theta - curvature.times(np.broadcast_to(shift, theta.shape))


def solve(problem: Problem, steps: Iterator[Step], tol: float, max_passes: float) -> Result:
    """Run a method until F - F* ≤ tol max(F, ε F(0)) is proved, or it can go no further."""
    floor, due = EPS * problem.loss.at_zero(problem.y), 0.0

    def judge(step: Step, is_last: bool) -> Reading | None:
        nonlocal due
        if not is_last and step.passes < due:
            return None if step.f is None else Reading(step.f)
        due = step.passes + max(10, step.passes // 5)
        f, gap = certify(problem, step.w, step.dual)
        return Reading(f, gap <= tol * max(f, floor), gap)

    return drive(steps, max_passes, judge)


def explain(result: Result) -> str:
    return f"did not converge ({result.outcome})."
