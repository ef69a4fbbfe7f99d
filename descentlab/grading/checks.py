"""What is graded: one check for each hole."""

from typing import NamedTuple

from descentlab import questions

# The only files taken from a submission. Each imports only those before it.
FILES = (
    "findMin.py",
    "stochasticGradient.py",
    "coordinateDescent.py",
    "proxGrad.py",
    "linearModels.py",
    "softmaxClassifier.py",
)
STEEPEST, STOCHASTIC, COORDINATE, PROXIMAL, _, SOFTMAX = FILES


class Check(NamedTuple):
    number: str
    points: int
    file: str
    function: str
    probe: str = "call"  # the function in probes.py that calls it
    coarse: bool = False  # it has so few answers that a mistake could match one case by chance

    @property
    def question(self) -> str:
        return self.number.rpartition(".")[0]


CHECKS = (
    Check("2.1.1.1", 1, COORDINATE, "coordinate_lipschitz"),
    Check("2.1.1.2", 2, COORDINATE, "coordinate_pass", "coordinates"),
    Check("2.1.2.1", 1, COORDINATE, "sampleDiscrete", "draws", coarse=True),
    Check("2.1.2.2", 1, COORDINATE, "lipschitz_rule", "rule"),
    Check("2.1.3.1", 1, COORDINATE, "uniform_rule", "rule"),
    Check("2.1.4.1", 1, COORDINATE, "greedy_choice", "choice", coarse=True),
    Check("2.2.1.1", 2, SOFTMAX, "softmaxClassifierL2.funObj", "objective"),
    Check("2.2.2.1", 1, PROXIMAL, "softThreshold", coarse=True),
    Check("2.2.2.2", 2, PROXIMAL, "proxGradL1", "solver"),
    Check("2.2.3.1", 1, PROXIMAL, "groupSoftThreshold", coarse=True),
    Check("2.2.3.2", 2, PROXIMAL, "proxGradGL1", "solver"),
    Check("2.2.3.3", 1, SOFTMAX, "softmaxClassifierGL1.groups", "labels", coarse=True),
    Check("2.3.1.1", 2, STOCHASTIC, "sgd_pass", "sgd"),
    Check("2.3.2.1", 1, STOCHASTIC, "update_average", "averaging"),
    Check("2.3.3.1", 2, STOCHASTIC, "adagrad_pass", "adagrad"),
    Check("2.3.4.1", 2, STOCHASTIC, "sag_pass", "sag"),
    Check("2.3.4.2", 1, STOCHASTIC, "sag_step_size"),
    Check("3.1.1", 1, STEEPEST, "steepestDirection", coarse=True),
    Check("3.2.1", 1, STEEPEST, "steepestDirection", coarse=True),
    Check("3.3.1", 1, STEEPEST, "steepestDirection", coarse=True),
)


def select(question: str | None) -> list[Check]:
    """The checks of a question, of a section such as 2.1, or all of them."""
    numbers = questions.select("all" if question is None else question)
    return [check for check in CHECKS if check.question in numbers]
