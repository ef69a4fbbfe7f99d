"""Compares what came back with the recorded outputs, and words the result."""

from typing import Any

import numpy as np

from descentcore.arrays import Array
from descentlab.grading.checks import Check
from descentlab.grading.probes import SLOWDOWN, Named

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
    if SLOWDOWN in reply:  # the last case, so every answer was right
        test["score"] = check.points // 2
    lines = [
        _show("Input", case["inputs"]),
        _show("Got", {"": reply["error"]} if "error" in reply else reply),
        _show("Expected", case["right"][0]),
    ]
    first = cases[0], replies[0]
    if mistake := wrong_threshold(*first) or wrong_penalty(*first) or diagnose(check, failures):
        lines.insert(0, f"Likely cause: {advice[mistake]}")
        test["extra_data"] = {"mistake": mistake}
    return {**test, "output": "\n".join(lines)}


def diagnose(check: Check, failures: list[tuple[Named, Named]]) -> str | None:
    """The one known mistake that gives the first wrong answer. Later ones settle a tie."""
    suspects = [
        {
            mistake["id"]
            for mistake in case["mistakes"]
            if "outputs" in mistake and agree(reply, mistake["outputs"], case, loosely=True)
        }
        for case, reply in failures
    ]
    if SLOWDOWN in failures[-1][1]:  # code that recomputes the cache may well neglect it too
        return suspects[-1].pop()
    left = suspects[0]
    for found in suspects[1:]:
        if check.coarse or left & found:
            left &= found
    return left.pop() if len(left) == 1 else None


def wrong_threshold(case: Named, reply: Named) -> str | None:
    """Whatever steps a line search tries from the start, its trial points lie on one line.

    The right threshold gives one such ray, and each wrong threshold another.
    """
    trials = _array(reply.get("_trials"))
    if "ray" not in case or trials.shape[1:] != np.shape(case["ray"])[1:]:
        return None
    trials = np.unique(trials[(trials != case["ray"][0]).any(axis=1)], axis=0)
    hits: dict[str | None, int] = {None: _on(trials, *case["ray"])}
    hits |= {m["id"]: _on(trials, *m["ray"]) for m in case["mistakes"] if "ray" in m}
    return max(hits, key=hits.__getitem__)


def wrong_penalty(case: Named, reply: Named) -> str | None:
    """Far from zero a penalty is linear, so F - f(w) shows which one F holds, at any w."""
    w, F, f = (_array(reply.get(name)) for name in ("w", "F", "_f"))
    for mistake in case["mistakes"]:
        fits = "charge" in mistake and w.shape == np.shape(mistake["charge"])
        if fits and F.shape == f.shape == () and abs(F - f - np.vdot(mistake["charge"], w)) < 5:
            return mistake["id"]
    return None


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


def _on(points: Array, start: Any, direction: Any) -> int:
    """How many of the points lie on a ray."""
    with np.errstate(all="ignore"):
        away = points - start
        steps = away @ direction / np.dot(direction, direction)
        miss = np.abs(away - np.outer(steps, direction)).max(axis=1)
        return int(np.sum(miss < 1e-3 * np.abs(away).max(axis=1)))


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
