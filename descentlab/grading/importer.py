"""Imports a submission from memory, with just the modules that the official grader has."""

import builtins
import linecache
import os
import re
import sys
from importlib.machinery import ModuleSpec
from importlib.util import decode_source
from types import ModuleType
from typing import Any

LIBRARIES = {"numpy", "scipy", "matplotlib", "mpl_toolkits", "pylab"}
SUPPORT = {"descentcore", "descentmodels", "descentlab"}


class Lacking(ModuleNotFoundError):
    """An import that may work on the student's machine, but would not in the official grader."""


class Importer:
    """Finds the submitted files ahead of any installed ones of the same name."""

    def __init__(self, sources: dict[str, bytes], holes: dict[str, list[str]]) -> None:
        """`holes` has the names of each file's holes."""
        self.sources = {
            file: source
            for file, source in sources.items()
            if _top(module_name(file)) not in LIBRARIES | SUPPORT
        }
        self.holes = holes
        self.tops = {_top(module_name(file)) for file in self.sources}
        self.loaded: list[str] = []

    def install(self) -> None:
        for name in list(sys.modules):
            if _top(name) in self.tops - sys.stdlib_module_names:
                del sys.modules[name]
        sys.meta_path.insert(0, self)  # type: ignore[arg-type]

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        is_package = any(file.startswith(f"{stem}/") for file in self.sources)
        for file in f"{stem}/__init__.py", f"{stem}.py":
            if file in self.sources:
                return ModuleSpec(name, self, origin=file, is_package=is_package)  # type: ignore[arg-type]
        return ModuleSpec(name, None, is_package=True) if is_package else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        file = module.__spec__.origin
        self.loaded.append(file)
        try:
            code = compile(self.sources[file], file, "exec")
        except SyntaxError:
            self.sources[file] = repair(file, self.sources[file], self.holes.get(file, []))
            code = compile(self.sources[file], file, "exec")
        lines = decode_source(self.sources[file]).splitlines(keepends=True)
        linecache.cache[file] = 0, None, lines, file  # for a traceback
        module.__file__ = os.path.abspath(file)
        module.__builtins__ = vars(builtins) | {"__import__": self._import}
        exec(code, vars(module))

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        top = _top(name)
        if not level and top not in LIBRARIES | SUPPORT | self.tops | sys.stdlib_module_names:
            raise Lacking(f"No module named {top!r}", name=top)
        return __import__(name, globals, locals, fromlist, level)


def module_name(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _top(name: str) -> str:
    return name.partition(".")[0]


def repair(file: str, source: bytes, holes: list[str]) -> bytes:
    """Make a syntax error inside a hole that function's own, so that the rest of the file runs."""
    for _ in holes:
        try:
            compile(source, file, "exec")
            break
        except SyntaxError as error:
            line, message = error.lineno or 0, error.msg
        except (ValueError, RecursionError, MemoryError):  # importing it will say so
            break
        lines = source.splitlines()
        starts = [i for i, text in enumerate(lines[:line]) if _hole(text, holes)]
        if not starts or not (found := _hole(lines[starts[-1]], holes)):
            break
        start, beyond = starts[-1], re.compile(rb" {0,%d}[\w@]" % len(found[1]))
        end = next((i for i in range(start + 1, len(lines)) if beyond.match(lines[i])), len(lines))
        if line > end:
            break
        raising = f"raise SyntaxError({message!a}, ({file!a}, {line}, 0, None))"
        stub = found[0] + f"(*args, **kwargs): {raising}".encode()
        source = b"\n".join([*lines[:start], stub, *[b""] * (end - start - 1), *lines[end:]])
    return source


def _hole(line: bytes, holes: list[str]) -> re.Match[bytes] | None:
    return re.match(rf"( *)def ({'|'.join(holes)})\b".encode(), line)
