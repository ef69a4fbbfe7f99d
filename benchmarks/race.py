"""One race to a relative error of 1e-6. Peers run in forked processes, so it needs Unix."""

import json
import math
import multiprocessing
import os
import signal
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from pathlib import Path
from time import perf_counter, sleep
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController
from timing import best_of
from workloads import Task

# isort: split
from hard_problems import kinds, loss_and_slopes, penalty_value

TARGET = 1e-6
TOLERANCES = 10.0 ** np.arange(-1, -13, -1)
REPEATS = 3
PATIENCE = 60  # seconds for one of our fits
NOISE = 1.3  # the factor by which one run may be unlucky
COLD_START = 0.03  # seconds that a new process may lose to page faults
WARM_UP = 1.0  # seconds that a peer's first fits may lose to imports and starting threads
SPINNING = 0.15  # seconds for which idle BLAS and OpenMP threads keep their cores busy


class Race(NamedTuple):
    ours: float  # seconds
    outcome: str
    passes: float
    peer: str = "-"
    theirs: float = math.nan  # a lower bound, if no peer finished in time

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    def cells(self) -> list[str]:
        """Ours, passes, the fastest peer, its time, and the ratio."""
        ours = f"{self.ours:.3g}" if self.outcome == "converged" else self.outcome
        over = "over " if self.peer == "none" else ""
        times = [f"{over}{self.theirs:.3g}", f"{over}{self.ratio:.1f}x"]
        return [ours, f"{self.passes:.0f}", self.peer, *(["-", "-"] if self.peer == "-" else times)]


HEADER = ["Workload", "Ours (s)", "Passes", "Fastest peer", "Peer (s)", "Ratio"]


def arguments(description: str | None) -> Namespace:
    parser = ArgumentParser(description=description)
    parser.add_argument("words", nargs="*", help="only the workloads whose names hold one of these")
    parser.add_argument("--ours", action="store_true", help="run no peer")
    parser.add_argument("--kept", type=Path, help="a file that keeps peers' times between runs")
    return parser.parse_args()


def race(name: str, task: Task, args: Namespace, cap: float, thorough: bool = True) -> Race:
    """Time us, then the peers, giving up on those that take `cap` times as long.

    Unless it is `thorough`, peers get one thread, and nobody waits for idle threads to sleep.
    """
    sleep(SPINNING if thorough else 0)
    ours = time_ours(task)
    lines = args.kept.read_text().splitlines() if args.kept and args.kept.exists() else []
    kept = {known: figures for known, *figures in map(json.loads, lines)}
    if name in kept:
        return Race(*ours[:3], *kept[name])
    if args.ours or ours.outcome != "converged":
        return ours
    figures = fastest_peer(task, cap * ours.ours, thorough)
    if args.kept:
        with args.kept.open("a") as file:
            print(json.dumps([name, *figures]), file=file)
    return Race(*ours[:3], *figures)


def time_ours(task: Task) -> Race:
    def give_up(*_: Any) -> None:
        raise TimeoutError

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(PATIENCE)
    try:
        results = [model.result for model in task.run()]  # which also warms it up
    except TimeoutError:
        return Race(math.inf, "unfinished", math.nan)
    finally:
        signal.alarm(0)
    outcome = next((r.outcome for r in results if not r.converged), "converged")
    seconds = best_of(task.run, REPEATS) if outcome == "converged" else math.inf
    if seconds < COLD_START:  # a peer has had as many runs by now, in its search for a tolerance
        seconds = best_of(task.run, REPEATS)
    return Race(seconds, outcome, sum(result.passes for result in results))


def objectives(task: Task, fits: list[tuple[Any, Any]]) -> Any:
    """F for each λ: one judge for everyone, which shares no code with our solvers."""
    (loss, penalty), values = kinds(task.model), []
    for lammy, (w, b) in zip(task.lammies, fits, strict=True):
        W = np.reshape(w, (task.X.shape[1], -1))
        value = loss_and_slopes(loss, task.X @ W + np.ravel(b), task.y)[0]
        values.append(value + lammy * penalty_value(penalty, W))
    return np.array(values)


def fastest_peer(task: Task, seconds: float, thorough: bool) -> tuple[str, float]:
    """Its name and time, or "none" and `seconds` if none is that fast."""
    from rivals import rivals  # slow to import, and --ours needs none

    exact = task._replace(model=copy(task.model).set_params(tol=TARGET / 1000))
    ours, optimum = (objectives(task, [(m.w, m.b) for m in t.run()]) for t in (task, exact))
    assert (ours <= optimum * (1 + TARGET)).all(), "a certificate was false"

    def reached(fits: list[tuple[Any, Any]]) -> bool:
        values = objectives(task, fits)
        assert not (values < ours * (1 - TARGET)).any(), "a peer beat the certified optimum"
        return bool((values <= optimum * (1 + TARGET)).all())

    winner, pools = "-", ThreadpoolController()
    for name, rival in rivals(task):
        if name == "skglm":  # it compiles on first use, which no fork should repeat
            rival(task.X[:50], np.arange(50, dtype=task.y.dtype) % 2, 1e-2, 1)
        fit = partial(rival, task.X, task.y)
        time = least(peer_times(fit, reached, seconds, pools, thorough))
        if time < seconds:
            winner, seconds = name, time
        elif winner == "-":
            winner = "none"
    return winner, seconds


def peer_times(
    fit: Callable[..., Any], reached: Callable[..., bool], beaten: float, pools: Any, thorough: bool
) -> Iterator[float]:
    """Times at the loosest tolerance that reaches the target, to within half a digit.

    The process ends as soon as a fit is too slow to get under `beaten`.
    """

    def attempt(tol: float, threads: int, grace: float = COLD_START) -> tuple[float, Any]:
        with pools.limit(limits=threads):
            signal.setitimer(signal.ITIMER_REAL, NOISE * beaten + grace)
            started = perf_counter()
            fits = fit(tol, threads)
            seconds = perf_counter() - started
        signal.setitimer(signal.ITIMER_REAL, 0)
        return seconds, fits

    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    counts = [os.cpu_count(), 1] if thorough else [1]
    if thorough:  # search on all threads, unless they plainly slow a rough fit down
        _, many, one = (attempt(TOLERANCES[0], threads, WARM_UP)[0] for threads in [1, *counts])
        if many > NOISE * one:
            counts.reverse()
    for tol in TOLERANCES:
        seconds, fits = attempt(tol, counts[0])
        if reached(fits):
            yield seconds
            if reached(attempt(tol * 10**0.5, counts[0])[1]):
                tol *= 10**0.5
            for threads in counts:
                yield from (attempt(tol, threads)[0] for _ in range(REPEATS))
            return


def least(times: Iterator[float]) -> float:
    """The least of the times that a forked process can measure before it ends."""
    context = multiprocessing.get_context("fork")
    best = context.Value("d", math.inf, lock=False)

    def measure() -> None:
        for seconds in times:
            best.value = min(best.value, seconds)

    child = context.Process(target=measure)
    child.start()
    child.join()
    return best.value
