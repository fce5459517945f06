"""What the classic algorithms share: their options, and the defaults that follow from them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qdfast._base import checks, users_code
from qdfast.algorithms.earlier import earlier_state
from qdfast.algorithms.sizes import LARGEST_BATCH, batch_size_for, start_size_for
from qdfast.archives import Archive, CellArchive, CVTArchive, FieldSpecs, GridArchive
from qdfast.archives.base import Offset
from qdfast.archives.cells import ThresholdMin, saved_centroids
from qdfast.archives.extents import warn_if_outside
from qdfast.emitters import BuiltIn
from qdfast.search import Evaluate, Search
from qdfast.search.options import RunOptions, RunSettings, refuse_unknown, select
from qdfast.storage import State

DEFAULT_EVALUATIONS = 100_000
_DEFAULT_DIMS = {1: (100,), 2: (50,) * 2, 3: (14,) * 3, 4: (7,) * 4}
_DEFAULT_CELLS = 1024
_NEARLY_ALL = 0.99


class Options(RunOptions, total=False):
    """The arguments that the four classic algorithms share; `map_elites` explains them."""

    x0: ArrayLike | None
    sigma: ArrayLike | None
    initial: int | ArrayLike | None
    evaluations: int | None
    generations: int | None
    batch_size: int | None
    qd_score_offset: Offset
    extra_fields: FieldSpecs | None
    seed: int | None


class OneCall:
    """One call of a classic algorithm. Its checkpoint decides the sizes that it leaves out."""

    def __init__(self, bounds: ArrayLike | None, options: Options) -> None:
        refuse_unknown(options, Options)
        self.options = options
        self._bounds = None if bounds is None else checks.bounds(bounds, open_ended=True)
        generations, evaluations = options.get("generations"), options.get("evaluations")
        if generations is not None and evaluations is not None:
            raise TypeError("give generations= or evaluations=, not both")
        self._generations = None if generations is None else checks.integer("generations", generations, 0)
        self._evaluations = checks.integer(
            "evaluations", DEFAULT_EVALUATIONS if evaluations is None else evaluations
        )
        state = earlier_state(options.get("checkpoint"), Search.kind)
        self._earlier: State = state.get("settings", {})
        self.earlier_archive: State = self._earlier.get("archive", {})
        is_cvt = "centroids" in self.earlier_archive
        self._centroids = (
            saved_centroids(state["archive"] | {"settings": self.earlier_archive}) if is_cvt else None
        )
        self.archive_settings: dict[str, Any] = {
            "solution_dim": self._count_genes(),
            "qd_score_offset": options.get(
                "qd_score_offset", self.earlier_archive.get("qd_score_offset", "auto")
            ),
            "extra_fields": options.get("extra_fields"),
        }

    def batch_size(self) -> int:
        if (given := self.options.get("batch_size")) is not None:
            return checks.integer("batch_size", given)
        emitters = self._earlier.get("emitters", [])
        if earlier := sum(each.get("batch_size", 0) * each.get("instances", 1) for each in emitters):
            return int(earlier)
        if self._generations is not None:
            return LARGEST_BATCH
        return batch_size_for(self._evaluations, RunSettings(select(self.options, RunOptions)))

    def cell_archive(
        self,
        ranges: ArrayLike,
        dims: Sequence[int] | None,
        cells: int | None,
        learning_rate: float | None = None,
        threshold_min: ThresholdMin = None,
    ) -> CellArchive:
        if dims is not None and cells is not None:
            raise TypeError("give dims= for a grid or cells= for a CVT archive, not both")
        box = checks.intervals("ranges", ranges)
        settings: dict[str, Any] = self.archive_settings | {
            "ranges": box,
            "learning_rate": learning_rate,
            "threshold_min": threshold_min,
        }
        if dims is not None:
            return GridArchive(**settings, dims=dims)
        has_few_measures = len(box) in _DEFAULT_DIMS
        if cells is None and has_few_measures:
            return GridArchive(**settings, dims=_DEFAULT_DIMS[len(box)])
        count = checks.integer("cells", _DEFAULT_CELLS if cells is None else cells)
        if self._centroids is not None and self._centroids.shape == (count, len(box)):
            return CVTArchive(**settings, centroids=self._centroids, follow=self.earlier_archive["follow"])
        budget = self._evaluations if self._generations is None else self._generations * self.batch_size()
        follow = None if has_few_measures else budget // 2 + 1
        return CVTArchive(**settings, centroids=count, follow=follow)

    def run(self, evaluate: Evaluate, archive: Archive, emitters: list[BuiltIn]) -> Search:
        x0, seed = self.options.get("x0"), self.options.get("seed")
        search = Search(archive, emitters, bounds=self._bounds, x0=x0, initial=self._initial(), seed=seed)
        evaluations = self._evaluations if self._generations is None else None
        search.run(
            evaluate, until=self._generations, evaluations=evaluations, **select(self.options, RunOptions)
        )
        if isinstance(archive, CellArchive):
            ranges = np.column_stack([archive.lower_bounds, archive.upper_bounds])
            warn_if_outside(archive.extents, ranges, "measure", "Such solutions share the edge cells")
        if not archive.empty and (failures := archive.stats.failures) > _NEARLY_ALL * search.evaluations:
            users_code.warn(
                f"{failures:,} of {search.evaluations:,} evaluations failed. If only a small region is "
                "valid, give tighter bounds or a smaller sigma, or use cma_me, which shortens its steps"
            )
        return search

    def _count_genes(self) -> int:
        if self._bounds is not None:
            return len(self._bounds)
        if (x0 := self.options.get("x0")) is None or self.options.get("sigma") is None:
            raise TypeError("give bounds=, or x0= and sigma= for a problem without bounds")
        return len(checks.floats("x0", x0, (None,)))

    def _initial(self) -> int | ArrayLike | None:
        """None leaves the start to the search: one batch around `x0`, or else from the bounds."""
        if (given := self.options.get("initial")) is not None:
            return given
        if self._earlier:
            earlier = self._earlier["initial"]
            return earlier if isinstance(earlier, int) else None
        has_x0 = self.options.get("x0") is not None
        is_boxed = self._bounds is not None and np.isfinite(self._bounds).all()
        if not is_boxed or (has_x0 and self.options.get("sigma") is not None):
            return None
        has_fitting_batch = self.options.get("batch_size") and self.batch_size() <= self._evaluations // 2
        if has_fitting_batch or self._generations is not None:
            return self.batch_size() if has_x0 else None
        return start_size_for(self._evaluations, most=LARGEST_BATCH)
