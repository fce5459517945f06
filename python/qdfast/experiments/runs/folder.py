"""A folder that belongs to one run or study."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from qdfast._base import users_code
from qdfast._base.checks import Array
from qdfast._base.files import locked, replacing
from qdfast.images.finding import RUN_LOCK, RUN_MARK, RUN_SETTINGS
from qdfast.storage import CheckpointError, State, difference
from qdfast.storage.migrations import FORMAT_VERSION

SETTINGS = RUN_SETTINGS
SUMMARY = "summary.json"
CHECKPOINT = "checkpoint.npz"
_WRITTEN_SUFFIXES = (".json", ".npz", ".png", ".html", ".csv")
_WRITTEN_FOLDERS = ("shapes", "outlines", "runs")


@contextmanager
def claimed(
    folder: Path, command: str, settings: State, *, may_grow: str | None = None, added: State | None = None
) -> Iterator[None]:
    """Hold a folder that is new or has these settings. The setting named `may_grow` can have been lower.

    `added` has the settings that the folders of an earlier release lack, with the values that they ran with.
    """
    wanted, added = {"command": command, **settings}, added or {}
    _refuse_others(folder, wanted, may_grow, added)
    with locked(folder / RUN_LOCK, ValueError(f"{folder} is in use by another qdfast process")):
        _refuse_others(folder, wanted, may_grow, added)  # again, since another process may have come first
        before = read_json(folder / SETTINGS) if (folder / SETTINGS).exists() else None
        (folder / RUN_MARK).touch()
        write_json(folder / SETTINGS, {"format": FORMAT_VERSION, **wanted})
        try:
            yield
        except CheckpointError:
            if before:  # a refused command must not raise the budget
                write_json(folder / SETTINGS, before)
            raise


def summary_if_finished(folder: Path, spent: str, budget: int) -> State:
    """The summary of a run whose entry `spent` has reached the budget. It is empty for any other."""
    summary = read_json(folder / SUMMARY) if (folder / SUMMARY).exists() else {}
    return summary if summary.get(spent, -1) >= budget else {}


def already_finished(folder: Path, summary: State) -> State:
    users_code.warn(f"the run in {folder} is already finished; a larger budget makes it go on")
    return summary


def read_settings(folder: Path) -> State:
    if not (folder / SETTINGS).is_file():
        raise ValueError(f"{folder} holds no qdfast run or study: it has no {SETTINGS}")
    settings = read_json(folder / SETTINGS)
    version = settings.pop("format", None)
    if not (isinstance(version, int) and "command" in settings):
        raise ValueError(f"{folder / SETTINGS} is not qdfast's")
    if version > FORMAT_VERSION:
        raise ValueError(f"{folder} has format version {version}, newer than this qdfast reads; upgrade it")
    return settings


def read_json(path: Path) -> State:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def write_json(path: Path, values: Mapping[str, Any]) -> None:
    with replacing(path) as file:
        file.write(json.dumps(values, indent=2, ensure_ascii=True).encode() + b"\n")


def read_arrays(path: Path) -> dict[str, Array]:
    with path.open("rb") as file:
        try:
            return dict(np.load(file))
        except Exception as error:
            raise ValueError(f"{path} is damaged: {error}") from None


def write_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    with replacing(path) as file:
        np.savez_compressed(file, **arrays)  # type: ignore[arg-type]


def new_figure(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def write_figure(path: Path, figure: Figure) -> None:
    with replacing(path) as file:
        figure.savefig(file, format="png", dpi=110)


def _refuse_others(folder: Path, wanted: State, may_grow: str | None, added: State) -> None:
    if (folder / SETTINGS).exists():
        saved = added | read_settings(folder)
        if may_grow and saved.get(may_grow) in range(wanted[may_grow]):
            saved[may_grow] = wanted[may_grow]
        if found := difference(saved, wanted):
            raise ValueError(f"{folder} holds another run: {found}; choose another --out")
    elif folder.exists():
        for path in folder.iterdir():
            if path.suffix.lower() in _WRITTEN_SUFFIXES or path.name in _WRITTEN_FOLDERS:
                raise ValueError(
                    f"{folder} holds {path.name}, which is not from a qdfast run; choose another --out"
                )
