"""Noisy functions: estimates, repeats, and honest scores."""

import numpy as np
import pytest

import qdfast as qd
from reference import forms as reference
from small_problems import BOUNDS, RANGES

EDGES = [-0.5, 0, 0.5]


def exact(x):
    return 4 - np.square(x).sum(axis=1), x[:, :2]


def noisy(on_objective, on_measures):
    def evaluate(x, seeds):
        rng, (objective, measures) = np.random.default_rng(seeds[:2]), exact(x)
        return rng.normal(objective, on_objective), rng.normal(measures, on_measures)

    return evaluate


def grid(**more):
    return qd.GridArchive(solution_dim=1, dims=(4, 4), ranges=RANGES, noisy=True, **more)


def test_estimates_are_those_of_the_plain_rule(rng):
    centres = np.column_stack([rng.random(4), [-0.8, -0.1, 0.3, 0.7], [0.4, -0.4, 0.9, -0.05]])
    groups = [
        rng.normal(centre, [0.3, 0.05, 0.1], (count, 3))
        for centre, count in zip(centres, [1, 2, 7, 30], strict=True)
    ]
    order = rng.permutation(40)
    solutions, results = np.repeat(range(4), [1, 2, 7, 30])[order, None], np.vstack(groups)[order]
    archive = grid()
    archive.add(solutions, results[:, 0], results[:, 1:])
    elites = {
        name: column[archive.data("solution")[:, 0].argsort()] for name, column in archive.data().items()
    }
    means, errors = reference.estimates(groups)
    assert elites["samples"].tolist() == [1, 2, 7, 30]
    np.testing.assert_allclose(np.column_stack([elites["objective"], elites["measures"]]), means)
    np.testing.assert_allclose(np.column_stack([elites["objective_error"], elites["measures_error"]]), errors)
    np.testing.assert_allclose(elites["chance"], reference.chance_in_cell(means[:, 1:], errors[:, 1:], EDGES))
    assert archive.stats.qd_score == pytest.approx(elites["chance"] @ elites["objective"])


def test_the_chance_in_a_cvt_is_close_to_a_simulation(rng):
    archive = qd.CVTArchive(solution_dim=1, centroids=30, ranges=[(0, 1), (0, 100)], noisy=True)
    places = (rng.random((60, 2)) * [1, 100]).repeat(3, axis=0)
    archive.add(np.arange(60).repeat(3)[:, None], np.ones(180), rng.normal(places, [0.05, 8]))
    for elite in archive:
        cells = archive.index_of(rng.normal(elite["measures"], elite["measures_error"], (4000, 2)))
        assert elite["chance"] == pytest.approx((cells == elite["index"]).mean(), abs=0.1)


def test_an_elite_moves_yields_and_leaves_as_its_samples_come():
    archive = grid()
    archive.add([[0], [1]], [9, 1], [[0.2, 0.2], [0.3, 0.3]])
    assert archive.data("solution").tolist() == [[0]]
    assert np.isnan(archive.data("objective_error")).all()
    archive.add([[0]] * 3, [9] * 3, [[0.9, 0.2]] * 3)
    assert dict(zip(archive.data("solution")[:, 0], archive.data("index"), strict=True)) == {1: 10, 0: 14}
    archive.add([[0], [1]], [np.nan, 1], [[0.9, 0.2], [0.3, 0.3]], violation=[0, 5])
    assert (archive.data("solution").tolist(), archive.data("samples").tolist()) == ([[0]], [4])
    assert archive.stats.coverage == 1 / 16
    assert 0.6 < archive.data("chance")[0] <= 4 / 5


@pytest.mark.parametrize("method", [qd.map_elites, qd.cma_me])
@pytest.mark.filterwarnings("ignore:measure 0 spans")
@pytest.mark.parametrize("noise", [(0.05, 0.1), (1, 0)])
def test_the_reported_score_is_near_the_true_one_and_that_is_higher(method, noise):
    def scores(**more):
        options = {"bounds": BOUNDS, "ranges": RANGES, "dims": (12, 12), "evaluations": 20_000, "seed": 0}
        search = method(noisy(*noise), qd_score_offset=0, **options, **more)
        return search.archive.stats.qd_score, qd.rescore(search, exact, samples=1).stats.qd_score

    (reported, true), (naive_reported, naive_true) = scores(noisy=True), scores()
    assert reported == pytest.approx(true, rel=0.05)
    assert true > naive_true
    assert naive_reported > 1.2 * naive_true


def test_the_errors_cover_the_truth():
    archive = qd.map_elites(
        noisy(0.1, 0.03), bounds=BOUNDS, ranges=RANGES, dims=(15, 15), noisy=True, evaluations=15_000, seed=0
    ).archive
    misses = (archive.data("measures") - exact(archive.data("solution"))[1]) / archive.data("measures_error")
    assert 0.8 < misses.std() < 1.3


def test_elites_under_a_noisy_constraint_are_nearly_all_truly_feasible():
    def evaluate(x, seeds):
        return qd.Result(x[:, 2], x[:, :2], violation=np.random.default_rng(seeds[:2]).normal(x[:, 2], 0.1))

    archive = qd.map_elites(
        evaluate, bounds=BOUNDS, ranges=RANGES, dims=(8, 8), noisy=True, evaluations=10_000, seed=0
    ).archive
    assert (archive.data("objective") <= 0).mean() > 0.9
    assert archive.stats.obj_mean > -0.15


def test_the_end_of_a_budget_is_repeats_but_a_search_in_stages_goes_on_finding():
    def new_share(search, rows):
        solutions = search.trials()["solution"]
        return (
            np.sort(np.unique(solutions, axis=0, return_index=True)[1]) >= len(solutions) - rows
        ).sum() / rows

    options = {"bounds": BOUNDS, "ranges": RANGES, "dims": (8, 8), "noisy": True, "batch_size": 40, "seed": 0}
    search = qd.map_elites(noisy(0.1, 0.1), evaluations=4000, **options)
    assert (search.evaluations, new_share(search, 1500)) == (4000, 0)
    for _ in range(50):
        search.run(noisy(0.1, 0.1), generations=1)
    assert 0.2 < new_share(search, 2000) < 0.5


def test_a_function_without_noise_is_not_repeated_for_ever():
    archive = qd.map_elites(
        exact, bounds=BOUNDS, ranges=RANGES, dims=(5, 5), noisy=True, evaluations=3000, seed=0
    ).archive
    assert archive.data("samples").max() < 10
    assert archive.stats.qd_score == pytest.approx(archive.data("objective").sum())


def test_thresholds_and_new_measures_are_refused():
    with pytest.raises(TypeError, match="noisy=True does not work with the thresholds"):
        grid(learning_rate=0.1, threshold_min=0)
    with pytest.raises(ValueError, match="remap"):
        grid().remap(np.empty((0, 2)))


def test_a_choice_is_its_commonest_option_and_never_one_in_between():
    def evaluate(x, seed):
        is_cat = np.random.default_rng(seed).random() < (0.8 if x[0] < 0 else 0.2)
        return 1, {"animal": "cat" if is_cat else "fox", "x": x[0]}

    ranges = {"animal": qd.Choice(["cat", "dog", "fox"]), "x": (-1, 1)}
    search = qd.map_elites(
        qd.one_at_a_time(evaluate),
        bounds=BOUNDS,
        ranges=ranges,
        dims=(3, 4),
        noisy=True,
        evaluations=1500,
        seed=0,
    )
    assert set(search.archive.data("animal")) == {"cat", "fox"}
    assert 0.5 < search.archive.data("chance").mean() < 0.95
    again = qd.rescore(search, qd.one_at_a_time(evaluate), seed=0)
    np.testing.assert_equal(again.data("animal") == "cat", again.data("x") < 0)
