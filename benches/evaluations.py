"""The tables of docs/illuminate.md. `make bench-savings ARGS="standard bop"` prints some of them.

pyribs' runs take some hours in all. They are kept under runs/savings, so a second call repeats only ours.
"""

import argparse
import runpy
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache, partial
from types import ModuleType

import numpy as np
from threadpoolctl import threadpool_limits

import qdfast as qd
from savings import peers, standard, tuning, unseen
from savings.problem import LARGE, SMALL, Problem, Tier
from timing import duration, print_table

Rows = Iterator[list[str]]
SETS = {module.__name__.split(".")[-1]: module for module in (standard, tuning, unseen)}
BOP_BUDGET = 1000
AIRFOIL_MULTIPLES = {SMALL: (1, 3, 10, 30, 100), LARGE: (1, 3, 10)}
SPHERE_BEST, SPHERE_BUDGET = 700_777, 2_700_000


def run(method: Callable, problem: Problem, tier: Tier, seed: int) -> qd.Search:
    sizes = {"dims": (tier.side, tier.side), "evaluations": tier.budget}
    return method(**problem.for_qdfast(), **sizes, qd_score_offset=0, seed=seed)


def race(set_name: str, tier: Tier, name: str, seed: int) -> tuple[float, float, float, list]:
    """Our two scores, `illuminate`'s processor time, and pyribs' curves."""
    problem, started = SETS[set_name].PROBLEMS[tier][name], time.process_time()
    score = run(qd.illuminate, problem, tier, seed).archive.stats.qd_score
    seconds, plain = time.process_time() - started, run(qd.map_elites, problem, tier, seed)
    key = f"{name.split()[0]}-{tier.budget}-{seed}"
    return (
        score,
        plain.archive.stats.qd_score,
        seconds,
        peers.kept(key, partial(peers.classic_curves, problem, tier, seed)),
    )


def savings(problems: ModuleType, each_seed: Callable) -> Rows:
    for tier, names in problems.PROBLEMS.items():
        found = []
        for name in names:
            *ours, curves = zip(
                *each_seed(partial(race, problems.__name__.split(".")[-1], tier, name)), strict=True
            )
            (score, plain, seconds), best = np.median(ours, axis=1), np.median(curves, axis=0).max(axis=0)
            found.append([peers.saving(each, curves, tier) for each in (score, plain)])
            scores = f"{best[peers.MULTIPLES[tier].index(1)]:,.1f}", f"{score:,.1f}"
            yield [
                f"{tier.budget:,}",
                name,
                *scores,
                *(f"{each:.1f}" for each in found[-1]),
                duration(seconds / tier.budget),
            ]
        means = np.exp(np.log(found).mean(axis=0))
        yield [f"{tier.budget:,}", "**Geometric mean**", "", "", f"**{means[0]:.1f}**", f"{means[1]:.1f}", ""]


def our_bop_score(name: str, seed: int) -> float:
    return run(qd.illuminate, standard.BOP_PROBLEMS[name], SMALL, seed).archive.stats.qd_score


def their_bop_scores(name: str, seed: int) -> np.ndarray:
    curve = peers.kept(
        f"bop-{name}-{seed}", partial(peers.bop_elites, standard.BOP_PROBLEMS[name], BOP_BUDGET, seed)
    )
    return np.interp([BOP_BUDGET / 2, BOP_BUDGET], *np.transpose(curve))


def bop(each_seed: Callable, their_seeds: int) -> Rows:
    for name in standard.BOP_PROBLEMS:
        ours = each_seed(partial(our_bop_score, name))
        theirs = np.array(each_seed(partial(their_bop_scores, name), their_seeds))
        yield [
            name,
            *(f"{np.median(each):,.1f} ({min(each):,.1f} to {max(each):,.1f})" for each in (ours, *theirs.T)),
        ]


def sphere_run(seed: int) -> tuple[int, float]:
    sphere = qd.problems.Sphere(100)
    search = qd.illuminate(
        sphere,
        x0=np.zeros(100),
        sigma=0.5,
        ranges=sphere.ranges,
        dims=(100, 100),
        qd_score_offset=0,
        evaluations=SPHERE_BUDGET,
        callback=lambda search: search.archive.stats.qd_score >= SPHERE_BEST,
        seed=seed,
    )
    return search.evaluations, search.archive.stats.qd_score


def sphere(each_seed: Callable) -> Rows:
    spent, scores = np.transpose(each_seed(sphere_run))
    yield [
        f"{(scores >= SPHERE_BEST).sum()} of {len(scores)}",
        f"{np.median(spent):,.0f}",
        f"{spent.max():,.0f}",
    ]


@cache
def airfoils() -> Problem:
    """The example's lift-to-drag ratio and bounds, over an airfoil's greatest thickness and camber."""
    example = runpy.run_path("examples/airfoils.py")

    def evaluate(solutions):
        upper, lower = example["surfaces"](solutions)
        ratio = example["lift_to_drag"](example["render"](solutions))
        return np.where(ratio > 0, ratio, np.nan), np.column_stack(
            [(upper - lower).max(1), (upper + lower).max(1) / 2]
        )

    bounds = np.quantile(example["real_airfoils"](), [0.01, 0.99], axis=0).T
    return Problem(evaluate, list(map(tuple, bounds)), [(0.02, 0.24), (0, 0.12)])


def airfoil_run(tier: Tier, seed: int) -> list[float]:
    """`illuminate`'s score, and that of a run of `map_elites` with each multiple of the budget."""
    plain = [(qd.map_elites, tier._replace(budget=each * tier.budget)) for each in AIRFOIL_MULTIPLES[tier]]
    return [
        run(method, airfoils(), sizes, seed).archive.stats.qd_score
        for method, sizes in [(qd.illuminate, tier), *plain]
    ]


def airfoil(each_seed: Callable) -> Rows:
    for tier, multiples in AIRFOIL_MULTIPLES.items():
        score, *plain = np.median(each_seed(partial(airfoil_run, tier)), axis=0)
        saving = np.exp(np.interp(score, np.maximum.accumulate(plain), np.log(multiples)))
        yield [
            f"{tier.budget:,}",
            f"{plain[0]:,.0f}",
            f"{score:,.0f}",
            f"{'over ' * bool(score > max(plain))}{saving:.1f}",
        ]


def prediction(name: str, seed: int) -> list[float]:
    problem = (standard.PROBLEMS[SMALL] | tuning.PROBLEMS[SMALL])[name]
    search = run(qd.illuminate, problem, SMALL, seed)
    predicted = qd.predict_map(search, (25, 25), seed=seed)
    elites, evaluate = predicted.data(), problem.for_qdfast()["evaluate"]
    objective, measures = evaluate(predicted.solution_form.batch(elites["solution"]))
    trials = qd.GridArchive(solution_dim=predicted.solution_dim, dims=(25, 25), ranges=problem.ranges)
    trials.add(
        np.zeros((SMALL.budget, predicted.solution_dim)), *map(search.trials().get, ["objective", "measures"])
    )
    return [
        trials.stats.qd_score,
        predicted.stats.qd_score,
        qd.rescore(predicted, evaluate, samples=1).stats.qd_score,
        np.mean(np.abs(objective - elites["objective"]) <= 2 * elites["objective_error"]),
        elites["chance"].mean(),
        np.mean(predicted.index_of(measures) == elites["index"]),
    ]


def predicted(each_seed: Callable) -> Rows:
    for name in "arm4", "wing", "twisted12", "waves", "beams":
        figures = np.median(each_seed(partial(prediction, name)), axis=0)
        yield [name, *(f"{each:.0f}" for each in figures[:3]), *(f"{each:.0%}" for each in figures[3:])]


def form_cases(seed: int) -> dict[str, tuple[Callable, dict]]:
    """The arm of eight joints in each form: its function, and its options."""
    arm, rng = standard.arm(8).evaluate, np.random.default_rng(seed)

    def failing(x, mark):
        return np.where(np.abs(x[:, 2:5] - 0.5).max(axis=1) > 0.2, mark, arm(x)[0]), arm(x)[1]

    def constrained(x):
        return qd.Result(
            *arm(x), violation=np.column_stack([np.square(x - 0.55).sum(axis=1) - 0.15, x[:, 0] - x[:, 1]])
        )

    return {
        "Two constraints": (constrained, {}),
        "Most of the box fails": (partial(failing, mark=np.nan), {}),
        "The same, marked by -1e9": (partial(failing, mark=-1e9), {}),
        "Noise of 0.02": (lambda x: tuple(rng.normal(each, 0.02) for each in arm(x)), {"noisy": True}),
        "Two objectives": (
            lambda x: (np.column_stack([arm(x)[0], 1 - np.abs(x - 0.2).mean(axis=1)]), arm(x)[1]),
            {"objectives": 2, "qd_score_offset": [0, 0]},
        ),
        "Unknown ranges": (arm, {"ranges": None}),
        "Eight asynchronous workers": (arm, {"workers": 8, "executor": ThreadPoolExecutor(8)}),
        "None of these": (arm, {}),
    }


def form_scores(name: str, seed: int) -> list[float]:
    scores, plain = [], standard.arm(8)
    for method, multiple in (qd.illuminate, 1), (qd.map_elites, 1), (qd.map_elites, 10):
        evaluate, options = form_cases(seed)[name]
        given = plain.for_qdfast() | {"evaluate": evaluate, "dims": (10, 10)} | options
        archive = method(**given, evaluations=multiple * SMALL.budget, seed=seed).archive
        if archive.noisy:
            archive = qd.rescore(archive, plain.evaluate, samples=1)
        archive = archive.rebin((10, 10), ranges=plain.ranges)
        scores.append(
            archive.stats.qd_score if "objectives" in options else archive.data("objective").clip(0).sum()
        )
    return scores


def forms(each_seed: Callable) -> Rows:
    for name in form_cases(0):
        yield [name, *(f"{each:.1f}" for each in np.median(each_seed(partial(form_scores, name)), axis=0))]


def cost_of(genes: int, measures: int, budget: int) -> float:
    """The seconds for an evaluation, less those in the function."""
    mixing, spent = np.random.default_rng(0).normal(0, genes**-0.5, (genes, measures)), [0.0]

    def evaluate(x):
        started = time.perf_counter()
        result = np.cos(3 * x - 1).mean(axis=1), np.tanh(x @ mixing)
        spent[0] += time.perf_counter() - started
        return result

    cells = {"metric": "cosine"} if measures > 100 else {"ranges": [(-1, 1)] * measures}
    started = time.perf_counter()
    qd.illuminate(evaluate, bounds=[(-1, 1)] * genes, **cells, evaluations=budget, seed=0)
    return (time.perf_counter() - started - spent[0]) / budget


def cost() -> Rows:
    cost_of(2, 2, 50)  # which does the imports
    for genes, measures in (10, 2), (10, 4), (100, 2), (1000, 2), (30, 768):
        yield [
            f"{genes:,}",
            str(measures),
            *(duration(cost_of(genes, measures, each)) for each in (100, 1000, 20_000)),
        ]


def memory() -> Rows:
    for budget in 1000, 20_000, 200_000:
        tracemalloc.start()
        seconds = cost_of(30, 2, budget)
        yield [f"{budget:,}", f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB", duration(seconds)]
        tracemalloc.stop()


def prepare_worker() -> None:
    qd.set_num_threads(1)
    threadpool_limits(1)
    warnings.filterwarnings("ignore", "measure . spans|The balance properties of Sobol")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--bop-seeds", type=int, default=5, help="each takes pyribs half an hour")
    options = parser.parse_args()

    def each_seed(job: Callable, seeds: int = options.seeds) -> list:
        return list(pool.map(job, range(seeds)))

    header = [
        "Budget",
        "Problem",
        "pyribs' best score",
        "Ours",
        "Saving",
        "`map_elites`' saving",
        "Time each",
    ]
    tables = {name: (header, savings(module, each_seed)) for name, module in SETS.items()} | {
        "bop": (
            ["Problem", "`illuminate`, 500", "BOP-Elites, 500", "BOP-Elites, 1,000"],
            bop(each_seed, options.bop_seeds),
        ),
        "sphere": (["Runs that reach 700,777", "Median evaluations", "Most"], sphere(each_seed)),
        "airfoil": (["Budget", "`map_elites`' score", "`illuminate`'s", "Saving"], airfoil(each_seed)),
        "predicted": (
            [
                "Problem",
                "Score of the trials",
                "Predicted",
                "True",
                "Within two errors",
                "Mean chance",
                "In their cells",
            ],
            predicted(each_seed),
        ),
        "forms": (["Form", "`illuminate`, 500", "`map_elites`, 500", "5,000"], forms(each_seed)),
        "cost": (["Genes", "Measures", "Budget of 100", "1,000", "20,000"], cost()),
        "memory": (["Budget", "Peak of Python and NumPy", "Time each, while traced"], memory()),
    }
    warnings.filterwarnings("ignore", "measure . spans")
    with ProcessPoolExecutor(initializer=prepare_worker) as pool:
        for name in options.tables or tables:
            print_table(*tables[name])


if __name__ == "__main__":
    main()
