"""answers.md: a heading for each written question, and what a student wrote under it."""

import re

from descentlab.course.model import Assignment

ANSWERS = "answers.md"


def template(assignment: Assignment) -> str:
    parts = [f"# {assignment.title}: written answers", "Write each answer below its heading."]
    parts += [f"## {q.number} {q.written}\n" for q in assignment.select() if q.written]
    return "\n\n".join(parts) + "\n"


def read_answers(text: str, assignment: Assignment) -> dict[str, str]:
    """Each written question's answer, by its number; empty where there is none."""
    asked = {q.number: q.written for q in assignment.select() if q.written}
    answers = dict.fromkeys(asked, "")
    numbers = "|".join(map(re.escape, asked))
    heading = rf"^ *(?:#+|\*\*) *(?:Q|Question )?({numbers})(?!\.?\d)[.:* ]*"
    _, *parts = re.split(heading, text, flags=re.MULTILINE | re.IGNORECASE)
    for number, rest in zip(parts[::2], parts[1::2], strict=True):
        if number in answers:  # some answer on the heading's own line
            answers[number] = f"{answers[number]}\n{rest.removeprefix(asked[number])}".strip()
    return answers
