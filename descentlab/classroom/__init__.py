"""Grading a class: from the files that students hand in to the platform's gradebook."""
