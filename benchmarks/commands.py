"""Time and peak memory of the commands, each in a fresh process. Linux and macOS.

python benchmarks/commands.py [--quick]    --quick leaves out the runs without numba
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from time import perf_counter

from timing import ROOT, print_table

from descentlab.course.model import RESOLVED, Assignment

QUESTIONS = Assignment.from_json((ROOT / "data" / RESOLVED).read_bytes()).questions


def measure(folder: str, *args: str, numba: bool = True) -> tuple[float, float]:
    """Seconds and megabytes. numba's cache is in `folder`, so the first run finds it empty."""
    settings = {"NUMBA_CACHE_DIR": folder, "DESCENTLAB_NUMBA": str(int(numba))}
    started = perf_counter()
    child = subprocess.Popen(
        [sys.executable, str(ROOT / "main.py"), *args],
        cwd=folder,
        env=os.environ | settings,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"main.py {' '.join(args)} failed")
    return perf_counter() - started, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def rows(folder: str) -> Iterator[list[str]]:
    def row(name: str, target: float, result: tuple[float, float]) -> list[str]:
        return [name, f"{result[0]:.2f}", f"{target:.3g}", f"{result[1]:.0f}"]

    def slowest(target: float, numba: bool) -> list[str]:
        results = {q: measure(folder, "-q", q, numba=numba) for q in QUESTIONS}
        number = max(results, key=results.__getitem__)
        name = f"`-q {number}`, the slowest question {'with' if numba else 'without'} numba"
        return row(name, target, results[number])

    yield row("no arguments", 0.2, min(measure(folder) for _ in range(5)))
    yield row("`--help`", 0.2, min(measure(folder, "--help") for _ in range(5)))
    yield row("`-q 2.1.1`, compiling included", 10, measure(folder, "-q", "2.1.1"))
    measure(folder, "-q", "all")  # fills the cache
    yield slowest(5, numba=True)
    everything = measure(folder, "-q", "all")
    yield row("`-q all`", 30, everything)
    yield row("`report`", everything[0] + 5, measure(folder, "report"))
    if "--quick" not in sys.argv:
        yield slowest(20, numba=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["python main.py", "seconds", "target", "peak MB"], rows(scratch))
