"""Files of every released format version must keep opening, whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import qdfast as qd
from fixture_scripts import (
    LONGER_RUNS,
    STORED_METHODS,
    continue_by_loading,
    count_elites,
    load,
    outcome,
    with_method,
)
from qdfast import storage
from qdfast.experiments.studies import STUDIES, conductor
from qdfast.storage import migrations
from small_problems import area, bowl, boxes, sloped_bowl

FILES = sorted((Path(__file__).parents[1] / "data").glob("format-*/*.npz"))
RUNS = [path for path in FILES if path.stem in LONGER_RUNS]


def name_of(path):
    return f"{path.parent.name}-{path.stem}"


def assert_as_recorded(arrays, path):
    """CMA-ES and the VAE round differently on each kind of CPU."""
    tolerance = 1e-4 if path.stem == "vae" else 1e-9
    with np.load(path.parent / "continued" / path.name) as recorded:
        for name, wanted in recorded.items():
            np.testing.assert_allclose(arrays[name], wanted, tolerance, tolerance, err_msg=name, strict=True)


def contained(saved, state):
    """Whether all that the file holds is in the state. Later versions may add to it."""
    if isinstance(saved, dict):
        return all(contained(value, state[key]) for key, value in saved.items())
    if isinstance(saved, list):
        return all(contained(*pair) for pair in zip(saved, state, strict=True))
    return (
        np.array_equal(saved(), state(), equal_nan=True)
        if callable(saved)
        else np.array_equal(saved, state, equal_nan=np.asarray(saved).dtype.kind == "f")
    )


def test_this_version_has_its_files():
    assert len([path for path in FILES if path.parent.name == f"format-{storage.FORMAT_VERSION}"]) == 12


@pytest.mark.parametrize(
    "folder", sorted({path.parent / "study" for path in FILES}), ids=lambda path: path.parent.name
)
def test_a_finished_run_of_a_study_still_counts(folder):
    run = next(run for run in STUDIES["damage"].runs("quick", 1, 0) if run.name == "random-0")
    assert conductor.read_result(folder, run)["elites"] == 4096


@pytest.mark.parametrize("path", FILES, ids=name_of)
def test_it_opens_whole_and_works(path):
    loaded = load(path)
    with storage.reading(path) as (_, saved):
        assert contained(saved, loaded.get_state())
    match path.stem:
        case "search":
            assert loaded.run(bowl, 2).generation == 5
        case "meta":
            assert loaded.run(bowl, count_elites, evaluations=5000).evaluations == 5000
        case "autove":
            assert loaded.run(area, render=boxes, generations=3).search.evaluations == 20
        case "named" | "objects":
            assert len(loaded.trials()["failed"]) == 100 > len(loaded.archive.to_pandas()) > 0
        case "vae":
            assert loaded.decode(loaded.encode(boxes(np.eye(2)))).shape == (2, 20, 24)
        case "database":
            assert len(loaded.build([qd.load(path.with_stem("feature-map"))], (4, 4))[0]) > 0
        case "feature-map":
            assert loaded(np.eye(2)).shape == (2, 2)
        case _:
            data = loaded.data()
            np.testing.assert_array_equal(data["objective"], bowl(data["solution"])[0])
            np.testing.assert_array_equal(data["twice"], np.float32(2 * data["solution"]))


@pytest.mark.parametrize("path", FILES, ids=name_of)
def test_it_goes_on_as_in_the_release_that_wrote_it(path):
    assert_as_recorded(continue_by_loading(path), path)


@pytest.mark.parametrize("name", STORED_METHODS)
def test_a_search_of_each_method_opens_whole_and_resumes(name, path):
    stored = qd.load(shutil.copy(Path(__file__).parents[1] / f"data/format-2/methods/{name}.npz", path))
    with storage.reading(path) as (_, saved):
        assert contained(saved, stored.get_state())
    resumed = with_method(name).run(sloped_bowl, until=6, checkpoint=path)
    np.testing.assert_equal(outcome(resumed), outcome(stored.run(sloped_bowl, 2)))


@pytest.mark.parametrize("path", RUNS, ids=name_of)
def test_its_original_script_resumes_from_it(path, tmp_path):
    (script, budget), copy = LONGER_RUNS[path.stem], shutil.copy(path, tmp_path)
    saved, generations = qd.load(path), []
    np.testing.assert_equal(outcome(script(checkpoint=copy)), outcome(saved))
    resumed = script(budget, checkpoint=copy, callback=lambda run: generations.append(run.generation))
    assert generations[0] == saved.generation + 1
    assert_as_recorded(outcome(resumed), path)


@pytest.mark.parametrize("path", [path for path in RUNS if path.stem == "search"], ids=name_of)
def test_a_migration_lets_an_emitter_gain_a_setting(path, tmp_path, monkeypatch):
    def add_setting(state):
        state["settings"]["emitters"][0]["new"] = 1
        return state

    settings, (script, budget) = qd.GaussianEmitter.settings, LONGER_RUNS["search"]
    monkeypatch.setattr(qd.GaussianEmitter, "settings", property(lambda own: settings.fget(own) | {"new": 1}))
    with pytest.raises(qd.CheckpointError, match="new is None there and 1 here"):
        script(budget, checkpoint=shutil.copy(path, tmp_path))
    monkeypatch.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, {"search": add_setting}])
    assert_as_recorded(outcome(script(budget, checkpoint=shutil.copy(path, tmp_path))), path)


def test_a_grid_with_whole_numbers_in_the_wrong_cells_opens_with_every_elite(path):
    """0.1.0 put the counts 14, 28 and 56 one cell low. The cell above may hold the next count."""
    stored = FILES[0].parent / "one-call/grid.npz"
    with np.load(stored) as file:
        elites = json.loads(file["header"].tobytes())["state"]["archive"]["elites"]
        solutions = file[elites["solution"]["$array"]]
    archive = qd.load(stored).archive
    np.testing.assert_equal(archive.data("solution"), solutions)
    cells, measures = archive.data(["index", "measures"], "tuple")
    right, was_low = archive.index_of(measures), np.isin(measures[:, 0], [14, 28, 56])
    assert 0 < (cells != right).sum() < was_low.sum()
    assert set(right) <= set(cells)
    archive.save(path)
    np.testing.assert_equal(qd.load(path).data(), archive.data())
