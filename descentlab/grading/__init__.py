"""Grading: `runner` has a child process call the student's code, and `verdict` judges the arrays.

The cases are data (`expected`). `cases` and `mistakes` make them, and a starter has neither.
"""
