"""Where the elites lie in measure space."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colorizer import ColorizingArtist
from matplotlib.colors import Normalize

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive, CellArchive, GridArchive
from qdfast.plot.canvas import archive_of, axes_or_new
from qdfast.plot.open_ends import mark_open_ends

_PIXELS = 512
_MOST_MARKERS = 20_000


def heatmap(
    archive: Any,
    *,
    ax: Axes | None = None,
    measures: Sequence[int] | None = None,
    at: Mapping[int, float] | None = None,
    labels: Sequence[str] | None = None,
    cmap: str = "viridis",
    vmin: float | None = None,
    vmax: float | None = None,
    colorbar: bool = True,
) -> Axes:
    """Colour the cells of a grid or CVT archive by objective. A Voronoi archive gets a `scatter`.

    Where a measure has left its range, that edge is drawn as open-ended, and the label tells its span.

    Args:
        archive: An archive, or a search that has one.
        measures: The two to show, across and up. The default is the first two that `at` leaves.
        at: Slice other measures at these values, as {measure: value}. Along the remaining ones, each
            place shows its best elite.
        labels: The names of all the archive's measures.
        cmap: A matplotlib colour map. `vmin` and `vmax` are the objectives at its ends.
    """
    source = archive_of(archive)
    style: dict[str, Any] = {"labels": labels, "cmap": cmap, "vmin": vmin, "vmax": vmax, "colorbar": colorbar}
    if not isinstance(source, CellArchive):
        if at:
            raise ValueError("at= needs cells to slice, and a Voronoi archive has none")
        return scatter(source, ax=ax, measures=measures, **style)
    cuts = {
        checks.integer("a measure in at", measure, 0, source.measure_dim - 1): checks.number("at", value)
        for measure, value in checks.instance("at", {} if at is None else at, dict).items()
    }
    shown = _shown(source, measures, [each for each in range(source.measure_dim) if each not in cuts])
    if cuts.keys() & set(shown):
        raise ValueError(f"measures {shown} are shown, so at= cannot slice them")
    box = [(source.lower_bounds[each], source.upper_bounds[each]) for each in shown]
    image = (
        _grid_image(source, shown, cuts)
        if isinstance(source, GridArchive)
        else _cvt_image(source, shown, cuts, box)
    )
    ax = axes_or_new(ax, (6.4, 4.8 if len(shown) == 2 else 1.8))
    artist = _show(ax, image, box, cmap, Normalize(vmin, vmax))
    _label(
        ax,
        artist if colorbar else None,
        shown,
        labels,
        source.measure_dim,
        hidden=source.measure_dim > len(shown) + len(cuts),
    )
    mark_open_ends(ax, source.extents, shown, box)
    return ax


def scatter(
    archive: Any,
    *,
    ax: Axes | None = None,
    measures: Sequence[int] | None = None,
    labels: Sequence[str] | None = None,
    cmap: str = "viridis",
    vmin: float | None = None,
    vmax: float | None = None,
    colorbar: bool = True,
) -> Axes:
    """One dot for each elite of any archive, the better on top. The arguments are `heatmap`'s.

    Past 20,000 elites the dots merge into pixels.
    """
    source = archive_of(archive)
    shown = _shown(source, measures, list(range(source.measure_dim)))
    objective, points = source.data(["objective", "measures"], "tuple")
    points = points[:, shown] if len(shown) == 2 else np.column_stack([points[:, shown], objective])
    ax, norm = axes_or_new(ax), Normalize(vmin, vmax)
    artist: ColorizingArtist
    if len(points) <= _MOST_MARKERS:
        order = np.argsort(objective)
        size = float(np.clip(12_000 / max(len(points), 1), 2, 30))
        artist = ax.scatter(
            points[order, 0], points[order, 1], c=objective[order], s=size, linewidths=0, cmap=cmap, norm=norm
        )
    else:
        box = [(column.min(), column.max() if np.ptp(column) else column.min() + 1) for column in points.T]
        artist = _show(ax, _binned(points, objective, box, _PIXELS), box, cmap, norm)
    _label(ax, artist if colorbar else None, shown, labels, source.measure_dim, hidden=False)
    if len(shown) == 1:
        ax.set_ylabel("objective")
    return ax


def _shown(archive: Archive, measures: Sequence[int] | None, free: list[int]) -> list[int]:
    chosen = free[:2] if measures is None else checks.instance("measures", measures, Sequence)
    shown = [checks.integer("measures", each, 0, archive.measure_dim - 1) for each in chosen]
    if not 1 <= len(set(shown)) == len(shown) <= 2:
        raise ValueError(f"measures must be one or two different ones, got {shown}")
    return shown


def _grid_image(archive: GridArchive, shown: list[int], cuts: dict[int, float]) -> Floats:
    index, objective = archive.data(["index", "objective"], "tuple")
    places, dims = archive.int_to_grid_index(index), archive.dims
    if cuts:
        point = archive.lower_bounds
        point[list(cuts)] = list(cuts.values())
        wanted = archive.int_to_grid_index(archive.index_of([point]))
        inside = (places == wanted)[:, list(cuts)].all(axis=1)
        places, objective = places[inside], objective[inside]
    sides = np.minimum(dims[shown], 2 * _PIXELS)
    pixels = [
        ((places[:, each] + 0.5) * (side / dims[each])).astype(np.intp)
        for each, side in zip(shown, sides, strict=True)
    ]
    return _best_of(pixels, objective, sides.tolist())


def _cvt_image(
    source: CellArchive, shown: list[int], cuts: dict[int, float], box: list[tuple[float, float]]
) -> Floats:
    index, objective, points = source.data(["index", "objective", "measures"], "tuple")
    if source.measure_dim > len(shown) + len(cuts):
        if cuts:
            raise ValueError("at= must give every hidden measure of a CVT archive, or none")
        return _binned(points[:, shown], objective, box, int(np.clip(np.sqrt(source.cells / 4), 8, _PIXELS)))
    centres = (np.arange(_PIXELS) + 0.5) / _PIXELS
    lattice = np.meshgrid(*(low + centres * (high - low) for low, high in box), indexing="ij")
    queries = np.empty((lattice[0].size, source.measure_dim))
    queries[:, list(cuts)] = list(cuts.values())
    queries[:, shown] = np.stack(lattice, axis=-1).reshape(len(queries), -1)
    by_cell = np.full(source.cells, np.nan)
    by_cell[index] = objective
    return by_cell[source.index_of(queries)].reshape(lattice[0].shape)


def _binned(points: Floats, objective: Floats, box: list[tuple[float, float]], side: int) -> Floats:
    shares = [(column - low) / (high - low) for column, (low, high) in zip(points.T, box, strict=True)]
    return _best_of(
        [(share * side).clip(0, side - 1).astype(np.intp) for share in shares], objective, [side] * len(box)
    )


def _best_of(pixels: list[Array], objective: Floats, sides: list[int]) -> Floats:
    image = np.full(sides, -np.inf)
    np.maximum.at(image.reshape(-1), np.ravel_multi_index(tuple(pixels), sides), objective)
    return np.where(np.isinf(image), np.nan, image)


def _show(
    ax: Axes, image: Floats, box: list[tuple[float, float]], cmap: str, norm: Normalize
) -> ColorizingArtist:
    if len(box) == 1:
        ax.set_yticks([])
    (left, right), (bottom, top) = [*box, (0, 1)][:2]
    rows = image.reshape(len(image), -1).T
    extent = left, right, bottom, top
    return ax.imshow(rows, cmap, norm, origin="lower", extent=extent, aspect="auto", interpolation="nearest")


def _label(
    ax: Axes,
    artist: ColorizingArtist | None,
    shown: list[int],
    labels: Sequence[str] | None,
    count: int,
    hidden: bool,
) -> None:
    if labels is not None and (isinstance(labels, str) or len(labels) != count):
        raise ValueError(f"labels must name all {count} measures, got {labels!r}")
    for axis, measure in zip((ax.xaxis, ax.yaxis), shown, strict=False):
        axis.set_label_text(f"measure {measure}" if labels is None else labels[measure])
    if artist is not None:
        ax.figure.colorbar(
            artist, ax=ax, label="best objective over the other measures" if hidden else "objective"
        )
