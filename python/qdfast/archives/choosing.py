"""The archive that suits a number of measures."""

from collections.abc import Mapping
from typing import Any

from qdfast._base import checks
from qdfast.archives.base import Archive
from qdfast.archives.cells import CellArchive
from qdfast.archives.cvt import CVTArchive
from qdfast.archives.dominated import DNSArchive
from qdfast.archives.grid import Dims, GridArchive
from qdfast.archives.measures import Measures
from qdfast.archives.proximity import ProximityArchive
from qdfast.archives.voronoi import VoronoiArchive
from qdfast.storage import State

_DEFAULT_SIDES = {1: 100, 2: 50, 3: 14, 4: 7}
MOST_ON_A_GRID = max(_DEFAULT_SIDES)
DEFAULT_CELLS = 1024
CHOOSABLE: dict[str, type[Archive]] = {
    cls.kind: cls for cls in (GridArchive, CVTArchive, VoronoiArchive, ProximityArchive, DNSArchive)
}


def cell_archive(
    settings: State,
    ranges: Any,
    measure_dim: int | None,
    *,
    dims: Dims | None,
    cells: int | None,
    metric: str,
    follow: int | None,
    most_cells: int | None = None,
) -> CellArchive:
    """A grid for a few measures, and else a CVT, whose cells `follow` the solutions if the measures are many.

    `settings` are the arguments that both take. By default there are no more than about `most_cells`.
    """
    if dims is not None and (cells is not None or metric == "cosine"):
        other = "cells=" if cells is not None else 'metric="cosine"'
        raise TypeError(f"give dims= for a grid or {other} for a CVT archive, not both")
    if dims is not None:
        return GridArchive(**settings, ranges=ranges, dims=dims)
    measures = Measures(ranges, measure_dim, is_cosine=metric == "cosine")
    has_few_measures = measures.dim <= MOST_ON_A_GRID and not measures.is_cosine
    if cells is None and (has_few_measures or measures.choices):
        side = _DEFAULT_SIDES.get(measures.dim) or max(2, round(DEFAULT_CELLS ** (1 / measures.dim)))
        if most_cells:
            side = min(side, max(2, round(most_cells ** (1 / measures.dim))))
        return GridArchive(**settings, ranges=ranges, dims=[side] * measures.dim)
    count = checks.integer("cells", default_centroids(most_cells) if cells is None else cells)
    own: State = {
        "measure_dim": measures.dim,
        "metric": metric,
        "follow": None if has_few_measures else follow,
    }
    return CVTArchive(**settings, **own, ranges=ranges, centroids=count)


def default_centroids(most_cells: int | None) -> int:
    return min(DEFAULT_CELLS, most_cells or DEFAULT_CELLS)


def distance_archive(settings: State, ranges: Any, measure_dim: int, sizes: State) -> Archive:
    """`sizes` has its own arguments, and its "kind" unless it is a Voronoi archive."""
    own = {name: value for name, value in sizes.items() if name != "kind"}
    make: Any = CHOOSABLE[sizes.get("kind", VoronoiArchive.kind)]
    archive: Archive = make(**settings, **own, measure_dim=measure_dim, ranges=ranges)
    return archive


def archive_for(measures: int | Mapping[str, None], settings: State, sizes: State) -> Archive:
    """For a number of measures or their names, with learned ranges.

    `sizes` has the last arguments of `cell_archive`, or else is that of `distance_archive`.
    """
    dim = measures if isinstance(measures, int) else len(measures)
    ranges = None if isinstance(measures, int) or sizes["metric"] == "cosine" else measures
    if "cells" not in sizes:
        return distance_archive(settings, ranges or "auto", dim, sizes)
    return cell_archive(settings, ranges, dim, dims=None, **sizes)
