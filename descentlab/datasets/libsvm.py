"""LIBSVM (svmlight) files, read by scikit-learn: a line is `label index:value index:value ...`."""

import re
from codecs import BOM_UTF8
from itertools import accumulate
from typing import Any

import numpy as np
from scipy import sparse

from descentcore.checks import MAX_WEIGHTS, InputError
from descentlab.datasets.text import Source, reopen

TOO_WIDE = f"it has a feature index above the limit of {MAX_WEIGHTS:,}."


def recognise(head: bytes) -> bool:
    """Whether a file starts like LIBSVM. An index past the limit is refused here already."""
    head = re.sub(rb"#[^\r\n]*", b"", head.removeprefix(BOM_UTF8))
    # A pair must end the line or precede another, so "May 12:30,7" is a row of a table.
    row = rb"^[ \t]*[-+.\w]+(,\d+)*[ \t]+(qid|-?\d+):[^\s,;:]+(?=[ \t]+\d+:|[ \t\r]*$)"
    if not re.search(row, head, re.MULTILINE):
        return False
    if any(int(index) > MAX_WEIGHTS for index in re.findall(rb"\s(\d{8,99}):", head)):
        raise InputError(TOO_WIDE)
    return True


def read(source: Source) -> dict[str, Any]:
    """X, with the file's own column numbers, and y."""
    from sklearn.datasets import load_svmlight_file

    with reopen(source) as file:
        file.seek(3 if file.read(3) == BOM_UTF8 else 0)
        try:
            X, y = load_svmlight_file(file, zero_based=True)
        except OverflowError:
            raise InputError(TOO_WIDE) from None
        except ValueError as error:
            stop = file.tell()
            file.seek(0)
            if re.search(rb"\r[^\r\n]", file.readline()):
                raise InputError("its lines end in a bare CR; save it with LF or CRLF.") from None
            file.seek(0)
            line = sum(end <= stop for end in accumulate(map(len, file)))
            raise InputError(
                f"line {line:,} is not `label index:value ...` with numbers and rising indices"
                f" ({str(error)[:80].rstrip('.')})."
            ) from None
    if X.shape[1] > MAX_WEIGHTS + 1:
        raise InputError(TOO_WIDE)
    return {"X": X, "y": y}


def align(found: dict[str, Any]) -> None:
    """Give X and Xvalid the same columns. They count from 1 unless either file has an index 0."""
    matrices = {key: found[key] for key in ("X", "Xvalid") if key in found}
    first = [int(X.indices.min(initial=1)) for X in matrices.values()]
    widths = [X.shape[1] for X in matrices.values()]
    if len(set(first)) == 2 and widths[0] - first[0] == widths[1] - first[1]:
        raise InputError("One LIBSVM file numbers its features from 0 and the other from 1.")
    for key, X in matrices.items():
        indices = np.subtract(X.indices, min(first), dtype=np.int32)
        shape = X.shape[0], max(widths) - min(first)
        found[key] = sparse.csr_array((X.data, indices, X.indptr.astype(np.int32)), shape)
