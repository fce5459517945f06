"""What the one-call functions do when the user chooses nothing."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import qdfast as qd
from fixture_scripts import ONE_CALL_SCRIPTS, count_elites, outcome
from small_problems import BOUNDS, RANGES, area, bowl, boxes

PROBLEM = {"bounds": BOUNDS, "ranges": RANGES, "seed": 0}
SPHERE = qd.problems.Sphere(20)

classic = pytest.mark.parametrize("algorithm", [qd.map_elites, qd.cma_me, qd.cma_mae, qd.voronoi_elites])


def recording(calls, evaluate=bowl):
    return lambda solutions: (calls.append(solutions.copy()), evaluate(solutions))[1]


def batch_sizes(search):
    return np.diff(search.history["evaluations"], prepend=0).tolist()


@classic
@pytest.mark.parametrize("budget", [1, 2, 50, 257, 30_001])
@pytest.mark.parametrize("more", [{}, {"batch_size": 100}, {"x0": [0] * 4}, {"initial": np.eye(4)}], ids=str)
def test_the_budget_is_exact(algorithm, budget, more):
    calls = []
    search = algorithm(recording(calls), evaluations=budget, **PROBLEM, **more)
    assert sum(map(len, calls)) == search.evaluations == budget


@classic
@pytest.mark.filterwarnings("ignore:no valid result so far")
def test_the_budget_is_exact_on_workers_and_after_failed_starts(algorithm):
    calls = []
    evaluate = recording(calls, lambda x: (np.where(x[:, 0] > 0.95, 1, np.nan), x[:, :2]))
    with ThreadPoolExecutor(6) as pool:
        search = algorithm(evaluate, evaluations=333, initial=5, executor=pool, workers=6, **PROBLEM)
    assert sum(map(len, calls)) == search.evaluations == 333


def test_the_budget_is_exact_in_the_core_and_in_steps(path):
    search = qd.map_elites(SPHERE, x0=np.zeros(20), sigma=0.5, ranges=SPHERE.ranges, evaluations=1234)
    assert search.evaluations == 1234
    search.ask()
    assert search.run(SPHERE, evaluations=1239).evaluations == 1239
    assert search.run(SPHERE, evaluations=1000).evaluations == 1239
    for _ in range(2):
        cut = qd.cma_me(bowl, evaluations=70, batch_size=20, checkpoint=path, **PROBLEM)
        assert batch_sizes(cut.run(bowl, 2, checkpoint=path)) == [20, 20, 20, 10, 20, 20]


def test_sizes_follow_from_the_budget_and_the_workers():
    def sizes(budget, **more):
        return batch_sizes(qd.map_elites(bowl, evaluations=budget, **PROBLEM, **more))[:3]

    assert [sizes(50), sizes(3000), sizes(50_000)] == [[25, 8, 8], [256, 30, 30], [256] * 3]
    with ThreadPoolExecutor(2) as pool:
        assert sizes(1000, executor=pool, workers=3)[2] == 24
        assert sizes(1000, executor=pool, workers=40, asynchronous=False) == [100, 40, 40]


@classic
def test_a_larger_budget_goes_on_with_the_sizes_of_the_first(algorithm, path):
    algorithm(bowl, evaluations=50, checkpoint=path, **PROBLEM)
    resumed = algorithm(bowl, evaluations=2000, checkpoint=path, **PROBLEM)
    assert (batch_sizes(resumed)[:6], resumed.evaluations) == ([25, 8, 8, 8, 1, 8], 2000)
    with pytest.raises(qd.CheckpointError, match="batch_size"):
        algorithm(bowl, evaluations=3000, batch_size=20, checkpoint=path, **PROBLEM)


def test_a_cut_batch_keeps_its_results_under_a_larger_budget(path):
    calls = []

    def simulate(solution):
        calls.append(solution)
        if len(calls) == 28:
            raise KeyboardInterrupt
        return solution.sum(), solution[:2]

    with pytest.raises(KeyboardInterrupt):
        qd.map_elites(qd.one_at_a_time(simulate), evaluations=29, batch_size=10, checkpoint=path, **PROBLEM)
    more = {"evaluations": 45, "checkpoint": path, "on_change": "keep"}
    assert batch_sizes(qd.map_elites(qd.one_at_a_time(simulate), **more, **PROBLEM)) == [10, 10, 9, 10, 6]
    assert len(calls) == 46


@pytest.mark.parametrize("budget", [50, 1003, 25_001])
def test_meta_evolution_spends_its_budget_exactly_and_on_many_maps(budget, path):
    calls = []
    result = qd.meta_evolve(recording(calls), count_elites, evaluations=budget, checkpoint=path, **PROBLEM)
    assert sum(map(len, calls)) == result.evaluations == budget
    assert result.generation >= min(15, budget / 100)
    assert (
        qd.meta_evolve(bowl, count_elites, evaluations=2 * budget, checkpoint=path, **PROBLEM).evaluations
        == 2 * budget
    )


@pytest.mark.parametrize("name", ONE_CALL_SCRIPTS)
def test_a_checkpoint_from_the_first_release_keeps_its_defaults(name, tmp_path):
    copy = shutil.copy(Path(__file__).parents[1] / f"data/format-1/one-call/{name}.npz", tmp_path)
    saved = qd.load(copy)
    resumed = ONE_CALL_SCRIPTS[name](evaluations=1000, checkpoint=copy)
    assert batch_sizes(resumed) == [256, 256, 256, 232]
    np.testing.assert_equal(
        outcome(resumed), outcome(saved.run(ONE_CALL_SCRIPTS[name].args[0], evaluations=1000))
    )


@classic
@pytest.mark.parametrize("initial", [None, 9, np.eye(4), [[1, 0, 0, 0], [0, 0, 0, 0]]], ids=str)
def test_x0_is_evaluated_first_and_once(algorithm, initial):
    calls = []
    search = algorithm(recording(calls), x0=[0] * 4, initial=initial, generations=1, **PROBLEM)
    assert np.flatnonzero(~calls[0].any(axis=1)).tolist() == [0]
    assert search.archive.stats.obj_max == 0


@classic
def test_x0_does_not_hide_the_rest_of_the_bounds(algorithm):
    def islands(x):
        return np.where(np.abs(x[:, 0]) > 0.7, 1, np.nan), x[:, :2]

    found = algorithm(islands, x0=[0.9] * 4, evaluations=20_000, **PROBLEM).archive.data("measures")
    assert 0.25 < (found[:, 0] < 0).mean() < 0.75


@classic
@pytest.mark.filterwarnings("ignore:no valid result so far")
def test_a_search_leaves_an_x0_around_which_all_fails(algorithm):
    def evaluate(x):
        return np.where(x[:, 3] > 0.5, 1, np.nan), x[:, :2]

    assert len(algorithm(evaluate, x0=[-1] * 4, sigma=0.2, evaluations=2000, **PROBLEM).archive) > 300


def test_a_run_that_nearly_always_fails_says_so():
    with pytest.warns(RuntimeWarning, match="299 of 300 evaluations failed"):
        qd.map_elites(
            lambda x: (np.where(x.any(axis=1), np.nan, 1), x[:, :2]), x0=[0] * 4, evaluations=300, **PROBLEM
        )


@pytest.mark.parametrize("algorithm", [qd.map_elites, qd.cma_me, qd.cma_mae])
def test_no_new_elite_lowers_the_score_of_a_negative_objective(algorithm, path):
    scores = []

    def note_score(search):
        scores.append(search.archive.stats.qd_score)

    search = algorithm(
        bowl, x0=[0] * 4, sigma=0.1, evaluations=5000, callback=note_score, checkpoint=path, **PROBLEM
    )
    for curve in scores, search.history["qd_score"]:
        assert (np.diff(curve) >= 0).all()
        assert curve[-1] == qd.load(path).archive.stats.qd_score > curve[0] >= 0


@classic
def test_other_scores_are_plain_sums(algorithm):
    positive = algorithm(lambda x: (x[:, 2] + 5, x[:, :2]), evaluations=500, **PROBLEM).archive
    offset = algorithm(bowl, evaluations=500, qd_score_offset=0, **PROBLEM).archive
    for archive in positive, offset:
        assert archive.stats.qd_score == pytest.approx(archive.data("objective").sum())


@pytest.mark.parametrize("start", [0, 2.048, -4])
@pytest.mark.filterwarnings("ignore:measure . spans")
def test_the_automatic_threshold_is_as_good_as_the_best_fixed_one(start):
    def score(lowest):
        settings = {"x0": np.full(20, start), "sigma": 0.5, "ranges": SPHERE.ranges, "seed": 0}
        return qd.cma_mae(SPHERE, threshold_min=lowest, qd_score_offset=0, **settings).archive.stats.qd_score

    assert score("auto") > 0.95 * max(score(-50), score(0), score(40))


def test_measures_outside_their_ranges_are_told_with_their_share_and_span(rng):
    points = rng.uniform(-1, 1, (200, 4))
    points[:2, 1], share = (-1, 1), lambda: (points[:, 1] > 0.4).mean()
    settings = {"bounds": BOUNDS, "ranges": [(-1, 1), (0, 1200)], "initial": points, "evaluations": 200}

    def evaluate(x):
        return x[:, 2], x[:, :2] * [1, 500] + [0, 1000]

    told = rf"1 spans 500 to 1,500, with {share():.0%} outside ranges\[1\] = \(0, 1200\)\."
    with pytest.warns(RuntimeWarning, match=f"^measure {told}"):
        qd.map_elites(evaluate, **settings)
    with (
        pytest.warns(RuntimeWarning, match=f"^feature {told}"),
        pytest.warns(RuntimeWarning, match="not evolved"),
    ):
        qd.meta_evolve(evaluate, count_elites, **settings)


def test_a_narrow_range_far_from_zero_is_told_in_enough_digits():
    told = r"spans 9,999,999[.\d]* to 10,000,001, with \d+% outside ranges\[0\] = \(10000000, 10000002\)"
    with pytest.warns(RuntimeWarning, match=told):
        qd.map_elites(lambda x: (x[:, 1], x[:, 0] + 1e7), bounds=BOUNDS, ranges=[(1e7, 1e7 + 2)], seed=0)


def test_whole_number_measures_leave_no_duplicates():
    search = qd.voronoi_elites(
        lambda x: (x[:, 2], np.floor(x[:, :2])),
        bounds=[(0, 9.99)] * 3,
        measure_dim=2,
        evaluations=5000,
        seed=0,
    )
    assert len(search.archive) == len(np.unique(search.archive.data("measures"), axis=0)) == 100


@pytest.mark.parametrize(("measures", "cells", "valid"), [(8, 256, 0.3), (64, 1024, 1), (768, 128, 1)])
def test_centroids_follow_an_embedding(measures, cells, valid, rng, path, monkeypatch):
    weights = rng.normal(size=(4, measures))

    def embed(x):
        embedding = np.tanh(x @ weights / 4) + 1
        objective = np.where(1e6 * x.sum(axis=1) % 1 < valid, bowl(x)[0], np.nan)
        return objective, embedding / np.linalg.norm(embedding, axis=1, keepdims=True)

    def run(**more):
        return qd.map_elites(
            embed, bounds=BOUNDS, ranges=[(-1, 1)] * measures, cells=cells, evaluations=4000, seed=0, **more
        )

    whole = run()
    assert len(whole.archive) > 0.95 * cells
    assert (np.diff(whole.history["qd_score"]) >= 0).all()
    run(checkpoint=path, callback=lambda search: search.evaluations > 1500)
    monkeypatch.delattr("qdfast.archives.cvt.chosen_centroids")
    np.testing.assert_equal(outcome(run(checkpoint=path)), outcome(whole))


@pytest.mark.parametrize("measures", [2, 5])
def test_cells_that_can_be_reached_stay_even(measures):
    box = [(0, 1)] * measures
    search = qd.map_elites(lambda x: (x[:, 0], x / 2), bounds=box, ranges=box, cells=50, evaluations=3000)
    assert len(search.archive) < 25
    np.testing.assert_equal(
        search.archive.centroids, qd.CVTArchive(solution_dim=1, centroids=50, ranges=box).centroids
    )


@classic
def test_equal_bounds_fix_a_gene(algorithm):
    calls, bounds = [], [(-1, 1), (-1, 1), (0.3, 0.3), (-1, 1)]
    search = algorithm(recording(calls), bounds=bounds, ranges=RANGES, evaluations=3000, seed=0)
    assert set(np.vstack(calls)[:, 2]) == {0.3}
    assert search.archive.stats.obj_max == pytest.approx(-0.09, abs=0.01)
    assert len(algorithm(bowl, bounds=bounds, ranges=RANGES, sigma=[1, 1, 0, 1], evaluations=50).archive) > 20
    with pytest.raises(ValueError, match="sigma must be above 0 for each gene that is not fixed"):
        algorithm(bowl, bounds=bounds, ranges=RANGES, sigma=[0, 1, 0, 1])
    with pytest.raises(ValueError, match="bounds fix every gene"):
        algorithm(bowl, bounds=[(1, 1)] * 4, ranges=RANGES)


def test_equal_bounds_fix_a_gene_in_both_systems():
    bounds = [(0.1, 1), (0.5, 0.5)]
    shapes = qd.auto_voronoi_elites(
        area, render=boxes, bounds=bounds, measures="pixels", capacity=8, generations=3
    )
    evolved = qd.meta_evolve(
        bowl,
        count_elites,
        bounds=bounds,
        ranges=RANGES,
        evaluations=3000,
        emitters=[qd.LatticeEmitter(batch_size=9)],
    )
    for result in shapes, evolved:
        assert set(result.archive.data("solution")[:, 1]) == {0.5}
        assert len(result.archive) > 1
