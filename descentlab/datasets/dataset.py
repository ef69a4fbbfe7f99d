"""The arrays of a data set, checked against each other."""

import zlib
from typing import Any

import numpy as np
from scipy import sparse

from descentcore.arrays import Array, Matrix, dense
from descentcore.checks import InputError, as_floats, check_labels, check_matrix


class Dataset(dict[str, Any]):
    """Checked arrays: X, y and perhaps Xvalid, yvalid, features. Each is a key and an attribute."""

    X: Matrix
    y: Array
    Xvalid: Matrix | None
    yvalid: Array | None
    features: list[str] | None

    def __init__(
        self,
        X: Any,
        y: Any,
        Xvalid: Any = None,
        yvalid: Any = None,
        features: Any = None,
        name: str = "arrays",
    ) -> None:
        self.name = name
        self["X"] = check_matrix(X)
        n, d = self.X.shape
        self["y"] = _labels(y, n, "y")
        if (Xvalid is None) != (yvalid is None):
            raise InputError("A validation set needs both Xvalid and yvalid, but one is missing.")
        if Xvalid is not None:
            self["Xvalid"] = Xvalid = check_matrix(Xvalid, "Xvalid")
            if Xvalid.shape[1] != d:
                raise InputError(f"X has {d:,} columns but Xvalid has {Xvalid.shape[1]:,}.")
            self["yvalid"] = yvalid = _labels(yvalid, Xvalid.shape[0], "yvalid")
            _check_same_coding(self.y, yvalid)
        if features is not None and np.shape(features) == (d,):
            self["features"] = [str(feature) for feature in features]

    def __getattr__(self, key: str) -> Any:
        if key not in ("X", "y", "Xvalid", "yvalid", "features"):
            raise AttributeError(f"A Dataset has no attribute {key!r}.")
        return self.get(key)

    def __repr__(self) -> str:
        held_out = "" if self.Xvalid is None else f", {self.Xvalid.shape[0]:,} validation rows"
        return f"<Dataset {self.name}: {self.X.shape[0]:,} x {self.X.shape[1]:,}{held_out}>"

    @property
    def digest(self) -> str:
        """Eight hex digits that tell these arrays from others."""
        crc = 0
        for array in (self[key] for key in ("X", "y", "Xvalid", "yvalid") if key in self):
            crc = zlib.crc32(repr(array.shape).encode(), crc)
            parts = [array.data, array.indices, array.indptr] if sparse.issparse(array) else [array]
            for part in parts:
                crc = zlib.crc32(part.ravel(order="K"), crc)
        return f"{crc:08x}"

    def two_class(self) -> "Dataset":
        """The bundled letter as A to M (+1) against N to Z (-1); any other data as it is."""
        if self.name != "letter" or self.y.dtype == float:
            return self
        return Dataset(**{**self, "y": np.where(self.y <= "M", 1, -1)}, name=self.name)


def _labels(y: Any, n: int, name: str) -> Array:
    """Text, or float64: arithmetic on a file's uint8 labels would wrap round."""
    y = np.asarray(dense(y))
    if y.shape == (1, n):  # MATLAB has no vectors
        y = y[0]
    if y.ndim == 1 and len(y) != n and name != "y":
        raise InputError(f"Xvalid has {n:,} rows but {name} has {len(y):,} values.")
    y = check_labels(y, n, name)
    if y.dtype == object:
        y = np.array(y.tolist())
    return y.astype(str, copy=False) if y.dtype.kind in "SU" else as_floats(y, name)


def _check_same_coding(y: Array, yvalid: Array) -> None:
    """Labels 0/1 in one part and 1/2 in the other would make every validation error wrong."""
    if (yvalid.dtype == float) != (y.dtype == float):
        raise InputError("The labels are text in one of y and yvalid, and numbers in the other.")
    classes, held_out = np.unique(y), np.unique(yvalid)
    strangers = np.setdiff1d(held_out, classes)
    if len(classes) == 2 and len(strangers):
        raise InputError(
            f"The training labels are {shown(classes[0])} and {shown(classes[1])}, but a validation"
            f" label is {shown(strangers[0])}."
        )
    if len(strangers) and _is_recoded(classes, held_out):
        raise InputError(
            f"The training labels run from {shown(classes[0])} to {shown(classes[-1])}, but the"
            f" validation labels from {shown(held_out[0])} to {shown(held_out[-1])}; code the"
            " classes alike."
        )


def _is_recoded(classes: Array, held_out: Array) -> bool:
    """Text with no class in common, or classes counted from 0 in one part and not in the other."""
    if classes.dtype != float:
        return not np.isin(held_out, classes).any()
    if (np.diff(classes) != 1).any():
        return False
    shifts = {-1: [1], 0: [-1, 1], 1: [-1]}.get(classes[0], [])
    return any(np.isin(held_out, classes + shift).all() for shift in shifts)


def shown(label: Any) -> str:
    return repr(str(label)[:40]) if isinstance(label, str) else f"{label:.10g}"
