"""Write one small file of each kind, and how it goes on, for a new format version. Nothing is replaced."""

from pathlib import Path

import numpy as np

from fixture_scripts import STORED_METHODS, continue_by_loading, stored_objects, with_method
from qdfast.experiments.studies import STUDIES, conductor
from qdfast.storage import FORMAT_VERSION
from small_problems import sloped_bowl

FOLDER = Path(__file__).parent / "data" / f"format-{FORMAT_VERSION}"

if __name__ == "__main__":
    (FOLDER / "continued").mkdir(parents=True, exist_ok=True)
    for name, stored in stored_objects():
        if not (path := FOLDER / f"{name}.npz").exists():
            stored.save(path)
        if not (record := FOLDER / "continued" / path.name).exists():
            np.savez_compressed(record, **continue_by_loading(path))
    (FOLDER / "methods").mkdir(exist_ok=True)
    for name in STORED_METHODS:
        if not (path := FOLDER / "methods" / f"{name}.npz").exists():
            with_method(name).run(sloped_bowl, 4).save(path)
    if not (FOLDER / "study").exists():
        run = next(run for run in STUDIES["damage"].runs("quick", 1, 0) if run.name == "random-0")
        conductor.write_result(FOLDER / "study", run, run.function(**run.arguments))
