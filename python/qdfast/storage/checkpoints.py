"""Keeps a long run in a file, and takes it up again from there."""

import time
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from qdfast._base import files, signals, users_code
from qdfast._base.checks import Array
from qdfast._base.files import PathLike
from qdfast.storage.format import CheckpointError, State, Stored, difference, reading
from qdfast.storage.journal import Journal, Record

LEAST_INTERVAL, MOST_INTERVAL = 5.0, 30.0
"""Seconds between saves."""
_WORK_PER_SAVE = 20


class Resumable(Stored):
    """A run whose state holds what `identity` gives."""

    @abstractmethod
    def identity(self) -> State:
        """The given "settings", the "key" that random draws follow from, "steps", "progress" and "history".

        Steps, and progress within a step, are lists of counts that compare higher as the run goes on. The
        history only gains rows.
        """

    @abstractmethod
    def set_state(self, state: State) -> None:
        """Take over a later state of this run."""


class Checkpoint:
    """The file of one run, with the journal of what has happened since its last save."""

    def __init__(self, path: Path, run: Resumable) -> None:
        self.path, self.saves = path, 0
        self._run, self._journal = run, Journal(path)
        self.is_current = False
        """Whether the file held the run's whole state when it was last read or written."""
        self._has_gap = self._has_warned = False
        self._due, self._last_cost = time.monotonic() + LEAST_INTERVAL, 0.0

    @classmethod
    @contextmanager
    def claim(cls, path: PathLike, run: Resumable) -> Iterator[Checkpoint]:
        real = files.real_file("checkpoint", path)
        refusal = CheckpointError(
            f"{path} is in use by another run; stop that one, or give this one its own file"
        )
        with files.locked(files.beside(real, "lock"), refusal), closing(cls(real, run)) as checkpoint:
            files.remove_partial_files(real)
            yield checkpoint

    def resume(self) -> list[Record]:
        """Take over the file's state if that is later, and return the records that follow it.

        A file that is not there is written now, so that a path that cannot be written costs no work.
        """
        if not files.has_content(self.path):
            self._journal.discard()
            self.save()
            return []
        ours = self._run.identity()
        with reading(self.path) as (kind, state):
            if kind != self._run.kind:
                raise CheckpointError(f"holds a {kind}, not a {self._run.kind}")
            _refuse_another_run(state, ours)
            there, here = ((each["steps"], each["progress"]) for each in (state, ours))
            if there > here or state["key"] != ours["key"]:
                self._run.set_state(state)
            elif there < here:
                return []
        records = self._journal.read()
        self.is_current = not records
        return records

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self) -> None:
        with signals.shielded():
            started = time.monotonic()
            self._run.save(self.path)
            self._journal.discard()
            self.is_current, self._has_gap, self._has_warned = True, False, False
            self.saves, cost = self.saves + 1, time.monotonic() - started
            # One stall of the disk says nothing about the next save.
            pause, self._last_cost = _WORK_PER_SAVE * min(cost, self._last_cost), cost
            self._due = time.monotonic() + min(max(LEAST_INTERVAL, pause), MOST_INTERVAL)

    def save_or_warn(self) -> bool:
        """Returns whether it saved. A failed save loses nothing as long as the run goes on."""
        try:
            self.save()
        except (OSError, MemoryError) as error:
            self._due = time.monotonic() + LEAST_INTERVAL
            self._warn(error)
            return False
        return True

    def notice_other_saves(self) -> None:
        """A callback may save to this very path. Then a new journal must follow that save."""
        if self._journal.is_outdated():
            self._journal.discard()
            self.saves += 1

    def log(self, values: State, arrays: Mapping[str, Array]) -> None:
        try:
            if not self._has_gap:
                self._journal.append(values, arrays)
        except OSError as error:
            self._has_gap = True
            self._warn(error)

    def close(self) -> None:
        self._journal.close()

    def _warn(self, error: Exception) -> None:
        is_news, self._has_warned = not self._has_warned, True
        if is_news:
            users_code.warn(f"the checkpoint {self.path} is behind the run, which goes on in memory: {error}")


def _refuse_another_run(saved: State, ours: State) -> None:
    if found := difference(saved["settings"], ours["settings"]):
        raise CheckpointError(f"holds another run: {found}")
    shared = min(len(saved["history"]), len(ours["history"]))
    is_same = saved["history"][:shared].tobytes() == ours["history"][:shared].tobytes()
    if any(ours["steps"]) and not (is_same and saved["key"] == ours["key"]):
        raise CheckpointError("holds another run: the settings are the same, but it went another way")
