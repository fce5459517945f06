"""Keeps a long run in a file, and takes it up again from there."""

import signal
import threading
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from qdfast.storage import CheckpointError, PathLike, State, Stored, difference, reading

LEAST_INTERVAL = 5.0
"""Seconds between saves."""
_WORK_PER_SAVE = 20


class Resumable(Stored):
    """A run whose state holds what `_identity` gives."""

    @abstractmethod
    def _identity(self) -> State:
        """The "settings" as given, the "key" that random draws follow from, and the "steps" done.

        The steps are a list of counts that compares higher as the run goes on.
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
    saved_steps = _resume(path, run) if Path(path).is_file() and Path(path).stat().st_size else None
    due = time.monotonic() + LEAST_INTERVAL

    def save() -> None:
        nonlocal due, saved_steps
        if (steps := run._identity()["steps"]) != saved_steps:
            started = time.monotonic()
            run.save(path)
            finished = time.monotonic()
            due, saved_steps = finished + max(LEAST_INTERVAL, _WORK_PER_SAVE * (finished - started)), steps

    save()  # now, so that a path that cannot be written costs no work
    try:
        yield lambda: save() if time.monotonic() >= due else None
    finally:
        save()


def _resume(path: PathLike, run: Resumable) -> list[int]:
    ours = run._identity()
    with reading(path) as (kind, state):
        if kind != run.kind:
            raise CheckpointError(f"holds a {kind}, not a {run.kind}")
        found = difference(state["settings"], ours["settings"])
        if found or (any(ours["steps"]) and state["key"] != ours["key"]):
            raise CheckpointError(f"holds another run: {found or 'it drew another seed'}")
        steps: list[int] = state["steps"]
        if steps > ours["steps"] or state["key"] != ours["key"]:
            run._adopt(state)
        return steps


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until a short change of several objects is whole."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) is None:
        yield
        return
    held: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, frame: held.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            signal.raise_signal(signal.SIGINT)
