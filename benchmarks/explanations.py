"""Grade labelled answers: python benchmarks/explanations.py [ANSWERS.jsonl] [--show [WORD ...]].

A line of the file is as in tests/data/answers.jsonl. If it has "bad_lines", the text of its
faulty lines, a pointer to any other line is listed, to be read. --show prints the messages.
"""

import sys
from argparse import ArgumentParser
from statistics import median
from time import perf_counter

from timing import ROOT

sys.path.insert(0, str(ROOT / "tests"))
from submissions import DATA, RELEASED, SOLUTION, grader_for, read_answers, with_answer

MEANS = ("mistake", "line", "relation")
SLOWEST = 8


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("answers", nargs="?", default=DATA / "answers.jsonl")
    parser.add_argument("--show", nargs="*", metavar="WORD", help="only ids with one of these")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--released", action="store_true", help="among the released files")
    args = parser.parse_args()
    answers = [
        answer
        for answer in read_answers(args.answers)
        if not args.show or any(word in answer["id"] for word in args.show)
    ]
    lists = {name: [] for name in ("Right answers that fail", "Wrong answers that pass")}
    lists |= {"Unexplained": [], "Pointed at another line": []}
    counts, seconds = dict.fromkeys(MEANS, 0), {}
    grader_for(seed=args.seed).score(SOLUTION)  # so that no answer is charged for starting up
    for answer in answers:
        sources, first = with_answer(RELEASED if args.released else SOLUTION, answer)
        started = perf_counter()
        (test,) = grader_for(answer, seed=args.seed).score(sources)["tests"]
        found, failed = test.get("extra_data", {}), test["status"] == "failed"
        if answer["right"] == failed:
            lists["Right answers that fail" if failed else "Wrong answers that pass"].append(answer)
        elif failed:
            seconds[answer["id"]] = perf_counter() - started
            counts = {means: count + (means in found) for means, count in counts.items()}
            if not found:
                lists["Unexplained"].append(answer)
            if "line" in found and "bad_lines" in answer:
                line = sources[found["file"]].decode().split("\n")[found["line"] - 1]
                if not any(bad.strip() in line for bad in answer["bad_lines"]):
                    lists["Pointed at another line"].append(answer)
        if args.show is not None and test["output"]:
            print(f"\n{answer['id']} (from line {first}): {answer['what']}")
            print(test["output"] if args.show else test["output"].partition("Input:")[0], end="")
    wrong = sum(not answer["right"] for answer in answers)
    explained = len(seconds) - len(lists["Unexplained"])
    print(
        f"\n{len(answers) - wrong} right answers and {wrong} wrong, {explained} of them explained:"
    )
    print(", ".join(f"{count} by {means}" for means, count in counts.items()))
    if seconds:
        slowest = sorted(seconds, key=seconds.get, reverse=True)[:SLOWEST]
        print(f"A failing hole takes {median(seconds.values()):.2f} s (median). The slowest:")
        print(", ".join(f"{name} {seconds[name]:.1f}" for name in slowest))
    for name, found in lists.items():
        print(f"{name}: {len(found)}", *(answer["id"] for answer in found))


if __name__ == "__main__":
    main()
