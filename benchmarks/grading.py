"""Time the grading commands: python benchmarks/grading.py [size of the class]."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import ROOT, best_of, print_table

from descentlab.grading.checks import FILES

# What the students of a class add to a right proxGrad.py, in turn. One in twenty never ends.
HABITS = [
    *[""] * 12,
    *["L1.prox = lambda self, w, alpha: softThreshold(w, self.lammy)"] * 3,
    *["GroupL1.value = L1.value"] * 2,
    "def broken(:",
    "import matplotlib.pyplot as plt; plt.plot([1]); plt.show()",
    "def softThreshold(w, threshold):\n    while True: pass",
]


def command(*arguments: object) -> None:
    ran = subprocess.run([sys.executable, ROOT / "main.py", *arguments], capture_output=True)
    if ran.returncode > 1 or b"Traceback" in ran.stderr:
        sys.exit(ran.stderr.decode())


def make_class(folder: Path, size: int) -> list[Path]:
    students = [folder / f"student{number}" for number in range(size)]
    for number, student in enumerate(students):
        student.mkdir()
        for file in FILES:
            shutil.copy(ROOT / file, student)
        with (student / "proxGrad.py").open("a") as source:
            source.write(HABITS[number % len(HABITS)])
    return students


def main() -> None:
    size = int(sys.argv[1]) if sys.argv[1:] else 100
    with TemporaryDirectory() as name:
        folder = Path(name)
        students = make_class(folder, size)
        jobs = [
            ("One submission", "5", 3, ["grade", students[0]]),
            ("One question, 2.1.1", "2", 3, ["grade", students[0], "-q", "2.1.1"]),
            ("One question, 2.2.3", "2", 3, ["grade", students[0], "-q", "2.2.3"]),
            (
                f"A class of {size}",
                3 * size,
                1,
                ["grade", *students, "--csv", folder / "marks.csv"],
            ),
            ("Writing a starter", "", 1, ["starter", folder / "starter"]),
            ("Writing an autograder", "", 1, ["gradescope", folder / "autograder.zip"]),
        ]
        rows = (
            (job, f"{best_of(lambda arguments=arguments: command(*arguments), runs):.2f}", target)
            for job, target, runs, arguments in jobs
        )
        print_table(["Job", "Seconds", "Target"], rows)


if __name__ == "__main__":
    main()
