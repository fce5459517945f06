"""Extra per-elite arrays. The core holds them as one row of bytes an elite."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.storage import State

FieldSpecs = Mapping[str, tuple[int | Sequence[int], DTypeLike]]
"""The shape and type of each extra field, such as {"bitmap": ((64, 64), bool)}."""

_STANDARD_FIELDS = ("solution", "objective", "measures", "threshold", "index")
PREDICTED = "is_predicted"
"""The field that marks the elites of a predicted map."""
NOT_REAL = "a search needs real results to start from, and this map is predicted; qd.rescore evaluates it"
VIOLATION, JACOBIAN = "violation", "jacobian"
_MAX_ROW_BYTES = 1 << 30


class Extras:
    def __init__(self, specs: FieldSpecs | None) -> None:
        if not isinstance(specs, Mapping | None):
            raise TypeError(f"extra_fields must be a dict of name: (shape, dtype), got {specs!r}")
        self.fields = {name: _parse(name, spec) for name, spec in (specs or {}).items()}
        row_bytes = sum(math.prod(shape) * dtype.itemsize for shape, dtype in self.fields.values())
        self.row_bytes = checks.integer("the size of extra_fields in bytes", row_bytes, 0, _MAX_ROW_BYTES)
        # By name, so that the order in which they are given cannot change what saved bytes mean.
        self._row = np.dtype([(name, dtype, shape) for name, (shape, dtype) in sorted(self.fields.items())])

    @property
    def settings(self) -> State:
        return {name: [list(shape), dtype.str] for name, (shape, dtype) in self.fields.items()}

    def split_violation(
        self, given: Mapping[str, Any], count: int
    ) -> tuple[Mapping[str, Any], Floats | None]:
        """The extra fields, and the violation of any constraints. A declared field keeps that name."""
        if VIOLATION not in given or VIOLATION in self.fields:
            return given, None
        others = {name: column for name, column in given.items() if name != VIOLATION}
        return others, checked_violation(given[VIOLATION], count)

    def completed(self, given: Mapping[str, Array], count: int) -> dict[str, Array]:
        """With NaN or zeros for the fields that are not given."""
        missing = ((name, *spec) for name, spec in self.fields.items() if name not in given)
        return {
            **given,
            **{
                name: np.full((count, *shape), np.nan if dtype.kind == "f" else 0, dtype)
                for name, shape, dtype in missing
            },
        }

    def repack(self, packed: NDArray[np.uint8], older: Extras, count: int) -> NDArray[np.uint8]:
        """Rows that were packed when there were fewer fields."""
        rows = np.empty(count, self._row)
        for name, column in self.completed(older.unpack_all(packed), count).items():
            rows[name] = column
        return (
            rows.view(np.uint8).reshape(count, self.row_bytes)
            if self.fields
            else np.empty((count, 0), np.uint8)
        )

    def checked(self, given: Mapping[str, ArrayLike], objective: Array, measures: Array) -> dict[str, Array]:
        """Copies of the fields of a batch, in their own types."""
        packed = self.pack(given, objective, measures)
        return {} if packed is None else self.unpack_all(packed)

    def pack(
        self, given: Mapping[str, ArrayLike], objective: Array, measures: Array
    ) -> NDArray[np.uint8] | None:
        if not (given or self.fields):
            return None
        if given.keys() != self.fields.keys():
            raise ValueError(f"the archive's extra_fields are {list(self.fields)}, but got {list(given)}")
        count = len(objective)
        arrays = {
            name: checks.shaped(name, checks.numeric(name, given[name]), (count, *shape))
            for name, (shape, _) in self.fields.items()
        }
        rows = np.empty(count, self._row)
        for name, array in arrays.items():
            with np.errstate(invalid="ignore", over="ignore"):
                rows[name] = array
            stored = rows[name]
            if stored.dtype.kind in "iu" and (altered := stored != array).any():
                # A failed evaluation may hold anything, since it is never stored.
                is_valid = np.isfinite(np.column_stack([objective, measures])).all(axis=1)
                if altered[is_valid].any():
                    raise ValueError(f"{name} has values that its type {stored.dtype} cannot hold")
        return rows.view(np.uint8)

    def unpack(self, packed: NDArray[np.uint8], name: str) -> Array:
        return np.ascontiguousarray(packed.reshape(-1).view(self._row)[name])

    def unpack_all(self, packed: NDArray[np.uint8]) -> dict[str, Array]:
        return {name: self.unpack(packed, name) for name in self.fields}


def declared(specs: FieldSpecs | None) -> Extras:
    """Such fields are keywords of `add`, and never take the place of a standard one."""
    for name in specs if isinstance(specs, Mapping) else ():
        if not (isinstance(name, str) and name.isidentifier()) or name in (*_STANDARD_FIELDS, "self"):
            raise ValueError(
                f"extra_fields needs names that are identifiers and not standard ones, got {name!r}"
            )
    return Extras(specs)


def specs_of(fields: Mapping[str, ArrayLike]) -> FieldSpecs:
    """Learned from a batch. A whole number may well be followed by a fraction, so it is kept as a real."""
    specs = {}
    for name, column in fields.items():
        array = checks.numeric(name, column)
        if array.dtype.kind in "iu" and (np.abs(array) > 2**53).any():
            raise ValueError(f"{name} has more digits than a real holds; declare it in extra_fields")
        is_real = array.ndim < 2 or array.dtype in (np.int64, np.longdouble)
        specs[name] = array.shape[1:], np.float64 if is_real else array.dtype
    return specs


def checked_violation(given: Any, count: int) -> Floats | None:
    """A row for each solution, with a column for each constraint."""
    if given is None:
        return None
    if checks.has_names(given):
        given = np.column_stack(
            [checks.scores(f"violation[{name!r}]", given[name], count) for name in sorted(given)]
        )
    values = checks.numeric(VIOLATION, given)
    violation = checks.columns(VIOLATION, values, count, checks.row_width(values, count))
    return violation if violation.size else None


def is_plain_zero(violation: Array) -> bool:
    """A lone 0 says that all is well, however many constraints there are."""
    return violation.shape[1] == 1 and not violation.any()


def _parse(name: object, spec: Any) -> tuple[tuple[int, ...], np.dtype[Any]]:
    if not isinstance(name, str) or name[:1] in "$" or name in _STANDARD_FIELDS[:3]:
        raise ValueError(f"an extra field cannot have the name {name!r}")
    try:
        shape, dtype = spec
        sides, dtype = np.atleast_1d(shape).tolist(), np.dtype(dtype)
    except TypeError, ValueError:
        raise TypeError(f"extra_fields[{name!r}] must be (shape, dtype), got {spec!r}") from None
    if dtype.kind not in "biuf":
        raise TypeError(f"extra_fields[{name!r}] must hold booleans, integers or reals, got {dtype}")
    return tuple(checks.integer(f"the shape of extra_fields[{name!r}]", side) for side in sides), dtype
