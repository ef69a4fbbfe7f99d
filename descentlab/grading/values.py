"""A case's inputs as JSON, as the objects that a hole is given, and as code to paste."""

import inspect
import json
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np

Function: TypeAlias = Callable[..., Any]
Named: TypeAlias = dict[str, Any]


def encode(value: Any) -> Any:
    """A function is stored by its name, and any other object that is not data by its repr."""
    if isinstance(value, np.ndarray | np.generic) or type(value) in (list, tuple):
        return np.asarray(value).tolist()
    if value is None or isinstance(value, int | float | str | dict):
        return value
    if inspect.isfunction(value):
        return {"from": value.__module__, "make": value.__name__}
    return {"from": type(value).__module__, "make": repr(value)}


def decode(value: Any) -> Any:
    if isinstance(value, dict):
        return eval(value["make"], vars(import_module(value["from"])))
    return np.array(value) if isinstance(value, list) else value


def as_code(name: str, value: Any) -> str:
    """An assignment that makes the input."""
    if isinstance(value, dict):
        module = value["from"].replace("descentlab.assignment.", "assignment.")
        return f"from {module} import {value['make'].partition('(')[0]}; {name} = {value['make']}"
    if isinstance(value, list | float):
        text = json.dumps(value).replace("Infinity", "np.inf").replace("NaN", "np.nan")
        text = text.replace("true", "True").replace("false", "False")
        return f"{name} = np.array({text})" if isinstance(value, list) else f"{name} = {text}"
    return f"{name} = {value!r}"


def nudges(value: Any) -> list[Any]:
    """Other values of the same kind. A result that depends on an input changes for one of them."""
    if isinstance(value, bool) or not isinstance(value, int | float | list):
        return []
    array = np.array(value)
    if not array.any():  # it may be that nothing else is ever given
        return []
    if array.dtype.kind == "f":
        ramp = np.linspace(1.3, 1.9, array.size).reshape(array.shape)
        others = [array * ramp + 0.1, np.roll(array, 1)]
    elif array.ndim == 0:
        others = [array + 1]
    else:  # indices or labels, which must stay in range
        others = [np.roll(array, 1), np.full_like(array, array.min()), array // 2]
    return [other.tolist() for other in others if not np.array_equal(other, array)]
