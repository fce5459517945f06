"""Translates between an archive's store and the form in which the user has their problem."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast._base.frozen import Frozen
from qdfast.archives import columns
from qdfast.archives.columns import Column
from qdfast.archives.extras import Extras, FieldSpecs, declared
from qdfast.archives.measures import Measures
from qdfast.archives.objectives import Objectives
from qdfast.archives.precision import Precision
from qdfast.archives.store import Rows, Store
from qdfast.space import Objects, Variables, Vectors
from qdfast.space.variables import undescribe
from qdfast.storage import State

Evaluated = ArrayLike | Mapping[str, Any]
"""An array with a row for each solution, or a column for each name."""


class Translator(Frozen):
    """The part of `Archive` that checks and encodes what goes in, and decodes what comes out."""

    noisy = False
    precision = Precision()
    learning_rate: float | None
    store: Store

    def __init__(
        self, objective_form: Objectives, measure_form: Measures, extra_fields: FieldSpecs | None
    ) -> None:
        self.solution_form, self.objective_form, self.measure_form = Vectors(), objective_form, measure_form
        self.measure_dim, self.extras = measure_form.dim, declared(extra_fields)
        self.declared_fields = self.extras.settings

    @property
    def is_plain(self) -> bool:
        """Whether a function's arrays go into it as they are, with nothing to decode or to repeat."""
        is_encoded = self.solution_form.names or isinstance(self.solution_form, Objects)
        needs_more = is_encoded or self.noisy or self.measure_form.choices or self.precision.narrow
        return self.objective_form.is_plain and not needs_more

    @property
    def are_fields_declared(self) -> bool:
        return bool(self.declared_fields)

    def take_solution_form(self, form: Vectors) -> None:
        """Show the solutions as a search's function sees them."""
        if form.settings == self.solution_form.settings:
            return
        if "solution" in self.precision.narrow:
            raise TypeError("a narrow solution_dtype is for plain vectors, and not for variables or objects")
        if len(self.store) and any(
            each.names or isinstance(each, Objects) for each in (form, self.solution_form)
        ):
            raise ValueError(
                "the archive holds solutions of other variables than this search's; use an empty archive, "
                "and give this one to warm_start"
            )
        self._change_form(solution_form=form)

    def learn_form(self, measure_names: Sequence[str], fields: FieldSpecs) -> None:
        """Take the measures' names if it has none, and further extra fields unless some were declared."""
        older = self.extras
        is_wider = not self.are_fields_declared and fields.keys() - older.fields.keys()
        extras = (
            Extras(older.fields | {name: fields[name] for name in fields if name not in older.fields})
            if is_wider
            else older
        )
        if measure_names:
            self.measure_form.take_names(measure_names)
        if is_wider:
            packed = self.store.fields(["extra"], ranks := np.arange(self.store.kept()))["extra"]
            self.store.set_extras(extras.repack(packed, older, len(ranks)), extras.row_bytes)
        self._change_form(extras=extras)

    def checked_rows(
        self, solution: Floats, objective: Any, measures: Any, extras: Mapping[str, ArrayLike]
    ) -> Rows:
        """A batch in the form that the store takes. The solutions must have been checked."""
        count, form = len(solution), self.objective_form
        scores = (
            checks.scores("objective", objective, count)
            if form.is_plain
            else form.flipped(form.checked(objective, count))
        )
        if type(measures) is np.ndarray and self.measure_dim > 1:  # the usual case, kept short
            places = checks.floats("measures", measures, (count, self.measure_dim))
        else:
            places = self.measure_form.checked(measures, count)
        if self.precision.narrow:
            parts = {"solution": solution, "objective": scores, "measures": places}
            solution, scores, places = (self.precision.rounded(*each) for each in parts.items())
        return (
            solution,
            scores,
            places,
            self.extras.pack(extras, scores, places) if extras or self.extras.fields else None,
        )

    def finite_measures(self, measures: Evaluated) -> Floats:
        rounded = self.precision.rounded("measures", self.measure_form.checked(measures, None))
        return checks.finite("measures", rounded, (None, self.measure_dim))

    def measures_as_batch(self, measures: Any) -> Evaluated:
        if isinstance(measures, Mapping):
            return {name: [value] for name, value in measures.items()}
        return checks.floats("measures", measures, (self.measure_dim,))[None]

    def read_fields(self, names: Sequence[str], ranks: NDArray[np.int64] | None) -> dict[str, Array]:
        """These fields of the rows with these ranks, or of all the elites."""
        wanted = {name: self.readers[name] for name in names}
        stored = self.store.fields(list({column.source for column in wanted.values()}), ranks)
        found = {name: column.convert(stored[column.source]) for name, column in wanted.items()}
        if self.precision.narrow:
            return {name: self.precision.converted(name, column) for name, column in found.items()}
        return found

    def columns_with(self, own: Mapping[str, Column]) -> dict[str, Column]:
        """How a table of its rows is read, with these columns of the library's own."""
        return columns.columns_for(
            self.solution_form, self.objective_form, self.measure_form, self.extras, own
        )

    @cached_property
    def readers(self) -> dict[str, Column]:
        form = self.objective_form
        own = columns.estimate_columns(form.count) if self.noisy else {}
        if form.count == 1 and not self.noisy:
            has_names = bool(self.solution_form.names or self.measure_form.names)
            own["threshold"] = Column(
                "threshold", form.flipped, is_redundant=has_names and self.learning_rate is None
            )
        return self.columns_with(own | {"index": Column("index")})

    @property
    def table_names(self) -> list[str]:
        return [name for name, column in self.readers.items() if not column.is_redundant]

    def get_form_state(self) -> State:
        learned = {"measure_names": list(self.measure_form.names), "extra_fields": self.extras.settings}
        return {"solution_form": self.solution_form.get_state(), "learned": learned}

    def set_form_state(self, state: State) -> None:
        saved, form = state["solution_form"], self.solution_form
        if saved and "objects" in saved:
            form = form if isinstance(form, Objects) else Objects()
            form.set_state(saved)
        elif saved and not isinstance(form, Variables):
            form = Variables(undescribe(saved["variables"]))
        self._change_form(solution_form=form)
        self.learn_form(state["learned"]["measure_names"], state["learned"]["extra_fields"])

    def _change_form(self, **parts: object) -> None:
        vars(self).update(parts)
        for cached in "readers", "dtypes":
            vars(self).pop(cached, None)
