"""Says why a hole failed: by a named mistake, by a line, and by how its outputs are off."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from descentlab.course.model import Hole
from descentlab.grading.cases import variations
from descentlab.grading.importer import module_name
from descentlab.grading.relations import Relation, relate
from descentlab.grading.results import printable
from descentlab.grading.session import Attempt, Authorship
from descentlab.grading.slips import DOUBTFUL, OF_VALUES_ONLY, UNSURE
from descentlab.grading.values import Named, as_code
from descentlab.grading.verdict import TOLERANCE, close, numbers, passes, spoiled

HINTS = {
    "EOFError": "Nobody is there to answer input().",
    "MemoryError": "It asked for more memory than the grader allows.",
    "SystemExit": "It tried to end the program.",
}
PLAIN = ("NameError", "SyntaxError", "ImportError", "Lacking")  # an edit would only dodge these
NOT_IN_PLACE = "not-in-place"  # the one mistake that any hole with no result can have
ENOUGH_REPLIES, ENOUGH_SHARE = 4, 0.25  # of the cases: fewer cannot show that an input is ignored
MOST_IGNORED = 2  # a result that ignores more inputs has some other fault, if one is known
MOST_KINDS = 2  # of edit that may mend a line, for the first to be named
MOST_LINES = 2  # that are named, where the cases cannot tell which is at fault
MOST_RIVALS = 12  # edits that are confirmed after the first; more would seldom change what is said
MOST_CASES = 25  # that an edit of a solver is confirmed on; all would use up the search
SEARCH_SECONDS = 10.0  # for accidents: the search counts its own work, and stops far sooner
MARGIN = " " * 10


def explain(attempt: Attempt, blanks: dict[str, bytes]) -> tuple[str, Named]:
    """A failed test's output, and what was found."""
    case, reply = attempt.failures[0]
    if attempt.is_unwritten:
        return printable(reply["error"] or f"{attempt.hole.function} is not written yet."), {}
    authorship = Authorship(attempt.session, blanks, attempt.hole)
    lines, found = [], {}
    if mistake := named_mistake(attempt):
        found["mistake"] = mistake["id"]
        lines.append(f"Likely cause: {mistake['advice']}")
    elif relations := _relations(attempt):
        found["relation"] = printable(relations[0].id, 40)
        if relations[0].id == NOT_IN_PLACE:
            found["mistake"] = NOT_IN_PLACE
        lines += [_sentence(relation.sentence) for relation in relations]
    # What a probe objects to is seldom the fault of the line that happens to be running.
    if reply.get("relation") in (None, "endless") and (place := authorship.place(reply)):
        found |= {"file": place[0], "line": place[1]}
        lines.append(f"It got to line {place[1]} of {place[0]}. {_error(reply)}".strip())
    if reply.get("kind") not in PLAIN and (edits := _search(attempt, authorship)):
        found |= {"file": edits[0]["file"], "line": edits[0]["line"]}
        places = (f"line {edit['line']} of {edit['file']}: {edit['slip']}" for edit in edits)
        lines.append(f"Look at {'; or else at '.join(places)}.")
    return "\n".join([*lines, *_shown(attempt.hole, case, reply)]), found


def import_problem(file: str, reply: Named, sources: dict[str, bytes]) -> tuple[str, Named]:
    text = f"{file} could not be imported"
    at = [(name, line) for name, line in reply.get("at", []) if name in sources]
    if not at:
        return f"{text}. {_error(reply, whole=True)}", {}
    name, line = at[-1]
    text += f": it stopped at line {line} of {name}. {_error(reply, whole=True)}"
    return text, {"file": name, "line": line}


def _sentence(text: str) -> str:
    return printable(text[:1].upper() + text[1:])


def _error(reply: Named, whole: bool = False) -> str:
    """An exception in one line. The grader's own complaints are relations, and said as those."""
    if reply.get("relation"):
        return _sentence(reply["error"]) if whole else ""
    kind = reply["kind"].replace("Lacking", "ModuleNotFoundError")
    said = ": ".join(filter(None, [kind, reply["error"].rstrip(".")]))
    return printable(f"{said}. {HINTS.get(kind, '')}".strip())


def named_mistake(attempt: Attempt) -> Named | None:
    """The first mistake that gives these replies, in every case on which it has a say.

    One that costs no marks is a tip, and cannot be why marks were lost.
    """
    cases = attempt.recorded["cases"]
    for mistake in attempt.recorded["mistakes"]:
        said = {place: known for place, known in enumerate(mistake["replies"]) if known}
        is_tip = any(cases[place]["keeps"] == 1 and cases[place]["right"][0] for place in said)
        fits = (_fits(attempt.replies.get(p, {}), known, cases[p]) for p, known in said.items())
        if said and is_tip == (attempt.share == 1) and all(fits):
            return mistake
    return None


def _fits(reply: Named, known: Named, case: Named) -> bool:
    if "kind" in known:
        return reply.get("kind") == known["kind"]
    if "outputs" not in reply or spoiled(reply, case) != spoiled(known, case):
        return False
    left = reply["changed"] | reply["outputs"]
    for name, value in (known.get("changed", {}) | known["outputs"]).items():
        got, wrong = numbers(left.get(name)), numbers(value)
        if got is None or wrong is None or got.shape not in ((), wrong.shape):  # one for all
            return False
        if not close(got, wrong, np.max(case["tolerance"].get(name, TOLERANCE))):
            return False
    return True


def _relations(attempt: Attempt) -> list[Relation]:
    found = relate(attempt.pairs, attempt.failures)
    ignored = [] if any(relation.is_whole for relation in found) else _ignored(attempt)
    if ignored and (len(ignored) <= MOST_IGNORED or not found):
        names = " and ".join(f"`{name}`" for name in ignored)
        found.insert(0, Relation("ignores-input", f"your result ignores {names}."))
    return found


def _ignored(attempt: Attempt) -> list[str]:
    """The inputs that change the right outputs, and never the student's."""
    plain = [pair for pair in attempt.pairs if not pair[0]["keeps"] and not pair[0]["tolerance"]]
    before = {id(case): reply["outputs"] for case, reply in plain if "outputs" in reply}
    is_seen_enough = len(before) >= ENOUGH_REPLIES or len(before) > ENOUGH_SHARE * len(plain)
    if not (is_seen_enough and "outputs" in attempt.failures[0][1]):
        return []

    def is_same(name: str, case: Named, value: Any) -> bool:
        run = case["run"] | {"inputs": case["run"]["inputs"] | {name: value}}
        return next(attempt.session.run(attempt.hole, [run])).get("outputs") == before[id(case)]

    ignored = []
    for name in attempt.recorded["uses"]:
        others = variations(name, [case for case, _ in plain if id(case) in before])
        if others and all(is_same(name, *other) for other in others):
            ignored.append(name)
    return ignored


def _search(attempt: Attempt, authorship: Authorship) -> list[Named]:
    """Small edits, after any of which every case passes. One that mends fewer may do so by luck.

    The worker sifts the edits by the failing case, whose right outputs the student is shown anyway.
    """
    hole, runner = attempt.hole, attempt.session.runner
    cases, (shown, reply) = attempt.recorded["cases"], attempt.failures[0]
    is_loose = any(case["tolerance"] for case in cases)
    # A solver or a sampler that fails only a hard case can pass it by luck, after almost any edit.
    if is_loose and shown is not cases[0]:
        return []
    if shown["keeps"] or attempt.session.open(hole.file, afresh=True):
        return []
    failing = [case for case, _ in attempt.failures]
    others = [case for case in cases if case["keeps"] < 1 and case is not shown]
    to_pass = [case for case in others if case in failing and not case["keeps"]]
    to_pass += [case for case in others if case not in failing]
    if is_loose:
        del to_pass[MOST_CASES:]
    limit = runner.cpu + SEARCH_SECONDS
    has_raised = "kind" in reply and not reply.get("relation")

    def ask(do: str, **arguments: Any) -> Named:
        return runner.ask(do, limit - runner.cpu, **arguments) if runner.worker else {}

    def mends() -> bool:
        return all(passes(ask("run_edited", run=case["run"]), case) for case in to_pass)

    def repairs(rival_of: Named | None = None) -> Iterator[Named]:
        while "slip" in (edit := ask("next_edit", rival_of=rival_of)):
            edit |= {key: printable(edit[key], 200) for key in ("file", "slip")}
            is_dodge = has_raised and edit["slip"] in OF_VALUES_ONLY
            if not is_dodge and mends():
                yield edit

    try:
        own = [function[:2] for function in authorship.functions]
        ask("search", module=module_name(hole.file), function=hole.function, own=own, case=shown)
        if not (first := next(repairs(), None)):
            return []
        if is_loose:  # whose cases take too long for rivals to be tried
            return [first | {"slip": UNSURE} if first["slip"] in DOUBTFUL else first]
        return _by_line([first, *islice(repairs(first), MOST_RIVALS)])
    finally:
        runner.dismiss()  # it has seen right outputs


def _by_line(edits: list[Named]) -> list[Named]:
    """The likeliest edit of each line. If several kinds will do, they may just switch code off."""
    lines: dict[tuple[str, int], list[Named]] = defaultdict(list)
    for edit in edits:
        lines[edit["file"], edit["line"]].append(edit)
    found = []
    for first, *others in list(lines.values())[:MOST_LINES]:
        kinds = {edit["slip"] for edit in (first, *others)}
        is_unsure = first["slip"] in DOUBTFUL and len(kinds) > MOST_KINDS
        found.append(first | {"slip": UNSURE} if is_unsure else first)
    return found


def _shown(hole: Hole, case: Named, reply: Named) -> list[str]:
    if "outputs" in reply:
        got = _values({name: reply["outputs"].get(name) for name in case["right"][0]})
    else:
        got = _error(reply, whole=True)
    return [
        f"Input:    {to_paste(hole, case)}",
        f"Got:      {got}",
        f"Expected: {_values(case['right'][0])}",
    ]


def to_paste(hole: Hole, case: Named) -> str:
    """One statement over several lines, so that it runs however far it is indented."""
    inputs = {k: v for k, v in case["run"]["inputs"].items() if not k.startswith("_")}
    call = case["call"]
    if not call:
        call = f"{hole.function}({', '.join(inputs)})"
        changed = case["run"]["in_place"]
        if set(case["right"][0]) - set(changed):
            call = f"print({', '.join([call, *changed])})"
        else:
            call += f"; print({', '.join(changed)})"
    lines = [f"import numpy as np; from {module_name(hole.file)} import *"]
    lines += [as_code(name, value) for name, value in inputs.items()]
    return f"; \\\n{MARGIN}".join([*lines, *call.splitlines()])


def _values(values: Named) -> str:
    rows = []
    for name, value in values.items():
        if isinstance(value, list | float) and (array := numbers(value)) is not None:
            style: Any = {"float_kind": "{:.7g}".format}
            text = np.array2string(array, 10**6, separator=", ", formatter=style)
            value = " ".join(text.split())
        rows.append(printable(value if name == "result" else f"{name} = {value}"))
    return f"\n{MARGIN}".join(rows)
