"""Compares what came back with the recorded outputs, and words the result."""

from typing import Any

import numpy as np

from descentcore.arrays import Array
from descentlab.grading.checks import Check
from descentlab.grading.probes import Named

TOLERANCE = 1e-6  # absolute and relative, unless a case has its own


def judge(check: Check, cases: list[Named], replies: list[Named] | str, advice: Named) -> Named:
    """One test in Gradescope's format."""
    test: Named = {
        "name": f"{check.question} {check.function}",
        "number": check.number,
        "score": 0,
        "max_score": check.points,
        "status": "failed",
    }
    if isinstance(replies, str):
        return {**test, "output": printable(replies)}
    failures = [
        (case, reply)
        for case, reply in zip(cases, replies, strict=False)
        if not any(agree(reply, right, case) for right in case["right"])
    ]
    if not failures:
        return {**test, "score": check.points, "status": "passed", "output": ""}
    case, reply = failures[0]
    if ": write " in str(reply.get("error")):
        return {**test, "output": printable(reply["error"])}
    if "slowdown" in reply:  # the last case, so every answer was right
        test["score"] = check.points // 2
    lines = [
        _show("Input", case["inputs"]),
        _show("Got", {"": reply["error"]} if "error" in reply else reply),
        _show("Expected", case["right"][0]),
    ]
    if mistake := diagnose(check, failures):
        lines.insert(0, f"Likely cause: {advice[mistake]}")
        test["extra_data"] = {"mistake": mistake}
    return {**test, "output": "\n".join(lines)}


def diagnose(check: Check, failures: list[tuple[Named, Named]]) -> str | None:
    """The one known mistake that gives the first wrong answer. Later ones settle a tie."""
    suspects = [
        {mistake["id"] for mistake in case["mistakes"] if _shows(reply, mistake, case)}
        for case, reply in failures
    ]
    if "slowdown" in failures[-1][1]:  # code that recomputes the cache may well neglect it too
        return suspects[-1].pop()
    for (case, reply), found in zip(failures, suspects, strict=True):
        if not found and "_f" in reply:
            found.update(m["id"] for m in case["mistakes"] if _charges(reply, m))
    left = suspects[0]
    for found in suspects[1:]:
        if check.coarse or left & found:
            left &= found
    return left.pop() if len(left) == 1 else None


def agree(reply: Named, wanted: Named, case: Named, loosely: bool = False) -> bool:
    """Whether the reply has the wanted outputs. Loosely, one number may stand for many."""
    if "error" in wanted or "error" in reply:
        return "error" in wanted and str(reply.get("error")).startswith(wanted["error"])
    for name, value in wanted.items():
        got, own = _array(reply.get(name)), case.get("tolerance", {}).get(name)
        if got.shape != np.shape(value) and not (loosely and got.shape == ()):
            return False
        atol = TOLERANCE if own is None else np.max(own) if loosely else np.array(own)
        if not np.isclose(got, value, TOLERANCE, atol, equal_nan=True).all():
            return False
    return True


def _shows(reply: Named, mistake: Named, case: Named) -> bool:
    if "ray" in mistake:
        # Whatever step a line search tries first, the trial point lies on a line. The right
        # threshold gives one line and each wrong one another.
        trials = _array(reply.get("_trials"))
        if trials.shape[1:] != np.shape(mistake["ray"])[1:]:
            return False
        return bool(np.any(_on(trials, *mistake["ray"]) & ~_on(trials, *case["ray"])))
    return "outputs" in mistake and agree(reply, mistake["outputs"], case, loosely=True)


def _on(points: Array, start: Any, direction: Any) -> Array:
    with np.errstate(all="ignore"):
        away = points - start
        steps = away @ direction / np.dot(direction, direction)
        miss = np.abs(away - np.outer(steps, direction)).max(axis=1)
        return miss <= 1e-10 + 1e-7 * np.abs(away).max(axis=1)


def _charges(reply: Named, mistake: Named) -> bool:
    """Whether the penalty in the reported F is the mistake's, which is linear around this w."""
    w, F, f = (_array(reply.get(name)) for name in ("w", "F", "_f"))
    if "charge" not in mistake or w.shape != np.shape(mistake["charge"]) or F.shape or f.shape:
        return False
    return bool(np.isclose(F - f, np.vdot(mistake["charge"], w), rtol=1e-3, atol=1))


def _array(value: Any) -> Array:
    """Anything but numbers becomes an empty array, which equals no expected output."""
    try:
        return np.array([] if value is None else value, dtype=float)
    except (TypeError, ValueError, OverflowError):
        return np.array([])


def _show(heading: str, values: Named) -> str:
    rows = []
    for name, value in values.items():
        if name.startswith("_"):
            continue
        if isinstance(value, list | float):
            style: Any = {"float_kind": "{:.7g}".format}
            text = np.array2string(_array(value), 10**6, separator=", ", formatter=style)
            value = " ".join(text.split())
        rows.append(printable(value if name in ("", "result") else f"{name} = {value}"))
    return f"{heading + ':':10}" + f"\n{'':10}".join(rows)


def printable(value: object, width: int = 600) -> str:
    """A student's text as one line of limited length that cannot drive a terminal."""
    text = "".join(c if c.isprintable() else " " for c in str(value)[: width + 1])
    return text if len(text) <= width else text[:width] + "..."
