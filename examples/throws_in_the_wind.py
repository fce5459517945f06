"""Which measures give a set of throws that still hits every part of a field when the wind blows?

Meta-evolution gets eight candidates and no hint. It settles on the pair that an expert would pick, where a
throw lands in calm air. MAP-Elites on that pair gets the same budget and cells. Both are tested in new winds.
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
FEATURES = ["east", "north", "flight time", "drift", "speed", "elevation", "direction", "drag time"]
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
    parser.add_argument("--evaluations", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    shared = {"bounds": BOUNDS, "dims": (20, 20), **vars(parser.parse_args())}
    warnings.filterwarnings("ignore", "(measure|feature) 0 spans")  # throws beyond the field are of no use

    evolved = qd.meta_evolve(evaluate, meta_fitness, ranges=RANGES, **shared)
    picked = qd.map_elites(landings, ranges=RANGES[:2], **shared)
    selected = evolved.feature_map.selected
    print("Chosen:", " and ".join(FEATURES[index] for index in selected) if selected else "a residual map")
    for name, archive in ("meta-evolution", evolved.archive), ("landing point", picked.archive):
        hit = share_hit(archive.data("solution"), np.random.default_rng(2**40), winds=500)
        print(f"{name}: {hit:.1%} of the field, at {-archive.stats.obj_mean:.1f} m/s")


if __name__ == "__main__":
    main()
