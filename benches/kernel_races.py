"""Each Rust kernel against NumPy, SciPy and OpenCV."""

import itertools
from collections.abc import Iterator

import baselines
import numpy as np
from scipy.spatial.distance import pdist, squareform
from timing import Result, fastest, require

import qdfast as qd
from reference import arm, meta, shapes


def genes(count: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(*np.transpose(qd.shapes.BOUNDS), (count, 16))


def arm_database(entries: int) -> qd.Database:
    poses = np.random.default_rng(0).random((2 * entries, 8))
    objective, features, _, valid = qd.arm.evaluate(poses)
    database = qd.Database(solution_dim=8, ranges=[(0, 1)] * 14, bin_size=entries)
    database.add(*(column[valid][:entries] for column in (poses, objective, features)))
    return database


def random_map() -> qd.FeatureMap:
    return qd.FeatureMap("nonlinear", np.random.default_rng(0).uniform(-1, 1, 182), ranges=[(0, 1)] * 14)


def rasterize() -> Iterator[Result]:
    solutions = genes(4096)
    sides = lambda: qd.shapes.rasterize(solutions), lambda: baselines.rasterize(solutions)
    ours, theirs = (side() for side in sides)
    require(
        (ours & theirs).sum() > 0.88 * (ours | theirs).sum(), "overlap of the shapes"
    )  # OpenCV also sets the outline
    yield Result("Rasterise 4,096 shapes", "NumPy, OpenCV", 8, *fastest(*sides))


def symmetry() -> Iterator[Result]:
    bitmaps = qd.shapes.rasterize(genes(4096))
    sides = lambda: qd.shapes.symmetry(bitmaps), lambda: shapes.symmetry(bitmaps)
    require(np.allclose(*(side() for side in sides), equal_nan=True), "symmetry")
    yield Result("Symmetry of 4,096 bitmaps", "OpenCV, NumPy", 20, *fastest(*sides))


def voronoi() -> Iterator[Result]:
    rng = np.random.default_rng(0)
    start = rng.random((512, 16)), rng.random(512)
    batches = [(rng.random((32, 16)), rng.random(32)) for _ in range(20)]

    def ours() -> np.ndarray:
        archive = qd.VoronoiArchive(solution_dim=16, measure_dim=16, capacity=512)
        for measures, objective in start, *batches:
            archive.add(measures, objective, measures)
        return archive.data("objective")

    def theirs() -> np.ndarray:
        measures, objective = start
        for more, scores in batches:
            measures, objective = np.vstack([measures, more]), np.concatenate([objective, scores])
            kept = baselines.voronoi_survivors(measures, objective, 512)
            measures, objective = measures[kept], objective[kept]
        return objective

    require(np.array_equal(ours(), theirs()), "Voronoi survivors")
    full, feed = qd.VoronoiArchive(solution_dim=16, measure_dim=16, capacity=512), itertools.cycle(range(200))
    full.add(start[0], start[1], start[0])
    points, scores = rng.random((200, 20, 32, 16)), rng.random((200, 20, 32))

    def twenty_adds() -> None:
        turn = next(feed)
        for measures, objective in zip(points[turn], scores[turn], strict=True):
            full.add(measures, objective, measures)

    yield Result(
        "Add 32 to a Voronoi archive of 512",
        "SciPy",
        40,
        *(time / 20 for time in fastest(twenty_adds, theirs)),
    )


def diversity() -> Iterator[Result]:
    bitmaps, reals = qd.shapes.rasterize(genes(512)), np.random.default_rng(0).random((512, 64))
    races = {
        ("Pure diversity of 512 bitmaps", "BLAS, NumPy"): (
            lambda: qd.pure_diversity(bitmaps, metric="hamming"),
            lambda: baselines.linked(baselines.differing_pixels(bitmaps)) / 4096,
        ),
        ("Pure diversity, L^0.1, 512 x 64", "SciPy, NumPy"): (
            lambda: qd.pure_diversity(reals),
            lambda: baselines.linked(squareform(pdist(reals, "minkowski", p=0.1))),
        ),
    }
    for names, sides in races.items():
        require(np.isclose(*(side() for side in sides), rtol=1e-9), names[0])
        yield Result(*names, 10, *fastest(*sides))


def kinematics() -> Iterator[Result]:
    poses = np.random.default_rng(0).random((100_000, 8))
    sides = lambda: qd.arm.evaluate(poses), lambda: arm.evaluate(poses)
    ours, theirs = (side() for side in sides)
    require(np.allclose(ours[0], theirs[0], equal_nan=True) and np.allclose(ours[1], theirs[1]), "the arm")
    yield Result("Arm with 14 features, 100,000 poses", "NumPy", 15, *fastest(*sides))


def rebuild() -> Iterator[Result]:
    database, feature_map = arm_database(10**6), random_map()
    entries = database.data()
    features, objective = np.ascontiguousarray(entries["features"].T, np.float32), entries["objective"]
    sides = (
        lambda: database.build([feature_map], [8] * 4),
        lambda: baselines.rebuild(feature_map.genotype, features, objective),
    )
    kept, wanted = set(sides[0]()[0].data("objective")), set(objective[sides[1]()])
    require(len(kept & wanted) > 0.99 * len(kept | wanted), "the rebuilt map")
    by_row, genotype = features.T.copy(), feature_map.genotype.astype(np.float32)
    ours, blocked, whole = fastest(
        *sides, lambda: baselines.best_rows(baselines.cells_of(meta.feature_map("nonlinear", genotype, by_row).T), objective)
    )
    yield Result("Map rebuild, nonlinear, 10^6 entries", "NumPy float32", 40, ours, whole)
    yield Result("The same rebuild", "NumPy tuned to the cache", 40, ours, blocked)


RACES = [rasterize, symmetry, voronoi, diversity, kinematics, rebuild]
