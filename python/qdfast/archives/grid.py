"""The archive of MAP-Elites."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast.archives.base import Offset
from qdfast.archives.cells import FRONT_SIZE, CellArchive, ThresholdMin
from qdfast.archives.extras import FieldSpecs
from qdfast.archives.measures import Measures
from qdfast.archives.objectives import Minimize, Objectives
from qdfast.archives.precision import Precision
from qdfast.space import Limits
from qdfast.space.variables import refuse_other_names, undescribe
from qdfast.storage import State

Dims = Sequence[int] | Mapping[str, int]
_PYRIBS_EPSILON = 1e-6
_OF_ALL_ROWS = "failures", "infeasible", "offered", "extents", "objective_min_ever", "summary"
"""What an archive has noted of the rows that it was offered, whatever their cells."""


class GridArchive(CellArchive):
    """Equal cells over a box. Memory follows the elites, so 10^12 cells are fine.

    A measure outside its range goes to the edge cell, and an edge belongs to the cell above it.

    Args:
        dims: The number of cells along each measure, in a list or by name. A `Choice` always has one for each
            option, and an `Integer`, or a learned measure of whole numbers, at most one for each value.
        epsilon: Accepted for pyribs' scripts, up to its 1e-6. Edges here are exact, so it has no effect.
    """

    kind = "grid archive"

    def __init__(
        self,
        *,
        solution_dim: int,
        dims: Dims,
        ranges: Limits | None = None,
        learning_rate: float | None = None,
        threshold_min: ThresholdMin = None,
        objectives: int | Sequence[str] = 1,
        minimize: Minimize = False,
        front_size: int = FRONT_SIZE,
        noisy: bool = False,
        qd_score_offset: Offset = None,
        extra_fields: FieldSpecs | None = None,
        seed: int | None = 0,
        dtype: DTypeLike | None = None,
        solution_dtype: DTypeLike | None = None,
        objective_dtype: DTypeLike | None = None,
        measures_dtype: DTypeLike | None = None,
        epsilon: float = 0,
    ) -> None:
        checks.number("epsilon", epsilon, 0, _PYRIBS_EPSILON)
        counts, measures = counts_and_ranges(dims, ranges)
        forms = Objectives(objectives, minimize), measures
        self._dims = [forms[1].fit_cells(axis, count) for axis, count in enumerate(counts)]
        super().__init__(
            solution_dim,
            forms,
            qd_score_offset,
            extra_fields,
            seed,
            (learning_rate, threshold_min),
            front_size,
            noisy,
            Precision(dtype, (solution_dtype, objective_dtype, measures_dtype)),
        )
        self.store = _core.Archive.grid(self.sizes, self._dims, self.measure_form.scale, self.core_rule)
        self.share_reference()

    @property
    def cells(self) -> int:
        return math.prod(self._present_dims)

    @property
    def dims(self) -> NDArray[np.int64]:
        return np.array(self._present_dims, np.int64)

    @property
    def boundaries(self) -> list[Floats]:
        """The cell edges along each measure, both ends included."""
        checks.fits_memory("the boundaries", 8 * sum(self._dims))
        return self.store.edges()

    def centres(self, cells: NDArray[np.int64]) -> Floats:
        return self.measure_form.at_shares(
            (self.int_to_grid_index(cells) + 0.5) / self.dims, self.present_ranges
        )

    def retessellate(self, new_dims: Dims) -> None:
        """Let the elites compete for other cells. Unlike `rebin`, it changes this archive.

        A checkpoint that is saved afterwards has the new `dims`, so go on from it with `load`.
        """
        if self.noisy or self.learning_rate not in (None, 1):
            what = "the samples of a noisy archive" if self.noisy else "the thresholds of a learning_rate"
            raise ValueError(f"retessellate would lose {what}; rebin gives a new archive without them")
        own = {
            "dims": new_dims,
            "ranges": undescribe(self.settings["ranges"]),
            "extra_fields": self.extras.fields,
        }
        other = GridArchive(**self.settings | own)
        kept = self.store.fields(["solution", "objective", "measures", "extra"], np.arange(self.store.kept()))
        other.store.add((kept["solution"], kept["objective"], kept["measures"], kept["extra"]), None)
        past = self.store.past()
        other.set_state(other.get_state() | {name: past[name] for name in _OF_ALL_ROWS})
        self.store.replace_with(other.store)
        self._dims = other.settings["dims"]

    def int_to_grid_index(self, int_indices: ArrayLike) -> NDArray[np.intp]:
        """Turn row-major cell numbers into one coordinate a measure."""
        indices = checks.shaped("int_indices", checks.numeric("int_indices", int_indices), (None,))
        return np.stack(np.unravel_index(indices, self._present_dims), axis=1)

    def grid_to_int_index(self, grid_indices: ArrayLike) -> NDArray[np.intp]:
        """The inverse of `int_to_grid_index`."""
        indices = checks.numeric("grid_indices", grid_indices)
        columns = checks.shaped("grid_indices", indices, (None, self.measure_dim)).T
        return np.asarray(np.ravel_multi_index(tuple(columns), self._present_dims))

    @property
    def settings(self) -> State:
        return super().settings | {"dims": self._dims}

    @property
    def _present_dims(self) -> list[int]:
        return list(self.store.past()["learned_dims"]) if any(self.measure_form.learned) else self._dims


def counts_and_ranges(dims: Dims, ranges: Limits | None) -> tuple[list[int], Measures]:
    """The cells along each measure, in the order of the ranges, and those measures."""
    if isinstance(dims, Mapping):
        ranges = dict.fromkeys(dims) if ranges is None else ranges
        if not isinstance(ranges, Mapping):
            raise TypeError("dims has names, so ranges must have them too")
        refuse_other_names("dims", dims, list(ranges))
        dims = [dims[name] for name in ranges]
    counts = checks.counts("dims", dims)
    return counts, Measures(ranges, len(counts))
