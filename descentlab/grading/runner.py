"""Talks to workers, and ends one that works or sleeps for too long.

Time that a worker spends waiting for a processor counts as neither, so a busy machine changes no
verdict.
"""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import gettempdir
from threading import Thread
from typing import IO, Any

from descentcore.errors import InputError
from descentlab.files import scratch
from descentlab.grading.values import Named

LOOK_SECONDS = 0.1  # between looks at a worker that has not replied
SLEEP_SECONDS = 5.0
UNSEEN_SLEEP = 0.1  # where there is no /proc, this share of all waiting is taken for sleep
MAX_REPLY = 2**20
SETTINGS = {
    "MPLBACKEND": "Agg",  # plt.show() returns at once
    "PYTHONBREAKPOINT": "0",
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "DESCENTLAB_NUMBA": "0",
    **{f"{blas}_NUM_THREADS": "1" for blas in ("OMP", "OPENBLAS", "MKL")},
    "VECLIB_MAXIMUM_THREADS": "1",
}
CRASH = "it ended the whole process, by os._exit, a crash or a lack of memory."


class Runner:
    """A supply of clean workers, one at a time. With a `user`, they run as that user."""

    def __init__(self, user: str | None = None) -> None:
        self.user = user
        self.process: subprocess.Popen[bytes] | None = None
        self.worker: int | None = None  # its process id, while it can be asked
        self.cpu = 0.0  # the seconds that it has used

    def renew(self) -> None:
        """Replace the worker with one that has run nothing."""
        self.dismiss()
        for _ in range(2):  # a student's code may have ended the process that forks
            if not self.process:
                self._start()
            while (message := self.messages.get()) and not message.get("ready"):
                pass
            if message:
                self.worker, self.cpu = message["pid"], message["cpu"]
                return
            self.close()
        raise InputError(f"The grader cannot start {sys.executable} with numpy and scipy.")

    def ask(self, do: str, seconds: float, **arguments: Any) -> Named:
        """The worker's reply. If that says "ended", the worker is gone."""
        assert self.process and self.process.stdin and self.worker
        request = json.dumps({"pid": self.worker, "do": do, "with": arguments})
        with suppress(OSError):  # a dead worker's silence says as much
            self.process.stdin.write(f"\n{request}\n".encode())
            self.process.stdin.flush()
        limit, asleep = self.cpu + seconds, 0.0
        at: list = []  # where it was last seen
        while self.cpu <= limit and asleep <= SLEEP_SECONDS:
            try:
                message = self.messages.get(timeout=LOOK_SECONDS)
            except Empty:
                cpu, sleeping = _look_at(self.worker)
                self.cpu, asleep = max(self.cpu, cpu), asleep + sleeping * LOOK_SECONDS
                continue
            if not message or message.get("ready"):
                self.messages.put(message)  # for `renew`
                self.worker = None
                return {"error": CRASH, "relation": "crash", "ended": True}
            if message["pid"] == self.worker:
                self.cpu, at = message["cpu"], message.get("at", at)
                if "reply" in message:
                    return message["reply"]
        self.dismiss()
        if asleep > SLEEP_SECONDS:
            why = f"it slept or waited for over {SLEEP_SECONDS:g} seconds."
        else:
            why = "it ran out of processor time: look for an endless loop."
        return {"error": why, "relation": "endless", "at": at, "ended": True}

    def dismiss(self) -> None:
        """End the worker and whatever it started."""
        if sys.platform != "linux":
            return self.close()
        with suppress(OSError):
            if self.process and self.worker and os.getsid(self.worker) == self.process.pid:
                os.kill(self.worker, signal.SIGKILL)
                os.killpg(self.worker, signal.SIGKILL)
        self.worker = None

    def close(self) -> None:
        if not (process := self.process):
            return
        with suppress(OSError):
            if sys.platform == "win32":
                tree = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
                subprocess.run(tree, capture_output=True)
            else:
                os.killpg(process.pid, signal.SIGKILL)
        if sys.platform == "linux":
            self.dismiss()
        self.process = self.worker = None
        process.kill()
        process.wait()
        with suppress(OSError):
            assert process.stdin
            process.stdin.close()
        self.cleanup.close()

    def _start(self) -> None:
        self.cleanup = ExitStack()
        folder = self.cleanup.enter_context(scratch(Path(gettempdir())))
        folder.mkdir(mode=0o700)
        script = Path(__file__).resolve().with_name("worker.py")
        self.process = subprocess.Popen(
            [sys.executable, script, self.user or ""],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=folder,
            start_new_session=True,
            env=os.environ | SETTINGS,
        )
        self.messages: SimpleQueue[Named] = SimpleQueue()
        Thread(target=_read, args=(self.process.stdout, self.messages), daemon=True).start()


def _read(pipe: IO[bytes], messages: SimpleQueue[Named]) -> None:
    """An empty message is the last."""
    with pipe:
        while line := pipe.readline(MAX_REPLY):
            with suppress(ValueError, TypeError, AttributeError):
                if {"pid", "cpu"} <= (message := json.loads(line)).keys():
                    messages.put(message)
    messages.put({})


def _look_at(pid: int) -> tuple[float, float]:
    """The CPU seconds that a process has used, and 1 if it is asleep or 0 if it wants to run."""
    if sys.platform != "linux":
        return 0.0, UNSEEN_SLEEP
    try:
        stats = [path.read_bytes() for path in Path(f"/proc/{pid}/task").glob("*/stat")]
    except OSError:  # it, or a thread, has just ended
        return 0.0, 0.0
    threads = [stat.rpartition(b") ")[2].split() for stat in stats]  # fields as in proc(5)
    ticks = sum(int(fields[11]) + int(fields[12]) for fields in threads)
    return ticks / os.sysconf("SC_CLK_TCK"), not any(fields[0] in b"RD" for fields in threads)
