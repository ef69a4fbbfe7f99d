"""The engine: it runs, compares, grades and publishes questions, and knows none of them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from descentlab.datasets import load_dataset
    from descentlab.racing.compare import compare

__all__ = ["compare", "load_dataset"]

_HOMES = {"compare": "descentlab.racing.compare", "load_dataset": "descentlab.datasets"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `python main.py --help` never waits for numpy."""
    if name not in _HOMES:
        raise AttributeError(f"module 'descentlab' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
