"""The Gradescope autograder: a starter folder with cases of its own, so it holds no solution."""

import io
import json
import os
import zipfile
from pathlib import Path

from descentcore.errors import InputError
from descentlab.classroom.submission import read_submission
from descentlab.course.reference import Computed, open_reference
from descentlab.course.run import record
from descentlab.grading.cases import STORED, draw, dumps
from descentlab.grading.grader import Grader
from descentlab.publish.starter import starter_files

SETS = 20  # feedback reveals a case, so each run picks one set of many
STUDENT = "nobody"  # the user that runs students' code
UNFINISHED = "The grader did not finish. Submit again, and tell your instructor if this stays."
SETUP = """\
#!/usr/bin/env bash
set -euo pipefail
if ! python3 -c 'import matplotlib; from scipy.sparse import sparray' 2>/dev/null; then
    python3 -m pip --version || { apt-get update && apt-get install -y python3-pip; }
    python3 -m pip install 'numpy>=1.24' 'scipy>=1.11' 'matplotlib>=3.7'
fi
"""
RUN = """\
#!/usr/bin/env bash
# Gradescope runs a copy of this script, as root, from the folder above source/.
set -e
root=$(cd "$(dirname "$0")" && pwd)
[ -d "$root/source" ] || root=$(dirname "$root")
cd "$root"
mkdir -p results
cp source/unfinished.json results/results.json
# A student's code may read the starter's code and data sets, and no expected output.
chmod go-w,go+x .
chmod -R go=rX source
chmod -R go= results source/data/expected.*
cd source
python3 -c 'from descentlab.publish.gradescope import autograde; autograde("../submission")' \\
    > ../results/results.part
mv ../results/results.part ../results/results.json
"""


def autograder(reference: Computed, seed: int, mark: str) -> bytes:
    """The zip, which carries the mark as its comment."""
    unfinished = Grader(reference, reference.assignment.select(), seed).zero(UNFINISHED)
    files = {
        **starter_files(reference, record(reference)),
        f"data/{STORED}": dumps([draw(reference, seed + offset) for offset in range(SETS)]),
        "unfinished.json": json.dumps(unfinished).encode(),
        "setup.sh": SETUP.encode(),
        "run_autograder": RUN.encode(),
    }
    with io.BytesIO() as packed:
        with zipfile.ZipFile(packed, "w") as archive:
            archive.comment = mark.encode()
            for name, contents in files.items():
                entry = zipfile.ZipInfo(name)
                entry.create_system = 3  # Unix, whose permissions these are
                entry.external_attr = (0o100755 if contents[:2] == b"#!" else 0o100644) << 16
                archive.writestr(entry, contents, zipfile.ZIP_DEFLATED)
        return packed.getvalue()


def autograde(folder: str) -> None:
    """What the autograder runs: print the results, whatever the folder holds."""
    reference = open_reference()
    user = STUDENT if os.geteuid() == 0 else None  # only root can change users
    grader = Grader(reference, reference.assignment.select(), user=user)
    try:
        submission = read_submission(Path(folder), reference.assignment)
    except InputError as error:
        results = grader.zero(str(error))
    else:
        results = grader.score(submission.sources)
        results["extra_data"]["notes"] += submission.notes
    print(json.dumps(results | {"output": "\n".join(results["extra_data"]["notes"])}))
