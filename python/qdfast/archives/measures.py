"""An archive's measures: their names, their kinds, and their ranges, given or learned."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast.space import Choice, Real
from qdfast.space.variables import (
    Variable,
    box_of,
    check_names,
    describe,
    is_described,
    parse,
    refuse_other_names,
    with_labels,
)

MAX_DIM = 1 << 24
_UNTIL_LEARNED = 1.0, 10.0
"""A range that suits any scale."""


class Measures:
    def __init__(self, ranges: Any, dim: int | None = None, *, is_cosine: bool = False) -> None:
        """Without `ranges`, all `dim` of them are learned."""
        self.names: tuple[str, ...] = ()
        self.is_cosine, self._variables = is_cosine, list[Variable]()
        if is_cosine and ranges is not None:
            raise TypeError('metric="cosine" compares directions, so it takes no ranges')
        if ranges is None:
            self.dim = checks.integer("measure_dim", dim, 1, MAX_DIM)
            checks.fits_memory("the ranges", 200 * self.dim)
            self.box = np.tile((-1.0, 1.0) if is_cosine else _UNTIL_LEARNED, (self.dim, 1))
            self.settings: Any = None
        elif is_described(ranges) or (
            isinstance(ranges, list | tuple) and any(each is None for each in ranges)
        ):
            self.names, self._variables = parse("ranges", ranges)
            self.box = np.array([self._box(axis) for axis in range(len(self._variables))], float)
            self.settings = describe(self.names, self._variables)
        else:
            self.box = self.settings = checks.intervals("ranges", ranges, dim)
        self.dim = len(self.box)
        if dim not in (None, self.dim):
            raise ValueError(f"ranges has {self.dim} measures, but the archive has {dim}")
        self.logs = [each.log for each in self._variables] or [False] * self.dim
        self.learned = [_is_open(each) for each in self._variables] or [
            ranges is None and not is_cosine
        ] * self.dim
        self.are_names_given = bool(self.names)
        self.choices = [axis for axis, each in enumerate(self._variables) if isinstance(each, Choice)]

    @property
    def scale(self) -> tuple[Floats, list[bool], list[bool], bool]:
        """As the core takes it."""
        return self.box, self.logs, self.learned, self.is_cosine

    @property
    def order(self) -> list[int]:
        """The place of each measure among the names in alphabetical order."""
        places = {name: place for place, name in enumerate(sorted(self.names))}
        return [places[name] for name in self.names] or list(range(self.dim))

    def variable(self, axis: int) -> Variable:
        return self._variables[axis] if self._variables else Real()

    def label(self, axis: int) -> str:
        return self.names[axis] if self.names else f"measure {axis}"

    def axis(self, what: str, measure: object) -> int:
        """From a measure's number or its name."""
        if isinstance(measure, str) and self.names:
            return self.names.index(checks.choice(what, measure, self.names))
        return checks.integer(what, measure, 0, self.dim - 1)

    def at_shares(self, shares: Floats, ranges: Floats) -> Floats:
        """The measures that lie these shares of the way along their ranges."""
        (low, high), logs = ranges.T, self.logs
        points = low + shares * (high - low)
        points[:, logs] = low[logs] * (high[logs] / low[logs]) ** shares[:, logs]
        return np.asarray(points)

    def shares_of(self, points: Floats) -> Floats:
        """The inverse of `at_shares`, for the given ranges."""
        values = np.vstack([self.box.T, points])
        values[:, self.logs] = np.log(values[:, self.logs].clip(1e-300))
        return np.asarray((values[2:] - values[0]) / (values[1] - values[0]))

    def fit_cells(self, axis: int, cells: int) -> int:
        """A choice gets a cell for each option, and an integer at most one for each value."""
        variable = self.variable(axis)
        if variable.kind == Real.kind or self.learned[axis]:
            return cells
        values = int(variable.ends[1] - variable.ends[0]) + 1
        return values if isinstance(variable, Choice) else min(cells, values)

    def refuse_choices(self, archive: str) -> None:
        if self.choices:
            name = self.names[self.choices[0]]
            raise TypeError(f"the measure {name!r} is a Choice, so it needs a grid and not {archive}")

    def take_names(self, names: Iterable[object]) -> None:
        """Measures that have no names yet get those of the first result."""
        if not self.names:
            self.names = self.check_new_names(names)

    def refuse_other_names(self, names: Iterable[object]) -> None:
        source = "ranges" if self.are_names_given else "the earlier results"
        refuse_other_names("a result's dict of measures", names, self.names, source)

    def check_new_names(self, names: Iterable[object]) -> tuple[str, ...]:
        found = check_names("a result's dict of measures", names)
        if len(found) != self.dim:
            raise ValueError(f"there must be {self.dim} measures, got {list(found)}")
        return found

    def checked(self, given: Any, count: int | None) -> Floats:
        """A row for each solution, from such an array or from a column for each name."""
        given = with_labels(given) if self.names else given
        if not isinstance(given, Mapping):
            if self.dim == 1 and count is not None:
                return checks.columns("measures", given, count, 1)
            return checks.floats("measures", given, (count, self.dim))
        if not self.names:
            raise TypeError("these measures have no names; give ranges as a dict")
        self.refuse_other_names(given)
        columns = [self.column(axis, given[name], count) for axis, name in enumerate(self.names)]
        return checks.floats("measures", np.column_stack(columns), (count, self.dim))

    def column(self, axis: int, values: Any, count: int | None) -> Floats:
        return measure_column(self.label(axis), self.variable(axis), values, count)

    def _box(self, axis: int) -> tuple[float, float]:
        variable = self._variables[axis]
        if _is_open(variable):
            return _UNTIL_LEARNED
        low, high = box_of(variable)
        if not 1e-300 < high - low < np.inf or (isinstance(variable, Real) and variable.low is None):
            where = f"ranges[{self.names[axis] if self.names else axis!r}]"
            raise ValueError(f"{where} needs a low end below its high end, or neither, got {variable}")
        return low, high


def measure_column(name: str, variable: Variable, values: Any, count: int | None) -> Floats:
    what = f"the measure {name!r}"
    try:
        return checks.shaped(what, variable.numbers(what, values), (count,))
    except TypeError as error:
        advice = "" if isinstance(variable, Choice) else ". For labels, give it a qd.Choice in ranges"
        raise TypeError(f"{error}{advice}") from None
    except ValueError as error:
        if "must have shape" in str(error):
            error.add_note(
                "Each name takes one number. Return an embedding itself as the measures, with no dict."
            )
        raise


def _is_open(variable: Variable) -> bool:
    return isinstance(variable, Real) and variable.low is None and variable.high is None
