"""The process in which a student's code runs: a line of JSON in, a line of JSON out.

It is given source files and inputs, and never an expected output. Run it as a script.
"""

import json
import os
import random
import signal
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import IO, Any

PACKAGE = Path(__file__).resolve().parent.parent
MEMORY = 600 * 2**20  # leaves the grader room on a machine with 768 MB
CPU_SECONDS = 600  # ends even a loop inside C, should the grader itself be killed
SOLUTION = ("autoSolver", "descentcore.native", "descentcore.lazy")
GRADER = ("cases", "expected", "mistakes")


class Sources(dict[str, bytes]):
    """Imports the submitted files ahead of any installed ones of the same name."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if f"{name}.py" in self else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        from descentlab.grading.submission import repair

        file = f"{module.__name__}.py"
        module.__file__ = os.path.abspath(file)
        exec(compile(repair(file, self[file]), file, "exec"), vars(module))


def take_over_streams() -> tuple[IO[str], IO[str]]:
    """Keep the pipes for ourselves: the student's input() and print() meet the null device."""
    pipes = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    null = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1):
        os.dup2(null, stream)
    return pipes


def listen(pipe: IO[str], requests: SimpleQueue[str]) -> None:
    """Pass requests on. When the grader has gone, go too, even from inside an endless loop."""
    for line in pipe:
        requests.put(line)
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(0)


def isolate() -> Sources:
    """Set limits, and leave importable only the libraries and the starter's support code."""
    if sys.platform == "linux":
        import resource

        for limit, most in (resource.RLIMIT_DATA, MEMORY), (resource.RLIMIT_CPU, CPU_SECONDS):
            if not 0 <= resource.getrlimit(limit)[0] <= most:
                resource.setrlimit(limit, (most, most))
    sys.path.insert(0, str(PACKAGE.parent))
    import_module("descentcore")
    import_module("descentlab")
    sys.path[:] = [folder for folder in sys.path[1:] if folder != str(PACKAGE / "grading")]
    for name in (*SOLUTION, *(f"descentlab.grading.{part}" for part in GRADER)):
        sys.modules[name] = None  # type: ignore[assignment]
    paths = PACKAGE / "utils.py", PACKAGE.parent / "utils.py"  # installed, or in a folder
    sources = Sources({path.name: path.read_bytes() for path in paths[::-1] if path.exists()})
    sys.meta_path.insert(0, sources)  # type: ignore[arg-type]
    return sources


def main() -> None:
    pipe, replies = take_over_streams()
    requests: SimpleQueue[str] = SimpleQueue()
    Thread(target=listen, args=(pipe, requests), daemon=True).start()
    sources = isolate()

    import numpy as np

    from descentlab.grading.checks import Check
    from descentlab.grading.probes import describe, observe
    from descentlab.grading.standins import standing_in

    reply: dict[str, Any] = {}  # the first one says that we are ready
    while True:
        print(json.dumps(reply), file=replies, flush=True)
        request, reply = json.loads(requests.get()), {}
        try:
            if "load" in request:
                for file, text in request["sources"].items():
                    sys.modules.pop(file.removesuffix(".py"), None)
                    sources[file] = text.encode("latin-1")
                module = import_module(request["load"].removesuffix(".py"))
            else:
                random.seed(0)
                np.random.seed(0)
                inputs = request["inputs"]
                with standing_in(module, request["stand_in"], inputs.get("groups")):
                    reply = observe(Check(*request["check"]), module, inputs)
        except BaseException as error:
            reply = {"error": describe(error)}


if __name__ == "__main__":
    main()
