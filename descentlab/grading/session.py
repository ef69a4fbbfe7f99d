"""One submission in a worker: its files are imported, and its holes run, on demand."""

import ast
from collections.abc import Iterable, Iterator
from functools import cached_property
from importlib.util import decode_source
from itertools import tee
from typing import Any

from descentlab.course.blanks import definitions
from descentlab.course.model import Hole
from descentlab.grading.importer import module_name, repair
from descentlab.grading.runner import Runner
from descentlab.grading.values import Named
from descentlab.grading.verdict import passes

# Of processor time. A right answer needs a fraction of a second for all its cases.
IMPORT_SECONDS, CHECK_SECONDS = 15.0, 6.0
ENOUGH_FAILURES = 3  # to explain a hole by


class Session:
    """`setup` has what every submission shares: the "holes" of each file, and the "probes"."""

    def __init__(self, runner: Runner, sources: dict[str, bytes], setup: Named) -> None:
        self.runner, self.sources, self.setup = runner, sources, setup
        self.worker: int | None = None
        self.opened: list[str] = []  # the files that this worker was asked for
        self.loaded: list[str] = []  # those, and the files that they import
        self.has_run = False

    def with_files(self, files: dict[str, bytes]) -> "Session":
        return Session(self.runner, self.sources | files, self.setup)

    def open(self, file: str, afresh: bool = False) -> Named | None:
        """Import the file, if need be in a new worker. Returns the reply if that fails."""
        if afresh or not self.worker or self.worker != self.runner.worker:
            self.runner.renew()
            self.worker, self.opened, self.has_run = self.runner.worker, [], False
            texts = {name: source.decode("latin-1") for name, source in self.sources.items()}
            if failure := self.runner.ask("load", IMPORT_SECONDS, sources=texts, **self.setup):
                return failure
        if file not in self.opened:
            reply = self.runner.ask("open", IMPORT_SECONDS, module=module_name(file))
            if "error" in reply:
                self.worker = None
                return reply
            self.opened.append(file)
            self.loaded = reply["loaded"]
        return None

    def is_fresh_for(self, file: str) -> bool:
        """Whether nothing but this file's own import has happened in the worker."""
        return self.opened == [file] and not self.has_run and self.worker == self.runner.worker

    def run(self, hole: Hole, runs: Iterable[Named]) -> Iterator[Named]:
        """A reply for each run, or up to the one that ended the worker."""
        if failure := self.open(hole.file):
            yield failure
            return
        self.has_run, limit = True, self.runner.cpu + CHECK_SECONDS
        for run in runs:
            request = {"module": module_name(hole.file), "function": hole.function, "run": run}
            reply = self.runner.ask("run", limit - self.runner.cpu, **request)
            if reply.get("kind") == "MemoryError":
                self.runner.dismiss()  # it may still hold what it took
            yield reply
            if not self.runner.worker:
                return


class Attempt:
    """A hole's replies to its cases, by their place among those recorded."""

    def __init__(self, session: Session, hole: Hole, recorded: Named) -> None:
        self.session, self.hole, self.recorded = session, hole, recorded
        self.replies: dict[int, Named] = {}
        self.failures: list[tuple[Named, Named]] = []
        cases = recorded["cases"]
        places, to_run = tee(filter(self._is_needed, range(len(cases))))
        replies = session.run(hole, (cases[place]["run"] for place in to_run))
        for place, reply in zip(places, replies, strict=False):
            self.replies[place] = reply
            if not passes(reply, cases[place]):
                self.failures.append((cases[place], reply))
        self.pairs = [(cases[place], reply) for place, reply in self.replies.items()]
        self.last = self.pairs[-1][1]
        self.share = min((case["keeps"] for case, _ in self.failures), default=1)

    def _is_needed(self, place: int) -> bool:
        """A case with a tolerance of its own is slow, and one more failure of it says little."""
        return (
            sum(not case["keeps"] for case, _ in self.failures) < ENOUGH_FAILURES
            or not self.recorded["cases"][place]["tolerance"]
            or any(mistake["replies"][place] for mistake in self.recorded["mistakes"])
        )

    def again(self, session: Session) -> "Attempt":
        """In another session. If the first failure is the same there, so is the rest."""
        case, reply = self.failures[0]
        if next(session.run(self.hole, [case["run"]])) == reply:
            return self
        return Attempt(session, self.hole, self.recorded)

    @property
    def is_unwritten(self) -> bool:
        return any(reply.get("kind") == "NotImplementedError" for _, reply in self.failures[:1])

    @property
    def deserves_another(self) -> bool:
        """Whether it failed in a way that other code could have caused."""
        return self.share < 1 and not self.is_unwritten and self.last.get("relation") != "endless"


class Authorship:
    """Tells what a student wrote for a hole from what the starter came with."""

    def __init__(self, session: Session, blanks: dict[str, bytes], hole: Hole) -> None:
        self.session, self.blanks, self.hole = session, blanks, hole

    @cached_property
    def functions(self) -> list[tuple[str, str, int, int]]:
        """The file, name, first line and last line of the hole, and then of any helpers."""
        files = [f for f in self.session.sources if f not in self.blanks]
        found = []
        for file in [self.hole.file, *files]:
            holes = self.session.setup["holes"].get(file, [])
            given = _functions(self.blanks.get(file, b""))
            for name, node in _functions(repair(file, self.session.sources[file], holes)).items():
                if name not in given or ast.dump(node) != ast.dump(given[name]):
                    found.append((file, name, node.lineno, node.end_lineno or node.lineno))
        return sorted(found, key=lambda f: f[:2] != (self.hole.file, self.hole.function))

    def place(self, reply: Named) -> tuple[str, int] | None:
        """The innermost line of the student's own on the way to an error."""
        at = [(file, line) for file, line in reply.get("at", []) if file in self.session.sources]
        own = [
            (file, line)
            for file, line in at
            if any(file == f and first <= line <= last for f, _, first, last in self.functions)
        ]
        places = own or [place for place in at if place[0] == self.hole.file]
        if not places and reply.get("kind") == "TypeError":  # its arguments are not the hole's
            places = [
                (f, first) for f, name, first, _ in self.functions if name == self.hole.function
            ]
        return places[-1] if places else None


def _functions(source: bytes) -> dict[str, Any]:
    try:
        found = definitions(ast.parse(decode_source(source)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}
    return {name: node for name, node in found if isinstance(node, ast.FunctionDef)}
