"""Progress on standard error, for work that turns out to take more than a second."""

import shutil
import sys
from collections.abc import Iterable, Iterator
from threading import Event, Thread
from time import perf_counter
from typing import TypeVar

Item = TypeVar("Item")
QUIET_SECONDS = 1.0


class Progress:
    """`with Progress("2.1.1") as bar:` then set bar.note, or bar.done out of bar.total.

    A thread does the drawing, so the clock ticks even during one long call, such as compiling.
    """

    def __init__(self, label: str, total: float | None = None) -> None:
        self.label, self.total, self.done, self.note = label, total, 0.0, ""
        self._finished, self._drawer = Event(), Thread(target=self._draw, daemon=True)

    def __enter__(self) -> "Progress":
        self._started = perf_counter()
        self._drawer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self._drawer.join()

    def _line(self, width: int) -> str:
        label, seconds = f"{self.label} {self.note}".strip(), perf_counter() - self._started
        done, total = int(self.done), self.total
        if not total:
            return f"{label} [{seconds:.0f} s]"
        try:
            from tqdm import tqdm
        except ImportError:
            return f"{label}: {done}/{total:.0f} [{seconds:.0f} s]"
        layout = "{desc}: {bar} {n_fmt}/{total_fmt} [{elapsed}]"
        return tqdm.format_meter(min(done, total), total, seconds, width, label, bar_format=layout)

    def _draw(self) -> None:
        """A terminal gets one line, redrawn and then wiped; a log gets a line now and then."""
        live, width = sys.stderr.isatty(), min(shutil.get_terminal_size().columns, 80) - 1
        pause = QUIET_SECONDS
        while not self._finished.wait(pause):
            line = self._line(width)
            sys.stderr.write(f"\r{line:{width}.{width}}" if live else line + "\n")
            sys.stderr.flush()
            pause = 0.1 if live else min(2 * pause, 30)
        if live and pause != QUIET_SECONDS:
            print("\r" + " " * width, end="\r", file=sys.stderr, flush=True)


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """Loop over `items` with a bar. Give `total` if they have no length."""
    with Progress(label, total or len(items)) as bar:  # type: ignore[arg-type]
        for item in items:
            yield item
            bar.done += 1
