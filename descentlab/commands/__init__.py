"""A module for each command. Its `run(args)` returns the exit status."""
