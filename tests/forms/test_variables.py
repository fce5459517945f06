"""Named real, log, integer and choice variables and measures."""

import csv
from collections import namedtuple

import cmaes
import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qdfast as qd
from qdfast.emitters.margin import with_margin
from qdfast.space import Variables
from reference import forms as reference
from small_forms import BOUNDS, Problem

RANGES = {"a": (0, 1), "b": (0, 50)}
GOOD = {"rate": 0.003, "depth": 2, "loss": "l1", "drop": 0.5}


def columns(trial):
    return -np.abs(np.log10(trial["rate"])), {"a": trial["drop"], "b": 5.0 * (trial["depth"] + 2)}


def never(solutions):
    pytest.fail("it was evaluated")


class Wild(qd.Emitter):
    def ask(self, archive, rng):
        return rng.normal(archive.sample_elites(30, rng=rng)["solution"], 3)


@given(st.lists(st.floats(-12, 12), min_size=5, max_size=5))
def test_genes_decode_as_the_plain_rule_does(genes):
    form = Variables(BOUNDS | {"units": qd.Integer(1, 1000, log=True)})
    decoded = form.decode(np.array([genes]))
    wanted = [reference.value_of(*pair) for pair in zip(genes, form.variables, strict=True)]
    np.testing.assert_allclose(decoded[0], wanted, 1e-11)
    np.testing.assert_equal(form.decode(form.encode(decoded)), decoded)
    np.testing.assert_equal(form.decode(form.snap(np.array([genes]))), decoded)


@pytest.mark.parametrize(
    "emitter",
    [
        qd.GaussianEmitter(),
        qd.IsoLineEmitter(),
        qd.LatticeEmitter(),
        qd.CMAEmitter(instances=3),
        qd.CMAEmitter(diagonal=True),
        Wild(),
    ],
    ids=lambda each: type(each).__name__,
)
def test_every_emitter_gives_valid_values_and_reaches_them_all(emitter):
    bounds = BOUNDS | {
        "units": qd.Integer(1, 6, log=True),
        "fixed": qd.Integer(3, 3),
        "only": qd.Choice([(1, 2)]),
    }
    start = GOOD | {"units": 2, "fixed": 3, "only": (1, 2)}
    archive = qd.GridArchive(solution_dim=7, dims=(5, 8), ranges=RANGES)
    search = qd.Search(archive, [emitter], bounds=bounds, x0=start, seed=0).run(columns, 60)
    trials = search.trials()
    assert {name: trials[name][0] for name in bounds} == start
    assert set(trials["depth"]) == set(range(-2, 6))
    assert set(trials["units"]) == set(range(1, 7))
    assert (set(trials["loss"]), set(trials["fixed"]), set(trials["only"])) == (
        {"l1", "=l2", None},
        {3},
        {(1, 2)},
    )
    assert 1e-3 <= trials["rate"].min() < trials["rate"].max() <= 10
    stored = archive.data("solution")
    np.testing.assert_equal(search.engine.space.clip(stored), stored)


def test_the_start_gives_each_integer_and_each_decade_an_equal_share():
    trials = qd.map_elites(
        columns, bounds=BOUNDS, ranges=RANGES, initial=1024, generations=1, seed=0
    ).trials()
    np.testing.assert_equal(np.unique(trials["depth"], return_counts=True)[1], 128)
    np.testing.assert_equal(np.histogram(trials["rate"], [1e-3, 1e-2, 0.1, 1, 10])[0], 256)


def test_no_child_of_discrete_variables_equals_its_parent():
    archive = qd.GridArchive(solution_dim=2, dims=[1], ranges=[(0, 1)])
    bounds, x0 = {"n": qd.Integer(0, 3), "on": qd.Choice([False, True])}, {"n": 1, "on": True}
    children = qd.Search(archive, [qd.IsoLineEmitter()], bounds=bounds, x0=x0, seed=0).ask()
    assert ((children["n"] == 1) & children["on"]).nonzero()[0].tolist() == [0]


@pytest.mark.parametrize("method", [qd.map_elites, qd.cma_me, qd.cma_mae, qd.voronoi_elites])
@pytest.mark.parametrize("more", [(), ("noisy", "constrained")])
def test_the_order_of_the_names_has_no_effect(method, more):
    problem = Problem(["named", *(more if method in (qd.map_elites, qd.cma_me) else ())])
    cells = {"cells": 12, "dims": None} if method is qd.cma_me else {}
    turned = {"bounds": dict(reversed(BOUNDS.items())), "ranges": dict(reversed(RANGES.items()))}
    first, second = problem.run(method, **cells).trials(), problem.run(method, **cells, **turned).trials()
    assert list(first)[:4] == list(BOUNDS) == list(second)[3::-1]
    np.testing.assert_equal(first, second)


def test_the_margin_is_that_of_the_cmaes_package(rng):
    theirs = cmaes.CMAwM(np.array([0.1, 3.2, 5.0, 9.0]), 0.02, np.tile([0.0, 9], (4, 1)), np.ones(4), seed=0)
    inner, before = theirs._cma, {}  # noqa: SLF001
    update = inner.tell

    def tell_and_note(solutions):
        update(solutions)
        before.update(mean=inner.mean.copy(), own=inner._sigma * np.sqrt(np.diag(inner._C)))  # noqa: SLF001

    inner.tell = tell_and_note
    theirs.tell([(theirs.ask()[1], rng.random()) for _ in range(theirs.population_size)])
    value = before["mean"].round()
    ends = np.select([value == 0, value == 9], [-1, 1])
    mean, deviation = with_margin(
        before["mean"], before["own"], (value - 0.5, value + 0.5), ends, theirs.margin
    )
    np.testing.assert_allclose(mean, inner.mean, 1e-6)
    np.testing.assert_allclose(deviation, before["own"] * theirs._A, 1e-6)  # noqa: SLF001


def test_cma_keeps_trying_other_integers_after_it_has_narrowed():
    bounds = {f"n{place}": qd.Integer(-20, 20) for place in range(3)} | {"x": (-5, 5), "y": (-5, 5)}
    archive = qd.GridArchive(solution_dim=5, dims=[1], ranges=[(0, 1)])
    emitter = qd.CMAEmitter(batch_size=12, ranking="objective", sigma=dict.fromkeys(list(bounds)[:3], 1e-3))

    def bowl(trial):
        return -sum((trial[name] - 2.0) ** 2 for name in bounds), 0 * trial["x"]

    search = qd.Search(archive, [emitter], bounds=bounds, x0=dict.fromkeys(bounds, 0), seed=0).run(bowl, 300)
    assert search.archive.best_elite["objective"] > -1e-8


def test_log_integer_and_choice_measures_have_their_own_cells():
    ranges = {"size": qd.Real(1, 1024, log=True), "count": qd.Integer(1, 3), "kind": qd.Choice(["b", "a", 7])}
    archive = qd.GridArchive(solution_dim=1, dims={"kind": 1, "size": 10, "count": 50}, ranges=ranges)
    assert archive.dims.tolist() == [10, 3, 3]
    measures = {"kind": ["a", 7, "b", "b"], "count": [1, 2, 3, 3], "size": [8, np.nextafter(8, 0), 0, 2000.5]}
    archive.add(np.zeros((4, 1)), np.ones(4), measures)
    assert archive.int_to_grid_index(archive.data("index")).tolist() == [
        [3, 0, 1],
        [2, 1, 2],
        [0, 2, 0],
        [9, 2, 0],
    ]
    assert {name: archive.data(name).tolist() for name in measures} == measures
    assert archive.data("count").dtype == np.int64
    np.testing.assert_equal(archive.boundaries[0], 2.0 ** np.arange(11))
    occupied, found = archive.retrieve({"kind": ["a", "a"], "count": [1, 2], "size": [9, 9]})
    assert (occupied.tolist(), found["kind"].tolist()) == ([True, False], ["a", None])


@pytest.mark.parametrize("kind", ["cvt", "voronoi"])
def test_distances_along_a_log_measure_are_those_of_its_logarithm(kind, rng):
    def make(ranges):
        if kind == "cvt":
            return qd.CVTArchive(solution_dim=1, centroids=30, ranges=ranges)
        return qd.VoronoiArchive(solution_dim=1, measure_dim=2, capacity=30, ranges=ranges)

    logs, plain = make([qd.Real(1, 1e6, log=True), (0, 1)]), make([(0, 6), (0, 1)])
    solutions, measures = np.arange(300.0)[:, None], rng.random((300, 2)) * [6, 1]
    plain.add(solutions, np.sin(solutions), measures)
    logs.add(solutions, np.sin(solutions), np.column_stack([10 ** measures[:, 0], measures[:, 1]]))
    np.testing.assert_equal(logs.data("solution"), plain.data("solution"))


def test_names_and_text_stay_text_in_tables(tmp_path):
    options = ["=1+1", "@x", 'a,"b"\nc', "ü", -3]
    search = qd.map_elites(
        lambda trial: (trial["threshold"], {"threshold": 2 * trial["threshold"], "-y": trial["index"]}),
        bounds={"=cmd": qd.Choice(options), "threshold": (0, 1), "index": (0, 1)},
        evaluations=200,
        seed=0,
    )
    search.archive.to_csv(tmp_path / "elites.csv")
    with (tmp_path / "elites.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=cmd", "threshold", "index", "objective", "threshold_", "'-y", "index_"]
    assert {row[0] for row in rows} == {"'=1+1", "'@x", 'a,"b"\nc', "ü", "-3"}
    table = search.archive.to_pandas()
    assert set(table["=cmd"]) == set(options)
    np.testing.assert_equal(table["threshold_"].to_numpy(), 2 * search.archive.data("threshold"))
    assert isinstance(search.trials("pandas"), pandas.DataFrame)


def test_integers_need_no_names():
    search = qd.map_elites(
        lambda x: (x[:, 1], x[:, 0]),
        bounds=[qd.Integer(0, 4), (0, 1)],
        ranges=[qd.Integer(0, 4)],
        evaluations=300,
    )
    assert sorted(search.archive.data("solution")[:, 0]) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: qd.Real(0, 1, log=True), "a log scale needs a range above 0"),
        (lambda: qd.Integer(-1, 5, log=True), "a log scale needs a range above 0"),
        (lambda: qd.Real(2, 1), "low must not be above high"),
        (lambda: qd.Integer(0.5, 3), "low must be a whole number"),
        (lambda: qd.Choice("abc"), "options must be a list"),
        (lambda: qd.Choice([]), "one or more"),
        (lambda: qd.Choice(["a", "a"]), "all different"),
        (lambda: qd.Choice([len, abs]), "Choose among names"),
    ],
)
def test_a_senseless_variable_is_refused(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": {"loss": ["l1", "l2"]}}, r"bounds\['loss'\] must be .* a qd.Choice"),
        ({"bounds": {"objective": (0, 1)}}, "cannot use the name 'objective'"),
        ({"bounds": {"n": qd.Integer()}}, r"bounds\['n'\] needs both of its ends"),
        ({"bounds": [qd.Choice([1, 2])]}, "needs a name"),
        ({"x0": GOOD | {"deep": 1}}, "x0 has the unknown name 'deep'"),
        ({"x0": {"rate": 1}}, "x0 lacks 'depth', 'loss', 'drop'"),
        ({"x0": GOOD | {"loss": "l3"}}, "'loss' in x0 must be one of .* got 'l3'"),
        ({"x0": GOOD | {"depth": 1.5}}, "'depth' in x0 must be a whole number"),
        ({"initial": [GOOD, GOOD | {"rate": 11}]}, "'rate' in initial is 11.0, outside its bounds"),
        ({"x0": [1, 1, 1, 1]}, "x0 must give values by name"),
        ({"sigma": {"deep": 1}}, "^sigma has the unknown name 'deep'"),
        ({"bounds": BOUNDS | {"z": None}}, "^sigma must be given.* for 'z'"),
        ({"sigma": [1, 1, 1, 1]}, "one number or a dict"),
        ({"dims": {"a": 3, "c": 3}}, "dims has the unknown name 'c'"),
        ({"ranges": {"a": (0, None), "b": None}}, r"ranges\['a'\] needs a low end below its high end"),
        (
            {"ranges": {"a": qd.Choice("ab"[:1].split()), "b": None}, "cells": 9},
            "'a' is a Choice.* needs a grid",
        ),
        ({"metric": "cosine"}, "takes no ranges"),
        ({"objectives": 7}, "objectives is 7, over the limit of 6"),
        ({"objectives": 2, "minimize": [True]}, "minimize must be True or False, or a list of 2"),
    ],
)
def test_bad_input_is_refused_before_any_evaluation(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        qd.map_elites(never, **{"bounds": BOUNDS, "ranges": RANGES} | options)


@pytest.mark.parametrize("ranges", [{"a": None, "kind": qd.Choice([0, 1])}, None])
@pytest.mark.parametrize(
    ("wrong", "message"),
    [({"a": 0, "knid": 0}, "knid"), ({"a": 0}, "kind"), ({"a": 0, "kind": "two"}, "the measure 'kind' must")],
)
def test_a_wrong_result_is_named_and_costs_no_other(ranges, wrong, message, path):
    calls = []

    def evaluate(trial):
        calls.append(trial)
        return 1.0, wrong if len(calls) == 12 else {"a": trial["drop"], "kind": trial["depth"] % 2}

    options = {"bounds": BOUNDS, "ranges": ranges, "evaluations": 40, "checkpoint": path, "on_change": "keep"}
    with pytest.raises((TypeError, ValueError), match=message) as raised:
        qd.map_elites(qd.one_at_a_time(evaluate), **options)
    assert raised.value.solutions == [calls[-1]]
    assert repr(calls[-1]) in raised.value.__notes__[0]
    assert qd.map_elites(qd.one_at_a_time(evaluate), **options).evaluations == len(calls) - 1 == 40


def test_a_checkpoint_names_the_variable_that_differs(path):
    run = Problem(["named"]).run
    whole = run(checkpoint=path)
    assert run(checkpoint=path, bounds=dict(reversed(BOUNDS.items()))).archive.stats == whole.archive.stats
    with pytest.raises(qd.CheckpointError, match=r"variables\['depth'\].high is 5 there and 6 here"):
        run(checkpoint=path, bounds=BOUNDS | {"depth": qd.Integer(-2, 6)})


def test_a_function_may_change_a_list_that_it_was_given_as_an_option():
    def evaluate(trial):
        trial["layers"].append(1)
        return 1, [len(trial["layers"])]

    search = qd.map_elites(
        qd.one_at_a_time(evaluate), bounds={"layers": qd.Choice([[8], [8, 8]])}, evaluations=50, seed=0
    )
    assert sorted(search.archive.data("layers")) == [[8], [8, 8]]


@pytest.mark.parametrize("method", [qd.map_elites, qd.voronoi_elites])
@pytest.mark.parametrize("forms", [(), ("learned",), ("noisy", "several")], ids=str)
def test_fields_are_learned_as_they_turn_up(method, forms, path):
    problem, calls = Problem(forms if method is qd.map_elites else ()), []

    def evaluate_one(x, seed):
        calls.append(x)
        result = problem.evaluate_one(x, seed)
        result.fields = {"z": False if len(calls) < 30 else x[0], **({"a": x} if len(calls) > 200 else {})}
        return result

    problem.run(method, evaluate_one, checkpoint=path)
    trials, elites = (search := qd.load(path)).trials(), search.archive.data()
    np.testing.assert_equal(trials["z"], np.where(np.arange(300) < 29, 0, trials["solution"][:, 0]))
    np.testing.assert_equal(trials["a"], np.where(np.arange(300)[:, None] < 200, np.nan, trials["solution"]))
    assert ((elites["z"] == 0) | (elites["z"] == elites["solution"][:, 0])).all()
    assert 0 < np.isnan(elites["a"][:, 0]).sum() == (elites["a"] != elites["solution"]).any(axis=1).sum()


@pytest.mark.parametrize(
    ("later", "message"),
    [
        (2**60 + 1, "declare it in extra_fields"),
        ([1, 2], r"same form .* \(\) and \(2,\)"),
        ("text", "must hold real numbers"),
    ],
)
def test_a_field_that_cannot_be_kept_as_it_is_is_refused(later, message):
    values = iter([1, 2, later])
    with pytest.raises((TypeError, ValueError), match=message):
        qd.map_elites(qd.one_at_a_time(lambda x: qd.Result(0, x, mine=next(values))), bounds=[(0, 1)])


@pytest.mark.parametrize(
    "options",
    [{"minimize": True}, {"noisy": True}, {"objectives": 2}, {"bounds": BOUNDS}],
    ids=lambda each: next(iter(each)),
)
def test_the_two_systems_refuse_forms_by_name(options):
    message, plain = f"does not support .*{next(iter(options))}=", {"bounds": [(0, 1)]}
    with pytest.raises(TypeError, match=message):
        qd.meta_evolve(never, never, ranges=[(0, 1)], **plain | options)
    with pytest.raises(TypeError, match=message):
        qd.auto_voronoi_elites(never, render=never, **plain | options)


@pytest.mark.parametrize("kind", ["frame", "tuple", "series"])
@pytest.mark.parametrize("ranges", [{"a": (0, 1), "b": (0, 9)}, None])
def test_labelled_results_go_by_their_labels(kind, ranges):
    def labelled(**parts):
        return (
            namedtuple("Parts", parts)(**parts)
            if kind == "tuple"
            else getattr(pandas, "Series" if kind == "series" else "DataFrame")(parts)
        )

    def evaluate(trial):
        return labelled(speed=trial["x"] + 10, cost=trial["y"]), labelled(b=9 * trial["x"], a=trial["y"])

    options = {"objectives": ["cost", "speed"], "minimize": {"speed": False, "cost": True}, "ranges": ranges}
    function = evaluate if kind == "frame" else qd.one_at_a_time(evaluate)
    elites = qd.map_elites(
        function, bounds={"x": (0, 1), "y": (0, 1)}, evaluations=100, **options
    ).archive.data()
    np.testing.assert_equal(
        [elites[name] for name in ("speed", "cost", "a", "b")],
        [elites["x"] + 10, elites["y"], elites["y"], 9 * elites["x"]],
    )


def test_elites_and_trials_can_be_given_back_as_a_start():
    problem = Problem(["named", "fields"])
    earlier = problem.run()
    for start in earlier.archive.to_pandas(), earlier.trials(), list(earlier.archive):
        trials = problem.run(initial=start, x0=earlier.archive.best_elite, evaluations=5).trials()
        assert trials["objective"][0] == earlier.archive.stats.obj_max
        assert set(trials["rate"]) <= set(earlier.trials()["rate"])


def test_a_field_may_be_left_out_or_have_any_name():
    def evaluate(x):
        return qd.Result(0, x, **{"index": 1 if x[0] > 0.5 else None, "a.b": 2, "self": 3})

    elites = qd.map_elites(qd.one_at_a_time(evaluate), bounds=[(0, 1)], evaluations=50, seed=0).archive.data()
    np.testing.assert_equal(elites["index"], np.where(elites["solution"][:, 0] > 0.5, 1, np.nan))
    assert (set(elites["a.b"]), set(elites["self"]), elites["index_"].dtype) == ({2}, {3}, np.int64)
