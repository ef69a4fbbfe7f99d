"""Looks for one small edit of a student's own code that mends a hole. This runs in a worker.

Its budget is counted in lines run and characters compiled, so it finds the same on any machine.
"""

import ast
import inspect
import sys
from collections.abc import Iterator
from importlib.util import decode_source
from types import CodeType, FrameType
from typing import Any

import numpy as np

from descentlab.course.blanks import definitions
from descentlab.grading.edits import Editor
from descentlab.grading.importer import Importer, module_name
from descentlab.grading.layout import Edit
from descentlab.grading.probe import find, observe
from descentlab.grading.slips import DOUBTFUL, REPLACING, SLIPS
from descentlab.grading.values import Named
from descentlab.grading.verdict import passes

# A unit of work is one line of the submission run, or one call of any Python function.
BUDGET = 700_000  # about a second
CALL = 50  # the work of setting a case up and judging it
CHARACTERS = 5  # are compiled for one unit
SIFTING, CONFIRMING = 5_000, 200_000  # the most work in one run of an edit
EDITED = "<edited>"


class _Exhausted(BaseException):
    pass


class Search:
    """`own` has the file and name of each function that may be edited; `case` is one that fails."""

    def __init__(
        self, importer: Importer, module: str, function: str, own: list[list[str]], case: Named
    ) -> None:
        self.importer, self.module, self.function = importer, sys.modules[module], function
        self.left = BUDGET
        self.survivors = self._survivors(own, case)

    def next_edit(self, rival_of: Named | None) -> Named:
        """Make the next edit that passes the failing case, and say what it is."""
        self.rival_of = rival_of
        return next(self.survivors, {})

    def confirm(self, run: Named) -> Named:
        """The edited code's reply to another case."""
        self.left -= CALL  # for the messages
        return self._run(run, CONFIRMING + min(0, self.left))

    def _survivors(self, own: list[list[str]], case: Named) -> Iterator[Named]:
        queue: list[tuple] = []
        self._run(case["run"], SIFTING)  # which may import a helper
        for rank, (file, name) in enumerate(own):
            if file not in self.importer.loaded:
                continue
            try:
                function = inspect.unwrap(find(sys.modules[module_name(file)], name))
                tree = ast.parse(decode_source(self.importer.sources[file]))
                editor = Editor(dict(definitions(tree))[name])
                original, function.__code__ = function.__code__, _compiled(editor.text)
            except BaseException:  # such as a name that was bound again, or a use of super()
                continue
            function.__globals__["_np"] = np
            lines, values = self._watch(case["run"])
            function.__code__ = original
            for edit in editor.edits(lines, values, function.__globals__):
                queue.append((SLIPS.index(edit.slip), rank, len(queue), file, function, edit))
        for *_, file, function, edit in sorted(queue):
            if self.left <= 0:
                return
            if self.rival_of and not _is_rival(file, edit, self.rival_of):
                continue
            original = function.__code__
            self.left -= len(text := edit.text()) // CHARACTERS
            try:
                function.__code__ = _compiled(text)
            except (SyntaxError, ValueError):
                continue
            if passes(self._run(case["run"], SIFTING), case):
                yield {"file": file, "line": edit.line, "slip": edit.slip}
            function.__code__ = original

    def _watch(self, run: Named) -> tuple[set[int], Named]:
        """The lines of the function that the case reaches, and a value of each of its variables."""
        lines, values = set(), {}

        def note(frame: FrameType) -> None:
            if frame.f_code.co_filename == EDITED:
                lines.add(frame.f_lineno)
                values.update(frame.f_locals)

        self._run(run, SIFTING, note)
        return lines, values

    def _run(self, run: Named, most: int, note: Any = None) -> Named:
        count, files = 0, {EDITED, *self.importer.sources}

        def on_line(frame: FrameType, event: str, _: object) -> Any:
            nonlocal count
            count += 1
            if note:
                note(frame)
            if count > most:
                raise _Exhausted
            return on_line

        def on_call(frame: FrameType, *_: object) -> Any:
            nonlocal count
            count += 1
            return on_line if frame.f_code.co_filename in files else None

        sys.settrace(on_call)
        try:
            return observe(find(self.module, self.function), self.module, run)
        except BaseException:
            return {}
        finally:
            sys.settrace(None)
            self.left -= CALL + count


def _is_rival(file: str, edit: Edit, first: Named) -> bool:
    """Whether the edit, if it worked too, would put the first one's kind or its line in doubt."""
    if (file, edit.line) == (first["file"], first["line"]):
        return first["slip"] in DOUBTFUL and edit.slip != first["slip"]
    return first["slip"] in REPLACING and edit.slip in REPLACING


def _compiled(text: str) -> CodeType:
    constants = compile(text, EDITED, "exec").co_consts
    return [code for code in constants if isinstance(code, CodeType)][-1]
