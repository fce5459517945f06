"""What became of a batch."""

from dataclasses import dataclass, field
from typing import Self

from qdfast._base.checks import Array, Floats


@dataclass
class Results:
    """The evaluated rows of one batch. Indexing with a slice or a mask gives some of them.

    It has the `batch_id`, and for each row the `solution`, `objective`, `measures` and extra `fields`, and
    the `status` and `value` that the archive gave. A failed row has a value of minus infinity,
    and so has an infeasible one. With constraints, `violation` tells how far each row is from feasible, on
    one scale for all of them, and `constraints` has the function's own values, a column for each. The
    objectives are negated where the search minimises. `details` has all else that the archive said, such as
    each row's "novelty", and the "jacobian" if an emitter needed it.
    """

    batch_id: int
    solution: Floats
    objective: Floats
    measures: Floats
    fields: dict[str, Array]
    status: Array
    value: Floats
    violation: Floats | None = None
    constraints: Floats | None = None
    details: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.objective)

    def __getitem__(self, rows: slice | Array) -> Self:
        fields = {name: column[rows] for name, column in self.fields.items()}
        evaluated = self.solution[rows], self.objective[rows], self.measures[rows]
        violation, constraints = (
            None if each is None else each[rows] for each in (self.violation, self.constraints)
        )
        details = {name: column[rows] for name, column in self.details.items()}
        return type(self)(
            self.batch_id,
            *evaluated,
            fields,
            self.status[rows],
            self.value[rows],
            violation,
            constraints,
            details,
        )

    @property
    def added(self) -> dict[str, Array]:
        """What an emitter's `tell` gets."""
        added = {"status": self.status, "value": self.value, **self.details}
        return added if self.violation is None else added | {"violation": self.violation}
