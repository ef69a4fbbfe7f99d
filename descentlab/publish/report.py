"""The questions as one HTML file that needs no other."""

import io
from itertools import groupby
from typing import Any, TypeAlias

from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import math_to_image

from descentcore.errors import InputError
from descentlab.course.model import Question
from descentlab.course.reference import Reference
from descentlab.course.run import Missing, run_questions
from descentlab.course.shown import Shown
from descentlab.progress import Progress
from descentlab.publish.work import Work
from descentlab.show import html
from descentlab.show.words import read_formula

Results: TypeAlias = dict[Question, Shown | Missing]

TERMS = "A gap is (F − F*)/F*, and a pass is the work of one full gradient."


def make_report(
    questions: list[Question], reference: Reference, flags: dict[str, Any], mark: str
) -> tuple[str, Results]:
    """The page, and what came of each question. `flags` are those of `Settings`."""
    results: Results = {}
    with Progress("report", len(questions)) as bar:
        work = Work(reference, questions, quiet=True)
        outcomes = run_questions(questions, reference, flags, "png", work.hazards, quiet=True)
        for question, outcome in outcomes:
            results[question] = outcome
            bar.done += 1
        return html.document(reference.assignment.title, body(results, work), mark), results


def body(results: Results, work: Work) -> str:
    contents, sections = [], []
    for _, group in groupby(results, lambda question: question.section.number):
        questions = list(group)
        section = questions[0].section
        name = html.text(f"{section.number} {section.title}")
        links = "".join(
            f'<li><a href="#q{q.number}"><b>{q.number}</b> {html.text(q.title)}</a>'
            f"{badge(q, results[q], work)}</li>"
            for q in questions
        )
        contents.append(f"<div><h3>{name}</h3><ul>{links}</ul></div>")
        opening = f"<h2>{name}</h2><p>{html.text(section.problem)}:</p>{formula(section.formula)}"
        articles = "\n".join(article(question, results[question], work) for question in questions)
        sections.append(f"<section><header>{opening}</header>\n{articles}</section>")
    nav = f'<nav id="contents"><h2>Contents</h2>{"".join(contents)}</nav>'
    lead = f'<p class="total">Marks: {work.total}</p>' if work.marks else ""
    lead += "".join(f'<p class="missing">{html.text(note)}</p>' for note in work.notes)
    lead += f"<p>{html.text(scope(results, work))} {TERMS}</p>"
    return f"{lead}\n{nav}\n<main>{''.join(sections)}</main>"


def scope(results: Results, work: Work) -> str:
    """Which questions are here, and which of them have no results."""
    text = "This report covers the whole assignment."
    if len(results) < (whole := len(work.reference.assignment.questions)):
        numbers = ", ".join(question.number for question in results)
        text = (
            f"This report covers {len(results)} of the assignment's {whole} questions: {numbers}."
        )
    if missing := [q.number for q, result in results.items() if isinstance(result, Missing)]:
        which = "any of them" if len(missing) == len(results) > 1 else ", ".join(missing)
        text += f" It has no results for {which}."
    return text


def article(question: Question, result: Shown | Missing, work: Work) -> str:
    number, formulas = question.number, "".join(map(formula, question.formulas))
    heading = html.text(f"{number} {question.title}") + badge(question, result, work)
    parts = [
        f'<div class="task"><h3>{heading}</h3><p>{html.text(question.asks)}</p>',
        f'<div class="formulas">{formulas}</div></div>',
    ]
    faults = work.causes(question) + ([result.why] if isinstance(result, Missing) else [])
    parts += [f'<p class="missing">{html.text(fault)}</p>' for fault in dict.fromkeys(faults)]
    if isinstance(result, Shown):
        parts += [
            html.figure(result.image, result.alt, number),
            f'<div class="results"><p class="setting">{html.text(result.setting)}</p>',
            f"{html.table(result.table[0], result.table[1:])}</div>",
        ]
        if result.sentences:
            parts.append(f'<p class="takeaway">{html.text(" ".join(result.sentences))}</p>')
    parts += [html.verbatim(code) for code in work.code(question)]
    if question.written and work.marks:
        answer = work.answers[number] or "(no answer yet)"
        parts.append(f"<h4>{html.text(question.written)}</h4>{html.verbatim(answer)}")
    parts.append('<a class="up" href="#contents">↑ Contents</a>')
    return f'<article id="q{number}">{"".join(parts)}</article>'


def status(result: Missing) -> str:
    return "unfinished" if result.is_unfinished else "skipped"


def badge(question: Question, result: Shown | Missing, work: Work) -> str:
    labels = [work.marks[question]] if question in work.marks else []
    if isinstance(result, Missing):
        labels.append(status(result))
    kind = "short" if work.causes(question) or isinstance(result, Missing) else "full"
    return "".join(f' <mark class="{kind}">{label}</mark>' for label in labels)


def formula(tex: str) -> str:
    """Typeset as outlines, so that the reader needs no font and no script."""
    font, file = FontProperties(size=14, math_fontfamily="cm"), io.BytesIO()
    try:
        math_to_image("$" + tex.replace(r"\frac", r"\dfrac") + "$", file, font, format="svg")
    except ValueError:
        raise InputError(f"The formula {tex} is not in matplotlib's subset of TeX.") from None
    return f'<p class="formula">{html.image(file.getvalue(), "svg+xml", read_formula(tex))}</p>'
