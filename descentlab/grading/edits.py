"""The small edits of a function, each with the kind of slip that it would mend."""

import ast
import builtins
import inspect
from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from descentlab.grading.values import Named

# In the order in which they are tried: the likeliest and the fewest first.
SLIPS = (
    IN_PLACE := "that assignment makes a new array, and the caller's is left as it was",
    RETURN := "a value there is not returned",
    SIGN := "a sign there is wrong",
    AXIS := "the axis there is wrong, or missing",
    COMPARISON := "a comparison there is wrong",
    ORDER := "two things there are the wrong way round",
    INDEX := "an index there is wrong, missing or not needed",
    EXTRA := "something there should not be there",
    COPY := "a copy is used there where the array itself is needed, or the reverse",
    BRACKET := "the brackets there group the wrong things",
    OPERATOR := "an operator there is wrong",
    MOVE := "that statement comes too early, or too late",
    INDENT := "that statement belongs inside a loop or branch that it is outside, or the reverse",
    CONSTANT := "a constant there is wrong",
    OFF_BY_ONE := "something there is off by one",
    FUNCTION := "a function there is not the one that you need",
    NAME := "a variable or value there is not the one that you need",
    MISSING := "an operation is missing there",
    FACTOR := "a factor is missing there",
    ARGUMENT := "a call there lacks an argument",
    TERM := "a term is missing there",
)
DOUBTFUL = SLIPS[SLIPS.index(CONSTANT) :]
UNSURE = "one small change there would put it right"
REACH = 3  # statements that one may be moved past
OPERATORS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.MatMult: "@", ast.Pow: "**"},
    **{ast.FloorDiv: "//", ast.Mod: "%", ast.BitXor: "^", ast.BitAnd: "&", ast.BitOr: "|"},
}
OPPOSITE = {"+": "-", "-": "+"}
FAMILIES = [
    family.split()
    for family in (
        "sum mean max min argmax argmin cumsum linalg.norm",
        "max min maximum minimum",
        "abs sign sqrt square exp log",
        "zeros ones zeros_like ones_like",
        "dot vdot multiply outer",
        "repeat tile",
        "any all",
    )
]
WRAPS = (
    *("_np.abs({})", "_np.sqrt({})", "{} ** 2", "1 / {}", "_np.sum({})", "_np.max({})", "{}.T"),
    *("_np.sign({})", "_np.maximum({}, 0)", "_np.cumsum({})", "_np.ravel({})", "int({})"),
    *("{0} / _np.sum({0})", "_np.nan_to_num({})"),
)
Changes: TypeAlias = Iterator[tuple[str, str]]  # slips, each with the text to put in


class Edit(NamedTuple):
    slip: str
    line: int  # in the student's file
    whole: bytes
    start: int
    end: int
    new: str

    def text(self) -> str:
        return self.whole[: self.start].decode() + self.new + self.whole[self.end :].decode()


class Editor:
    """Edits the text of a function, once that has been written out one statement to a line."""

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
        self.starts = [0, 0, *np.cumsum([len(line) for line in self.whole.splitlines(True)])]

    def edits(self, lines: set[int], values: Named, namespace: Named) -> Iterator[Edit]:
        """The edits on these lines. `values` are of the function's variables."""
        self._learn(values, namespace)
        nodes: list[Any] = [node for top in self.tree.body for node in ast.walk(top)]
        reached = (node for node in nodes if getattr(node, "lineno", 0) in lines)
        for node in sorted(reached, key=lambda node: node.lineno):
            line = self.origins[node]
            if isinstance(node, ast.stmt):
                yield from self._moves(node)
                changes = self._statement(node)
            elif isinstance(node, ast.expr):
                changes = self._expression(node)
            else:
                continue
            start, end = self._span(node)
            for slip, new in changes:
                yield Edit(slip, line, self.whole, start, end, new)

    def _learn(self, values: Named, namespace: Named) -> None:
        """What an edit may put in: the numbers and arrays at hand, and their lengths."""
        values = dict(values)
        if hasattr(values.get("self"), "__dict__"):
            values |= {f"self.{name}": value for name, value in vars(values["self"]).items()}
        numeric = {
            name: value
            for name, value in values.items()
            if isinstance(value, int | float | np.number | np.ndarray)
            and not isinstance(value, bool)
            and name[0] != "."  # a comprehension's own
        }
        self.values, self.namespace, self.names = values, namespace, list(numeric)
        self.indices = [
            name for name, value in numeric.items() if isinstance(value, int | np.integer)
        ]
        self.arrays = [name for name, value in numeric.items() if np.ndim(value)]
        lengths = {len(numeric[name]): f"len({name})" for name in reversed(self.arrays)}
        self.lengths = list(lengths.values())
        parts = (node for node in self.origins if isinstance(node, ast.Subscript))
        self.parts = list(dict.fromkeys(map(self._of, parts)))  # such as X[i]

    def _span(self, node: Any) -> tuple[int, int]:
        start = self.starts[node.lineno] + node.col_offset
        return start, self.starts[node.end_lineno] + node.end_col_offset

    def _of(self, node: Any) -> str:
        start, end = self._span(node)
        return self.whole[start:end].decode()

    def _block(self, node: Any, deeper: int = 0) -> str:
        """A statement's whole lines, indented by so many more levels."""
        text = self.whole[self.starts[node.lineno] : self.starts[node.end_lineno + 1]].decode()
        lines = text.splitlines(keepends=True)
        return "".join("    " * deeper + line if deeper >= 0 else line[4:] for line in lines)

    def _moves(self, node: Any) -> Iterator[Edit]:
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

    def _statement(self, node: ast.stmt) -> Changes:
        if isinstance(node, ast.Assign):
            target, value = self._of(node.targets[0]), self._of(node.value)
            if isinstance(node.targets[0], ast.Name):
                yield IN_PLACE, f"{target}[...] = {value}"
            elif target.endswith("[:]"):
                yield COPY, f"{target[:-3]} = {value}"
            if isinstance(node.value, ast.Name):
                yield COPY, f"{target} = _np.copy({value})"
            for operator in "+-*":
                yield OPERATOR, f"{target} {operator}= {value}"
        elif isinstance(node, ast.AugAssign):
            target, value = self._of(node.target), self._of(node.value)
            own = OPERATORS.get(type(node.op), "+")
            yield COPY, f"{target} = {target} {own} ({value})"
            for operator in "+", "-", "*", "/", "":
                slip = SIGN if operator == OPPOSITE.get(own) else OPERATOR
                yield slip, f"{target} {operator}= {value}"
            yield OPERATOR, f"{target}[...] = {value}"
        elif isinstance(node, ast.Expr):
            yield RETURN, f"return {self._of(node)}"
        if isinstance(node, ast.Assign | ast.AugAssign | ast.Expr | ast.Break | ast.Return):
            yield EXTRA, "pass"

    def _expression(self, node: ast.expr) -> Changes:
        parent, text = self.parents[node], self._of(node)
        is_index = isinstance(parent, ast.Subscript) and node is parent.slice
        is_index |= isinstance(parent, ast.Tuple) and isinstance(
            self.parents[parent], ast.Subscript
        )
        if isinstance(node, ast.Tuple) and len(node.elts) == 2:
            yield INDEX if is_index else ORDER, ", ".join(map(self._of, node.elts[::-1]))
        if isinstance(getattr(node, "ctx", None), ast.Store):
            if isinstance(node, ast.Subscript):
                yield INDEX, self._of(node.value)
            elif isinstance(node, ast.Name):
                yield from ((NAME, name) for name in self.names if name != text)
                yield from ((INDEX, f"{text}[{index}]") for index in self.indices)
            return
        if isinstance(parent, ast.Call) and node is parent.func:
            yield from self._function(node)
            return
        if not self._is_value(node):
            return
        for slip, new in [*self._by_kind(node), *self._around(node)]:
            if is_index and slip in (NAME, CONSTANT, OFF_BY_ONE):
                slip = INDEX
            elif isinstance(parent, ast.keyword) and parent.arg == "axis":
                slip = AXIS
            yield slip, f"({new})"

    def _is_value(self, node: ast.expr) -> bool:
        """Whether it may be a number or an array, and not a module, an object or a slice."""
        if isinstance(node, ast.Name) and node.id in self.values:
            return node.id in self.names or isinstance(self.values[node.id], list)
        if isinstance(node, ast.Name | ast.Attribute):
            found = self._global(node)
            return not (callable(found) or inspect.ismodule(found))
        return not isinstance(
            node, ast.Slice | ast.Tuple | ast.Starred | ast.Lambda | ast.JoinedStr
        )

    def _global(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Attribute):
            owner = self._global(node.value)
            return getattr(owner, node.attr, None) if inspect.ismodule(owner) else None
        name = node.id if isinstance(node, ast.Name) else ""
        return self.values.get(name, self.namespace.get(name, vars(builtins).get(name)))

    def _function(self, node: ast.expr) -> Changes:
        owner = node.value if isinstance(node, ast.Attribute) else None
        name = self._of(node).rpartition(".")[2].replace("norm", "linalg.norm")
        is_method = owner is not None and not inspect.ismodule(self._global(owner))
        prefix = f"({self._of(owner)})" if is_method else "_np"
        for other in dict.fromkeys(f for family in FAMILIES if name in family for f in family):
            yield FUNCTION, f"{prefix}.{other}"

    def _by_kind(self, node: ast.expr) -> Changes:
        """Edits that change or remove a part of the expression."""
        if isinstance(node, ast.BinOp):
            yield from self._arithmetic(node)
        elif isinstance(node, ast.Call):
            yield from self._call(node)
        elif isinstance(node, ast.UnaryOp):
            yield SIGN if isinstance(node.op, ast.USub) else EXTRA, self._of(node.operand)
        elif isinstance(node, ast.Compare) and len(node.ops) == 1:
            left, right = self._of(node.left), self._of(node.comparators[0])
            for operator in "<", "<=", ">", ">=", "==", "!=":
                yield COMPARISON, f"({left}) {operator} ({right})"
        elif isinstance(node, ast.BoolOp):
            for word in " and ", " or ":
                yield OPERATOR, word.join(f"({self._of(value)})" for value in node.values)
        elif isinstance(node, ast.Subscript):
            whole, index = self._of(node.value), self._of(node.slice)
            yield INDEX, whole
            yield from ((INDEX, f"({whole}){form}[{index}]") for form in (".T", ".flat"))
        elif isinstance(node, ast.Attribute):
            yield EXTRA, self._of(node.value)
        elif isinstance(node, ast.Constant) and isinstance(node.value, int | float):
            others = 0, 1, 2, -1, 0.5, 0.25, node.value + 1, node.value - 1, float(node.value)
            yield from ((CONSTANT, text) for text in dict.fromkeys(map(repr, others)))
        elif isinstance(node, ast.Name) and node.id in self.arrays:
            yield COPY, f"_np.copy({node.id})"
            for index in self.indices:
                yield from ((INDEX, f"{node.id}[{start}{index}]") for start in ("", ":, "))

    def _arithmetic(self, node: ast.BinOp) -> Changes:
        left, right = f"({self._of(node.left)})", f"({self._of(node.right)})"
        own = OPERATORS.get(type(node.op), "+")
        for operator in "+", "-", "*", "/", "@", "**":
            if operator != own:
                slip = SIGN if operator == OPPOSITE.get(own) else OPERATOR
                yield slip, f"{left} {operator} {right}"
        if own not in "+*":
            yield ORDER, f"{right} {own} {left}"
        yield from ((EXTRA, part) for part in (left, right))
        if not isinstance(self.parents[node], ast.BinOp):
            chain = self._chain(node)
            for first, last in combinations(range(0, len(chain), 2), 2):
                inside = " ".join(chain[first : last + 1])
                yield BRACKET, " ".join([*chain[:first], f"({inside})", *chain[last + 1 :]])
        for inner in node.left, node.right:
            if isinstance(inner, ast.BinOp):
                a, b = f"({self._of(inner.left)})", f"({self._of(inner.right)})"
                other = OPERATORS.get(type(inner.op), "+")
                if inner is node.left:
                    yield BRACKET, f"{a} {other} ({b} {own} {right})"
                else:
                    yield BRACKET, f"({left} {own} {a}) {other} {b}"
            elif isinstance(inner, ast.Call) and inner.args:  # bring the rest inside the call
                first = f"({self._of(inner.args[0])})"
                parts = (first, right) if inner is node.left else (left, first)
                yield BRACKET, self._with_first(inner, f" {own} ".join(parts))

    def _chain(self, node: ast.expr) -> list[str]:
        """Operands and operators in turn, without their brackets."""
        if not isinstance(node, ast.BinOp):
            return [f"({self._of(node)})"]
        operator = OPERATORS.get(type(node.op), "+")
        return [*self._chain(node.left), operator, *self._chain(node.right)]

    def _with_first(self, call: ast.Call, first: str) -> str:
        rest = map(self._of, [*call.args[1:], *call.keywords])
        return f"{self._of(call.func)}({', '.join([first, *rest])})"

    def _call(self, node: ast.Call) -> Changes:
        function = self._of(node.func)
        given, named = [self._of(a) for a in node.args], [self._of(k) for k in node.keywords]

        def called(arguments: list[str]) -> str:
            return f"{function}({', '.join(arguments)})"

        yield from ((EXTRA, argument) for argument in given)
        if isinstance(node.func, ast.Attribute) and self._is_value(node.func.value):
            yield EXTRA, self._of(node.func.value)
        both = given + named
        for place, argument in enumerate(both):
            slip = AXIS if argument.startswith("axis=") else EXTRA
            yield slip, called(both[:place] + both[place + 1 :])
        for i in range(len(given) - 1):
            yield ORDER, called([*given[:i], given[i + 1], given[i], *given[i + 2 :], *named])
        if function.rpartition(".")[2] in [*FAMILIES[0], "norm"]:
            yield from ((AXIS, called([*both, f"axis={axis}"])) for axis in (0, 1))
            yield ARGUMENT, called([*both, "keepdims=True"])
            inner: Any = node.args[0] if node.args else getattr(node.func, "value", None)
            if isinstance(inner, ast.Call) and inner.args:  # as in sum(abs(x)) for norm(x)
                yield from ((FUNCTION, f"_np.{f}({self._of(inner.args[0])})") for f in FAMILIES[0])
        extras = [f"*{self.tree.args.vararg.arg}"] if self.tree.args.vararg else []
        for extra in [*extras, "1", *self.names]:
            yield ARGUMENT, called([*given, extra, *named])
        if node.args and isinstance(first := node.args[0], ast.BinOp):  # take a part outside
            a, b = f"({self._of(first.left)})", f"({self._of(first.right)})"
            operator = OPERATORS.get(type(first.op), "+")
            yield BRACKET, f"{self._with_first(node, a)} {operator} {b}"
            yield BRACKET, f"{a} {operator} {self._with_first(node, b)}"

    def _around(self, node: ast.expr) -> Changes:
        """Edits that replace the whole expression, or add to it."""
        text, parent = f"({self._of(node)})", self.parents[node]
        if isinstance(node, ast.Compare | ast.BoolOp) or node is getattr(parent, "test", None):
            return
        if not isinstance(node, ast.BinOp):
            yield from ((NAME, name) for name in self.names + self.lengths if f"({name})" != text)
        if isinstance(node, ast.Constant):
            yield from ((NAME, f"1 / {name}") for name in self.names)
            return
        yield from ((NAME, f"_np.{filled}_like({text})") for filled in ("zeros", "ones"))
        if isinstance(parent, ast.UnaryOp):
            yield EXTRA, "1"
        yield from ((MISSING, wrap.format(text)) for wrap in WRAPS)
        yield from ((OFF_BY_ONE, f"{text} {sign} 1") for sign in "+-")
        # A product is scaled, and a sum added to, once: as a whole.
        within = OPERATORS.get(type(parent.op)) if isinstance(parent, ast.BinOp) else None
        if within not in ("*", "/", "@"):
            yield SIGN, f"-{text}"
            for factor in ["2", *self.lengths, *self.names, *self.parts]:
                yield from ((FACTOR, f"{text} {operator} {factor}") for operator in "*/")
        if within not in ("+", "-"):
            yield from ((TERM, f"{text} {sign} {name}") for name in self.names for sign in "+-")
