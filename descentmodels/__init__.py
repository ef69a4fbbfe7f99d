"""What the ten models share: their base classes and the table of solvers."""
