"""What is known of a solver. It stands apart from the table so that it imports no method file."""

from collections.abc import Callable, Iterator
from functools import partial
from inspect import signature
from typing import Any, NamedTuple

from descentcore.driver import Step
from descentcore.penalties import GroupNorm
from descentcore.problem import Problem


class Solver(NamedTuple):
    steps: Callable[..., Iterator[Step]]  # steps(problem, w, rng, **settings)
    budget: int  # the passes that maxPasses=None allows
    needs_smooth: bool = False
    needs_vector: bool = False  # not for softmax
    random: bool = False  # its curve depends on the seed
    needs_no_groups: bool = False  # not for group L1
    dense_steps: bool = False  # each of a pass's n steps costs d, however sparse X is
    settings: tuple[str, ...] = ()  # the keywords of `steps` that a user may set
    usual_step: Callable[..., Any] | None = None  # of the problem: what `step` multiplies
    name: str = ""  # on the command line and in files
    label: str = ""  # in a sentence or a legend
    colour: str = ""
    marker: str = ""
    path: Callable[..., list[Step]] | None = None  # path(problem, lammies): a step for each, or []
    needs_rng: bool = True  # if not, a model spares a tiny fit the time to make one

    def cannot_handle(self, problem: Problem) -> str | None:
        if self.needs_smooth and not problem.is_smooth:
            return "a penalty that is not smooth"
        if self.needs_vector and len(problem.shape) > 1:
            return "softmax"
        if self.needs_no_groups and isinstance(problem.weight_penalty, GroupNorm):
            return "group L1"
        return None

    def fits(self, problem: Problem) -> bool:
        return self.cannot_handle(problem) is None

    @property
    def keywords(self) -> dict[str, Any]:
        """Those that `using` has fixed."""
        return self.steps.keywords if isinstance(self.steps, partial) else {}

    def using(self, **keywords: Any) -> "Solver":
        """With some keywords of its steps fixed, so that they are settings no longer."""
        if not keywords:
            return self
        free = tuple(name for name in self.settings if name not in keywords)
        return self._replace(steps=partial(self.steps, **keywords), settings=free)

    def plain(self) -> "Solver":
        """In the notes' form, as a student writes it, where it would run in its tuned one."""
        if not isinstance(self.steps, partial):
            return self
        keywords = {name: value for name, value in self.keywords.items() if name != "tuned"}
        return self._replace(steps=partial(self.steps.func, *self.steps.args, **keywords))

    def first_step(self, problem: Problem) -> Any:
        """The size, or a size for each coordinate. None if it has no `usual_step`."""
        if self.usual_step is None:
            return None
        wanted = signature(self.usual_step).parameters
        given = {name: value for name, value in self.keywords.items() if name in wanted}
        return self.keywords.get("step", 1) * self.usual_step(problem, **given)

    def called(self, name: str, label: str, colour: str, marker: str) -> "Solver":
        return self._replace(name=name, label=label, colour=colour, marker=marker)
