"""A numbered batch, and as much of its results as is known."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives.extras import VIOLATION, is_plain_zero
from qdfast.storage import State

Columns = dict[str, Array]
"""Arrays with one row for each solution. Results always have an "objective", not finite for a failure."""

EVALUATE = "evaluate"
"""The task of most jobs."""
BREED = "breed"
"""The task that makes a job's objects, before they are evaluated."""
OBJECTS = "objects"
"""The column of their texts."""
FIELD_PREFIX, MEASURE_PREFIX = "field ", "measure "
"""These mark the columns of extra fields, and of measures whose names the run has to learn."""


class Share(NamedTuple):
    """The rows of a batch that came from one emitter, or from one of its spares."""

    emitter: int
    spare: int
    start: int
    stop: int


class Job:
    # The defaults stand here, so that `ask` pays only for what it sets.
    task = EVALUATE
    replaces_elites = False
    """Whether these are the elites, scored again after a change to the function."""
    finished: NDArray[np.bool_] | None = None
    """Which rows have results, once some have."""
    is_complete = False
    objects: Array | None = None
    """In a search over objects, the text of each. It is empty until the object has been made."""
    recipes: Columns
    """What `BREED` is called with."""
    results: Columns
    arguments: Columns
    """What the task is called with. It follows from the rest, so files do not keep it."""

    def __init__(self, number: int, solutions: Floats, shares: Sequence[Share] = ()) -> None:
        self.id, self.solutions, self.shares = number, solutions, shares

    @property
    def finished_count(self) -> int:
        return 0 if self.finished is None else int(self.finished.sum())

    def missing_rows(self) -> NDArray[np.intp]:
        return np.arange(len(self.solutions)) if self.finished is None else np.flatnonzero(~self.finished)

    def unmade_rows(self) -> NDArray[np.intp]:
        """Those that still wait for their object."""
        rows = self.missing_rows()
        return rows[:0] if self.objects is None else rows[self.objects[rows] == b""]

    def arguments_of(self, task: str) -> Columns:
        if task == BREED:
            return self.recipes
        return self.arguments if self.objects is None else self.arguments | {OBJECTS: self.objects}

    def record(self, rows: NDArray[np.intp], results: Columns) -> None:
        """Keep the results of some rows, or their objects, or both."""
        count = len(self.solutions)
        if OBJECTS in results:
            results, made = results.copy(), {} if self.objects is None else {OBJECTS: self.objects}
            place({OBJECTS: results.pop(OBJECTS)}, rows, made, count)
            self.objects = made[OBJECTS]
            if not results:
                return
        if self.finished is None:
            if len(rows) == count:
                self.results, self.finished, self.is_complete = results, np.ones(count, bool), True
                return
            self.results, self.finished = {}, np.zeros(count, bool)
        place(results, rows, self.results, count)
        self.finished[rows] = True
        self.is_complete = bool(self.finished.all())

    def cut(self, rows: int) -> None:
        """Keep the first rows. An emitter that loses some of its own is not told of the rest."""
        self.solutions, self.objects = (
            self.solutions[:rows],
            None if self.objects is None else self.objects[:rows],
        )
        self.shares = [share for share in self.shares if share.stop <= rows]

    def take_over(self, earlier: Self) -> None:
        """Become what an earlier run made of this job, even if an emitter has now drawn other solutions."""
        if earlier.task == self.task:
            self.cut(len(earlier.solutions))  # its budget may have been smaller
        if earlier.task == self.task and earlier.solutions.shape == self.solutions.shape:
            if self.objects is None:  # ids may mean other objects in this run, so there the texts decide
                self.solutions = earlier.solutions
            elif earlier.objects is not None:
                made = np.flatnonzero(earlier.objects != b"")
                self.record(made, {OBJECTS: earlier.objects[made]})
            if earlier.finished is not None:
                self.results, self.finished, self.is_complete = (
                    earlier.results,
                    earlier.finished,
                    earlier.is_complete,
                )

    def forget_results(self) -> None:
        self.finished, self.is_complete = None, False

    def get_state(self) -> State:
        has_results = self.finished is not None
        return {
            "id": self.id,
            "task": self.task,
            "solutions": self.solutions,
            "objects": None if self.objects is None else self.objects.copy(),
            "shares": [list(share) for share in self.shares],
            "replaces_elites": self.replaces_elites,
            "finished": None if self.finished is None else self.finished.copy(),
            "results": {name: column.copy() for name, column in self.results.items()} if has_results else {},
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        solutions = checks.floats("solutions", state["solutions"], (None, None)).copy()
        shares = [Share(*(checks.integer("a share", each, 0) for each in share)) for share in state["shares"]]
        job = cls(checks.integer("the id of a batch", state["id"], -1, 2**100), solutions, shares)
        job.task, job.replaces_elites = (
            checks.instance("task", state["task"], str),
            bool(state["replaces_elites"]),
        )
        if state["objects"] is not None:
            job.objects = checks.shaped("objects", state["objects"].astype(np.bytes_), (len(solutions),))
        if state["finished"] is not None:
            rows = np.flatnonzero(checks.shaped("finished", state["finished"], (len(solutions),)))
            results = {"objective": state["results"]["objective"], **state["results"]}
            job.record(rows, {name: column[rows] for name, column in results.items()})
        return job


def join(parts: list[Columns]) -> Columns:
    """The results of several calls, one after another."""
    if len(parts) < 2:
        return parts[0] if parts else {}
    with suppress(KeyError, ValueError):  # some lack a column, or `place` has to name one that does not fit
        if len(set(map(len, parts))) == 1:
            return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    whole: Columns = {}
    ends = np.cumsum([len(part["objective"]) for part in parts]).tolist()
    for part, end in zip(parts, ends, strict=True):
        place(part, slice(end - len(part["objective"]), end), whole, ends[-1])
    return whole


def place(part: Columns, rows: NDArray[np.intp] | slice, whole: Columns, count: int) -> None:
    """Copy `part` into these rows of `whole`, which gains any column that it lacks.

    Rows without a value get NaN as measures and as real fields, and else zeros.
    """
    for name, column in part.items():
        kept = whole.get(name)
        if kept is None:
            kept = np.zeros((count, *column.shape[1:]), column.dtype)
            if column.dtype.kind == "f" and name.startswith(("measure", "objective", FIELD_PREFIX)):
                kept[:] = np.nan
        elif name == VIOLATION and is_plain_zero(kept):
            kept = np.zeros((count, column.shape[1]))
        elif kept.shape[1:] != column.shape[1:] and not (name == VIOLATION and is_plain_zero(column)):
            shapes = f"{kept.shape[1:]} and {column.shape[1:]}"
            raise ValueError(f"{name} must have the same shape for every solution, got {shapes}")
        elif kept.dtype != column.dtype:
            kept = kept.astype(np.result_type(kept, column), copy=False)
        kept[rows] = column
        whole[name] = kept


def failures(count: int) -> Columns:
    return {"objective": np.full(count, np.nan)}
