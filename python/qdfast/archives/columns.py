"""Turns a store's rows into the columns that users see: decoded, by name, and with their own signs."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import islice
from typing import Any, Literal, NamedTuple

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives.extras import Extras
from qdfast.archives.measures import Measures
from qdfast.archives.objectives import Objectives
from qdfast.space import Objects, Vectors
from qdfast.space.text import to_text
from qdfast.storage import PathLike, tables

ReturnType = Literal["dict", "tuple", "pandas"]
MEASURES_ERROR = "measures_error"


class Column(NamedTuple):
    source: str
    """The store's field that it comes from."""
    convert: Callable[[Array], Array] = np.asarray
    is_redundant: bool = False
    """Whether other columns give the same. Then flat tables leave it out."""


def columns_for(
    form: Vectors, objectives: Objectives, measures: Measures, extras: Extras, own: Mapping[str, Column]
) -> dict[str, Column]:
    """Variables get their names first, and our `own` columns last."""
    from_solution = {name: Column("solution", read) for name, read in form.readers().items()}
    variables, lineage = (from_solution, {}) if form.names else ({}, from_solution)
    read_solution = form.solutions if isinstance(form, Objects) else np.asarray
    groups = [
        {"solution": Column("solution", read_solution, bool(form.names))},
        variables,
        {"objective": Column("objective", objectives.flipped, bool(objectives.names))},
        {
            name: Column("objective", partial(_objective, objectives, at))
            for at, name in enumerate(objectives.names)
        },
        {"measures": Column("measures", np.asarray, bool(measures.names))},
        {
            name: Column("measures", partial(_measure, measures, axis))
            for axis, name in enumerate(measures.names)
        },
        {name: Column("extra", partial(extras.unpack, name=name)) for name in extras.fields},
        lineage,
        own,
    ]
    columns: dict[str, Column] = {}
    for group in groups:
        add_columns(columns, group.items())
    if measures.names and (errors := columns.get(MEASURES_ERROR)):
        columns[MEASURES_ERROR] = errors._replace(is_redundant=True)
        by_name = enumerate(f"{name}_error" for name in measures.names)
        add_columns(
            columns, ((name, Column(errors.source, partial(_entry, errors, axis))) for axis, name in by_name)
        )
    return columns


def estimate_columns(objectives: int) -> dict[str, Column]:
    """Those of a noisy archive."""
    errors = slice(2, 2 + objectives) if objectives > 1 else 2
    return {
        "samples": Column("estimates", lambda rows: np.nan_to_num(rows[:, 0]).astype(np.int64)),
        "chance": Column("estimates", lambda rows: rows[:, 1].copy()),
        "objective_error": Column("estimates", lambda rows: rows[:, errors].copy()),
        MEASURES_ERROR: Column("estimates", lambda rows: rows[:, 2 + objectives :].copy()),
    }


def flat_columns(fields: Mapping[str, Array]) -> dict[str, Any]:
    """For a table: vectors become one column an entry, and anything larger stays an array in its cell."""
    table: dict[str, Any] = {}
    for name, column in fields.items():
        if column.ndim == 2:
            entries = ((f"{name}_{index}", values) for index, values in enumerate(column.T))
            add_columns(table, entries, fields)
        else:
            table[name] = column if column.ndim == 1 else list(column)
    return table


def to_pandas(fields: Mapping[str, Array]) -> Any:
    from qdfast.archives.frame import EliteFrame

    frame = EliteFrame(flat_columns(fields))
    names = iter(frame)
    spread = {
        name: list(islice(names, each.shape[1] if each.ndim == 2 else 1)) for name, each in fields.items()
    }
    frame.field_columns = {name: own for name, own in spread.items() if fields[name].ndim == 2}
    return frame


def write_csv(path: PathLike, fields: Mapping[str, Array]) -> None:
    """An object other than text or a number is written as JSON."""
    table = flat_columns(fields)
    for name, column in table.items():
        if isinstance(column, list) or column.dtype == object:
            table[name] = [_cell(value) for value in column]
    tables.write_csv(checks.path("path", path), tables.rows_of(table), list(table))


def _cell(value: Any) -> Any:
    if isinstance(value, str | int | float | None):
        return value
    try:
        return to_text(value.tolist() if isinstance(value, np.ndarray) else value)
    except TypeError:  # it came from the user's codec
        return str(value)


def add_columns[Value](
    named: dict[str, Value], more: Iterable[tuple[str, Value]], taken: Iterable[str] = ()
) -> None:
    """A name that is taken gets an underscore."""
    for name, value in more:
        while name in named or name in taken:
            name += "_"
        named[name] = value


def _objective(objectives: Objectives, place: int, stored: Floats) -> Array:
    return objectives.flipped(stored).reshape(-1, objectives.count)[:, place].copy()


def _measure(measures: Measures, axis: int, stored: Floats) -> Array:
    return measures.variable(axis).values(stored[:, axis])


def _entry(matrix: Column, place: int, stored: Array) -> Array:
    return matrix.convert(stored)[:, place].copy()
