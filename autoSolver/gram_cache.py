"""Least squares has one Hessian, so most of what a step prepared serves the next step or λ."""

from weakref import WeakKeyDictionary

import numpy as np

from autoSolver.by_matrix import FEW, ByGram, ByRows
from autoSolver.groups import Groups
from autoSolver.triangle import Factor
from descentcore.arrays import Array
from descentcore.data import Data
from descentcore.threads import in_parallel, slices


class GramCache:
    """The columns of a dense X that were last asked for, as rows A, with AAᵀ and its factor."""

    def __init__(self, data: Data) -> None:
        self.X, self.factor = data.X, Factor()
        self.A, self.H = np.zeros((1, data.n)), np.zeros((1, 1))
        # Each column's place. A new one has -1, which picks a stand-in.
        self.in_A, self.in_H = np.full((2, data.d + 1), -1)

    @classmethod
    def of(cls, data: Data) -> "GramCache":
        if data not in _caches:
            _caches[data] = cls(data)
        return _caches[data]

    def pose(self, groups: Groups, v: Array, g: Array) -> ByGram:
        """The inner problem, held as H or as A: whichever is smaller, and so quicker to sweep."""
        features, (n, d) = groups.entries, self.X.shape
        old = _moved(self.in_A, features)
        new = np.flatnonzero((old < 0) & (features < d))
        self.A = self.A[old]
        self.A[new] = self.X[:, features[new]].T
        self.A[features == d] = 1
        if len(features) > n and groups.singles:
            return ByRows(groups, v, g, self.A, self.factor)

        old = _moved(self.in_H, features)
        new, self.H = np.flatnonzero(old < 0), self.H[old].take(old, axis=1)

        def fill(part: slice) -> None:
            self.H[new[part]] = self.A[new[part]] @ self.A.T

        in_parallel(fill, slices(len(new), len(new) / FEW))
        self.H[:, new] = self.H[new].T
        return ByGram(groups, v, g, self.H, self.factor)


def _moved(places: Array, features: Array) -> Array:
    """Record the features' new places. Returns their old ones."""
    old, places[:] = places[features], -1
    places[features] = np.arange(len(features))
    return old


_caches: "WeakKeyDictionary[Data, GramCache]" = WeakKeyDictionary()
