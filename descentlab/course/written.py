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
    answers = {q.number: "" for q in assignment.select() if q.written}
    numbers = "|".join(map(re.escape, answers))
    _, *parts = re.split(rf"^#+ *({numbers})(?!\.?\d).*", text, flags=re.MULTILINE)
    for number, answer in zip(parts[::2], parts[1::2], strict=True):
        if number in answers:
            answers[number] = f"{answers[number]}\n{answer}".strip()
    return answers
