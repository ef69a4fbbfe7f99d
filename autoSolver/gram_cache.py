"""Least squares has one Hessian, so most of what a step wrote out serves the next step or λ."""

from weakref import WeakKeyDictionary

import numpy as np

from descentcore.arrays import Array
from descentcore.problem import Data


class GramCache:
    """The columns of a dense X that were last asked for, as rows, and their Gram matrix."""

    def __init__(self, data: Data) -> None:
        self.X, self.places = data.X, np.full(data.d + 1, -1)
        self.rows, self.H = np.empty((0, data.n)), np.empty((0, 0))

    @classmethod
    def of(cls, data: Data) -> "GramCache":
        if data not in _caches:
            _caches[data] = cls(data)
        return _caches[data]

    def matrix(self, features: Array) -> Array:
        """XᵀX for some columns, among which the bias's may be."""
        (n, d), size, is_new = self.X.shape, len(features), self.places[features] < 0
        old, new = self.places[features[~is_new]], features[is_new]
        rows, H, kept = np.empty((size, n)), np.empty((size, size)), len(old)
        rows[:kept], added = self.rows[old], rows[kept:]
        added[:] = self.X.T[np.minimum(new, d - 1)]
        added[new == d] = 1
        H[:kept, :kept] = self.H[old].take(old, axis=1)
        H[kept:, kept:] = added @ added.T
        H[kept:, :kept] = added @ rows[:kept].T
        H[:kept, kept:] = H[kept:, :kept].T
        self.rows, self.H, self.places[:] = rows, H, -1
        self.places[np.append(features[~is_new], new)] = np.arange(size)
        places = self.places[features]
        return H[places].take(places, axis=1)

    def scores(self, features: Array, v: Array) -> Array:
        """Xv for the columns that `matrix` was last given."""
        weights = np.empty(len(v))
        weights[self.places[features]] = v
        return weights @ self.rows


_caches: "WeakKeyDictionary[Data, GramCache]" = WeakKeyDictionary()
