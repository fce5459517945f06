"""Formulas that fit some data, over their numbers of sums and of products. It goes on after a kill."""

import ast

import numpy as np

import qdfast as qd

X = np.linspace(-1, 1, 41)
Y = X**4 + X**3 + X**2 + X


def rewrite(formula, rng):
    """This could as well send the formula to a language model, and return its answer."""
    part = rng.choice([node for node in ast.walk(ast.parse(formula)) if isinstance(node, ast.expr)])
    start, stop, leaf = part.col_offset, part.end_col_offset, rng.choice(["x", "x", "1"])
    new = rng.choice([leaf, f"(({formula[start:stop]}) {rng.choice(['+', '-', '*'])} {leaf})"], p=[0.2, 0.8])
    return ast.unparse(ast.parse(formula[:start] + new + formula[stop:]))


def score(formula):
    sums, products = formula.count("+") + formula.count("-"), formula.count("*")
    if max(sums, products) > 7:
        return qd.Result(None, None, violation=sums + products)
    # Only because `rewrite` is ours: code from a language model belongs in a sandbox.
    return qd.Result(np.mean((eval(formula, {"x": X}) - Y) ** 2), {"sums": sums, "products": products})


if __name__ == "__main__":
    ranges = {"sums": qd.Integer(0, 7), "products": qd.Integer(0, 7)}
    options = {"minimize": True, "evaluations": 10_000, "checkpoint": "programs.npz", "seed": 0}
    search = qd.map_elites(qd.one_at_a_time(score), initial=["x"], mutate=rewrite, ranges=ranges, **options)
    best = min(search.archive, key=lambda elite: (round(elite["objective"], 9), len(elite["solution"])))
    print(f"{best['solution']} has an error of {best['objective']:.3f}")
