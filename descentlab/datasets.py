"""The bundled data sets, and the one way in for a user's own files."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from descentcore.arrays import Array, Matrix, dense
from descentcore.checks import InputError, as_floats, check_labels, check_matrix
from descentlab.readers import read_files

_PACKAGE = Path(__file__).resolve().parent
DATA = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent / "data"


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
    classes = np.unique(y)
    if len(classes) == 2 and len(strangers := np.setdiff1d(yvalid, classes)):
        raise InputError(
            f"The training labels are {classes[0]} and {classes[1]}, but a validation label is"
            f" {strangers[0]}."
        )


def standardize_cols(X: Matrix, mu: Any = None, sigma: Any = None) -> tuple[Array, Array, Array]:
    """((X - mu) / sigma, mu, sigma). Pass the training set's mu and sigma for other rows.

    A constant column becomes zeros. The result is dense.
    """
    X = dense(check_matrix(X))
    constant = np.ptp(X, axis=0) == 0  # its computed deviation may be rounding, not zero
    mu = np.where(constant, X[0], X.mean(axis=0)) if mu is None else mu
    sigma = np.where(constant, 1.0, X.std(axis=0)) if sigma is None else sigma
    return (X - mu) / sigma, mu, sigma


def _stored(name: str) -> dict[str, Any]:
    with np.load(DATA / f"{name}.npz") as file:
        return dict(file)


def _spambase() -> dict[str, Any]:
    arrays = _stored("spambase")
    return arrays | {"X": np.log1p(arrays["X"])}


def _letter() -> dict[str, Any]:
    arrays = _stored("letter")
    return arrays | {"X": standardize_cols(arrays["X"])[0]}


def _digits() -> dict[str, Any]:
    arrays = _stored("digits")
    X, y = arrays["X"] / 16, arrays["y"]
    return {"X": X[::2], "y": y[::2], "Xvalid": X[1::2], "yvalid": y[1::2]}


def _planted() -> dict[str, Any]:
    """Five classes that depend on only 6 of 100 features."""
    rng = np.random.default_rng(1)
    X, W = rng.standard_normal((1000, 100)), np.zeros((100, 5))
    W[rng.choice(100, 6, replace=False)] = rng.standard_normal((6, 5))
    y = (X @ W).argmax(axis=1)
    return {"X": X[:500], "y": y[:500], "Xvalid": X[500:], "yvalid": y[500:]}


BUNDLED = {"spambase": _spambase, "letter": _letter, "digits": _digits, "planted": _planted}


def load_dataset(
    name_or_path: str | os.PathLike[str],
    valid: str | os.PathLike[str] | None = None,
    label: str | int | None = None,
) -> Dataset:
    """A bundled data set, prepared as in the assignment, or a file's numbers as they are.

    `valid` is a file of held-out rows. `label` is a table's label column: a name, or a number
    from 1; by default the last.
    """
    if isinstance(name_or_path, str) and (name := name_or_path.lower()) in BUNDLED:
        if valid is not None or label is not None:
            raise InputError(f"--valid and --label are for your own files, but {name} is bundled.")
        return Dataset(**BUNDLED[name](), name=name)
    path = Path(name_or_path).expanduser()
    if not os.path.exists(path):
        raise InputError(f"There is no file {path}; the bundled data are {', '.join(BUNDLED)}.")
    arrays = read_files(path, None if valid is None else Path(valid).expanduser(), label)
    # The extension stays in the name, so that digits.csv is never taken for the bundled digits.
    name = re.sub(r"\W+", "-", path.name).strip("-")[-60:]
    return Dataset(**arrays, name=f"{name}-file" if name.lower() in ("", *BUNDLED) else name)
