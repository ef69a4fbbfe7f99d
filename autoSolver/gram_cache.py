"""Least squares has one Hessian, so most of what a step wrote out serves the next step or λ."""

from weakref import WeakKeyDictionary

import numpy as np

from autoSolver.by_matrix import FEW
from descentcore.arrays import Array
from descentcore.problem import Data
from descentcore.threads import in_parallel, slices


class GramCache:
    """The columns of a dense X that were last asked for, as rows, and their Gram matrix."""

    def __init__(self, data: Data) -> None:
        self.X, self.places = data.X, np.full(data.d + 1, -1)
        self.rows, self.H = np.zeros((1, data.n)), np.zeros((1, 1))

    @classmethod
    def of(cls, data: Data) -> "GramCache":
        if data not in _caches:
            _caches[data] = cls(data)
        return _caches[data]

    def matrix(self, features: Array) -> Array:
        """XᵀX for some columns, among which the bias's may be."""
        d, old = self.X.shape[1], self.places[features]  # -1 picks a stand-in for a new column
        new = np.flatnonzero(old < 0)
        rows, H = self.rows[old], self.H[old].take(old, axis=1)
        rows[new] = self.X.T[np.minimum(features[new], d - 1)]
        rows[features == d] = 1

        def fill(part: slice) -> None:
            H[new[part]] = rows[new[part]] @ rows.T

        in_parallel(fill, slices(len(new), len(new) / FEW))
        H[:, new] = H[new].T
        self.rows, self.H, self.places[:] = rows, H, -1
        self.places[features] = np.arange(len(features))
        return H

    def scores(self, v: Array) -> Array:
        """Xv for the columns that `matrix` was last given."""
        return v @ self.rows


_caches: "WeakKeyDictionary[Data, GramCache]" = WeakKeyDictionary()
