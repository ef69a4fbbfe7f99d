"""Figures and formulas in words, for a reader who cannot see them."""

import re
from collections import deque
from contextlib import suppress

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser

# TeX that is not read as its own name or symbol. The first rows only set spacing, size or font.
WORDS = {
    **dict.fromkeys([r"\,", r"\;", r"\:", r"\!", r"\ ", "~", r"\quad", r"\qquad"], " "),
    **dict.fromkeys([r"\left", r"\right", r"\rm", r"\bf", r"\it", r"\cal"], ""),
    "-": "minus",
    r"\{": "{",
    r"\}": "}",
    r"\leftarrow": "becomes",
    r"\nabla": "gradient",
    r"\infty": "infinity",
    r"\prod": "product",
    r"\int": "integral",
    r"\sum": "sum",
}
RANGING = {"sum", "Σ", "product", "integral", "max", "min", "argmax", "argmin", "sup", "inf", "lim"}
FONTS = r"\math", r"\operatorname", r"\boldsymbol"
ACCENTS = {r"\bar", r"\hat", r"\tilde", r"\dot", r"\overline", r"\widehat", r"\vec"}
POWERS = {"2": "squared", "T": "transposed", "⊤": "transposed", "*": "star"}
BARS = {r"\|": "norm", r"\Vert": "norm", "|": "absolute value", r"\vert": "absolute value"}


def read_formula(tex: str) -> str:
    """A formula in matplotlib's subset of TeX, as one would read it aloud."""
    tokens = deque(re.findall(r"\\text\{.*?\}|\\[a-zA-Z]+|\\.|\d+\.\d+|\S", tex))
    return re.sub(r" (?=[,:)\]])|(?<=[(\[]) ", "", " ".join(_read_until(tokens, "}").split()))


def _read_until(tokens: deque[str], end: str, space: str = " ") -> str:
    words: list[str] = []
    while tokens and (token := tokens.popleft()) != end:
        if token == "_" and words and words[-1] in RANGING:
            words.append(_read_range(tokens))
        elif token == "_":
            words.append(f"sub {_read_argument(tokens)}")
        elif token == "^":
            power = _read_argument(tokens)
            words.append(POWERS.get(power, f"to the power {power}"))
        elif token.isdigit() and words and words[-1].isdigit():
            words[-1] += token
        else:
            words.append(_read(token, tokens))
    return space.join(words)


def _read(token: str, tokens: deque[str]) -> str:
    if token == "{":
        return _read_until(tokens, "}")
    if token in BARS and token in tokens:
        inside = _read_until(tokens, token)
        kind = f"{_read_argument(tokens)}-" if _skip(tokens, "_") else ""
        return f"{kind}{BARS[token]} of ({inside})"
    if token in (r"\frac", r"\dfrac"):
        return f"({_read_argument(tokens)} divided by {_read_argument(tokens)})"
    if token == r"\sqrt":
        return f"root of {_read_argument(tokens)}"
    if token in ACCENTS:
        return f"{_read_argument(tokens)} {token[1:]}"
    if token.startswith(r"\text{"):
        return token.removeprefix(r"\text{").removesuffix("}")
    if token.startswith(FONTS):  # their letters spell a word
        return _read_until(tokens, "}", "") if _skip(tokens, "{") else ""
    return WORDS[token] if token in WORDS else _symbol(token)


def _read_argument(tokens: deque[str]) -> str:
    text = _read(tokens.popleft(), tokens).strip() if tokens else ""
    return f"({text})" if " " in text else text


def _read_range(tokens: deque[str]) -> str:
    start = _read_argument(tokens)
    if _skip(tokens, "^"):
        return f"from {start} to {_read_argument(tokens)} of"
    return f"over {start} of"


def _skip(tokens: deque[str], token: str) -> bool:
    """Take this token, if it comes next."""
    return bool(tokens and tokens[0] == token and tokens.popleft())


def _symbol(token: str) -> str:
    r"""\alpha as α, by asking matplotlib what it draws. \log, or what it cannot draw, by name."""
    if token.startswith("\\"):
        with suppress(ValueError):
            (glyph,) = MathTextParser("path").parse(f"${token}$").glyphs
            return chr(glyph[2])
    return token.lstrip("\\")


def describe(figure: Figure) -> str:
    """Each panel's title and axes, and where each of its named lines starts and ends."""
    text = " ".join(_panel(ax) for ax in figure.axes if ax.get_title() or ax.lines)
    text = re.sub(r"(?<!\\)\$(.*?)\$", lambda formula: read_formula(formula[1]), text)
    return " ".join(text.replace(r"\$", "$").split())


def _panel(ax: Axes) -> str:
    kind, link = ("Picture", "; ") if ax.images else ("Plot", " against ")
    axes = link.join(filter(None, [ax.get_ylabel(), ax.get_xlabel()]))
    parts = [", ".join(filter(None, [ax.get_title(), axes]))]
    for line in ax.lines:
        x, y = np.asarray(line.get_xydata(), dtype=float).T
        is_curve = line.get_linestyle() != "None" and line.get_transform() == ax.transData
        if is_curve and len(x) > 1 and not (name := str(line.get_label())).startswith("_"):
            parts.append(f"{name} goes from {y[0]:.3g} to {y[-1]:.3g} at {x[-1]:,.6g}")
    return f"{kind}: {'; '.join(parts)}."
