"""Files of named arrays: MATLAB's .mat and numpy's .npz. Shapes are checked before any loading."""

import math
import re
import zipfile
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from descentcore.checks import InputError, check_size

MAX_DENSE = 500_000_000  # numbers in one array: 4 GB as float64
Names: TypeAlias = dict[str, str]  # the file's name for each of a Dataset's keys


def read(path: Path, held_out: bool = False) -> tuple[dict[str, Any], Names]:
    """A Dataset's arrays. From a `held_out` file, its held-out rows come as X and y."""
    is_mat = path.suffix.lower() == ".mat"
    try:
        return _read_mat(path, held_out) if is_mat else _read_npz(path, held_out)
    except InputError:
        raise
    except Exception as error:  # damage surfaces as a dozen kinds of error
        if is_mat and isinstance(error, NotImplementedError):
            why = "it is a MATLAB v7.3 file"
        else:
            why = f"it is damaged, or not a {path.suffix} file of plain arrays"
        how = "save('data.mat', 'X', 'y', '-v7')" if is_mat else "np.savez('data.npz', X=X, y=y)"
        raise InputError(f"{why}; save it again with {how}.") from error


def _pick(names: list[str], held_out: bool) -> Names:
    """In any letter case and with any underscores: Xtrain, X_train and x_train are one name."""
    folded = {re.sub("val(idate|idation)$", "valid", n.lower().replace("_", "")): n for n in names}

    def find(key: str) -> str | None:
        return key if key in names else folded.get(key.lower())

    def pair(*endings: str) -> str | None:
        return next((end for end in endings if find(f"X{end}") and find(f"y{end}")), None)

    train = pair("valid", "val", "test", "", "train") if held_out else pair("", "train")
    if train is None:
        lacking = "y" if find("X") or find("Xtrain") else "X"
        raise InputError(f"it has no array named {lacking}; it has {', '.join(names) or 'none'}.")
    keys = {"X": f"X{train}", "y": f"y{train}"}
    if not held_out:
        is_whole = train == "" and pair("train")  # then X holds the test rows too
        valid = (None if is_whole else pair("valid", "val", "test")) or "valid"
        keys |= {"Xvalid": f"X{valid}", "yvalid": f"y{valid}", "features": "features"}
    return {key: name for key in keys if (name := find(keys[key]))}


def _check_dense(name: str, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_DENSE:
        raise InputError(
            f"its {name} holds {math.prod(shape):,} numbers; the limit is {MAX_DENSE:,}."
        )


def _read_mat(path: Path, held_out: bool) -> tuple[dict[str, Any], Names]:
    from scipy.io import loadmat

    contents = {name: (shape, kind) for name, shape, kind in _list_mat(path)}
    keys = _pick(list(contents), held_out)
    for key, name in keys.items():
        shape, kind = contents[name]
        if kind in ("sparse", "logical") and key.startswith("X"):  # logical may be sparse too
            check_size(*shape)
        else:
            _check_dense(name, shape)
    stored = loadmat(path, variable_names=list(keys.values()))
    for name in keys.values():
        if isinstance(stored[name], np.ndarray):
            _check_dense(name, stored[name].shape)
    return {key: _from_matlab(stored[name], contents[name][1]) for key, name in keys.items()}, keys


def _list_mat(path: Path) -> list[tuple[str, tuple[int, ...], str]]:
    """Each variable's name, shape and kind, but for objects such as a table or a datetime."""
    from scipy.io import whosmat

    try:
        return whosmat(path)
    except TypeError:  # an object has neither name nor shape where scipy looks for them
        from scipy.io.matlab._mio5 import varmats_from_mat  # scipy 1.11 has it nowhere else

        with path.open("rb") as file:
            return [whosmat(part)[0] for name, part in varmats_from_mat(file) if name != "None"]


def _from_matlab(value: Any, kind: str) -> Any:
    if kind == "cell":
        return np.array([cell.item() for cell in value.ravel()])
    return np.char.rstrip(value) if kind == "char" else value  # rows are padded to one length


def _read_npz(path: Path, held_out: bool) -> tuple[dict[str, Any], Names]:
    npy = np.lib.format
    with zipfile.ZipFile(path) as archive:
        keys = _pick([name.removesuffix(".npy") for name in archive.namelist()], held_out)
        for name in keys.values():
            with archive.open(f"{name}.npy") as file:
                is_old = npy.read_magic(file) == (1, 0)
                read_header = npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0
                shape, _, dtype = read_header(file)
            if dtype.hasobject:
                raise InputError(
                    f"its {name} is pickled, which is unsafe to load; save plain arrays of"
                    " numbers or str, or sparse data as .mat or LIBSVM."
                )
            _check_dense(name, shape)
    with np.load(path) as stored:
        return {key: stored[name] for key, name in keys.items()}, keys
