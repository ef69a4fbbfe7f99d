"""What the sections share. Each folder beside this file is a section."""

TITLE = "Large-scale optimisation"

# The files that students get and hand in. Each imports only those before it.
METHOD_FILES = (
    "findMin.py",
    "stochasticGradient.py",
    "coordinateDescent.py",
    "proxGrad.py",
    "linearModels.py",
    "softmaxClassifier.py",
)
