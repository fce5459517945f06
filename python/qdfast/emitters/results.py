"""What became of a batch."""

from dataclasses import dataclass
from typing import Self

from qdfast._base.checks import Array, Floats


@dataclass
class Results:
    """The evaluated rows of one batch. Indexing with a slice or a mask gives some of them.

    It has the `batch_id`, and for each row the `solution`, `objective`, `measures` and extra `fields`, and
    the `status` and `value` that the archive gave. A failed row has a value of minus infinity.
    """

    batch_id: int
    solution: Floats
    objective: Floats
    measures: Floats
    fields: dict[str, Array]
    status: Array
    value: Floats

    def __len__(self) -> int:
        return len(self.objective)

    def __getitem__(self, rows: slice | Array) -> Self:
        fields = {name: column[rows] for name, column in self.fields.items()}
        evaluated = self.solution[rows], self.objective[rows], self.measures[rows]
        return type(self)(self.batch_id, *evaluated, fields, self.status[rows], self.value[rows])
