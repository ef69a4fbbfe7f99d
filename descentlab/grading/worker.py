"""The process in which a student's code runs: a line of JSON in, a line of JSON out.

Run it as a script, with the user to become or "". On Linux it loads the libraries once, and then
forks one clean worker after another. Elsewhere it is itself the only worker.
"""

import json
import os
import random
import shutil
import signal
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from queue import SimpleQueue
from tempfile import mkdtemp
from threading import Lock, Thread, main_thread
from time import process_time, sleep
from types import ModuleType
from typing import Any, NoReturn

PACKAGE = Path(__file__).resolve().parent.parent
MEMORY = 600 * 2**20  # leaves the grader room on a machine with 768 MB
CPU_SECONDS = 600  # ends even a loop inside C, should the grader itself be killed
BEAT_SECONDS = 0.25
PACKAGES = ("descentcore", "descentmodels", "descentlab")
PRELOADED = (
    *("numpy.random", "scipy.special", "scipy.sparse.linalg"),
    *("descentcore.certificate", "descentcore.estimator", "descentcore.passes"),
    *("descentlab.datasets", "descentlab.grading.search"),
)
NOT_IN_A_STARTER = (
    *("autoSolver", "descentcore.native", "descentcore.lazy", "descentcore.tuned"),
    "descentlab.assignment",
)


def prepare() -> None:
    """Set limits, and leave importable only the libraries and what a starter has."""
    if sys.platform == "linux":
        import resource

        for limit, most in (resource.RLIMIT_DATA, MEMORY), (resource.RLIMIT_CPU, CPU_SECONDS):
            if not 0 <= resource.getrlimit(limit)[0] <= most:
                resource.setrlimit(limit, (most, most))
    elsewhere = [folder for folder in sys.path if folder != str(PACKAGE / "grading")]
    sys.path[:] = [str(PACKAGE.parent), *elsewhere]
    for name in PACKAGES:
        import_module(name)
    sys.path[:] = elsewhere
    sys.modules.update(dict.fromkeys(NOT_IN_A_STARTER))  # type: ignore[arg-type]
    for name in PRELOADED:
        import_module(name)
    # default_rng() takes its seed from here, and feedback must repeat.
    sys.modules["numpy.random.bit_generator"].randbits = random.getrandbits  # type: ignore[attr-defined]


def become(user: str) -> None:
    """Give up root's rights for good."""
    import pwd

    account = pwd.getpwnam(user)
    os.chown(".", account.pw_uid, account.pw_gid)
    os.setgroups([])
    os.setgid(account.pw_gid)
    os.setuid(account.pw_uid)
    os.environ["HOME"] = os.getcwd()  # where matplotlib keeps its cache


def become_a_worker() -> None:
    """Return in a new process with an empty folder. This one waits, to make the next."""
    while sys.platform == "linux":
        folder = mkdtemp(dir=".")
        if not (worker := os.fork()):
            os.setpgid(0, 0)
            os.chdir(folder)
            return
        os.waitpid(worker, 0)
        with suppress(OSError):
            os.killpg(worker, signal.SIGKILL)  # whatever it started
        shutil.rmtree(folder, ignore_errors=True)


class Line:
    """The pipes to the grader. Workers share them in turn, so each message names its worker."""

    def __init__(self) -> None:
        self.pid, self.leader = os.getpid(), os.getsid(0) if os.name == "posix" else 0
        self.incoming, self.outgoing = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
        null = os.open(os.devnull, os.O_RDWR)  # for the student's input() and print()
        for stream in 0, 1:
            os.dup2(null, stream)
        self.requests: SimpleQueue[dict[str, Any]] = SimpleQueue()
        self.lock = Lock()
        for job in self._listen, self._beat:
            Thread(target=job, daemon=True).start()

    def send(self, **message: Any) -> None:
        text = json.dumps({"pid": self.pid, "cpu": process_time(), **message})
        with self.lock:  # the first newline ends any half of a line that a killed worker left
            print(f"\n{text}", file=self.outgoing, flush=True)

    def _listen(self) -> NoReturn:
        """When the grader has gone, go too, even from inside an endless loop."""
        for line in self.incoming:
            with suppress(ValueError):
                if (request := json.loads(line))["pid"] == self.pid:
                    self.requests.put(request)
        if sys.platform != "win32":
            for group in self.leader, self.pid:
                with suppress(OSError):
                    os.killpg(group, signal.SIGKILL)
        os._exit(0)

    def _beat(self) -> NoReturn:
        """Say how much work has been done and where, so that the grader can end an endless loop."""
        while True:
            sleep(BEAT_SECONDS)
            stack = traceback.walk_stack(sys._current_frames()[main_thread().ident or 0])
            self.send(at=places(stack)[::-1])


def places(stack: Any) -> list[tuple[str, int]]:
    """The file and line of each frame in a submitted file: only those have relative names."""
    found = [(frame.f_code.co_filename, line) for frame, line in stack]
    return [(file, line) for file, line in found if not os.path.isabs(file)][-100:]


class Bench:
    """Does what the grader asks. Each public method is a request."""

    def load(self, sources: dict[str, str], holes: dict, probes: dict[str, str]) -> dict[str, Any]:
        from descentlab.grading.importer import Importer

        self.importer = Importer({f: text.encode("latin-1") for f, text in sources.items()}, holes)
        self.importer.install()
        for name, source in probes.items():
            sys.modules[name] = ModuleType(name)
            exec(compile(source, os.path.abspath(name), "exec"), vars(sys.modules[name]))
        return {}

    def open(self, module: str) -> dict[str, Any]:
        import_module(module)
        return {"loaded": self.importer.loaded}

    def run(self, module: str, function: str, run: dict[str, Any]) -> dict[str, Any]:
        from descentlab.grading.probe import find, observe

        return observe(find(sys.modules[module], function), sys.modules[module], run)

    def search(self, **job: Any) -> dict[str, Any]:
        from descentlab.grading.search import Search

        self.searching = Search(self.importer, **job)
        return {}

    def next_edit(self, rival_of: dict[str, Any] | None = None) -> dict[str, Any]:
        return self.searching.next_edit(rival_of)

    def run_edited(self, run: dict[str, Any]) -> dict[str, Any]:
        return self.searching.confirm(run)


def failure(error: BaseException) -> dict[str, Any]:
    at = places(traceback.walk_tb(error.__traceback__))
    text = "" if error.args == (None,) else str(error)  # exit() passes None
    if isinstance(error, SyntaxError):
        at, text = [(error.filename or "", error.lineno or 0)], error.msg
    kind = next(kind for kind in type(error).__mro__ if not kind.__name__.startswith("_"))
    return {
        "error": text[:300],
        "kind": kind.__name__,
        "at": at,
        "relation": getattr(error, "relation", None),
        "name": getattr(error, "name", None),
    }


def main() -> NoReturn:
    prepare()
    if user := sys.argv[1]:
        become(user)
    become_a_worker()
    line, bench = Line(), Bench()
    line.send(ready=True)
    while True:
        request = line.requests.get()
        try:
            reply = getattr(bench, request["do"])(**request["with"])
        except BaseException as error:
            reply = failure(error)
        line.send(reply=reply)


if __name__ == "__main__":
    main()
