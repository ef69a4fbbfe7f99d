from collections.abc import Iterator

import numpy as np
import projectedGradient

from coordinateDescent import full_lipschitz
from descentcore.problem import Problem
from descentlab.course.answer import Answer, draw_gaps, versus
from descentlab.course.lab import Lab, Unsuited
from descentlab.course.model import Hole, Question, Section
from linearModels import SOLVERS, Solver

LOSS = r"f(w) = \sum_i\, \log(1 + e^{-y_i w^T x_i})"
SECTION = Section("4", "Constraints", "Logistic regression", LOSS, "letter", lammy=1000, passes=40)
PROJECT = Hole("projectedGradient.py", "project", points=1)


def within_a_ball(lab: Lab) -> Answer:
    problem = lab.logistic()
    if not (best := lab.solution(problem)):
        raise Unsuited("needs a problem with an optimum.")
    radius, alpha = np.linalg.norm(best.w), 1 / full_lipschitz(problem.X, 0)

    def steps(problem: Problem, w: np.ndarray, rng: object) -> Iterator[np.ndarray]:
        while True:
            w = projectedGradient.project(w - alpha * problem.loss_and_gradient(w)[1], radius)
            yield w

    solver = Solver(steps, 0).called("projected", "projected gradient", "#CC3311", "o")
    own, penalised = lab.run(solver, problem, own=True), lab.run(SOLVERS["gd"], problem)
    figure, (ax,) = lab.figure(1)
    draw_gaps(ax, [own, penalised])
    return Answer(own, figure, [versus(own, penalised)])


QUESTIONS = [
    Question(
        "4.1",
        SECTION,
        "Projected gradient",
        asks="Drop the L2 penalty, and keep w in a ball as large as the penalised answer w*."
        " Both roads lead to w*.",
        formulas=(r"w \leftarrow \mathrm{project}(w - \alpha \nabla f(w))",),
        experiment=within_a_ball,
        holes=(PROJECT,),
    )
]
