"""Tables as aligned text."""

from collections.abc import Sequence


def format_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """The first column is flush left and the others flush right."""
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
        for first, *rest in cells
    )


def format_gap(gap: float, floor: float = 1e-10) -> str:
    """A relative gap, with no more digits than mean something. F* is certified to `floor`."""
    if abs(gap) < floor:
        return f"<{floor:.0e}".replace("e-0", "e-")
    text = f"{gap:#.2g}".rstrip(".") if 0.01 <= abs(gap) < 99 else f"{gap:.1e}"
    return text.replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")
