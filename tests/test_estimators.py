"""The models inside scikit-learn's tools."""

import pickle

import numpy as np
import pytest
from hard_problems import MODELS, draw
from sklearn.base import clone, is_classifier
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from linearModels import leastSquares, leastSquaresL1, leastSquaresL2, logRegL1, logRegL2
from softmaxClassifier import softmaxClassifierGL1, softmaxClassifierL2

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 6))
signal = 2 * X[:, 1] - 2 * X[:, 4] + rng.normal(size=200)
TWO, THREE = signal > 0, np.digitize(signal, [-1, 1])

OUR_NAMES = ["check_dont_overwrite_parameters", "check_regressors_no_decision_function"]
OUR_WORDS = [
    "check_classifier_not_supporting_multiclass",
    "check_complex_data",
    "check_estimators_empty_data_messages",
    "check_fit2d_predict1d",
    "check_n_features_in_after_fitting",
    "check_requires_y_none",
    "check_supervised_y_2d",  # a column y is taken without a word
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", MODELS)
def test_scikit_learns_own_checks(kind):
    expected = dict.fromkeys(OUR_NAMES + OUR_WORDS, "an attribute's name or a message's wording")
    results = check_estimator(kind(), expected_failed_checks=expected)
    assert sum(result["status"] == "passed" for result in results) >= 35


def test_two_class_softmax_has_one_boundary():
    # W's two columns are opposite, so its penalty is half that of their difference.
    ours, theirs = softmaxClassifierL2(2.0, tol=1e-10), LogisticRegression(tol=1e-10)
    scores = (cross_val_score(model, X, TWO, scoring="roc_auc") for model in (ours, theirs))
    np.testing.assert_allclose(*scores)
    for name in "coef_", "intercept_":
        found, expected = (getattr(model.fit(X, TWO), name) for model in (ours, theirs))
        assert found.shape == expected.shape and np.allclose(found, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("model", "y"),
    [(leastSquaresL1(5), signal), (logRegL1(5), TWO), (softmaxClassifierGL1(5), THREE)],
)
def test_feature_selectors_find_the_true_features(model, y):
    for selector in SelectFromModel(model), RFE(model, n_features_to_select=2):
        assert selector.fit(X, y).get_support(indices=True).tolist() == [1, 4]


@pytest.mark.parametrize("model", [logRegL2(1.0, tol=1e-10), softmaxClassifierL2(2.0, tol=1e-10)])
def test_one_against_the_rest(model):
    fits = [OneVsRestClassifier(m).fit(X, THREE) for m in (model, LogisticRegression(tol=1e-10))]
    np.testing.assert_allclose(*(fit.predict_proba(X) for fit in fits), atol=1e-3)
    np.testing.assert_array_equal(*(fit.predict(X) for fit in fits))


@pytest.mark.parametrize("seed", range(10))
def test_models_work_in_scikit_learn_and_pickle(seed):
    model, A, labels, *_ = draw(seed, tame=True)
    assert is_classifier(model) == (
        MODELS[seed] not in (leastSquares, leastSquaresL1, leastSquaresL2)
    )
    pipeline = make_pipeline(StandardScaler(), clone(model))
    search = GridSearchCV(pipeline, {f"{pipeline.steps[1][0]}__bias": [False, True]}, cv=2)
    restored = pickle.loads(pickle.dumps(search.fit(A, labels)))
    np.testing.assert_array_equal(restored.predict(A), search.predict(A))


def test_cross_validation_is_stratified():
    # Without stratifying, each half of these sorted labels holds one class and the fit fails.
    scores = cross_val_score(logRegL2(), np.arange(20.0)[:, None] // 10, np.arange(20) // 10, cv=2)
    assert scores.tolist() == [1, 1]
