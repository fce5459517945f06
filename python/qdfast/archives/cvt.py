"""The archive of CVT-MAP-Elites (Vassiliades et al. 2018)."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast.archives.base import Offset
from qdfast.archives.cells import FRONT_SIZE, CellArchive, ThresholdMin
from qdfast.archives.centroids import Samples, chosen_centroids, read_centroids
from qdfast.archives.extras import FieldSpecs
from qdfast.archives.measures import Measures
from qdfast.archives.objectives import Minimize, Objectives
from qdfast.archives.precision import Precision
from qdfast.space import Limits
from qdfast.storage import PathLike, State


class CVTArchive(CellArchive):
    """One cell around each centroid, for more measures than a grid can cover.

    Distances are taken after each axis is scaled by its range.

    Args:
        centroids: How many to spread evenly (at most a million), or an array of them, or the path of a
            .npy file with such an array.
        follow: Move the empty cells to where the solutions lie, at a pace that fills all of them by this
            many evaluations. No elite is lost. It suits measures that fill little of their box, as
            embeddings do. With up to ten measures, the cells stay if a tenth of them are filled by half-way.
        measure_dim: The number of measures, if neither `ranges` nor an array of `centroids` tells it.
        metric: "cosine" compares only the directions of the measures, as suits embeddings. It takes no
            `ranges`.
        samples: Place a number of `centroids` by k-means: on these rows of measures, or on so many uniform
            ones. `k_means_kwargs` go to scikit-learn's `k_means`.
        nearest_neighbors: Accepted for pyribs' scripts, as is `chunk_size`. Each of its searches finds the
            nearest centroid, as the one here does, so they have no effect.
    """

    kind = "cvt archive"
    fixed = (*CellArchive.fixed, "follow")

    def __init__(
        self,
        *,
        solution_dim: int,
        centroids: int | ArrayLike | PathLike,
        ranges: Limits | None = None,
        measure_dim: int | None = None,
        metric: Literal["euclidean", "cosine"] = "euclidean",
        follow: int | None = None,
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
        samples: Samples = None,
        k_means_kwargs: Mapping[str, Any] | None = None,
        nearest_neighbors: Literal["scipy_kd_tree", "brute_force", "sklearn_nn"] = "scipy_kd_tree",
        chunk_size: int | None = None,
    ) -> None:
        self.metric = checks.choice("metric", metric, ("euclidean", "cosine"))
        checks.choice("nearest_neighbors", nearest_neighbors, ("scipy_kd_tree", "brute_force", "sklearn_nn"))
        if chunk_size is not None:
            checks.integer("chunk_size", chunk_size)
        if isinstance(centroids, str | os.PathLike):
            centroids = read_centroids(centroids)
        if ranges is None and measure_dim is None:
            if np.isscalar(centroids):
                raise TypeError("a CVT archive needs ranges= or measure_dim= to know the number of measures")
            measure_dim = checks.floats("centroids", centroids, (None, None)).shape[1]
        forms = Objectives(objectives, minimize), Measures(ranges, measure_dim, is_cosine=metric == "cosine")
        forms[1].refuse_choices("a CVT archive")
        if any(forms[1].learned) and not np.isscalar(centroids):
            raise TypeError("an array of centroids needs all the ranges, since learned ones would move it")
        precision = Precision(dtype, (solution_dtype, objective_dtype, measures_dtype))
        super().__init__(
            solution_dim,
            forms,
            qd_score_offset,
            extra_fields,
            seed,
            (learning_rate, threshold_min),
            front_size,
            noisy,
            precision,
        )
        self.follow = None if follow is None else checks.integer("follow", follow)
        if np.isscalar(centroids):
            clustering = samples, k_means_kwargs
            centroids = chosen_centroids(
                centroids, forms[1], clustering, self.seed, follows=bool(self.follow)
            )
        points = checks.finite("centroids", centroids, (None, self.measure_dim))
        points = precision.rounded("measures", points)
        self._count = len(points)
        self.store = _core.Archive.cvt(
            self.sizes, points, self.measure_form.scale, self.core_rule, self.follow
        )
        self.share_reference()

    @property
    def cells(self) -> int:
        return self._count

    @property
    def centroids(self) -> Floats:
        return self.store.centroids()

    def centres(self, cells: NDArray[np.int64]) -> Floats:
        return np.asarray(self.centroids[cells])

    @property
    def settings(self) -> State:
        centroids = self._count if self._can_move else self.centroids
        own = {
            "centroids": centroids,
            "measure_dim": self.measure_dim,
            "metric": self.metric,
            "follow": self.follow,
        }
        return super().settings | own

    def get_state(self) -> State:
        return super().get_state() | {"present_centroids": self.centroids if self._can_move else None}

    @classmethod
    def from_state(cls, state: State) -> Self:
        saved = saved_centroids(state)
        settings = state["settings"] | ({} if saved is None else {"centroids": saved})
        return super().from_state(state | {"settings": settings})

    @property
    def _can_move(self) -> bool:
        return bool(self.follow) or any(self.measure_form.learned)


def saved_centroids(state: State) -> Floats | None:
    """Those of a CVT archive's state, to save spreading them again. None if its ranges are learned."""
    if state["learned_ranges"]:
        return None
    return np.asarray(
        state["present_centroids"] if state["settings"]["follow"] else state["settings"]["centroids"]
    )
