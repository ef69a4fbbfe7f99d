"""On a bare function "converged" must be true from any start and in any units, and reachable."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mgh import STARTS, jacobian, sum_of_squares
from scipy import optimize

from findMin import findMin, steepestDescent
from proxGrad import proxGradGL1, proxGradL1

seeds = st.integers(0, 10**6)
SOLVE = {
    "findMin": findMin,
    "1-norm": lambda f, w, n, *args: steepestDescent(f, w, n, *args, norm=1),
    "max-norm": lambda f, w, n, *args: steepestDescent(f, w, n, *args, norm=np.inf),
    "L1": lambda f, w, n, *args: proxGradL1(f, w, 1.0, n, *args),
    "group L1": lambda f, w, n, *args: proxGradGL1(f, w, 1.0, np.arange(len(w)) // 2, n, *args),
}


def squares(w, X, y):
    return np.sum((X @ w - y) ** 2) / 2, X.T @ (X @ w - y)


def poisson(w, X, y):
    return np.sum(np.exp(X @ w) - y * (X @ w)), X.T @ (np.exp(X @ w) - y)


def regression(seed, noise=1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, rng.integers(1, 7)))
    return X, X @ rng.normal(size=X.shape[1]) + noise * rng.normal(size=60)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("factor", [1, 1e12, 1e-12])
def test_converged_is_never_false_on_the_more_garbow_hillstrom_set(factor):
    solved = 0
    for residuals, start in STARTS.items():
        for x in np.multiply.outer([1.0, 10, 100], start):
            if not np.isfinite(sum_of_squares(x, residuals)[0]):
                continue
            result = findMin(sum_of_squares, x, 500, residuals, factor)
            if result.converged:
                solved += 1
                J = partial(jacobian, residuals=residuals)
                best = 2 * optimize.least_squares(residuals, result.w, J, gtol=None).cost
                assert result.f / factor <= best * (1 + 1e-6) + 1e-8, (residuals.__name__, x)
    assert solved >= 35  # of 62; the others are too ill-conditioned for 500 gradient steps


@pytest.mark.parametrize("d", [3, 70])
def test_a_poisson_regression_recovers_from_an_enormous_start(d):
    rng = np.random.default_rng(0)
    X, y = rng.uniform(0, 10, size=(300, d)), rng.poisson(3, size=300)
    result = findMin(poisson, np.ones(d), 20_000, X, y)
    best = optimize.minimize(poisson, np.zeros(d), (X, y), jac=True).fun
    assert result.converged and result.f == pytest.approx(best, rel=1e-9)


@pytest.mark.parametrize(("unit", "centre"), [(1e8, 0), (1e4, 100), (1, 1e4)])
@given(seeds, st.sampled_from([-300, 0, 200]))
def test_the_curvature_of_a_wall_does_not_pass_for_that_of_a_minimum(unit, centre, seed, z):
    rng = np.random.default_rng(seed)
    X, y = rng.uniform(size=(30, 1)), rng.poisson(3, size=30)
    result = findMin(lambda w: poisson(w - centre, unit * X, y), [centre + z / unit], 1000)
    best = optimize.minimize(poisson, [0.0], (X, y), jac=True).fun
    assert result.converged and result.f == pytest.approx(best, abs=1e-6)


@given(seeds, st.sampled_from([2.0**40, 2.0**-40]))
def test_the_units_of_f_change_nothing(seed, factor):
    X, y = regression(seed)
    runs = [
        proxGradL1(squares, np.ones(X.shape[1]), 5 * c, 500, X * c**0.5, y * c**0.5)
        for c in (1, factor)
    ]
    assert runs[0].converged and runs[1].converged and runs[0].passes == runs[1].passes
    np.testing.assert_array_equal(runs[0].w, runs[1].w)


@pytest.mark.parametrize("method", SOLVE)
@given(seeds, st.sampled_from([0, 1e-9, 1e-4, 1]), st.sampled_from([0, 1, 1e6]))
def test_an_ordinary_problem_converges_and_so_does_a_start_at_its_optimum(
    method, seed, noise, start
):
    X, y = regression(seed, noise)
    result = SOLVE[method](squares, np.full(X.shape[1], start), 1000, X, y)
    again = SOLVE[method](squares, result.w, 50, X, y)
    assert result.converged and again.converged
    if "L1" not in method:
        np.testing.assert_allclose(result.w, np.linalg.lstsq(X, y, rcond=None)[0], atol=1e-6)


@given(seeds, st.sampled_from([1e-9, 1e9]), st.sampled_from([0, 1]))
def test_weights_of_any_size_are_found(seed, unit, start):
    X, y = regression(seed)
    result = findMin(squares, np.full(X.shape[1], start), 500, X / unit, y)
    assert result.converged
    np.testing.assert_allclose(result.w / unit, np.linalg.lstsq(X, y, rcond=None)[0], atol=1e-6)


@pytest.mark.parametrize("offset", [0, 1, 1e12])
@pytest.mark.parametrize("centre", [0, 3])
def test_neither_an_offset_nor_a_minimum_at_zero_matters(offset, centre):
    def funObj(w):
        g = np.arange(1, 5) * (w - centre)
        return offset + g @ (w - centre) / 2, g

    result = findMin(funObj, np.ones(4), 100)
    assert result.converged and np.abs(result.w - centre).max() < 1e-6


def test_a_kink_is_not_taken_for_a_minimum():
    def funObj(w):
        side = 10 * np.sign(w[0] - 2 * w[1])
        return side * (w[0] - 2 * w[1]) + (w[1] - 50) ** 2, [side, 2 * (w[1] - 50 - side)]

    result = findMin(funObj, [400.0, 3.0], 300)
    assert result.f > 1e-3 and not result.converged


def test_a_looser_tolerance_stops_sooner():
    X, y = regression(0)
    loose, tight = (findMin(squares, np.zeros(X.shape[1]), 99, X, y, tol=t) for t in (1e-3, 1e-10))
    assert loose.converged and tight.converged and loose.passes < tight.passes
    assert loose.f == pytest.approx(tight.f, rel=1e-5)
