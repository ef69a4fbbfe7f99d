"""Runs a submission in a child process, which is ended and replaced whenever it misbehaves."""

import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from threading import Thread
from time import monotonic
from typing import IO, Any

from descentlab.grading.checks import FILES, Check
from descentlab.grading.probes import Named

# A right answer needs a fraction of a second. If everything hangs, these add up to five minutes.
START_SECONDS, IMPORT_SECONDS, CHECK_SECONDS = 60.0, 15.0, 6.0
MAX_REPLY = 2**20
SETTINGS = {
    "MPLBACKEND": "Agg",  # plt.show() returns at once
    "PYTHONBREAKPOINT": "0",
    "PYTHONUTF8": "1",
    "DESCENTLAB_NUMBA": "0",
    **{f"{blas}_NUM_THREADS": "1" for blas in ("OMP", "OPENBLAS", "MKL")},
    "VECLIB_MAXIMUM_THREADS": "1",
}


class Child:
    """A process that starts on demand. `ask` always answers, if only with an "error"."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> Named:
        self.folder = TemporaryDirectory(prefix="descentlab-", ignore_cleanup_errors=True)
        self.process = subprocess.Popen(
            [sys.executable, str(Path(__file__).resolve().with_name("child.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=self.folder.name,
            env={**os.environ, **SETTINGS},
            start_new_session=True,
        )
        self.replies: SimpleQueue[bytes] = SimpleQueue()
        Thread(target=_read, args=(self.process.stdout, self.replies), daemon=True).start()
        return self._reply(START_SECONDS)

    def ask(self, request: Named, seconds: float, spent: float = 0) -> Named:
        if not self.process and (failure := self.start()):
            return {"error": f"Python could not be started. {failure['error']}"}
        assert self.process and self.process.stdin
        with suppress(OSError):  # a dead child's silence says as much
            self.process.stdin.write(json.dumps(request).encode() + b"\n")
            self.process.stdin.flush()
        return self._reply(seconds, spent)

    def _reply(self, seconds: float, spent: float = 0) -> Named:
        try:
            return dict(json.loads(self.replies.get(timeout=max(0.0, seconds - spent))))
        except Empty:
            error = f"It was still running after {seconds:g} seconds: look for an endless loop."
        except (TypeError, ValueError):
            error = "It ended the whole process, by os._exit, a crash or a lack of memory."
        self.close()
        return {"error": error}

    def close(self) -> None:
        """End the child and whatever it started."""
        process, self.process = self.process, None
        if not process:
            return
        with suppress(OSError):
            if sys.platform == "win32":
                tree = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
                subprocess.run(tree, capture_output=True)
            else:
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
        with suppress(OSError):
            assert process.stdin
            process.stdin.close()
        self.folder.cleanup()


def _read(pipe: IO[bytes], replies: SimpleQueue[bytes]) -> None:
    with pipe:
        while line := pipe.readline(MAX_REPLY):
            replies.put(line)
    replies.put(b"")


def run(
    submitted: dict[str, bytes], blanks: dict[str, bytes], checks: list[Check], cases: Named
) -> Iterator[tuple[Check, list[Named] | str]]:
    """For each check, what came back case by case, or why its file could not be run at all.

    Where another file needs a missing or broken one, it gets the starter's blank version.
    """
    sources = blanks | submitted
    with closing(Child()) as child:
        for file in FILES:
            problem = None if file in submitted else f"{file} is missing from the submission."
            loaded = False
            for check in (check for check in checks if check.file == file):
                if not problem and not (loaded and child.process):
                    problem, loaded = _load(child, file, sources, blanks), True
                yield check, problem or _run_cases(child, check, cases[check.number])
            if problem:
                sources[file] = blanks[file]


def _load(
    child: Child, file: str, sources: dict[str, bytes], blanks: dict[str, bytes]
) -> str | None:
    """Import a file among its fellows or, if they may be what fails, among blanks."""

    def attempt(files: dict[str, bytes]) -> Any:
        texts = {name: source.decode("latin-1") for name, source in files.items()}
        return child.ask({"load": file, "sources": texts}, IMPORT_SECONDS).get("error")

    error = attempt(sources)
    others = "|".join(name.removesuffix(".py") for name in FILES if name != file)
    if error and re.search(rf"(from|import)\s+({others})\b".encode(), sources[file]):
        alone = attempt({**blanks, file: sources[file]})
        error = error if str(alone).startswith("ImportError") else alone
    return error and f"{file} could not be imported. {error}"


def _run_cases(child: Child, check: Check, cases: list[Named]) -> list[Named]:
    replies, started = [], monotonic()
    for case in cases:
        request = {"check": check, "inputs": case["inputs"], "stand_in": case.get("stand_in", {})}
        replies.append(child.ask(request, CHECK_SECONDS, monotonic() - started))
        if str(replies[-1].get("error")).startswith("MemoryError"):
            child.close()  # it may still hold what it took
        if not child.process:
            break
    return replies
