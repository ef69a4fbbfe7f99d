"""The small edits of a function, each with the kind of slip that it would mend."""

import ast
import builtins
import inspect
import re
from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import Any, TypeAlias

import numpy as np

from descentlab.grading import slips
from descentlab.grading.layout import Edit, Layout
from descentlab.grading.values import Named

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
    *("{0} / _np.sum({0})", "_np.nan_to_num({})", "_np.sum({}, 0)", "_np.sum({}, 1)"),
)
Changes: TypeAlias = Iterator[tuple[str, str]]  # slips, each with the text to put in


class Editor(Layout):
    def edits(self, lines: set[int], values: Named, namespace: Named) -> Iterator[Edit]:
        """The edits on these lines. `values` are of the function's variables."""
        self._learn(values, namespace)
        nodes: list[Any] = [node for top in self.tree.body for node in ast.walk(top)]
        reached = (node for node in nodes if getattr(node, "lineno", 0) in lines)
        for node in sorted(reached, key=lambda node: node.lineno):
            line = self.origins[node]
            if isinstance(node, ast.stmt):
                yield from self.moves(node)
                changes = self._statement(node)
            elif isinstance(node, ast.expr):
                changes = self._expression(node)
            else:
                continue
            start, end = self.span(node)
            for slip, new in changes:
                yield Edit(slip, line, self.whole, start, end, new)
            if isinstance(node, ast.BinOp):
                yield from self._copies(node)

    def _copies(self, node: ast.BinOp) -> Iterator[Edit]:
        """The same slip, in an expression that is written out again further on."""
        start, text = self.span(node)[0], self.code(node)
        parts = _split_at(text, self.whole[start:].decode())
        for slip, new in self._arithmetic(node) if len(parts) > 2 else ():
            rest = f"({new})".join(parts)
            yield Edit(slip, self.origins[node], self.whole, start, len(self.whole), rest)

    def _learn(self, values: Named, namespace: Named) -> None:
        """What an edit may put in: the numbers and arrays at hand, and their lengths."""
        values = dict(values)
        if hasattr(values.get("self"), "__dict__"):
            values |= {f"self.{name}": value for name, value in vars(values["self"]).items()}
        numeric: Named = {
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
        parts = (node for node in self.origins if isinstance(node, ast.Subscript | ast.Call))
        self.parts = list(dict.fromkeys(map(self.code, parts)))  # such as X[i]
        assignments = (node for node in self.origins if isinstance(node, ast.Assign))
        # What a name stands for on the line after its assignment, before anything else can change.
        self.meanings = {(self.code(a.targets[0]), a.lineno + 1): a.value for a in assignments}

    def _statement(self, node: ast.stmt) -> Changes:
        if isinstance(node, ast.Assign):
            target, value = self.code(node.targets[0]), self.code(node.value)
            if isinstance(node.targets[0], ast.Name):
                yield slips.IN_PLACE, f"{target}[...] = {value}"
            elif target.endswith("[:]"):
                yield slips.COPY, f"{target[:-3]} = {value}"
            if isinstance(node.value, ast.Name):
                yield slips.COPY, f"{target} = _np.copy({value})"
            for operator in "+-*":
                yield slips.OPERATOR, f"{target} {operator}= {value}"
        elif isinstance(node, ast.AugAssign):
            target, value = self.code(node.target), self.code(node.value)
            own = OPERATORS.get(type(node.op), "+")
            yield slips.COPY, f"{target} = {target} {own} ({value})"
            for operator in "+", "-", "*", "/", "":
                slip = slips.SIGN if operator == OPPOSITE.get(own) else slips.OPERATOR
                yield slip, f"{target} {operator}= {value}"
            yield slips.OPERATOR, f"{target}[...] = {value}"
        elif isinstance(node, ast.Expr):
            yield slips.RETURN, f"return {self.code(node)}"
        if isinstance(
            node, ast.Assign | ast.AugAssign | ast.Expr | ast.Break | ast.Continue | ast.Return
        ):
            yield slips.DROP, "pass"
            yield from self._throughout(node)

    def _throughout(self, statement: ast.stmt) -> Changes:
        """The same slip, made at each use of an integer or an indexed array in one statement."""
        uses = (node for node in ast.walk(statement) if isinstance(node, ast.Name | ast.Subscript))
        for text, node in {self.code(node): node for node in uses}.items():
            parts = _split_at(text, self.code(statement))
            if len(parts) > 2 and (text in self.indices or text in self.parts):
                for slip, new in self._expression(node):
                    if slip in (slips.INDEX, slips.OFF_BY_ONE, slips.NAME):
                        yield slip, new.join(parts)

    def _expression(self, node: ast.expr) -> Changes:
        parent, text = self.parents[node], self.code(node)
        is_index = isinstance(parent, ast.Subscript) and node is parent.slice
        is_index |= isinstance(parent, ast.Tuple) and isinstance(
            self.parents[parent], ast.Subscript
        )
        if isinstance(node, ast.Tuple) and len(node.elts) == 2:
            yield (
                slips.INDEX if is_index else slips.ORDER,
                ", ".join(map(self.code, node.elts[::-1])),
            )
        if isinstance(getattr(node, "ctx", None), ast.Store):
            if isinstance(node, ast.Subscript):
                yield slips.INDEX, self.code(node.value)
                yield from (
                    (slips.NAME, f"{name}[{self.code(node.slice)}]") for name in self.arrays
                )
            elif isinstance(node, ast.Name):
                yield from ((slips.NAME, name) for name in self.names if name != text)
                yield from ((slips.INDEX, f"{text}[{index}]") for index in self.indices)
            return
        if isinstance(parent, ast.Call) and node is parent.func:
            yield from self._function(node)
            return
        is_assigned_to = isinstance(getattr(parent, "ctx", None), ast.Store) and not is_index
        if is_assigned_to or not self._is_value(node):  # an edit would only switch that off
            return
        for slip, new in [*self._by_kind(node), *self._around(node)]:
            if is_index and slip in (slips.NAME, slips.CONSTANT, slips.OFF_BY_ONE):
                slip = slips.INDEX
            elif isinstance(parent, ast.keyword) and parent.arg == "axis":
                slip = slips.AXIS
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
        name = self.code(node).rpartition(".")[2].replace("norm", "linalg.norm")
        is_method = owner is not None and not inspect.ismodule(self._global(owner))
        prefix = f"({self.code(owner)})" if is_method else "_np"
        for other in dict.fromkeys(f for family in FAMILIES if name in family for f in family):
            yield slips.FUNCTION, f"{prefix}.{other}"

    def _by_kind(self, node: ast.expr) -> Changes:
        """Edits that change or remove a part of the expression."""
        if isinstance(node, ast.BinOp):
            yield from self._arithmetic(node)
        elif isinstance(node, ast.Call):
            yield from self._call(node)
        elif isinstance(node, ast.UnaryOp):
            yield (
                slips.SIGN if isinstance(node.op, ast.USub) else slips.EXTRA,
                self.code(node.operand),
            )
        elif isinstance(node, ast.Compare) and len(node.ops) == 1:
            left, right = self.code(node.left), self.code(node.comparators[0])
            for operator in "<", "<=", ">", ">=", "==", "!=":
                yield slips.COMPARISON, f"({left}) {operator} ({right})"
        elif isinstance(node, ast.BoolOp):
            for word in " and ", " or ":
                yield slips.OPERATOR, word.join(f"({self.code(value)})" for value in node.values)
        elif isinstance(node, ast.Subscript):
            whole, index = self.code(node.value), self.code(node.slice)
            yield slips.INDEX, whole
            yield from ((slips.INDEX, f"({whole}){form}[{index}]") for form in (".T", ".flat"))
        elif isinstance(node, ast.Attribute):
            yield slips.EXTRA, self.code(node.value)
        elif isinstance(node, ast.Constant) and isinstance(node.value, int | float):
            others = 0, 1, 2, -1, 0.5, 0.25, node.value + 1, node.value - 1, float(node.value)
            yield from ((slips.CONSTANT, text) for text in dict.fromkeys(map(repr, others)))
        elif isinstance(node, ast.Name) and node.id in self.arrays:
            yield slips.COPY, f"_np.copy({node.id})"
            for index in self.indices:
                yield from ((slips.INDEX, f"{node.id}[{start}{index}]") for start in ("", ":, "))

    def _arithmetic(self, node: ast.BinOp) -> Changes:
        left, right = f"({self.code(node.left)})", f"({self.code(node.right)})"
        own = OPERATORS.get(type(node.op), "+")
        for operator in "+", "-", "*", "/", "@", "**":
            if operator != own:
                slip = slips.SIGN if operator == OPPOSITE.get(own) else slips.OPERATOR
                yield slip, f"{left} {operator} {right}"
        if own not in "+*":
            yield slips.ORDER, f"{right} {own} {left}"
        yield from ((slips.EXTRA, part) for part in (left, right))
        if not isinstance(self.parents[node], ast.BinOp):
            yield from self._rearranged(node)
        for side in node.left, node.right:
            inner = self.meanings.get((self.code(side), side.lineno), side)
            if isinstance(inner, ast.BinOp):
                a, b = f"({self.code(inner.left)})", f"({self.code(inner.right)})"
                other = OPERATORS.get(type(inner.op), "+")
                if side is node.left:
                    yield slips.BRACKET, f"{a} {other} ({b} {own} {right})"
                else:
                    yield slips.BRACKET, f"({left} {own} {a}) {other} {b}"
            elif operand := self._operand(inner):  # bring the rest inside the call
                text = f"({self.code(operand)})"
                parts = (text, right) if side is node.left else (left, text)
                yield slips.BRACKET, self._with_operand(inner, f" {own} ".join(parts))

    def _rearranged(self, node: ast.BinOp) -> Changes:
        """One pair of brackets anywhere, in place of all others; or two operands swapped."""
        chain = self._chain(node)
        words = [part if isinstance(part, str) else f"({self.code(part)})" for part in chain]
        start, end = self.span(node)
        for first, last in combinations(range(0, len(chain), 2), 2):
            inside = " ".join(words[first : last + 1])
            yield slips.BRACKET, " ".join([*words[:first], f"({inside})", *words[last + 1 :]])
            cuts = [start, *self.span(chain[first]), *self.span(chain[last]), end]
            before, one, between, other, after = (self.whole[a:b] for a, b in pairwise(cuts))
            yield slips.ORDER, (before + other + between + one + after).decode()

    def _chain(self, node: ast.expr) -> list[Any]:
        """Operands and operators in turn, whatever their brackets."""
        if not isinstance(node, ast.BinOp):
            return [node]
        operator = OPERATORS.get(type(node.op), "+")
        return [*self._chain(node.left), operator, *self._chain(node.right)]

    def _operand(self, call: ast.expr) -> ast.expr | None:
        """The x of x.sum() or of np.sum(x)."""
        if not isinstance(call, ast.Call):
            return None
        if isinstance(call.func, ast.Attribute) and self._is_value(call.func.value):
            return call.func.value
        return call.args[0] if call.args else None

    def _with_operand(self, call: ast.expr, new: str) -> str:
        (start, end), (first, last) = self.span(call), self.span(self._operand(call))
        return f"{self.whole[start:first].decode()}({new}){self.whole[last:end].decode()}"

    def _call(self, node: ast.Call) -> Changes:
        function = self.code(node.func)
        given, named = [self.code(a) for a in node.args], [self.code(k) for k in node.keywords]

        def called(arguments: list[str]) -> str:
            return f"{function}({', '.join(arguments)})"

        inner = self._operand(node)
        operands = [*given, self.code(inner)] if inner else []
        yield from ((slips.EXTRA, operand) for operand in dict.fromkeys(operands))
        both = given + named
        for place, argument in enumerate(both):
            slip = slips.AXIS if argument.startswith("axis=") else slips.EXTRA
            yield slip, called(both[:place] + both[place + 1 :])
        for i in range(len(given) - 1):
            yield slips.ORDER, called([*given[:i], given[i + 1], given[i], *given[i + 2 :], *named])
        if function.rpartition(".")[2] in [*FAMILIES[0], "norm"]:
            yield from ((slips.AXIS, called([*both, f"axis={axis}"])) for axis in (0, 1))
            yield slips.ARGUMENT, called([*both, "keepdims=True"])
            if isinstance(inner, ast.Call) and inner.args:  # as in sum(abs(x)) for norm(x)
                yield from (
                    (slips.FUNCTION, f"_np.{f}({self.code(inner.args[0])})") for f in FAMILIES[0]
                )
        extras = [f"*{self.tree.args.vararg.arg}"] if self.tree.args.vararg else []
        for extra in [*extras, "1", *self.names]:
            yield slips.ARGUMENT, called([*given, extra, *named])
        if isinstance(inner, ast.BinOp):  # take a part outside
            a, b = f"({self.code(inner.left)})", f"({self.code(inner.right)})"
            operator = OPERATORS.get(type(inner.op), "+")
            yield slips.BRACKET, f"{self._with_operand(node, a)} {operator} {b}"
            yield slips.BRACKET, f"{a} {operator} {self._with_operand(node, b)}"

    def _around(self, node: ast.expr) -> Changes:
        """Edits that replace the whole expression, or add to it."""
        text, parent = f"({self.code(node)})", self.parents[node]
        if isinstance(node, ast.Compare | ast.BoolOp) or node is getattr(parent, "test", None):
            return
        if not isinstance(node, ast.BinOp):
            yield from (
                (slips.NAME, name) for name in self.names + self.lengths if f"({name})" != text
            )
        if isinstance(node, ast.Constant):
            yield from ((slips.NAME, f"1 / {name}") for name in self.names)
            return
        yield from ((slips.NAME, f"_np.{filled}_like({text})") for filled in ("zeros", "ones"))
        if isinstance(parent, ast.UnaryOp):
            yield slips.EXTRA, "1"
        yield from ((slips.MISSING, wrap.format(text)) for wrap in WRAPS)
        yield from ((slips.OFF_BY_ONE, f"{text} {sign} 1") for sign in "+-")
        # A product is scaled, and a sum added to, once: as a whole.
        within = OPERATORS.get(type(parent.op)) if isinstance(parent, ast.BinOp) else None
        if within not in ("*", "/", "@"):
            yield slips.NO_SIGN, f"-{text}"
            for factor in ["2", *self.lengths, *self.names, *self.parts]:
                yield from ((slips.FACTOR, f"{text} {operator} {factor}") for operator in "*/")
        if within not in ("+", "-"):
            yield from (
                (slips.TERM, f"{text} {sign} {name}") for name in self.names for sign in "+-"
            )


def _split_at(expression: str, code: str) -> list[str]:
    return re.split(rf"(?<![\w.]){re.escape(expression)}(?!\w)", code)
