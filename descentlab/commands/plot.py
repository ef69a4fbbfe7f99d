"""`python main.py plot`: the curves of earlier runs, drawn together."""

from argparse import Namespace
from pathlib import Path

from descentcore.errors import InputError
from descentlab import files
from descentlab.racing.comparison import Comparison
from descentlab.racing.curve import Curve
from descentlab.racing.stored import read_curves, save
from descentlab.racing.sweep import describe, differences, file_stem, title_of
from descentlab.show import style


def run(args: Namespace) -> int:
    paths = list(dict.fromkeys(Path(name).resolve() for name in args.files))
    if args.labels and not len(set(args.labels)) == len(args.labels) == len(paths):
        raise InputError(f"--labels needs {len(paths)} different names, one for each file.")
    stored = [read_curves(path) for path in paths]
    curves = named(stored, args.labels) if args.labels else told_apart(stored, paths)
    notes = []
    if any(curve.optimum is None for curve in curves):
        notes.append("F* is not known for every curve, so the figure shows the objective.")
    mark = files.mark_of("plot", paths, args.x, args.labels)
    result = Comparison(
        title_of([c for group in stored for c in group]), curves, notes, mark, [args.x]
    )

    changed = {"x": args.x} if args.x != "passes" else {}
    stem = file_stem("-".join(["plot", *dict.fromkeys(path.stem for path in paths)]), changed)
    image = style.render(result.figure, args.format, mark)
    (figure,) = save(files.check_folder(args.figs), stem, mark, {f".{args.format}": image})
    print(f"{result}\n\nFigure: {figure}")
    return 0


def named(stored: list[list[Curve]], labels: list[str]) -> list[Curve]:
    """A file's label stands for all that its curves have in common."""
    return [
        curve._replace(about={"file": label, **values}, settings={})
        for curves, label in zip(stored, labels, strict=True)
        for curve, values in zip(curves, differences(curves), strict=True)
    ]


def told_apart(stored: list[list[Curve]], paths: list[Path]) -> list[Curve]:
    """By their problems, seeds and settings or, where those are alike, by their files."""
    curves = [
        curve._replace(about={**curve.about, "seed": curve.runs[0].seed})
        for group in stored
        for curve in group
    ]
    pairs = zip(curves, differences(curves), strict=True)
    if len({(curve.method, describe(values)) for curve, values in pairs}) == len(curves):
        return curves
    names = [name for name, group in zip(short_names(paths), stored, strict=True) for _ in group]
    return [
        curve._replace(about={"file": name, **curve.about})
        for curve, name in zip(curves, names, strict=True)
    ]


def short_names(paths: list[Path]) -> list[str]:
    """The parts of each path that not all of them have."""
    parts = [[*path.parent.parts, path.stem] for path in paths]
    shared = set.intersection(*map(set, parts))
    return ["/".join(part for part in own if part not in shared) or own[-1] for own in parts]
