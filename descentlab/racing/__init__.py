"""Running solvers side by side, for `compare` and for the questions."""
