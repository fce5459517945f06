"""How users see the rows of genes that a search works on."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.space.variables import (
    Choice,
    Integer,
    Real,
    box_of,
    describe,
    parse,
    refuse_other_names,
    undescribe,
)

State = dict[str, Any]


class Vectors:
    """The rows are the solutions."""

    names: tuple[str, ...] = ()
    """In the user's order."""
    narrow_type: np.dtype[Any] | None = None
    """The type in which a function gets plain vectors, if that is not float64."""

    @property
    def settings(self) -> Any:
        """Equal for two forms whose rows mean the same."""
        return None

    def batch(self, rows: Floats) -> Any:
        """What a function of a batch gets."""
        return rows if self.narrow_type is None else rows.astype(self.narrow_type)

    def singles(self, rows: Floats) -> Sequence[Any] | Array:
        """What a function of one solution gets, for each row."""
        return np.asarray(self.batch(rows))

    def readers(self) -> dict[str, Callable[[Floats], Array]]:
        """The columns that tables get from the rows, besides "solution"."""
        return {}

    def get_state(self) -> State | None:
        return None


class Variables(Vectors):
    """A gene for each variable. Genes are sorted by name, so that the user's order has no effect."""

    def __init__(self, bounds: Any) -> None:
        self.names, given = parse("bounds", bounds)
        self._described = describe(self.names, given)
        order = sorted(range(len(given)), key=self.names.__getitem__) if self.names else range(len(given))
        self.variables = [given[place] for place in order]
        self.gene_names = sorted(self.names)
        self._genes = {name: gene for gene, name in enumerate(self.gene_names)}
        for gene, each in enumerate(self.variables):
            if each.log and not self.names:
                raise TypeError(
                    f"bounds[{gene}] is on a log scale, which needs a name: give bounds as a dict"
                )
            if isinstance(each, Integer) and None in (each.low, each.high):
                raise ValueError(f"bounds[{self._label(gene)!r}] needs both of its ends, got {each}")
        self.core = _core.Genes([(each.kind, each.log, each.ends) for each in self.variables])
        self.ends = np.array([each.ends for each in self.variables], float)
        boxes = np.array([box_of(each) for each in self.variables], float)
        self.bounds = self.encode(np.where(self.ends[:, :1] == self.ends[:, 1:], self.ends, boxes).T).T.copy()
        self.is_discrete = np.array([each.kind != Real.kind for each in self.variables])

    def __reduce__(self) -> tuple[Any, ...]:
        return Variables, (undescribe(self._described),)

    @property
    def settings(self) -> list[State]:
        return describe(self.gene_names, self.variables)

    def encode(self, numbers: Floats) -> Floats:
        return _changed(numbers, self.core.encode)

    def decode(self, rows: Floats) -> Floats:
        return _changed(rows, self.core.decode)

    def snap(self, rows: Floats) -> Floats:
        return _changed(rows, self.core.snap)

    def batch(self, rows: Floats) -> Any:
        if not self.names:
            return rows
        numbers = self.decode(rows)
        genes = ((name, self._genes[name]) for name in self.names)
        return {name: self.variables[gene].values(numbers[:, gene]) for name, gene in genes}

    def singles(self, rows: Floats) -> Sequence[Any] | Array:
        if not self.names:
            return rows
        columns = (column.tolist() for column in self.batch(rows).values())
        return [dict(zip(self.names, values, strict=True)) for values in zip(*columns, strict=True)]

    def readers(self) -> dict[str, Callable[[Floats], Array]]:
        return {name: partial(self._column, self._genes[name]) for name in self.names}

    def numbers(self, what: str, columns: Any, *, is_strict: bool = True) -> Floats:
        """From a table with a column for each name. Unless it `is_strict`, an unknown choice gives NaN."""
        found = []
        for name, each in zip(self.gene_names, self.variables, strict=True):
            options = {"is_strict": is_strict} if isinstance(each, Choice) else {}
            found.append(each.numbers(f"{name!r} in {what}", columns[name], **options))
        if len(set(map(len, found))) > 1:
            raise ValueError(f"the columns of {what} must be equally long, got {list(map(len, found))}")
        return np.column_stack(found)

    def rows(self, what: str, given: Any) -> Floats:
        """Valid solutions, from a list of them or a table. Without names, from an array."""
        if self.names:
            numbers = self.numbers(what, self._as_table(what, given))
        else:
            columns = enumerate(checks.floats(what, given, (None, len(self.variables))).T)
            numbers = np.column_stack(
                [self.variables[gene].numbers(f"gene {gene} in {what}", each) for gene, each in columns]
            )
        for row, gene in np.argwhere(~self.are_within(numbers))[:1].tolist():
            raise ValueError(
                f"{self._label(gene)!r} in {what} is {numbers[row, gene]}, outside its bounds "
                f"{self.variables[gene]}"
            )
        return self.encode(numbers)

    def are_within(self, numbers: Floats) -> Array:
        return np.asarray((numbers >= self.ends[:, 0]) & (numbers <= self.ends[:, 1]))

    def get_state(self) -> State:
        return {"variables": self._described}

    def _as_table(self, what: str, given: Any) -> Any:
        if hasattr(given, "keys"):
            self._check_names(what, list(given.keys()))
            return given
        if not (isinstance(given, list | tuple) and all(hasattr(each, "keys") for each in given)):
            raise TypeError(f"{what} must give values by name, as bounds does, got {given!r}")
        for each in given:
            self._check_names(what, list(each.keys()))
        return {name: [each[name] for each in given] for name in self.names}

    def _check_names(self, what: str, names: list[str]) -> None:
        """Elites and trials may be given back with all their other columns."""
        is_ours = "index" in names or "generation" in names
        refuse_other_names(what, [name for name in names if name in self._genes or not is_ours], self.names)

    def _column(self, gene: int, rows: Floats) -> Array:
        """An empty cell's row is NaN, and stays so."""
        variable = self.variables[gene]
        numbers = _changed(
            rows[:, [gene]], _core.Genes([(variable.kind, variable.log, variable.ends)]).decode
        )
        return variable.values(np.where(np.isnan(rows[:, gene]), np.nan, numbers[:, 0]))

    def _label(self, gene: int) -> str | int:
        return self.gene_names[gene] if self.names else gene


def _changed(rows: Floats, change: Callable[[Floats], None]) -> Floats:
    copy = np.array(rows, np.float64, order="C")
    change(copy)
    return copy
