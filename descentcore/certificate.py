"""The duality gap: a proof of how far w is from optimal, whichever solver found it.

For any θ, a number per score, and v = Xᵀθ, weak duality gives

    F(w) - F* ≤ [loss(Xw) + loss*(θ) - θᵀXw] + [r(w) + r*(-v) + vᵀw].

Both brackets vanish at the optimum when θ holds the loss's slopes. Elsewhere θ must be adjusted
to keep r* finite: it sums to zero with a bias, and Xᵀθ = 0 with no penalty.
"""

import math
from collections.abc import Iterator

import numpy as np

from descentcore.arrays import EPS, Array, length, per_row
from descentcore.driver import Reading, Result, Step, drive
from descentcore.hessian import Hessian
from descentcore.losses import Squares
from descentcore.problem import Data, Problem
from descentcore.separation import is_separable


class ConvergenceWarning(UserWarning):
    """A fit ended without a certificate."""


def certify(problem: Problem, w: Array, theta: Array | None = None) -> tuple[float, float]:
    """F(w) and a bound on F(w) - F*. `theta` is a dual point to try in place of the slopes."""
    data = problem.data.centred
    problem, uncentred, w = problem.on(data), w, data.shift_bias(w, +1)
    z = data.recall(Data.scores, w)
    loss, slopes = problem.loss.evaluate(z, problem.y)
    f = loss + problem.penalty.value(w)
    if not math.isfinite(f):
        return f, math.inf
    if theta is None:
        theta = slopes if problem.lammy else _newton_corrected(problem, slopes)
    size = length(theta)
    if data.bias and problem.lammy and np.abs(theta.sum(axis=0)).max() > data.noise[-1] * size:
        theta = _balanced(problem, theta)
    if theta is not slopes:
        theta = problem.loss.feasible(theta, problem.y)
        size = length(theta)

    # v cannot be known more finely than rounding allows, so a miss below that is forgiven.
    v = data.recall(Data.gradient, theta)
    wanted = problem.penalty.subgradient(w, v)
    miss, noise = v + wanted, per_row(data.noise, w) * size
    v = np.where(np.abs(miss) <= noise, -wanted, v)

    scale, gap = problem.penalty.gap(w, v)
    if scale < 1 or theta is not slopes:
        gap += problem.loss.gap(z, problem.y, loss, scale * theta)
    score_error = EPS * length(data.raw_norms @ np.abs(uncentred.reshape(len(w), -1)))
    curvature = 1.0 if isinstance(problem.loss, Squares) else min(0.5, 2 * size)
    # What was forgiven costs its product with w - w*, for which a thousandth more is allowed.
    gap = 1.001 * max(gap, 0.0) + curvature * score_error**2 + 32 * EPS * f
    return f, gap if gap < f else f  # F* ≥ 0, so F itself is a bound


def _newton_corrected(problem: Problem, slopes: Array) -> Array:
    """The slopes that a Newton step predicts, for which Xᵀθ = 0."""
    data, curvature = problem.data, problem.loss.second_derivative(slopes, problem.y)
    solve, theta = Hessian(data, curvature).solver(), slopes
    for _ in range(3):  # the later rounds remove the first one's rounding
        v = data.gradient(theta)
        if (np.abs(v) <= per_row(data.noise, v) * length(theta)).all():
            break
        theta = theta - curvature.times(data.scores(solve(v)))
    return theta


def _balanced(problem: Problem, theta: Array) -> Array:
    """The slopes that a Newton step on the bias alone predicts, which sum to zero."""
    curvature = problem.loss.second_derivative(theta, problem.y)
    if curvature.P is None:
        return theta - curvature.diagonal * (theta.sum() / (curvature.diagonal.sum() or 1.0))
    H = -curvature.P.T @ curvature.P
    np.fill_diagonal(H, curvature.diagonal.sum(axis=0))
    shift = np.linalg.lstsq(np.nan_to_num(H), theta.sum(axis=0), rcond=1e-14)[0]
    return theta - curvature.times(np.broadcast_to(shift, theta.shape))


def solve(problem: Problem, steps: Iterator[Step], tol: float, max_passes: float) -> Result:
    """Run a method until F - F* ≤ tol max(F, ε F(0)) is proved, or it can go no further."""
    may_separate = problem.lammy == 0 and not isinstance(problem.loss, Squares)
    separating = math.log(2) if may_separate else 0.0  # below it, every example is classed right
    known = problem.loss.at_zero(problem.y)  # the latest F, for steps that come without one
    floor, due = EPS * known, 10.0

    def judge(step: Step, is_last: bool) -> Reading | None:
        nonlocal due, known
        if step.f is not None and step.f < separating:
            return Reading(step.f, True, step.f)
        if step.guess is None:  # certify now and then: it costs about 3 passes
            worth_trying = step.passes >= due
        else:
            worth_trying = step.guess <= tol * max(known if step.f is None else step.f, floor)
        if not (worth_trying or is_last):
            return None if step.f is None else Reading(step.f)
        due = step.passes + max(10, step.passes // 5)
        f, gap = certify(problem, step.w, step.dual)
        known = f
        return Reading(f, gap <= tol * max(f, floor) or f < separating, gap)

    result = drive(steps, max_passes, judge)
    if result.gap is None:  # it diverged after a step that was not certified
        result.gap = result.f
    if may_separate and result.outcome != "diverged":
        doubt = 2 * result.gap if result.converged else min(2 * result.gap, 0.1)
        separable = result.f < separating or is_separable(problem, result.w, doubt)
        if separable:
            result.outcome = "no optimum"
        elif separable is None and result.converged:
            result.outcome = "stalled"
    return result


def explain(result: Result) -> str:
    """Why a fit has no certificate, to follow the model's name."""
    if result.outcome == "no optimum":
        return (
            "did not converge: the classes are separable, wholly or in part, so no finite optimum"
            " exists; a penalty (an L2 or L1 model with lammy > 0) would give one."
        )
    why = {
        "budget": "the budget ran out (see maxPasses)",
        "stalled": "rounding stopped its progress",
        "diverged": "the solver diverged",
    }[result.outcome]
    return (
        f"did not converge after {result.passes:,.0f} passes: {why}."
        f" Its objective {result.f:.8g} is within {result.gap:.2g} of the optimum."
    )
