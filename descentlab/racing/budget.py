"""How `compare` shares passes and time among its runs, so that the clock favours none."""

import math

from descentcore.checks import check_count, check_number
from descentcore.compiled import can_compile
from descentcore.problem import Problem
from descentlab.progress import Progress
from descentlab.racing.curve import Curve
from descentlab.racing.race import Race
from descentmodels.solvers import SOLVERS, Solver

PASSES, SWEEP_PASSES = 1000, 100  # a sweep's many runs should all finish, to end level
SECONDS = 4.5  # shared equally by all the runs; up to ten times more for large data
SEEDS = 3
LEVEL = "Once a solver is out of time, its later values get as many passes as that run had."


class Budget:
    """`heats` pairs each solver with its list of settings."""

    def __init__(
        self,
        problems: list[Problem],
        heats: list[tuple[Solver, list[dict]]],
        passes: int | None,
        seconds: float | None,
        seed: int,
    ) -> None:
        self.heats, self.is_given = heats, passes is not None or seconds is not None
        self.curves = len(problems) * sum(len(choices) for _, choices in heats)
        self.is_sweep = self.curves > len(heats)
        self.seeds = range(seed, seed + (SEEDS if not self.is_sweep and can_compile() else 1))
        usual = SWEEP_PASSES if self.is_sweep else PASSES
        self.passes = check_count("passes", usual if passes is None else passes)
        if seconds is not None:
            self.seconds = check_number("seconds", seconds)
        elif passes is None:
            runs = self.curves + (len(self.seeds) - 1) * sum(solver.random for solver, _ in heats)
            self.seconds = _total_seconds(problems[0]) / runs
        else:
            self.seconds = math.inf
        self.reach: dict[str, float] = {}  # the passes at which a solver first ran out of time
        limit = f" or {self.seconds:.2g} s" if self.seconds < math.inf else ""
        self.notes = [
            f"Each run may take {self.passes:,} passes{limit}. The table is for seed {seed}."
        ]
        if any(self._ends_itself(solver) for solver, _ in heats):
            self.notes.append("auto may go on past these limits.")

    def _ends_itself(self, solver: Solver) -> bool:
        return not self.is_given and solver.steps is getattr(SOLVERS.get("auto"), "steps", None)

    def spend(self, race: Race, seconds_to_optimum: float, bar: Progress) -> list[Curve]:
        curves = []
        for solver, choices in self.heats:
            for settings in choices:
                bar.note = solver.name
                if self._ends_itself(solver):
                    limits = math.inf, max(self.seconds, 2 * seconds_to_optimum)
                elif solver.name in self.reach:  # so that the clock favours no value of a sweep
                    limits = self.reach[solver.name], 2 * self.seconds
                else:
                    limits = self.passes, self.seconds
                curves.append(race.curve(solver, settings, self.seeds, *limits))
                if (run := curves[-1].runs[0]).status == "out of time":
                    self.reach.setdefault(solver.name, run.spent)
                bar.done += 1
        if self.is_sweep and self.reach and LEVEL not in self.notes:
            self.notes.append(LEVEL)
        return curves if self.is_sweep else self._rerun_rival(race, curves)

    def _rerun_rival(self, race: Race, curves: list[Curve]) -> list[Curve]:
        """Otherwise auto could win only because the others were stopped."""
        taken = max(
            (c.runs[0].seconds[-1] for c in curves if self._ends_itself(c.solver)), default=0
        )
        late = [c for c in curves if c.method in self.reach and not self._ends_itself(c.solver)]
        if not late or taken <= 1.5 * self.seconds:
            return curves
        rival = min(late, key=lambda curve: curve.f)
        self.notes[-1] += f" The best of those cut short, {rival.method}, was given as long."
        again = race.curve(rival.solver, dict(rival.settings), self.seeds[:1], self.passes, taken)
        return [again if curve is rival else curve for curve in curves]


def _total_seconds(problem: Problem) -> float:
    entries = problem.data.size * (10 if problem.data.is_sparse else 1)  # sparse ones cost more
    work = entries * math.prod(problem.shape[1:]) + 20 * math.prod(problem.shape)
    return SECONDS * min(max(work / 1e7, 1), 10)
