"""Each method's QD score beside its published one, its time beside pyribs', and CMA-ES beside pycma.

Scores are kept in runs/methods, so a stopped run goes on. Delete that folder after a change to a method.
"""

import argparse
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from methods.recipes import ARM, RECIPES, WITH_FAULT
from methods.running import centroids_for, own_times, score
from reference.cma import FUNCTIONS, our_evaluations, ours_on_bounds, pycma_evaluations, pycma_on_bounds
from timing import duration, print_table

SEEDS, ARM_SEEDS = range(3), range(20)
"""The arm gets as many as were published, since its runs are short and differ much."""


def mean_and_sd(runs: list[list[float]]) -> str:
    scores = np.array(runs)[:, 0]
    return f"{scores.mean():,.0f}" + (f" ± {scores.std(ddof=1):,.0f}" if len(scores) > 1 else "")


def scores(names: list[str], pool: ProcessPoolExecutor) -> Iterator[list[str]]:
    """pyribs is run again where the published score rests on a fault that it has since mended, or is none."""
    jobs = {}
    for name in names:
        recipe, seeds = RECIPES[name], ARM_SEEDS if name == ARM else SEEDS
        for seed in seeds:
            centroids_for(recipe, seed)  # here, so that no two workers write one file
        their_seeds = seeds if name == ARM or not recipe.published else [0] if recipe.is_run_again else []
        jobs[name] = (
            pool.map(partial(score, "qdfast", name), seeds),
            pool.map(partial(score, "pyribs", name), their_seeds),
        )
    for name in names:
        (ours, theirs), published = map(list, jobs[name]), RECIPES[name].published
        mean, coverage = np.mean(ours, axis=0)
        beside = [f"{published[0]:,}", f"{mean / published[0] - 1:+.1%}"] if published else ["", ""]
        today = [mean_and_sd(theirs), f"{mean / np.mean(theirs, axis=0)[0] - 1:+.1%}"] if theirs else ["", ""]
        yield [name, mean_and_sd(ours), f"{coverage:.1%}", *beside, *today]


def fault(pool: ProcessPoolExecutor) -> Iterator[list[str]]:
    for name in WITH_FAULT:
        whole, faulty = (list(pool.map(partial(score, side, name), SEEDS)) for side in ("qdfast", "faulty"))
        published, deviation = RECIPES[name].published
        yield [name, mean_and_sd(whole), mean_and_sd(faulty), f"{published:,} ± {deviation:,}"]


def times(names: list[str]) -> Iterator[list[str]]:
    for name in names:
        ours, theirs = own_times(name)
        yield [name, duration(ours), duration(theirs), f"{theirs / ours:.1f}"]


def evaluations() -> Iterator[list[str]]:
    pairs = {
        name: (partial(our_evaluations, function), partial(pycma_evaluations, function))
        for name, function in FUNCTIONS.items()
    }
    for name, pair in (
        pairs | {"sphere, with five genes best on a bound": (ours_on_bounds, pycma_on_bounds)}
    ).items():
        ours, theirs = (np.median([count(seed) for seed in range(1, 16)]) for count in pair)
        yield [name, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.2f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "tables", nargs="*", choices=["scores", "fault", "times", "cma"], help="all by default"
    )
    parser.add_argument("--only", nargs="+", choices=RECIPES, default=list(RECIPES), metavar="METHOD")
    arguments = parser.parse_args()
    wanted = arguments.tables or ["scores", "fault", "times", "cma"]
    with ProcessPoolExecutor() as workers:
        if "scores" in wanted:
            header = [
                "Method",
                "QD score",
                "Coverage",
                "Published",
                "Difference",
                "pyribs today",
                "Difference",
            ]
            print_table(header, scores(arguments.only, workers))
        if "fault" in wanted:
            print_table(["Method", "qdfast", "Without the rank-one update", "Published"], fault(workers))
    if "times" in wanted:
        print_table(["A generation less the function", "qdfast", "pyribs", "Ratio"], times(arguments.only))
    if "cma" in wanted:
        print_table(["Median evaluations to 1e-8", "qdfast", "pycma", "Ratio"], evaluations())
