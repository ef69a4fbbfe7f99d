"""`grade --debug`: runs a failing case here, with prints, breakpoints and a traceback."""

import traceback
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from types import ModuleType

from descentlab.course.model import Question
from descentlab.course.reference import Reference
from descentlab.grading.cases import label
from descentlab.grading.explain import to_paste
from descentlab.grading.grader import Grader
from descentlab.grading.importer import Importer, module_name
from descentlab.grading.probe import find, observe
from descentlab.grading.results import feedback


def debug(
    reference: Reference,
    questions: list[Question],
    sources: dict[str, bytes],
    seed: int | None = None,
) -> int:
    """Grade, and then run the case that each failed test shows. Returns the exit status."""
    grader = Grader(reference, questions, seed)
    results = grader.score(sources)
    print(feedback(results))
    pairs = zip(grader.checks, results["tests"], strict=True)
    failed = [(check.hole, test) for check, test in pairs if test["status"] == "failed"]
    if not failed:
        print("\nEvery case passes, so there is nothing to debug.")
        return 0
    unsafe = results["extra_data"]["unsafe_files"]
    for hole, test in failed:
        cases = grader.recorded[label(hole)]["cases"]
        shown = (case for case in cases if to_paste(hole, case) in test["output"])
        case = next(shown, cases[0])
        print(f"\nRunning {hole.name} on its failing input (Ctrl-C stops it):", flush=True)
        try:
            module = _imported(hole.file, grader, sources, unsafe)
            observe(find(module, hole.function), module, case["run"])
        except BaseException as error:  # Ctrl-C too, whose traceback shows an endless loop
            _print_traceback(error, sources)
            if isinstance(error, KeyboardInterrupt):
                raise
        else:
            print("It ran to its end.")
    return 1


def _imported(
    file: str, grader: Grader, sources: dict[str, bytes], unsafe: list[str]
) -> ModuleType:
    """As in grading, another method file that is broken gives way to its blank."""

    def with_blank(names: Iterable[str]) -> ModuleType:
        blanks = {name: grader.blanks[name] for name in names if name != file}
        Importer(grader.given | sources | blanks, grader.setup["holes"]).install()
        return import_module(module_name(file))

    with suppress(Exception, SystemExit):
        return with_blank(unsafe)
    return with_blank(grader.blanks)


def _print_traceback(error: BaseException, sources: dict[str, bytes]) -> None:
    """From the first frame that is in a submitted file."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename not in sources:
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)
