"""What several commands make of the same flags."""

from argparse import Namespace
from typing import Any

READING = ("valid", "label", "drop", "drop_missing", "standardize", "split")


def reading(args: Namespace) -> dict[str, Any]:
    """The flags that were given for `load_dataset`, as its keywords."""
    values = {name: getattr(args, name) for name in READING}
    return {name: v for name, v in values.items() if v is not None and v is not False}
