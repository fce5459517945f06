"""Against the real pyribs."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from ribs import archives, emitters, visualize
from ribs.schedulers import Scheduler

import qdfast as qd
from small_problems import ARCHIVES, BOUNDS, RANGES, bowl


def by_index(archive):
    data = archive.data(["index", "solution", "objective", "measures"])
    return {name: column[np.argsort(data["index"])] for name, column in data.items()}


@pytest.mark.parametrize("annealing", [{}, {"learning_rate": 0.3, "threshold_min": -1.5}])
def test_the_same_batches_give_the_same_results(rng, annealing):
    settings = {"solution_dim": 4, "dims": (7, 5), "ranges": RANGES, "qd_score_offset": -9}
    ours, theirs = (library.GridArchive(**settings, **annealing) for library in (qd, archives))
    results = archives.GridArchive(**settings)
    for _ in range(25):
        solution = rng.normal(0, 0.7, (40, 4))
        batch = solution, bowl(solution)[0].round(1), solution[:, :2]  # rounded, for ties
        added, wanted = ours.add(*batch), theirs.add(*batch)
        results.add(*batch)
        np.testing.assert_array_equal(added["status"], wanted["status"])
        np.testing.assert_allclose(added["value"], wanted["value"], atol=1e-12)
    np.testing.assert_equal(by_index(ours), by_index(results))
    for name in "num_elites", "coverage", "qd_score", "norm_qd_score", "obj_max", "obj_mean":
        assert getattr(ours.stats, name) == pytest.approx(getattr(results.stats, name))


PLOTS = {
    "grid": visualize.grid_archive_heatmap,
    "annealed": visualize.grid_archive_heatmap,
    "cvt": visualize.cvt_archive_heatmap,
    "voronoi": visualize.proximity_archive_plot,
}


@pytest.mark.parametrize("kind", ARCHIVES)
def test_their_scheduler_emitters_and_plots_run_on_our_archives(kind):
    archive, start = ARCHIVES[kind](), {"x0": np.zeros(4), "batch_size": 12, "seed": 0}
    scheduler = Scheduler(
        archive,
        [
            emitters.GaussianEmitter(archive, sigma=0.3, **start),
            emitters.IsoLineEmitter(archive, **start),
            emitters.EvolutionStrategyEmitter(archive, sigma0=0.3, **start),
        ],
    )
    for _ in range(25):
        scheduler.tell(*bowl(scheduler.ask()))
    assert archive.stats.coverage > 0.7
    ax = Figure().add_subplot()
    PLOTS[kind](archive, ax=ax)
    if kind == "cvt":  # its cells hold only colours, and an empty one is transparent
        assert np.count_nonzero(ax.collections[0].get_facecolor()[:, 3]) == len(archive)
    else:
        drawn = np.ma.masked_invalid(ax.collections[0].get_array()).compressed()
        np.testing.assert_array_equal(np.sort(drawn), np.sort(archive.data("objective")))


GRID = {"solution_dim": 4, "dims": (7, 5), "ranges": RANGES}


def filled(archive, count=200):
    solution = np.random.default_rng(0).uniform(-1, 1, (count, 4))
    archive.add(solution, *bowl(solution))
    return archive


@pytest.mark.parametrize(
    "types", [{"dtype": np.float32}, {"solution_dtype": "f4"}, {"measures_dtype": np.float32}]
)
def test_dtypes_round_as_theirs_do_and_are_saved(types, path):
    ours, theirs = (filled(library.GridArchive(**GRID, **types)) for library in (qd, archives))
    ours.save(path)
    for archive in ours, qd.load(path), ours.rebin((7, 5)):
        for name in "solution", "objective", "measures", "threshold":
            assert archive.dtypes[name] == archive.best_elite[name].dtype == theirs.dtypes[name]
        np.testing.assert_equal(by_index(archive), by_index(theirs))


def test_a_function_gets_the_very_float32_solutions_that_are_kept():
    def evaluate(solutions):
        assert solutions.dtype == np.float32
        assert np.abs(solutions.astype(float)).max() <= 0.1
        return bowl(solutions.astype(float))

    search = qd.Search(
        qd.GridArchive(**GRID, solution_dtype=np.float32), [qd.GaussianEmitter()], bounds=[(-0.1, 0.1)] * 4
    )
    search.run(evaluate, 3).tell(*evaluate(search.ask()))
    np.testing.assert_equal(search.archive.data("objective"), evaluate(search.archive.data("solution"))[0])


def test_retessellate_agrees_with_theirs():
    ours, theirs = (filled(library.GridArchive(**GRID)) for library in (qd, archives))
    for archive in ours, theirs:
        archive.retessellate((3, 4))
    np.testing.assert_equal((by_index(ours), ours.cells), (by_index(theirs), 12))
    assert ours.stats.qd_score == pytest.approx(theirs.stats.qd_score)


def test_retessellating_to_the_same_cells_changes_no_figure():
    archive = qd.map_elites(bowl, bounds=BOUNDS, ranges=RANGES, dims=(9, 9), evaluations=2000, seed=0).archive
    before = archive.stats, archive.extents.lowest.tolist()
    archive.retessellate((9, 9))
    assert (archive.stats, archive.extents.lowest.tolist()) == before


def test_a_frame_does_not_take_variables_for_the_columns_of_a_field():
    bounds = dict.fromkeys(("x", "x_0", "x_1"), (0, 1))
    search = qd.map_elites(lambda trial: (trial["x"], trial["x_0"]), bounds=bounds, evaluations=20, seed=0)
    assert next(search.archive.to_pandas()[1:].iterelites()).keys() >= {*bounds, "measures"}


def test_a_search_goes_on_in_the_new_cells(path):
    archive = qd.GridArchive(**GRID)
    search = qd.Search(archive, [qd.GaussianEmitter()], bounds=BOUNDS, seed=0)
    search.run(lambda x: (*bowl(x), {"twice": 2 * x}), 2).archive.retessellate((20, 20))
    search.run(lambda x: (*bowl(x), {"twice": 2 * x}), 9).save(path)
    np.testing.assert_equal(qd.load(path).archive.data("twice"), 2 * archive.data("solution"))
    assert len(archive) > 300


def test_centroids_from_a_file_and_from_samples(rng, tmp_path):
    clumps = np.repeat([[-0.5, 10], [0.5, 90]], 50, axis=0) + rng.normal(0, 0.01, (100, 2))
    own = {"solution_dim": 4, "ranges": [(-1, 1), (0, 100)]}
    found = qd.CVTArchive(
        **own, centroids=2, samples=clumps, nearest_neighbors="brute_force", chunk_size=9
    ).centroids
    np.testing.assert_allclose(np.sort(found, axis=0), [[-0.5, 10], [0.5, 90]], atol=0.01)
    np.save(tmp_path / "centroids.npy", found)
    for path in tmp_path / "centroids.npy", str(tmp_path / "centroids.npy"):
        np.testing.assert_equal(qd.CVTArchive(**own, centroids=path).centroids, found)
    even = qd.CVTArchive(**own, centroids=4, samples=2000, k_means_kwargs={"n_init": 3}).centroids
    np.testing.assert_allclose(np.abs(even - [0, 50]), [[0.5, 25]] * 4, rtol=0.15)


def test_the_data_frame_gives_fields_as_theirs_does():
    ours, theirs = (
        filled(library.GridArchive(**GRID)).data(return_type="pandas").sort_values("index")
        for library in (qd, archives)
    )
    np.testing.assert_equal(ours.get_field("solution"), theirs.get_field("solution"))
    np.testing.assert_equal(list(ours.iterelites()), list(theirs.iterelites()))
    with pytest.raises(KeyError, match="no field 'other'"):
        ours.get_field("other")
    visualize.parallel_axes_plot(filled(qd.GridArchive(**GRID)), ax=Figure().add_subplot())


@pytest.mark.parametrize("order", [1, 2, np.inf])
def test_cqd_score_agrees_with_theirs(rng, order):
    archive, targets = filled(qd.GridArchive(**GRID)), rng.uniform(-1, 1, (3, 4000, 2))
    own = {"target_points": targets, "penalties": 5, "obj_min": -4, "obj_max": 0, "dist_ord": order}
    diagonal = np.linalg.norm([2, 2], order)
    assert qd.cqd_score(archive, **own) == pytest.approx(
        archives.cqd_score(archive, iterations=3, dist_max=diagonal, **own).mean
    )
    drawn = qd.cqd_score(archive, **own | {"target_points": 4000})
    assert drawn == pytest.approx(qd.cqd_score(archive, **own), rel=0.01)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: qd.GridArchive(**GRID, dtype=int), "dtype must be float64"),
        (lambda: qd.GridArchive(**GRID, dtype="f4", solution_dtype="f4"), "give dtype= for all"),
        (lambda: qd.GridArchive(**GRID, epsilon=0.1), "epsilon"),
        (lambda: ARCHIVES["annealed"]().retessellate((2, 2)), "learning_rate"),
        (lambda: ARCHIVES["cvt"](nearest_neighbors="x"), "nearest_neighbors"),
        (lambda: ARCHIVES["cvt"](samples=5), "samples must be at least 60"),
        (lambda: ARCHIVES["cvt"](samples=np.zeros((99, 2))), "different samples"),
        (lambda: qd.CVTArchive(solution_dim=1, ranges=RANGES, centroids=__file__), "np.save"),
        (lambda: qd.cqd_score(filled(ARCHIVES["voronoi"]()), obj_min=0, obj_max=1), "give ranges="),
        (lambda: qd.cqd_score(filled(ARCHIVES["grid"]()), obj_min=1, obj_max=1), "obj_max less obj_min"),
    ],
)
def test_senseless_keywords_are_refused_by_name(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
