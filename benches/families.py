"""`qdfast autove FOLDER` on its defaults, judged on families that these were not tuned on.

python benches/families.py g ü house k:20

A character is taken from every font, a word gives the icons that begin with it, and `:20` keeps twenty.
family_folders.py names the packages. The defaults were tuned on a, i, R, ö, cloud and person.
"""

import argparse
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage
from scipy.spatial.distance import cdist

import qdfast as qd
from family_folders import write_family
from timing import print_table

SHOWN = 20


def parts_and_holes(bitmap: np.ndarray) -> tuple[int, int]:
    return ndimage.label(bitmap, np.ones((3, 3)))[1], ndimage.label(~np.pad(bitmap, 1))[1] - 1


def usual_share(results: np.ndarray, examples: np.ndarray) -> float:
    """Usual numbers are the commonest that cover four fifths of the examples, and any that are as common."""
    seen = Counter(map(parts_and_holes, examples))
    by_rarity = np.sort([seen[parts_and_holes(example)] for example in examples])
    fewest = by_rarity[len(examples) // 5]
    return np.mean([seen[parts_and_holes(result)] >= fewest for result in results])


def median_overlap(shapes: np.ndarray, examples: np.ndarray) -> float:
    overlaps = 1 - cdist(shapes.reshape(len(shapes), -1), examples.reshape(len(examples), -1), "jaccard")
    if shapes is examples:
        np.fill_diagonal(overlaps, 0)
    return np.median(overlaps.max(axis=1))


def diversity(bitmaps: np.ndarray, count: int) -> float:
    """The mean over random choices of `count`."""
    rng = np.random.default_rng(0)
    return np.mean([qd.pure_diversity(rng.permutation(bitmaps)[:count], metric="hamming") for _ in range(20)])


def run(family: str, share: Path, out: Path) -> tuple[np.ndarray, np.ndarray, float]:
    (name, _, most), folder = family.partition(":"), out / family.replace(":", "-")
    write_family(name, share, folder / "examples")
    for path in np.random.default_rng(0).permutation(sorted((folder / "examples").iterdir()))[
        int(most or 10**9) :
    ]:
        path.unlink()
    started = time.perf_counter()
    command = [sys.executable, "-m", "qdfast", "autove", folder / "examples", "--out", folder / "run"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - started
    return qd.read_images(folder / "examples"), np.load(folder / "run/elites.npz")["bitmap"], seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("families", nargs="*", default=["g", "ü", "house", "k:20"])
    parser.add_argument(
        "--share", type=Path, default=Path("/usr/share"), help="where the packages put their files"
    )
    parser.add_argument("--out", type=Path, default=Path("runs/families"))
    options = parser.parse_args()

    rows, figure = [], Figure((12, 1.9 * len(options.families)), layout="constrained")
    for family, ax in zip(
        options.families, figure.subplots(len(options.families), squeeze=False).flat, strict=True
    ):
        examples, results, seconds = run(family, options.share, options.out)
        count = min(len(examples), len(results))
        overlaps = median_overlap(results, examples), median_overlap(examples, examples)
        ratio = diversity(results, count) / diversity(examples, count)
        figures = [
            f"{usual_share(results, examples):.0%} and {usual_share(examples, examples):.0%}",
            "{:.2f} and {:.2f}".format(*overlaps),
            f"{ratio:.2f}",
        ]
        rows.append([family, str(len(examples)), str(len(results)), *figures, f"{seconds:.0f} s"])
        rng = np.random.default_rng(0)
        given, new = (np.resize(rng.permutation(each), (2 * SHOWN, 64, 64)) for each in (examples, results))
        strips = [0.45 * np.hstack(given[:SHOWN]), np.hstack(new[:SHOWN]), np.hstack(new[SHOWN:])]
        ax.imshow(np.vstack(strips), cmap="Greys")
        ax.set_axis_off()
    figure.savefig(options.out / "families.png", dpi=100)
    header = [
        "Family",
        "Examples",
        "Results",
        "Usual parts: results, examples",
        "Overlap: results, examples",
        "Diversity",
        "Time",
    ]
    print_table(header, rows)


if __name__ == "__main__":
    main()
