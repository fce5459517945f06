"""Which measures give a set of throws that still hits every part of a field when the wind blows?

Meta-evolution answers with evolved measures. The obvious pair, where a throw lands in calm air, gets the
same budget and the same number of cells. Both are then tested in winds that neither has seen.
"""

import argparse
import warnings

import numpy as np

import qdfast as qd

GRAVITY = 9.81
FIELD, PATCHES = 30.0, 16  # the field reaches this far each way, in this many patches a side
STRONGEST_WIND = 12.0
# Speed, elevation, direction, and the seconds in which drag acts on the chosen ball.
BOUNDS = [(2, 30), (0.1, 1.5), (-np.pi, np.pi), (0.5, 6)]
# Where it lands in calm air, its flight time, its drift in a wind of 1 m/s, and then its genes.
RANGES = [(-FIELD, FIELD), (-FIELD, FIELD), (0, 5.5), (0, 3), *BOUNDS]


def evaluate(throws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gentle throws are better. Drag is linear, so a wind just adds drift x wind to the landing point."""
    speed, elevation, direction, lag = throws.T
    climb = speed * np.sin(elevation) + GRAVITY * lag
    time = 2 * speed * np.sin(elevation) / GRAVITY
    for _ in range(5):  # Newton's method for the moment of landing
        decay = np.exp(-time / lag)
        time -= lag * (climb * (1 - decay) - GRAVITY * time) / (climb * decay - GRAVITY * lag)
    carried = lag * (1 - np.exp(-time / lag))
    reach = speed * np.cos(elevation) * carried
    return -speed, np.column_stack(
        [reach * np.cos(direction), reach * np.sin(direction), time, time - carried, throws]
    )


def landings(throws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    objective, features = evaluate(throws)
    return objective, features[:, :2]


def share_hit(throws: np.ndarray, rng: np.random.Generator, winds: int) -> float:
    """The mean share of the field's patches that some throw lands in."""
    _, features = evaluate(throws)
    points = features[:, :2] + features[:, 3:4] * rng.uniform(-STRONGEST_WIND, STRONGEST_WIND, (winds, 1, 2))
    patches = np.floor((points + FIELD) / (2 * FIELD) * PATCHES).clip(-1, PATCHES).astype(int)
    hit = np.zeros((winds, PATCHES + 1, PATCHES + 1), bool)  # the last row and column take the misses
    hit[np.arange(winds)[:, None], patches[..., 0], patches[..., 1]] = True
    return hit[:, :-1, :-1].mean()


def meta_fitness(elites: dict[str, np.ndarray], rng: np.random.Generator) -> tuple[float, int]:
    return share_hit(elites["solution"], rng, winds=8), 8 * len(elites["solution"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evaluations", type=int, default=5_000_000)
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "(measure|feature) 0 spans")  # throws beyond the field are of no use

    results: dict[str, list[tuple[float, float]]] = {"evolved measures": [], "landing point": []}
    for seed in range(options.seeds):
        shared = {"bounds": BOUNDS, "dims": (20, 20), "evaluations": options.evaluations, "seed": seed}
        evolved = qd.meta_evolve(evaluate, meta_fitness, ranges=RANGES, **shared)
        picked = qd.map_elites(landings, ranges=RANGES[:2], **shared)
        for rows, archive in zip(results.values(), (evolved.archive, picked.archive), strict=True):
            rows.append(
                (
                    100 * share_hit(archive.data("solution"), np.random.default_rng(2**40), 500),
                    -archive.stats.obj_mean,
                )
            )
    for name, rows in results.items():
        hit, speed = np.transpose(rows)
        print(f"{name}: {hit.mean():.1f} ± {hit.std():.1f}% of the field, at {speed.mean():.1f} m/s")
    print("Winner:", max(results, key=lambda name: np.mean(results[name], axis=0)[0]))


if __name__ == "__main__":
    main()
