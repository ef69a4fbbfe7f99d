"""Settings and their sweeps: checking the values, and naming each curve by how it differs."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from descentcore.errors import InputError
from descentlab.racing.curve import Curve
from descentmodels.solver import Solver

Sweep: TypeAlias = dict[str, list]  # each setting's values; lammy counts as one

MAX_COMBINATIONS = 100  # more could not be told apart in a figure
MAX_STEM = 120  # characters; a file system allows 255 bytes
WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
SCHEDULES = ("sqrt", "constant", "theory")


def _number(is_allowed: Callable[[float], bool]) -> Callable[[Any], bool]:
    return lambda value: type(value) in (int, float) and is_allowed(value)


POSITIVE = "a positive number", _number(lambda value: 0 < value < math.inf)
ALLOWED: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "lammy": ("a finite number, zero or more", _number(lambda value: 0 <= value < math.inf)),
    "step": POSITIVE,
    "delta": POSITIVE,
    "batch": ("a whole number, 1 or more", lambda value: type(value) is int and value >= 1),
    "momentum": ("at least 0 and less than 1", _number(lambda value: 0 <= value < 1)),
    "shuffle": ("true or false", lambda value: value in (True, False)),
    "schedule": (f"one of {', '.join(SCHEDULES)}", lambda value: value in SCHEDULES),
}


def parse_value(text: str) -> Any:
    """A number, true or false, or else a word."""
    try:
        number = float(text)
    except ValueError:
        return WORDS.get(text.lower(), text.lower())
    return int(number) if number.is_integer() and abs(number) < 1e7 else number


def parse_sweep(assignments: Iterable[str]) -> Sweep:
    """From texts such as "step=0.1,1,10"."""
    sweep: Sweep = {}
    for text in assignments:
        name, _, values = text.partition("=")
        if not name.strip() or not values.strip(", ") or "=" in values:
            raise InputError(f"Give each setting its own --set, as in step=0.1,1,10, not {text!r}.")
        parts = filter(None, map(str.strip, values.split(",")))
        sweep.setdefault(name.strip().lower(), []).extend(map(parse_value, parts))
    return sweep


def checked_sweep(settings: Any, lammy: Any = None) -> Sweep:
    """Each setting's values, allowed, distinct and, if they are numbers, in increasing order."""
    if not isinstance(settings, Mapping):
        raise InputError(f"settings is a dict, such as {{'step': [0.1, 1, 10]}}, not {settings!r}.")
    if lammy is not None and "lammy" in settings:
        raise InputError("lammy is given twice, on its own and among the settings.")
    sweep: Sweep = {}
    for name, given in (settings if lammy is None else {"lammy": lammy, **settings}).items():
        listed = given if np.iterable(given) and not isinstance(given, str) else [given]
        values = [value.item() if isinstance(value, np.generic) else value for value in listed]
        what, is_allowed = ALLOWED.get(name, ("a number, a word, true or false", np.isscalar))
        for value in values or [given]:
            if not is_allowed(value):
                raise InputError(f"{name} must be {what}, but it is {value!r}.")
        sweep[name] = sorted(dict.fromkeys(values), key=lambda v: 0 if isinstance(v, str) else v)
    if (count := math.prod(map(len, sweep.values()))) > MAX_COMBINATIONS:
        raise InputError(f"A sweep may have {MAX_COMBINATIONS} combinations, not {count:,}.")
    return sweep


def combinations(sweep: Mapping[str, list]) -> list[dict[str, Any]]:
    return [dict(zip(sweep, values, strict=True)) for values in product(*sweep.values())]


def taken_by(solver: Solver, settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name in solver.settings}


def refusal(sweep: Sweep, solvers: Iterable[Solver]) -> str | None:
    """Why not, if there is a setting that none of the solvers has."""
    offered = dict.fromkeys(name for solver in solvers for name in solver.settings)
    for name in sweep:
        if name not in (*offered, "lammy"):
            return f"no method with the setting {name!r}; they have {', '.join(offered) or 'none'}."
    return None


def differences(curves: Sequence[Curve]) -> list[dict[str, Any]]:
    """For each curve, what about its problem differs from another's, and its own settings."""
    facts = {fact for curve in curves for fact in curve.about.items()}
    names = [name for name, _ in facts]
    return [
        {**{name: v for name, v in c.about.items() if names.count(name) > 1}, **c.settings}
        for c in curves
    ]


def value_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def describe(values: Mapping[str, Any]) -> str:
    """As in "spambase, step=10". What is a name already needs no other."""
    return ", ".join(
        value_text(value) if name in ("data", "model", "file") else f"{name}={value_text(value)}"
        for name, value in values.items()
    )


def labelled(curves: Sequence[Curve]) -> dict[str, Curve]:
    found: dict[str, Curve] = {}
    for curve, values in zip(curves, differences(curves), strict=True):
        label = f"{curve.method}, {describe(values)}" if values else curve.method
        while label in found:
            label += "'"
        found[label] = curve
    return found


def title_of(curves: Sequence[Curve]) -> str:
    """What they all share, as in "logRegL2 on spambase, λ = 1"."""
    about = dict(set.intersection(*(set(curve.about.items()) for curve in curves)))
    title = " on ".join(about[name] for name in ("model", "data") if name in about)
    parts = [title, f"λ = {about['lammy']:g}" if about.get("lammy") else ""]
    return ", ".join(filter(None, parts)) or "Curves"


def file_stem(first: str, changed: Mapping[str, Any]) -> str:
    """A file's name that lists what was changed, as in first_lammy-1,10_standardize."""
    parts = [first]
    for name, value in changed.items():
        text = ",".join(map(value_text, value if isinstance(value, list) else [value]))
        text = re.sub(r"[^\w.,+]+", "-", text).strip("-")[-40:]
        parts.append(name if value is True else f"{name}-{text}")
    return "_".join(parts).encode()[:MAX_STEM].decode(errors="ignore")
