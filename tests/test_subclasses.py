"""`fit` by the notes' wiring: for a subclass's own objective, and where "auto" is not shipped."""

import numpy as np
import pytest
from hard_problems import MODELS
from scipy import optimize, special
from sklearn.base import clone

import softmaxClassifier as sc
from descentcore.checks import InputError
from linearModels import SOLVERS, ConvergenceWarning, leastSquares, leastSquaresL1, logReg, logRegL2

pytestmark = pytest.mark.filterwarnings("error")
rng = np.random.default_rng(0)
X = rng.normal(size=(80, 4)) + 0.5
z = 3 + X @ [2, 0, -1, 0] + rng.standard_t(2, size=80)
TWO, THREE = np.where(z > 2.5, "yes", "no"), np.digitize(z, [2, 5]) + 1
ONES = np.column_stack([X, np.ones(80)])


def huber(w, X, y, delta=1.0):
    r = X @ w - y
    return special.huber(delta, r).sum(), X.T @ np.clip(r, -delta, delta)


class robust(leastSquares):
    def __init__(self, delta=1.0, **settings):
        super().__init__(**settings)
        self.delta = delta

    def funObj(self, w, X, y):
        return huber(w, X, y, self.delta)


class robustL1(leastSquaresL1):
    def funObj(self, w, X, y):
        return huber(w, X, y)


@pytest.mark.parametrize("bias", [False, True])
def test_fit_minimises_a_subclasses_funobj_and_claims_no_gap(bias):
    model, A = clone(robust(0.5, bias=bias)).fit(X, z), ONES if bias else X
    best = optimize.minimize(huber, np.zeros(A.shape[1]), (A, z, 0.5), jac=True)
    assert model.result.converged and model.result.gap is None
    np.testing.assert_allclose(model.predict(X), A @ best.x, atol=1e-4)
    assert model.result.f == pytest.approx(best.fun)


def test_a_subclass_need_not_call_our_init():
    class ridge(leastSquares):
        def __init__(self, lammy=2.0):
            self.lammy = lammy

        def funObj(self, w, X, y):
            r, weights = X @ w - y, np.append(w[:-1], 0)
            return (r @ r + self.lammy * weights @ weights) / 2, X.T @ r + self.lammy * weights

    best = np.linalg.solve(ONES.T @ ONES + np.diag([5, 5, 5, 5, 0]), ONES.T @ z)
    np.testing.assert_allclose(clone(ridge(5)).fit(X, z).result.w, best, atol=1e-5)


def test_a_reshape_cannot_turn_the_bias_into_a_class():
    class flat(sc.softmaxClassifier):
        def funObj(self, w, X, y):
            f, g = sc.softmaxLoss(w.reshape(X.shape[1], -1), X, y)
            return f, g.ravel()

    ours, built_in = (model().fit(X[:, :3], THREE) for model in (flat, sc.softmaxClassifier))
    np.testing.assert_allclose(*(m.predict_proba(X[:, :3]) for m in (ours, built_in)), atol=1e-4)


def test_an_l1_subclass_meets_the_optimality_conditions_with_a_free_bias():
    model = robustL1(8.0).fit(X, z)
    *g, g_bias = huber(model.result.w, ONES, z)[1]
    used = model.w != 0
    assert used.any() and not used.all() and abs(g_bias) < 1e-6
    np.testing.assert_allclose(np.array(g)[used], -8 * np.sign(model.w[used]), atol=1e-5)
    assert np.abs(g).max() < 8 + 1e-5


def test_a_path_starts_at_the_subclasses_own_lammy_max():
    top = robustL1().lammy_max(X, z)
    above, below = robustL1().path(X, z, [1.001 * top, 0.999 * top])
    assert not above.w.any() and below.w.any()


@pytest.mark.parametrize(("kind", "y"), [(logRegL2, TWO), (sc.softmaxClassifierGL1, THREE)])
def test_a_subclass_may_build_on_the_inherited_funobj(kind, y):
    class doubled(kind):
        def funObj(self, w, X, y):
            f, g = super().funObj(w, X, y)
            return 2 * f, 2 * g

    same = kind(4.0 if kind is logRegL2 else 2.0, tol=1e-10).fit(X, y)
    np.testing.assert_allclose(doubled(4.0).fit(X, y).predict_proba(X), same.predict_proba(X), 1e-4)


def test_a_subclass_of_an_unpenalised_model_may_use_lammy():
    class ridged(logReg):
        def funObj(self, w, X, y):
            f, g = super().funObj(w, X, y)
            return f + self.lammy / 2 * w @ w, g + self.lammy * w

    fits = (kind(3.0, bias=False, tol=1e-8).fit(X, TWO).w for kind in (ridged, logRegL2))
    np.testing.assert_allclose(*fits, atol=1e-3)


def test_overriding_the_softmax_loss_counts_too():
    class halved(sc.softmaxClassifierL2):
        def loss(self, W, X, y):
            f, g = super().loss(W, X, y)
            return f / 2, g / 2

    expected = sc.softmaxClassifierL2(2.0, tol=1e-10).fit(X, THREE).W
    np.testing.assert_allclose(halved(1.0).fit(X, THREE).W, expected, atol=1e-3)


def test_a_solver_that_cannot_see_the_funobj_is_refused():
    with pytest.raises(InputError, match="robust has an objective of its own, which 'sag'"):
        robust(solver="sag").fit(X, z)


def test_a_wrong_gradient_is_not_called_converged():
    class wrong(leastSquares):
        def funObj(self, w, X, y):
            return huber(w, X, y)[0], -huber(w, X, y)[1]

    with pytest.warns(ConvergenceWarning, match="check_gradient"):
        wrong().fit(X, z)


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("kind", MODELS)
def test_without_auto_every_model_is_still_certified(kind, bias, monkeypatch):
    y = THREE if issubclass(kind, sc.SoftmaxModel) else z if "Squares" in kind.__name__ else TWO
    best = kind(bias=bias, tol=1e-10).fit(X, y).result
    monkeypatch.delitem(SOLVERS, "auto")
    result = kind(bias=bias).fit(X, y).result
    assert result.converged and result.f == pytest.approx(best.f, rel=1e-9)
    assert result.gap <= 1e-6 * result.f


def test_without_auto_fit_runs_the_students_code(monkeypatch):
    def without_a_thought_for_the_bias(self, w, X, y):
        f, g = self.loss(w, X, y)
        return f + self.lammy / 2 * np.sum(w**2), g + self.lammy * w

    best = sc.softmaxClassifierL2(tol=1e-10).fit(X, THREE).result.f
    monkeypatch.delitem(SOLVERS, "auto")
    hole = sc.softmaxClassifierL2.funObj
    monkeypatch.setattr(hole, "__code__", without_a_thought_for_the_bias.__code__)
    assert sc.softmaxClassifierL2().fit(X, THREE).result.f == pytest.approx(best, rel=1e-9)
    monkeypatch.setattr(sc, "proxGradL1", lambda funObj, w, *rest, tol: (w, funObj(w)[0]))
    with pytest.warns(ConvergenceWarning, match="If you wrote"):
        assert not sc.softmaxClassifierL1().fit(X, THREE).W.any()
