"""findMin, steepest descent and proximal gradient on bare functions with known minima."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize

from descentcore.checks import InputError
from findMin import findMin, steepestDescent, steepestDirection
from proxGrad import groupSoftThreshold, proxGradGL1, proxGradL1, softThreshold

seeds = st.integers(0, 10**6)


def distance(w, centre, weights=1.0):
    return np.sum(weights * (w - centre) ** 2) / 2, weights * (w - centre)


def counting(funObj):
    def counted(*args):
        counted.calls += 1
        return funObj(*args)

    counted.calls = 0
    return counted


@pytest.mark.parametrize(("norm", "ceiling"), [(2, 100), (1, 300), (np.inf, 3000)])
def test_steepest_descent_finds_the_minimum_and_leaves_the_start_alone(norm, ceiling):
    centre, start = np.arange(6.0).reshape(2, 3), np.ones((2, 3))
    result = steepestDescent(distance, start, ceiling, centre, centre + 1, norm=norm)
    assert result.converged and result.gap is None
    np.testing.assert_allclose(result.w, centre, atol=1e-6)
    assert (start == 1).all()


def test_findmin_solves_rosenbrock_downhill_all_the_way():
    result = findMin(lambda w: (optimize.rosen(w), optimize.rosen_der(w)), [-1.2, 1], 50_000)
    w, f = result
    np.testing.assert_allclose(w, 1, atol=1e-4)
    assert f == optimize.rosen(w) and (np.diff(result.trace.f) <= 1e-15).all()


@given(st.integers(1, 25))
def test_max_evals_counts_every_call(budget):
    for solve in (findMin, lambda f, w, n: proxGradL1(f, w, 0.01, n)):
        funObj = counting(lambda w: (optimize.rosen(w), optimize.rosen_der(w)))
        result = solve(funObj, np.array([-1.2, 1]), budget)
        assert funObj.calls == result.passes == budget and result.outcome == "budget"


def test_a_trial_that_is_not_finite_shortens_the_step():
    result = findMin(lambda w: (np.sum(100 * w - np.log(w)), 100 - 1 / w), [0.5], 200)
    np.testing.assert_allclose(result.w, 0.01, rtol=1e-6)


@pytest.mark.parametrize("outside", [(np.inf, None), (np.nan, None), (0.0, [np.nan])])
def test_a_funobj_may_refuse_a_point_outside_its_domain(outside):
    def funObj(w):
        return (100 * w[0] - np.log(w[0]), 100 - 1 / w) if w[0] > 0 else outside

    for result, best in (
        (findMin(funObj, [0.5], 200), 100),
        (proxGradL1(funObj, [0.5], 1, 200), 101),
    ):
        assert result.converged and result.w == pytest.approx([1 / best])


def test_a_funobj_may_write_into_its_argument():
    def funObj(w):
        w -= [3, 4]
        return w @ w / 2, w

    assert findMin(funObj, np.zeros(2), 100).w == pytest.approx([3, 4])
    assert proxGradL1(funObj, np.zeros(2), 1.0, 100).w == pytest.approx([2, 3])


def test_a_matrix_of_labels_may_go_with_flat_weights():
    shrunk = groupSoftThreshold(np.array([3, 4, 0, 1]), 2.5, [[0, 0], [1, 1]])
    assert shrunk.tolist() == [1.5, 2, 0, 0]


def test_a_wrong_gradient_ends_without_claiming_success():
    result = findMin(lambda w: (w @ w, -2 * w), np.ones(2), 10_000)
    assert result.outcome == "stalled" and result.f <= 2 + 1e-9


def test_a_funobj_may_reuse_its_gradient_array():
    buffer = np.empty(2)

    def funObj(w):
        f, buffer[:] = distance(w, 3.0, np.array([1.0, 50.0]))
        return f, buffer

    np.testing.assert_allclose(findMin(funObj, np.zeros(2), 100).w, 3, atol=1e-5)


@given(seeds, st.sampled_from([(1, np.inf), (2, 2), (np.inf, 1)]))
def test_the_direction_attains_hoelders_bound(seed, norms):
    g = np.random.default_rng(seed).integers(-3, 4, size=5).astype(float)
    p, dual = steepestDirection(g, norms[0]), np.linalg.norm(g, norms[1])
    assert g @ p == pytest.approx(-(dual**2))
    assert np.linalg.norm(p, norms[0]) == pytest.approx(dual)
    assert not p[g == 0].any()


def test_the_first_of_tied_coordinates_is_taken():
    assert steepestDirection([1, -2, 2], 1).tolist() == [0, 2, 0]


@given(seeds, st.floats(0, 3))
def test_the_thresholds_minimise_their_proximal_objectives(seed, threshold):
    rng = np.random.default_rng(seed)
    w, groups = rng.normal(size=6) * [0, 0, 1, 1, 1, 1], np.array(list("aabbbc"))
    for v, penalty in [
        (softThreshold(w, threshold), lambda v: np.abs(v).sum()),
        (
            groupSoftThreshold(w, threshold, groups),
            lambda v: sum(np.linalg.norm(v[groups == g]) for g in "abc"),
        ),
    ]:
        nearby = [v, *(v + 1e-3 * rng.normal(size=(30, 6)) * (rng.random((30, 6)) < 0.3))]
        values = [distance(u, w)[0] + threshold * penalty(u) for u in nearby]
        assert values[0] <= min(values) + 1e-12


def test_proximal_gradient_matches_closed_forms():
    w, f = proxGradL1(
        distance, np.zeros(3), 2.0, 100, np.array([3, -0.25, -2]), np.array([1, 4, 2])
    )
    np.testing.assert_allclose(w, [1, 0, -1], atol=1e-7)
    assert w[1] == 0 and f == pytest.approx(2 + 0.125 + 1 + 2 * 2)
    centre, groups = np.array([[3, 4], [0.3, 0.4]]), [[7, 7], [-1, -1]]
    W, f = proxGradGL1(distance, np.zeros((2, 2)), 1.0, groups, 100, centre)
    np.testing.assert_allclose(W, [[2.4, 3.2], [0, 0]], atol=1e-7)
    assert f == pytest.approx(0.5 + 0.125 + 4)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: findMin(distance, [np.nan], 9, 0), "not finite at the start"),
        (lambda: findMin(distance, [1.0], 0, 0), "maxEvals"),
        (lambda: findMin(lambda w: (0, np.ones(3)), [1.0], 9), "3 derivatives for 1"),
        (lambda: steepestDescent(distance, [1.0], 9, 0, norm=3), "norm must be"),
        (lambda: proxGradL1(distance, [1.0], -1, 9, 0), "lammy"),
        (lambda: proxGradGL1(distance, [1.0], 1, [0, 1], 9, 0), "a label per entry"),
        (lambda: proxGradGL1(distance, np.ones(4), 1, [[0, 2], [1, 3]], 9, 0), "lists of indices"),
        (lambda: proxGradGL1(distance, np.ones(3), 1, [[0, 2], [1]], 9, 0), "lists of indices"),
        (lambda: groupSoftThreshold(np.ones(4), 1, [[0, 1], [1, 2]]), "lists of indices"),
        (lambda: findMin(lambda w: w @ w, [1.0, 2.0], 9), "a pair"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
