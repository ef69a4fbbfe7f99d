"""`grade --debug`: runs a failing case here, with prints, breakpoints and a traceback."""

import traceback
from importlib import import_module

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
    Importer(grader.given | sources, grader.setup["holes"]).install()
    for hole, test in failed:
        cases = grader.recorded[label(hole)]["cases"]
        shown = (case for case in cases if to_paste(hole, case) in test["output"])
        case = next(shown, cases[0])
        print(f"\nRunning {hole.name} on its failing input (Ctrl-C stops it):", flush=True)
        try:
            module = import_module(module_name(hole.file))
            observe(find(module, hole.function), module, case["run"])
        except BaseException as error:  # Ctrl-C too, whose traceback shows an endless loop
            _print_traceback(error, sources)
            if isinstance(error, KeyboardInterrupt):
                raise
        else:
            print("It ran to its end.")
    return 1


def _print_traceback(error: BaseException, sources: dict[str, bytes]) -> None:
    """From the first frame that is in a submitted file."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename not in sources:
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)
