"""Infeasible solutions guide a search, and are never elites."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import qdfast as qd
from qdfast import _core
from reference import forms as reference
from small_problems import ARCHIVES, BOUNDS, RANGES, bowl

REDUCER = runpy.run_path(str(Path(__file__).parents[2] / "examples/speed_reducer.py"))


def light_gearbox(gearboxes):
    weight, stress, violation = REDUCER["analyse"](gearboxes)
    measures = {"stress": stress, "length": gearboxes["length 1"]}
    return qd.Result(weight, measures, violation=np.column_stack([violation, weight - 3100]))


@given(arrays(float, st.tuples(st.integers(1, 20), st.integers(1, 4)), elements=st.integers(-3, 5)))
def test_the_total_violation_is_the_plain_rules(violation):
    totals = _core.total_violation(violation, np.zeros(violation.shape[1]))
    np.testing.assert_allclose(totals, reference.total_violation(violation))


@pytest.mark.parametrize("kind", ARCHIVES)
def test_an_archive_counts_infeasible_rows_apart_from_failures(kind):
    archive = ARCHIVES[kind]()
    violation = [[0, -1], [1e-300, -1], [np.inf, 0], [np.nan, 0], [-np.inf, 0], [3, 0]]
    added = archive.add(np.eye(6, 4), [1, 9, 9, 9, np.nan, np.nan], np.eye(6, 2), violation=violation)
    assert added["status"].tolist() == [2, 0, 0, 0, 0, 0]
    assert (len(archive), archive.stats.infeasible, archive.stats.failures) == (1, 3, 2)


@pytest.mark.parametrize("method", [qd.map_elites, qd.cma_me, qd.cma_mae, qd.voronoi_elites])
def test_a_region_of_a_few_millionths_is_found_and_filled(method):
    size = {"capacity": 64} if method is qd.voronoi_elites else {"dims": (8, 8)}
    for seed in range(3):
        search = method(
            light_gearbox, bounds=REDUCER["BOUNDS"], minimize=True, evaluations=6000, seed=seed, **size
        )
        assert search.trials()["feasible"].argmax() < 1000
        assert search.archive.stats.coverage > 0.7
        assert 2994 < search.archive.stats.obj_best < search.archive.stats.obj_max <= 3100


def test_the_units_of_a_constraint_have_no_effect():
    def run(units):
        def evaluate(x):
            return qd.Result(*bowl(x), violation=units * (np.abs(x[:, 2:] - 0.3) - 0.01))

        return qd.cma_me(evaluate, bounds=BOUNDS, ranges=RANGES, evaluations=1500, seed=0).trials()[
            "solution"
        ]

    np.testing.assert_equal(run(np.ones(2)), run(np.array([2.0**-30, 2.0**40])))


def test_infeasible_parents_lead_to_an_island_that_no_step_reaches():
    def islands(x):
        distance = np.minimum(*(np.linalg.norm(x - centre, axis=1) for centre in (-0.6, 0.6)))
        return qd.Result(*bowl(x), violation=distance - 0.15)

    for seed in range(3):
        start = np.vstack([np.full(6, -0.6), np.random.default_rng(seed).uniform(-1, 1, (100, 6))])
        search = qd.map_elites(
            islands, bounds=[(-1, 1)] * 6, ranges=RANGES, dims=(10, 10), initial=start, seed=seed
        )
        assert set(np.sign(search.archive.data("measures")[:, 0])) == {-1, 1}


def test_cma_climbs_along_a_constraint():
    archive = qd.GridArchive(solution_dim=4, dims=[1], ranges=[(-1, 1)])
    search = qd.Search(archive, [qd.CMAEmitter(ranking="objective")], bounds=BOUNDS, seed=0)
    search.run(lambda x: qd.Result(x.sum(axis=1), x[:, 0], violation=np.square(x).sum(axis=1) - 1), 150)
    assert 2 - 1e-4 < archive.stats.obj_max <= 2


def test_a_false_lead_is_given_up():
    def decoy(x):
        near, far = (np.abs(x - centre).max(axis=1) for centre in (0.0, 0.9))
        return qd.Result(*bowl(x), violation=np.minimum(0.1 + 0.2 * near, 3 * (far - 0.01)))

    search = qd.map_elites(
        decoy, bounds=RANGES, ranges=RANGES, x0=[0, 0], sigma=0.01, evaluations=30_000, seed=0
    )
    assert not search.archive.empty


def test_a_violation_that_tells_nothing_leaves_the_search_to_sample_and_says_so():
    with pytest.warns(RuntimeWarning, match="no feasible solution in 2,000 evaluations"):
        search = qd.map_elites(
            lambda x: qd.Result(None, None, violation=np.ones(len(x), bool)),
            bounds=BOUNDS,
            evaluations=2000,
            seed=0,
        )
    assert search.trials()["solution"][-500:].std(axis=0).min() > 0.5


def test_a_declared_field_named_violation_stays_a_field():
    fields = {"violation": ((), float)}
    search = qd.map_elites(
        lambda x: (*bowl(x), {"violation": 1 + x[:, 0] ** 2}),
        bounds=BOUNDS,
        ranges=RANGES,
        extra_fields=fields,
        evaluations=100,
    )
    assert search.archive.data("violation").min() >= 1


def test_an_edited_constraint_is_noticed(path):
    def run(limit, **more):
        def evaluate(x):
            return qd.Result(*bowl(x), violation=x[:, 0] - limit)

        return qd.map_elites(
            evaluate, bounds=BOUNDS, ranges=RANGES, evaluations=500, checkpoint=path, seed=0, **more
        )

    run(0.5)
    with pytest.raises(qd.CheckpointError, match="in its violation"):
        run(0.0)
    assert run(0.0, on_change="reevaluate").archive.data("solution")[:, 0].max() <= 0


def test_a_constraint_can_be_added_but_an_edit_that_leaves_no_elite_is_refused(path):
    def run(count, limit=0, **more):
        def evaluate(x):
            return qd.Result(*bowl(x), violation=x[:, :count] - limit)

        return qd.map_elites(
            evaluate, bounds=BOUNDS, ranges=RANGES, evaluations=500, checkpoint=path, seed=0, **more
        )

    elites = len(run(1).archive)
    with pytest.raises(RuntimeError, match="or were infeasible"):
        run(1, -9, on_change="reevaluate")
    assert len(qd.load(path).archive) == elites
    search = run(2, on_change="reevaluate")
    assert search.archive.data("measures").max() <= 0
    assert search.trials()["violation"].shape == (500 + elites, 2)


def test_by_hand_it_takes_a_keyword_or_a_result():
    search = qd.Search(ARCHIVES["grid"](), [qd.GaussianEmitter(batch_size=8)], bounds=BOUNDS, seed=0)
    search.tell(*bowl(x := search.ask()), violation=x[:, :2])
    assert (search.archive.data("measures") <= 0).all()
    search.tell(qd.Result(*bowl(search.ask())))
    assert search.trials()["feasible"][8:].all()


@pytest.mark.parametrize("ranges", [RANGES, None])
def test_a_search_with_nothing_feasible_keeps_its_objectives_and_warms_the_next(ranges):
    def evaluate(x):
        distance = np.abs(x - 0.5).max() - 0.01
        return qd.Result(x[0], None if distance > 0 else x[:2], violation=distance)

    with pytest.warns(RuntimeWarning, match="no feasible"):
        first = qd.map_elites(qd.one_at_a_time(evaluate), bounds=BOUNDS, evaluations=150, seed=0)
    np.testing.assert_equal(first.trials()["objective"], first.trials()["solution"][:, 0])
    later = qd.map_elites(
        qd.one_at_a_time(evaluate), bounds=BOUNDS, ranges=ranges, warm_start=first, evaluations=500, seed=0
    )
    assert np.median(later.trials()["violation"][:8]) < 2 * first.trials()["violation"].min()
    assert (later.archive.measure_dim, later.archive.empty) == (2, False)


@pytest.mark.parametrize("name", ["violations", "Violation", "constraints"])
def test_a_misspelt_violation_is_no_extra_field(name):
    with pytest.raises(TypeError, match=f"{name}= would only be an extra field"):
        qd.map_elites(lambda x: qd.Result(*bowl(x), **{name: x}), bounds=BOUNDS)


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_lone_zero_goes_with_any_number_of_named_constraints(by_hand):
    def evaluate(x):
        return (
            qd.Result(violation={"b": x[1], "a": x[0]})
            if x[:2].max() > 0
            else qd.Result(1, x[:2], violation=0)
        )

    search = qd.Search(ARCHIVES["grid"](), [qd.GaussianEmitter(batch_size=3)], bounds=BOUNDS, seed=0)
    for _ in range(30):
        search.tell([evaluate(x) for x in search.ask()]) if by_hand else search.run(
            qd.one_at_a_time(evaluate), 1
        )
    trials = search.trials()
    np.testing.assert_equal(
        trials["violation"], trials["solution"][:, :2] * ~trials["feasible"][:, None] + 0.0
    )
    assert 0 < search.archive.stats.infeasible < 90


@pytest.mark.parametrize(("method", "least"), [(qd.map_elites, 300), (qd.cma_me, 180)])
def test_a_thin_region_is_hit_far_more_often_than_plain_steps_hit_it(method, least):
    def shell(x):
        radius = np.linalg.norm(x, axis=1)
        return qd.Result(x[:, 2], x[:, :2], violation=np.column_stack([radius - 1, 0.999 - radius]))

    archive = method(shell, bounds=[(-5, 5)] * 6, ranges=RANGES, evaluations=10_000, seed=0).archive
    assert 10_000 - archive.stats.infeasible > least
