"""`python main.py compare`."""

import json
import re
import zlib
from argparse import Namespace
from pathlib import Path

from descentlab import files
from descentlab.commands.flags import reading
from descentlab.datasets import load_dataset
from descentlab.racing.compare import _model, compare
from descentlab.show import style


def run(args: Namespace) -> int:
    dataset = load_dataset(args.data or "spambase", **reading(args), seed=args.seed or 0)
    model = _model(args.model, dataset, args.lammy and args.lammy[0], not args.no_bias)
    folder = files.check_folder(args.figs)
    result = compare(dataset, model, args.solvers, passes=args.passes, seed=args.seed or 0)
    stem = f"compare-{dataset.name}-{type(model).__name__}{_settings(args)}"
    figure = folder / f"{stem}.{args.format}"
    files.write(figure, style.render(result.figure, args.format))
    result.to_csv(table := folder / f"{stem}.csv")
    if args.json:
        print(json.dumps(result.summary() | {"figures": [str(figure)], "csv": str(table)}))
    else:
        print(f"{result}\n\nFigure: {figure}\nCurves: {table}")
    return 0


def _settings(args: Namespace) -> str:
    """What was not left at its default, for a file's name, so that no other run is overwritten."""
    given = {key: getattr(args, key) for key in ("lammy", "passes", "seed", "label", "solvers")}
    given["valid"] = args.valid and Path(args.valid).name
    text = "-nobias" * args.no_bias + "".join(
        f"-{k}={v}" for k, v in given.items() if v is not None
    )
    safe = re.sub(r"[^\w.=,+-]", "_", text, flags=re.ASCII)[:80]
    return safe if safe == text else f"{safe}-{zlib.crc32(ascii(text).encode()):08x}"
