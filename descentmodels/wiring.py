"""Fits a model as the notes do: its `minimise` hands its `funObj` to findMin or proximal gradient.

That is the only way for a subclass with an objective of its own, and the default where the
solver "auto" is not shipped. The notes have no bias, so this file keeps it from their penalties.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from descentcore.arrays import Array, Matrix
from descentcore.certificate import explain, solve
from descentcore.checks import call_funObj
from descentcore.driver import Outcome, Result, Step, Trace
from descentcore.problem import Problem
from findMin import findMin

BUDGET = 20_000  # calls of funObj, as for the solvers findMin and proxGrad
STRICTER = 0.01  # an L1 gap shrinks only as fast as the error in w, so aim below the model's tol
BIAS_EVALS, BIAS_TOL = 100, 1e-12  # an error in the bias is noise in the weights' gradient
SAME = 1e-6  # two results that differ by less than this share differ by rounding

_standard: set[Callable[..., Any]] = set()


def declare_standard(*methods: Callable[..., Any]) -> None:
    """These compute what their model's `problem` describes, so any solver may stand in for them."""
    _standard.update(methods)


def has_own_objective(model: Any) -> bool:
    methods = (getattr(model, name, None) for name in ("funObj", "loss"))
    return any(getattr(m, "__func__", m) not in _standard for m in methods if callable(m))


class Wiring:
    def __init__(self, model: Any, problem: Problem) -> None:
        self.model, self.problem = model, problem
        self.is_standard = not has_own_objective(model)
        self.X = problem.X if self.is_standard or not self._takes_bias() else problem.data.X
        self.bias, self.passes = problem.best_constant()[problem.data.d :], 0

    def _takes_bias(self) -> bool:
        """Whether funObj reads an extra row of w as the bias, or needs a column of ones for it.

        Raising no error proves too little: w.reshape(d, -1) may turn that row into a class.
        """
        bare, with_ones = self._at_zero(self.problem.data.X), self._at_zero(self.problem.X)
        if bare is None or with_ones is None:
            return bare is not None
        return bool(np.abs(bare - with_ones).max() <= SAME * np.abs(bare).max())

    def _at_zero(self, X: Matrix) -> Array | None:
        """f and g in one vector, if funObj can work with this X."""
        y, w = self.problem.y, self.problem.zeros()
        try:
            with np.errstate(all="ignore"):
                f, g = call_funObj(lambda w: self.model.funObj(w, X, y), w)
        except (ValueError, IndexError):  # any other fault will come up again
            return None
        return np.append(f, g) if np.isfinite(f) else None

    def smooth(self, w: Array) -> tuple[float, Array]:
        """The model's funObj, for w with its bias."""
        problem = self.problem
        f, g = call_funObj(lambda w: self.model.funObj(w, self.X, problem.y), w)
        if self.is_standard and problem.is_smooth and problem.data.bias:
            f -= problem.lammy / 2 * float(np.sum(w[-1] ** 2))  # it was penalised as a weight
            g[-1] -= problem.lammy * w[-1]
        return f, g

    def at_best_bias(self, weights: Array) -> tuple[float, Array]:
        """`smooth` of the weights alone, since proximal gradient would shrink a bias too."""

        def of_bias(bias: Array) -> tuple[float, Array]:
            f, g = self.smooth(np.concatenate([weights, bias]))
            return f, g[len(weights) :]

        if self.problem.data.bias and np.isfinite(of_bias(self.bias)[0]):
            self.bias = findMin(of_bias, self.bias, BIAS_EVALS, tol=BIAS_TOL).w
        f, g = self.smooth(np.concatenate([weights, self.bias]))
        return f, g[: len(weights)]

    def lammy_max(self) -> float:
        g = self.at_best_bias(self.problem.zeros()[: self.problem.data.d])[1]
        return self.problem.weight_penalty.lammy_max(g)

    def solve(self, w: Array, tol: float, budget: int) -> tuple[Result, str]:
        """The result and, unless it converged, why not."""
        problem = self.problem
        apart = problem.data.bias and not problem.is_smooth

        def funObj(w: Array) -> tuple[float, Array]:
            self.passes += 1
            return self.at_best_bias(w) if apart else self.smooth(w)

        start = w[:-1] if apart else w
        found = self.model.minimise(funObj, start.copy(), budget, STRICTER * tol)
        if not isinstance(found, Result):  # a student's own loop returns a plain pair
            outcome: Outcome = "converged" if self.passes < budget else "budget"
            found = Result(found[0], found[1], None, outcome, self.passes, Trace())
        w = np.reshape(found.w, start.shape)
        if apart:
            self.at_best_bias(w)
            w = np.concatenate([w, self.bias])
        if not self.is_standard:
            return replace(found, w=w), "" if found.converged else _unsettled(found)
        certified = solve(problem, iter([Step(w, None, min(self.passes, budget))]), tol, budget)
        why = "" if certified.converged else explain(certified)
        if certified.outcome == "stalled":
            why += " If you wrote its funObj or its solver, look there first."
        return replace(certified, trace=found.trace), why


def _unsettled(result: Result) -> str:
    why = "the budget ran out (see maxPasses)"
    if result.outcome != "budget":
        why = "no step lowered the objective; utils.check_gradient can test its gradient"
    return f"did not converge after {result.passes:,.0f} passes: {why}."
