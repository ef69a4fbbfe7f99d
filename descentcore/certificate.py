"""Runs a method until its answer is certified, and says why if it cannot be."""

import math
from collections.abc import Iterator

from descentcore.arrays import EPS
from descentcore.driver import Reading, Result, Step, Trace, drive
from descentcore.duality import Primal, certify, dual_value
from descentcore.hessian import DIRECT_LIMIT
from descentcore.losses import Squares
from descentcore.problem import Problem
from descentcore.separation import has_separating_column, is_separable
from descentcore.threads import one_blas_thread

FIRST_CHECK = 10  # passes. A certificate costs about 3, so checks come this far apart,
CHECK_GROWTH = 0.2  # or after this share of the work so far
MOST_DOUBT = 0.1  # a class more probable than this is not being separated from its example


class ConvergenceWarning(UserWarning):
    """A fit ended without a certificate."""


def solve(problem: Problem, steps: Iterator[Step], tol: float, max_passes: float) -> Result:
    """Run a method until F - F* ≤ tol max(F, ε F(0)) is proved, or it can go no further."""
    with one_blas_thread(max(problem.data.size, math.prod(problem.shape) ** 2)):
        return _solve(problem, steps, tol, max_passes)


def _solve(problem: Problem, steps: Iterator[Step], tol: float, max_passes: float) -> Result:
    may_separate = problem.lammy == 0 and not isinstance(problem.loss, Squares)
    separating = math.log(2) if may_separate else 0.0  # below it, every example is classed right
    separable: bool | None = may_separate and has_separating_column(problem)
    known = problem.loss.at_zero(problem.y)  # the latest F, for steps that come without one
    # With no optimum F falls for ever, so its gains are measured against where it began.
    floor, due = known if separable else EPS * known, float(FIRST_CHECK)

    def judge(step: Step, is_last: bool) -> Reading | None:
        nonlocal due, known, separable
        if step.f is not None and is_proved(step, tol):
            return Reading(step.f, True, step.gap)
        if step.guess is None:
            is_ripe = step.passes >= due
        else:
            is_ripe = step.guess <= tol * max(known if step.f is None else step.f, floor)
            if is_ripe and step.f is None and step.dual is not None and problem.is_smooth:
                is_ripe = step.guess <= tol * dual_value(problem, step.w, step.dual)
        is_apart = step.f is not None and step.f < separating
        if not (is_ripe or is_apart or is_last):
            return None if step.f is None else Reading(step.f)
        due = step.passes + max(FIRST_CHECK, CHECK_GROWTH * step.passes)
        if may_separate and step.guess and not is_apart and step.w.size > DIRECT_LIMIT:
            # Separation leaves curvature that fades away, on which iterating for a proof is futile.
            separable = separable or is_separable(problem, step.w, min(2 * step.guess, MOST_DOUBT))
        if is_apart or (separable and is_ripe and step.guess is not None):
            point = Primal(problem, step.w, tol)  # with no optimum, there is nothing to prove
            return Reading(point.f, bool(separable) or point.f < separating, point.plain_gap)
        known, gap = certify(problem, step.w, step.dual, tol)
        return Reading(known, gap <= tol * max(known, floor) or known < separating, gap)

    result = drive(steps, max_passes, judge)
    if result.gap is None:  # it diverged after a step that was not certified
        result.gap = result.f
    if may_separate and result.outcome != "diverged":
        doubt = 2 * result.gap if result.converged else min(2 * result.gap, MOST_DOUBT)
        separable = separable or result.f < separating or is_separable(problem, result.w, doubt)
        if separable:
            result.outcome = "no optimum"
        elif separable is None and result.converged:
            result.outcome = "stalled"
    return result


def is_proved(step: Step, tol: float) -> bool:
    """Whether the method's own bound is certificate enough."""
    return step.gap is not None and step.f is not None and step.gap <= tol * step.f


def proved_result(step: Step, seconds: float) -> Result:
    assert step.f is not None
    trace = Trace([step.passes], [step.f], [seconds])
    return Result(step.w, step.f, step.gap, "converged", step.passes, trace)


def explain(result: Result) -> str:
    """Why a fit has no certificate, to follow the model's name."""
    if result.outcome == "no optimum":
        return (
            "did not converge: the classes are separable, wholly or in part, so no finite optimum"
            " exists; a penalty (an L2 or L1 model with lammy > 0) would give one."
        )
    why = {
        "budget": "the budget ran out (see maxPasses)",
        "stalled": "rounding stopped its progress. Nearly dependent columns do this, such as"
        " powers of a large number: centre and scale it first, or drop some columns",
        "diverged": "the solver diverged",
    }[result.outcome]
    return (
        f"did not converge after {result.passes:,.0f} passes: {why}."
        f" Its objective {result.f:.8g} is within {result.gap:.2g} of the optimum."
    )
