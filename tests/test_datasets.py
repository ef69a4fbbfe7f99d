"""Bundled data, .mat and .npz files, and utils.py."""

import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy import io, sparse

from descentcore.arrays import dense
from descentcore.checks import InputError
from descentlab import load_dataset
from descentlab.places import DATA
from softmaxClassifier import softmaxClassifierGL1, softmaxClassifierL1, softmaxClassifierL2
from utils import check_gradient, classification_error, standardize_cols

X = np.array([[200, 0], [0, 100], [3, 4]], dtype=np.uint8)
y = np.array([1, 2, 1], dtype=np.uint8)


def test_bundled_data_is_prepared():
    assert np.allclose(np.expm1(load_dataset("spambase").X), np.load(DATA / "spambase.npz")["X"])
    letter = load_dataset("Letter")
    assert np.allclose(letter.X.mean(0), 0) and np.allclose(letter.X.std(0), 1)
    assert set(letter.y[letter.two_class().y > 0]) == set("ABCDEFGHIJKLM")
    digits = load_dataset("digits")
    assert np.array_equal(16 * digits["Xvalid"], np.load(DATA / "digits.npz")["X"][1::2])
    assert digits.two_class() is digits and letter.Xvalid is None


@pytest.mark.filterwarnings("ignore::descentcore.certificate.ConvergenceWarning")
@pytest.mark.parametrize(
    "model, error",
    [(softmaxClassifierL2, 0.3), (softmaxClassifierL1, 0.1), (softmaxClassifierGL1, 0.07)],
)
def test_planted_rewards_sparsity(model, error):
    data = load_dataset("planted")
    fitted = model(10, False, "proxGrad", maxPasses=100).fit(data.X, data.y)
    assert 1 - fitted.score(data.Xvalid, data.yvalid) == pytest.approx(error, abs=0.015)


def test_imports_stay_light(tmp_path):
    np.savez(tmp_path / "a.npz", X=X, y=y)
    io.savemat(tmp_path / "a.mat", {"X": X, "y": y})
    code = (
        "import sys, descentlab; assert 'numpy' not in sys.modules;"
        "[descentlab.load_dataset(name) for name in sys.argv[1:]];"
        "assert not {'pandas', 'sklearn', 'matplotlib'} & set(sys.modules)"
    )
    files = ["digits", tmp_path / "a.npz", tmp_path / "a.mat"]
    subprocess.run([sys.executable, "-c", code, *files], check=True, cwd=Path(__file__).parents[1])


def test_course_file(course):
    data = load_dataset(course / "groupData.mat")
    assert data.Xvalid.shape == (500, 100) and set(data.y) == {1, 2, 3, 4, 5}


def test_integers_become_floats_and_names_differ_from_the_bundled(tmp_path):
    np.savez(tmp_path / "digits.npz", x=X, Y=y)
    data = load_dataset(tmp_path / "digits.npz")
    assert (data.X @ data.X.T)[0, 0] == 40000 and (data.y - 2).min() == -1
    assert data.name != "digits"


@pytest.mark.parametrize("kind", [object, str])
def test_mat_with_sparse_rows_text_labels_and_a_validation_file(tmp_path, kind):
    labels = np.array(["cat", "horse", "cat"], dtype=kind)
    io.savemat(tmp_path / "a.mat", {"X": sparse.csc_array(X * 1.0), "y": labels})
    np.savez(tmp_path / "b.npz", X=X[:1], y=["horse"])
    data = load_dataset(tmp_path / "a.mat", valid=tmp_path / "b.npz")
    assert np.array_equal(data.X.toarray(), X) and data.y.tolist() == ["cat", "horse", "cat"]
    assert data.Xvalid.tolist() == [[200, 0]] and data.yvalid.tolist() == ["horse"]


@pytest.mark.parametrize(
    "arrays, message",
    [
        ({"X": X, "labels": y}, "no array named y; it has X, labels"),
        ({"X": X, "y": y.astype(object)}, "pickled"),
        ({"X": np.where(X == 100, np.nan, X), "y": y}, "NaN at row 1, column 1"),
        ({"X": X, "y": y[:2]}, "3 rows but y has 2"),
        ({"X": X, "y": y, "Xvalid": X}, "both Xvalid and yvalid"),
        ({"X": X, "y": y, "Xvalid": X[:, :1], "yvalid": y}, "2 columns but Xvalid has 1"),
        ({"X": X, "y": y, "Xvalid": X, "yvalid": y - 1}, "a validation label is 0"),
    ],
)
def test_bad_npz(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        load_dataset(tmp_path / "a.npz")


@pytest.mark.parametrize(
    "name, contents, message",
    [
        ("a.mat", b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(400), r"v7\.3.*'-v7'"),
        ("a.mat", b"# Created by Octave\n" * 20, "not a .mat file.*'-v7'"),
        ("a.npz", b"\x80\x04K\x01.", "not a .npz file"),
        ("a.npz", b"", "empty"),
    ],
)
def test_unreadable_file(tmp_path, name, contents, message):
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(InputError, match=message):
        load_dataset(tmp_path / name)


def test_huge_array_is_refused_from_its_header(tmp_path):
    header = {"descr": "|u1", "fortran_order": False, "shape": (10**6, 10**6)}
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        for name in ("X.npy", "y.npy"):
            with archive.open(name, "w") as file:
                np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match="1,000,000,000,000 numbers; the limit"):
        load_dataset(tmp_path / "a.npz")


def test_bad_names(tmp_path):
    with pytest.raises(InputError, match=r"no file spam;.*spambase"):
        load_dataset("spam")
    with pytest.raises(InputError, match="folder"):
        load_dataset(tmp_path)
    with pytest.raises(InputError, match="is bundled"):
        load_dataset("letter", label="y")


def test_standardize_cols():
    Z, mu, sigma = standardize_cols([[1, 0.1], [2, 0.1], [3, 0.1]])
    assert np.allclose(Z[:, 0], [-(1.5**0.5), 0, 1.5**0.5]) and not Z[:, 1].any()
    assert np.allclose(standardize_cols([[2, 1.1]], mu, sigma)[0], [[0, 1]])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_column_that_is_constant_up_to_rounding_becomes_zeros(dtype):
    shares = np.random.default_rng(0).dirichlet(np.ones(4), 50).astype(dtype)
    ones = shares.sum(axis=1)
    assert np.ptp(ones) > 0
    Z, mu, sigma = standardize_cols(np.column_stack([1e6 * ones, 1e-20 * shares[:, 0]]))
    assert not Z[:, 0].any() and Z[:, 1].std() == pytest.approx(1)
    assert standardize_cols([[mu[0] + 2, 0]], mu, sigma)[0][0, 0] == 2


def test_a_small_spread_about_a_large_mean_is_kept():
    assert standardize_cols(1.7e9 + np.arange(9.0)[:, None] / 100)[0].std() == pytest.approx(1)


def test_split_is_seeded_stratified_and_loses_no_row():
    whole, data = load_dataset("spambase"), load_dataset("spambase", split=0.2)
    assert len(data.yvalid) == 920 and abs((data.yvalid > 0).sum() - 0.2 * (whole.y > 0).sum()) < 1
    parts = np.vstack([np.c_[data.X, data.y], np.c_[data.Xvalid, data.yvalid]])
    assert sorted(parts.tolist()) == sorted(np.c_[whole.X, whole.y].tolist())
    digests = [load_dataset("spambase", split=0.2, seed=seed).digest for seed in (0, 1)]
    assert data.digest == digests[0] != digests[1]


def test_split_keeps_every_class_in_training(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.eye(9), y=[*"aaaaaabbc"])
    assert set(load_dataset(tmp_path / "a.npz", split=0.9).y) == set("abc")


@pytest.mark.parametrize(
    "name, options, message",
    [
        ("digits", {"split": 0.2}, "held-out rows already"),
        ("spambase", {"split": 20}, "between 0 and 1"),
        ("spambase", {"split": 1e-9}, "holds out none"),
        ("spambase", {"drop": [1]}, "--drop is for .* a table"),
    ],
)
def test_options_that_cannot_be_met(name, options, message):
    with pytest.raises(InputError, match=message):
        load_dataset(name, **options)


@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
def test_standardising_uses_the_training_rows_and_keeps_zeros(tmp_path, form):
    A = np.random.default_rng(0).normal(5, 2, (30, 3))
    A[::2, 1] = A[::3, 1] = 0
    A[:, 2] = 0.1
    parts = {"X": form(A[:20]), "Xvalid": form(A[20:]), "y": A[:20, 0], "yvalid": A[20:, 0]}
    io.savemat(tmp_path / "a.mat", parts)
    data = load_dataset(tmp_path / "a.mat", standardize=True)
    mu = A[:20].mean(axis=0) * [1, form is np.array, 1]
    Z = (A - mu) / (A[:20].std(axis=0) + np.array([0, 0, 1]))
    assert np.allclose(np.vstack([dense(data.X), dense(data.Xvalid)]), Z)
    assert sparse.issparse(data.X) == (form is not np.array)


@pytest.mark.parametrize(
    "names, held_out",
    [
        ("Xtrain ytrain Xval yval Xtest ytest", 2),
        ("X_train y_train X_test y_test", 2),
        ("X y Xtest", None),
        ("X y Xtrain ytrain Xtest ytest", None),
    ],
)
def test_array_names(tmp_path, names, held_out):
    arrays = {name: (X if name[0] == "X" else y) + 0.0 for name in names.split()}
    for i, name in enumerate(arrays):
        if name[0] == "X":
            arrays[name][0, 0] = i
    np.savez(tmp_path / "a.npz", **arrays)
    data = load_dataset(tmp_path / "a.npz")
    assert data.X[0, 0] == 0 and (None if data.Xvalid is None else data.Xvalid[0, 0]) == held_out


def test_mat_that_also_holds_an_object(tmp_path):
    def element(kind, contents):
        return struct.pack("<II", kind, len(contents)) + contents + bytes(-len(contents) % 8)

    opaque_class = element(6, struct.pack("<II", 17, 0))
    names = b"".join(element(1, name) for name in (b"when", b"MCOS", b"datetime"))
    io.savemat(tmp_path / "a.mat", {"X": X, "y": y})
    plain = (tmp_path / "a.mat").read_bytes()
    an_object = element(14, opaque_class + names + element(14, b""))
    (tmp_path / "a.mat").write_bytes(plain[:128] + an_object + plain[128:])
    assert np.array_equal(load_dataset(tmp_path / "a.mat").X, X)


def test_check_gradient():
    W = np.arange(6.0).reshape(3, 2)
    assert check_gradient(lambda W, c: (c * np.sum(W**3), 3 * c * W**2), W, 2.0) < 1e-8
    check_gradient(lambda W: (1e6 + np.sum(W**2), 2 * W), 1e-9 * W)  # only rounding differs
    with pytest.raises(AssertionError, match=r"g\[2, 1\] is 5, but differences of f give 10"):
        check_gradient(lambda W: (np.sum(W**2), W), W)
    with pytest.raises(AssertionError, match="nan"):
        check_gradient(lambda W: (0.0, W * np.nan), W)


def test_classification_error_does_not_broadcast():
    assert classification_error([[1], [2], [3], [4]], [1, 2, 3, 3]) == 0.25
    with pytest.raises(InputError):
        classification_error([1, 1], [1])
