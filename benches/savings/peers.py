"""pyribs' scores after each number of evaluations. Each run takes long, so its result is kept in a file."""

import json
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import numpy as np
from ribs import archives, emitters, schedulers
from scipy import special

from savings.problem import LARGE, SMALL, Problem, Tier

FOLDER = Path("runs/savings", f"pyribs-{version('ribs')}")
SETUPS = {"line": (0.02, 0.1), "cma-me": (0.05, 0.2), "cma-mae": (0.05, 0.2)}
"""Each method with two sigmas, as shares of the bounds."""
EMITTERS = {SMALL: 1, LARGE: 5}
MULTIPLES = {
    SMALL: (0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50),
    LARGE: (0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 5, 7, 10),
}
"""Of the budget, at which the scores are read."""


def kept(name: str, run: Callable[[], list]) -> list:
    path = FOLDER / f"{name}.json"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(run()))
    return json.loads(path.read_text())


def classic_curves(problem: Problem, tier: Tier, seed: int) -> list[list[float]]:
    """A row of scores for each of the six set-ups."""
    return [_curve(problem, tier, method, sigma, seed) for method in SETUPS for sigma in SETUPS[method]]


def saving(score: float, curves: list, tier: Tier) -> float:
    """How many budgets the best set-up needs for this score. `curves` has `classic_curves` for each seed."""
    best = np.median(curves, axis=0).max(axis=0)
    rising = best + 1e-9 * np.arange(len(best))  # a level stretch counts from its start
    return float(np.exp(np.interp(score, rising, np.log(MULTIPLES[tier]))))


def bop_elites(problem: Problem, budget: int, seed: int) -> list[tuple[int, float]]:
    """The evaluations and the score after each batch, on 10 x 10 cells."""
    genes = len(problem.variables)
    archive = archives.GridArchive(solution_dim=genes, dims=(10, 10), ranges=problem.ranges, seed=seed)
    emitter = emitters.BayesianOptimizationEmitter(
        archive, bounds=[(0, 1)] * genes, num_initial_samples=10 * genes, batch_size=10, seed=seed
    )
    scheduler, curve = schedulers.BayesianOptimizationScheduler(archive, [emitter]), []
    with mock.patch(f"{type(emitter).__module__}.norm", _Normal):
        while emitter.num_evals < budget:
            scheduler.tell(*problem.evaluate_shares(scheduler.ask()))
            curve.append((emitter.num_evals, float(archive.stats.qd_score)))
    return curve


class _Normal:
    """The same numbers as SciPy's frozen distribution, whose making would be most of pyribs' time."""

    def __init__(self, loc: np.ndarray, scale: np.ndarray) -> None:
        self.loc, self.scale = loc, np.where(scale > 0, scale, np.nan)

    def cdf(self, x: np.ndarray) -> np.ndarray:
        return special.ndtr((x - self.loc) / self.scale)

    def pdf(self, x: np.ndarray) -> np.ndarray:
        return np.exp(-(((x - self.loc) / self.scale) ** 2) / 2) / np.sqrt(2 * np.pi) / self.scale


def _curve(problem: Problem, tier: Tier, method: str, sigma: float, seed: int) -> list[float]:
    genes, marks = len(problem.variables), np.multiply(MULTIPLES[tier], tier.budget)

    def grid(**thresholds: float) -> archives.GridArchive:
        sizes = {"solution_dim": genes, "dims": [tier.side] * 2, "ranges": problem.ranges}
        return archives.GridArchive(**sizes, **thresholds, seed=seed)

    def emitter(number: int) -> emitters.EmitterBase:
        shared = {"x0": np.full(genes, 0.5), "batch_size": 32, "seed": 10 * seed + number}
        if method == "line":
            box = [(0, 1)] * genes
            return emitters.IsoLineEmitter(searched, iso_sigma=sigma, line_sigma=0.2, bounds=box, **shared)
        ranker, restart = ("imp", "basic") if method == "cma-mae" else ("2imp", "no_improvement")
        return emitters.EvolutionStrategyEmitter(
            searched, sigma0=sigma, ranker=ranker, restart_rule=restart, selection_rule="mu", **shared
        )

    scored = grid()
    searched = grid(learning_rate=0.05, threshold_min=0) if method == "cma-mae" else scored
    team = [emitter(number) for number in range(EMITTERS[tier])]
    scheduler = schedulers.Scheduler(searched, team, result_archive=None if searched is scored else scored)
    spent, scores = np.arange(rows := 32 * len(team), marks[-1] + rows, rows), []
    for _ in spent:
        scheduler.tell(*problem.evaluate_shares(scheduler.ask()))
        scores.append(scored.stats.qd_score)
    return np.interp(marks, spent, scores).tolist()
