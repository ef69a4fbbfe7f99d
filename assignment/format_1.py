"""Reads the cases of an expected.json of format 1, which were all for these sections' holes."""

from collections.abc import Iterator

import numpy as np

from descentcore.losses import Logistic
from descentlab.grading.keys import Case, made
from descentlab.grading.values import Named

from .proximal.key import TABLE
from .proximal.probes import quadratic

# Each hole's inputs, where today's differ from those that were stored.
INPUTS = {
    "coordinate_pass": "X y w Xw order steps loss lammy l1",
    "sampleDiscrete": "p size rng _calls",
    "groupSoftThreshold": "w threshold groups _table",
    "proxGradL1": "funObj w lammy maxEvals H b _table",
    "proxGradGL1": "funObj w lammy groups maxEvals H b _table _lines",
    "sgd_pass": "X y w order steps loss lammy",
    "adagrad_pass": "X y w squares order alpha delta loss lammy",
    "sag_pass": "X y w orders alpha loss lammy",
}


def cases(function: str, stored: list[Named]) -> Iterator[Case]:
    """The stored inputs, right outputs and tolerances. Today's keys add the timed case."""
    for case in stored:
        old = case["inputs"]
        if "updates" in old:
            continue
        zeros = np.zeros(len(old.get("w", [])))
        known = {"loss": Logistic(), "l1": zeros, "squares": zeros, **old, "funObj": quadratic}
        known |= {"_table": TABLE, "_lines": case.get("stand_in", {}).get("directions")}
        if "orders" in old:
            known["order"] = np.ravel(old["orders"])
        if "_count" in old:
            known["_calls"] = 1 if old["size"] else old["_count"]
        if old.get("rng") == "a Generator":
            known["rng"] = made("numpy.random", f"default_rng({old['_seed']})")
        names = INPUTS[function].split() if function in INPUTS else old
        rights = case["right"]
        if function.endswith(".groups"):
            rights = [{"result": right["groups"]} for right in rights]
        elif function == "update_average":  # w is an input, and so is checked without being listed
            rights = [{"average": right["average"]} for right in rights]
        yield Case({name: known[name] for name in names}, "", rights, case.get("tolerance", {}))
