"""Draws a set of cases from a seed, smallest first, and records what the solution does on them."""

import json
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import numpy as np

import proxGrad
from descentcore.arrays import Array
from descentlab.grading import mistakes
from descentlab.grading.checks import CHECKS, Check
from descentlab.grading.probes import SLOWDOWN, Named, observe
from descentlab.grading.verdict import agree

SPREADS = 8  # a share of draws may miss its probability by this many deviations over seeds
MAX_SLOWDOWN = 12  # a cached update measures about 1, and one that reads all of X over 100


def draw(seed: int, checks: Any = CHECKS) -> Named:
    """The cases of each check. They do not depend on which other checks are drawn."""
    cases = {}
    for check in checks:
        source = Source(np.random.default_rng([seed, CHECKS.index(check)]))
        with np.errstate(all="ignore"):
            cases[check.number] = [_record(check, inputs) for inputs in source.inputs(check)]
    return {"seed": seed, "cases": cases}


def _plain(value: Any) -> Any:
    return json.loads(json.dumps(value, default=lambda array: array.tolist()))


def _record(check: Check, inputs: Named) -> Named:
    if "updates" in inputs:
        wrong = [{"id": "recomputes-Xw", "outputs": {}}]
        limits = {"right": [{SLOWDOWN: 1.0}], "tolerance": {SLOWDOWN: MAX_SLOWDOWN - 1}}
        return _plain({"inputs": inputs, **limits, "mistakes": wrong})
    module = import_module(check.file.removesuffix(".py"))
    directions = inputs.pop("directions", None)
    right = observe(check, module, _plain(inputs))
    case: Named = {"inputs": inputs, "right": [right], "mistakes": []}
    if check.file == "proxGrad.py" and check.function != "softThreshold":
        knots = np.concatenate([-(4.0 ** np.arange(27, -1, -1)), 4.0 ** np.arange(28)])
        case["stand_in"] = {"inputs": knots, "outputs": proxGrad.softThreshold(knots, 1.0)}
    if check.probe == "solver":
        return _plain(_solver_case(case, directions))
    if check.probe == "draws":
        (name,) = right
        seeded = {**inputs, "size": inputs["_count"], "rng": "a Generator"}
        runs = [observe(check, module, {**seeded, "_seed": seed})[name] for seed in range(60)]
        right[name] = np.append(inputs["p"], 0)
        case["tolerance"] = {name: SPREADS * np.std(runs, axis=0)}
    for mistake, found in getattr(mistakes, check.function.split(".")[-1])(**inputs):
        outputs = found if isinstance(found, dict) else {next(iter(right)): found}
        if any(agree(known, outputs, case) for known in case["right"]):
            continue  # this case cannot tell it from a right answer
        if mistake == mistakes.RIGHT:
            case["right"].append(outputs)
        else:
            case["mistakes"].append({"id": mistake, "outputs": outputs})
    return _plain(case)


def _solver_case(case: Named, directions: Array) -> Named:
    """Any line search is allowed, so only the optimum is expected, to a few digits."""
    inputs, (right,) = case["inputs"], case["right"]
    w, lammy, optimum = inputs["w"], inputs["lammy"], np.array(right["w"])
    case["right"] = [{"w": optimum, "F": right["F"]}]
    case["tolerance"] = {"w": np.where(optimum == 0, 1e-6, 0.02), "F": 0.05}
    if "groups" in inputs:
        case["stand_in"]["directions"] = directions
    if np.abs(w).min() > 10:
        case["tolerance"] = {"w": 0.1, "F": 1.0}  # F is large, so a relative test stops sooner
        u = (np.sign(directions @ w.ravel()) @ directions).reshape(w.shape)
        g = (inputs["H"] @ (w - inputs["b"]).ravel()).reshape(w.shape)
        rays = {name: np.reshape(ray, (2, -1)) for name, ray in mistakes.rays(w, g, lammy, u)}
        case["ray"] = rays.pop(mistakes.RIGHT)
        case["mistakes"] += [{"id": name, "ray": ray} for name, ray in rays.items()]
        case["mistakes"] += [{"id": name, "charge": v} for name, v in mistakes.charges(w, lammy, u)]
    return case


class Source:
    """Inputs for each check, by a method named after its function. Numbers have few digits."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def inputs(self, check: Check) -> Iterator[Named]:
        if check.function == "steepestDirection":
            norm = {"3.1": 2, "3.2": 1, "3.3": np.inf}[check.question]
            return ({"g": g, "norm": norm} for g in self.gradients())
        return getattr(self, check.function.split(".")[-1])()

    def between(self, low: float, high: float, *shape: int) -> Any:
        return np.round(self.rng.uniform(low, high, shape or None), 2)

    def signed(self, *shape: int) -> Array:
        """Entries of different sizes, away from zero, with signs that alternate."""
        count = int(np.prod(shape))
        sizes = self.rng.choice(np.arange(40, 200), count, replace=False) / 100
        return (sizes * (-1) ** np.arange(count)).reshape(shape)

    def examples(self, n: int, d: int) -> Named:
        X = self.rng.permutation(self.signed(n * d)).reshape(n, d)
        y = self.rng.permutation((-1.0) ** np.arange(n))
        return {"X": X, "y": y, "w": self.signed(d), "lammy": np.full(d, self.between(1.3, 1.9))}

    def coordinate_lipschitz(self) -> Iterator[Named]:
        yield {"X": self.signed(3, 2), "lammy": self.between(1.3, 3)}
        for n, d in (2, 4), (4, 4):
            yield {"X": self.signed(n, d), "lammy": np.full(d, self.between(1.3, 3))}

    def coordinate_pass(self) -> Iterator[Named]:
        for n, d, order in (2, 2, [1]), (3, 2, [1, 0]), (5, 4, [2, 0, 0, 3, 1, 2, 3]):
            case = self.examples(n, d)
            steps = 1 / ((case["X"] ** 2).sum(axis=0) / 4 + case["lammy"])
            yield {**case, "Xw": case["X"] @ case["w"], "order": order, "steps": steps}
        yield {"n": 400, "d": [8, 8000], "updates": 80}

    def sampleDiscrete(self) -> Iterator[Named]:
        seed = int(self.rng.integers(1000))
        for rest, size, rng in ([0.1], 4000, "a Generator"), ([0.2, 0, 0.1], None, None):
            first = self.between(0.02, 0.08)
            p = self.rng.permutation([first, *rest, round(1 - first - sum(rest), 2)])
            yield {"p": p, "size": size, "rng": rng, "_count": 4000, "_seed": seed}
        p = np.array([0, 0.45, 0.02, 0.13, 0.4, 0])
        yield {"p": p, "size": 9000, "rng": seed, "_count": 9000}

    def lipschitz_rule(self) -> Iterator[Named]:
        return ({"L": 4 * np.abs(self.signed(d))} for d in (2, 5))

    uniform_rule = lipschitz_rule

    def gradients(self) -> Iterator[Array]:
        small, medium, large = np.sort(np.abs(self.signed(3))) + 1
        yield np.array([small, -large])
        yield np.array([-small, 0, large, medium])
        yield np.array([small, large, -large, 0, medium])
        for d in 5, 6, 7, 8:
            yield self.rng.permutation(np.append(self.signed(d), -2 - small))

    def greedy_choice(self) -> Iterator[Named]:
        return ({"g": g} for g in self.gradients())

    def funObj(self) -> Iterator[Named]:
        for n, d, k in (2, 2, 2), (5, 4, 3):
            X, y = self.signed(n, d), self.rng.permutation(np.arange(n) % k)
            W = self.signed(d, k) * np.where(np.eye(d, k), 2, -1) * (-1) ** np.tri(d, k, -1)
            yield {"w": W, "X": X, "y": y, "lammy": self.between(2.3, 5)}

    def softThreshold(self) -> Iterator[Named]:
        yield {"w": self.signed(2), "threshold": self.between(0.1, 0.3)}
        yield {"w": np.append(self.signed(2), [0.05, 0, -0.07]), "threshold": 0.25}
        yield {"w": self.signed(3, 4), "threshold": self.between(0.9, 1.4)}

    def groupSoftThreshold(self) -> Iterator[Named]:
        rows = np.indices((3, 2))[0]
        scattered = np.array([[7, 2, 7], [4, 7, 2]])
        for w, groups in (
            (self.signed(1, 2), rows[:1]),
            ((self.signed(3, 2) * [[1], [0.01], [2]]).round(4), rows),
            (self.signed(3, 2) * [[1], [0], [1]] + 0.0, rows),
            (self.signed(2, 3), scattered),
        ):
            yield {"w": w, "threshold": self.between(0.1, 0.35), "groups": groups}

    def groups(self) -> Iterator[Named]:
        yield {"d": 3, "k": 2}
        yield {"d": int(self.rng.integers(4, 7)), "k": int(self.rng.integers(7, 10))}

    def proxGradL1(self) -> Iterator[Named]:
        for shape, far in ((3,), True), ((3,), False), ((3, 2), False):
            case = self.quadratic(np.arange(np.prod(shape)).reshape(shape), far)
            del case["groups"]
            yield case

    def proxGradGL1(self) -> Iterator[Named]:
        yield self.quadratic(np.indices((3, 2))[0], far=True)
        yield self.quadratic(np.indices((3, 2))[0], far=False)
        yield self.quadratic(self.rng.permutation([0, 0, 0, 1, 2, 2, 3]), far=False)

    def quadratic(self, groups: Array, far: bool) -> Named:
        """A problem whose iterates keep each group on one line, where the stand-in can follow.

        If `far`, it starts so far from zero that the penalty is linear, and the trial points
        show the threshold. Otherwise it starts at zero, and one group is zero at the optimum.
        """
        count, flat = groups.max() + 1, groups.ravel()
        directions = np.zeros((count, flat.size))
        units: dict[int, list[float]] = {1: [1], 2: [0.6, 0.8], 3: [0.48, 0.6, 0.64]}
        for label, row in enumerate(directions):
            row[flat == label] = self.rng.permutation(units[np.sum(flat == label)])
        sizes = self.signed(count)
        sizes += np.sign(sizes) * (100 * 2 ** np.arange(count) if far else 1)
        if not far:
            sizes[self.rng.integers(count)] = 0.05
        # Curvature far from 1 tells α·λ from λ. The coupling rules out an answer in one step.
        curvatures = self.rng.choice(np.arange(13.0, 30), count, replace=False)
        coupling = 0.5 * (1 - np.eye(count))
        H = np.diag(curvatures[flat]) + directions.T @ coupling @ directions
        offsets = np.abs(self.signed(count)) + 2 * np.arange(count)
        start, b = (np.stack([far * (sizes + offsets), sizes]) @ directions + 0.0).round(8)
        return {
            "funObj": "½ (w - b)ᵀ H (w - b) and its gradient, with args = (H, b)",
            "w": start.reshape(groups.shape),
            "lammy": self.between(7, 11),
            "groups": groups,
            "maxEvals": 1000,
            "H": H,
            "b": b.reshape(groups.shape),
            "directions": directions,
        }

    def sgd_pass(self) -> Iterator[Named]:
        for n, d, order in (2, 2, [1]), (3, 2, [2, 0]), (5, 3, [4, 1, 1, 0, 3, 4, 2]):
            steps = np.abs(self.signed(len(order))) / 4
            yield {**self.examples(n, d), "order": order, "steps": steps}

    def update_average(self) -> Iterator[Named]:
        for d, t in (2, 3), (3, 1), (4, int(self.rng.integers(5, 50))):
            yield {"average": self.signed(d) * (t > 1), "w": 3 * self.signed(d)[::-1], "t": t}

    def passes(self) -> Iterator[Named]:
        """`orders` holds the order of each pass."""
        long = [[4, 1, 1, 0, 4], [2, 4, 3, 1, 0], [0, 0, 2, 3, 1]]
        for n, d, orders in (3, 2, [[2, 0]]), (3, 2, [[0, 1, 2], [1, 1, 0]]), (5, 3, long):
            yield {**self.examples(n, d), "orders": orders, "alpha": self.between(0.2, 0.45)}

    def adagrad_pass(self) -> Iterator[Named]:
        return ({**case, "delta": self.between(0.2, 0.6)} for case in self.passes())

    sag_pass = passes

    def sag_step_size(self) -> Iterator[Named]:
        for n, d in (2, 1), (5, 3), (2, 6):
            yield {"X": self.signed(n, d), "lammy": self.between(1.3, 3)}
