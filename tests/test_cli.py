"""The command line as a user meets it: flags, bad input, its files and Ctrl-C."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from descentlab import files
from descentlab.cli import parse
from descentlab.course.loader import catalogue

ROOT = Path(__file__).parents[1]
posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and limits")


def numbers(*wanted):
    return [question.number for question in catalogue().select(wanted)]


def test_listing_the_questions_loads_no_numpy(command):
    done = command(env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert len(numbers()) == 14 and catalogue().listing() in done.stdout
    assert "argparse" in done.stderr and "numpy" not in done.stderr


def test_a_section_stands_for_its_questions():
    assert numbers("2.2") == ["2.2.1", "2.2.2", "2.2.3"]
    assert numbers("3", "2", "2.1.1") == numbers("ALL") == numbers()


@pytest.mark.parametrize("line", ["-q 2.2 -q 2.3", "-q 2.2,2.3", "grade -q 2.2, --question=2.3"])
def test_several_questions_mean_all_of_them(line):
    assert parse(line.split(), "")[1].question == ["2.2", "2.3"]


def test_a_pattern_is_expanded_where_the_shell_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "class/a", "class/b", "class/[ab]":
        Path(name).mkdir(parents=True)
    found = parse(["grade", "class/?", "class/[ab]", "gone*"], "")[1].files
    assert list(map(Path, found)) == list(map(Path, ["class/a", "class/b", "class/[ab]", "gone*"]))


def test_redirected_output_keeps_its_greek(command):
    assert "∞-norm" in command(env=os.environ | {"PYTHONIOENCODING": "cp1252"}).stdout


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("-q 2.1.5", "2.1.3, 2.1.4"),
        ("-q 231", "2.3.1"),
        ("2.1.1", "use -q"),
        ("--json", "Name a question"),
        ("-q 3.1 --lammy -1", "--lammy: must be a finite number, 0 or more"),
        ("-q 3.1 --lammy=-1e-3", "0 or more"),
        ("-q 3.1 --lammy -1e-3", "0 or more"),
        ("-q 3.1 --lammy nan", "finite"),
        ("-q 3.1 --passes 0", "1 or more"),
        ("-q 3.1 --passes 2 --passes 3", "--passes takes one value"),
        ("grade --csv a.csv --csv b.csv", "--csv takes one value"),
        ("-q 3.1 --format gif", "png"),
        ("-q 3.1 --data gone.npz", "no file gone.npz"),
        ("-q 3.1 --valid nan.npz", "--data"),
        ("-q 2.1 --data digits", "needs two classes but digits has 10"),
        ("-q 2.2.1 --data measured.npz", "hardly classes"),
        ("-q all --data nan.npz", "NaN at row 1, column 0"),
        ("-q 3.1 --figs nan.npz", "folder nan.npz (it is a file)"),
        ("-q 3.1 --figs nan.npz/below", "Cannot write"),
        ("report nan.npz", ".html"),
    ],
)
def test_bad_input_gets_one_sentence(cli, line, cause):
    np.savez("nan.npz", X=[[1.0], [np.nan]], y=[0, 1])
    np.savez("measured.npz", X=np.ones((50, 1)), y=np.linspace(0, 1, 50))
    status, out, err = cli(line)
    assert (status, out) == (2, "") and cause in err.splitlines()[-1] and "Traceback" not in err


def test_only_default_settings_write_the_reference_figure(cli):
    status, out, _ = cli("-q 2.2.1 --lammy 10 --data planted --seed 0")
    assert status == 0 and f"Figure: {Path('figs/2.2.1.png')}\n" in out
    assert Path("figs/2.2.1.png").read_bytes().startswith(b"\x89PNG")
    found = json.loads(cli("-q 2.2.1 --lammy 2.5 --passes 3 --format pdf --json")[1])
    (figure,) = map(Path, found["2.2.1"]["figures"])
    assert figure.name == "2.2.1_lammy-2.5_passes-3.pdf" and figure.read_bytes()[:4] == b"%PDF"


def test_questions_that_do_not_suit_the_data_are_skipped(cli):
    X = np.random.default_rng(0).standard_normal((30, 3))
    np.savez("three.npz", X=X, y=X.argmax(axis=1))
    status, out, err = cli("-q all --data three.npz --json")
    assert status == 0 and list(json.loads(out)) == numbers("2.2")
    assert "Skipped 2.1.1" in err and "3.3: each needs two classes" in err


@pytest.mark.parametrize("format", ["png", "pdf", "svg"])
def test_a_figure_replaces_only_its_own_earlier_self(cli, format):
    def figure(folder):
        line = f"-q 2.3.2 --data {folder}/train.npz --passes 2 --format {format} --json"
        return Path(json.loads(cli(line)[1])["2.3.2"]["figures"][0])

    for seed, folder in enumerate("AB"):
        Path(folder).mkdir()
        X = np.random.default_rng(seed).standard_normal((20, 2))
        np.savez(f"{folder}/train.npz", X=X, y=np.arange(20) % 2)
    first = figure("A")
    assert figure("B") != first and figure("A") == first
    first.write_bytes(b"my own drawing")
    assert figure("A") != first and first.read_bytes() == b"my own drawing"


def test_a_report_replaces_only_its_own_earlier_self(cli):
    for name in "notes.html", "report.html":
        Path(name).write_text("<p>mine</p>")
    status, _, err = cli("report notes.html -q 3.1 --passes 2")
    assert status == 2 and "notes.html exists" in err
    for _ in range(2):
        assert "Wrote report-2.html" in cli("report -q 3.1 --passes 2")[1]
    assert Path("notes.html").read_text() == Path("report.html").read_text() == "<p>mine</p>"


@posix
def test_a_full_disk_leaves_the_earlier_file_whole(tmp_path):
    import resource

    path, limits = tmp_path / "report.html", resource.getrlimit(resource.RLIMIT_FSIZE)
    files.write(path, b"earlier")
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(ValueError, match=r"report\.html cannot be written"):
            files.write(path, bytes(2000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"earlier"


def test_the_report_is_one_file_that_loads_nothing(cli):
    assert cli("report out/page.html -q 3 --passes 4")[0] == 0
    page = Path("out/page.html").read_text(encoding="utf-8")
    targets = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert all(target.startswith(("data:", "#")) for target in targets)
    assert all(f'id="{target[1:]}"' in page for target in targets if target[0] == "#")
    assert page.count("data:image/png") == page.count("<table") == 3
    assert not re.search(r"<script|url\(|@import", page) and not Path("figs").exists()


@posix
def test_a_long_run_shows_progress_and_stops_at_ctrl_c(tmp_path):
    line = [sys.executable, ROOT / "main.py", "-q", "2.3.1", "--passes", "1000000"]
    with subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.PIPE, encoding="utf-8") as child:
        first = child.stderr.readline()
        child.send_signal(signal.SIGINT)
        rest = child.stderr.read()
    assert first.startswith("2.3.1") and child.returncode == 130
    assert "Interrupted" in rest and "Traceback" not in rest
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
