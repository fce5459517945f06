"""Formulas that fit some data, over their length and their number of products. It goes on after a kill."""

import re

import numpy as np

import qdfast as qd

X = np.linspace(-2, 2, 41)
Y = X**4 + X**3 + X**2 + X


def rewrite(formula, rng):
    """This could as well send the formula to a language model, and return its answer."""
    parts = [*re.finditer(r"[x12]", formula), *re.finditer(r"\([^()]*\)", formula), re.match(".*", formula)]
    old, leaf = parts[rng.integers(len(parts))], rng.choice(["x", "x", "1", "2"])
    new = leaf if rng.random() < 0.3 else f"({old[0]} {rng.choice(['+', '-', '*'])} {leaf})"
    return formula[: old.start()] + new + formula[old.end() :]


def score(formula):
    length, products = len(re.findall(r"[x12]", formula)), formula.count("*")
    if length > 12 or products > 5:
        return qd.Result(None, None, violation=[length - 12, products - 5])
    # Only because `rewrite` is ours: code from a language model belongs in a sandbox.
    error = np.mean((eval(formula, {"x": X}) - Y) ** 2)
    return qd.Result(error, {"length": length, "products": products})


if __name__ == "__main__":
    ranges = {"length": qd.Integer(1, 12), "products": qd.Integer(0, 5)}
    options = {"minimize": True, "evaluations": 20_000, "checkpoint": "programs.npz", "seed": 0}
    search = qd.map_elites(qd.one_at_a_time(score), initial=["x"], mutate=rewrite, ranges=ranges, **options)
    best = min(search.archive, key=lambda elite: (round(elite["objective"], 9), elite["length"]))
    print(f"{best['solution']} has an error of {best['objective']:.3f}")
