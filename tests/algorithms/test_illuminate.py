"""What `illuminate` and its emitters gain, and the odd problems that they must survive.

`tests/forms/test_contract.py` has the forms, breaks and kills.
"""

import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest

import qdfast as qd
from small_forms import BOUNDS, Problem

BOX = {"bounds": [(0, 1)] * 6, "ranges": [(0, 1)] * 2, "dims": (6, 6), "seed": 0}
GUIDED = [qd.GaussianProcessEmitter, qd.NetworkEmitter, qd.NeighbourEmitter]


def hill(x):
    return 1 - np.square(x - 0.7).mean(axis=1), x.reshape(len(x), 2, -1).mean(axis=2)


def score(search):
    return hill(search.archive.data("solution"))[0].sum()


@cache
def usual():
    return qd.illuminate(hill, **BOX, evaluations=100)


def test_it_beats_map_elites_with_a_tenth_of_the_evaluations_and_keeps_only_real_results():
    search = usual()
    assert score(search) > score(qd.map_elites(hill, **BOX, evaluations=1000))
    elites = search.archive.data()
    np.testing.assert_equal((elites["objective"], elites["measures"]), hill(elites["solution"]))
    assert not search.archive.is_predicted
    assert len(np.unique(search.trials()["solution"], axis=0)) == search.evaluations == 100


def test_a_larger_budget_goes_to_the_network():
    box = BOX | {"bounds": [(0, 1)] * 20, "dims": (30, 30), "batch_size": 256}
    search = qd.illuminate(hill, **box, evaluations=5200)
    assert score(search) > score(qd.map_elites(hill, **box, evaluations=52_000))
    assert isinstance(search.emitters[search.scheduler.payoffs["gain"].argmax()], qd.NetworkEmitter)


def test_units_do_not_matter():
    size, origin = np.geomspace(1e-9, 1e9, 6), np.array([0, 5, -1000, 0, 3, 0])

    def restated(x):
        objective, measures = hill(x / size - origin)
        return -1e200 * objective, (measures + 40) * 1e-7

    box = BOX | {
        "bounds": np.column_stack([origin * size, (origin + 1) * size]),
        "ranges": [(4e-6, 4.1e-6)] * 2,
    }
    found = qd.illuminate(restated, **box, minimize=True, evaluations=100).archive.data("objective")
    assert found.sum() / -1e200 == pytest.approx(score(usual()), rel=0.03)


@pytest.mark.parametrize("cells", [{"dims": {"a": 3, "b": 5, "c": 4}}, {"cells": 30}])
def test_the_order_of_the_names_does_not_matter(cells):
    ranges = {"a": (0, 1), "b": qd.Real(log=True), "c": (-1, 1)}

    def evaluate(x):
        return x["drop"] / x["rate"], {"a": x["drop"], "b": x["rate"], "c": np.sin(x["depth"] + x["drop"])}

    def trials(names, step):
        given = {
            "bounds": dict(list(BOUNDS.items())[::step]),
            "ranges": {name: ranges[name] for name in names},
        }
        return qd.illuminate(evaluate, **given, **cells, evaluations=120, batch_size=40, seed=0).trials()

    np.testing.assert_equal(trials("abc", 1), trials("cab", -1))


@pytest.mark.parametrize("failure", [np.nan, -1e9])
def test_failures_and_penalties_are_learned(failure):
    def fragile(x):
        objective, measures = hill(x)
        return np.where(measures[:, 0] > 0.45, failure, objective), measures

    found = qd.illuminate(fragile, **BOX, evaluations=100).archive.data("objective").clip(0).sum()
    nearest_to_peak = np.meshgrid([1 / 6, 2 / 6, 0.45], [1 / 6, 2 / 6, 3 / 6, 4 / 6, 0.7, 5 / 6])
    assert found > 0.97 * hill(np.stack(nearest_to_peak, axis=2).reshape(-1, 2))[0].sum()


def test_a_tiny_feasible_region_is_found_before_any_measure_is_known():
    def evaluate(x):
        violation = np.abs(x - np.linspace(0.1, 0.9, 6)).reshape(3, 2) ** 2 @ [1, 1] - 0.03**2
        return qd.Result(*((x[0], x[1:3]) if violation.max() <= 0 else (None, None)), violation=violation)

    options = {"bounds": BOX["bounds"], "evaluations": 100, "seed": 0}
    assert len(qd.illuminate(qd.one_at_a_time(evaluate), **options).archive) > 3
    with pytest.warns(match="feasible"):
        assert qd.map_elites(qd.one_at_a_time(evaluate), **options).archive.empty


def test_where_no_model_helps_plain_variation_gets_the_work():
    def needles(x):
        """Only genes on a lattice score, which no model can see."""
        return np.isclose(x * 40, (x * 40).round()).mean(axis=1) * (1 + x.sum(axis=1)), x[:, :2]

    archive = qd.GridArchive(solution_dim=6, dims=(10, 10), ranges=BOX["ranges"])
    emitters, scheduler = (
        [qd.NetworkEmitter(), qd.LatticeEmitter(rate=0.5)],
        qd.GainScheduler(batch_size=32, shares=[8, 1]),
    )
    search = qd.Search(archive, emitters, bounds=BOX["bounds"], scheduler=scheduler, seed=0).run(needles, 30)
    assert search.scheduler.payoffs["evaluations"][1] > 0.25 * search.evaluations


@pytest.mark.parametrize(
    ("kind", "sizes"), list(zip(GUIDED, [(8, 9, 6), (64, 12, 20), (64, 25, 20)], strict=True))
)
def test_each_emitter_alone_beats_plain_variation_and_is_saved(kind, sizes, path):
    def run(emitter, until, **more):
        archive = qd.GridArchive(solution_dim=12, dims=[sizes[2]] * 2, ranges=BOX["ranges"])
        return qd.Search(archive, [emitter(batch_size=sizes[0])], bounds=[(0, 1)] * 12, seed=0).run(
            hill, until=until, **more
        )

    whole = run(kind, sizes[1])
    assert score(whole) > 1.2 * score(run(qd.IsoLineEmitter, sizes[1]))
    run(kind, sizes[1] - 2, checkpoint=path)
    np.testing.assert_equal(qd.load(path).run(hill, 2).trials(), whole.trials())
    with pytest.raises(TypeError, match="needs a grid or CVT archive"):
        qd.Search(
            qd.VoronoiArchive(solution_dim=6, measure_dim=2, capacity=9), [kind()], bounds=BOX["bounds"]
        )


def test_open_batches_aim_at_different_cells():
    search = qd.illuminate(hill, **BOX | {"dims": (10, 10)}, evaluations=40, batch_size=6)
    cells = search.archive.index_of(hill(np.vstack([search.ask_batch().solutions for _ in range(4)]))[1])
    assert len(set(cells)) >= 20


def test_asynchronous_workers_find_as_much():
    with ThreadPoolExecutor(6) as threads:
        search = qd.illuminate(hill, **BOX, evaluations=100, workers=6, executor=threads)
    assert search.evaluations == 100
    assert score(search) > 0.9 * score(usual())


def test_a_warm_start_teaches_the_models():
    earlier = qd.map_elites(hill, **BOX, evaluations=60)
    warm = qd.illuminate(hill, **BOX, evaluations=8, warm_start=earlier)
    assert len(warm.archive) >= len(earlier.archive) + 6


def test_an_emitter_observes_each_result_of_a_warm_start_once():
    class Watching(qd.GaussianEmitter):
        def observe(self, results):
            seen.append(results.objective)

    seen, archive = [], qd.GridArchive(solution_dim=6, dims=(3, 3), ranges=BOX["ranges"])
    earlier = qd.map_elites(
        lambda x: (np.where(x[:, 0] > 0.7, np.nan, x[:, 1]), x[:, :2]), **BOX, evaluations=30
    )
    qd.Search(archive, [Watching()], bounds=BOX["bounds"]).warm_start([earlier, earlier.archive])
    assert all(map(len, seen))
    np.testing.assert_equal(np.sort(np.concatenate(seen)), np.sort(earlier.trials()["objective"]))


def test_an_edited_function_is_learned_afresh(path):
    def mirrored(x):
        return hill(x)[0], 1 - hill(x)[1]

    qd.illuminate(hill, **BOX, evaluations=30, checkpoint=path)
    search = qd.illuminate(mirrored, **BOX, evaluations=120, checkpoint=path, on_change="reevaluate")
    assert score(search) > 0.97 * score(usual())


@pytest.mark.parametrize(
    "cells",
    [{}, {"ranges": [(0, 1)] * 2}, {"ranges": [(0, 1)] * 6}, {"ranges": [None] * 6}, {"metric": "cosine"}],
)
def test_the_budget_sets_the_cells_and_a_checkpoint_keeps_them(cells, path):
    def evaluate(x):
        return hill(x)[0], x[:, : len(cells.get("ranges", "ab"))]

    run = partial(qd.illuminate, evaluate, bounds=BOX["bounds"], **cells, checkpoint=path, seed=0)
    first = run(evaluations=125, callback=lambda search: search.generation == 1)
    later = run(evaluations=100_000, callback=lambda search: search.generation == 2)
    assert (first.archive.cells, later.archive.cells, later.generation) == (25, 25, 2)
    assert [type(each) for each in later.emitters] == [type(each) for each in first.emitters]


def test_a_stored_search_opens_and_goes_on(path):
    shutil.copy(Path(__file__).parents[1] / "data/format-2/one-call/illuminate.npz", path)
    stored = qd.load(path).trials()["solution"]
    search = qd.illuminate(hill, **BOX, evaluations=60, checkpoint=path)
    np.testing.assert_equal(search.trials()["solution"][:40], stored)
    assert (
        search.archive.stats.qd_score > 1.1 * search.history["qd_score"][search.history["evaluations"] == 40]
    )


ODD = {
    "flat": (lambda x: (np.zeros(len(x)), np.zeros((len(x), 2))), {}),
    "huge": (lambda x: (1e305 * (2 * x[:, 0] - 1), 1.7e308 * (2 * x[:, 1:3] - 1)), {}),
    "tiny": (lambda x: (1e-320 * x[:, 0], x[:, 1:3]), {}),
    "infinite violation": (
        lambda x: qd.Result(*hill(x), violation=np.where(x[:, 0] > 0.5, np.inf, -np.inf)),
        {},
    ),
    "one gene free": (hill, {"bounds": [(0.5, 0.5), (0, 1)]}),
    "two solutions": (
        lambda x: (1.0 * x["on"], np.column_stack([x["on"]] * 2)),
        {"bounds": {"on": qd.Choice([False, True])}},
    ),
    "no bounds": (hill, {"bounds": None, "x0": np.zeros(4), "sigma": 0.1}),
    "half open": (hill, {"bounds": [(0, None)] * 4, "x0": np.zeros(4), "sigma": 0.1}),
    "log and choice measures": (
        lambda x: (x[:, 0], {"size": 10 ** (6 * x[:, 1]), "kind": np.where(x[:, 2] > 0.5, "a", "b")}),
        {"ranges": {"size": qd.Real(1, 1e6, log=True), "kind": qd.Choice(["a", "b"])}},
    ),
    "a trillion cells": (hill, {"dims": (10**6, 10**6)}),
}


@pytest.mark.filterwarnings("ignore:measure . spans")
@pytest.mark.parametrize("name", ODD)
def test_odd_problems_get_valid_solutions_from_every_emitter(name):
    evaluate, options = ODD[name]
    search = qd.illuminate(
        evaluate, **BOX | options, evaluations=150, batch_size=60, initial=None if "x0" in options else 30
    )
    solutions = search.engine.trials.stored(search.engine.core, search.archive)["solution"]
    np.testing.assert_equal(solutions, search.engine.space.clip(solutions))
    assert np.isfinite(solutions).all()
    assert search.scheduler.payoffs["evaluations"][:3].all()


@pytest.mark.parametrize("budget", [1, 2, 9])
def test_the_smallest_budgets(budget):
    assert qd.illuminate(hill, **BOX, evaluations=budget).evaluations == budget


def test_objects_are_searched_as_map_elites_does():
    runs = (Problem(["objects"]).run(method).trials() for method in (qd.illuminate, qd.map_elites))
    np.testing.assert_equal(*runs)


def test_a_predicted_map_is_finer_marked_and_near_the_truth(path):
    search = usual()
    before, predicted = search.archive.data(), qd.predict_map(search, (12, 12))
    np.testing.assert_equal(search.archive.data(), before)
    assert len(predicted) > 130 > search.evaluations
    elites = predicted.data()
    objective, measures = hill(elites["solution"])
    assert (np.abs(objective - elites["objective"]) < 3 * elites["objective_error"]).mean() > 0.9
    assert (np.abs(measures - elites["measures"]) < 3 * elites["measures_error"]).mean() > 0.9
    assert elites["objective_error"].max() < 0.01
    true = qd.rescore(predicted, hill, samples=1)
    assert true.stats.qd_score == pytest.approx(predicted.stats.qd_score, rel=0.03)

    predicted.save(path)
    assert (qd.load(path).is_predicted, predicted.rebin((3, 3)).is_predicted, true.is_predicted) == (
        True,
        True,
        False,
    )
    assert repr(predicted).startswith("<predicted ")
    assert qd.plot.heatmap(predicted).figure.axes[1].get_ylabel() == "predicted objective"
    for earlier in predicted, predicted.to_pandas():
        with pytest.raises(ValueError, match="this map is predicted"):
            qd.illuminate(hill, **BOX, warm_start=earlier)
    with pytest.raises(ValueError, match="this map is predicted"):
        qd.Search(predicted, [qd.GaussianEmitter()], bounds=BOX["bounds"])


def test_whole_number_measures_are_predicted_as_such():
    def counted(x):
        return x[:, 2], np.column_stack([(3 * x[:, 0]).round(), x[:, 1]])

    search = qd.map_elites(counted, bounds=[(0, 1)] * 3, dims=(4, 4), evaluations=60, seed=0)
    predicted = qd.predict_map(search)
    assert (predicted.dims.tolist(), set(predicted.data("measures")[:, 0])) == ([4, 10], {0, 1, 2, 3})


def test_a_predicted_map_knows_the_constraints_of_a_warm_start_or_is_refused():
    def limited(x):
        return qd.Result(x[:, 0] + x[:, 2], x[:, :2], violation=x[:, 0] - 0.5)

    options = BOX | {
        "dims": (3, 3),
        "warm_start": qd.map_elites(limited, **BOX, evaluations=40),
        "generations": 0,
    }
    assert qd.predict_map(qd.illuminate(limited, **options)).data("solution")[:, 0].max() < 0.52
    with pytest.raises(ValueError, match="has kept none"):
        qd.predict_map(qd.map_elites(limited, **options))


@pytest.mark.parametrize(
    "forms", [("named", "learned", "minimize", "constrained", "noisy"), ("cosine", "several", "fields")]
)
def test_a_predicted_map_takes_the_forms(forms):
    problem = Problem(forms)
    search = problem.run(evaluations=80, **{"dims": (3, 3)} if "named" in forms else {})
    predicted = qd.predict_map(search)
    assert predicted.cells > 4 * search.archive.cells
    elites = predicted.data()
    objectives, _, violation = map(np.array, zip(*map(problem.truth, problem.solutions(elites)), strict=True))
    assert np.median(np.abs(elites["objective"] - objectives.squeeze())) < 0.05
    assert "several" not in forms or qd.plot.fronts(predicted).get_xlabel().startswith("predicted")
    assert "constrained" not in forms or (violation <= 0).all(axis=1).mean() > 0.9


def test_what_cannot_be_predicted_is_refused():
    for search, error, message in [
        (usual().archive, TypeError, "search must be"),
        (Problem(["objects"]).run(evaluations=20), TypeError, "these are objects"),
        (qd.map_elites(hill, **BOX, generations=0), ValueError, "has none"),
        (qd.voronoi_elites(hill, bounds=BOX["bounds"], evaluations=20), TypeError, "grid or CVT"),
    ]:
        with pytest.raises(error, match=message):
            qd.predict_map(search)
    with pytest.raises(ValueError, match="at most 40,000 cells"):
        qd.predict_map(usual(), (1000, 1000))
