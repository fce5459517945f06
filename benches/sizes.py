"""Time archive operations beside pyribs at batch sizes from 1 to 100,000, and what has no peer."""

import io
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from ribs import archives, visualize

import qdfast as qd
from timing import duration, fastest, print_table, timed

SIZES = (1, 10, 100, 1000, 10_000, 100_000)
RNG = np.random.default_rng(0)

Calls = list[Callable[[], object]]


def pair(kind: str, measure_dim: int, **settings: object) -> list:
    """Our archive and pyribs', alike and part full."""
    settings |= {"solution_dim": 8, "ranges": [(0, 1)] * measure_dim}
    both, rows = (
        [getattr(library, kind)(**settings) for library in (qd, archives)],
        batch(20_000, measure_dim),
    )
    for archive in both:
        archive.add(*rows)
    return both


def batch(size: int, measure_dim: int) -> tuple[np.ndarray, ...]:
    return RNG.random((size, 8)), RNG.random(size), RNG.random((size, measure_dim))


def adding(both: list, size: int) -> Calls:
    """Objectives rise, so that every batch replaces elites."""
    solution, objective, measures = batch(size, both[0].measure_dim)
    return [
        lambda archive=archive: archive.add(solution, objective + archive.stats.obj_max, measures)
        for archive in both
    ]


def calling(method: str, both: list, size: int) -> Calls:
    argument = size if method == "sample_elites" else RNG.random((size, both[0].measure_dim))
    return [lambda archive=archive: getattr(archive, method)(argument) for archive in both]


def holding(size: int) -> list:
    """Both grids, with exactly this many elites."""
    settings, (solution, objective, _) = (
        {"solution_dim": 8, "dims": (size, 1), "ranges": [(0, size), (0, 1)]},
        batch(size, 2),
    )
    both = [library.GridArchive(**settings) for library in (qd, archives)]
    for archive in both:
        archive.add(solution, objective, np.column_stack([np.arange(size) + 0.5, np.zeros(size)]))
    return both


def remapping(size: int) -> Calls:
    """pyribs has no remap; its users clear the archive and add the elites again."""
    ours, theirs = holding(size)
    measures = ours.data("measures")[::-1].copy()

    def again() -> None:
        solution, objective = theirs.data(["solution", "objective"], "tuple")
        theirs.clear()
        theirs.add(solution, objective, measures)

    return [lambda: ours.remap(measures), again]


def by_size() -> Iterator[list[str]]:
    grid, annealed = (
        pair("GridArchive", 2, dims=(100, 100)),
        pair("GridArchive", 2, dims=(100, 100), learning_rate=0.1, threshold_min=0),
    )
    cvts = {
        dim: pair("CVTArchive", dim, centroids=RNG.random((count, dim)))
        for dim, count in ((2, 10_000), (8, 10_000), (50, 1000))
    }
    operations: dict[str, Callable[[int], Calls]] = {
        "grid `add`": lambda size: adding(grid, size),
        "grid `add` with a learning rate": lambda size: adding(annealed, size),
        **{
            f"CVT `add`, {dim} measures": lambda size, both=both: adding(both, size)
            for dim, both in cvts.items()
        },
        "`retrieve`": lambda size: calling("retrieve", grid, size),
        "`sample_elites`": lambda size: calling("sample_elites", grid, size),
        "`data()` of that many elites": lambda size: [archive.data for archive in holding(size)],
        "`remap` of that many": remapping,
        "`pickle` and back": lambda size: [
            lambda archive=archive: pickle.loads(pickle.dumps(archive)) for archive in holding(size)
        ],
    }
    for name, calls in operations.items():
        times = (fastest(*calls(size), rounds=2, seconds=0.02) for size in SIZES)
        yield [name, *(f"{duration(ours)}, {theirs / ours:.1f}x" for ours, theirs in times)]
    voronoi = qd.VoronoiArchive(solution_dim=8, measure_dim=8, capacity=512)
    voronoi.add(*batch(512, 8))
    yield [
        "Voronoi `add`, 512 elites (no peer)",
        *(duration(*fastest(*adding([voronoi], size), rounds=1)) for size in SIZES),
    ]


def others(folder: Path) -> Iterator[list[str]]:
    ours, theirs = pair("GridArchive", 2, dims=(1000, 1000))
    everywhere = *batch(10**6, 2)[:2], np.indices((1000, 1000)).reshape(2, -1).T / 1000 + 5e-4
    ours.add(*everywhere), theirs.add(*everywhere)

    def picture(draw: Callable, archive: object) -> None:
        figure = Figure()
        draw(archive, ax=figure.add_subplot())
        figure.savefig(io.BytesIO())

    def python(*arguments: str) -> Callable[[], object]:
        return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    def sphere(solutions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return -solutions.var(axis=1), solutions

    def discs(solutions: np.ndarray) -> np.ndarray:
        across = np.linspace(0, 1, 64)
        x, y, radius = solutions.T[:, :, None, None]
        return (across - x) ** 2 + (across[:, None] - y) ** 2 < radius**2 / 4

    races: dict[str, tuple[str, Calls]] = {
        "Heatmap of a million elites": (
            "pyribs",
            [lambda: picture(qd.plot.heatmap, ours), lambda: picture(visualize.grid_archive_heatmap, theirs)],
        ),
        "Scatter of a million elites": ("", [lambda: picture(qd.plot.scatter, ours)]),
        "Save a million elites": ("", [lambda: ours.save(folder / "ours.npz")]),
        "Load them": ("", [lambda: qd.load(folder / "ours.npz")]),
        "`import qdfast`": ("NumPy", [python("-c", "import qdfast"), python("-c", "import numpy")]),
        "Import it and get `qd.map_elites`": (
            "NumPy",
            [python("-c", "from qdfast import map_elites"), python("-c", "import numpy")],
        ),
        "`qdfast --help`": ("", [python("-m", "qdfast", "--help")]),
    }
    for name, (peer, calls) in races.items():
        first, *second = fastest(*calls, rounds=3, seconds=0.01)
        yield [name, duration(first), f"{peer}: {duration(*second)}" if peer else ""]
    box = [(0, 1)] * 8
    seconds, _ = timed(
        lambda: qd.meta_evolve(
            sphere, lambda elites: len(elites["objective"]), bounds=box, ranges=box, seed=0
        )
    )
    yield ["`meta_evolve` on a NumPy problem, 10^6 evaluations", duration(seconds), ""]
    seconds, _ = timed(
        lambda: qd.auto_voronoi_elites(qd.shapes.symmetry, render=discs, bounds=box[:3], seed=0)
    )
    yield ["`auto_voronoi_elites` on a NumPy problem, with training", duration(seconds), ""]


if __name__ == "__main__":
    print_table(["Our time, and times faster than pyribs", *(f"{size:,}" for size in SIZES)], by_size())
    with tempfile.TemporaryDirectory() as name:
        print_table(["Work", "qdfast", "Beside it"], others(Path(name)))
