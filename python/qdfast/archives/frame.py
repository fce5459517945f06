"""The DataFrame of an archive. This module needs pandas, so it is imported only when one is made."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
import pandas

from qdfast._base.checks import Array


class EliteFrame(pandas.DataFrame):  # type: ignore[misc]
    """It can put the columns of a field, such as `solution_0` and `solution_1`, back together."""

    _metadata: ClassVar[list[str]] = ["field_columns"]
    field_columns: Mapping[str, list[str]] = {}
    """Of each field that was spread over several."""

    @property
    def _constructor(self) -> type[EliteFrame]:
        return EliteFrame

    def get_field(self, field: str) -> Array:
        """A copy of one field, with a row for each elite."""
        if field not in (fields := self._fields()) and field not in self:
            raise KeyError(f"there is no field {field!r}; the fields are {list(fields)}")
        return np.asarray(self[fields.get(field, field)].to_numpy(copy=True))

    def iterelites(self) -> Iterator[dict[str, Any]]:
        """The fields of each elite in turn."""
        fields = {name: self.get_field(name) for name in self._fields()}
        return (dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True))

    def _fields(self) -> dict[str, Any]:
        """The column or the columns of each. Where some have been dropped, the rest stand alone."""
        whole = {name: own for name, own in self.field_columns.items() if all(each in self for each in own)}
        owners = {column: name for name, own in whole.items() for column in own}
        return {
            owners.get(column, column): whole[owners[column]] if column in owners else column
            for column in self
        }
