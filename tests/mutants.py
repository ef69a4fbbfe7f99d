"""Single edits of right answers, and a battery that tells which of them break a docstring.

The battery shares nothing with the grader: it has its own random inputs, and compares a mutant
with the right answer that it came from, or with the optimality conditions.
"""

import ast
import copy
import signal
from contextlib import contextmanager, redirect_stdout

import numpy as np
from submissions import SOLUTION, grader_for, with_answer

from descentcore.losses import Logistic, Squares

TRIALS = range(60)
BUDGET = 2000  # a solver's maxEvals
SWAPS = {
    ast.Add: [ast.Sub, ast.Mult],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div, ast.Add],
    ast.Div: [ast.Mult, ast.FloorDiv],
    ast.MatMult: [ast.Mult],
    ast.Pow: [ast.Mult],
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.GtE],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE],
    ast.Eq: [ast.NotEq, ast.GtE, ast.LtE],
    ast.NotEq: [ast.Eq],
}
CALLS = {"sum": "mean max", "max": "min sum mean", "argmax": "argmin", "maximum": "minimum"}
CALLS |= {
    "abs": "square",
    "sqrt": "abs",
    "zeros": "ones",
    "zeros_like": "ones_like",
    "sign": "tanh",
}


def mutants(source):
    """Each source that differs from this one by one edit."""
    tree = ast.parse(source)
    names = sorted({node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)} - {"self"})
    stores = [n for n in ast.walk(tree) if isinstance(getattr(n, "ctx", None), ast.Store)]
    names += sorted({node.id for node in stores if isinstance(node, ast.Name)} - set(names))
    found = {ast.unparse(tree): None}
    for parent in (node for top in tree.body[:1] for node in ast.walk(top)):
        for field, value in ast.iter_fields(parent):
            holder = value if isinstance(value, list) else [value]
            for place, node in enumerate(holder):
                for other in _others(node, names):
                    changed = [*holder[:place], other, *holder[place + 1 :]]
                    setattr(parent, field, changed if isinstance(value, list) else other)
                    found[ast.unparse(ast.fix_missing_locations(tree))] = None
                    setattr(parent, field, value)
    return list(found)[1:]


def _others(node, names):
    def expression(text):
        return ast.parse(text, mode="eval").body

    if type(node) in SWAPS:
        yield from (kind() for kind in SWAPS[type(node)])
    elif isinstance(node, ast.Constant) and type(node.value) in (int, float):
        yield from (ast.Constant(value) for value in (node.value + 1, node.value - 1, 0))
    elif isinstance(node, ast.Name) and node.id in names and isinstance(node.ctx, ast.Load):
        yield from (ast.Name(name, ast.Load()) for name in names)
        forms = "{}[0]", "{}[-1]", "abs({})", "-{}", "{}[::-1]", "{}[1:]", "0.25", "1"
        forms += "np.max({})", "np.mean({})", "np.unique({})", "np.sort({})", "{}.T"
        yield from (expression(form.format(node.id)) for form in forms)
    elif isinstance(node, ast.BinOp):
        yield from (node.left, node.right)
    elif isinstance(node, ast.UnaryOp):
        yield node.operand
    elif isinstance(node, ast.Call):
        yield from node.args[:1]
    elif isinstance(node, ast.Attribute):
        yield from (
            ast.Attribute(node.value, a, node.ctx) for a in CALLS.get(node.attr, "").split()
        )
    elif isinstance(node, ast.Assign | ast.AugAssign | ast.Expr | ast.Break):
        yield ast.Pass()
        if isinstance(node, ast.AugAssign):
            yield ast.Assign([node.target], ast.BinOp(node.target, node.op, node.value))
            yield ast.Assign([node.target], node.value)


def defined(answer):
    """The names of the answer's file, with the answer in it."""
    namespace = dict(vars(__import__(answer["file"].removesuffix(".py"))))
    code = with_answer(SOLUTION, answer)[0][answer["file"]]
    exec(compile(code, answer["file"], "exec"), namespace)
    return namespace


@contextmanager
def cpu_limit(seconds):
    def stop(*_):
        raise TimeoutError

    before = signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def breaks(mutant, right, trials=TRIALS, budget=BUDGET):
    """Whether the mutant breaks its docstring on any of many random inputs."""
    name = mutant["function"].split(".")[-1]
    try:
        spaces = defined(mutant), defined(right)
        with cpu_limit(5 + budget / 10_000), np.errstate(all="ignore"), redirect_stdout(None):
            for trial in trials:
                rng = np.random.default_rng(trial)
                if name in JUDGES:
                    if not JUDGES[name](spaces[0][name], rng, trial, budget):
                        return True
                elif not _same(*(_behaviour(s, mutant, copy.deepcopy(rng)) for s in spaces)):
                    return True
    except Exception:
        return True
    return False


def _same(a, b):
    return len(a) == len(b) and all(
        np.shape(x) == np.shape(y) and np.allclose(x, y, 1e-5, 1e-5)
        for x, y in zip(a, b, strict=True)
    )


def _numbers(rng, *shape):
    """Half of the time on a coarse grid, so that there are zeros and ties."""
    if rng.random() < 0.5:
        return rng.integers(-2, 3, shape) / 2
    return rng.standard_normal(shape) * rng.choice([0.1, 1, 2])


def _behaviour(space, answer, rng):
    """What it returns, and its arrays afterwards, on one random input."""
    name, (n, d, k) = answer["function"].split(".")[-1], map(int, rng.integers(1, 6, 3))
    X, w, lammy = _numbers(rng, n, d), _numbers(rng, d), np.abs(_numbers(rng, d))
    y, loss = rng.choice([-1.0, 1.0], n), Logistic()
    if rng.random() < 0.5:
        y, loss = _numbers(rng, n), Squares()
    turns, (a, b) = int(rng.integers(1, 9)), rng.uniform(0.02, 0.2, 2)
    rows, columns = rng.integers(n, size=turns), rng.integers(d, size=turns)
    shaped = _numbers(rng, d, k) if rng.random() < 0.5 else w
    threshold, curvature = rng.choice([0, 0.5, 1, 3 * a]), [[], [1.0]][rng.integers(2)]
    norm = {"3.2": 1, "3.3": np.inf}.get(answer["question"], 2)
    classes = rng.permutation(np.arange(n + k + 1) % (k + 1))
    arguments = {
        "coordinate_lipschitz": [X, [lammy, a][rng.integers(2)], *curvature],
        "coordinate_pass": [X, y, w, X @ w, columns, rng.uniform(0, 0.1, d), loss, lammy, 0 * w],
        "lipschitz_rule": [lammy + a],
        "uniform_rule": [lammy + a],
        "greedy_choice": [w],
        "funObj": [_numbers(rng, d, k + 1), _numbers(rng, n + k + 1, d), classes],
        "softThreshold": [shaped, threshold],
        "groupSoftThreshold": [shaped, threshold, rng.choice([0, 3, 4, 9], shaped.shape)],
        "groups": [d, k + 1],
        "sgd_pass": [X, y, w, rows, rng.uniform(0, 0.1, turns), loss, lammy],
        "update_average": [_numbers(rng, d) * (turns > 1), w, turns],
        "adagrad_pass": [X, y, w, np.abs(_numbers(rng, d)), rows, a, b, loss, lammy],
        "sag_pass": [X, y, w, space["sag_memory"](X, w) if name == "sag_pass" else None],
        "sag_step_size": [X, a, *curvature],
        "steepestDirection": [shaped, norm],
    }[name]
    function = space.get(name)
    if "." in answer["function"]:
        model = space[answer["function"].split(".")[0]](lammy=10 * a, bias=False)
        function = getattr(model, name)
    if name == "sag_pass":
        function(*arguments, rng.integers(n, size=n), a, loss, lammy)
        arguments += [rows, a, loss, lammy]
    result = function(*arguments)
    if name == "groups":
        result = np.equal.outer(np.ravel(result), np.ravel(result))
    elif name == "funObj":
        result = np.squeeze(result[0]), np.reshape(result[1], arguments[0].shape)
    elif name == "greedy_choice":
        result = range(d)[result]
    parts = [] if name.endswith(("_pass", "_average")) else [result]
    parts = list(result) if name.endswith(("_rule", "funObj")) else parts
    return parts + [value for value in arguments if isinstance(value, np.ndarray)]


def _samples(function, rng, trial, _budget):
    p = rng.dirichlet(np.ones(4)) * rng.permutation([1, 1, 1, 0])
    p /= p.sum()
    given, single = p.copy(), trial % 10 == 0
    drawn = np.array([function(p) for _ in range(2000)] if single else function(p, 2000, rng))
    shares = np.bincount(drawn, minlength=4) / 2000
    close = np.abs(shares - p) <= 6 * np.sqrt(p * (1 - p) / 2000) + 0.002 * (p > 0)
    mixed = abs(np.mean(drawn[1:] == drawn[:-1]) - p @ p) < 0.1
    return drawn.shape == (2000,) and close.all() and mixed and (p == given).all()


def _solves(function, rng, trial, budget, grouped=False):
    """A small lasso, judged by its optimality conditions. One in ten has too short a budget."""
    shape, short = [(6,), (3, 2)][trial % 2], trial % 10 == 9
    A = rng.standard_normal((30, 6)) * rng.choice([1, 3]) * (np.geomspace(0.03, 3, 6) ** short)
    b, lammy = A @ _numbers(rng, 6) * 3 + rng.standard_normal(30), rng.uniform(5, 15) / 10**short
    groups = rng.choice([1, 4, 6], shape) if grouped else np.arange(6).reshape(shape)
    start, budget, calls = _numbers(rng, *shape), 40 if short else budget, []

    def funObj(w, A, b):
        calls.append(None)
        assert len(calls) <= 3 * budget
        residual = A @ np.ravel(w) - b
        return residual @ residual / 2, (A.T @ residual).reshape(np.shape(w))

    given = start.copy()
    w, F = function(funObj, start, lammy, *[groups][:grouped], budget, A, b)
    calls.clear()
    f, g = funObj(w, A, b)
    masks = [groups == label for label in np.unique(groups)]
    sizes = [np.linalg.norm(w[mask]) for mask in masks]
    misses = [
        np.linalg.norm(g[m] + lammy * w[m] / size) if size else np.linalg.norm(g[m]) - lammy
        for m, size in zip(masks, sizes, strict=True)
    ]
    is_fair = w.shape == shape and (start == given).all()
    return is_fair and np.isclose(F, f + lammy * sum(sizes), 1e-3) and (short or max(misses) < 1)


JUDGES = {
    "sampleDiscrete": _samples,
    "proxGradL1": _solves,
    "proxGradGL1": lambda *arguments: _solves(*arguments, grouped=True),
}


def survives(mutant):
    """Whether the hole keeps its marks."""
    (test,) = grader_for(mutant).score(with_answer(SOLUTION, mutant)[0])["tests"]
    return test["status"] == "passed"
