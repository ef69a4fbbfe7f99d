"""Do right answers lose marks on a busy machine? python benchmarks/busy.py [GRADINGS] [SECONDS].

Seven busy processes for each core run meanwhile. It stops early once SECONDS have passed.
"""

import os
import subprocess
import sys
from itertools import cycle, islice
from multiprocessing.pool import ThreadPool
from pathlib import Path
from time import monotonic

from timing import ROOT

sys.path.insert(0, str(ROOT / "tests"))
from submissions import RELEASED, SOLUTION, filled, grader_for, lost, read_answers, with_answer

from descentlab.grading.results import cause

BUSY = 7
TIMED = "coordinate_pass", "sag_pass"  # whose verdicts are the likeliest to feel a load
# Linux shares processors between sessions first, so each has its own, as the grader's workers do.
SPIN = "import time\nend = time.monotonic() + {}\nwhile time.monotonic() < end: pass"


def as_nice_as_this(pid: int) -> None:
    """`nice` does not reach a session of its own, which would take a full share of the machine."""
    group = Path(f"/proc/{pid}/autogroup")
    if group.exists():
        group.write_text(str(os.nice(0)))


def main() -> None:
    count, seconds = [*map(int, sys.argv[1:]), *[200, 900][len(sys.argv) - 1 :]]
    timed = [a for a in read_answers() if a["right"] and a["function"] in TIMED]
    works = [SOLUTION, RELEASED, filled("plain"), filled("unusual")]
    works += [with_answer(SOLUTION, answer)[0] for answer in timed]
    grader, cores, started = grader_for(), os.cpu_count() or 1, monotonic()

    def grade(sources: dict[str, bytes]) -> list[str] | None:
        for runner in grader._runners:
            if runner.process:
                as_nice_as_this(runner.process.pid)
        if monotonic() > started + seconds:
            return None
        return [cause(test) for test in lost(grader.score(sources)).values()]

    command = [sys.executable, "-c", SPIN.format(seconds)]
    rivals = [subprocess.Popen(command, start_new_session=True) for _ in range(BUSY * cores)]
    try:
        with ThreadPool(cores) as pool:
            for rival in rivals:
                as_nice_as_this(rival.pid)
            done = [r for r in pool.imap(grade, islice(cycle(works), count)) if r is not None]
    finally:
        for rival in rivals:
            rival.kill()
            rival.wait()
    failed = [causes for causes in done if causes]
    print(
        f"{len(done)} gradings in {monotonic() - started:.0f} s; {len(failed)} lost marks.", *failed
    )


if __name__ == "__main__":
    main()
