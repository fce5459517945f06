"""What the one-call algorithms share: options, and the defaults that follow from them."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qdfast._base import checks, files, users_code
from qdfast.algorithms.earlier import earlier_state
from qdfast.algorithms.sizes import LARGEST_BATCH, batch_size_for, start_size_for
from qdfast.archives import Archive, CellArchive, CVTArchive, FieldSpecs, PendingArchive
from qdfast.archives.base import Offset
from qdfast.archives.cells import FRONT_SIZE, ThresholdMin
from qdfast.archives.choosing import cell_archive, default_centroids, distance_archive
from qdfast.archives.cvt import saved_centroids
from qdfast.archives.extents import warn_if_outside
from qdfast.archives.grid import Dims
from qdfast.archives.measures import Measures
from qdfast.archives.objectives import Minimize
from qdfast.emitters import BuiltIn
from qdfast.emitters.built_in import GivenSigma
from qdfast.search import Evaluate, GainScheduler, Search
from qdfast.search.breeding import Crossover, Mutate
from qdfast.search.options import RunOptions, RunSettings, refuse_unknown, select
from qdfast.space import Codec, Limits, Space, Variables
from qdfast.space.variables import is_described
from qdfast.storage import State

DEFAULT_EVALUATIONS = 100_000
_NEARLY_ALL, _POPULATION = 0.99, 32
_FOR_SEARCH = ("x0", "mutate", "crossover", "codec", "keep_trials", "seed")


class Options(RunOptions, total=False):
    """The arguments that these algorithms share; `map_elites` explains them."""

    x0: ArrayLike | Mapping[str, Any] | None
    sigma: GivenSigma
    initial: Any
    warm_start: Any
    minimize: Minimize
    objectives: int | Sequence[str]
    front_size: int
    noisy: bool
    mutate: Mutate | None
    crossover: Crossover | None
    codec: Codec | None
    evaluations: int | None
    generations: int | None
    batch_size: int | None
    qd_score_offset: Offset
    extra_fields: FieldSpecs | None
    keep_trials: bool | None
    seed: int | None


class OneCall:
    """One call of an algorithm. Its checkpoint decides the sizes that it leaves out."""

    def __init__(self, bounds: Limits | None, options: Options) -> None:
        refuse_unknown(options, Options)
        self.options, self._bounds = options, bounds
        box = Variables(bounds).bounds if is_described(bounds) else bounds
        self._box = None if box is None else checks.bounds(box, open_ended=True)
        generations, evaluations = options.get("generations"), options.get("evaluations")
        if generations is not None and evaluations is not None:
            raise TypeError("give generations= or evaluations=, not both")
        self._generations = None if generations is None else checks.integer("generations", generations, 0)
        self._evaluations = checks.integer(
            "evaluations", DEFAULT_EVALUATIONS if evaluations is None else evaluations
        )
        self._noisy = checks.instance("noisy", options.get("noisy", False), bool)
        state = earlier_state(options.get("checkpoint"), Search.kind)
        self.earlier: State = state.get("settings", {})
        self.earlier_archive: State = self.earlier.get("archive", {})
        self.earlier_sizes: State = self.earlier_archive.get("sizes", self.earlier_archive)
        scheduler = self.earlier.get("scheduler")
        self.earlier_scheduler: State = scheduler if isinstance(scheduler, dict) else {}
        is_cvt = "centroids" in self.earlier_archive
        self._centroids = (
            saved_centroids(state["archive"] | {"settings": self.earlier_archive}) if is_cvt else None
        )
        self.archive_settings: dict[str, Any] = {
            "solution_dim": self._count_genes(),
            "qd_score_offset": options.get(
                "qd_score_offset", self.earlier_archive.get("qd_score_offset", "auto")
            ),
            "minimize": options.get("minimize", False),
            "extra_fields": options.get("extra_fields"),
        }

    @property
    def space(self) -> Space:
        return Space(self.archive_settings["solution_dim"], self._bounds)

    @property
    def budget(self) -> int:
        """In evaluations."""
        return self._evaluations if self._generations is None else self._generations * self._batch_rows()

    def refuse(self, method: str, reason: str, **plain: object) -> None:
        """Each option that the method cannot support comes with the value that it takes instead."""
        for name, value in plain.items():
            if (given := self.options.get(name, value)) is not value and not np.array_equal(given, value):  # type: ignore[arg-type]
                shown = "" if callable(given) else repr(given)
                raise TypeError(f"{method} does not support {name}={shown}, since {reason}; use map_elites")

    def new_rows(self, size_for: Callable[[int, RunSettings], int] = batch_size_for) -> int:
        """The emitters' solutions in a generation. Under noise, as many again are repeats."""
        emitters = self.earlier.get("emitters", [])
        earlier = self.earlier_scheduler.get("batch_size") or sum(
            each.get("batch_size", 0) * each.get("instances", 1) for each in emitters
        )
        if (given := self.options.get("batch_size")) is not None:
            size = checks.integer("batch_size", given)
        elif earlier:
            return int(earlier)
        elif self._generations is not None:
            size = LARGEST_BATCH
        else:
            size = size_for(self._evaluations, RunSettings(select(self.options, RunOptions)))
        return (size + 1) // 2 if self._noisy else size

    def cell_archive(
        self,
        ranges: Limits | None,
        dims: Dims | None,
        cells: int | None,
        metric: str,
        learning_rate: float | None = None,
        threshold_min: ThresholdMin = None,
        *,
        most_cells: int | None = None,
    ) -> Archive:
        """Without `dims` or `cells`, it has no more than about `most_cells`."""
        settings: State = self.archive_settings | {
            "learning_rate": learning_rate,
            "threshold_min": threshold_min,
            "objectives": self.options.get("objectives", 1),
            "front_size": self.options.get("front_size", FRONT_SIZE),
            "noisy": self._noisy,
        }
        earlier = self.earlier_sizes
        # A checkpoint keeps the cells that it began with.
        if most_cells and dims is None and cells is None and ranges is not None:
            dims, centroids = earlier.get("dims"), earlier.get("centroids")
            if centroids is not None:
                most_cells = centroids if isinstance(centroids, int) else len(centroids)
        sizes: State = {
            "cells": None if cells is None else checks.integer("cells", cells),
            "metric": checks.choice("metric", metric, ("euclidean", "cosine")),
            "follow": earlier.get("follow") or self.budget // 2 + 1,
        }
        if most_cells:
            sizes["most_cells"] = earlier.get("most_cells", most_cells)
        if ranges is None and dims is None:
            return PendingArchive(settings, sizes)
        saved = self._centroids if dims is None else None
        count = cells or default_centroids(most_cells)
        if saved is not None and saved.shape == (count, Measures(ranges).dim):
            own: State = {"metric": metric, "follow": earlier["follow"]}
            return CVTArchive(**settings, **own, ranges=ranges, centroids=saved)
        return cell_archive(settings, ranges, None, dims=dims, **sizes)

    def distance_archive(
        self, method: str, ranges: Limits | None, measure_dim: int | None, sizes: State
    ) -> Archive:
        """An archive without cells. The spread of its elites stands in for ranges that are not given."""
        self.refuse(method, "it has no cells to keep several solutions in", noisy=False, objectives=1)
        weights: Any = (
            "auto" if ranges is None and self.earlier_archive.get("ranges", "auto") is not None else ranges
        )
        if measure_dim is None and (weights is None or isinstance(weights, str)):
            return PendingArchive(self.archive_settings, sizes)
        measure_dim = Measures(weights).dim if measure_dim is None else measure_dim
        return distance_archive(self.archive_settings, weights, measure_dim, sizes)

    def strategy_emitters(self, make: Callable[..., BuiltIn], size: int) -> list[BuiltIn]:
        """Instances of about 32, which together give exactly `size` solutions."""
        instances = max(1, round(checks.integer("batch_size", size, 2) / _POPULATION))
        each, larger = divmod(size, instances)
        groups = (each, instances - larger), (each + 1, larger)
        sigma = self.options.get("sigma")
        return [make(sigma=sigma, batch_size=rows, instances=count) for rows, count in groups if count]

    def run(
        self,
        evaluate: Evaluate,
        archive: Archive,
        emitters: list[BuiltIn],
        scheduler: GainScheduler | None = None,
        start_size: int | None = None,
    ) -> Search:
        given: State = {name: self.options.get(name) for name in _FOR_SEARCH}
        search = Search(
            archive,
            emitters,
            bounds=self._bounds,
            initial=self._initial(start_size),
            scheduler=scheduler,
            **given,
        )
        if (earlier := self.options.get("warm_start")) is not None:
            checkpoint = self.options.get("checkpoint")
            if (
                isinstance(earlier, str | os.PathLike)
                and checkpoint
                and files.real_file("warm_start", earlier) == files.real_file("checkpoint", checkpoint)
            ):
                raise ValueError(
                    "warm_start and checkpoint must be two files; to go on, give checkpoint alone"
                )
            search.warm_start(earlier)
        evaluations = self._evaluations if self._generations is None else None
        search.run(
            evaluate, until=self._generations, evaluations=evaluations, **select(self.options, RunOptions)
        )
        _warn_of_misfits(search)
        return search

    def _batch_rows(self) -> int:
        return self.new_rows() * (1 + self._noisy)

    def _count_genes(self) -> int:
        x0, sigma = self.options.get("x0"), self.options.get("sigma")
        if self.options.get("mutate") is not None:
            if sigma is not None:
                raise TypeError("with mutate=, solutions are objects, which have no sigma=")
            return 1
        if self._box is not None:
            return len(self._box)
        if x0 is None or sigma is None or isinstance(x0, Mapping):
            raise TypeError(
                "give bounds=, or a vector x0= and sigma= for a problem without bounds, or initial= "
                "and mutate= for objects"
            )
        return len(checks.floats("x0", x0, (None,)))

    def _initial(self, start_size: int | None) -> Any:
        """None leaves the start to the search: one batch around `x0`, or else from the bounds."""
        if (given := self.options.get("initial")) is not None:
            return given
        if self.earlier:
            earlier = self.earlier["initial"]
            return earlier if isinstance(earlier, int) else None
        has_x0 = self.options.get("x0") is not None
        is_boxed = self._box is not None and np.isfinite(self._box).all()
        has_own_start = (has_x0 and self.options.get("sigma") is not None) or self.options.get(
            "warm_start"
        ) is not None
        if not is_boxed or has_own_start:
            return None
        if start_size:
            return start_size
        has_fitting_batch = self.options.get("batch_size") and self._batch_rows() <= self._evaluations // 2
        if has_fitting_batch or self._generations is not None:
            return self._batch_rows() if has_x0 or self._noisy else None
        return start_size_for(self._evaluations, most=LARGEST_BATCH)


def _warn_of_misfits(search: Search) -> None:
    archive, form = search.archive, search.archive.measure_form
    if isinstance(archive, CellArchive) and not (form.is_cosine or archive.noisy):
        extents = archive.extents
        # A learned range is meant to leave outliers outside, but not negative values on a log scale.
        extents.share_outside[form.learned & ~(form.logs & (extents.lowest < 0))] = 0
        warn_if_outside(
            extents, archive.present_ranges, "measure", "Such solutions share the edge cells", form.names
        )
    if not archive.empty and (failures := archive.stats.failures) > _NEARLY_ALL * search.evaluations > 0:
        users_code.warn(
            f"{failures:,} of {search.evaluations:,} evaluations failed. If only a small region is valid, "
            "return a qd.Result with a violation= that leads there, give tighter bounds or a smaller sigma, "
            "or use cma_me, which shortens its steps"
        )
