"""Says how wrong outputs relate to the right ones. Each sentence is a fact about the replies."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import islice
from typing import NamedTuple, TypeAlias

import numpy as np

from descentcore.arrays import Array
from descentlab.grading.values import Named
from descentlab.grading.verdict import agree, close, numbers, passes, spoiled

Pair: TypeAlias = tuple[Named, Named]  # a case and its reply

EXACT = 1e-9  # a pattern must hold to far more digits than chance would give
SMALL = 6  # a ratio of whole numbers up to this is no accident: it is a count, or a constant
SEVERAL = 3  # cases, or values, that a pattern needs


class Relation(NamedTuple):
    id: str
    sentence: str
    is_whole: bool = False  # nothing useful can be added to it


def relate(pairs: list[Pair], failures: list[Pair]) -> list[Relation]:
    """What can be said of the first failing case, the most telling first."""
    case, reply = failures[0]
    found: list[Relation] = []
    if reply.get("relation"):
        found.append(Relation(reply["relation"], reply["error"], True))
    elif "outputs" in reply:
        marked = [pair for pair in pairs if not pair[0]["keeps"]]
        found += _of_the_call(case, reply, marked) or _of_the_outputs(case, reply, pairs)
        if not any(relation.is_whole for relation in found):
            found = _clues(reply, pairs) + found
    if case["when"] and case is not pairs[0][0] and not reply.get("relation"):
        sentence = f"it is right in simpler cases, but not when {case['when']}."
        found.append(Relation("only-when", sentence))
    return found


def _clues(reply: Named, pairs: list[Pair]) -> list[Relation]:
    """What a probe noticed, in a case that only measures or else in this one."""
    for other in [*(other for case, other in pairs if case["keeps"] == 1), reply]:
        if clue := other.get("outputs", {}).get("_clue"):
            name, _, sentence = str(clue).partition(": ")
            return [Relation(name, sentence)]
    return []


def _of_the_call(case: Named, reply: Named, pairs: list[Pair]) -> list[Relation]:
    """Slips in how results are handed back, whatever their values."""
    outputs, right, in_place = reply["outputs"], case["right"][0], case["run"]["in_place"]
    if names := spoiled(reply, case):
        sentence = f"you changed {_listed(names)}, which the caller still needs; work on a copy."
        return [Relation("changed-argument", sentence, True)]
    if "result" in right and outputs.get("result") is None:
        return [Relation("no-result", "it returns None; it must return its result.", True)]
    if in_place and not any(other.get("changed", True) for _, other in pairs):
        sentence = (
            f"nothing changed; update {_listed(in_place)} in place"
            f" ({in_place[0]} -= ... or {in_place[0]}[:] = ..., not {in_place[0]} = ...)."
        )
        return [Relation("not-in-place", sentence, True)]
    if len(right) == 2 and not in_place:
        first, second = right
        if agree({first: outputs.get(second), second: outputs.get(first)}, right, case):
            return [Relation("swapped", f"the pair is swapped: return ({first}, {second}).", True)]
    return []


def _of_the_outputs(case: Named, reply: Named, pairs: list[Pair]) -> list[Relation]:
    right = case["right"][0]
    found: list[Relation] = []
    wrong = [name for name in right if not agree(reply["outputs"], {name: right[name]}, case)]
    if not wrong:
        return []
    found += islice((r for name in wrong for r in _of_one_output(name, case, reply, pairs)), 1)
    if fine := [other for other in right if other not in wrong]:
        always = all(
            any(agree(r.get("outputs", {}), {n: k.get(n) for n in fine}, c) for k in c["right"])
            for c, r in pairs
            if set(fine) <= set(c["right"][0]) and not passes(r, c)
        )
        verbs = ["is" if len(names) == 1 else "are" for names in (fine, wrong)]
        sentence = f"{_listed(fine)} {verbs[0]} right, but {_listed(wrong)} {verbs[1]} not."
        if always:
            found.append(Relation("partly-right", sentence))
        elif not case["tolerance"]:  # one loose agreement proves little
            found.append(Relation("partly-right", f"in the case below, {sentence}"))
    return found


def _of_one_output(name: str, case: Named, reply: Named, pairs: list[Pair]) -> Iterator[Relation]:
    what = "your result" if name == "result" else f"your {name}"
    got, right = numbers(reply["outputs"].get(name)), np.array(case["right"][0][name], dtype=float)
    if name not in reply["outputs"]:
        return
    if got is None:
        yield Relation("not-numbers", f"{what} is not a number or an array of numbers.", True)
    elif got.shape != right.shape:
        sentence = f"{what} is {_shape(got)}; it must be {_shape(right)}."
        if got.shape == right.shape[::-1] and close(got.T, right):
            sentence = f"{what} is the transpose of the right one."
        yield Relation("shape", sentence, True)
    elif not np.isfinite(got).all():
        sentence = f"{what} holds nan or inf: look for a division by zero, or an overflow."
        yield Relation("not-finite", sentence)
    elif name in case["tolerance"]:
        missed = np.abs(got - right) > case["tolerance"][name]  # too loose for the patterns below
        if right.ndim and (missed & (right == 0)).any() and not (missed & (right != 0)).any():
            yield Relation("not-zero", f"{what} is not exactly zero where it must be.")
    elif name in case["run"]["in_place"]:
        start = np.array(case["run"]["inputs"][name])
        if close(got, start):
            yield Relation("unchanged", f"in the case below, you leave {name} as it was.")
        yield from _patterns(f"your change to {name}", got - start, right - start, case)
        yield from _patterns(what, got, right, case)
        yield from _direction(f"your change to {name}", name, pairs)
        yield from _some_entries(f"your change to {name}", got - start, right - start)
    elif right.ndim:
        yield from _patterns(what, got, right, case)
        yield from _direction(what, name, pairs)
        for given, value in case["run"]["inputs"].items():
            if np.array_equal(got, value):
                yield Relation("unchanged", f"in the case below, {what} is just `{given}`.")
        yield from _some_entries(what, got, right)
    else:  # any one number is some multiple of another, so take all the cases together
        both = np.array([pair for pair in _compared(name, pairs) if pair[0].ndim == 0])
        if len(np.unique(both[:, 1])) >= SEVERAL:
            yield from _patterns(what, both[:, 0], both[:, 1], None)


def _compared(name: str, pairs: list[Pair]) -> Iterator[tuple[Array, Array]]:
    """One output and its right value, case by case. For an array changed in place, the changes."""
    for case, reply in pairs:
        got, right = numbers(reply.get("outputs", {}).get(name)), case["right"][0].get(name)
        if got is not None and right is not None and got.shape == np.shape(right):
            start = np.array(case["run"]["inputs"].get(name, 0))
            yield got - start, np.array(right) - start


def _direction(what: str, name: str, pairs: list[Pair]) -> Iterator[Relation]:
    factors = [_multiple(*both) for both in _compared(name, pairs) if both[1].any()]
    if len(factors) >= SEVERAL and min(factors) > 0:
        sentence = f"{what} always has the right direction, but it is scaled by the wrong number."
        yield Relation("scale", sentence)


def _patterns(what: str, got: Array, right: Array, case: Named | None) -> Iterator[Relation]:
    """Simple maps that take the right numbers to the student's. With no case, they hold in all."""
    here = "in the case below, " if case else ""
    if factor := _recognised(_multiple(got, right), case):
        yield Relation("factor", f"{here}{what} is {factor} times the right one.")
    if not got.any():
        yield Relation("zeros", f"{here}{what} is all zeros.")
    maps: list[tuple[str, Callable[[Array], Array], str]] = [
        (
            "truncated",
            np.trunc,
            "is cut down to whole numbers: is an array of integers holding it?",
        ),
        ("reciprocal", lambda x: 1 / x, "is one over the right one."),
        ("squared", np.square, "is the square of the right one."),
        ("root", np.sqrt, "is the square root of the right one."),
        ("reversed", np.flip, "is the right one backwards."),
    ]
    with np.errstate(all="ignore"):
        for name, function, sentence in maps:
            if np.count_nonzero(right) > 1 and close(got, function(right), EXACT):
                yield Relation(name, f"{here}{what} {sentence}")
    if close(np.abs(got), np.abs(right)):
        yield Relation("signs", f"{here}{what} has the right sizes, but not the right signs.")
    error = got - right
    offset = _multiple(error, np.ones(error.shape))
    if error.size > 1 and (size := _recognised(abs(offset), case)):
        size += " too large" if offset > 0 else " too small"
        yield Relation("offset", f"{here}{what} is {size}{' in every entry' if case else ''}.")
    if not case or error.size < SEVERAL or _multiple(got, right):  # a multiple is better called one
        return
    for name, value in case["run"]["inputs"].items():
        given = numbers(value)
        if (
            given is not None
            and given.shape == error.shape
            and given.all()
            and _multiple(error, given)
        ):
            yield Relation("term", f"{here}{what} is off by a multiple of `{name}`.")


def _some_entries(what: str, got: Array, right: Array) -> Iterator[Relation]:
    same = np.isclose(got, right)
    if (same & (right % 1 != 0)).any():  # whole numbers can agree by chance
        where = ", ".join(str(index.tolist()) for index in np.argwhere(~same)[:4])
        more = " and others" if (~same).sum() > 4 else ""
        yield Relation(
            "some-entries", f"in the case below, {what} is right except at {where}{more}."
        )


def _multiple(a: Array, b: Array) -> float:
    """The c with a = c b, or 0 if there is none."""
    if not b.any():
        return 0.0
    factor = float(np.vdot(a, b) / np.vdot(b, b))
    return factor if np.abs(a - factor * b).max() <= EXACT * np.abs(a).max() else 0.0


def _recognised(value: float, case: Named | None) -> str:
    """A number as a student would know it. Any other says nothing, if only one case shows it."""
    if not value:
        return ""
    near = Fraction(value).limit_denominator(SMALL)
    known = {str(near): float(near)} if abs(near.numerator) <= SMALL else {}
    for name, given in case["run"]["inputs"].items() if case else ():
        if isinstance(given, int | float) and given:
            known |= {f"`{name}`": given, f"1/`{name}`": 1 / given}
    names = (name for name, given in known.items() if abs(given - value) < EXACT * abs(value))
    return next(names, "" if case else f"{value:.4g}")


def _shape(array: Array) -> str:
    return f"an array of shape {array.shape}" if array.ndim else "one number"


def _listed(names: list[str]) -> str:
    return " and ".join(f"`{name}`" for name in names)
