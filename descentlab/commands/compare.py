"""`python main.py compare`."""

import json
from argparse import Namespace

from descentlab import files
from descentlab.commands.flags import reading
from descentlab.racing.compare import compare
from descentlab.racing.stored import save
from descentlab.racing.sweep import checked_sweep, file_stem, parse_sweep
from descentlab.show import style


def run(args: Namespace) -> int:
    sweep = checked_sweep(parse_sweep(args.set or []), args.lammy)
    folder = files.check_folder(args.figs)
    given = {"passes": args.passes, "seed": args.seed, "solvers": args.solvers}
    given = {name: value for name, value in given.items() if value is not None} | reading(args)
    data = args.data or "spambase"
    result = compare(data, args.model, bias=not args.no_bias, settings=sweep, **given)

    changed = ({"no-bias": True} if args.no_bias else {}) | sweep | given
    image = style.render(result.figure, args.format, result.mark)
    contents = {f".{args.format}": image, ".csv": result.csv()}
    figure, table = save(folder, file_stem(result.stem, changed), result.mark, contents)
    if args.json:
        print(json.dumps(result.summary() | {"figures": [str(figure)], "csv": str(table)}))
    else:
        print(f"{result}\n\nFigure: {figure}\nCurves: {table}")
    return 0
