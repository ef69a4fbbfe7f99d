"""Decides whether an inner loop runs compiled or as it stands. numba is imported on first use."""

import os
import sys
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

SMALL_LOOP = 200  # a loop with fewer turns is done before the compiler has loaded

# A starter folder has no autoSolver/, tuned forms or compiler. Importing them would prove nothing,
# since the whole package may be installed on the same machine.
HAS_SOLUTION = (Path(__file__).parents[1] / "autoSolver" / "__init__.py").is_file()


def borrowing(function: Function) -> Function:
    """Marks a helper of compiled loops that makes and keeps no array.

    It is compiled without counting references to its arguments, which can cost more than it does.
    """
    vars(function)["borrows"] = True  # native.py reads it
    return function


def can_compile() -> bool:
    """Whether numba is installed, works and is not turned off by DESCENTLAB_NUMBA=0."""
    return HAS_SOLUTION and os.environ.get("DESCENTLAB_NUMBA") != "0" and _numba_works()


def pays_to_compile(is_large: bool) -> bool:
    """A small job is not worth loading the compiler, but may use it if it is there."""
    return (is_large or "numba" in sys.modules) and can_compile()


@cache
def _numba_works() -> bool:
    if not find_spec("numba"):
        return False
    try:
        import numba
    except Exception as error:  # a mismatch with numpy or llvmlite raises errors of many kinds
        why = f"numba cannot be imported ({error})"
    else:
        if not numba.config.DISABLE_JIT:
            return True
        why = "NUMBA_DISABLE_JIT is set"
    print(f"{why}, so the inner loops run as plain Python, which is slower.", file=sys.stderr)
    return False


def compiled(function: Function, turns: float = SMALL_LOOP) -> Function:
    """`function`, compiled if that is possible and its loop has enough turns to be worth it.

    It should return no array: after Ctrl-C, numba would raise SystemError while it wraps one.
    """
    return _compiled(function) if turns >= SMALL_LOOP and can_compile() else function


@cache
def _compiled(function: Any) -> Any:
    from descentcore.native import compile_function

    return compile_function(function)
