"""Loading large files against the bare readers, and `compare` on each bundled data set.

python benchmarks/files.py [load|compare] [MEGABYTES]
"""

import subprocess
import sys
import tempfile
from contextlib import redirect_stderr
from functools import partial
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.preprocessing import OneHotEncoder
from timing import ROOT, best_of, print_table

from descentlab import load_dataset

# Linux only: the growth of a fresh process's peak memory while it loads a file, in MB.
PEAK = """
import sys, pandas, sklearn.datasets
from descentlab import load_dataset
peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1000
before = peak()
load_dataset(sys.argv[1])
print(peak() - before)
"""
RACES = [
    ("spambase", "logRegL2"),
    ("spambase", "logRegL1"),
    ("letter", "logRegL2"),
    ("letter", "softmaxClassifierL2"),
    ("letter", "softmaxClassifierGL1"),
    ("digits", "softmaxClassifierL2"),
    ("planted", "softmaxClassifierGL1"),
]


def python(*args):
    run = subprocess.run([sys.executable, *args], cwd=ROOT, capture_output=True, check=True)
    return run.stdout


def bare_table(path):
    frame = pd.read_csv(path)
    return frame.iloc[:, :-1].to_numpy(float), frame.iloc[:, -1].to_numpy()


def bare_categories(path):
    frame = pd.read_csv(path)
    return OneHotEncoder().fit_transform(frame.iloc[:, :-1]), frame.iloc[:, -1].to_numpy()


def write_files(folder, megabytes):
    """Each file is a block of random rows, repeated up to the size."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.standard_normal((2000, 50))).add_prefix("x")
    y = rng.integers(2, size=2000)
    X = sparse.random(2000, 20_000, 0.002, "csr", random_state=rng)
    dump_svmlight_file(X, y, str(folder / "block"), zero_based=False)
    words = pd.DataFrame(rng.integers(50, size=(2000, 20))).map("word{}".format).add_prefix("x")
    for name, text, bare in [
        ("numbers.csv", frame.assign(y=y).to_csv(index=False), bare_table),
        ("text-labels.csv", frame.assign(y=np.where(y, "a", "b")).to_csv(index=False), bare_table),
        ("categories.csv", words.assign(y=y).to_csv(index=False), bare_categories),
        ("sparse.svm", "\n" + (folder / "block").read_text(), load_svmlight_file),
    ]:
        header, _, block = text.partition("\n")
        (folder / name).write_text(header + "\n" + block * round(megabytes * 1e6 / len(block)))
        yield folder / name, bare
        (folder / name).unlink()


def loading(folder, megabytes):
    for path, bare in write_files(folder, megabytes):
        with redirect_stderr(StringIO()):
            X = load_dataset(path).X
            runs = partial(load_dataset, path), partial(bare, path)
            ours, theirs = np.min([[best_of(run, 1) for run in runs] for _ in range(5)], axis=0)
        size = (X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes) / 1e6
        peak = f"{float(python('-c', PEAK, path)):.0f}" if sys.platform == "linux" else "-"
        yield path.name, f"{ours:.3f}", f"{theirs:.3f}", f"{ours / theirs:.2f}", f"{size:.0f}", peak


def racing(folder):
    for data, model in RACES:
        args = "main.py", "compare", "--data", data, "--model", model, "--figs", folder
        python(*args, "--passes", "2")  # fill the compiler's cache
        yield data, model, f"{best_of(partial(python, *args), 1):.1f}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if "compare" not in sys.argv:
            megabytes = int(sys.argv[-1]) if sys.argv[-1].isdigit() else 100
            header = "load_dataset (s)", "bare reader (s)", "ratio", "X (MB)", "peak (MB)"
            print_table([f"{megabytes} MB file", *header], loading(Path(scratch), megabytes))
            print()
        if "load" not in sys.argv:
            print_table(["compare --data", "--model", "seconds"], racing(scratch))
