"""Ranges that are learned, and embeddings that have none."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qdfast as qd
from reference import forms as reference
from small_problems import BOUNDS, bowl


def offer(archive, objective, measures, batch_size):
    for start in range(0, len(objective), batch_size):
        rows = np.arange(start, min(start + batch_size, len(objective)))
        archive.add(rows[:, None], objective[rows], measures[rows])
    return archive


@given(
    st.lists(st.integers(-40, 40) | st.sampled_from([0, 10**9]), min_size=8, max_size=200),
    st.sampled_from([1e-7, 1, 300_001]),
)
def test_a_range_is_the_reach_of_the_usual_values_in_round_numbers(values, unit):
    values = unit * (np.array(values, float) + 0.25)
    archive = offer(qd.GridArchive(solution_dim=1, dims=[10]), values, values, len(values))
    (low, high), (lowest, highest) = archive.present_ranges[0], reference.usual_reach(values)
    if width := highest - lowest:
        assert -1e-9 <= (lowest - low) / width <= 0.04
        assert -1e-9 <= (high - highest) / width <= 0.04
    assert low <= lowest + 1e-9 * width <= high


@pytest.mark.parametrize(
    "make",
    [
        lambda: qd.GridArchive(solution_dim=1, dims=(7, 9)),
        lambda: qd.GridArchive(
            solution_dim=1, dims=(7, 9), ranges=[None, (-5, 5)], learning_rate=0.1, threshold_min="auto"
        ),
        lambda: qd.CVTArchive(solution_dim=1, centroids=40, measure_dim=2),
    ],
)
def test_as_ranges_widen_each_cell_has_the_best_that_was_ever_offered_there(make, rng):
    objective, measures = (
        rng.random(3000),
        rng.uniform(-1, 1, (3000, 2)) * np.geomspace(0.01, 100, 3000)[:, None],
    )
    archive = offer(make(), objective, measures, 25)
    assert archive.interval_size[0] > 1
    best = np.full(archive.cells, -np.inf)
    np.maximum.at(best, archive.index_of(measures), objective)
    np.testing.assert_equal(archive.data("objective"), best[archive.data("index")])
    assert len(archive) == np.isfinite(best).sum()


@pytest.mark.parametrize(
    "outliers", [[1e9], [-1e300, 1e300], np.geomspace(1e2, 1e12, 50)], ids=["one", "huge", "many"]
)
@pytest.mark.parametrize("share", [0.01, 0.15])
def test_outliers_leave_the_cells_to_the_rest(outliers, share, rng):
    measures = np.where(rng.random(2000) < share, rng.choice(outliers, 2000), rng.random(2000))
    measures[0] = outliers[0]
    archive = offer(qd.GridArchive(solution_dim=1, dims=[20]), rng.random(2000), measures, 8)
    np.testing.assert_equal(archive.present_ranges, [[0, 1]])


def test_a_heavy_tail_and_a_rare_count_keep_their_cells(rng):
    measures = np.column_stack(
        [rng.standard_cauchy(5000), rng.integers(1, 10, 5000) * (rng.random(5000) < 0.3)]
    )
    archive = offer(qd.GridArchive(solution_dim=1, dims=(21, 10)), rng.random(5000), measures, 100)
    assert archive.interval_size[0] < 20
    assert (
        len(set(archive.int_to_grid_index(archive.index_of([[0, count] for count in range(10)]))[:, 1])) == 10
    )


def test_a_learned_log_range_passes_over_zero():
    archive = qd.GridArchive(solution_dim=1, dims=[6], ranges=[qd.Real(log=True)])
    offer(archive, np.ones(8), np.array([0, *10.0 ** np.arange(-3, 4)]), 8)
    np.testing.assert_equal(archive.boundaries[0], [0.001, 0.01, 0.1, 1, 10, 100, 1000])


def test_a_thinned_reserve_loses_no_elite_and_resumes(rng, path):
    archive, count = qd.GridArchive(solution_dim=2000, dims=[5]), 0
    for reach in np.geomspace(1, 30, 12):
        objective, count = rng.random(300), count + 300
        best = max(objective.max(), archive.stats.obj_max or 0)
        archive.add(np.zeros((300, 2000)), objective, rng.uniform(0, reach, 300))
        assert archive.stats.obj_max == best
    assert archive.store.kept() < count / 2
    archive.save(path)
    batch = np.zeros((600, 2000)), rng.random(600), rng.uniform(0, 90, 600)
    np.testing.assert_equal(qd.load(path).add(*batch), archive.add(*batch))


@pytest.mark.parametrize("method", [qd.map_elites, qd.cma_me, qd.cma_mae])
def test_learned_ranges_score_as_the_true_ones_do(method):
    def run(**more):
        return method(
            bowl, bounds=BOUNDS, dims=(12, 12), evaluations=10_000, qd_score_offset=-4, seed=0, **more
        ).archive

    learned = run()
    np.testing.assert_equal(learned.present_ranges, BOUNDS[:2])
    assert learned.stats.qd_score > 0.98 * run(ranges=BOUNDS[:2]).stats.qd_score


@pytest.mark.parametrize(
    ("measures", "kind"), [(1, qd.GridArchive), (3, qd.GridArchive), (40, qd.CVTArchive)]
)
def test_the_first_valid_result_tells_the_number_of_measures(measures, kind, rng):
    mixing, calls = rng.normal(size=(4, measures)), []

    def late(x):
        calls.append(x)
        return None if len(calls) <= 9 else qd.Result(-x @ x, x @ mixing, norm=x @ x)

    search = qd.cma_me(qd.one_at_a_time(late), bounds=BOUNDS, initial=4, evaluations=400, seed=0)
    assert (type(search.archive), search.archive.measure_dim, search.archive.stats.failures) == (
        kind,
        measures,
        9,
    )
    trials = search.trials()
    np.testing.assert_equal(trials["failed"], np.arange(400) < 9)
    np.testing.assert_equal(np.isnan(trials["measures"]).all(axis=1), trials["failed"])
    np.testing.assert_equal(trials["norm"], -trials["objective"])


def test_by_cosine_a_row_goes_to_the_centroid_of_the_nearest_direction(rng):
    centroids, rows = rng.normal(size=(50, 30)) * rng.lognormal(0, 3, (50, 1)), rng.normal(size=(200, 30))
    archive = qd.CVTArchive(solution_dim=1, centroids=centroids, metric="cosine")
    wanted = (rows @ centroids.T / np.linalg.norm(centroids, axis=1)).argmax(axis=1)
    for length in 1e-200, 1, 1e200:
        np.testing.assert_equal(archive.index_of(length * rows), wanted)
    assert archive.add_single([0], 1, np.zeros(30))["status"] == 2


@pytest.mark.parametrize(
    ("method", "size"), [(qd.map_elites, {"cells": 128}), (qd.voronoi_elites, {"capacity": 128})]
)
def test_an_embedding_fills_its_cells_whatever_its_length(method, size, rng):
    mixing = rng.normal(size=(4, 768))

    def run(length):
        def embed(x):
            return bowl(x)[0], (np.tanh(x @ mixing) + 2) * length(x)

        return method(embed, bounds=BOUNDS, metric="cosine", evaluations=2000, seed=0, **size).archive

    plain, scaled = run(lambda x: 1), run(lambda x: 2 ** np.round(9 * x[:, :1]))
    assert len(plain) > 0.9 * 128
    np.testing.assert_equal(scaled.data("solution"), plain.data("solution"))


def test_a_learned_count_gets_one_cell_for_each_value_until_there_are_too_many(path):
    archive = qd.GridArchive(solution_dim=1, dims=(10, 10))
    offer(archive, np.ones(8), np.column_stack([np.arange(8) % 4 + 2, np.arange(8) > 3]), 8).save(path)
    for each in archive, qd.load(path):
        assert (each.dims.tolist(), each.stats.coverage, each.boundaries[1].tolist()) == (
            [4, 2],
            1,
            [-0.5, 0.5, 1.5],
        )
    offer(archive, np.ones(20), np.column_stack([np.arange(20), np.zeros(20)]), 20)
    assert archive.dims.tolist() == [10, 2]


def test_negative_values_on_a_learned_log_scale_give_a_warning():
    with pytest.warns(RuntimeWarning, match="measure 'm' spans -1"):
        qd.map_elites(
            lambda x: (x[:, 1], {"m": x[:, 0]}),
            bounds=BOUNDS,
            ranges={"m": qd.Real(log=True)},
            evaluations=2000,
            seed=0,
        )
