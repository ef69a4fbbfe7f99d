"""The problems that the benchmarks time: real ones, and others drawn from a fixed seed."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import real_data as real
from scipy import signal, sparse
from sklearn.preprocessing import PolynomialFeatures

import linearModels as lm
import softmaxClassifier as sc

PATH_LENGTH = 50


def correlated(n: int, d: int, rho: float, seed: int = 0) -> Any:
    """Standard normal columns, each correlated `rho` with its neighbour."""
    noise = np.random.default_rng(seed).normal(size=(n, d))
    noise[:, 1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise, axis=1)


def labels(X: Any, k: int = 2, used: float = 1.0, strength: float = 3.0) -> Any:
    """Classes drawn from a softmax model that uses this share of the features."""
    rng = np.random.default_rng(1)
    z = X @ (rng.normal(size=(X.shape[1], k)) * (rng.random((X.shape[1], 1)) < used))
    return np.argmax(strength * (z - z.mean(axis=0)) / z.std() + rng.gumbel(size=z.shape), axis=1)


@cache
def dense(n: int = 50_000, d: int = 78) -> tuple[Any, Any]:
    X = correlated(n, d, 0.9)
    return X, labels(X, strength=2)


@cache
def text(n: int = 20_000, d: int = 47_000, words: int = 75, k: int = 2) -> tuple[Any, Any]:
    """Zipf words as tf-idf, in rows of length 1."""
    ends = np.cumsum(1 / np.arange(1, d + 1))
    draws = np.searchsorted(ends / ends[-1], np.random.default_rng(0).random(n * words))
    starts = np.arange(n + 1, dtype=np.int32) * words
    X = sparse.csr_matrix((np.ones(n * words), draws.astype(np.int32), starts), shape=(n, d))
    X.sum_duplicates()
    X.data *= (1 + np.log((1 + n) / (1 + np.bincount(X.indices, minlength=d))))[X.indices]
    X.data /= np.sqrt(np.add.reduceat(X.data**2, X.indptr[:-1])).repeat(np.diff(X.indptr))
    return X, labels(X, k, used=0.1)


@cache
def regression(n: int = 500, d: int = 5_000, true: int = 50) -> tuple[Any, Any]:
    X, rng = correlated(n, d, 0.6), np.random.default_rng(1)
    z = X[:, rng.choice(d, true, replace=False)] @ rng.normal(size=true)
    return X, z + z.std() / 3 * rng.normal(size=n)


def survey(n: int, levels: list[int], classes: int, seed: int) -> tuple[Any, Any, Any]:
    """Eight columns in raw units, one-hot columns with rare levels, and a class or a number."""
    rng = np.random.default_rng(seed)
    income = rng.lognormal(10.5, 0.8, n).round()
    raw = np.c_[
        rng.integers(18, 90, n),
        income,
        rng.integers(1995, 2024, n),
        income * rng.lognormal(1.5, 0.4, n),
        rng.beta(2, 8, n),
        rng.normal(40, 10, n).round(),
        rng.lognormal(12, 0.5, n).round(),
        (rng.random(n) < 0.08) * rng.lognormal(8.5, 1, n).round(),
    ]
    blocks = []
    for count in levels:
        p = 1 / np.arange(1, count + 1) ** 1.1
        level = np.unique(rng.choice(count, n, p=p / p.sum()), return_inverse=True)[1]
        blocks.append(sparse.csr_matrix((np.ones(n), (np.arange(n), level))))
    hot, k = sparse.hstack(blocks, "csr"), max(classes, 1)
    z = real.standardised(raw) @ rng.normal(0, 0.5, (8, k))
    z += hot @ rng.normal(0, 0.7, (hot.shape[1], k)) + rng.gumbel(size=z.shape)
    return raw, hot, z.argmax(axis=1) if classes else z[:, 0]


def quadratic(X: Any) -> Any:
    return PolynomialFeatures(2, include_bias=False).fit_transform(X)


def polynomial_classes(seed: int = 0) -> tuple[Any, Any]:
    raw, hot, y = survey(300, [5, 5, 4], 12, seed)
    return quadratic(np.c_[raw, hot.toarray()]), y


def polynomial_numbers(seed: int = 0) -> tuple[Any, Any]:
    raw, hot, y = survey(20_000, [3000, 1500, 50], 0, seed)
    return sparse.hstack([quadratic(raw), hot], "csr"), y


def rare_levels(seed: int = 0) -> tuple[Any, Any]:
    """With no penalty, a level that is seen once separates its row: there is no optimum."""
    raw, hot, y = survey(60_000, [5000, 3000, 50, 10], 2, seed)
    return sparse.hstack([raw, hot], "csr"), y


def few_reviews(**options: Any) -> tuple[Any, Any]:
    frame = real.movie_reviews().query("source == 'imdb'")[::8]
    return real.vectorised(frame.text, frame.label, tfidf=False, **options)


class Task(NamedTuple):
    model: Any
    X: Any
    y: Any
    lammies: Any  # one for a fit, several for a path

    def run(self) -> list[Any]:
        """The fitted model for each λ."""
        if len(self.lammies) > 1:
            return self.model.path(self.X, self.y, self.lammies)
        return [self.model.fit(self.X, self.y)]


class Workload(NamedTuple):
    kind: type
    data: Callable[[], tuple[Any, Any]]
    lammy: float = 1.0
    share: float | None = None  # λ as a share of λ_max, in place of `lammy`
    bias: bool = True
    path: bool = False  # from λ_max down to λ

    def pose(self) -> Task:
        model, (X, y) = self.kind(lammy=self.lammy, bias=self.bias), self.data()
        if hasattr(model, "predict_proba"):
            y = np.unique(y, return_inverse=True)[1]
        else:
            y = np.asarray(y, float)
        if self.share:
            model.lammy = self.share * model.lammy_max(X, y)
        if self.path:
            return Task(model, X, y, model.lammy * np.geomspace(1 / self.share, 1, PATH_LENGTH))
        return Task(model, X, y, np.array([model.lammy]))


REAL = {
    "reviews-l2": Workload(lm.logRegL2, real.reviews, 0.1),
    "reviews-counts": Workload(lm.logRegL2, partial(real.reviews, tfidf=False)),
    "reviews-ridge": Workload(lm.leastSquaresL2, real.reviews),
    "reviews-l1": Workload(lm.logRegL1, partial(real.reviews, ngram_range=(1, 2), min_df=3), 0.2),
    "tweets-l1": Workload(sc.softmaxClassifierL1, real.tweets),
    "caravan-l1": Workload(lm.logRegL1, real.caravan),
    "khan-group": Workload(sc.softmaxClassifierGL1, real.khan, share=0.02),
    "khan-l2": Workload(sc.softmaxClassifierL2, real.khan),
    "bikes-path": Workload(lm.leastSquaresL1, real.bikes, share=0.01, path=True),
}

NO_BIAS = {
    "dense-l2": Workload(lm.logRegL2, dense, bias=False),
    "zipf-l2": Workload(lm.logRegL2, text, bias=False),
    "zipf-l1": Workload(lm.logRegL1, text, share=0.01, bias=False),
    "wide-lasso": Workload(lm.leastSquaresL1, regression, share=0.01, bias=False),
    "mnist-l2": Workload(sc.softmaxClassifierL2, real.mnist, bias=False),
    "mnist-l1": Workload(sc.softmaxClassifierL1, real.mnist, share=0.02, bias=False),
    "mnist-group": Workload(sc.softmaxClassifierGL1, real.mnist, share=0.02, bias=False),
}

OTHERS = {
    "letter-l2": Workload(
        sc.softmaxClassifierL2, partial(real.bundled, "letter", real.standardised)
    ),
    "films-ridge": Workload(lm.leastSquaresL2, real.film_ratings),
    "lectures-ridge": Workload(lm.leastSquaresL2, real.lecture_ratings),
    "flights-l2": Workload(lm.logRegL2, real.flights),
    "loans-l2": Workload(lm.logRegL2, partial(real.SWEPT["modeldata/lending_club"], False)),
    "pima-l1": Workload(
        lm.logRegL1, partial(real.r_table, "MASS/Pima.te", "type", True), share=0.02
    ),
    "spambase-l2": Workload(lm.logRegL2, partial(real.bundled, "spambase", np.log1p)),
    "spambase-l1": Workload(lm.logRegL1, partial(real.bundled, "spambase", np.log1p), share=0.01),
    "sentences-l1": Workload(lm.logRegL1, real.sentences),
    "sentences-tiny-l2": Workload(lm.logRegL2, partial(real.sentences, tfidf=False), 1e-4),
    "few-reviews-ridge": Workload(lm.leastSquaresL2, few_reviews, 0.01),
    "few-reviews-l2": Workload(lm.logRegL2, partial(few_reviews, ngram_range=(1, 2))),
    "zipf-tiny-l1": Workload(lm.logRegL1, text, share=1e-4),
    "wide-tiny-lasso": Workload(lm.leastSquaresL1, regression, share=1e-4),
    "tall-lasso": Workload(lm.leastSquaresL1, partial(regression, 50_000, 200), share=0.01),
    "wide-path": Workload(lm.leastSquaresL1, regression, share=0.01, path=True),
    "tall-path": Workload(
        lm.leastSquaresL1, partial(regression, 5_000, 300), share=0.01, path=True
    ),
}

# These must only end rightly, in seconds. Their data takes a seed.
HARD = {
    "polynomial-softmax": Workload(sc.softmaxClassifierL2, polynomial_classes),
    "polynomial-ridge": Workload(lm.leastSquaresL2, polynomial_numbers),
    "rare-levels": Workload(lm.logReg, rare_levels, 0.0),
}
