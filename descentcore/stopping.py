"""When to stop on a bare function, which has no certificate."""

from collections.abc import Iterator

from descentcore.checks import check_count, check_number
from descentcore.driver import Reading, Result, Step, drive

TOL = 1e-8


def minimise(steps: Iterator[Step], maxEvals: int, tol: float = TOL, verbose: int = 0) -> Result:
    """Run `line_search_steps` until the (proximal) gradient is tol times its first length."""
    tol = check_number("tol", tol)
    target = None

    def judge(step: Step, is_last: bool) -> Reading:
        nonlocal target
        assert step.f is not None and step.residual is not None
        if target is None:
            target = tol * step.residual
        if verbose:
            print(f"{step.passes:6.0f}  f = {step.f:<18.12g}  gradient = {step.residual:.3e}")
        return Reading(step.f, done=step.residual <= target)

    return drive(steps, check_count("maxEvals", maxEvals), judge)
