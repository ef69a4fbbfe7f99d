"""The models on the inputs that break other libraries, and inside scikit-learn's tools."""

import pickle
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hard_problems import draw, fit_quietly
from scipy import io, optimize, sparse
from sklearn.base import clone

from descentlab.racing.race import find_optimum
from linearModels import (
    ConvergenceWarning,
    leastSquares,
    leastSquaresL1,
    leastSquaresL2,
    logReg,
    logRegL1,
    logRegL2,
)
from softmaxClassifier import (
    softmaxClassifier,
    softmaxClassifierGL1,
    softmaxClassifierL1,
    softmaxClassifierL2,
)
from utils import classification_error

pytestmark = pytest.mark.filterwarnings("error")
x = np.array([[1.0], [2], [3], [4]])
rng = np.random.default_rng(0)
X = rng.integers(0, 2, size=(40, 3)).astype(float)
y = (X[:, 0] + rng.normal(size=40) > 0.5).astype(int)


def test_huge_units():
    model = logReg().fit(1e6 * x, [0, 1, 0, 1])
    assert [model.w[0] * 1e6, model.b] == pytest.approx([0.908184, -2.270461], abs=1e-6)


def test_tiny_units():
    assert leastSquaresL1(1e-16).fit(1e-8 * x, 2e-8 * x[:, 0]).w == pytest.approx([1.8])


def test_constant_columns():
    model = leastSquaresL1(1).fit(np.hstack([x, 0 * x, 0 * x + 7]), 2 * x[:, 0])
    assert model.w.tolist() == [pytest.approx(1.8), 0, 0] and model.b == pytest.approx(0.5)


def test_targets_all_zero():
    model = leastSquaresL1(1).fit(x, np.zeros(4))
    assert model.result.converged and model.w[0] == model.b == 0


def test_a_penalty_that_leaves_only_the_bias():
    model = logRegL1(100).fit(x, [0, 1, 1, 1])
    assert model.w[0] == 0 and model.b == pytest.approx(np.log(3))


@pytest.mark.parametrize("solver", ["auto", "findMin", "sag"])
@pytest.mark.parametrize("kind", [logReg, softmaxClassifier])
@pytest.mark.parametrize("tied", [False, True])
def test_separable_classes_have_no_optimum(kind, solver, tied):
    A, labels = ([[1], [2], [2], [4]] if tied else x), [0, 0, 1, 1]
    with pytest.warns(ConvergenceWarning, match="no finite optimum.*a penalty") as caught:
        model = kind(solver=solver, maxPasses=500).fit(A, labels)
    assert len(caught) == 1 and not model.result.converged and np.isfinite(model.w).all()
    assert model.predict(x)[[0, 2, 3]].tolist() == [0, 1, 1]


def test_a_rare_category_separates_large_data():
    A = rng.normal(size=(20_000, 40))
    labels = A[:, 0] + rng.normal(size=len(A)) > 0
    A[:, 1] = labels & (rng.random(len(A)) < 0.001)
    with pytest.warns(ConvergenceWarning, match="no finite optimum"):
        logReg().fit(A, labels)


def test_partial_separation_is_found_among_thousands_of_sparse_columns():
    A = sparse.vstack([sparse.eye(3000), sparse.eye(20, 3000)])
    with pytest.warns(ConvergenceWarning, match="no finite optimum"):
        logReg(bias=False).fit(A, np.arange(3020) < 3000)


def test_an_outlier_is_not_mistaken_for_separation():
    model = logReg().fit([[1], [2], [3], [4], [1e9]], [0, 1, 0, 1, 1])
    assert model.w[0] == pytest.approx(0.908184, rel=1e-5)


def test_softmax_with_extreme_scores():
    model = softmaxClassifierL2(bias=False).fit([[1], [-1]], [0, 1])
    f, g = model.loss(np.array([[1000.0, -1000]]), [[1], [1]], [0, 1])
    assert f == 2000 and g.tolist() == [[1, -1]]
    assert model.predict_proba([[1e4], [-1e4]]).tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("degree", [5, 9, 13])
def test_least_squares_is_as_accurate_as_a_stable_direct_method(degree):
    A = np.vander(np.linspace(0, 1, 60), degree + 1)
    model = leastSquares(bias=False).fit(A, A.sum(axis=1))
    assert np.abs(model.w - 1).max() <= 10 * np.finfo(float).eps * np.linalg.cond(A)


def untidy_csr():
    """Each entry split in two halves, in reverse order, with 64-bit indices."""
    rows, columns = np.nonzero(np.hstack([X, X]))
    A = sparse.csr_array(X)
    A.data, A.indices = np.full(len(rows), 0.5), (columns % 3).astype(np.int64)
    A.indptr = np.searchsorted(rows, np.arange(41))
    return A


def read_only():
    A = X.copy()
    A.flags.writeable = False
    return A


FORMS = [
    *(sparse.coo_matrix(X).asformat(form) for form in ("coo", "csr", "csc", "lil", "dok", "bsr")),
    *(X.astype(kind) for kind in (np.uint8, int, bool, np.float32, ">f8")),
    sparse.csr_array(X.astype(bool)),
    untidy_csr(),
    read_only(),
    np.asfortranarray(X),
    X.repeat(2, axis=1)[:, ::2],
    X.tolist(),
    pd.DataFrame.sparse.from_spmatrix(sparse.csr_array(X)),
    pd.DataFrame(X).astype({0: pd.SparseDtype(float, 1.0), 1: pd.SparseDtype(bool)}),
    pd.DataFrame(X).astype({0: bool, 1: int}),
    pd.DataFrame(X, columns=list("abc")),
]
NUMBERED = pd.DataFrame(X)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_x_gives_the_float64_fit_and_is_unchanged(form):
    def contents():
        return pickle.dumps((form.data, form.indices) if hasattr(form, "indptr") else form)

    before = contents()
    for model in (logRegL1(0.5), logRegL2(solver="sag", maxPasses=3), leastSquares()):
        expected = fit_quietly(model, X, y)
        fitted = fit_quietly(model, form, y)
        np.testing.assert_allclose(fitted.result.w, expected.result.w, atol=1e-10)
        np.testing.assert_allclose(fitted.predict(form), expected.predict(X), atol=1e-10)
    assert contents() == before


@pytest.mark.parametrize("names", [["ham", "spam"], [False, True], [-7, 300]])
@pytest.mark.parametrize("kind", [logRegL2, softmaxClassifierL2])
def test_predict_returns_the_users_labels(kind, names):
    labels = pd.Series([names[0], names[0], names[1], names[1]])
    model = kind(0.01).fit(x, labels)
    assert model.predict(x).tolist() == labels.tolist() and model.score(x, labels) == 1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: logRegL2().fit([[1, 2], [3, np.nan]], [0, 1]), "NaN at row 1, column 1"),
        (lambda: logRegL2().fit(sparse.csr_array([[0, np.inf]]), [0]), "infinite.*row 0, column 1"),
        (lambda: leastSquares().fit(x, [1, 2, np.nan, 4]), "y has NaN at row 2"),
        (lambda: logRegL2().fit(x, ["a", None, "b", "a"]), "no label at row 1"),
        (lambda: logRegL2().fit(x, pd.Series(["a", 1, "a", 1])), "mixes text and numbers"),
        (lambda: logRegL2().fit(NUMBERED.astype("Int64").shift(), y), "NaN at row 0, column 0"),
        (lambda: logRegL2().fit(x, [0, 1]), "4 rows but y has 2"),
        (lambda: logRegL2().fit(np.empty((0, 2)), []), "no rows"),
        (lambda: logRegL2().fit([1, 2], [0, 1]), "2-D"),
        (lambda: logRegL2().fit([["a"], ["b"]], [0, 1]), "real numbers"),
        (lambda: logRegL2().fit(1e200 * x, [0, 1, 0, 1]), "too large"),
        (lambda: logRegL2().fit(x, [1, 1, 1, 1]), "one class"),
        (lambda: logRegL2().fit(x, [1, 2, 3, 1]), "two classes but y has 3"),
        (lambda: softmaxClassifier().fit(X, np.arange(40) / 7), "hardly classes"),
        (lambda: logRegL1(-1).fit(X, y), "lammy"),
        (lambda: logReg(1).fit(X, y), "logRegL2"),
        (lambda: logRegL2(maxPasses=0).fit(X, y), "maxPasses"),
        (lambda: logRegL1(solver="sag").fit(X, y), "not smooth.*proxGrad, cd-lc"),
        (lambda: softmaxClassifier(solver="cd-lc").fit(X, y), "softmax.*findMin"),
        (lambda: logRegL1(solver="newton").fit(X, y), "no solver 'newton'"),
        (lambda: logRegL2(1.0, 400).fit(X, y), "bias must be True or False, but it is 400"),
        (lambda: logRegL2().fit(x, np.ma.masked_equal([0, 1, 9, 1], 9)), "row 2.*masked"),
        (lambda: leastSquares().fit(x, np.ma.masked_equal([0, 1, 9, 1], 9)), "row 2.*masked"),
        (lambda: softmaxClassifier().fit(x, ["a", "b", np.nan, "a"]), "no label at row 2"),
        (lambda: logRegL2().fit(NUMBERED, y).predict(NUMBERED[[2, 1, 0]]), "name or order"),
        (lambda: logRegL2().fit(NUMBERED.astype("Sparse[float]").shift(), y), "NaN at row 0"),
        (lambda: logRegL2().fit(X, y).score(X, y.astype(str)), "'0', '1'.*cannot be compared"),
        (lambda: logRegL2().fit(X, y).score(X, 2 * y - 1), "cannot be compared"),
        (lambda: classification_error(y, 2 * y - 1), "cannot be compared"),
        (lambda: classification_error(2 * y - 1, 0 * y), "cannot be compared"),
        (lambda: classification_error(y, y.astype(str)), "cannot be compared"),
        (lambda: classification_error([1, 2, 3], [0, 1, 2]), "cannot be compared"),
        (lambda: classification_error(["No", "Yes"], ["no", "yes"]), "cannot be compared"),
        (lambda: classification_error(["no", "Yes "], ["no", "yes"]), "cannot be compared"),
        (lambda: classification_error(["a", "b"], ["a", np.nan]), "yhat has no label at row 1"),
        (lambda: logRegL2().predict(X), "not fitted"),
        (lambda: logRegL2().fit(X, y).predict(x), "1 columns but .* 3"),
        (lambda: logRegL2().fit(FORMS[-1], y).predict(FORMS[-1][list("cba")]), "name or order"),
        (lambda: logRegL2().fit(sparse.csr_array((2, 10**12)), [0, 1]), "the limit is"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize(
    ("labels", "predicted", "error"),
    [
        ([0, 0], [1, 1], 1),
        ([0, 1, 2, 2], [0, 1, 1, 3], 0.5),
        ([-1, 0, 1, 1], [-1, 1, 1, 1], 0.25),
        ([[True], [False]], [1.0, 1.0], 0.5),
        (pd.Series(["a", "b"]), ["a", "c"], 0.5),
    ],
)
def test_labels_may_lack_a_class(labels, predicted, error):
    assert classification_error(labels, predicted) == error


def test_a_frame_may_name_columns_that_were_fitted_without_names():
    model = logRegL2().fit(NUMBERED, y)
    assert model.score(FORMS[-1], y) == model.score(X, y)


def test_a_frame_of_mixed_types_makes_no_object_of_each_entry():
    frame = pd.DataFrame(np.random.default_rng(0).random((5000, 20))).assign(flag=True)
    tracemalloc.start()
    problem = leastSquaresL2().problem(frame, frame[0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert problem.data.X[:, -1].all() and peak < 2 * 8 * frame.size


def test_a_frame_of_sparse_columns_stays_sparse():
    frame = pd.DataFrame({"size": np.sin(np.arange(20_000)), "town": np.arange(20_000) % 500})
    frame = pd.get_dummies(frame, columns=["town"], sparse=True)
    tracemalloc.start()
    problem = leastSquaresL2().problem(frame, frame["size"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert problem.data.X.nnz == 39_999 and peak < 8 * frame.size / 10


def test_a_spent_budget_warns_and_still_bounds_the_error():
    with pytest.warns(ConvergenceWarning, match="budget ran out"):
        result = logRegL2(solver="sgd", maxPasses=2).fit(X, y).result
    assert result.passes == 2 and 0 < result.f - logRegL2().fit(X, y).result.f <= result.gap


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("rows", [0, 1])
def test_funobj_matches_finite_differences(seed, rows):
    model, A, labels, *_ = draw(seed, tame=True)
    w = rng.normal(size=(A.shape[1] + rows, *model.problem(A, labels).shape[1:])).ravel()
    numeric = optimize.approx_fprime(w, lambda w: model.funObj(w, A, labels)[0], 1e-7)
    np.testing.assert_allclose(model.funObj(w, A, labels)[1], numeric, atol=1e-3)


def test_funobj_takes_a_batch_that_lacks_a_class():
    assert softmaxClassifier().funObj(np.zeros((1, 3)), [[1]], [2])[0] == pytest.approx(np.log(3))
    assert logReg().funObj([0.0], [[1]], [-1])[1] == pytest.approx([0.5])


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("seed", [2, 5, 8, 9])
def test_lammy_max_is_the_least_that_zeroes_every_weight(seed, bias):
    model, A, labels, *_ = draw(seed, tame=True)
    top = model.set_params(bias=bias).lammy_max(A + 50, labels)
    assert not model.set_params(lammy=top).fit(A + 50, labels).w.any()
    assert model.set_params(lammy=top * 0.999).fit(A + 50, labels).w.any()


@pytest.mark.parametrize("seed", [1, 2, 4, 5, 7, 8, 9])
def test_a_path_equals_cold_fits(seed):
    model, A, labels, *_ = draw(seed, tame=True)
    path = model.path(A, labels)
    assert len(path) == 50 and not hasattr(model, "w")
    for warm in path[::7]:
        cold = clone(warm).fit(A, labels)
        assert warm.result.f == pytest.approx(cold.result.f, rel=1e-6)
        np.testing.assert_allclose(warm.w, cold.w, atol=5e-3)  # w has half of F's digits


def test_a_small_fit_imports_neither_numba_nor_scikit_learn():
    program = (
        "import sys, numpy, softmaxClassifier as s; X = numpy.random.rand(100, 5)\n"
        "s.softmaxClassifierL1(0.1).fit(X, numpy.arange(100) % 3)\n"
        "assert not {'numba', 'sklearn'} & set(sys.modules)"
    )
    assert (
        subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parents[1]).returncode
        == 0
    )


@pytest.mark.parametrize(
    ("kind", "f", "error", "nonzeros", "features"),
    [
        (softmaxClassifierL2, 243.3606466181, 0.274, 500, 100),
        (softmaxClassifierL1, 403.0185397976, 0.080, 35, 19),
        (softmaxClassifierGL1, 304.2112113351, 0.054, 115, 23),
    ],
)
def test_default_fits_give_the_courses_answers(course, kind, f, error, nonzeros, features):
    data = io.loadmat(course / "groupData.mat")
    model = kind(lammy=10, bias=False).fit(data["X"], data["y"])
    assert find_optimum(model.problem(data["X"], data["y"])).f == pytest.approx(f, abs=1e-7)
    assert 1 - model.score(data["Xvalid"], data["yvalid"]) == pytest.approx(error)
    assert (np.count_nonzero(model.W), model.W.any(axis=1).sum()) == (nonzeros, features)
