"""Minimising, and several objectives."""

import moocore
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import qdfast as qd
from reference import forms as reference
from small_forms import Problem
from small_problems import BOUNDS, RANGES, BestPerCell, bowl


def points(counts):
    """On a coarse lattice, so that ties and copies are common."""
    return arrays(
        float,
        st.tuples(st.integers(1, 60), st.sampled_from(counts)),
        elements=st.integers(-1, 9),
        fill=st.nothing(),
    )


@pytest.mark.parametrize("method", [qd.map_elites, qd.cma_me, qd.cma_mae, qd.voronoi_elites])
@pytest.mark.parametrize("more", [(), ("noisy", "constrained"), ("several", "learned")])
def test_minimising_gives_the_elites_of_the_negated_objective(method, more):
    forms = more if method in (qd.map_elites, qd.cma_me) else ()
    low, high = Problem(["minimize", *forms]).run(method), Problem(forms).run(method)
    np.testing.assert_equal(low.archive.data("solution"), high.archive.data("solution"))
    np.testing.assert_equal(low.archive.data("objective"), -high.archive.data("objective"))
    np.testing.assert_equal(low.trials()["objective"], -high.trials()["objective"])
    np.testing.assert_equal(low.history["qd_score"], high.history["qd_score"])
    if "several" not in forms:
        np.testing.assert_equal(low.history["obj_best"], -high.history["obj_max"])
        assert low.archive.stats.obj_max == low.archive.data("objective").max()


def test_offsets_and_thresholds_have_the_users_sign():
    archive = qd.GridArchive(
        solution_dim=1, dims=[3], ranges=[(0, 3)], minimize=True, threshold_min=9, qd_score_offset=10
    )
    added = archive.add([[0]] * 3, [2, 7, 12], [0, 1, 2])
    assert (added["value"].tolist(), archive.threshold_min, archive.stats.qd_score) == ([7, 2, -3], 9, 11)
    assert archive.data("threshold").tolist() == [2, 7]
    archive.qd_score_offset = "auto"
    assert (archive.qd_score_offset, archive.stats.qd_score, archive.stats.obj_mean) == (7, 5, 4.5)


def test_a_users_archive_and_add_minimise_too():
    class Noting(qd.GridArchive):
        def add(self, solution, objective, measures, **fields):
            assert (objective >= 0).all()
            return super().add(solution, objective, measures, **fields)

    def cost(x):
        return qd.Result(-bowl(x)[0], x[:, :2], violation=x[:, 3] + 0.2)

    sizes = {"solution_dim": 4, "minimize": True}
    for archive in BestPerCell(measure_dim=2, **sizes), Noting(dims=(4, 4), ranges=RANGES, **sizes):
        search = qd.Search(archive, [qd.GaussianEmitter()], bounds=BOUNDS, seed=0).run(cost, 30)
        trials = search.trials()
        assert archive.best_elite["objective"] == trials["objective"][trials["feasible"]].min() < 0.1
        assert (archive.stats.infeasible, search.history["failures"][-1]) == ((~trials["feasible"]).sum(), 0)


def test_only_the_infinity_that_is_too_good_gives_a_warning():
    def run(infinity):
        def evaluate(x):
            return np.where(x[:, 0] > 0, infinity, 1), x[:, :2]

        qd.map_elites(evaluate, bounds=BOUNDS, ranges=RANGES, minimize=True, evaluations=200, seed=0)

    run(np.inf)
    with pytest.warns(RuntimeWarning, match="an objective of -inf"):
        run(-np.inf)


@given(points([2, 3]), st.integers(1, 6), st.integers(1, 20))
def test_cells_keep_the_fronts_of_the_plain_rule(objectives, size, batch_size):
    rows, count = np.arange(len(objectives)), objectives.shape[1]
    archive = qd.GridArchive(
        solution_dim=1, dims=[2], ranges=[(0, 2)], objectives=count, front_size=size, qd_score_offset=0
    )
    for batch in np.split(rows, rows[batch_size::batch_size]):
        archive.add(batch[:, None], objectives[batch], batch % 2)
    wanted = reference.fronts(rows % 2, objectives, size, batch_size)
    assert archive.data("solution")[:, 0].tolist() == [row for front in wanted.values() for row in front]
    volumes = {
        cell: moocore.hypervolume(objectives[front], np.zeros(count), maximise=True)
        for cell, front in wanted.items()
    }
    assert archive.hypervolumes() == pytest.approx(volumes)
    assert archive.stats.qd_score == pytest.approx(sum(volumes.values()))
    kept = archive.data("objective")
    np.testing.assert_equal(
        archive.pareto_front()["objective"], kept[moocore.is_nondominated(kept, maximise=True)]
    )


@given(points([1, 2, 3, 4, 6]), st.booleans())
def test_the_hypervolume_is_moocores(objectives, minimize):
    corner = np.full(objectives.shape[1], 8.5 if minimize else 0.5)
    wanted = moocore.hypervolume(objectives, corner, maximise=not minimize)
    assert qd.hypervolume(objectives, corner, minimize=minimize) == pytest.approx(wanted)


def test_each_objective_has_its_own_name_direction_and_reference():
    archive = qd.GridArchive(
        solution_dim=1, dims=[2], ranges=[(0, 2)], objectives=["cost", "speed"], minimize=[True, False]
    )
    added = archive.add(
        [[0], [1], [2], [3]], {"speed": [1, 3, 2, np.nan], "cost": [2, 4, 5, 0]}, [0, 0, 0, 1]
    )
    assert (archive.data("cost").tolist(), added["status"].tolist()) == ([2, 4], [2, 2, 2, 0])
    assert list(archive.to_pandas())[:3] == ["solution_0", "cost", "speed"]
    assert (archive.qd_score_offset.tolist(), archive.stats.qd_score, archive.stats.coverage) == (
        [4, 0],
        2,
        0.5,
    )
    archive.qd_score_offset = 6, 0
    assert archive.stats.qd_score == 8
    assert archive.retrieve_single([0])[1]["cost"] == 2


def test_parents_come_from_each_cell_alike_and_from_where_a_front_is_thin(rng):
    archive = qd.GridArchive(solution_dim=1, dims=[2], ranges=[(0, 2)], objectives=2)
    first = np.array([0, 1, 2, 10, 0])
    archive.add(np.arange(5)[:, None], np.column_stack([first, 10 - first]), [0, 0, 0, 0, 1])
    shares = np.bincount(archive.draw_parents(40_000, rng)[:, 0].astype(int)) / 40_000
    np.testing.assert_allclose(shares, [*np.array([2, 2, 9, 16]) / 58, 0.5], atol=0.01)


def test_several_objectives_must_be_asked_for():
    for evaluate in (lambda x: (x[:, :2], x[:, :2])), qd.one_at_a_time(lambda x: (x[:2], x[:2])):
        with pytest.raises(ValueError, match="give objectives=2"):
            qd.map_elites(evaluate, bounds=BOUNDS)
    with pytest.raises(TypeError, match='ranking="objective" does not work with objectives=2'):
        qd.Search(
            qd.GridArchive(solution_dim=4, dims=[2], objectives=2),
            [qd.CMAEmitter(ranking="objective")],
            bounds=BOUNDS,
        )
