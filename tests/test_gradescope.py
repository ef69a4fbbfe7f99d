"""The autograder runs by its own scripts, and a starter's `pytest` runs the same checks."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from submissions import BLANK, extended, filled, lost, python, write

from descentlab.cli import main
from descentlab.publish import gradescope

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the scripts are for Linux")
NO_ALPHA = filled("plain", "(v, alpha * lammy)", "(v, lammy)")


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    path = tmp_path_factory.mktemp("gradescope") / "grader.zip"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gradescope, "SETS", 2)
        patch.setattr(gradescope, "record", lambda _: {})  # the curves, which no grade reads
        assert main(["gradescope", str(path), "--seed", "7"]) == 0
    return path


@pytest.fixture
def root(packed):
    """Not under tmp_path, which only its owner may enter."""
    with TemporaryDirectory() as folder, zipfile.ZipFile(packed) as archive:
        for entry in archive.infolist():
            os.chmod(archive.extract(entry, Path(folder, "source")), entry.external_attr >> 16)
        shutil.copy(Path(folder, "source", "run_autograder"), folder)
        yield Path(folder)


def run(root, script="run_autograder"):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run([root / script], cwd="/", env={**os.environ, "PATH": path}, check=True)


def results(root):
    found = json.loads((root / "results" / "results.json").read_text())
    keys = {"name", "number", "score", "max_score", "status", "output"}
    assert sum(test["max_score"] for test in found["tests"]) == 27
    assert all(keys <= test.keys() for test in found["tests"])
    return found


def test_the_autograder_runs_by_its_own_scripts(root):
    assert (root / "source" / "proxGrad.py").read_bytes() == BLANK["proxGrad.py"]
    assert not list(root.rglob("key.py"))
    write(root / "submission" / "hw", NO_ALPHA)
    run(root, "source/setup.sh")
    run(root)
    assert lost(results(root)).keys() == {"2.2.2.2"}
    assert results(root)["extra_data"]["seed"] in (7, 8)

    (root / "source" / "descentlab" / "grading" / "grader.py").write_text("raise SystemExit(1)")
    with pytest.raises(subprocess.CalledProcessError):
        run(root, "source/run_autograder")
    assert "did not finish" in results(root)["tests"][0]["output"]


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can change users")
def test_a_students_code_can_neither_read_the_answers_nor_write_the_results(root):
    closed = {
        "source/data/expected.json": os.R_OK,
        "source/data/expected.npz": os.R_OK,
        "source/descentlab/grading/verdict.py": os.W_OK,
        "results/results.json": os.W_OK,
        "results": os.W_OK,
        ".": os.W_OK,
    }
    checks = (
        f"import os, utils\nassert os.access({str(root / 'source/data/digits.npz')!r}, os.R_OK)\n"
    )
    checks += "".join(f"assert not os.access({str(root / p)!r}, {m})\n" for p, m in closed.items())
    write(root / "submission", extended(filled("plain"), {"findMin.py": checks}))
    (root / "results").mkdir()
    for path in root, *root.rglob("*"):
        path.chmod(0o777)
    run(root)
    assert all((root / path).exists() for path in closed)
    assert lost(results(root)) == {}


def test_pytest_in_a_starter_runs_one_test_for_each_check(root):
    ran = python(write(root / "source", NO_ALPHA), "-m", "pytest", "-q")
    assert "1 failed, 19 passed" in ran.stdout
    assert "your threshold is λ" in ran.stdout


def test_another_file_is_not_replaced(tmp_path, capsys):
    (tmp_path / "notes.zip").write_text("mine")
    assert main(["gradescope", str(tmp_path / "notes.zip")]) == 2
    assert "is not this assignment's autograder" in capsys.readouterr().err
    assert (tmp_path / "notes.zip").read_text() == "mine"
