"""A function written out one statement to a line, so that an edit is a splice of its text."""

import ast
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from descentlab.grading.slips import INDENT, MOVE

REACH = 3  # statements that one may be moved past


class Edit(NamedTuple):
    slip: str
    line: int  # in the student's file
    whole: bytes
    start: int
    end: int
    new: str

    def text(self) -> str:
        return self.whole[: self.start].decode() + self.new + self.whole[self.end :].decode()


class Layout:
    """A function's text, without its docstring and annotations."""

    def __init__(self, function: Any) -> None:
        function.decorator_list, function.returns = [], None
        if ast.get_docstring(function) and len(function.body) > 1:
            del function.body[0]
        for node in ast.walk(function.args):
            if isinstance(node, ast.arg):
                node.annotation = None
        self.text = ast.unparse(function) + "\n"
        self.tree: Any = ast.parse(self.text).body[0]
        pairs = zip(ast.walk(self.tree), ast.walk(function), strict=True)
        self.origins = {node: getattr(old, "lineno", 0) for node, old in pairs}
        self.parents = {kid: node for node in self.origins for kid in ast.iter_child_nodes(node)}
        self.whole = self.text.encode()  # since ast counts columns in bytes
        self.starts = [0, 0, *accumulate(map(len, self.whole.splitlines(keepends=True)))]

    def span(self, node: Any) -> tuple[int, int]:
        start = self.starts[node.lineno] + node.col_offset
        return start, self.starts[node.end_lineno] + node.end_col_offset

    def code(self, node: Any) -> str:
        start, end = self.span(node)
        return self.whole[start:end].decode()

    def _block(self, node: Any, deeper: int = 0) -> str:
        """A statement's whole lines, indented by so many more levels."""
        text = self.whole[self.starts[node.lineno] : self.starts[node.end_lineno + 1]].decode()
        lines = text.splitlines(keepends=True)
        return "".join("    " * deeper + line if deeper >= 0 else line[4:] for line in lines)

    def moves(self, node: Any) -> Iterator[Edit]:
        """Move a statement past its neighbours, or across the edge of a loop or a branch."""
        parent: Any = self.parents[node]
        fellows = next(
            (v for _, v in ast.iter_fields(parent) if isinstance(v, list) and node in v), []
        )
        place = fellows.index(node)

        def edit(slip: str, first: Any, last: Any, new: str) -> Edit:
            start, end = self.starts[first.lineno], self.starts[last.end_lineno + 1]
            return Edit(slip, self.origins[node], self.whole, start, end, new)

        if place and isinstance(fellows[place - 1], ast.For | ast.While | ast.If):
            yield edit(INDENT, node, node, self._block(node, 1))
        for other in range(max(0, place - REACH), min(len(fellows), place + REACH + 1)):
            if other > place:
                moved = [*fellows[place + 1 : other + 1], node]
                yield edit(MOVE, node, fellows[other], "".join(map(self._block, moved)))
            elif other < place - 1:
                moved = [node, *fellows[other:place]]
                yield edit(MOVE, fellows[other], node, "".join(map(self._block, moved)))
        if node is fellows[-1] and parent is not self.tree:
            yield edit(INDENT, node, node, self._block(node, -1))
        for loop in fellows[place + 1 :]:
            if isinstance(loop, ast.For | ast.While):
                start, end = self.starts[node.lineno], self.starts[loop.body[0].lineno]
                between = self.whole[self.starts[node.end_lineno + 1] : end].decode()
                new = between + self._block(node, 1)
                yield Edit(INDENT, self.origins[node], self.whole, start, end, new)
        if isinstance(parent, ast.For | ast.While) and isinstance(node, ast.Assign):
            start, end = self.starts[parent.lineno], self.starts[(node.end_lineno or 0) + 1]
            new = self._block(node, -1) + self.whole[start : self.starts[node.lineno]].decode()
            yield Edit(INDENT, self.origins[node], self.whole, start, end, new)
