"""Archives whose rule is written in Python."""

import copyreg
from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives.base import Archive, Offset
from qdfast.archives.extras import FieldSpecs
from qdfast.archives.measures import Measures
from qdfast.archives.objectives import Objectives
from qdfast.archives.store import Table
from qdfast.storage import State


class CustomArchive(Archive):
    """Subclass this to write an archive. Only `compete` is required.

    It gets every method of `Archive`, and `retrieve` gives the nearest elite. To have checkpoints keep more
    than the elites, add to the dict that `get_state` returns, and take it back in `set_state`.

    Args:
        measure_dim: The number of measures.
        capacity: The number of elites that counts as full coverage. By default, as many as there are.
    """

    kind = "custom archive"

    def __init__(
        self,
        *,
        solution_dim: int,
        measure_dim: int,
        capacity: int | None = None,
        qd_score_offset: Offset = None,
        minimize: bool = False,
        extra_fields: FieldSpecs | None = None,
        seed: int | None = 0,
    ) -> None:
        forms = Objectives(1, minimize), Measures(None, measure_dim)
        super().__init__(solution_dim, *forms, qd_score_offset, extra_fields, seed)
        self.capacity = None if capacity is None else checks.integer("capacity", capacity)
        self.store = Table(self.apply_rule, self.solution_dim, self.measure_dim, self.extras.row_bytes)

    def __reduce__(self) -> tuple[Any, ...]:
        attributes = {name: value for name, value in vars(self).items() if name != "readers"}
        return copyreg.__newobj__, (type(self),), attributes  # type: ignore[attr-defined]

    @abstractmethod
    def compete(
        self, pool: dict[str, Array], new: slice
    ) -> ArrayLike | tuple[ArrayLike, Mapping[str, ArrayLike]]:
        """Return the rows of `pool` to keep, as a mask or as row numbers.

        A newcomer gets status 2 if it is kept and 0 if not, and its objective as its value. To say otherwise,
        also return a dict with the newcomers' "status", their "value" or both.

        Args:
            pool: The "solution", "objective", "measures" and extra fields of the elites, followed by those of
                the newcomers. Failed and infeasible ones are left out. With `minimize`, the objectives are
                negated.
            new: The rows of the newcomers.
        """

    @property
    def cells(self) -> int:
        return self.capacity or max(1, len(self))

    @property
    def own_class(self) -> str:
        return type(self).__name__

    @property
    def settings(self) -> State:
        sizes = {"measure_dim": self.measure_dim, "capacity": self.capacity}
        return super().settings | sizes | {"class": self.own_class}

    @classmethod
    def from_state(cls, state: State) -> Self:
        settings = dict(state["settings"])
        name = checks.instance("class", settings.pop("class"), str)
        archive: Self = type(name, (_Unknown,), {})(**settings)
        archive.set_state(state)
        return archive

    def apply_rule(self, pool: dict[str, Array], new: slice) -> tuple[Array, NDArray[np.int32], Floats]:
        """Call `compete`, and check its answer."""
        shown = {name: pool[name].view() for name in ("solution", "objective", "measures")}
        shown |= self.extras.unpack_all(pool["extra"])
        for column in shown.values():
            column.flags.writeable = False
        answer: Any = self.compete(shown, new)
        has_details = isinstance(answer, tuple) and len(answer) == 2 and isinstance(answer[1], Mapping)
        rows = answer[0] if has_details else answer
        added: Mapping[str, ArrayLike] = answer[1] if has_details else {}
        if unknown := added.keys() - {"status", "value"}:
            raise ValueError(
                f'compete can return "status" and "value" for the newcomers, got {sorted(unknown)}'
            )
        kept = _as_mask(rows, len(pool["objective"]))
        shape = kept[new].shape
        status = checks.floats("the status from compete", added.get("status", 2 * kept[new]), shape)
        value = checks.floats("the value from compete", added.get("value", pool["objective"][new]), shape)
        return kept, status.astype(np.int32), value


class _Unknown(CustomArchive):
    """Keeps the elites and the state of an archive whose class was not handed back, so they can be read."""

    is_stand_in = True

    def __reduce__(self) -> tuple[Any, ...]:
        return CustomArchive.from_state, (self.get_state(),)

    def compete(self, pool: dict[str, Array], new: slice) -> ArrayLike:
        raise ValueError(
            f"this archive needs its {self.own_class}: load it with qdfast.load(path, archive=...)"
        )

    def get_state(self) -> State:
        return self._saved | super().get_state()

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self._saved = state


def _as_mask(rows: ArrayLike, count: int) -> NDArray[np.bool_]:
    name = "the rows that compete returns"
    given = checks.shaped(name, checks.numeric(name, rows), (None,))
    if given.dtype.kind == "b":
        return checks.shaped(name, given, (count,))
    if len(given) and (given.dtype.kind == "f" or given.min() < 0 or given.max() >= count):
        raise ValueError(f"{name} must be a mask, or whole numbers from 0 to {count - 1}")
    return np.isin(np.arange(count), given)
