"""The command line: parse the arguments and call one command. Nothing heavy loads before that."""

import io
import math
import os
import re
import signal
import sys
from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from collections.abc import Callable
from importlib import import_module
from typing import NoReturn

from descentlab.questions import listing

# command: (what it does, the module whose function of that name, or `command`, does it)
COMMANDS = {
    "compare": ("race solvers on any data", "descentlab.report.compare"),
    "report": ("write every question to one HTML page", "descentlab.report.page"),
    "grade": ("score this folder, or submissions", "descentlab.grading.commands"),
    "starter": ("write the student's folder", "descentlab.grading.commands"),
    "gradescope": ("write a Gradescope autograder", "descentlab.grading.commands"),
    "expected": ("regenerate the expected outputs", "descentlab.grading.commands"),
}


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{message[0].upper()}{message[1:]}; see {self.prog} --help.\n")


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


def make_parser(program: str, command: str) -> Parser:
    """The flags of one command; the command "" runs questions."""
    if command:
        parser = Parser(f"{program} {command}", description=COMMANDS[command][0])
    else:
        others = "\n".join(f"  {name:12}{what}" for name, (what, _) in COMMANDS.items())
        parser = Parser(
            program,
            description="Run a question of the assignment. With no arguments, list them.",
            epilog=f"commands, each with its own --help:\n{others}",
            formatter_class=RawDescriptionHelpFormatter,
        )
    parser._negative_number_matcher = re.compile(r"-[\d.]")  # or -1e-3 is taken for a flag
    add = parser.add_argument
    if command in ("", "grade", "report"):
        add("-q", "--question", metavar="Q", help="a question (2.1.1), a section (2.1) or all")
    if command == "compare":
        add("--model", help="a model's name, such as logRegL2")
        add("--solvers", metavar="A,B,C", help="default: every solver that fits the model")
        add("--no-bias", action="store_true", help="leave out the unpenalised bias")
    if command in ("", "compare", "report"):
        add("--data", metavar="NAME|FILE", help="spambase, letter, digits, planted or a file")
        add("--valid", metavar="FILE", help="held-out rows")
        add("--label", metavar="COLUMN", help="a table's label column, by name or number")
        add("--lammy", metavar="X", type=at_least(0, float), help="the penalty's weight")
        add("--passes", metavar="N", type=at_least(1), help="each method's budget")
    if command not in ("starter", "expected"):
        add("--seed", metavar="N", type=at_least(0), help="the random seed")
    if command in ("", "compare"):
        add("--figs", metavar="DIR", default="figs", help="where figures go (default: figs)")
        add("--format", choices=("png", "pdf", "svg"), default="png", help="of the figures")
    if command in ("", "compare", "grade"):
        add("--json", action="store_true", help="print one JSON object and nothing else")
    if command == "grade":
        add("submissions", metavar="DIR", nargs="*", help="folders or zips (default: this one)")
        add("--csv", metavar="FILE", help="write a row of marks per submission")
    if command == "report":
        add("file", metavar="FILE.html", nargs="?", default="report.html")
    if command == "starter":
        add("folder", metavar="DIR")
    if command == "gradescope":
        add("file", metavar="FILE.zip")
    return parser


def stop_at_once(*_: object) -> NoReturn:
    """Ctrl-C. An exception would not do: the compiler's callbacks print it and carry on."""
    os.write(2, b"\nInterrupted.\n")
    os._exit(130)


def main(argv: list[str] | None = None) -> int:
    """Returns the exit status: 0 done, 1 short of full marks, 2 bad input, 130 interrupted."""
    argv = sys.argv[1:] if argv is None else argv
    program = "python main.py" if __name__ == "__main__" else "descentlab"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every console has a λ
    if not argv:
        print(f"{listing()}\n\nRun one with: {program} -q 2.1.1    More: {program} --help")
        return 0
    command = argv[0] if argv[0] in COMMANDS else ""
    parser = make_parser(program, command)
    if not command and not argv[0].startswith("-"):
        parser.error(f"there is no command {argv[0]!r}: use -q QUESTION or {', '.join(COMMANDS)}")
    args = parser.parse_intermixed_args(argv[bool(command) :])
    if not command and args.question is None:
        parser.error("name a question, as in -q 2.1.1")

    # The matrices are small: BLAS threads would mostly wait for each other and blur the timings.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    before = signal.signal(signal.SIGINT, stop_at_once)
    from descentcore.checks import InputError

    try:
        module = import_module(COMMANDS[command][1] if command else "descentlab.questions.command")
        if hasattr(module, "command"):
            return module.command(args)
        signal.signal(signal.SIGINT, before)  # grading has child processes to end
        return getattr(module, command)(args)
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


if __name__ == "__main__":
    sys.exit(main())
