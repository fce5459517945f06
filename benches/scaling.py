"""How the kernels scale with cores, and how time and memory grow with size."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import qdfast as qd
from kernel_races import arm_database, genes, random_maps
from timing import duration, fastest, print_table

RNG = np.random.default_rng(0)

Call = Callable[[], object]


def voronoi_add(elites: int, batch: int = 32) -> Call:
    archive = qd.VoronoiArchive(solution_dim=16, measure_dim=16, capacity=elites)

    def add(count: int) -> None:
        points = RNG.random((count, 16))
        archive.add(points, RNG.random(count), points)

    add(elites)
    return partial(add, batch)


def grid_add(side: int) -> Call:
    archive = qd.GridArchive(solution_dim=8, dims=(side, side), ranges=[(0, 1)] * 2)
    return partial(archive.add, RNG.random((400, 8)), RNG.random(400), RNG.random((400, 2)))


def cvt_lookup(count: int) -> Call:
    archive = qd.CVTArchive(solution_dim=1, centroids=RNG.random((1000, 6)), ranges=[(0, 1)] * 6)
    return partial(archive.index_of, RNG.random((count, 6)))


KERNELS: dict[str, tuple[Callable[[int], Call], int, int]] = {
    "Rasterise": (lambda count: partial(qd.shapes.rasterize, genes(count)), 32, 4096),
    "Symmetry": (lambda count: partial(qd.shapes.symmetry, qd.shapes.rasterize(genes(count))), 32, 4096),
    "Add 32 to a Voronoi archive": (voronoi_add, 512, 50_000),
    "Pure diversity of bitmaps": (
        lambda count: partial(qd.pure_diversity, qd.shapes.rasterize(genes(count))),
        32,
        2048,
    ),
    "Pure diversity, L^0.1": (lambda count: partial(qd.pure_diversity, RNG.random((count, 64))), 32, 1024),
    "Arm": (lambda count: partial(qd.arm.evaluate, RNG.random((count, 8))), 400, 100_000),
    "Damage test": (
        lambda count: partial(qd.arm.reached_targets, RNG.random((count, 8)), qd.arm.TEST_DAMAGES),
        8,
        4096,
    ),
    "Meta-fitness": (
        lambda count: partial(qd.arm.meta_fitness, {"solution": RNG.random((count, 8))}, RNG),
        400,
        40_000,
    ),
    "Rebuild five maps": (
        lambda count: partial(arm_database(count).build, random_maps(), [8] * 4),
        1000,
        10**6,
    ),
    "CVT lookup": (cvt_lookup, 100, 100_000),
}


def on_threads(count: int, call: Call) -> None:
    qd.set_num_threads(count)
    call()


def cores() -> Iterator[list[str]]:
    for name, (prepare, *sizes) in KERNELS.items():
        cells = []
        for size in sizes:
            call = prepare(size)
            one, two = fastest(
                partial(on_threads, 1, call), partial(on_threads, 2, call), rounds=3, seconds=0.05
            )
            cells.append(f"{size:,}: {duration(two)}, {one / two:.2f}x")
        yield [name, *cells]


def growth() -> Iterator[list[str]]:
    qd.set_num_threads(1)
    yield [
        "Add 32 to 500, 5,000 and 50,000 Voronoi elites, one core",
        ", ".join(map(duration, fastest(*map(voronoi_add, (500, 5000, 50_000))))),
    ]
    yield [
        "Add 400 to grids of 10^4, 10^8 and 10^12 cells",
        ", ".join(map(duration, fastest(*map(grid_add, (10**2, 10**4, 10**6))))),
    ]
    bitmaps = "qd.shapes.rasterize(numpy.random.default_rng(0).random((20_000, 16)))"
    work = f"import numpy, qdfast as qd; qd.pure_diversity({bitmaps})"
    yield ["Pure diversity of 20,000 bitmaps", measured(work)]
    yield [
        "Meta-evolution on the arm, 100 million evaluations",
        measured("from qdfast import papers; arm_paper.evolve_arm(evaluations=10**8, seed=1)"),
    ]


def measured(code: str) -> str:
    """The time and the peak memory of a process of its own. Linux only."""
    report = (
        "print(time.perf_counter() - started, open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    program = f"import time; started = time.perf_counter(); {code}; {report}"
    seconds, kibibytes = subprocess.run(
        [sys.executable, "-c", program], check=True, stdout=subprocess.PIPE
    ).stdout.split()
    return f"{duration(float(seconds))}, {int(kibibytes) * 1024 / 1e6:.0f} MB"


if __name__ == "__main__":
    print_table(["Time on two cores, and speed-up from one", "Small", "Large"], cores())
    print_table(["Growth", "Measured"], growth())
