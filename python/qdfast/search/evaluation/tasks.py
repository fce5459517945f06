"""A user's function in the form that the loop calls, and the calls themselves, wherever they run."""

import pickle
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path
from typing import Any

from qdfast._base import signals, users_code
from qdfast._base.checks import Array
from qdfast.search.evaluation.jobs import Columns, join

SLOW_SECONDS = 0.002
"""The result of a call that takes this long is handed in at once, so that it can be logged."""

ErrorTypes = tuple[type[BaseException], ...]


@dataclass(frozen=True)
class Task:
    name: str
    """As the user knows it."""
    call: Callable[..., Columns]
    """Takes a job's arguments by name, and returns checked results that the user has no reference to."""
    functions: tuple[Callable[..., Any], ...]
    """The user's code that it runs."""
    one_at_a_time: bool = False
    stays_here: bool = False
    """Whether it runs in this process even when there are workers."""
    shown: Callable[[Columns], Sequence[Any] | Array] = itemgetter("solutions")
    """The solutions in some arguments, as the user knows them."""
    vet: Callable[[Columns], None] | None = None
    """Raises if results do not fit the earlier ones."""
    minimizes: bool = False


@dataclass
class Outcome:
    """How far a series of calls got."""

    count: int = 0
    """The leading rows that have results."""
    results: Columns = field(default_factory=dict)
    seconds: float = 0.0
    slow_seconds: float = 0.0
    """Those of the last call, if it was slow."""
    error: BaseException | None = None
    """What the call after those rows raised."""
    is_caught: bool = False
    """Whether the user wants that error counted as a failure."""

    def note_error(self, error: BaseException, catch: ErrorTypes) -> None:
        self.error, self.is_caught = error, isinstance(error, catch) and users_code.has_raised(error)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"error": None if self.error is None else fit_to_travel(self.error)}


def make_calls(call: Callable[..., Columns], arguments: Columns, size: int, catch: ErrorTypes) -> Outcome:
    """Call on `size` rows at a time, until the rows run out or a call is slow or raises."""
    outcome, count, parts = Outcome(), len(arguments["solutions"]), []
    started = before = time.perf_counter()
    try:
        for start in range(0, count, size):
            before = time.perf_counter()
            results = call(**{name: column[start : start + size] for name, column in arguments.items()})
            signals.raise_if_swallowed()
            parts.append(results)
            if time.perf_counter() - before > SLOW_SECONDS:
                break
    except BaseException as error:
        outcome.note_error(error, catch)
    now = time.perf_counter()
    outcome.seconds, outcome.slow_seconds = now - started, (now - before) * (now - before > SLOW_SECONDS)
    outcome.count, outcome.results = min(len(parts) * size, count), join(parts)
    return outcome


def fit_to_travel(error: BaseException) -> BaseException:
    """Pickling drops an exception's traceback, and many exceptions cannot be unpickled at all."""
    import cloudpickle

    try:
        copy: BaseException = pickle.loads(cloudpickle.dumps(error))
    except Exception:
        copy = RuntimeError(f"{type(error).__name__}: {error}")
    frames = traceback.extract_tb(error.__traceback__)
    if theirs := [frame for frame in frames if not Path(frame.filename).is_relative_to(users_code.PACKAGE)]:
        copy.add_note("In the worker:\n" + "".join(traceback.format_list(theirs)).rstrip())
    return copy
