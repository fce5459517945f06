"""The DataFrame of an archive. This module needs pandas, so it is imported only when one is made."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas

from qdfast._base.checks import Array


class EliteFrame(pandas.DataFrame):  # type: ignore[misc]
    """It can put the columns of a field, such as `solution_0` and `solution_1`, back together."""

    @property
    def _constructor(self) -> type[EliteFrame]:
        return EliteFrame

    def get_field(self, field: str) -> Array:
        """A copy of one field, with a row for each elite."""
        if field in self:
            return np.asarray(self[field].to_numpy(copy=True))
        if not (columns := [name for name in self if _field_of(name) == field]):
            raise KeyError(f"there is no field {field!r}; the fields are {self._fields()}")
        return np.asarray(self[columns].to_numpy(copy=True))

    def iterelites(self) -> Iterator[dict[str, Any]]:
        """The fields of each elite in turn."""
        fields = {name: self.get_field(name) for name in self._fields()}
        return (dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True))

    def _fields(self) -> list[Any]:
        """A column such as `layer_2` is a field of its own, unless there is a `layer_0`."""
        return list(
            dict.fromkeys(_field_of(name) if f"{_field_of(name)}_0" in self else name for name in self)
        )


def _field_of(column: Any) -> str:
    return re.sub(r"_\d+$", "", str(column))
