"""Draws a set of cases from the keys, with what the solution and each mistake do on them.

A set is plain data, so that a starter can grade without the keys. For each hole it has
    cases     each with a "run" for the worker, and the "right" outputs that the grader keeps
    mistakes  each with its "replies": one a case, or None where the mistake does not say
    uses      the inputs on which the right outputs depend
"""

import json
import zlib
from collections.abc import Iterable
from importlib import import_module
from typing import Any

import numpy as np

from descentcore.errors import InputError
from descentlab.course import loader
from descentlab.course.model import Hole
from descentlab.course.reference import Reference
from descentlab.grading.importer import module_name
from descentlab.grading.keys import Case, Key, Mistake
from descentlab.grading.probe import find, observe
from descentlab.grading.values import Function, Named, encode, nudges
from descentlab.grading.verdict import agree, passes
from descentlab.places import DATA

FORMAT = 2
STORED = "expected.json"
MOST_WATCHED = 10  # slow cases, those with a tolerance, are run to see what the solution changes


def draw(reference: Reference, seed: int, holes: Iterable[Hole] | None = None) -> Named:
    """The set of that seed. A hole's cases do not depend on which other holes are drawn."""
    keys, checks = reference.keys(), {}
    if holes is None:
        holes = [hole for question in reference.assignment.select() for hole in question.holes]
    for hole in holes:
        if hole not in keys:
            raise InputError(f"The KEYS of its section's key.py must have the hole {hole.name}.")
        checks[label(hole)] = _Recorder(hole, keys[hole]).check(_cases(hole, keys[hole], seed))
    return {"seed": seed, "default": reference.folder is None, "checks": checks}


def label(hole: Hole) -> str:
    return f"{hole.name} in {hole.file}"


def _cases(hole: Hole, key: Key, seed: int) -> list[Case]:
    rng = np.random.default_rng([seed, zlib.crc32(hole.name.encode())])
    cases = [case if isinstance(case, Case) else Case(case) for case in key.cases(rng)]
    if not cases:
        raise InputError(f"The key of {hole.name} has no cases, so anything would pass.")
    return cases


def dumps(sets: list[Named]) -> bytes:
    return json.dumps({"format": FORMAT, "sets": sets}, separators=(",", ":")).encode() + b"\n"


def stored_sets(reference: Reference) -> list[Named]:
    try:
        contents = json.loads((DATA / STORED).read_bytes())
        if contents["format"] > FORMAT:
            raise InputError(f"{STORED} was written by a later descentlab; upgrade to read it.")
        if contents["format"] == 1:
            return [_upgraded(reference, old) for old in contents["sets"]]
        return contents["sets"]
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, ImportError) as error:
        raise InputError(f"{DATA / STORED} cannot be read ({error}); get a fresh copy.") from None


def _upgraded(reference: Reference, old: Named) -> Named:
    """A set of format 1. It is for our own questions, which know how their cases were stored."""
    convert = import_module(f"{loader.CONTENT}.format_1").cases
    keys, checks = reference.keys(), {}
    for question in reference.assignment.select():
        for count, hole in enumerate(question.holes, 1):
            cases = list(convert(hole.function, old["cases"][f"{question.number}.{count}"]))
            cases += [case for case in _cases(hole, keys[hole], old["seed"]) if case.keeps]
            checks[label(hole)] = _Recorder(hole, keys[hole]).check(cases)
    return {"seed": old["seed"], "default": True, "checks": checks}


class _Recorder:
    def __init__(self, hole: Hole, key: Key) -> None:
        self.hole, self.key = hole, key
        self.module = import_module(module_name(hole.file))
        self.solution = find(self.module, hole.function)

    def check(self, given: list[Case]) -> Named:
        cases = [self._case(case) for case in given]
        # What the solution changes in any case is an output, and the rest must be left alone.
        plain = [case for case in cases if not case["keeps"]]
        exact = [case for case in plain if not case["tolerance"]]
        watched = exact + [case for case in plain if case["tolerance"]][:MOST_WATCHED]
        changed = {n for case in watched for n in self._reply(self.solution, case)["changed"]}
        for case, source in zip(cases, given, strict=True):
            case["run"]["in_place"] = [name for name in source.inputs if name in changed]
            case["right"] = self._right(case, source)
        mistakes = [self._mistake(mistake, cases) for mistake in self.key.mistakes]
        return {
            "cases": cases,
            "mistakes": [mistake for mistake in mistakes if mistake],
            "uses": self._uses(exact),
        }

    def _case(self, case: Case) -> Named:
        run = {
            "inputs": {name: encode(value) for name, value in case.inputs.items()},
            "probe": encode(case.probe or self.key.probe),
            "returns": "" if case.probe else self.key.returns,
        }
        return {
            "run": run,
            "call": case.call or self.key.call,
            "when": case.when,
            "keeps": case.keeps,
            "tolerance": {name: encode(value) for name, value in case.tolerance.items()},
        }

    def _reply(self, function: Function, case: Named, **changes: Any) -> Named:
        run = case["run"] | {"inputs": case["run"]["inputs"] | changes}
        reply = observe(function, self.module, run)
        outputs = reply["outputs"].items()
        reply["outputs"] = {k: v for k, v in outputs if v is not None and not k.startswith("_")}
        for name in run.get("in_place", ()):  # they are among the outputs
            reply["changed"].pop(name, None)
        return reply

    def _right(self, case: Named, source: Case) -> list[Named]:
        if source.right is not None:
            given = source.right if isinstance(source.right, list) else [source.right]
            return [{name: encode(value) for name, value in right.items()} for right in given]
        rights = [self._reply(f, case)["outputs"] for f in (self.solution, *self.key.also_right)]
        if not rights[0] or not agree(rights[0], rights[0], case):
            raise InputError(f"{self.hole.name} must return numbers or change an array in place.")
        return rights

    def _mistake(self, mistake: Mistake, cases: list[Named]) -> Named | None:
        """None if these cases cannot tell it from a right answer."""

        def reply(case: Named) -> Named | None:
            if case["keeps"]:
                return {"outputs": mistake.signs} if mistake.signs else None
            if mistake.wrong is None:
                return None
            try:
                return self._reply(mistake.wrong, case)
            except Exception as error:
                return {"kind": type(error).__name__}

        replies = list(map(reply, cases))
        pairs = zip(replies, cases, strict=True)
        if not mistake.signs and all(passes(known, case) for known, case in pairs if known):
            return None
        return {"id": mistake.id, "advice": mistake.advice, "replies": replies}

    def _uses(self, cases: list[Named]) -> list[str]:
        def matters(name: str, case: Named, value: Any) -> bool:
            try:
                outputs = self._reply(self.solution, case, **{name: value})["outputs"]
            except Exception:  # not an input that the hole is made for
                return False
            return not agree(outputs, case["right"][0], case)

        names = dict.fromkeys(name for case in cases for name in case["run"]["inputs"])
        return [n for n in names if any(matters(n, *other) for other in variations(n, cases))]


def variations(name: str, cases: list[Named]) -> list[tuple[Named, Any]]:
    """Each case with other values for one input: nudged numbers, or another case's object."""
    cases = [case for case in cases if name in case["run"]["inputs"]]
    values = [case["run"]["inputs"][name] for case in cases]
    objects = [value for value in values if isinstance(value, dict)]
    return [
        (case, other)
        for case, value in zip(cases, values, strict=True)
        for other in nudges(value) + [found for found in objects if found != value][:1]
    ]
