"""Files of named arrays: MATLAB's .mat and numpy's .npz. Shapes are checked before any loading."""

import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from descentcore.checks import InputError, check_size

MAX_DENSE = 500_000_000  # numbers in one array: 4 GB as float64
KEYS = ("X", "y", "Xvalid", "yvalid", "features")


def read(path: Path, held_out: bool = False) -> dict[str, Any]:
    """The arrays in KEYS. A `held_out` file may call its X and y Xvalid and yvalid."""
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


def _pick(names: list[str], held_out: bool) -> dict[str, str]:
    """The file's name for each key, in any letter case."""
    folded = {name.lower().replace("validate", "valid"): name for name in names}
    keys = {key: key if key in names else folded.get(key.lower()) for key in KEYS}
    if held_out:
        keys = {key: keys[f"{key}valid"] or keys[key] for key in "Xy"}
    for key in "Xy":
        if not keys[key]:
            raise InputError(f"it has no array named {key}; it has {', '.join(names) or 'none'}.")
    return {key: name for key, name in keys.items() if name}


def _check_dense(name: str, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_DENSE:
        raise InputError(
            f"its {name} holds {math.prod(shape):,} numbers; the limit is {MAX_DENSE:,}."
        )


def _read_mat(path: Path, held_out: bool) -> dict[str, Any]:
    from scipy.io import loadmat, whosmat

    contents = {name: (shape, kind) for name, shape, kind in whosmat(path)}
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
    return {key: _from_matlab(stored[name], contents[name][1]) for key, name in keys.items()}


def _from_matlab(value: Any, kind: str) -> Any:
    if kind == "cell":
        return np.array([cell.item() for cell in value.ravel()])
    return np.char.rstrip(value) if kind == "char" else value  # rows are padded to one length


def _read_npz(path: Path, held_out: bool) -> dict[str, Any]:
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
        return {key: stored[name] for key, name in keys.items()}
