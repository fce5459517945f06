"""Trials, new cells, warm starts, new scores and comparisons."""

import numpy as np
import pandas
import pytest

import qdfast as qd
from qdfast.search import trials as trials_module
from small_forms import BOUNDS as NAMED
from small_forms import Problem
from small_problems import ARCHIVES, BOUNDS, RANGES, BestPerCell, bowl, mixed_search


def run(evaluate=bowl, **more):
    options = {"bounds": BOUNDS, "ranges": RANGES, "dims": (12, 12), "evaluations": 2000, "seed": 0}
    return qd.map_elites(evaluate, **options | more)


def sorted_rows(archive):
    return np.unique(archive.data("solution"), axis=0)


@pytest.mark.parametrize("is_native", [False, True])
def test_the_trials_of_a_cheap_search_give_its_archive(is_native):
    problem = qd.problems.Sphere(4) if is_native else bowl
    search = run(problem, evaluations=70_000, ranges=[(-2, 2)] * 2)
    trials, again = search.trials(), qd.GridArchive(solution_dim=4, dims=(12, 12), ranges=[(-2, 2)] * 2)
    np.testing.assert_equal((trials["objective"], trials["measures"]), problem(trials["solution"]))
    np.testing.assert_equal(np.bincount(trials["generation"]).cumsum()[1:], search.history["evaluations"])
    again.add(trials["solution"], trials["objective"], trials["measures"])
    np.testing.assert_equal(again.data(), search.archive.data())


def test_a_large_log_keeps_its_beginning_unless_all_is_asked_for(monkeypatch, path):
    monkeypatch.setattr(trials_module, "CHEAP_BYTES", 56 * 1200)
    whole = run(keep_trials=True).trials()
    run(checkpoint=path)
    with pytest.warns(
        RuntimeWarning, match="only the first 1,200 of its 2,000 evaluations; keep_trials=True"
    ):
        np.testing.assert_equal(qd.load(path).trials()["solution"], whole["solution"][:1200])
    assert len(run(qd.one_at_a_time(lambda x: (0, x[:2]))).trials()["failed"]) == 2000
    with pytest.raises(ValueError, match="none of its 2,000"):
        run(keep_trials=False).trials()


@pytest.mark.parametrize("kind", [*ARCHIVES, "custom"])
def test_rebin_keeps_the_best_of_each_new_cell(kind):
    archive = BestPerCell(solution_dim=4, measure_dim=2) if kind == "custom" else ARCHIVES[kind]()
    qd.Search(archive, [qd.GaussianEmitter()], bounds=BOUNDS, seed=0).run(
        lambda x: qd.Result(*bowl(x), twice=2 * x), 9
    )
    before, coarse = archive.data(), archive.rebin((3, 2), ranges=RANGES)
    cells = coarse.index_of(before["measures"])
    assert [elite["objective"] for elite in coarse] == [
        before["objective"][cells == cell].max() for cell in coarse.data("index")
    ]
    assert len(coarse) == 6 == len(archive.rebin(dims=(3, 2))) == len(archive.rebin(cells=6))
    np.testing.assert_equal(coarse.data("twice"), 2 * coarse.data("solution"))
    np.testing.assert_equal(archive.data(), before)


def test_rebin_by_other_names_and_of_estimates():
    archive = Problem(["named", "noisy", "fields"]).run().archive
    by_loss = archive.rebin({"loss": 3, "total": 1})
    assert set(by_loss.data("loss")) == set(archive.data("loss"))
    assert by_loss.stats.obj_max == archive.stats.obj_max
    same = archive.rebin((5, 5))
    np.testing.assert_equal(
        same.data(["depth", "samples", "a_error"]), archive.data(["depth", "samples", "a_error"])
    )
    with pytest.raises(ValueError, match="no field 'lose'"):
        archive.rebin({"lose": 3})


@pytest.mark.parametrize(
    "forms", [(), ("named", "constrained", "minimize"), ("named", "several"), ("objects",)], ids=str
)
@pytest.mark.parametrize("source", ["search", "archive", "path", "trials", "frame", "csv"])
def test_a_warm_start_has_the_earlier_elites_without_evaluating(forms, source, path):
    problem = Problem(forms)
    earlier = problem.run(checkpoint=path)
    earlier.to_csv(table := path.with_suffix(".csv"))
    sources = {
        "search": earlier,
        "archive": earlier.archive,
        "path": path,
        "trials": earlier.trials(),
        "frame": earlier.archive.to_pandas(),
    }
    sources["csv"] = pandas.read_csv(table)
    if "objects" in forms and source in ("frame", "csv"):
        with pytest.raises(TypeError, match="does not keep objects as they were"):
            problem.run(warm_start=sources[source])
        return
    warm = problem.run(warm_start=sources[source], evaluations=None, generations=0)
    assert warm.evaluations == 0
    np.testing.assert_equal(
        np.unique(warm.archive.data("objective"), axis=0),
        np.unique(earlier.archive.data("objective"), axis=0),
    )


def test_a_warm_start_uses_all_trials_leaves_out_what_is_out_of_bounds_and_resumes(path):
    problem = Problem(["named"])
    earlier = problem.run()
    narrower = NAMED | {"depth": qd.Integer(0, 9), "loss": qd.Choice([None, "l1"])}
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="outside this search's bounds"):
            finer = problem.run(
                warm_start=earlier,
                bounds=narrower,
                dims=(40, 40),
                evaluations=None,
                generations=0,
                checkpoint=path,
            )
    assert len(finer.archive) > 2 * len(earlier.archive)
    assert (finer.archive.data("depth").min(), set(finer.archive.data("loss"))) == (0, {None, "l1"})
    with pytest.raises(ValueError, match="no column 'drop'"):
        problem.run(warm_start=earlier.trials("pandas").drop(columns="drop"))
    with pytest.raises(RuntimeError, match="before the first batch"):
        earlier.warm_start(earlier)


def test_a_warm_start_passes_over_the_results_of_a_function_that_was_changed(path):
    run(lambda x: (bowl(x)[0] + 9, x[:, :2]), checkpoint=path)
    changed = run(checkpoint=path, on_change="reevaluate", evaluations=2500)
    assert run(warm_start=changed, evaluations=10).archive.stats.obj_max <= 0


@pytest.mark.parametrize("kind", ARCHIVES)
def test_rescoring_an_exact_function_changes_nothing(kind):
    search = mixed_search(kind).run(bowl, 9)
    again = qd.rescore(search, bowl, samples=3)
    np.testing.assert_equal(
        again.data(["solution", "objective"]), search.archive.data(["solution", "objective"])
    )
    assert not again.data("objective_error").any()


def test_rescoring_takes_means_and_drops_what_no_longer_holds():
    def shaky(x, seeds):
        rng = np.random.default_rng(seeds[:2])
        objective = np.where((x[:, 1] > 0.5) | (rng.random(len(x)) < 0.2), np.nan, rng.normal(bowl(x)[0], 1))
        return qd.Result(objective, x[:, :2], violation=x[:, 0])

    search = run()
    again = qd.rescore(search, shaky, samples=100, seed=0)
    wanted = sorted_rows(search.archive)
    np.testing.assert_equal(sorted_rows(again), wanted[(wanted[:, 0] <= 0) & (wanted[:, 1] <= 0.5)])
    assert again.data("samples").mean() == pytest.approx(80, abs=2)
    misses = (again.data("objective") - bowl(again.data("solution"))[0]) / again.data("objective_error")
    assert 0.7 < misses.std() < 1.3


def test_runs_on_the_same_cells_are_compared_from_one_offset():
    runs = [run(seed=seed, keep_trials=False) for seed in range(3)]
    table, offset = (
        qd.compare({"three": runs, "one": runs[0]}),
        min(each.archive.qd_score_offset for each in runs),
    )
    scores = [(each.archive.data("objective") - offset).sum() for each in runs]
    last = {name: column[table["label"] == "three"][-1] for name, column in table.items()}
    assert [last[f"qd_score{end}"] for end in ("_low", "", "_high")] == pytest.approx(
        np.quantile(scores, [0.25, 0.5, 0.75])
    )
    assert (last["evaluations"], table["qd_score"][0], table["qd_score"][-1]) == (
        2000,
        0,
        pytest.approx(scores[0]),
    )


def test_runs_on_other_cells_are_played_again_on_common_ones():
    voronoi = qd.voronoi_elites(bowl, bounds=BOUNDS, evaluations=2000, seed=0)
    runs = {"given": run(), "learned": run(ranges=None, dims=(5, 5)), "voronoi": voronoi}
    table = qd.compare(runs, ranges=RANGES, qd_score_offset=-4)
    for label, search in runs.items():
        trials, common = search.trials(), ARCHIVES["grid"](qd_score_offset=-4)
        common.add(trials["solution"], trials["objective"], trials["measures"])
        assert table["qd_score"][table["label"] == label][-1] == pytest.approx(common.stats.qd_score)
    with pytest.raises(ValueError, match="keep_trials=True"):
        qd.compare(runs | {"bare": run(keep_trials=False)})
    with pytest.raises(ValueError, match="minimize is False there and True here"):
        qd.compare(runs | {"other": run(minimize=True)})


def test_the_next_day_keeps_the_users_order_and_tells_equal_names_apart():
    def evaluate(trial):
        width, height = trial.values()
        failing = np.where(width > 0.9, np.nan, 1)
        return qd.Result(
            {"w": 1000 * width * failing}, {"w": 2 * width, "h": height}, h=100 * height, cost=width
        )

    options = {
        "bounds": {"w": (0, 1), "h": (2, 3)},
        "objectives": ["w"],
        "ranges": {"w": (0, 2), "h": (2, 3)},
        "dims": (4, 4),
    }
    first = qd.map_elites(evaluate, evaluations=200, seed=0, **options)
    names = ["w", "w_", "w__", "h", "h_", "h__", "cost"]
    later = [
        qd.map_elites(evaluate, generations=0, warm_start=each, **options).archive
        for each in (first, first.trials())
    ]
    for archive in qd.rescore(first, evaluate, samples=1), *later:
        np.testing.assert_equal(archive.data(names), first.archive.data(names))
        assert archive.stats.failures == 0 < first.archive.stats.failures
    turned = qd.map_elites(
        evaluate, evaluations=200, seed=0, **options | {"ranges": {"h": (2, 3), "w": (0, 2)}}
    )
    scores = qd.compare({"first": first, "turned": turned})["qd_score"]
    np.testing.assert_equal(*np.split(scores, 2))


@pytest.mark.parametrize(
    "options", [["scale", 0.1, 1], [None, "-x", (1, 2)], ["None", "l1"], ["01", "02"], [True, False]], ids=str
)
def test_choices_and_odd_names_come_back_from_a_csv_file(options, tmp_path):
    def evaluate(trial):
        return trial["=x"], {"-m": trial["=x"]}

    problem = {"bounds": {"=x": (0, 1), "kind": qd.Choice(options)}, "ranges": {"-m": (0, 1)}, "seed": 0}
    (first := qd.map_elites(evaluate, evaluations=60, **problem)).to_csv(table := tmp_path / "trials.csv")
    later = qd.map_elites(evaluate, generations=0, warm_start=pandas.read_csv(table), **problem)
    assert later.archive.data("kind").tolist() == first.archive.data("kind").tolist()
    with pytest.raises(TypeError, match="read_csv"):
        qd.map_elites(evaluate, warm_start=table, **problem)


@pytest.mark.parametrize("is_named", [True, False])
def test_a_run_that_met_an_unknown_option_hands_on_every_result(is_named, path):
    calls = []

    def evaluate(x):
        calls.append(x["a"] if is_named else x[0])
        return qd.Result(
            calls[-1], {"a": calls[-1], "kind": "z" if len(calls) == 20 else "x"}, twice=2 * calls[-1]
        )

    def run(kinds, **more):
        ranges, bounds = {"a": (0, 1), "kind": qd.Choice(kinds)}, {"a": (0, 1)} if is_named else [(0, 1)]
        return qd.map_elites(
            qd.one_at_a_time(evaluate), bounds=bounds, ranges=ranges, dims=(10**6, 1), seed=0, **more
        )

    with pytest.raises(ValueError, match="'kind' must be one of"):
        run(["y", "x"], checkpoint=path)
    with pytest.raises(qd.CheckpointError, match=r"ranges\['kind'\].options has 2 entries there and 3 here"):
        run(["x", "y", "z"], checkpoint=path)
    with pytest.raises(ValueError, match="two files"):
        run(["x", "y", "z"], checkpoint=path, warm_start=path)
    archive = run(["x", "y", "z"], warm_start=path, generations=0).archive
    assert (archive.data("twice") / 2).tolist() == archive.data("objective").tolist() == calls[:19]
    assert set(archive.data("kind")) == {"x"}


def test_a_warm_start_takes_several_runs():
    runs = [run(seed=seed, evaluations=100) for seed in range(2)]
    both = run(warm_start=runs, dims=(10**6, 10**6), evaluations=None, generations=0).archive
    assert len(both) == len(np.unique(np.vstack([each.trials()["measures"] for each in runs]), axis=0))
