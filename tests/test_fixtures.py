"""Files of every released format version must keep opening, whole."""

from pathlib import Path

import numpy as np
import pytest

import qdfast as qd
from problems import Shrinking, area, bowl, boxes
from qdfast import storage
from qdfast.studies import STUDIES, conductor

FILES = sorted((Path(__file__).parent / "data").glob("format-*/*.npz"))


def contained(saved, state):
    """Whether all that the file holds is in the state. Later versions may add to it."""
    if isinstance(saved, dict):
        return all(contained(value, state[key]) for key, value in saved.items())
    if isinstance(saved, list):
        return all(contained(*pair) for pair in zip(saved, state, strict=True))
    return (
        np.array_equal(saved(), state(), equal_nan=True) if callable(saved) else np.array_equal(saved, state)
    )


def test_this_version_has_its_files():
    assert len([path for path in FILES if path.parent.name == f"format-{storage.FORMAT_VERSION}"]) == 10


@pytest.mark.parametrize(
    "folder", sorted({path.parent / "study" for path in FILES}), ids=lambda path: path.parent.name
)
def test_a_finished_run_of_a_study_still_counts(folder):
    run = next(run for run in STUDIES["damage"].runs("quick", 1, 0) if run.name == "random-0")
    assert conductor.read_result(folder, run)["elites"] == 4096


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_it_opens_whole_and_works(path):
    loaded = qd.load(path, emitters=[Shrinking()])
    with storage.reading(path) as (_, saved):
        assert contained(saved, loaded.get_state())
    match path.stem:
        case "search":
            assert loaded.run(bowl, 2).generation == 5
        case "meta":
            assert loaded.run(bowl, lambda elites: 0, evaluations=5000).generation == 3
        case "autove":
            assert loaded.run(area, render=boxes, generations=3).search.evaluations == 20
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
