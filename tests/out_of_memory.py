"""Runs each memory-hungry call under a rising cap. It must raise MemoryError until it succeeds."""

import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil

import qdfast as qd

MEGABYTE = 1 << 20


def calls(folder):
    rng = np.random.default_rng(0)
    wide, scores, places = rng.random((4000, 500)), rng.random(4000), rng.random((4000, 2))
    many, poses = rng.random((300_000, 3)), rng.random((100_000, 8))
    unit = [(0, 1)] * 2

    def grid(genes=500):
        return qd.GridArchive(solution_dim=genes, dims=(10**5, 10**5), ranges=unit)

    def evaluate(solutions):
        return solutions[:, 0], solutions[:, 1:3]

    (full := grid()).add(wide, scores, places)
    full.save(folder / "archive")
    (database := qd.Database(solution_dim=8, ranges=unit, capacity=10**5, bin_size=10**5)).add(
        poses, poses[:, 0], poses[:, :2]
    )
    database.save(folder / "database")
    yield "add wide rows", lambda: grid().add(wide, scores, places)
    yield "add many rows", lambda: grid(3).add(many, many[:, 0], many[:, 1:])
    yield "data", full.data
    yield "remap", lambda: full.remap(full.data("measures"))
    yield "save", lambda: full.save(folder / "saved")
    yield "load", lambda: qd.load(folder / "archive")
    yield (
        "voronoi",
        lambda: qd.VoronoiArchive(solution_dim=2, measure_dim=500, capacity=900).add(
            places[:1000], scores[:1000], wide[:1000]
        ),
    )
    yield "cvt", lambda: qd.CVTArchive(solution_dim=1, centroids=many, ranges=[(0, 1)] * 3)
    yield "ask", lambda: qd.Search(full, [qd.IsoLineEmitter(iso_sigma=1, batch_size=4000)]).ask()
    yield (
        "run",
        lambda: qd.Search(grid(), [qd.GaussianEmitter(sigma=0.1)], x0=wide[0] * 0 + 0.5).run(evaluate, 30),
    )
    yield "database", lambda: qd.load(folder / "database")
    yield "build", lambda: database.build([qd.FeatureMap("linear", ranges=unit, measure_dim=2)], (1000, 1000))
    yield "diversity", lambda: qd.pure_diversity(wide[:2000, :200], metric="euclidean")
    yield "markers", lambda: qd.arm.markers(poses)


def main(step):
    limits = resource.getrlimit(resource.RLIMIT_AS)
    with tempfile.TemporaryDirectory() as folder:
        for name, call in calls(Path(folder)):
            call()  # so that its imports and threads are there
            for refusals in range(1000):
                resource.setrlimit(
                    resource.RLIMIT_AS,
                    (psutil.Process().memory_info().vms + (refusals + 1) * step, limits[1]),
                )
                try:
                    call()
                    break
                except MemoryError:
                    pass
                finally:
                    resource.setrlimit(resource.RLIMIT_AS, limits)
            print(name, refusals, sep=":", flush=True)


if __name__ == "__main__":
    main(int(float(sys.argv[1]) * MEGABYTE))
