"""Grading. It knows no question: a section's key.py describes its holes with the names in `keys`.

In the grading process, which never runs a student's code:
    grader, marking            score a submission
    session, runner            have a worker run it, within limits
    cases, verdict             draw and store the cases, and compare replies with them
    explain, relations         say why a hole failed
In a worker, which is never told a right answer before the verdict:
    worker, importer, probe    import the submission and call its holes
    search, edits, layout      look for one small edit that mends a hole
"""
