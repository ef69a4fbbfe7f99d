"""Bundled data, .mat and .npz files, and utils.py."""

import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy import io, sparse

from descentcore.checks import InputError
from descentlab import load_dataset
from descentlab.datasets import DATA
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


def test_check_gradient():
    W = np.arange(6.0).reshape(3, 2)
    assert check_gradient(lambda W, c: (c * np.sum(W**3), 3 * c * W**2), W, 2.0) < 1e-8
    check_gradient(lambda W: (1e6 + np.sum(W**2), 2 * W), 1e-9 * W)  # only rounding differs
    with pytest.raises(AssertionError, match=r"g\[2, 1\] is 5, but differences of f give 10"):
        check_gradient(lambda W: (np.sum(W**2), W), W)
    with pytest.raises(AssertionError, match="nan"):
        check_gradient(lambda W: (0.0, W * np.nan), W)


def test_classification_error_does_not_broadcast():
    assert classification_error([[1], [2], [3], [4]], [1, 2, 3, 0]) == 0.25
    with pytest.raises(InputError):
        classification_error([1, 1], [1])
