import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parents[1]

# Tests run side by side, and BLAS threads that fight for cores are many times slower than one.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture
def course():
    """The folder with the original course's two data files, which cannot be bundled."""
    folder = os.environ.get("DESCENTLAB_COURSE_DATA")
    if not folder:
        pytest.skip("DESCENTLAB_COURSE_DATA is not set")
    return Path(folder)


@pytest.fixture
def cli(tmp_path, capsys, monkeypatch):
    """Run a command line in this process, in an empty folder: (status, output, errors)."""
    from descentlab.cli import main

    monkeypatch.chdir(tmp_path)

    def run(line):
        try:
            status = main(line.split())
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def command():
    """Run the main.py of `folder`, by default this checkout's, in a process of its own."""

    def run(*args, folder=ROOT, cwd=None, **options):
        line = [sys.executable, folder / "main.py", *args]
        options = {"capture_output": True, "encoding": "utf-8", **options}
        return subprocess.run(line, cwd=cwd or folder, **options)

    return run
