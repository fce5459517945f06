"""AutoVE finds different airfoils with a high lift-to-drag ratio, by parameter search and by latent search.

One VAE serves both. It is trained on the real airfoils that AeroSandbox ships, most of which come from the
UIUC Airfoil Coordinates Database. NeuralFoil gives the scores. Needs `pip install aerosandbox neuralfoil`.
"""

import argparse
from importlib import resources
from pathlib import Path

import aerosandbox
import neuralfoil
import numpy as np
from matplotlib.figure import Figure
from scipy.stats import binom

import qdfast as qd

CONDITIONS = {"alpha": 4, "Re": 1e6, "model_size": "medium"}
LEAST_CONFIDENCE = 0.9
LEAST_THICKNESS = 0.04  # as a Kulfan weight, so that it tapers towards both edges
LEAST_RATIO = 120

ROWS, COLUMNS = 64, 48
BOTTOM, TOP = -0.12, 0.2
ROW_HEIGHT = (TOP - BOTTOM) / ROWS
CHORD = (1 - np.cos(np.pi * (np.arange(COLUMNS) + 0.5) / COLUMNS)) / 2  # denser at both edges
# A solution is Kulfan's eight weights for the upper surface, then eight for the lower.
BASIS = np.sqrt(CHORD) * (1 - CHORD) * binom.pmf(np.arange(8)[:, None], 7, CHORD)


def surfaces(solutions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return solutions[:, :8] @ BASIS, solutions[:, 8:] @ BASIS


def fit(upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
    return np.hstack([surface @ np.linalg.pinv(BASIS) for surface in (upper, lower)])


def render(solutions: np.ndarray) -> np.ndarray:
    """Grey images, whose edge pixels place a surface more finely than a row. Impossible shapes fail."""
    upper, lower = ((surface[:, None] - BOTTOM) / ROW_HEIGHT for surface in surfaces(solutions))
    rows = np.arange(ROWS)[:, None]
    images = ((upper - rows).clip(0, 1) - (lower - rows).clip(0, 1)).clip(0, 1)
    images[((upper < lower - 0.1) | (upper > ROWS) | (lower < 0)).any(axis=(1, 2))] = np.nan
    return images


def read_back(images: np.ndarray) -> np.ndarray:
    """The solution that an image shows: a column's ink is its thickness, centred on its centre of mass."""
    ink = images.sum(axis=1) + 1e-9
    middle = BOTTOM + ROW_HEIGHT * ((np.arange(ROWS) + 0.5) @ images) / ink
    return fit(middle + ROW_HEIGHT * ink / 2, middle - ROW_HEIGHT * ink / 2)


def lift_to_drag(images: np.ndarray) -> np.ndarray:
    solutions = read_back(images)
    kulfan = {"upper_weights": solutions[:, :8].T, "lower_weights": solutions[:, 8:].T}
    aero = neuralfoil.get_aero_from_kulfan_parameters(
        kulfan | {"leading_edge_weight": 0, "TE_thickness": 0}, **CONDITIONS
    )
    thickness = np.subtract(*surfaces(solutions))
    sturdy = (thickness >= LEAST_THICKNESS * np.sqrt(CHORD) * (1 - CHORD)).all(axis=1)
    return np.where(
        sturdy & (aero["analysis_confidence"] >= LEAST_CONFIDENCE), aero["CL"] / aero["CD"], np.nan
    )


def objective(images: np.ndarray) -> np.ndarray:
    """Voronoi-Elites keeps anything unusual, however poor, so poor airfoils must fail outright."""
    ratio = lift_to_drag(images)
    return np.where(ratio >= LEAST_RATIO, ratio, np.nan)


def real_airfoils() -> np.ndarray:
    """Those that fit the picture, as solutions."""
    files = resources.files("aerosandbox.geometry.airfoil").joinpath("airfoil_database").iterdir()
    outlines = []
    for name in sorted(file.name.removesuffix(".dat") for file in files if file.name.endswith(".dat")):
        airfoil = aerosandbox.Airfoil(name).normalize()
        sides = airfoil.upper_coordinates()[::-1], airfoil.lower_coordinates()
        outlines.append([np.interp(CHORD, *side.T) for side in sides])
    solutions = fit(*np.swapaxes(outlines, 0, 1))
    return solutions[np.isfinite(render(solutions)).all(axis=(1, 2))]


def draw_some(figure: Figure, solutions: np.ndarray, scores: np.ndarray) -> None:
    """Twenty-four, evenly from the thinnest to the thickest."""
    upper, lower = surfaces(solutions)
    order = np.argsort((upper - lower).max(axis=1))
    for ax, row in zip(
        figure.subplots(6, 4).flat, order[np.linspace(0, len(order) - 1, 24).astype(int)], strict=True
    ):
        ax.fill_between(CHORD, lower[row], upper[row])
        ax.set(ylim=(BOTTOM, TOP), aspect="equal")
        ax.set_title(f"L/D {scores[row]:.0f}", size=9, pad=0)
        ax.set_axis_off()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/airfoils"))
    parser.add_argument("--generations", type=int, default=1024)
    options = parser.parse_args()

    real = real_airfoils()
    images, bounds = render(real), np.quantile(real, [0.01, 0.99], axis=0).T
    if not (options.out / "vae.npz").exists():
        qd.VAE(latent_dim=6).fit(images, progress=True).save(options.out / "vae.npz")
    shared = {
        "vae": qd.load(options.out / "vae.npz"),
        "capacity": 256,
        "generations": options.generations,
        "seed": 0,
    }
    found = {
        "Parameter search": qd.auto_voronoi_elites(
            objective, render=render, bounds=bounds, initial=real.clip(*bounds.T), **shared, progress=True
        ),
        "Latent search": qd.auto_voronoi_elites(
            objective, images=images, novelty=None, **shared, progress=True
        ),
    }

    print(f"{len(real):,} real airfoils: median L/D {np.nanmedian(lift_to_drag(images)):.0f}")
    figure = Figure((13, 5), layout="constrained")
    for panel, (name, system) in zip(figure.subfigures(1, 2, wspace=0.08), found.items(), strict=True):
        solutions, scores = read_back(system.bitmaps), system.archive.data("objective")
        diversity = qd.pure_diversity(np.hstack(surfaces(solutions)), metric="euclidean")
        failed = system.archive.stats.failures / system.search.evaluations
        print(
            f"{name}: median L/D {np.median(scores):.0f}, best {scores.max():.0f}, "
            f"pure diversity {diversity:.1f}, {failed:.0%} of the evaluations failed"
        )
        panel.suptitle(name)
        draw_some(panel, solutions, scores)
    figure.savefig(options.out / "gallery.png", dpi=90)
    print(f"Wrote {options.out / 'gallery.png'}")


if __name__ == "__main__":
    main()
