"""The report of one run, with an archive to hover over."""

from pathlib import Path

import numpy as np
from matplotlib.colorizer import Colorizer
from matplotlib.colors import to_hex

from qdfast._base.checks import Array, Floats
from qdfast.archives.columns import flat_columns
from qdfast.experiments.runs.folder import SUMMARY, read_arrays, read_json
from qdfast.explorer.page import data_url, write_page
from qdfast.images.writing import as_png, to_picture
from qdfast.plot.images import evenly_spaced, principal_plane
from qdfast.problems import arm
from qdfast.storage import State
from qdfast.storage.tables import rows_of, write_csv

_MOST_DOTS = 5000
_MOST_CSV_MEASURES = 1024
_CAPTIONS = {
    "autove": {"gallery": "Elites, with similar ones near each other.", "history": "How the run went."},
    "meta": {
        "meta_fitness": "Meta-fitness over the run.",
        "reach": "What the repertoire reaches under damage.",
    },
}


def report_run(folder: Path, settings: State) -> State:
    if not (folder / SUMMARY).is_file():
        raise ValueError(f"the run in {folder} is not finished; give its command again first")
    summary, elites, command = (
        read_json(folder / SUMMARY),
        read_arrays(folder / "elites.npz"),
        settings["command"],
    )
    listed = [
        "objective",
        "solution",
        *(["measures"] if elites["measures"].shape[1] <= _MOST_CSV_MEASURES else []),
    ]
    write_csv(folder / "elites.csv", rows_of(flat_columns({name: elites[name] for name in listed})))
    write_csv(folder / "history.csv", rows_of(flat_columns(read_arrays(folder / "history.npz"))))
    write_csv(folder / "summary.csv", [{"name": folder.resolve().name, **settings, **summary}])

    rows = evenly_spaced(len(elites["objective"]), _MOST_DOTS)
    shown = {name: values[rows] for name, values in elites.items()}
    if command == "autove":
        archive = _dots(principal_plane(shown["measures"]), shown["objective"], rows)
        archive |= {"across": "first principal axis of the measures", "up": "second principal axis"}
        archive["shapes"] = [data_url(as_png(to_picture(bitmap))) for bitmap in shown["bitmap"]]
    else:
        if settings["repertoire"] == "cover":
            archive = _dots(arm.evaluate(shown["solution"]).position, shown["objective"], rows)
            archive |= {"across": "gripper x", "up": "gripper y"}
        else:
            cells = np.minimum(7, np.floor(8 * shown["measures"]))
            archive = _dots(9 * cells[:, :2] + cells[:, 2:], shown["objective"], rows)
            archive |= {
                "across": "measure 0, and measure 2 within each block",
                "up": "measure 1, and measure 3 within each block",
            }
        archive["poses"] = arm.markers(shown["solution"]).round(3).tolist()
    title = "AutoVE run" if command == "autove" else "Meta-evolution run"
    write_page(
        folder, title=title, summary=summary, archive=archive, captions=_CAPTIONS[command], settings=settings
    )
    return summary


def _dots(places: Floats, objective: Floats, rows: Array) -> State:
    unit = (places - places.min(axis=0)) / np.maximum(np.ptp(places, axis=0), 1e-300)
    colorizer = Colorizer("viridis")
    return {
        "places": unit.round(4).tolist(),
        "rows": rows.tolist(),
        "objective": objective.tolist(),
        "colours": [to_hex(colour) for colour in colorizer.to_rgba(objective)],
        "scale": [to_hex(colour) for colour in colorizer.cmap(np.linspace(0, 1, 9))],
    }
