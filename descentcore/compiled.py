"""Decides whether an inner loop runs compiled or as it stands. numba is imported on first use."""

import os
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

SMALL_LOOP = 200  # a loop with fewer turns is done before the compiler has loaded


@cache
def _installed() -> bool:
    # A starter folder has no native.py, so a student's code is never compiled.
    return all(find_spec(name) for name in ("numba", "descentcore.native"))


def can_compile() -> bool:
    """Whether numba is installed and not turned off by DESCENTLAB_NUMBA=0."""
    return os.environ.get("DESCENTLAB_NUMBA") != "0" and _installed()


def compiled(function: Function, turns: float = SMALL_LOOP) -> Function:
    """`function`, compiled if that is possible and its loop has enough turns to be worth it."""
    if turns < SMALL_LOOP or not can_compile():
        return function
    from descentcore.native import compile_function

    return compile_function(function)
