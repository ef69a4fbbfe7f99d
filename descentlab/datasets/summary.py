"""The line or two that tell a user what was read from their file."""

from collections.abc import Sequence

import numpy as np

from descentcore.arrays import Array
from descentlab.datasets.dataset import Dataset, shown

MOST_LISTED = 10


def summary(data: Dataset, label: str, notes: list[str]) -> str:
    n, d = data.X.shape
    held_out = "none" if data.yvalid is None else f"{len(data.yvalid):,} more"
    size = f"{counted(n, 'row')} ({held_out} held out), {counted(d, 'feature')}"
    if data.yvalid is not None and data.y.dtype != float:
        new = int(np.isin(data.yvalid, np.unique(data.y), invert=True).sum())
        if new:
            notes = [*notes, f"the class is new in {counted(new, 'held-out row')}"]
    text = f"{size}; the label is {label}, {_described(data.y)}."
    if notes:
        joined = "; ".join(notes)
        text += f"\n  {joined[0].upper()}{joined[1:]}."
    return text


def _described(y: Array) -> str:
    labels, counts = np.unique(y, return_counts=True)
    if y.dtype == float and len(labels) > MOST_LISTED:
        return f"with {len(labels):,} values from {shown(labels[0])} to {shown(labels[-1])}"
    each = [f"{shown(label)} ({count:,})" for label, count in zip(labels, counts, strict=True)]
    return f"with {listed(each)}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(items: Sequence[str]) -> str:
    text = ", ".join(items[:MOST_LISTED])
    return f"{text} and {len(items) - MOST_LISTED:,} more" if len(items) > MOST_LISTED else text
