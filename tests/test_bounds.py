"""The lower bounds on dependencies. `make test-lowest` runs every test at them."""

import tomllib
from pathlib import Path

import numpy as np
from packaging.requirements import Requirement

from qdfast.experiments.runs.folder import read_arrays, write_arrays

COLAB = {
    "cloudpickle": "3.1.2",
    "dask": "2026.8.0",
    "filelock": "4.2.4",
    "jinja2": "3.1.6",
    "lazy-loader": "0.6",
    "matplotlib": "3.10.0",
    "numpy": "2.1.3",
    "pillow": "11.3.0",
    "psutil": "5.9.5",
    "rich": "13.9.4",
    "scikit-learn": "1.6.1",
    "scipy": "1.16.3",
    "threadpoolctl": "3.7.0",
    "torch": "2.11.0",
}
"""From pip-freeze.txt in the repository googlecolab/backend-info."""


def test_installing_on_colab_upgrades_nothing():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
    wanted = map(Requirement, project["dependencies"] + project["optional-dependencies"]["dask"])
    allowed = {each.name: each.specifier for each in wanted}
    assert [name for name, version in COLAB.items() if version not in allowed[name]] == []


def test_no_option_is_stored_as_an_array_by_numpy_2_1(path, monkeypatch):
    def every_keyword_is_an_array(file, **arrays):
        np.savez(file, **{f"stored {name}": array for name, array in arrays.items()})

    monkeypatch.setattr(np, "savez_compressed", every_keyword_is_an_array)
    write_arrays(path, {"objective": np.ones(2)})
    assert list(read_arrays(path)) == ["stored objective"]
