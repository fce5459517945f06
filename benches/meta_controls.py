"""Control of the mutation rate and of the generations for each map, against fixed values, on the arm."""

import argparse
from collections.abc import Iterator

import numpy as np
from scipy.stats import ttest_ind

from qdfast.experiments import arm_paper
from timing import print_table

CONTROLS = {
    "Static, as in the paper": {},
    "Mutation rate, annealed": {"mutation_control": "annealing"},
    "Mutation rate, by a gene": {"mutation_control": "gene"},
    "Generations, annealed": {"generations_control": "annealing"},
    "Generations, by a gene": {"generations_control": "gene"},
}


def outcome(control: dict[str, str], evaluations: int, seed: int) -> tuple[float, float, float]:
    """The meta-fitness, the percentage of targets reached under damage, and the mean objective."""
    archive = arm_paper.evolve_arm(evaluations=evaluations, seed=seed, **control).archive
    scores = arm_paper.score_poses(archive.data("solution"), seed)
    return scores["meta_fitness"], 100 * scores["coverage"], scores["mean_objective"]


def rows(evaluations: int, seeds: range, only: str) -> Iterator[list[str]]:
    static = None
    for name, control in CONTROLS.items():
        if control and not name.startswith(only):
            continue
        runs = np.array([outcome(control, evaluations, seed) for seed in seeds])
        static = runs if static is None else static
        mean, deviation = runs.mean(axis=0), runs.std(axis=0, ddof=1)
        p_values = [f"{p:.2g}" if control else "" for p in ttest_ind(runs, static, equal_var=False).pvalue]
        fitness, reached = f"{mean[0]:,.0f} ± {deviation[0]:,.0f}", f"{mean[1]:.1f} ± {deviation[1]:.1f}%"
        yield [name, fitness, p_values[0], reached, p_values[1], f"{mean[2]:.4f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("control", nargs="?", default="", help="only the rows that start with this")
    parser.add_argument("--evaluations", type=int, default=15_000_000)
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--first-seed", type=int, default=1)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    header = ["Control", "Meta-fitness (m)", "p", "Targets reached under damage", "p", "Mean objective"]
    print_table(header, rows(options.evaluations, seeds, options.control))
