"""The defaults beside settings chosen by hand, on problems that they were not tuned on."""

import inspect
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np

import qdfast as qd
from timing import print_table

SEEDS = range(3)
MIXING = np.random.default_rng(7).normal(size=(24, 768))


def halves(x: np.ndarray) -> np.ndarray:
    return x.reshape(len(x), 2, -1).mean(axis=2)


def ackley(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    z = 10 * (x - 0.35)
    return 20 * np.exp(-0.2 * np.sqrt(np.square(z).mean(1))) + np.exp(np.cos(2 * np.pi * z).mean(1)), halves(
        x
    )


def ridge(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return 1 / (1 + np.square(np.cumsum(x - 0.6, axis=1)).mean(1)), np.column_stack([x.mean(1), 2 * x.std(1)])


def chain(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A chain that should bend evenly, over where its middle link points and how high it ends."""
    angles = np.cumsum(x - 0.5, axis=1)
    places = np.column_stack([np.sin(angles[:, : x.shape[1] // 2]).mean(1), np.sin(angles).mean(1)])
    return 1e-6 * np.exp(-8 * np.square(np.diff(x)).mean(1)), (places + 1) / 2


PROBLEMS = {"Ackley, 14 genes": (ackley, 14), "ridge, 24 genes": (ridge, 24), "chain, 18 genes": (chain, 18)}


def objectives(algorithm, problem: str, **options) -> list[np.ndarray]:
    evaluate, genes = PROBLEMS[problem]
    run = partial(algorithm, evaluate, bounds=[(0, 1)] * genes, ranges=[(0, 1)] * 2, **options)
    return [run(seed=seed).archive.data("objective") for seed in SEEDS]


def score(runs: list[np.ndarray]) -> float:
    return np.mean([run.sum() for run in runs])


def thresholds() -> Iterator[list[str]]:
    for problem, (_, genes) in PROBLEMS.items():
        row = [problem]
        for x0 in None, np.full(genes, 0.5), np.zeros(genes):
            automatic = objectives(qd.cma_mae, problem, x0=x0)
            fixed = np.array([-8, -4, -2, -1, -0.5, 0, 0.25, 0.5]) * automatic[0].max()
            best = max(score(objectives(qd.cma_mae, problem, x0=x0, threshold_min=each)) for each in fixed)
            row.append(f"{score(automatic) / best:.1%}")
        yield row


def budgets() -> Iterator[list[str]]:
    for algorithm in qd.map_elites, qd.cma_me, qd.cma_mae:
        row = [algorithm.__name__]
        for budget in 50, 500, 5000:
            run = partial(objectives, algorithm, evaluations=budget, dims=(20, 20))
            gains = [score(run(each)) / score(run(each, batch_size=256, initial=256)) for each in PROBLEMS]
            row.append(f"{min(gains):.2f} to {max(gains):.2f}")
        yield row


def with_slopes(evaluate):
    """Jacobians by finite differences, which stand in for exact ones and do not count as evaluations."""

    def sloped(x: np.ndarray, needs_jacobian: bool) -> qd.Result:
        if not needs_jacobian:
            return qd.Result(*evaluate(x))
        here = np.column_stack(evaluate(x))
        slopes = [np.column_stack(evaluate(x + step)) - here for step in 1e-6 * np.eye(x.shape[1])]
        return qd.Result(*evaluate(x), jacobian=np.stack(slopes, axis=2) / 1e-6)

    return sloped


def against_map_elites() -> Iterator[list[str]]:
    """The elites of each are scored on the same 20 x 20 cells."""

    def on_grid(algorithm, problem: str, budget: int) -> float:
        (evaluate, genes), ranges, total = PROBLEMS[problem], [(0, 1)] * 2, 0
        has_cells = "dims" in inspect.signature(algorithm).parameters
        own = {"bounds": [(0, 1)] * genes, "evaluations": budget} | ({"dims": (20, 20)} if has_cells else {})
        for seed in SEEDS:
            archive = algorithm(with_slopes(evaluate), ranges=ranges, seed=seed, **own).archive
            total += archive.rebin((20, 20), ranges=ranges).data("objective").sum()
        return total

    plain = {
        (each, budget): on_grid(qd.map_elites, each, budget) for each in PROBLEMS for budget in (2000, 50_000)
    }
    with_cells = qd.cma_me, qd.cma_mae, qd.discount_search, qd.cma_mega, qd.cma_maega
    for algorithm in *with_cells, qd.voronoi_elites, qd.dominated_novelty, qd.novelty_search:
        gains = {case: on_grid(algorithm, *case) / theirs for case, theirs in plain.items()}
        cells = (" / ".join(f"{gains[each, budget]:.2f}" for each in PROBLEMS) for budget in (2000, 50_000))
        yield [algorithm.__name__, *cells]


def embeddings() -> Iterator[list[str]]:
    for measures in 16, 64, 768:

        def embed(x: np.ndarray, measures: int = measures) -> tuple[np.ndarray, np.ndarray]:
            embedding = np.maximum(x @ MIXING[:, :measures], 0) + 1
            return ackley(x)[0], embedding / np.linalg.norm(embedding, axis=1, keepdims=True)

        box = {"bounds": [(0, 1)] * 24, "ranges": [(-1, 1)] * measures}
        archive = qd.map_elites(embed, **box, evaluations=10_000, seed=0).archive
        yield [str(measures), f"{len(archive):,} of {archive.cells:,}"]


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "measure . spans")
    print_table(
        ['"auto" against the best fixed threshold', "From the bounds", "From the centre", "From a corner"],
        thresholds(),
    )
    print_table(["QD score against batches of 256", "50 evaluations", "500", "5,000"], budgets())
    print_table(["QD score against map_elites", "2,000 evaluations", "50,000"], against_map_elites())
    print_table(["Measures of an embedding", "Cells filled"], embeddings())
