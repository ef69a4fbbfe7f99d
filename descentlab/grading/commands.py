"""The commands grade, starter, gradescope and expected. Each returns the exit status."""

import json
import os
import secrets
import sys
import textwrap
from argparse import Namespace
from collections import Counter
from multiprocessing.pool import ThreadPool
from pathlib import Path

from descentcore.checks import InputError
from descentlab.datasets import DATA
from descentlab.grading import expected as store
from descentlab.grading import marks
from descentlab.grading.checks import FILES, Check, select
from descentlab.grading.probes import Named
from descentlab.grading.runner import run
from descentlab.grading.submission import read_submission
from descentlab.grading.verdict import judge, printable
from descentlab.progress import Progress, progress
from descentlab.questions import QUESTIONS, ROOT, record
from descentlab.report.table import format_table


class Grader:
    """Scores submissions on one set of cases: drawn from a seed, or else a stored one."""

    def __init__(self, checks: list[Check], seed: int | None = None) -> None:
        self.checks, self.blanks = checks, store.blanks()
        if seed is None:
            stored = store.load(store.CASES)
            drawn, self.advice = secrets.choice(stored["sets"]), stored["advice"]
        else:
            from descentlab.grading.cases import draw
            from descentlab.grading.mistakes import ADVICE

            drawn, self.advice = draw(seed, checks), ADVICE
        self.seed, self.cases = drawn["seed"], drawn["cases"]

    def score(self, sources: dict[str, bytes]) -> Named:
        """The results, in Gradescope's format."""
        return self._results(dict(run(sources, self.blanks, self.checks, self.cases)))

    def score_whatever(self, path: Path) -> Named:
        """As `score`, but a submission that cannot be read gets zero and the reason."""
        try:
            return self.score(read_submission(path))
        except InputError as error:
            return self._results(dict.fromkeys(self.checks, str(error)))

    def _results(self, replies: dict[Check, list[Named] | str]) -> Named:
        tests = [judge(c, self.cases[c.number], replies[c], self.advice) for c in self.checks]
        score = sum(test["score"] for test in tests)
        return {"score": score, "tests": tests, "extra_data": {"seed": self.seed}}


def grade(args: Namespace) -> int:
    checks, seed = select(args.question), args.seed
    sheet = Path(args.csv) if args.csv else None
    paths = _submissions(args.submissions, sheet)
    if sheet:
        marks.check_target(sheet)
    if seed is not None:
        _need_solution("grade --seed")
    elif args.submissions and store.has_solution():
        seed = _fresh_seed()
    if len(paths) == 1 and not sheet:
        ((name, path),) = paths.items()
        sources = read_submission(path)
        with Progress("Grading"):
            graded = {name: Grader(checks, seed).score(sources)}
        print(json.dumps(graded[name], indent=1) if args.json else _feedback(path, graded[name]))
    else:
        grader = Grader(checks, seed)
        graded = _grade_class(grader, paths)
        if sheet:
            kept = marks.write_marks(sheet, graded)
            moved = f"; the earlier marks are in {kept}" if kept else ""
            print(f"Wrote {sheet}{moved}.", file=sys.stderr)
        everything = next(iter(graded.values())) if len(graded) == 1 else graded
        print(json.dumps(everything, indent=1) if args.json else _summary(graded, grader))
    full = sum(check.points for check in checks)
    return int(any(results["score"] < full for results in graded.values()))


def autograde(folder: str) -> None:
    """What an autograder runs: print results, whatever the folder holds."""
    print(json.dumps(Grader(select(None)).score_whatever(Path(folder))))


def starter(args: Namespace) -> int:
    _need_solution("starter")
    from descentlab.grading.starter import write_starter

    write_starter(Path(args.folder))
    print(f"Wrote the student's folder to {args.folder}; its README.md is the handout.")
    return 0


def gradescope(args: Namespace) -> int:
    _need_solution("gradescope")
    from descentlab.grading.gradescope import write_autograder

    seed = _fresh_seed() if args.seed is None else args.seed
    with Progress("Drawing cases"):
        write_autograder(Path(args.file), seed)
    print(f"Wrote {args.file} (seed {seed}); upload it under Configure Autograder.")
    return 0


def expected(args: Namespace) -> int:
    _need_solution("expected")
    from descentlab.grading.cases import draw
    from descentlab.grading.mistakes import ADVICE

    if not os.access(DATA, os.W_OK):
        raise InputError(f"{DATA} cannot be written; run this in a clone.")
    cases = store.dumps(advice=ADVICE, sets=[draw(0)])
    references = {number: record(number) for number in progress(QUESTIONS, "Recording")}
    (DATA / store.CASES).write_bytes(cases)
    store.save_references(DATA / store.CURVES, references)
    print(f"Wrote {DATA / store.CASES} and {DATA / store.CURVES}.")
    return 0


def _need_solution(command: str) -> None:
    if not store.has_solution():
        raise InputError(f"`{command}` needs the solution, which a starter folder does not hold.")


def _fresh_seed() -> int:
    return 1 + secrets.randbelow(10**9)  # 0 gave the set that students have


def _submissions(given: list[str], sheet: Path | None) -> dict[str, Path]:
    """Each submission by its student's name: the folder's or the zip's, or else the whole path."""
    if not given:
        # Installed, ROOT holds the solution, which must not be taken for the work in this folder.
        at_work = not (ROOT / "main.py").exists() and any(map(os.path.exists, FILES))
        given = [str(Path.cwd() if at_work else ROOT)]
    paths = {Path(os.path.abspath(name)): Path(name) for name in given}
    for whole, path in list(paths.items()):
        if not path.exists():
            raise InputError(f"There is no folder or zip file {path}.")
        ours = sheet and os.path.abspath(sheet) in (str(whole), str(whole.with_suffix("")))
        if ours and path.is_file() and len(paths) > 1:  # `class/*` also finds earlier marks
            del paths[whole]
    names = [whole.name if whole.is_dir() else whole.stem for whole in paths]
    repeats = Counter(names)
    pairs = zip(names, paths.values(), strict=True)
    return {name if repeats[name] == 1 else str(path): path for name, path in pairs}


def _grade_class(grader: Grader, paths: dict[str, Path]) -> dict[str, Named]:
    """Threads are enough, since each only waits for its child."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    with ThreadPool(cores) as pool:
        done = pool.imap_unordered(lambda name: (name, grader.score_whatever(paths[name])), paths)
        graded = dict(progress(done, "Grading", len(paths)))
    return {name: graded[name] for name in paths}


def _feedback(path: Path, results: Named) -> str:
    lines = [f"Grading {printable(path)} on the cases of seed {results['extra_data']['seed']}", ""]
    for question, score in marks.points(results).items():
        tests = [test for test in results["tests"] if test["number"].startswith(f"{question}.")]
        lines.append(f"{question:7}{score}/{sum(test['max_score'] for test in tests)}")
        for test in tests:
            if test["status"] == "failed":
                function = test["name"].split()[1]
                lines.append(f"       {function}: {test['score']}/{test['max_score']}")
                lines.append(textwrap.indent(test["output"], " " * 9))
    full = sum(test["max_score"] for test in results["tests"])
    return "\n".join(
        [*lines, "", f"Total  {results['score']}/{full} ({results['score'] / full:.0%})"]
    )


def _summary(graded: dict[str, Named], grader: Grader) -> str:
    header = ["student", *marks.points(next(iter(graded.values()))), "total"]
    rows = [[printable(name), *marks.points(r).values(), r["score"]] for name, r in graded.items()]
    mean = sum(results["score"] for results in graded.values()) / len(graded)
    full = sum(check.points for check in grader.checks)
    lines = [format_table(header, rows), "", f"Mean {mean:.1f}/{full}, on seed {grader.seed}."]
    counts = Counter(name for results in graded.values() for name in marks.mistakes(results))
    if counts:
        lines += ["", "Commonest mistakes, with the number of students:"]
        lines += [f"{n:5}  {name}: {grader.advice[name]}" for name, n in counts.most_common(10)]
    return "\n".join(lines)
