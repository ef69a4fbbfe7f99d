"""Large sparse input in any order, on any number of threads."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

from autoSolver.kernels import FastHessian, survey
from descentcore import threads
from descentcore.data import Data
from descentcore.losses import Curvature
from linearModels import leastSquaresL2, logRegL2
from softmaxClassifier import softmaxClassifierL2

N, D, WORDS = 13_000, 300, 50


def jumbled(repeats):
    """Rows in no order, as a vectoriser gives them, and their labels."""
    rng = np.random.default_rng(0)
    columns = rng.random((N, D)).argsort(axis=1)[:, :WORDS].astype(np.int32)
    if repeats:
        columns[-1, 0] = columns[-1, -1]
    X = sparse.csr_array(
        (rng.normal(size=columns.size), columns.ravel(), np.arange(N + 1, dtype=np.int32) * WORDS)
    )
    return X, np.sign(X @ rng.normal(size=D) + 5 * rng.normal(size=N))


@pytest.fixture(params=[1, 3])
def cores(request, monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: request.param)


@pytest.mark.parametrize("repeats", [False, True])
def test_any_order_gives_the_dense_answer_and_leaves_x_alone(cores, repeats):
    X, y = jumbled(repeats)
    before, full = (X.data.copy(), X.indices.copy()), X.toarray()
    problem = logRegL2().problem(X, y)
    np.testing.assert_allclose(problem.data.norms[:-1], np.linalg.norm(full, axis=0))
    for model in logRegL2(), leastSquaresL2(), leastSquaresL2(1e4, solver="cd-cyclic"):
        result = model.fit(X, y).result
        assert result.converged and result.f == pytest.approx(model.fit(full, y).result.f, rel=1e-6)
    assert np.array_equal(X.data, before[0]) and np.array_equal(X.indices, before[1])
    assert X.indices.flags.writeable


@pytest.mark.parametrize("bias", [False, True])
def test_products_and_kernels_match_dense_algebra(cores, bias):
    X, rng = jumbled(False)[0], np.random.default_rng(1)
    data, A = Data(X, bias), np.column_stack([X.toarray(), np.ones(N)])[:, : D + bias]
    weights, v, some = rng.random(N), rng.normal(size=D + bias), np.array([3, 70, D + bias - 1])
    hessian, H = FastHessian(data, Curvature(weights), v**2), A.T * weights @ A + np.diag(v**2)
    survey(data)
    for found, wanted in [
        (data.scores(v), A @ v),
        (data.gradient(weights), weights @ A),
        (data.norms, np.linalg.norm(A, axis=0)),
        (hessian.times(v), H @ v),
        (hessian.diagonal(), H.diagonal()),
        (hessian.matrix(), H),
        (hessian.matrix(some), H[np.ix_(some, some)]),
    ]:
        np.testing.assert_allclose(found, wanted, atol=1e-9)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("n", "d"), [(833, 300), (1666, 300), (2000, 300), (5, 0)])
def test_products_with_many_classes_match_plain_ones(order, n, d):
    rng = np.random.default_rng(0)
    X, W, U = (rng.normal(size=shape).copy(order) for shape in [(n, d), (d + 1, 4), (n, 4)])
    data, A = Data(X, True), np.column_stack([X, np.ones(n)])
    assert np.allclose(data.scores(W), A @ W) and np.allclose(data.gradient(U), A.T @ U)


@pytest.mark.parametrize("kind", [leastSquaresL2, logRegL2, softmaxClassifierL2])
def test_dense_fits_agree_on_any_number_of_threads(kind, monkeypatch):
    X, y = jumbled(False)
    X, y, found = X.toarray(), y + (np.arange(N) % 7 == 0) * (kind is not logRegL2), []
    for count in 1, 3:
        monkeypatch.setattr(threads, "cores", lambda count=count: count)
        found.append(kind().fit(X, y).result)
    assert found[1].converged and found[0].f == pytest.approx(found[1].f, rel=1e-6)


def test_blas_gets_its_threads_back_after_the_last_fit():
    def counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2):
        before = counts()
        with pytest.raises(KeyboardInterrupt), threads.one_blas_thread(10**6):
            logRegL2().fit(*jumbled(False))
            assert counts() == {1}
            raise KeyboardInterrupt
        assert counts() == before


def test_several_threads_can_fit_at_once(cores):
    X, y = jumbled(False)
    lammies = [1, 10, 100]
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda lammy: logRegL2(lammy).fit(X, y).result.f, lammies))
    assert together == [logRegL2(lammy).fit(X, y).result.f for lammy in lammies]


def test_a_worker_of_joblib_keeps_to_its_share(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    assert threads.spans(np.arange(0, 10**7, 1000)) == [(0, 9999)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")
def test_threads_work_in_a_forked_child_and_after_the_main_thread():
    program = """
import os, threading
from descentcore.threads import in_parallel

def meet():  # ends only if two threads really run
    both = threading.Barrier(2)
    return sorted(in_parallel(both.wait, [20, 20]))

meet()
if not os.fork():
    os._exit(meet() != [0, 1])
print(os.wait()[1])
threading.Thread(
    target=lambda: (threading.main_thread().join(), print(in_parallel(abs, [-1, -2])))
).start()
"""
    root = Path(__file__).parents[1]
    done = subprocess.run([sys.executable, "-c", program], cwd=root, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["0", "[1, 2]"]
