"""`meta_evolve` on its defaults, beside the paper's forms and MAP-Elites on the best pair of features.

All get 1,000,000 evaluations and the same number of cells. Only meta-evolution pays for what its meta-fitness
evaluates. The default was tuned on the throws and the arm, and not on the beams or the paints.
"""

import argparse
import inspect
import itertools
import runpy
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

import beams
import qdfast as qd
from timing import print_table

EVALUATIONS, TEST_DRAWS, FINALISTS = 1_000_000, 200, 3
FORMS = "linear", "selection", "nonlinear"


class Case(NamedTuple):
    evaluate: Callable
    meta_fitness: Callable
    bounds: list
    ranges: list
    dims: tuple[int, int] | None
    """None leaves the grid to `meta_evolve`, which uses 4,096 cells."""


def example(name: str) -> SimpleNamespace:
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py")))


def cases() -> Iterator[tuple[str, Case]]:
    arm = qd.arm.Problem("features")
    yield "Arm, 4,096", Case(arm, qd.arm.meta_fitness, qd.arm.BOUNDS, arm.ranges, None)
    problems = {"Throws": example("throws_in_the_wind"), "Beams": beams, "Paints": example("paint_chart")}
    for name, problem in problems.items():
        parts = problem.evaluate, problem.meta_fitness, problem.BOUNDS, problem.RANGES
        yield f"{name}, 4,096", Case(*parts, None)
        yield f"{name}, 20 x 20", Case(*parts, (20, 20))


def score(case: Case, archive: qd.GridArchive) -> float:
    """On random draws that no run has seen."""
    elites = archive.data()
    elites["features"] = case.evaluate(elites["solution"])[1]
    if "rng" not in inspect.signature(case.meta_fitness).parameters:
        return case.meta_fitness(elites)
    results = [case.meta_fitness(elites, np.random.default_rng([2**40, draw])) for draw in range(TEST_DRAWS)]
    return np.mean([result[0] if isinstance(result, tuple) else result for result in results])


def evolve(case: Case, seed: int, **form: str) -> qd.MetaEvolution:
    sizes = {"bounds": case.bounds, "ranges": case.ranges, "dims": case.dims, "evaluations": EVALUATIONS}
    return qd.meta_evolve(case.evaluate, case.meta_fitness, seed=seed, **sizes, **form)


def score_pair(case: Case, pair: tuple[int, int], seed: int) -> float:
    def evaluate(solutions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        objective, features = case.evaluate(solutions)
        return objective, features[:, pair]

    grid = {"ranges": [case.ranges[index] for index in pair], "dims": case.dims or (64, 64)}
    search = qd.map_elites(evaluate, bounds=case.bounds, evaluations=EVALUATIONS, seed=seed, **grid)
    return score(case, search.archive)


def best_pair(case: Case, seeds: range) -> tuple[tuple[int, int], list[float]]:
    """Every pair gets a whole run with seed 0. The best few then get all the seeds."""
    pairs = itertools.combinations(range(len(case.ranges)), 2)
    finalists = sorted(pairs, key=lambda pair: -score_pair(case, pair, 0))[:FINALISTS]
    scores = {pair: [score_pair(case, pair, seed) for seed in seeds] for pair in finalists}
    return max(scores.items(), key=lambda item: np.mean(item[1]))


def describe(feature_map: qd.FeatureMap) -> str:
    return str(feature_map.selected or f"residual on {feature_map.measure_dim}")


def row(name: str, case: Case, seeds: range) -> list[str]:
    forms = [[score(case, evolve(case, seed, feature_map=form).archive) for seed in seeds] for form in FORMS]
    pair, of_pair = best_pair(case, seeds)
    default, chosen = [], Counter()
    for seed in seeds:
        result = evolve(case, seed)
        default.append(score(case, result.archive))
        chosen[describe(result.feature_map)] += 1
    best_other = np.mean([*forms, of_pair], axis=1).max()
    digits = max(0, 2 - int(np.floor(np.log10(best_other))))
    cells = [
        f"{np.mean(each):,.{digits}f} ± {np.std(each, ddof=1):,.{digits}f}"
        for each in (*forms, of_pair, default)
    ]
    cells[-2] += f" {pair}"
    gains = f"{np.mean(default) / best_other - 1:+.1%} ({min(default) / best_other - 1:+.1%})"
    return [name, *cells, gains, ", ".join(f"{count} x {each}" for each, count in chosen.most_common())]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", nargs="?", default="", help="only the rows that start with this")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", r"(measure|feature) \d+ spans")
    header = ["Problem, cells", *map(str.capitalize, FORMS), "Best pair", "Default"]
    seeds = range(101, 101 + options.seeds)  # the tuning used lower ones
    print_table(
        [*header, "Against the best of these (worst seed)", "Its maps"],
        (row(name, case, seeds) for name, case in cases() if name.startswith(options.problem)),
    )
