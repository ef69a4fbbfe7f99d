"""Seconds for ten-value sweeps and for plot, each in a fresh process, with numba's cache filled.

python benchmarks/settings.py
"""

import subprocess
import sys
import tempfile
from functools import partial

from timing import ROOT, best_of, print_table

TEN = "0.01,0.03,0.1,0.3,1,2,3,10,30,100"
TARGETS = {
    "compare --set step=TEN": 10,
    "compare --data letter --set step=TEN": 10,
    "compare --data digits --lammy TEN": 10,
    "-q 2.1.4 --set step=TEN": 10,
    "-q 2.2.3 --lammy TEN": 10,
    "-q 2.3.1 --set step=TEN": 10,
    "-q 2.3.4 --set step=TEN": 10,
    "plot figs/2.3.4.csv figs/2.3.4_seed-1.csv": 2,
    "plot figs/compare-spambase-logRegL2.csv figs/2.3.4.csv": 2,
}


def run(folder: str, line: str) -> None:
    command = [sys.executable, str(ROOT / "main.py"), *line.replace("TEN", TEN).split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for line in "compare", "-q 2.3.4", "-q 2.3.4 --seed 1":
            run(scratch, line)
        rows = (
            [f"`{line}`", f"{best_of(partial(run, scratch, line), 2):.1f}", target]
            for line, target in TARGETS.items()
            if all(word in line for word in sys.argv[1:])
        )
        print_table(["python main.py", "seconds", "target"], rows)
