"""The command line: parse the arguments and call one command. Nothing heavy loads before that."""

import atexit
import gc
import io
import math
import os
import re
import signal
import sys
from argparse import Action, ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from collections.abc import Callable
from functools import partial
from glob import glob
from importlib import import_module
from typing import Any, NoReturn

from descentcore.errors import InputError
from descentlab.files import remove_unfinished

# New objects between garbage collections. At Python's 700, imports and figures set off hundreds.
RARE_COLLECTIONS = 100_000

COMMANDS = {
    "compare": "race solvers on any data",
    "plot": "draw the curves of earlier runs together",
    "report": "write every question to one HTML page",
    "grade": "score this folder, submissions or a class's download",
    "handin": "write the zip to hand in, and grade it",
    "starter": "write the student's folder",
    "gradescope": "write a Gradescope autograder",
    "expected": "regenerate the expected outputs",
}
QUESTIONS = "questions"  # the command that goes without a name


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{message[0].upper()}{message[1:]}; see {self.prog} --help.\n")


class Once(Action):
    """A flag with one value. argparse would keep the last and drop the others silently."""

    def __call__(self, parser: ArgumentParser, args: Any, value: Any, flag: Any = None) -> None:
        earlier = vars(args).setdefault("given", {}).setdefault(self.dest, value)
        if earlier != value:
            parser.error(f"{flag} takes one value, but it is given as {earlier} and as {value}")
        setattr(args, self.dest, value)


def at_least(least: int, kind: type = int) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if least <= kind(text) < math.inf:
                return kind(text)
        except ValueError:
            pass
        what = "a whole number" if kind is int else "a finite number"
        raise ArgumentTypeError(f"must be {what}, {least} or more, but it is {text}")

    return parse


def listed(parse: Callable[[str], Any] = str) -> Callable[[str], list]:
    return lambda text: [
        parse(part.strip()) for part in text.split(",") if part.strip() or not text
    ]


def paths(pattern: str) -> list[str]:
    """Windows's shells leave `class/*` for the program to expand."""
    return [pattern] if os.path.exists(pattern) else sorted(glob(pattern)) or [pattern]


def make_parser(program: str, command: str) -> Parser:
    if command == QUESTIONS:
        others = "\n".join(f"  {name:12}{what}" for name, what in COMMANDS.items())
        parser = Parser(
            program,
            description="Run a question of the assignment. With no arguments, list them.",
            epilog=f"commands, each with its own --help:\n{others}",
            formatter_class=RawDescriptionHelpFormatter,
        )
    else:
        parser = Parser(f"{program} {command}", description=COMMANDS[command])
    add = parser.add_argument
    one, switch = partial(add, action=Once), partial(add, action="store_true")
    many = partial(add, action="extend", type=listed())  # A,B or the flag twice
    amount = at_least(0, float)
    if command in (QUESTIONS, "grade", "report"):
        many("-q", "--question", metavar="Q", help="questions or sections, by number, or all")
    if command == "compare":
        one("--model", help="a model's name, such as logRegL2")
        many("--solvers", metavar="A,B,C", help="or all; default: a few that differ")
        switch("--no-bias", help="leave out the unpenalised bias")
    if command in (QUESTIONS, "compare", "report"):
        one("--data", metavar="NAME|FILE", help="spambase, letter, digits, planted or a file")
        one("--valid", metavar="FILE", help="held-out rows")
        one("--split", metavar="SHARE", type=amount, help="hold out this share of the rows")
        one("--label", metavar="COLUMN", help="a table's label column, by name or number")
        many("--drop", metavar="A,B", help="columns to leave out, by name or number")
        switch("--drop-missing", help="leave out rows with an empty cell")
        switch("--standardize", help="give each column mean 0 and deviation 1")
        one("--passes", metavar="N", type=at_least(1), help="each method's budget")
    if command in (QUESTIONS, "compare"):
        many("--lammy", metavar="X,Y", type=listed(amount), help="λ; several values sweep it")
        add("--set", metavar="NAME=A,B", action="append", help="such as step=0.1,1,10")
    if command == "report":
        one("--lammy", metavar="X", type=amount, help="the penalty's weight λ")
    if command in (QUESTIONS, "compare", "report", "grade", "gradescope"):
        one("--seed", metavar="N", type=at_least(0), help="the random seed")
    if command in (QUESTIONS, "compare", "plot"):
        one("--figs", metavar="DIR", default="figs", help="where figures go (default: figs)")
        one("--format", choices=("png", "pdf", "svg"), default="png", help="of the figures")
    if command in (QUESTIONS, "compare", "grade"):
        switch("--json", help="print one JSON object and nothing else")
    if command == "plot":
        add("files", metavar="CURVES.csv", nargs="+", type=paths, help="from -q or compare")
        one("--x", choices=("passes", "seconds"), default="passes", help="the horizontal axis")
        many("--labels", metavar="A,B", help="a name for each file")
    if command == "grade":
        add("files", metavar="WORK", nargs="*", type=paths, help="default: this folder")
        one("--csv", metavar="FILE", help="write or update a row of marks per student")
        one("--feedback", metavar="DIR", help="write a page per student")
        one("--gradebook", metavar="FILE", help="fill a copy of Canvas's or Moodle's sheet")
        switch("--debug", help="run the failing case here, with prints and a traceback")
    if command == "report":
        add("file", metavar="FILE.html", nargs="?", help="default: report.html")
    if command == "handin":
        add("file", metavar="FILE.zip", nargs="?", help="default: handin.zip")
    if command == "starter":
        add("folder", metavar="DIR")
    if command == "gradescope":
        add("file", metavar="FILE.zip")
    one("--assignment", metavar="DIR", help="an instructor's folder, with assignment.toml")
    parser.set_defaults(program=program)
    return parser


def parse(argv: list[str], program: str) -> tuple[str, Any]:
    command = argv[0] if argv and argv[0] in COMMANDS else QUESTIONS
    parser = make_parser(program, command)
    if command == QUESTIONS and argv and not argv[0].startswith("-"):
        parser.error(f"there is no command {argv[0]!r}: use -q QUESTION or {', '.join(COMMANDS)}")
    words: list[str] = []
    for word in argv if command == QUESTIONS else argv[1:]:
        if words and words[-1].startswith("--") and re.match(r"-[\d.]", word):
            words[-1] += f"={word}"  # or argparse takes -1e-3 for a flag
        else:
            words.append(word)
    args = parser.parse_intermixed_args(words)
    if "files" in args:
        args.files = [path for found in args.files for path in found]
    if command == QUESTIONS and not args.question:
        if args != parser.parse_args(
            [f"--assignment={args.assignment}"] if args.assignment else []
        ):
            parser.error("name a question with -q")
        return "listing", args
    return command, args


def interrupt(*_: object) -> NoReturn:
    """Ctrl-C. The compiler's callbacks print an exception and carry on, so there we just end."""
    if "numba" not in sys.modules:
        raise KeyboardInterrupt
    remove_unfinished()
    os.write(2, b"\nInterrupted.\n")
    os._exit(130)


def main(argv: list[str] | None = None, program: str = "descentlab") -> int:
    """Returns the exit status: 0 done, 1 short of full marks, 2 bad input, 130 interrupted."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # redirected, Windows's default has no λ
            stream.reconfigure(encoding="utf-8", errors="replace")
    command, args = parse(sys.argv[1:] if argv is None else argv, program)
    # The matrices are small: BLAS threads would mostly wait for each other and blur the timings.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(RARE_COLLECTIONS)
    atexit.register(gc.freeze)  # or Python's exit sweeps all of numba and matplotlib once more
    before = signal.signal(signal.SIGINT, interrupt)
    try:
        return import_module(f"descentlab.commands.{command}").run(args)
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as in `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, NotImplementedError) as error:
        print(error, file=sys.stderr)
    except OSError as error:
        print(f"Cannot use {error.filename or 'a file'} ({error.strerror}).", file=sys.stderr)
    except MemoryError:
        print("There is not enough memory for this data.", file=sys.stderr)
    finally:
        signal.signal(signal.SIGINT, before)
    return 2
