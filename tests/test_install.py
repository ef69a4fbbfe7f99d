"""The files that pyproject.toml installs are enough, and put no generic name on the path."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

tomllib = pytest.importorskip("tomllib" if sys.version_info >= (3, 11) else "tomli")

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
WHEEL = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]
MODULE, FUNCTION = PROJECT["project"]["scripts"]["descentlab"].split(":")


def descentlab(*args, site, cwd):
    """Run the script as pip writes it, with `site` ahead of any installed copy."""
    script = f"import sys; from {MODULE} import {FUNCTION}; sys.exit({FUNCTION}())"
    line, settings = [sys.executable, "-c", script, *args], {"PYTHONPATH": str(site)}
    done = subprocess.run(line, cwd=cwd, env=os.environ | settings, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".npz")
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_a_wheel_writes_the_starter_that_an_editable_install_does(tmp_path):
    site = tmp_path / "site"
    places = {name: name for name in WHEEL["only-include"]} | WHEEL["force-include"]
    for source, target in places.items():
        copy = shutil.copytree if (ROOT / source).is_dir() else shutil.copy
        copy(ROOT / source, site / target)
    assert not {"main", "utils", "data", "assignment"} & {path.stem for path in site.iterdir()}

    example = "--assignment", ROOT / "examples/projected"
    descentlab("starter", "from-wheel", *example, site=site, cwd=tmp_path)
    descentlab("starter", "from-clone", *example, site=ROOT, cwd=tmp_path)
    assert contents(tmp_path / "from-wheel") == contents(tmp_path / "from-clone")
    assert "Total  4/4" in descentlab("grade", *example, site=site, cwd=tmp_path)
