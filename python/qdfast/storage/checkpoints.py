"""Keeps a long run in a file, and takes it up again from there."""

import signal
import threading
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from qdfast._base import checks
from qdfast.storage.format import CheckpointError, PathLike, State, Stored, difference, reading

LEAST_INTERVAL = 5.0
"""Seconds between saves."""
_WORK_PER_SAVE = 20


class Resumable(Stored):
    """A run whose state holds what `_identity` gives."""

    @abstractmethod
    def _identity(self) -> State:
        """The "settings" as given, the "key" that random draws follow from, "steps" and "history".

        The steps are a list of counts that compares higher as the run goes on. The history only gains rows.
        """

    @abstractmethod
    def _adopt(self, state: State) -> None:
        """Take over a later state of this run."""


@contextmanager
def checkpointing(path: PathLike | None, run: Resumable) -> Iterator[Callable[[], None]]:
    """Resume from `path`, give a function that saves when it is time to, and save at any kind of end."""
    if path is None:
        yield lambda: None
        return
    file = checks.path("checkpoint", path)
    is_there = file.is_file() and file.stat().st_size > 0
    if is_there:
        _resume(file, run)
    due = time.monotonic() + LEAST_INTERVAL

    def save() -> None:
        nonlocal due
        started = time.monotonic()
        run.save(file)
        finished = time.monotonic()
        due = finished + max(LEAST_INTERVAL, _WORK_PER_SAVE * (finished - started))

    if not is_there:
        save()  # now, so that a path that cannot be written costs no work
    try:
        yield lambda: save() if time.monotonic() >= due else None
    finally:
        save()


def _resume(path: Path, run: Resumable) -> None:
    ours = run._identity()
    with reading(path) as (kind, state):
        if kind != run.kind:
            raise CheckpointError(f"holds a {kind}, not a {run.kind}")
        if found := difference(state["settings"], ours["settings"]):
            raise CheckpointError(f"holds another run: {found}")
        shared = min(len(state["history"]), len(ours["history"]))
        is_same = state["history"][:shared].tobytes() == ours["history"][:shared].tobytes()
        if any(ours["steps"]) and not (is_same and state["key"] == ours["key"]):
            raise CheckpointError("holds another run: the settings are the same, but it went another way")
        if state["steps"] > ours["steps"] or state["key"] != ours["key"]:
            run._adopt(state)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until a short change of several objects is whole. A second one is not held."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) is None:
        yield
        return
    held: list[int] = []

    def hold(number: int, frame: object) -> None:
        if held:
            raise KeyboardInterrupt
        held.append(number)

    handler = signal.signal(signal.SIGINT, hold)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            signal.raise_signal(signal.SIGINT)
