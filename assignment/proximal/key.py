"""Section 2.2's cases and named mistakes. Students never get this file."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
from typing import Any

import numpy as np
from numpy.linalg import norm
from numpy.random import Generator

from descentcore.arrays import Array
from descentcore.penalties import GroupNorm
from descentlab.grading.keys import Case, Key, Mistake, between, ladder, signed
from descentlab.grading.values import Named
from proxGrad import proxGradGL1, softThreshold

from ..coordinate.key import REPEATS, with_repeats
from . import probes
from .questions import GROUP_SOLVER, GROUP_THRESHOLD, GROUPS, L1_SOLVER, L2_OBJECTIVE, THRESHOLD

KNOTS = np.concatenate([-(8.0 ** np.arange(17, -1, -1)), 8.0 ** np.arange(18)])
TABLE = np.array([KNOTS, softThreshold(KNOTS, 1.0)])  # for the stand-ins
UNITS: dict[int, list[float]] = {1: [1], 2: [0.6, 0.8], 3: [0.48, 0.6, 0.64]}
NEAR, NEAR_F = 0.02, 0.05  # how far from its right value a weight may end, and F
SURELY_ZERO = 0.8  # a group whose gradient is under this share of λ is zero well before the end
# A problem's largest curvature L. A step is stable up to α = 2/L. Halving from 1, 0.1 or 0.01 meets
# an α just over that, which a faulty search accepts. No usual search meets one just under it, where
# even Armijo's crawls.
GENTLE, STEEP, STEEPEST, VARIED = 32.5, 2079, 16630, (20.3, 32.5, 1624)
LAMMY = 9.0
FIXED = 10  # draws the problems that never change; chosen with benchmarks/mutation.py
CONDITION = 4  # the largest curvature over the smallest
# A faulty search or stopping test may go wrong on one problem in thirty, so there must be many.
ASSORTED = 150
RANGES = {"L": (10, 10_000), "condition": (2, 20), "size of w": (0.1, 100), "λ/L": (0.001, 2)}
# The signs of a start, or of an optimum, are all drawn from one of these lists.
SIGNS = [1], [-1], [1, -1], [1, -1, 0], [1, 0, 0], [-1, 0, 0]
BUDGETS = range(30, 42)  # in a row, so that some end on a rejected step and some on an accepted one
PATIENCE = 100  # calls, after which a solver that is still improving need not go on

ENTRYWISE = partial(
    Mistake, "elementwise-threshold", "each entry is taken alone; a group must shrink as one."
)
COLUMNS = partial(
    Mistake, "groups-are-columns", "your groups are columns of W; a feature is a row."
)
NOT_IN_OBJECTIVE = partial(
    Mistake,
    "penalty-not-in-objective",
    "the penalty is missing from the objective that you return.",
)


def objective_cases(rng: Generator) -> Iterator[Case]:
    def data(n: int, d: int, k: int) -> Named:
        W = signed(rng, d, k) * np.where(np.eye(d, k), 2, -1) * (-1) ** np.tri(d, k, -1)
        return {"w": W, "X": signed(rng, n, d), "y": rng.permutation(np.arange(n) % k)}

    yield from ladder(
        data(4, 3, 2) | {"lammy": 0.0},
        ("λ is not zero", {"lammy": between(rng, 2.3, 5)}),
        ("", data(5, 2, 3) | {"lammy": between(rng, 0.3, 0.8)}),
        ("", data(3, 3, 3)),
        ("", {"w": np.array([[1.5, 1.5, 0], [0, 0, 0], [-1.5, 0.5, 0.5]])}),
        ("W is all zeros", {"w": np.zeros((3, 3))}),
        ("X has one column", data(3, 1, 2)),
        (REPEATS, data(4, 3, 2) | {"X": with_repeats(signed(rng, 4, 3))}),
    )


def penalised(size: Callable[[Array], Any], pull: float = 1) -> Callable[..., Any]:
    """funObj with λ size(W) added to f, and pull λ W to g."""

    def funObj(self: Any, w: Array, X: Array, y: Array) -> tuple[float, Array]:
        f, g = self.loss(w, X, y)
        return f + self.lammy * size(w), g + pull * self.lammy * w

    return funObj


NO_HALF = partial(Mistake, "half-missing", "your penalty is λ‖W‖²; it must be (λ/2)‖W‖².")
OBJECTIVE_MISTAKES = [
    Mistake(
        "spectral-norm",
        "for a matrix, norm(W, 2) is the largest singular value; sum the squares.",
        penalised(lambda W: norm(W, 2) ** 2 / 2),
    ),
    *(NO_HALF(penalised(lambda W: norm(W) ** 2, pull)) for pull in (1, 2)),
    *(NOT_IN_OBJECTIVE(penalised(lambda W: 0, pull)) for pull in (1, 0)),
]


def threshold_cases(rng: Generator) -> Iterator[Case]:
    t, w = between(rng, 0.2, 0.3), np.abs(signed(rng, 3)) + 0.25
    yield from ladder(
        {"w": w.round(2), "threshold": t},
        ("an entry is negative", {"w": (w := (w * [1, -1, 1]).round(2))}),
        ("an entry is smaller than the threshold", {"w": (w := np.append(w, [0.05, -0.17]))}),
        ("the first entry is smaller than the threshold", {"w": w[::-1]}),
        ("an entry is under twice the threshold", {"w": np.append(w, [0.35, -0.32])}),
        ("an entry is zero", {"w": np.append(w, 0)}),
        ("an entry's size equals the threshold", {"w": np.append(w, [t, -t, 0])}),
        ("the threshold is zero", {"threshold": 0.0}),
        ("w is a matrix", {"w": signed(rng, 3, 4), "threshold": between(rng, 1.1, 1.4)}),
        ("w is a square matrix", {"w": (5 * signed(rng, 2, 2)).round(2)}),
        ("w has one entry", {"w": (5 * signed(rng, 1)).round(2)}),
    )


def group_cases(rng: Generator) -> Iterator[Case]:
    w, rows = signed(rng, 3, 2), np.indices((3, 2))[0]
    small = (w * [[1], [0.05], [1]]).round(4)
    first = {"w": w, "threshold": between(rng, 0.2, 0.35), "groups": rows, "_table": TABLE}
    yield from ladder(
        first,
        ("a group's norm is under the threshold", {"w": small}),
        ("a group is all zeros", {"w": w * [[1], [0], [1]] + 0.0}),
        ("the labels have gaps and come in any order", {"groups": np.array([70, 2, 4])[rows]}),
        ("the groups are not the rows of w", {"w": w, "groups": [[7, 2], [7, 4], [2, 7]]}),
        ("w is a vector", {"w": w.ravel(), "groups": [7, 2, 7, 4, 2, 7]}),
        ("a group holds a zero", {"w": w.ravel() * [0, 1, 1, 1, 1, 1] + 0.0}),
        ("a group's entries cancel", {"w": [1.5, 0.8, -0.5, 0.6, -0.8, -1.0]}),
        ("only a group's norm is over the threshold", {"threshold": 1.0}),
        (
            "a group's norm equals the threshold",
            {"w": [1.5, 3.0, -0.5, 9, -4, -6], "threshold": 5.0},
        ),
        ("the threshold is zero", {"w": w.ravel(), "threshold": 0.0}),
        ("the threshold is zero, and so is a group", {"w": w.ravel() * [1, 0, 1, 1, 0, 1] + 0.0}),
        ("w has one entry", {"w": signed(rng, 1), "threshold": 0.3, "groups": [4]}),
    )


def label_cases(rng: Generator) -> Iterator[Named]:
    sizes = (3, 2), (int(rng.integers(4, 6)), int(rng.integers(6, 9))), (3, 3), (1, 2), (12, 2)
    return ({"d": d, "k": k} for d, k in sizes)


class Problems:
    """Problems whose iterates keep each group on one line, where the stand-in can follow."""

    def __init__(self, rng: Generator, grouped: bool) -> None:
        self.rng, self.grouped = rng, grouped

    def inputs(self, funObj: Any, w: Array, groups: Array, lines: Array, **rest: Any) -> Named:
        first = {"funObj": funObj, "w": w, "lammy": rest.pop("lammy", LAMMY)}
        own = {"groups": groups, "_lines": lines} if self.grouped else {}
        return {**first, **own, "maxEvals": rest.pop("maxEvals", 1000), **rest, "_table": TABLE}

    def quadratic(
        self, groups: Any, curvatures: Array, start: Array, centre: Array, **rest: Any
    ) -> Named:
        """`curvatures`, `start` and `centre` have a number for each group, along its line.

        `curvatures` may also be a matrix, with a row and a column for each group.
        """
        groups = np.array(groups)
        index = np.unique(groups, return_inverse=True)[1].ravel()
        lines = np.zeros((len(centre), groups.size))
        for label, line in enumerate(lines):
            line[index == label] = self.rng.permutation(UNITS[np.sum(index == label)])
        apart = 1 - np.eye(len(centre))
        if curvatures.ndim == 1:  # a weak coupling rules out an answer in one step
            curvatures = np.diag(curvatures) + curvatures.min() / 25 * apart
        within = np.diag(curvatures.diagonal()[index])
        across = lines.T @ (curvatures * apart) @ lines
        H = (within + across).round(10)
        w, b = ((along @ lines).round(8).reshape(groups.shape) + 0.0 for along in (start, centre))
        return self.inputs(probes.quadratic, w, groups, lines, **rest, H=H, b=b)

    def easy(
        self, groups: Any, L: float, start: Any = 0, optimum: Any = None, lammy: float = LAMMY
    ) -> Named:
        """At the optimum, the last group is zero."""
        count = len(np.unique(groups))
        curvatures = np.geomspace(L, L / CONDITION, count).round(2)
        optimum = 1.5 * signed(self.rng, count) if optimum is None else optimum
        centre = optimum + np.sign(optimum) * lammy / curvatures
        centre[-1] = 0.3 * lammy / curvatures[-1]
        start = start * np.ones(count)
        return self.quadratic(groups, curvatures, start, centre.round(3), lammy=lammy)

    def far(self, groups: Array, curvatures: Array, away: float, maxEvals: int) -> Named:
        """It starts `away` from the optimum, and much further from zero."""
        count = len(curvatures)
        centre = (signed(self.rng, count) * away * 2000).round()
        start = centre + (away * signed(self.rng, count) * (1 + np.arange(count) % 3)).round(2)
        return self.quadratic(groups, curvatures, start, centre, maxEvals=maxEvals)

    def assorted(self, groups: Any) -> Named:
        """Its scales, and the signs and zeros of its start and optimum, are drawn independently."""
        rng, count = self.rng, len(np.unique(groups))

        def point(size: float) -> Array:
            signs = rng.choice(SIGNS[rng.integers(len(SIGNS))], count)
            return size * signs * between(rng, 0.2, 1, count)

        L, condition, size, pull = (np.exp(rng.uniform(*np.log(ends))) for ends in RANGES.values())
        axes = np.linalg.qr(rng.standard_normal((count, count)))[0]
        eigenvalues = np.geomspace(L, L / condition, count)
        curvatures = (axes * eigenvalues @ axes.T).round(2)
        optimum, lammy = point(size), round(pull * L, 2)
        signs = np.where(optimum, np.sign(optimum), between(rng, -1, 1, count))
        centre = optimum + np.linalg.solve(curvatures, lammy * signs)  # so that ∇f = -λ signs there
        start = point(rng.choice([0, 1, 1, size, 5 * size]))
        return self.quadratic(groups, curvatures, start.round(2), centre.round(3), lammy=lammy)

    def planted(self, d: int = 8) -> Named:
        """With two classes, each row of W stays on the line through (1, -1).

        L1 needs an odd number, or adding a constant to a row of the optimum can give another.
        """
        k = 2 if self.grouped else 3
        lines = np.kron(np.eye(d), [1, -1]) / np.sqrt(2)
        data = {"d": d, "k": k, "seed": int(self.rng.integers(1000))}
        return self.inputs(probes.planted, np.zeros((d, k)), np.indices((d, k))[0], lines, **data)


def optimum_of(inputs: Named) -> tuple[Named, Named]:
    """w and F, and how far from each a solver may end."""
    run = probes.Run(**inputs)
    w, F = proxGradGL1(run.funObj, run.start, run.lammy, run.groups, 10_000, *run.args)
    pull = GroupNorm(1, run.groups)
    is_zero = pull.norms(run.funObj(w, *run.args)[1])[pull.groups] < SURELY_ZERO * run.lammy
    tolerance = {"w": np.where(is_zero, 0, NEAR), "F": max(NEAR_F, 1e-3 * F)}
    return {"w": w.round(6) + 0.0, "F": F}, tolerance


def solved(inputs: Named, when: str = "", probe: Any = None) -> Case:
    """Any line search is allowed, so only the optimum is expected, to a few digits."""
    return Case(inputs, when, *optimum_of(inputs), probe=probe)


def approached(inputs: Named) -> Case:
    """On any curvature some sound search crawls. So it fails only if it stops or stalls far off."""
    best, tolerance = optimum_of(inputs)
    right = [best, {"w": best["w"]}, {"F": best["F"]}, {probes.IMPROVING: True}]
    patient = inputs | {"_patience": PATIENCE}
    return Case(patient, "", right, tolerance | {"w": NEAR}, probe=probes.until_optimal)


def cut_short(inputs: Named) -> Case:
    right, tolerance = {probes.CONSISTENCY: 0.0}, {probes.CONSISTENCY: NEAR_F}
    when = "maxEvals is too few to reach the optimum"
    return Case(inputs, when, right, tolerance, probe=probes.cut_short)


def solver_cases(rng: Generator, grouped: bool) -> Iterator[Case]:
    """Whether a search arrives in time turns on the problem, so most are the same on every seed."""
    drawn, rng = Problems(rng, grouped), np.random.default_rng(FIXED)
    problems = Problems(rng, grouped)

    def matrix(rows: int) -> Array:
        return np.indices((rows, 2))[0] if grouped else np.arange(2 * rows).reshape(rows, 2)

    vector = [0, 0, 1, 2, 2] if grouped else [0, 1, 2]
    yield solved(drawn.easy(vector, GENTLE))
    yield solved(problems.easy(vector, GENTLE, signed(rng, 3)[::-1]), "w does not start at zero")
    yield solved(problems.easy(vector[::-1], GENTLE), "the first weight stays at zero")
    yield solved(problems.easy(matrix(3), GENTLE), "w is a matrix")
    if grouped:
        scattered = problems.easy([[7, 2, 7], [4, 7, 2]], GENTLE)
        yield solved(scattered, "the labels have gaps, and the groups are not the rows of w")
    for sign, when in (1, "every weight must come down"), (-1, "every weight must go up"):
        yield solved(problems.easy(vector, GENTLE, sign * between(rng, 4, 9, 3)), when)
    for source, most in (drawn, STEEP), (problems, STEEPEST):
        steep = f"f is {most / GENTLE:.0f} times as steep, so that α must be smaller"
        yield solved(source.easy(vector, most, lammy=most / 4), steep, probes.until_optimal)
    yield solved(drawn.easy(vector, GENTLE, optimum=np.zeros(3)), "w starts at the optimum")
    groups = matrix(4 if grouped else 3)
    for L in VARIED:
        start = signed(rng, groups.max() + 1)
        # A large optimum shows up a search or a stopping test whose error grows with w or F.
        for scale, lammy in (3, L / 4), (-3, L):
            inputs = problems.easy(groups, L, start, scale * start, lammy)
            yield solved(inputs, probe=probes.until_optimal)
    huge = drawn.easy(groups, GENTLE, start, -30 * start, GENTLE / 100)
    yield solved(huge, probe=probes.until_optimal)
    yield solved(problems.planted(), "f is the softmax loss, on data like the question's")

    groups = matrix(5)
    count = groups.max() + 1
    curvatures, shuffled = np.geomspace(0.01, 300, count).round(2), rng.permuted(groups)
    slow = problems.far(groups, curvatures, 100, BUDGETS[0])
    yield cut_short(slow)
    yield cut_short(problems.far(shuffled, curvatures, 100, maxEvals=75))
    if grouped:  # in pairs, counting a group once for each entry would look like counting it twice
        groups = np.indices((count, 3))[0]
    measured = problems.far(groups, np.linspace(13, 30, count).round(), away=1, maxEvals=40)
    yield Case(measured, right={}, keeps=1, probe=probes.first_steps)
    yield from (cut_short(slow | {"maxEvals": maxEvals}) for maxEvals in BUDGETS[1:])
    for layout in islice(cycle([vector, matrix(2), matrix(3)]), ASSORTED):
        yield approached(problems.assorted(layout))


TWICE = partial(
    Mistake,
    "penalty-twice",
    "the penalty is counted twice; it enters the step through the threshold alone, and F once.",
)
SOLVER_MISTAKES = [
    Mistake(
        "sign-lost",
        "negative entries lose their sign; shrink the size and keep the sign.",
        signs={"signs are lost": True},
    ),
    Mistake(
        "threshold-no-alpha",
        "your threshold is λ, whatever α you try; it must be α·λ.",
        signs={"threshold over λ": 1},
    ),
    Mistake(
        "threshold-no-lambda", "your threshold is α; it must be α·λ.", signs={"threshold over α": 1}
    ),
    TWICE(signs={"threshold over α·λ": 2}),
    TWICE(signs={"F's penalty over that of own": 2}),
    NOT_IN_OBJECTIVE(signs={"F's penalty over that of own": 0}),
]
GROUP_SOLVER_MISTAKES = [
    *SOLVER_MISTAKES,
    ENTRYWISE(signs={"shrinks entries": True}),
    COLUMNS(signs={"shrinks columns": True}),
    COLUMNS(signs={"F's penalty over that of columns": 1}),
    Mistake(
        "l1-objective",
        "you report f + λ‖w‖₁; the group penalty is λ Σ_g ‖w_g‖.",
        signs={"F's penalty over that of entries": 1},
    ),
]
KEYS = {
    L2_OBJECTIVE: Key(
        objective_cases,
        OBJECTIVE_MISTAKES,
        probe=probes.objective,
        call="print(softmaxClassifierL2(lammy=lammy, bias=False).funObj(w, X, y))",
    ),
    THRESHOLD: Key(threshold_cases),
    L1_SOLVER: Key(partial(solver_cases, grouped=False), SOLVER_MISTAKES, probe=probes.solver),
    GROUP_THRESHOLD: Key(group_cases, probe=probes.group_threshold),
    GROUP_SOLVER: Key(
        partial(solver_cases, grouped=True), GROUP_SOLVER_MISTAKES, probe=probes.solver
    ),
    GROUPS: Key(
        label_cases,
        [
            COLUMNS(lambda self, d, k: np.indices((d, k))[1]),
            ENTRYWISE(lambda self, d, k: np.arange(d * k).reshape(d, k)),
        ],
        probe=probes.labels,
        call="print(softmaxClassifierGL1().groups(d, k))",
    ),
}
