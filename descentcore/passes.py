"""Chooses the form in which a pass runs.

A method file holds the plain form, for dense X and a vector w. tuned.py holds a faster one of the
same name with the same iterates, which also takes sparse X and a matrix w. It runs when it is
asked for or needed, unless it is not shipped: a starter folder has only the student's own code.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from descentcore.arrays import Array
from descentcore.checks import InputError
from descentcore.compiled import HAS_SOLUTION, compiled
from descentcore.primitives import by_columns, by_rows
from descentcore.problem import Problem

Pass: TypeAlias = Callable[..., None]

ENTRIES_PER_TURN = 10  # numpy works through a column, so a coordinate pass gains less by compiling


def row_pass(plain: Pass, problem: Problem, tuned: bool) -> Pass:
    """A pass over examples, ready to run: its first two arguments, X and y, are filled in."""
    run = compiled(_form(plain, problem, tuned), problem.data.n)
    return partial(run, by_rows(problem.X), problem.y)


def column_pass(plain: Pass, problem: Problem, tuned: bool) -> Pass:
    """The same for a pass over coordinates."""
    run = compiled(_form(plain, problem, tuned), problem.data.size / ENTRIES_PER_TURN)
    return partial(run, by_columns(problem.X), problem.y)


def _form(plain: Pass, problem: Problem, tuned: bool) -> Pass:
    needed = problem.data.is_sparse or len(problem.shape) > 1
    if HAS_SOLUTION and (tuned or needed):
        from descentcore import tuned as forms

        return getattr(forms, plain.__name__)
    if needed:
        raise InputError(f"Your {plain.__name__} is written for dense X, and not for softmax.")
    return plain


def draw_order(size: int, rng: np.random.Generator, shuffle: bool) -> Array:
    """The indices for one pass: drawn with replacement or, with `shuffle`, without."""
    return rng.permutation(size) if shuffle else rng.integers(size, size=size)
