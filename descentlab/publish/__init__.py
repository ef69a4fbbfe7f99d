"""What leaves the machine: the starter, the autograder, the report and the hand-in."""
