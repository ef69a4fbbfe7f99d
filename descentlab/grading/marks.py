"""A class's marks as a spreadsheet: a row per student and a column per question."""

import csv
import io
import os
import re
from itertools import count
from pathlib import Path

from descentcore.checks import InputError
from descentlab.grading.probes import Named
from descentlab.grading.verdict import printable

FORMAT = 1
TAIL = ["total", "out of", "mistakes", "notes", "seed", "format"]
# What a spreadsheet would turn into a formula, a number, a date or a truth value.
NOT_TEXT = re.compile(
    r"[\W\d]|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d[\d\W]*$",
    re.IGNORECASE,
)


def points(results: Named) -> dict[str, int]:
    """The score for each question."""
    scores: dict[str, int] = {}
    for test in results["tests"]:
        question = test["number"].rpartition(".")[0]
        scores[question] = scores.get(question, 0) + test["score"]
    return scores


def mistakes(results: Named) -> list[str]:
    found = (test["extra_data"]["mistake"] for test in results["tests"] if "extra_data" in test)
    return list(dict.fromkeys(found))


def check_target(path: Path) -> None:
    """Refuse, before any grading, a file that cannot be written or is something else."""
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"{path} cannot be written; name a file in a folder that can be.")
    if path.exists() and path.stat().st_size:
        with path.open(encoding="utf-8-sig", errors="replace") as stream:
            header = stream.readline(1000).rstrip().split(",")
        if header[0] != "student" or header[-len(TAIL) :] != TAIL:
            raise InputError(f"{path} exists and is not a marks file; name a new file.")


def write_marks(path: Path, marks: dict[str, Named]) -> Path | None:
    """Returns where the earlier marks went, if there were any: they may have been edited."""
    sheet = io.StringIO()
    writer = csv.writer(sheet)
    writer.writerow(["student", *points(next(iter(marks.values()))), *TAIL])
    for name, results in marks.items():
        tests = results["tests"]
        notes = (_note(test) for test in tests if test["status"] == "failed")
        texts = " ".join(mistakes(results)), " | ".join(dict.fromkeys(notes))
        totals = results["score"], sum(test["max_score"] for test in tests)
        scores, seed = points(results).values(), results["extra_data"]["seed"]
        writer.writerow([_text(name), *scores, *totals, *map(_text, texts), seed, FORMAT])
    kept = None
    try:
        if path.exists() and path.stat().st_size:
            names = (path.with_name(f"{path.name}.{number}") for number in count(1))
            kept = path.rename(next(name for name in names if not name.exists()))
        path.write_bytes(sheet.getvalue().encode("utf-8-sig"))  # Excel needs the BOM
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}).") from None
    return kept


def _note(test: Named) -> str:
    """The diagnosis, or else what came back, or else why nothing ran."""
    found = re.search(r"^(?:Likely cause|Got): +(.*)", test["output"], re.MULTILINE)
    if not found:
        return test["output"]
    return f"{test['name']}: {'' if 'extra_data' in test else 'got '}{found[1]}"


def _text(cell: str) -> str:
    return "'" * bool(NOT_TEXT.match(cell)) + printable(cell, 30_000)
