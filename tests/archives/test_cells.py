import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import qdfast as qd


def line(cells=10, span=(0, 1), **more):
    return qd.GridArchive(solution_dim=1, dims=[cells], ranges=[span], **more)


def test_extreme_measures():
    assert line().index_of([[1e9], [1e300], [-1e300]]).tolist() == [9, 9, 0]
    assert line(span=(0, 1e-7)).index_of([[0.05e-7], [0.55e-7], [0.95e-7]]).tolist() == [0, 5, 9]


@given(st.integers(1, 500), st.sampled_from([(0, 1), (-256, 256), (0.1, 0.7), (1e6, 1e6 + 1), (-3e-9, 1e-9)]))
def test_an_edge_belongs_to_the_cell_above(cells, span):
    archive = line(cells, span)
    edges = archive.boundaries[0][:, None]
    assert archive.index_of(edges[:-1]).tolist() == list(range(cells))
    assert archive.index_of(np.nextafter(edges[1:], -np.inf)).tolist() == list(range(cells))


def test_rows_are_judged_against_the_archive_before_the_batch():
    archive = line()
    archive.add([[0]], [3], [0.05])
    added = archive.add([[1], [2], [3], [4], [5], [6]], [5, 5, 4, 3, -1, -2], [0.05] * 4 + [0.95] * 2)
    assert added["status"].tolist() == [1, 1, 1, 0, 2, 2]
    assert added["value"].tolist() == [2, 2, 1, 0, -1, -2]
    assert archive.data("solution").tolist() == [[1], [5]]


def test_totals_do_not_drift():
    archive = line()
    archive.add([[0], [0]], [-1e18, 1.5], [0, 1])
    archive.add([[0]], [2], [0])
    assert archive.stats.qd_score == 3.5


def test_a_learning_rate_moves_thresholds_and_keeps_the_best():
    archive = line(learning_rate=0.5, threshold_min=0)
    steps = [
        (archive.add_single([0], score, [0])["value"], archive.data("threshold")[0]) for score in (10, 6, 5)
    ]
    assert steps == [(10, 5), (1, 5.5), (-0.5, 5.5)]
    assert archive.data("objective") == [10]
    archive.remap([[1]])
    assert archive.data("threshold") == [0]


def test_a_solution_below_threshold_min_is_kept_but_not_new():
    archive = line(learning_rate=0.5, threshold_min=0)
    assert (archive.add_single([0], -1, [0])["status"], len(archive)) == (0, 1)
    assert archive.add_single([0], 1, [0])["status"] == 2


def test_a_trillion_cells(rng):
    archive = qd.GridArchive(solution_dim=100, dims=[10] * 12, ranges=[(0, 1)] * 12)
    measures = rng.random((1000, 12))
    archive.add(np.zeros((1000, 100)), np.zeros(1000), measures)
    np.testing.assert_array_equal(archive.int_to_grid_index(archive.data("index")), np.floor(10 * measures))


@pytest.mark.parametrize(("count", "dim"), [(1, 1), (33, 2), (700, 3), (300, 20)])
def test_cvt_finds_the_nearest_centroid_after_scaling(rng, count, dim):
    scale = 4.0 ** np.arange(dim)
    centroids, queries = rng.integers(0, 9, (count, dim)) / 8, rng.integers(-4, 21, (500, dim)) / 16
    archive = qd.CVTArchive(solution_dim=1, centroids=centroids * scale, ranges=[(0, top) for top in scale])
    np.testing.assert_array_equal(
        archive.index_of(queries * scale), cdist(queries, centroids, "sqeuclidean").argmin(axis=1)
    )


def test_cvt_spreads_over_unequal_ranges(rng):
    archive = qd.CVTArchive(solution_dim=1, centroids=100, ranges=[(0, 1), (0, 1000)])
    error = cdist(rng.random((20_000, 2)), archive.centroids / [1, 1000], "sqeuclidean").min(axis=1).mean()
    assert error < 1.02 / 600  # a 10 x 10 grid has 1 / 600


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: line(span=(1, 0)), r"ranges\[0\]"),
        (lambda: line(span=(1, 1)), r"ranges\[0\]"),
        (lambda: line(0), r"dims\[0\]"),
        (lambda: line(learning_rate=0.1), "threshold_min"),
        (lambda: line(learning_rate=np.nan, threshold_min=0), "learning_rate"),
        (lambda: qd.GridArchive(solution_dim=1, dims=[10] * 19, ranges=[(0, 1)] * 19), "limit"),
        (lambda: qd.CVTArchive(solution_dim=1, centroids=0, ranges=[(0, 1)]), "centroids"),
        (lambda: qd.VoronoiArchive(solution_dim=1, measure_dim=1, capacity=0), "capacity"),
        (lambda: qd.GaussianEmitter(sigma=0), "sigma"),
        (lambda: qd.IsoLineEmitter(iso_sigma=[1, -1]), "iso_sigma"),
        (lambda: qd.CMAEmitter(sigma=np.nan), "sigma"),
    ],
)
def test_senseless_settings_are_refused_by_name(make, name):
    with pytest.raises(ValueError, match=name):
        make()


def test_count_k_is_in_cell_k():
    for size in range(2, 201):
        assert line(size, (0, size)).index_of(np.arange(size)[:, None]).tolist() == list(range(size))


@given(st.integers(1, 300), st.integers(-(10**6), 10**6), st.integers(1, 50), st.sampled_from([1, 10, 1000]))
def test_whole_numbers_and_decimals_on_edges_are_in_the_cell_above(cells, first, step, divisor):
    edges = (first + step * np.arange(cells + 1)) / divisor
    archive = line(cells, (edges[0], edges[-1]))
    np.testing.assert_array_equal(archive.boundaries[0], edges)
    assert archive.index_of(edges[:-1, None]).tolist() == list(range(cells))


@pytest.mark.parametrize("end", [np.pi, 1 / 3, 1e-200, 8e307])
def test_zero_is_the_middle_edge_of_any_symmetric_range(end):
    for half in range(1, 60):
        assert line(2 * half, (-end, end)).index_of_single([0]) == half


def test_threshold_min_without_a_learning_rate_turns_solutions_away():
    archive = line(threshold_min=0)
    added = archive.add([[0], [1], [2]], [-5, 0, 3], [0, 0.5, 1])
    assert (added["status"].tolist(), added["value"].tolist()) == ([0, 0, 2], [-5, 0, 3])
    assert archive.data("solution").tolist() == [[2]]
    guessing = line(threshold_min="auto")
    assert [guessing.add_single([0], score, [place])["status"] for score, place in [(9, 0), (-1e9, 1)]] == [
        2,
        2,
    ]


def test_an_automatic_minimum_gives_the_thresholds_that_it_would_have_from_the_start():
    """While every row beats its threshold, only the minimum tells the two archives apart."""
    objective, measures = np.arange(200.0) - 100 * np.tile([0, 1, 2, 3], 50), np.tile([0, 0.3, 0.6, 0.9], 50)

    def filled(minimum):
        archive = line(learning_rate=0.02, threshold_min=minimum)
        for score, place in zip(objective.reshape(-1, 4), measures.reshape(-1, 4), strict=True):
            assert archive.add(np.zeros((4, 1)), score, place)["status"].all()
        return archive

    adapting = filled("auto")
    low, middle = adapting.data("objective")[[3, 1]]
    assert adapting.threshold_min == pytest.approx(low - 2 * (middle - low), rel=0.05)
    np.testing.assert_allclose(adapting.data("threshold"), filled(adapting.threshold_min).data("threshold"))


def test_extents_count_every_valid_row():
    archive = line()
    archive.add(np.zeros((5, 1)), [9, 1, 1, 1, np.nan], [1, 14, -2, 0.5, 99])
    assert list(vars(copy.deepcopy(archive).extents).values()) == [[-2], [14], [0.5]]


@given(st.integers(0, 999), st.integers(1, 40), st.sampled_from([2, 12]), st.sampled_from([3, 1000]))
def test_following_centroids_never_cost_an_elite(seed, batch, dim, levels):
    rng = np.random.default_rng(seed)
    archive = qd.CVTArchive(
        solution_dim=1, centroids=rng.random((40, dim)) * 50, ranges=[(0, 50)] * dim, follow=150
    )
    points, objective = rng.integers(0, levels, (6 * batch, dim)) / levels, rng.random(6 * batch)
    for rows in np.arange(6 * batch).reshape(6, batch):
        before = archive.data()
        archive.add(rows[:, None], objective[rows], points[rows])
        after = archive.data()
        assert (after["objective"][: len(before["objective"])] >= before["objective"]).all()
        np.testing.assert_array_equal(archive.index_of(after["measures"]), after["index"])
        assert (archive.retrieve(points[rows])[1]["objective"] >= objective[rows]).all()


@pytest.mark.parametrize("penalty", [-1e6, -1e20])
def test_an_automatic_minimum_is_deaf_to_penalties(penalty, rng):
    archive, places = line(100, (0, 100), learning_rate=0.01, threshold_min="auto"), np.arange(100.0)
    archive.add(places[:, None], np.where(places < 30, penalty, -penalty * (places > 98)), places)
    for _ in range(50):
        archive.add(places[:, None], np.where(places < 20, penalty, rng.random(100)), places)
    thresholds = archive.data("threshold")[:99]
    assert -1 < archive.threshold_min <= thresholds.min() <= thresholds.max() <= 1


def test_following_centroids_keep_every_elite_through_a_remap(rng):
    archive = qd.CVTArchive(solution_dim=1, centroids=50, ranges=[(-1, 1)] * 12, follow=400)
    for _ in range(10):
        archive.add(rng.random((50, 1)), rng.random(50), 0.5 + 0.1 * rng.random((50, 12)))
    assert len(archive) == 50
    archive.remap(-archive.data("measures"))
    assert len(archive) == 50
