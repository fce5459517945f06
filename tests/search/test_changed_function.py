"""An edited function never gives a stale or mixed archive."""

import contextlib
import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest

import qdfast as qd
import small_systems
from fixture_scripts import count_elites
from qdfast.search.fingerprint import fingerprint
from small_problems import BOUNDS, RANGES, area, bowl, boxes, mixed_search
from small_systems import closeness, outcome

SOURCE = """
CENTRE, WEIGHTS, OPTIONS = 0.6, np.array([1.0, 1.0]), {"power": 2}

def distance(solution):
    return (WEIGHTS * abs(solution - CENTRE) ** OPTIONS["power"]).sum()

def score(solution):
    count()
    return -distance(solution)
"""
EDITS = {
    "function": ("return -distance", "return 1 - distance"),
    "helper": (".sum()", ".max()"),
    "constant": ("0.6", "0.6001"),
    "array": ("[1.0, 1.0]", "[1.0, 2.0]"),
    "dict": ('"power": 2', '"power": 3'),
    "only near the best": ("return -distance(solution)", "return -max(distance(solution), 0.05)"),
}
HARMLESS_EDITS = {
    "comment": ("    count()", "    # Higher is better.\n    count()"),
    "renaming": ("distance", "gap"),
    "rounding": ("return -distance(solution)", "return 1 - (distance(solution) + 1)"),
}


def compiled(source, calls=None):
    calls = itertools.count() if calls is None else calls
    exec(source, names := {"np": np, "count": calls.__next__})
    return names["score"]


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("budget", [1, 2])
def test_an_edit_is_refused_by_name_within_three_evaluations(system, edit, budget, path):
    system(compiled(SOURCE), checkpoint=path)
    before, calls = path.read_bytes(), itertools.count()
    with pytest.raises(
        qd.CheckpointError, match=r"run\.npz: .*(evaluate|objective) .* has changed.*reevaluate"
    ):
        system(compiled(SOURCE.replace(*EDITS[edit]), calls), budget, checkpoint=path)
    assert 1 <= next(calls) <= 3
    assert path.read_bytes() == before


@pytest.mark.parametrize("edit", [*HARMLESS_EDITS, "none"])
def test_a_harmless_edit_resumes(system, edit, path):
    system(compiled(SOURCE), checkpoint=path)
    calls = itertools.count()
    system(compiled(SOURCE.replace(*HARMLESS_EDITS.get(edit, ("", ""))), calls), 2, checkpoint=path)
    assert next(calls) - 60 == (1 if edit in ("none", "comment") else 3)


def test_a_change_outside_the_code_is_noticed(system, path):
    def score(solution):
        return closeness(solution) * float(path.with_name("factor").read_text())

    path.with_name("factor").write_text("1")
    system(score, checkpoint=path)
    path.with_name("factor").write_text("1.1")
    with pytest.raises(qd.CheckpointError, match="has changed"):
        system(score, checkpoint=path)


def test_an_edit_is_noticed_before_the_first_batch_is_whole(path):
    calls = itertools.count()
    with pytest.raises(ZeroDivisionError):
        small_systems.search(lambda x: closeness(x) if next(calls) < 5 else 1 / 0, checkpoint=path)
    with pytest.raises(qd.CheckpointError, match="has changed"):
        small_systems.search(lambda x: closeness(x) + 1, checkpoint=path)
    resumed = small_systems.search(lambda x: closeness(x) + 1, checkpoint=path, on_change="reevaluate")
    np.testing.assert_equal(outcome(resumed), outcome(small_systems.search(lambda x: closeness(x) + 1)))


@pytest.mark.parametrize("budget", [1, 2])
@pytest.mark.parametrize("broken_at", [None, 7])
def test_reevaluating_leaves_only_the_new_scores(system, budget, broken_at, path):
    calls, lower = itertools.count(), lambda solution: closeness(solution) - 5

    def edited(solution):
        if next(calls) == broken_at:
            raise KeyboardInterrupt
        return lower(solution)

    elites = len(system(checkpoint=path).archive)
    if broken_at:
        with pytest.raises(KeyboardInterrupt):
            system(edited, budget, checkpoint=path, on_change="reevaluate")
    resumed = system(edited, budget, checkpoint=path, on_change="refuse" if broken_at else "reevaluate")
    for data in resumed.archive.data(), getattr(resumed, "database", resumed.archive).data():
        np.testing.assert_array_equal(data["objective"], [lower(each) for each in data["solution"]])
    assert budget > 1 or len(resumed.archive) == elites
    np.testing.assert_equal(outcome(system(lower, budget, checkpoint=path)), outcome(resumed))


def test_a_broken_edit_does_not_cost_the_elites(system, path):
    elites = system(checkpoint=path).archive.data("solution")
    with pytest.raises(RuntimeError, match="elites failed"):
        system(lambda solution: np.nan, checkpoint=path, on_change="reevaluate")
    np.testing.assert_array_equal(qd.load(path).archive.data("solution"), elites)
    assert system(lambda solution: 2.0, checkpoint=path).archive.stats.obj_mean == 2


def test_reevaluating_resets_an_automatic_threshold(path):
    def run(shift, **more):
        evaluate = lambda x: (bowl(x)[0] + shift, x[:, :2])  # noqa: E731
        return qd.cma_mae(evaluate, bounds=BOUNDS, ranges=RANGES, generations=3, checkpoint=path, **more)

    assert run(0).archive.threshold_min > -100
    assert run(-1000, on_change="reevaluate").archive.threshold_min < -1000


def test_keep_goes_on_and_then_vouches_for_the_new_function(path):
    small_systems.search(checkpoint=path)
    small_systems.search(lambda x: closeness(x) - 5, 2, checkpoint=path, on_change="keep")
    assert small_systems.search(lambda x: closeness(x) - 5, 3, checkpoint=path).archive.stats.obj_max > -1


NOISES = {
    "normal": "0.01 * np.random.default_rng().normal()",
    "heavy-tailed": "np.random.default_rng().standard_cauchy()",
    "whole numbers": "np.random.default_rng().integers(1000)",
}


@pytest.mark.parametrize("noise", NOISES)
def test_a_noisy_function_resumes(system, noise, path):
    for budget in range(1, 6):
        calls, source = itertools.count(), SOURCE.replace("return -", f"return {NOISES[noise]} -")
        system(compiled(source, calls), budget, checkpoint=path)
        assert 60 <= next(calls) <= 63


def test_an_edit_to_a_noisy_function_is_judged_against_its_noise(path):
    def run(edit):
        source = SOURCE.replace("return -", "return 0.01 * noise.normal() -").replace(*edit)
        return small_systems.search(
            compiled(f"noise = np.random.default_rng({len(edit[1])})\n{source}"), checkpoint=path
        )

    run(("", ""))
    run(HARMLESS_EDITS["renaming"])
    with pytest.raises(qd.CheckpointError, match="has changed"):
        run(("return 0.01", "return 1 + 0.01"))


def test_neither_a_huge_penalty_nor_unlike_units_hide_an_edit(path):
    def run(factor, unit=1e-6):
        def evaluate(x):
            return np.where(x[:, 0] > -0.9, -1e9, factor * (2 + x[:, 1])), x[:, :2] * [1e6, unit]

        return qd.voronoi_elites(
            evaluate, bounds=BOUNDS, measure_dim=2, generations=1, seed=0, checkpoint=path
        )

    run(1)
    for edit in (1.1,), (1, 2e-6):
        with pytest.raises(qd.CheckpointError, match="has changed"):
            run(*edit)


def test_a_seeded_function_is_checked_exactly(path):
    def run(scale):
        evaluate = qd.one_at_a_time(lambda x, seed: (scale * np.random.default_rng(seed).normal(), x[:2]))
        return qd.map_elites(evaluate, bounds=BOUNDS, ranges=RANGES, generations=2, checkpoint=path)

    run(1), run(1)
    with pytest.raises(qd.CheckpointError, match="has changed"):
        run(1.01)


def test_measures_count_and_extra_fields_count_after_an_edit(path):
    def run(evaluate):
        return mixed_search(extra_fields={"note": ((), float)}).run(evaluate, until=2, checkpoint=path)

    def noting(solutions):
        return *bowl(solutions), {"note": np.full(len(solutions), float(path.with_name("host").read_text()))}

    for host in "12":
        path.with_name("host").write_text(host)
        run(noting)
    with pytest.raises(qd.CheckpointError, match="in its measures"):
        run(lambda x: (bowl(x)[0], x[:, 2:], {"note": np.ones(len(x))}))
    with pytest.raises(qd.CheckpointError, match="1 in its note, and it now gives 0"):
        run(lambda x: (*bowl(x), {"note": np.zeros(len(x))}))


def test_a_function_that_takes_only_whole_batches_resumes(path):
    def evaluate(solutions):
        return bowl(solutions.reshape(256, 4))

    for generations in 2, 3:
        search = qd.map_elites(
            evaluate, bounds=BOUNDS, ranges=RANGES, generations=generations, checkpoint=path
        )
    assert search.generation == 3


def test_loaded_and_redefined_functions_are_checked_without_a_checkpoint(path):
    def defined(source):
        exec(f"def evaluate(x): return {source}, x[:, :2]", names := {})
        return names["evaluate"]

    search = mixed_search().run(defined("x[:, 0]"), 2).run(defined("1 * x[:, 0]"), 2)
    search.save(path)
    with pytest.raises(qd.CheckpointError, match=r"evaluate \(evaluate\) has changed"):
        search.run(defined("x[:, 1]"), 2)
    with pytest.raises(qd.CheckpointError, match=r"evaluate \(bowl\) has changed"):
        qd.load(path, emitters=mixed_search().emitters).run(bowl, 2)
    assert search.run(bowl, 2).generation == 6  # another function, on purpose


def test_an_edited_render_or_meta_fitness(path):
    def draw(render, **more):
        sizes = {"measures": "pixels", "capacity": 9, "generations": 1, "checkpoint": path}
        return qd.auto_voronoi_elites(
            lambda solutions: solutions[:, 0], render=render, bounds=small_systems.BOX, **sizes, **more
        )

    draw(boxes)
    with pytest.raises(qd.CheckpointError, match="in its bitmap"):
        draw(lambda genes: ~boxes(genes))
    data = draw(lambda genes: ~boxes(genes), on_change="reevaluate").archive.data()
    np.testing.assert_array_equal(data["bitmap"], ~boxes(data["solution"]))

    path.unlink()
    entries, negated = len(small_systems.meta(checkpoint=path).database), lambda elites: -count_elites(elites)
    with pytest.raises(qd.CheckpointError, match=r"meta_fitness .* has changed"):
        small_systems.meta(meta_fitness=negated, checkpoint=path)
    rescored = small_systems.meta(meta_fitness=negated, checkpoint=path, on_change="reevaluate")
    assert (rescored.meta_fitness, len(rescored.database)) == (-len(rescored.archive), entries)


@pytest.mark.parametrize("name", ["search", "meta", "autove"])
def test_a_format_1_file_is_checked_against_its_elites(name, tmp_path):
    copy = shutil.copy(Path(__file__).parents[1] / f"data/format-1/{name}.npz", tmp_path)
    loaded, halved = qd.load(copy, emitters=mixed_search().emitters), lambda x: (bowl(x)[0] / 2, x[:, :2])
    continuations = {
        "search": lambda: loaded.run(halved, 1),
        "meta": lambda: loaded.run(halved, count_elites, evaluations=1),
        "autove": lambda: loaded.run(lambda bitmaps: area(bitmaps) / 2, render=boxes),
    }
    with pytest.raises(qd.CheckpointError, match="has changed"):
        continuations[name]()


def small(evaluate, path, generations=2, **more):
    return qd.map_elites(
        evaluate,
        bounds=BOUNDS,
        ranges=RANGES,
        batch_size=32,
        generations=generations,
        checkpoint=path,
        **more,
    )


@pytest.mark.parametrize("noise", [1e-7, 5e-4, 2e-3])
def test_slight_noise_is_noise(noise, tmp_path, rng):
    def evaluate(x):
        return 1 + noise * rng.normal(size=len(x)) + x[:, 0], x[:, :2]

    for seed in range(30):
        assert [small(evaluate, tmp_path / f"{seed}", last, seed=seed).generation for last in (1, 2)] == [
            1,
            2,
        ]


@pytest.mark.filterwarnings("ignore:measure . spans")
def test_a_float32_network_may_round_one_row_differently(tmp_path, rng):
    first, second = rng.normal(size=(4, 512)).astype("f4"), rng.normal(size=(512, 3)).astype("f4")

    def network(x):
        out = np.tanh(x.astype("f4") @ first) @ second / 30
        return out[:, 0], out[:, 1:]

    for seed in range(20):
        small(network, tmp_path / f"{seed}", seed=seed)
        assert small(lambda x: network(x), tmp_path / f"{seed}", 3, seed=seed).generation == 3


@pytest.mark.parametrize("kind", ["offset", "timed", "noisy"])
@pytest.mark.filterwarnings("ignore:measure . spans")
def test_changed_data_is_noticed_beside_an_offset_or_a_noisy_measure(kind, path, rng):
    def evaluate(x):
        objective = float(path.with_name("weight").read_text()) * bowl(x)[0] - 1000 * (kind == "offset")
        noise = rng.random((len(x), 2)) * [kind != "offset", 0]
        return objective + noise[:, 0] * (kind == "noisy"), x[:, :2] + noise

    path.with_name("weight").write_text("0.1")
    small(evaluate, path, seed=0), small(evaluate, path, 3, seed=0)
    path.with_name("weight").write_text("0.5")
    if kind != "noisy":
        with pytest.raises(qd.CheckpointError, match="in its objective"):
            small(evaluate, path, 3, seed=0)
    assert small(evaluate, path, 3, seed=0, on_change="reevaluate").generation == 4


def test_a_large_edit_of_a_noisy_autove_objective_is_refused(path, rng):
    small_systems.autove(lambda x: rng.normal(), checkpoint=path)
    with pytest.raises(qd.CheckpointError, match="has changed"):
        small_systems.autove(lambda x: rng.normal() + 100, checkpoint=path)


@pytest.mark.filterwarnings("ignore:no valid result")
def test_a_run_of_nothing_but_failures_is_not_returned_for_a_mended_function(system, path):
    with contextlib.suppress(RuntimeError):
        system(lambda solution: np.nan, checkpoint=path)
    with pytest.raises(qd.CheckpointError, match="has nan in its objective"):
        system(checkpoint=path)
    assert len(system(closeness, 2, checkpoint=path, on_change="reevaluate").archive) > 0


def test_state_that_moves_on_between_calls_is_no_edit(rng):
    class Experiment:
        def evaluate(self, x):
            self.rows += len(x)
            return rng.normal(size=len(x)), x[:, :2]

    experiment = Experiment()
    experiment.search, experiment.rows = mixed_search(), 0
    for experiment.step in range(20):
        experiment.search.run(experiment.evaluate, 1)
    assert experiment.rows == experiment.search.evaluations


@pytest.mark.parametrize("has_checkpoint", [False, True])
@pytest.mark.parametrize("cell", ["SCALE = 2", "Tools.cost = staticmethod(lambda x: x[:, 1])"])
def test_an_edited_notebook_cell_is_noticed(cell, has_checkpoint, path):
    source = "SCALE = 1\nclass Tools:\n    cost = staticmethod(lambda x: x[:, 0])\n"
    exec(
        source + "def evaluate(x): return SCALE * Tools.cost(x), x[:, :2]", names := {"__name__": "__main__"}
    )
    search = mixed_search().run(names["evaluate"], 2, checkpoint=path if has_checkpoint else None)
    exec(cell, names)
    with pytest.raises(qd.CheckpointError, match="has changed"):
        search.run(names["evaluate"], 2, checkpoint=path if has_checkpoint else None)


def test_a_script_with_a_function_for_each_stage_can_be_run_again(path):
    def script():
        search = mixed_search().run(bowl, until=3, checkpoint=path)
        return search.run(lambda x: bowl(x / 2), until=7, checkpoint=path, on_change="reevaluate")

    np.testing.assert_equal(outcome(script()), outcome(script()))


def test_a_callbacks_stop_does_not_outlive_the_scores_that_it_judged(path):
    settings = {
        "checkpoint": path,
        "on_change": "reevaluate",
        "callback": lambda run: run.archive.stats.obj_max > -1,
    }
    assert small_systems.search(**settings).generation == 1
    assert small_systems.search(lambda x: closeness(x) - 5, **settings).generation == 5


@pytest.mark.filterwarnings("ignore:the VAE's validation loss")
def test_latent_search_notices_that_its_training_images_have_changed(path):
    sizes = {"search": "latent", "capacity": 9, "epochs": 1, "generations": 1, "checkpoint": path}
    qd.auto_voronoi_elites(area, render=boxes, bounds=small_systems.BOX, **sizes)
    with pytest.raises(qd.CheckpointError, match=r"render .* has changed"):
        qd.auto_voronoi_elites(area, render=lambda x: ~boxes(x), bounds=small_systems.BOX, **sizes)


def test_a_constant_slice_is_part_of_the_code():
    assert fingerprint([lambda x: x[:, :2]]) != fingerprint([lambda x: x[:, :3]])
