"""Packs an autograder: a starter folder with cases of its own, so it holds no solution."""

import json
import zipfile
from pathlib import Path

from descentcore.checks import InputError
from descentlab.grading import expected
from descentlab.grading.cases import draw
from descentlab.grading.checks import CHECKS
from descentlab.grading.mistakes import ADVICE
from descentlab.grading.starter import starter_files
from descentlab.grading.verdict import judge

SETS = 20  # feedback reveals a case, so each run picks one set of many
SETUP = """\
#!/usr/bin/env bash
set -euo pipefail
if ! python3 -c 'import matplotlib; from scipy.sparse import sparray' 2>/dev/null; then
    python3 -m pip --version || { apt-get update && apt-get install -y python3-pip; }
    python3 -m pip install 'numpy>=1.24' 'scipy>=1.11' 'matplotlib>=3.7'
fi
# Build the font cache now, so that a student's import of pyplot is quick.
MPLBACKEND=Agg python3 -c 'import matplotlib.pyplot'
"""
RUN = """\
#!/usr/bin/env bash
# Gradescope runs a copy of this script from the folder above source/.
root=$(cd "$(dirname "$0")" && pwd)
[ -d "$root/source" ] || root=$(dirname "$root")
mkdir -p "$root/results"
cd "$root/source" || exit 1
cp unfinished.json "$root/results/results.json"
python3 -c 'from descentlab.grading.commands import autograde; autograde("../submission")' \\
    > "$root/results/results.part" && mv "$root/results/results.part" "$root/results/results.json"
"""


def write_autograder(path: Path, seed: int) -> None:
    why = "The grader did not finish. Submit again, and tell your instructor if this stays."
    unfinished = {"score": 0, "tests": [judge(check, [], why, {}) for check in CHECKS]}
    try:
        if path.exists() and not _is_autograder(path):
            raise InputError(f"{path} exists and is not a descentlab autograder; name a new file.")
        sets = [draw(seed + offset) for offset in range(SETS)]
        files = {
            **starter_files(),
            f"data/{expected.CASES}": expected.dumps(advice=ADVICE, sets=sets),
            "unfinished.json": json.dumps(unfinished).encode(),
            "setup.sh": SETUP.encode(),
            "run_autograder": RUN.encode(),
        }
        with zipfile.ZipFile(path, "w") as archive:
            for name, contents in files.items():
                entry = zipfile.ZipInfo(name)
                entry.create_system = 3  # Unix, whose permissions these are
                entry.external_attr = (0o100755 if contents[:2] == b"#!" else 0o100644) << 16
                archive.writestr(entry, contents, zipfile.ZIP_DEFLATED)
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}).") from None


def _is_autograder(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return {"run_autograder", f"data/{expected.BLANKS}"} <= set(archive.namelist())
