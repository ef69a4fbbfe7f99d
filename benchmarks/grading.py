"""Time the grading commands: python benchmarks/grading.py [size of the class | scaling]."""

import io
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from zipfile import ZIP_DEFLATED, ZipFile

from timing import ROOT, best_of, print_table

from descentlab.course.reference import open_reference

# What the students of a class add to a right proxGrad.py, in turn. One in twenty never ends.
HABITS = [
    *[""] * 12,
    *["L1.prox = lambda self, w, alpha: softThreshold(w, self.lammy)"] * 3,
    *["GroupL1.value = L1.value"] * 2,
    "def broken(:",
    "import matplotlib.pyplot as plt; plt.plot([1]); plt.show()",
    "def softThreshold(w, threshold):\n    while True: pass",
]
# Runs a command, and then prints the peak memory of that process alone, in kB on Linux.
MEASURED = """import resource, sys
from descentlab.cli import main
main(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"""


def python(*arguments: object) -> str:
    ran = subprocess.run([sys.executable, *arguments], capture_output=True, cwd=ROOT)
    if ran.returncode > 1 or b"Traceback" in ran.stderr:
        sys.exit(ran.stderr.decode())
    return ran.stdout.decode()


def canvas_download(path: Path, size: int, habits: list[str]) -> Path:
    """Each student hands in a zip, with a report of incompressible figures."""
    sources = open_reference().sources()
    with ZipFile(path, "w") as download:
        for number in range(size):
            own = f"OWNER = {number}\n{habits[number % len(habits)]}\n".encode()
            with ZipFile(handin := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
                for file, source in sources.items():
                    archive.writestr(file, source + own if file == "proxGrad.py" else source)
                archive.writestr("report.html", os.urandom(200_000))
            download.writestr(f"student_{number}_{number}_handin.zip", handin.getvalue())
    return path


def outputs(download: Path) -> list:
    return ["--csv", download.with_suffix(".csv"), "--feedback", f"{download}-feedback"]


def scaling(folder: Path, size: int) -> list[str]:
    """One quick question, so that the finding and the writing weigh as much as they can."""
    download = canvas_download(folder / f"{size}.zip", size, [""])
    start, before = perf_counter(), os.times()
    printed = python("-c", MEASURED, "grade", download, "-q", "2.1.4", *outputs(download))
    seconds, after = perf_counter() - start, os.times()
    cpu = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    return [str(size), f"{seconds:.1f}", f"{cpu:.1f}", f"{int(printed.split()[-1]) / 1000:.0f}"]


def commands(folder: Path, size: int) -> None:
    download = canvas_download(folder / "class.zip", size, HABITS)
    one = canvas_download(folder / "one.zip", 1, HABITS)
    jobs = [
        ("One submission", "5", 3, ["grade", one]),
        ("One question, 2.1.1", "2", 3, ["grade", one, "-q", "2.1.1"]),
        ("One question, 2.2.3", "2", 3, ["grade", one, "-q", "2.2.3"]),
        (f"A class of {size}", 3 * size, 1, ["grade", download, *outputs(download)]),
        ("Writing a starter", "", 1, ["starter", folder / "starter"]),
        ("Writing an autograder", "", 1, ["gradescope", folder / "autograder.zip"]),
    ]
    rows = (
        (job, f"{best_of(lambda words=words: python('main.py', *words), runs):.2f}", target)
        for job, target, runs, words in jobs
    )
    print_table(["Job", "Seconds", "Target"], rows)


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        if sys.argv[1:] == ["scaling"]:
            measured = (scaling(Path(name), size) for size in (100, 1000))
            print_table(["Students", "Seconds", "CPU seconds", "Peak MB"], measured)
        else:
            commands(Path(name), int(sys.argv[1]) if sys.argv[1:] else 100)
