"""The error for bad input, apart from checks.py so that raising it needs no numpy."""


class InputError(ValueError):
    """The caller's data or settings cannot be used."""
