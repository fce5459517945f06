"""AURORA on a robot arm: learn the measures from the gripper's paths, and score on where the paths end.

python examples/arm_paths.py --out runs/arm-paths

No search but one is told that the end of a path matters, and none has an objective.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from sklearn.decomposition import PCA

import qdfast as qd

JOINTS, MOMENTS = 16, 12
CAPACITY, BATCH, CELLS = 512, 32, 20


def move(solutions: np.ndarray) -> np.ndarray:
    """The gripper's path, shape (n, 12, 2), as the joints turn from a straight arm to the given angles."""
    progress = np.linspace(1 / MOMENTS, 1, MOMENTS)[:, None]
    gripper = np.exp(1j * progress * solutions.cumsum(axis=1)[:, None]).mean(axis=2)
    return np.stack([gripper.real, gripper.imag], axis=2)


def search(bounds: np.ndarray, generations: int, seed: int, **options) -> np.ndarray:
    """The ends of the elites' paths, which are the true measures."""
    sizes = {"capacity": CAPACITY, "batch_size": BATCH, "generations": generations}
    return qd.auto_voronoi_elites(render=move, bounds=bounds, **sizes, seed=seed, **options).phenotypes[:, -1]


def compare(limit: float, generations: int, seed: int) -> dict[str, np.ndarray]:
    """Each gets the same number of evaluations. The searches keep 512 arms, and random sampling keeps all."""
    run = partial(search, np.tile([-limit, limit], (JOINTS, 1)), generations, seed)
    at_random = np.random.default_rng(seed).uniform(-limit, limit, (CAPACITY + BATCH * generations, JOINTS))
    retraining = {"retrain_every": 10, "retrain_growth": 10}
    return {
        "VAE, retrained (AURORA)": run(**retraining),
        "VAE, trained once": run(),
        "PCA, retrained": run(encoder=PCA(2), **retraining),
        "the true measures": run(encoder=lambda paths: paths[:, -1]),
        "random arms": move(at_random)[:, -1],
    }


def coverage(ends: np.ndarray) -> float:
    """The percent of the cells within the arm's length in which a path ends."""
    counts, edges, _ = np.histogram2d(*ends.T, bins=CELLS, range=[(-1, 1)] * 2)
    centres = (edges[1:] + edges[:-1]) / 2
    return 100 * (counts > 0)[np.hypot(centres, centres[:, None]) < 1].mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("runs/arm-paths"))
    parser.add_argument("--generations", type=int, default=1000)
    parser.add_argument("--limit", type=float, default=0.5, help="how far a joint turns, in radians")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()

    runs = [compare(options.limit, options.generations, seed) for seed in range(options.seeds)]
    figure = Figure((14, 3.1), layout="constrained")
    for ax, (name, ends) in zip(figure.subplots(1, len(runs[0])), runs[0].items(), strict=True):
        covered = [coverage(run[name]) for run in runs]
        print(f"{name}: {np.mean(covered):.1f} ± {np.std(covered):.1f}% of the cells")
        ax.add_patch(Circle((0, 0), 1, color="0.92"))
        ax.plot(*ends.T, ".", markersize=4)
        ax.set(title=f"{name}: {covered[0]:.0f}%", aspect="equal")
        ax.set_axis_off()
    options.out.mkdir(parents=True, exist_ok=True)
    figure.savefig(options.out / "ends.png", dpi=80)
    print(f"Wrote {options.out / 'ends.png'}")


if __name__ == "__main__":
    main()
