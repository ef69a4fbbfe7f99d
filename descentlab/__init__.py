"""The course: questions, grading and reports."""
