"""Reads results, which are in Gradescope's format."""

import re
import textwrap

from descentlab.course.model import total
from descentlab.grading.values import Named


def points(results: Named) -> dict[str, tuple[float, float]]:
    """Each question's score, and what that is out of."""
    return {
        number: (total(t["score"] for t in tests), total(t["max_score"] for t in tests))
        for number, tests in by_question(results).items()
    }


def mistakes(results: Named) -> list[str]:
    """The ids of the named mistakes, each once."""
    found = (test.get("extra_data", {}).get("mistake") for test in results["tests"])
    return list(dict.fromkeys(filter(None, found)))


def cause(test: Named) -> str:
    """Why a test failed, in one line: the explanation, or else what came back."""
    explanation, *case = re.split(r"^Input: ", test["output"], maxsplit=1, flags=re.MULTILINE)
    if not case:
        return " ".join(explanation.split())
    if not explanation:
        explanation = f"got {case[0].partition('Got:')[2].replace('Expected:', 'but expected')}"
    words = explanation.removeprefix("Likely cause:").split()
    return printable(f"{test['name'].partition(' ')[2]}: {' '.join(words)}")


def feedback(results: Named) -> str:
    """For a terminal."""
    lines = [f"Note: {note}\n" for note in results["extra_data"]["notes"]]
    scores = points(results)
    for number, tests in by_question(results).items():
        lines.append(f"{number:6} {scores[number][0]}/{scores[number][1]}")
        for test in tests:
            if test["status"] == "failed":
                function = test["name"].partition(" ")[2]
                lines.append(f"       {function}: {test['score']}/{test['max_score']}")
                lines.append(textwrap.indent(test["output"], " " * 9))
    score, full = results["score"], total(out_of for _, out_of in scores.values())
    share = f" ({score / full:.0%})" if full else ""
    return "\n".join([*lines, "", f"Total  {score}/{full}{share}"])


def printable(value: object, width: int = 600) -> str:
    """A student's text as one line of limited length that cannot drive a terminal."""
    text = "".join(c if c.isprintable() else " " for c in str(value)[: width + 1])
    return text if len(text) <= width else text[:width] + "..."


def by_question(results: Named) -> dict[str, list[Named]]:
    found: dict[str, list[Named]] = {}
    for test in results["tests"]:
        found.setdefault(test["number"].rpartition(".")[0], []).append(test)
    return found
