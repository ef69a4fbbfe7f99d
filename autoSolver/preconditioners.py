"""Stand-ins for H⁻¹, from a diagonal to the exact inverse, each with what it costs to build."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import strtri

from autoSolver import costs
from autoSolver.kernels import FastHessian
from descentcore.algebra import Operator, damped_factor, damped_solver
from descentcore.arrays import TINY, Array, diagonal_of
from descentcore.data import FAR, Data
from descentcore.hessian import direct_limit, dividing, with_head
from descentcore.losses import Curvature

INVERTING, BY_SVD = 4, 45  # what each takes, in Cholesky factorisations
HEADS = 32, 128, 512, 2048  # how many of the fullest columns may get a matrix
SAMPLE = 2000  # rows that stand for all, or if that is more,
SAMPLE_PER_UNKNOWN = 5  # these for each unknown
SAMPLE_PRODUCTS = 3  # in each solve, to make up for a sample's errors
ROUGH_DAMPING = 1e-5  # hides the directions that float32 cannot see


class Rung(NamedTuple):
    """One preconditioner on the ladder."""

    build: Callable[[FastHessian], Operator]
    cost: float  # in products with H
    is_rough: bool = False  # for products in float32, on the rows that matter most
    is_exact: bool = False  # H⁻¹ itself, until H changes
    is_first: bool = True  # whether it may be chosen before a weaker one has failed


def ladder(hessian: FastHessian, is_constant: bool) -> list[Rung]:
    """The preconditioners that fit in memory, from the weakest to the strongest."""
    rungs = [*_partial(hessian), *_whole(hessian, is_constant)]
    product = costs.product(hessian.data, hessian.k)
    return [rung._replace(cost=rung.cost / product) for rung in rungs]


def _partial(hessian: FastHessian) -> Iterator[Rung]:
    """Those that ignore how some columns, or some classes, interact."""
    data, k, features = hessian.data, hessian.k, hessian.shape[0]
    product, limit = costs.product(data, k), direct_limit(data)
    yield Rung(partial(_by_head, count=0), product, is_rough=True)
    for count in HEADS:
        entries = k * count**2  # if using them outweighs a product, a head only slows a solve down
        is_light = entries <= min(limit**2, product / costs.DENSE_READ)
        if is_light and 2 * count < min(features, data.n):
            cost = product + k * costs.direct(data, count)
            yield Rung(partial(_by_head, count=count), cost, is_first=False)
    if k > 1 and features <= limit:
        rows = _sample_size(data, features)
        cost = costs.matrix(data, features) * rows / data.n + INVERTING * costs.factoring(features)
        yield Rung(partial(_by_feature, rows=rows), cost, is_rough=True)
    if k > 1 and k * features**2 <= limit**2:
        yield Rung(_by_class, k * costs.direct(data, features))


def _whole(hessian: FastHessian, is_constant: bool) -> Iterator[Rung]:
    data, k, size = hessian.data, hessian.k, hessian.size
    if size > direct_limit(data):
        return
    rows, cost = _sample_size(data, size), costs.direct(data, size, k)
    sampled = costs.gram(rows, size) + costs.factoring(size)
    # A sample misses sparse data's rare columns, and a constant H is best written out once.
    sampling = not (data.is_sparse or is_constant)
    sampling &= cost - sampled > SAMPLE_PRODUCTS * costs.product(data, k)
    if sampling:
        yield Rung(partial(_by_sample, rows=rows), sampled, is_rough=True)
    # With no penalty, damping lets w drift along null directions, so QR comes first if it is cheap.
    is_free = not hessian.ridge.any()
    if is_free and is_constant:  # the certificate will need as much
        yield Rung(FastHessian.inverse, cost, is_exact=True)
        return
    yield Rung(_by_matrix, cost, is_exact=True, is_first=not sampling)
    careful = costs.root(data.n * k, size) + BY_SVD * (costs.factoring(size) - costs.CALLS)
    yield Rung(FastHessian.inverse, careful, is_exact=True, is_first=is_free and not sampling)


def _sample_size(data: Data, unknowns: int) -> int:
    return min(data.n, max(SAMPLE, SAMPLE_PER_UNKNOWN * unknowns))


def _by_head(hessian: FastHessian, count: int) -> Operator:
    """A matrix for the fullest columns, where raw units are, and a diagonal for the rest, centred.

    The loss's share is scaled down by the root of a row's entries: columns that share a few rows
    leave many eigenvalues equal to λ, which the full diagonal would spread out. Wide data has more.
    """
    data, ridge = hessian.data, hessian.ridge
    share = min(1, (data.n / (data.size + 1)) ** 0.5) * min(1, data.n / data.d)
    D = share * hessian.curvature.diagonal
    shared = D if D.ndim == 1 else D.mean(axis=1)
    diagonal = FastHessian(data, Curvature(shared)).diagonal()
    means = np.zeros(len(diagonal))
    if data.bias:
        means[:-1] = data.gradient(shared)[:-1] / (diagonal[-1] + TINY)
        diagonal = np.maximum(diagonal - diagonal[-1] * means**2, (1 - FAR) * diagonal)
    diagonal = diagonal.repeat(hessian.k).reshape(hessian.shape) + hessian.ridges
    solve = dividing(diagonal)
    if count:
        head = data.fullest(count)
        solve = with_head(diagonal, head, _by_class(FastHessian(data, Curvature(D), ridge), head))
        means[head] = 0
    return partial(_centred, solve, means) if data.bias else solve


def _centred(solve: Operator, means: Array, r: Array) -> Array:
    """`solve` for columns less their means, which lean neither on the bias nor on each other."""
    x = solve(r - means[:, None].dot(r[-1:]))
    x[-1] -= means.dot(x)
    return x


def _by_class(hessian: FastHessian, features: Array | None = None) -> Operator:
    """A matrix for each class, as if the classes did not interact."""
    columns = hessian.curvature.diagonal.reshape(hessian.data.n, -1).T
    parts = (FastHessian(hessian.data, Curvature(D.copy()), hessian.ridge) for D in columns)
    solvers = [damped_solver(part.matrix(features)) for part in parts]
    if hessian.k == 1:
        return solvers[0]

    def precondition(r: Array) -> Array:
        x = np.array([solve(column) for solve, column in zip(solvers, r.T, strict=True)])
        return (x - x.mean(axis=0)).T  # a shift of all classes alike changes nothing

    return precondition


def _by_feature(hessian: FastHessian, rows: int) -> Operator:
    """One matrix for all classes, inverted as it meets many columns at once."""
    shared = Curvature(hessian.curvature.diagonal.mean(axis=1))
    H = _sample(FastHessian(hessian.data, shared, hessian.ridge), rows).matrix()
    scale = 1 / np.sqrt(H.diagonal() + (H.diagonal() == 0))[:, None]
    H *= scale
    H *= scale.T
    diagonal_of(H)[:] = 1
    half = damped_factor(H, ROUGH_DAMPING).astype(np.float32)
    del H  # it may be as large as the data
    half = np.triu(strtri(half, overwrite_c=True)[0])
    inverse = Data(half @ half.T, bias=False)
    return lambda r: inverse.scores((r * scale).astype(np.float32)) * scale


def _by_sample(hessian: FastHessian, rows: int) -> Operator:
    return _by_matrix(_sample(hessian, rows), ROUGH_DAMPING)


def _by_matrix(hessian: FastHessian, damping: float = 0.0) -> Operator:
    H = hessian.shifted_matrix()
    diagonal_of(H)[:] += H.diagonal() == 0
    solve = damped_solver(H, damping)
    return lambda r: solve(r.ravel()).reshape(r.shape)


def _sample(hessian: FastHessian, rows: int) -> FastHessian:
    if rows >= hessian.data.n:
        return hessian
    return hessian.sample(np.minimum(1, rows / hessian.data.n * hessian.importance()))
