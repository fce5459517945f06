"""One table for each form that a problem can take. Name some of them, or leave that out to run all."""

import itertools
import runpy
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import moocore
import numpy as np

import qdfast as qd
from defaults import MIXING, PROBLEMS, ackley
from small_forms import BOUNDS, Problem
from timing import duration, fastest, print_table, timed

EXAMPLES = Path(__file__).parents[1] / "examples"
REDUCER = runpy.run_path(str(EXAMPLES / "speed_reducer.py"))
METHODS = qd.map_elites, qd.cma_me, qd.cma_mae, qd.voronoi_elites
SEEDS, UNIT_SQUARE = range(5), [(0, 1)] * 2
Rows = Iterator[list[str]]


def arm(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A planar arm that should bend evenly, over where its tip is."""
    angles = np.cumsum(np.pi * (2 * x - 1), axis=1)
    return 1 - x.std(axis=1), (np.column_stack([np.sin(angles).mean(1), np.cos(angles).mean(1)]) + 1) / 2


def same(first: dict, second: dict) -> bool:
    return first.keys() == second.keys() and all(np.array_equal(first[name], second[name]) for name in first)


def names() -> Rows:
    for method in METHODS:
        run = partial(Problem(["named"]).run, method, evaluations=1000)
        tables = [run(bounds=dict(order)).trials() for order in itertools.permutations(BOUNDS.items())]
        trials = tables[0]
        is_valid = np.isin(trials["depth"], range(-2, 6)) & (trials["rate"] >= 1e-3) & (trials["rate"] <= 10)
        is_valid &= [loss in BOUNDS["loss"].options for loss in trials["loss"]]
        yield [
            method.__name__,
            f"{sum(same(trials, each) for each in tables)} of {len(tables)}",
            f"{is_valid.mean():.0%}",
        ]


def with_outliers(evaluate):
    def spoiled(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (objective, measures), is_wild = evaluate(x), (1e6 * x[:, :1]) % 1 < 0.02
        return objective, np.where(is_wild, 1e9 * measures, measures)

    return spoiled


def ranges() -> Rows:
    problems = {
        **PROBLEMS,
        "arm, 8 genes": (arm, 8),
        "the same with 2% outliers": (with_outliers(arm), 8),
        "arm, 100 genes": (arm, 100),
    }
    for name, (evaluate, genes) in problems.items():
        row = [name]
        for method, budget, dims in (
            (qd.map_elites, 1000, (10, 10)),
            (qd.map_elites, 50_000, (25, 25)),
            (qd.cma_me, 50_000, (25, 25)),
        ):
            run = partial(
                method, evaluate, bounds=[(0, 1)] * genes, dims=dims, evaluations=budget, qd_score_offset=0
            )
            scores = []
            for seed in SEEDS:
                learned, elites = (
                    run(seed=seed).archive,
                    qd.GridArchive(solution_dim=genes, dims=dims, ranges=UNIT_SQUARE),
                )
                elites.add(*learned.data(["solution", "objective", "measures"], "tuple"))
                archives = (
                    run(seed=seed, ranges=UNIT_SQUARE).archive,
                    learned,
                    learned.rebin(dims, ranges=UNIT_SQUARE),
                    elites,
                )
                scores.append([each.stats.qd_score for each in archives])
            given, *others = np.mean(scores, axis=0)
            row.append(", ".join(f"{each / given:.0%}" for each in others))
        yield row


def minimising() -> Rows:
    for method in METHODS:
        run = partial(method, bounds=[(0, 1)] * 8, ranges=UNIT_SQUARE, evaluations=20_000, seed=0)
        low, high = run(arm, minimize=True).archive, run(lambda x: (-arm(x)[0], arm(x)[1])).archive
        is_same = np.array_equal(low.data("solution"), high.data("solution"))
        yield [method.__name__, f"{len(low):,}", "the same" if is_same else "OTHERS"]


def constraints() -> Rows:
    def evaluate(gearboxes: dict, form: str) -> qd.Result:
        weight, stress, violation = REDUCER["analyse"](gearboxes)
        violation = np.column_stack([violation, weight / 3100 - 1])
        measures = {"stress": stress, "length": gearboxes["length 1"]}
        if form == "NaN":
            return qd.Result(np.where(violation.max(axis=1) > 0, np.nan, weight), measures)
        return qd.Result(
            weight, measures, violation=violation if form == "each" else violation.clip(0).sum(axis=1)
        )

    cells = {"ranges": {"stress": (800, 1100), "length": (7.3, 8.3)}, "dims": (20, 20)}
    for method, form, budget in [
        *itertools.product(METHODS[:3], ["each"], [100_000]),
        *itertools.product(METHODS[:1], ["sum", "NaN"], [100_000]),
        (qd.map_elites, "each", 2000),
    ]:
        run = partial(method, partial(evaluate, form=form), bounds=REDUCER["BOUNDS"], minimize=True, **cells)
        runs = [run(evaluations=budget, seed=seed) for seed in range(10)]
        found = [each for each in runs if not each.archive.empty]
        firsts = [1 + each.trials().get("feasible", ~each.trials()["failed"]).argmax() for each in found]
        yield [
            f"{method.__name__}, {budget:,}",
            form,
            f"{sum(first <= 2000 for first in firsts)}, {len(found)}",
            f"{np.median(firsts):,.0f}, {max(firsts):,}" if found else "",
            f"{np.median([each.archive.stats.coverage for each in runs]):.0%}",
            f"{np.median([each.archive.stats.obj_best for each in found]):,.1f}" if found else "",
        ]


def bowls(x: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Rippled distances to some points, to be minimised over the first two genes."""
    offsets = x[:, None] - np.random.default_rng(count).uniform(0.2, 0.8, (count, x.shape[1]))
    return (np.square(offsets) + 0.01 * (1 - np.cos(30 * offsets))).sum(axis=2), x[:, :2]


def nsga2(evaluate, genes: int, count: int, population: int, budget: int, seed: int) -> np.ndarray:
    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.core.problem import Problem as Theirs
    from pymoo.optimize import minimize

    class Wrapped(Theirs):
        def _evaluate(self, x, out):
            out["F"] = evaluate(x)[0]

    problem = Wrapped(n_var=genes, n_obj=count, xl=0, xu=1)
    return minimize(problem, NSGA2(pop_size=population), ("n_eval", budget), seed=seed).pop.get("X")


def objectives() -> Rows:
    for count in 2, 3:
        evaluate, reference = partial(bowls, count=count), np.full(count, 3.0)
        settings = {
            "ranges": UNIT_SQUARE,
            "dims": (8, 8),
            "objectives": count,
            "minimize": True,
            "qd_score_offset": reference,
        }
        runs: dict[str, list[qd.GridArchive]] = {"qdfast": [], "NSGA-II, 100": [], "NSGA-II, 1,000": []}
        for seed in range(3):
            runs["qdfast"].append(
                qd.map_elites(
                    evaluate, bounds=[(0, 1)] * 10, evaluations=30_000, seed=seed, **settings
                ).archive
            )
            for population in 100, 1000:
                runs[f"NSGA-II, {population:,}"].append(
                    archive := qd.GridArchive(solution_dim=10, **settings)
                )
                archive.add(x := nsga2(evaluate, 10, count, population, 30_000, seed), *evaluate(x))
        for name, archives in runs.items():
            errors, overall = (
                [],
                [moocore.hypervolume(each.data("objective"), reference) for each in archives],
            )
            for archive in archives:
                points, cells = archive.data(["objective", "index"], "tuple")
                volumes = archive.hypervolumes().items()
                errors += [
                    abs(volume - moocore.hypervolume(points[cells == cell], reference))
                    for cell, volume in volumes
                ]
            score = np.median([each.stats.qd_score for each in archives])
            yield [f"{count}", name, f"{score:,.1f}", f"{np.median(overall):.2f}", f"{max(errors):.0e}"]


def noise() -> Rows:
    def shaky(x: np.ndarray, seeds: np.ndarray, deviation: float) -> tuple[np.ndarray, np.ndarray]:
        rng, (objective, measures) = np.random.default_rng(seeds[:4]), arm(x)
        return rng.normal(objective, deviation), rng.normal(measures, deviation)

    run = partial(
        qd.map_elites,
        bounds=[(0, 1)] * 8,
        ranges=UNIT_SQUARE,
        dims=(25, 25),
        evaluations=200_000,
        qd_score_offset=0,
    )
    for deviation in 0, 0.01, 0.05:
        row = [f"{deviation}"]
        for is_noisy in False, True:
            runs = [
                run(partial(shaky, deviation=deviation), noisy=is_noisy, seed=10 + seed) for seed in SEEDS
            ]
            reported = [each.archive.stats.qd_score for each in runs]
            true = [qd.rescore(each, arm, samples=1).stats.qd_score for each in runs]
            row += [
                f"{np.median(reported):.0f}",
                f"{np.median(true):.0f} ({min(true):.0f} to {max(true):.0f})",
            ]
        yield row


def objects() -> Rows:
    for name, file in ("programs.py", "programs.npz"), ("tile_map.py", "levels.npz"):
        command, tables, kills = [sys.executable, EXAMPLES / name], [], 0
        for is_killed in False, True:
            with tempfile.TemporaryDirectory() as folder:
                saved = Path(folder, file)
                # The second kill comes after a save in the middle of the run, if the run lasts that long.
                for seconds in (0.5, 5.5) if is_killed else ():
                    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
                        while not saved.exists():
                            time.sleep(0.01)
                        time.sleep(seconds)
                        kills += process.poll() is None
                        process.kill()
                subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
                trials = qd.load(saved).trials()
                tables.append({name: list(map(repr, column)) for name, column in trials.items()})
        code = [
            line
            for line in (EXAMPLES / name).read_text().splitlines()
            if line.strip()[:1] not in ("", "#", '"')
        ]
        yield [name, f"{len(code)}", f"{kills}", "the same" if same(*tables) else "OTHERS"]


def embeddings() -> Rows:
    for method, size in (qd.map_elites, "cells"), (qd.voronoi_elites, "capacity"):
        calls = []

        def embed(x: np.ndarray, calls: list[float] = calls) -> tuple[np.ndarray, np.ndarray]:
            calls.append(time.perf_counter())
            return ackley(x)[0], (np.maximum(x @ MIXING, 0) + 1) * (0.1 + x[:, :1])

        started = time.perf_counter()
        archive = method(
            embed, bounds=[(0, 1)] * 24, metric="cosine", evaluations=10_000, seed=0, **{size: 1024}
        ).archive
        yield [
            method.__name__,
            f"{len(archive):,} of {archive.cells:,}",
            duration(calls[1] - started),
            duration(time.perf_counter() - started),
        ]


def next_day() -> Rows:
    def named_arm(genes: dict) -> tuple[np.ndarray, dict]:
        objective, tip = arm(np.column_stack(list(genes.values())))
        return objective, {"x": tip[:, 0], "y": tip[:, 1]}

    run = partial(qd.map_elites, named_arm, bounds={f"joint {each}": (0, 1) for each in range(8)}, seed=0)
    searches = [run(evaluations=budget) for budget in (10_000, 100_000)]
    with tempfile.TemporaryDirectory() as folder:
        calls = {
            "`search.trials()`": lambda search: search.trials(),
            "`search.to_csv(path)`": lambda search: search.to_csv(Path(folder, "trials.csv")),
            "`search.archive.rebin((6, 6))`": lambda search: search.archive.rebin((6, 6)),
            "`warm_start=search`": lambda search: run(warm_start=search, generations=0),
            "`qd.compare`, five runs": lambda search: qd.compare({"arm": [search] * 5}),
        }
        for name, call in calls.items():
            yield [
                name,
                *(duration(min(timed(partial(call, each))[0] for _ in range(3))) for each in searches),
            ]


def speed() -> Rows:
    def split(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return x[:, 2], x[:, :2]

    def by_name(genes: dict) -> tuple[np.ndarray, dict]:
        return genes["g2"], {"a": genes["g0"], "b": genes["g1"]}

    plain = {"bounds": [(0, 1)] * 10, "ranges": UNIT_SQUARE}
    mixed = {f"g{gene}": qd.Integer(0, 9) if gene > 6 else (0, 1) for gene in range(10)}
    runs = {
        "Plain, `keep_trials=False`": (split, plain | {"keep_trials": False}),
        "Plain": (split, plain),
        "Named, with integers": (by_name, {"bounds": mixed, "ranges": {"a": (0, 1), "b": (0, 1)}}),
        "Unknown ranges": (split, {"bounds": plain["bounds"], "dims": (50, 50)}),
        "Constraints": (lambda x: qd.Result(*split(x), violation=x[:, 3:6] - 0.8), plain),
        "Two objectives": (lambda x: (x[:, 2:3] * [1, -1] + x[:, 3:5], x[:, :2]), plain | {"objectives": 2}),
        "Noise": (lambda x: (x[:, 2] + NOISE.normal(0, 0.01, len(x)), x[:, :2]), plain | {"noisy": True}),
    }
    columns = []
    for budget, rounds in (100_000, 7), (1_000_000, 2):
        calls = [
            partial(qd.map_elites, evaluate, evaluations=budget, seed=0, **options)
            for evaluate, options in runs.values()
        ]
        columns.append([duration(seconds / budget) for seconds in fastest(*calls, rounds=rounds)])
    yield from ([name, *times] for name, *times in zip(runs, *columns, strict=True))


NOISE = np.random.default_rng(0)
TABLES = {
    names: ["Named variables", "Orders of the names that give the same trials", "Valid solutions"],
    ranges: [
        "Learned ranges: own cells, after `rebin`, elites alone",
        "map_elites, 1,000",
        "map_elites, 50,000",
        "cma_me, 50,000",
    ],
    minimising: ["Minimising", "Elites", "Against the negated objective"],
    constraints: [
        "Speed reducer: method, budget",
        "Violation",
        "Of 10 runs: feasible by 2,000, at all",
        "First feasible: median, latest",
        "Coverage",
        "Lightest",
    ],
    objectives: [
        "Objectives",
        "Method",
        "Summed hypervolume",
        "Of the best front",
        "Largest difference from moocore",
    ],
    noise: ["Noise", "Reported", "True", "`noisy=True`: reported", "True"],
    objects: ["Example", "Lines of code", "Kills", "Trials, against an unbroken run"],
    embeddings: ["768 measures by cosine", "Filled", "First generation", "10,000 evaluations"],
    next_day: ["The next day", "10,000 evaluations", "100,000"],
    speed: ["Time for an evaluation", "100,000 evaluations", "1,000,000"],
}

if __name__ == "__main__":
    warnings.filterwarnings("ignore", "measure . spans|no valid result|.* evaluations failed")
    by_name = {table.__name__: table for table in TABLES}
    for table in [by_name[name] for name in sys.argv[1:]] or TABLES:
        print_table(TABLES[table], table())
