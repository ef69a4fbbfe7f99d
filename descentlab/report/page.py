"""`python main.py report`: the questions as one HTML file that needs no other."""

import io
import re
from argparse import Namespace
from base64 import b64encode
from html import escape
from itertools import groupby
from pathlib import Path

from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import math_to_image

from descentcore.checks import InputError
from descentlab.progress import Progress
from descentlab.questions import IS_STARTER, QUESTIONS, select
from descentlab.questions.command import Missing, Shown, run_questions
from descentlab.report import style

TITLE = "Large-scale optimisation"
LEAD = (
    "Each figure shows the curve from my code over the expected one."
    if IS_STARTER
    else "Every question of the assignment, with its results."
) + " A gap is (F − F*)/F*, and a pass is the work of one full gradient."


def command(args: Namespace) -> int:
    numbers, path = select(args.question or "all"), Path(args.file)
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"The report must be a file whose name ends in .html, not {path}.")
    style.check_folder(path.parent)
    results = {}
    with Progress("report", len(numbers)) as bar:
        for number, outcome in run_questions(numbers, args, "png", quiet=True):
            results[number] = outcome
            bar.done += 1
        path.write_text(page(results), encoding="utf-8")
    missing = [f"{n} ({status(r)})" for n, r in results.items() if isinstance(r, Missing)]
    print(f"Wrote {path}" + (f"; without results: {', '.join(missing)}." if missing else "."))
    return 0


def page(results: dict[str, Shown | Missing]) -> str:
    contents, body = [], []
    for section, group in groupby(results, lambda number: QUESTIONS[number].section):
        numbers, name = list(group), f"{section.number} {section.title}"
        links = "".join(
            f'<li><a href="#q{n}"><b>{n}</b> {QUESTIONS[n].title}</a>{badge(results[n])}</li>'
            for n in numbers
        )
        contents.append(f"<div><h3>{name}</h3><ul>{links}</ul></div>")
        opening = f"<h2>{name}</h2><p>{section.problem}:</p>{formula(section.formula)}"
        articles = "\n".join(article(number, results[number]) for number in numbers)
        body.append(f"<section><header>{opening}</header>\n{articles}</section>")
    css = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{TITLE}</title><link rel="icon" href="data:,"><style>{css}</style></head>
<body><h1>{TITLE}</h1><p>{LEAD}</p>
<nav id="contents"><h2>Contents</h2>{"".join(contents)}</nav>
<main>{"".join(body)}</main></body></html>
"""


def article(number: str, result: Shown | Missing) -> str:
    question = QUESTIONS[number]
    parts = [
        f"<h3>{number} {question.title}{badge(result)}</h3><p>{text(question.asks)}</p>",
        f'<div class="formulas">{"".join(map(formula, question.formulas))}</div>',
    ]
    if isinstance(result, Missing):
        parts.append(f'<p class="missing">{escape(result.why)}</p>')
    else:
        header, *rows = result.table
        table = row("th", header) + "".join(row("td", cells) for cells in rows)
        figure = image(result.image, "png", f"The figure of {number}: {question.title}")
        parts += [
            # The checkbox lets a phone enlarge the figure without a script.
            f'<label class="figure"><input type="checkbox"><span>{figure}</span></label>',
            f'<p class="setting">{text(result.setting)}</p>',
            f'<div class="table"><table>{table}</table></div>',
            f'<p class="takeaway">{text(" ".join(result.sentences))}</p>' * bool(result.sentences),
        ]
    parts.append('<a class="up" href="#contents">↑ Contents</a>')
    return f'<article id="q{number}">{"".join(parts)}</article>'


def status(result: Missing) -> str:
    return "unfinished" if result.is_unfinished else "skipped"


def badge(result: Shown | Missing) -> str:
    return f" <mark>{status(result)}</mark>" if isinstance(result, Missing) else ""


def row(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{text(cell)}</{tag}>" for cell in cells) + "</tr>"


def text(words: str) -> str:
    return re.sub(
        r"\bL_([cfj])\b", r"L<sub>\1</sub>", escape(words).replace(" = ", "&nbsp;=&nbsp;")
    )


def image(contents: bytes, kind: str, alt: str) -> str:
    return (
        f'<img alt="{escape(alt)}" src="data:image/{kind};base64,{b64encode(contents).decode()}">'
    )


def formula(tex: str) -> str:
    """Typeset as outlines, so that the reader needs no font and no script."""
    font, file = FontProperties(size=14, math_fontfamily="cm"), io.BytesIO()
    math_to_image("$" + tex.replace(r"\frac", r"\dfrac") + "$", file, font, format="svg")
    return f'<p class="formula">{image(file.getvalue(), "svg+xml", tex)}</p>'
