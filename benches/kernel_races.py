"""Each Rust kernel against NumPy, SciPy and OpenCV."""

import itertools
from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import pdist, squareform

import baselines
import qdfast as qd
from reference import arm, meta, shapes
from timing import Result, fastest, require


def genes(count: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(*np.transpose(qd.shapes.BOUNDS), (count, 16))


def arm_database(entries: int) -> qd.Database:
    poses = np.random.default_rng(0).random((2 * entries, 8))
    objective, features, _, valid = qd.arm.evaluate(poses)
    database = qd.Database(solution_dim=8, ranges=[(0, 1)] * 14, bin_size=entries)
    database.add(*(column[valid][:entries] for column in (poses, objective, features)))
    return database


def random_maps() -> list[qd.FeatureMap]:
    """As many as one meta-generation builds."""
    genotypes = np.random.default_rng(0).uniform(-1, 1, (5, 182))
    return [qd.FeatureMap("nonlinear", genotype, ranges=[(0, 1)] * 14) for genotype in genotypes]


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
    database, maps = arm_database(10**6), random_maps()
    entries, genotypes = database.data(), [each.genotype.astype(np.float32) for each in maps]
    by_row, objective = entries["features"].astype(np.float32), entries["objective"]
    by_feature = by_row.T.copy()
    ours = lambda: [archive.data("objective") for archive in database.build(maps, [8] * 4)]
    plain = lambda genotype: baselines.cells_of(meta.feature_map("nonlinear", genotype, by_row).T)
    whole = lambda: [objective[baselines.best_rows(plain(genotype), objective)] for genotype in genotypes]
    tuned = lambda: [objective[baselines.rebuild(genotype, by_feature, objective)] for genotype in genotypes]
    kept, *others = (set(np.concatenate(side())) for side in (ours, whole, tuned))
    require(all(len(kept & wanted) > 0.99 * len(kept | wanted) for wanted in others), "the rebuilt maps")
    times = fastest(ours, whole, tuned, rounds=4)
    yield Result("Rebuild 5 nonlinear maps, 10^6 entries", "NumPy float32", 40, times[0], times[1])
    yield Result("The same rebuild", "NumPy tuned to the cache", 40, times[0], times[2])


RACES = [rasterize, symmetry, voronoi, diversity, kinematics, rebuild]
