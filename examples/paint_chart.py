"""Which measures give a set of cheap paints that fills a colour chart?

A spectrometer reports how much a paint reflects in eight bands, and a customer judges its hue and strength.
No two bands tell the colour, so no pair is the right pair of measures. Meta-evolution finds a function
of all eight. It is compared with MAP-Elites on every pair, each with the same budget and the same cells.
"""

import argparse
import itertools

import numpy as np
from matplotlib.figure import Figure

import qdfast as qd

WAVELENGTHS = np.linspace(420, 665, 8)  # nanometres
HUES, STRENGTHS, STRONGEST = 30, 10, 0.5


def bells(centres: list[float], width: float) -> np.ndarray:
    return np.exp(-0.5 * np.square((WAVELENGTHS - np.array(centres)[:, None]) / width))


ABSORPTION = 3 * bells([410, 460, 505, 545, 590, 635, 680], 28)  # of seven pigments
SENSITIVITY = bells([610, 540, 455], 35)  # to red, green and blue
BOUNDS, RANGES = [(0, 1)] * len(ABSORPTION), [(0, 1)] * len(WAVELENGTHS)


def evaluate(amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Less pigment is better. The features are the shares of light that the paint reflects."""
    return -amounts.sum(axis=1), np.exp(-amounts @ ABSORPTION)


def colours(amounts: np.ndarray) -> np.ndarray:
    return evaluate(amounts)[1] @ SENSITIVITY.T / SENSITIVITY.sum(axis=1)


def swatches(amounts: np.ndarray) -> np.ndarray:
    """The place of each paint on a chart of strengths by hues, row by row."""
    shares = colours(amounts)
    red, green, blue = (shares / shares.sum(axis=1, keepdims=True)).T
    tint = (red - (green + blue) / 2) + 1j * np.sqrt(0.75) * (green - blue)
    hue = np.floor(np.angle(tint) / (2 * np.pi) * HUES) % HUES
    strength = np.minimum(np.floor(np.abs(tint) / STRONGEST * STRENGTHS), STRENGTHS - 1)
    return (strength * HUES + hue).astype(int)


def meta_fitness(elites: dict[str, np.ndarray]) -> float:
    """The percentage of the chart's swatches that some paint matches."""
    return 100 * len(np.unique(swatches(elites["solution"]))) / (HUES * STRENGTHS)


def map_on_pair(pair: tuple[int, int], **shared) -> qd.GridArchive:
    def two_bands(amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        objective, reflected = evaluate(amounts)
        return objective, reflected[:, pair]

    return qd.map_elites(two_bands, ranges=RANGES[:2], **shared).archive


def draw(archives: dict[str, qd.GridArchive], path: str) -> None:
    figure = Figure((9, 4.8), layout="constrained")
    edges = np.linspace(0, 2 * np.pi, HUES + 1), np.arange(STRENGTHS + 1)
    for ax, name in zip(figure.subplots(1, 2, subplot_kw={"polar": True}), archives, strict=True):
        elites, chart = archives[name].data(), np.full((STRENGTHS * HUES, 3), 0.15)
        shown = colours(elites["solution"])
        chart[swatches(elites["solution"])] = shown / shown.max(axis=1, keepdims=True)
        ax.pcolormesh(*edges, chart.reshape(STRENGTHS, HUES, 3))
        ax.set_title(f"{name}: {meta_fitness(elites):.0f}% of the chart")
        ax.set_axis_off()
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evaluations", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--picture", default="paint_chart.png")
    options = parser.parse_args()
    shared = {"bounds": BOUNDS, "dims": (20, 20), "evaluations": options.evaluations, "seed": options.seed}

    evolved = qd.meta_evolve(evaluate, meta_fitness, ranges=RANGES, **shared)
    pairs = {pair: map_on_pair(pair, **shared) for pair in itertools.combinations(range(len(RANGES)), 2)}
    best = max(pairs, key=lambda pair: meta_fitness(pairs[pair].data()))
    bands = " and ".join(f"{WAVELENGTHS[band]:.0f}" for band in best)
    archives = {f"Best pair ({bands} nm)": pairs[best], "Meta-evolution": evolved.archive}
    for name, archive in archives.items():
        print(f"{name}: {meta_fitness(archive.data()):.1f}% of the chart")
    draw(archives, options.picture)


if __name__ == "__main__":
    main()
