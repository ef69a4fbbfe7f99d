"""The parts of a page that needs no other file and runs no script. Text given here stays text."""

import re
from base64 import b64encode
from collections.abc import Sequence
from html import escape
from pathlib import Path


def document(title: str, body: str, mark: str) -> str:
    """A whole page round `body`, which is HTML. It carries the mark of its input."""
    css = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="{mark}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title><link rel="icon" href="data:,"><style>{css}</style></head>
<body><h1>{escape(title)}</h1>
{body}</body></html>
"""


def text(words: str) -> str:
    """Our own prose, with its subscripts set."""
    unbroken = escape(words).replace(" = ", "&nbsp;=&nbsp;")
    return re.sub(r"\bL_([cfj])\b", r"L<sub>\1</sub>", unbroken)


def verbatim(words: str) -> str:
    """Code, or anything that a user wrote."""
    return f"<pre>{escape(words)}</pre>"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A table that scrolls sideways, by keyboard too, where it is too wide."""

    def row(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{text(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(row("td", cells) for cells in rows)
    return f'<div class="table" tabindex="0"><table>{row("th", header)}{body}</table></div>'


def figure(png: bytes, alt: str, name: str) -> str:
    """An image that a tap, a click or the keyboard enlarges. `name` is unique on the page."""
    box = escape(f"enlarge-{name}")
    return (
        f'<figure><input type="checkbox" id="{box}">'
        f'<label for="{box}">Enlarge figure {escape(name)}</label>'
        f'<div><label for="{box}">{image(png, "png", alt)}</label></div></figure>'
    )


def image(contents: bytes, kind: str, alt: str) -> str:
    source = f"data:image/{kind};base64,{b64encode(contents).decode()}"
    return f'<img alt="{escape(alt)}" src="{source}">'
