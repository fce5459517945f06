"""Where the elites lie in measure space."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colorizer import ColorizingArtist

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive, CellArchive, GridArchive, SlidingBoundariesArchive
from qdfast.plot.canvas import archive_of, axes_or_new
from qdfast.plot.labels import Colours, label_measures, write_plainly
from qdfast.plot.open_ends import mark_open_ends

_PIXELS = 512
_MOST_MARKERS, _MOST_EDGES = 20_000, 201

Box = list[tuple[float, float]]


def heatmap(
    archive: Any,
    *,
    ax: Axes | None = None,
    measures: Sequence[int | str] | None = None,
    at: Mapping[Any, Any] | None = None,
    labels: Sequence[str] | None = None,
    cmap: str = "viridis",
    vmin: float | None = None,
    vmax: float | None = None,
    colorbar: bool = True,
) -> Axes:
    """Colour the cells of a grid or CVT archive by objective, or with several objectives by hypervolume.

    Any other archive gets a `scatter`. Where a measure has left its range, that edge is drawn as open-ended,
    and the label tells its span.

    Args:
        archive: An archive, or a search that has one.
        measures: The two to show, across and up, by number or by name. The default is the first two that `at`
            leaves.
        at: Slice other measures at these values, as {measure: value}. Along the remaining ones, each
            place shows its best elite.
        labels: A label for each of the archive's measures. The default is their names.
        cmap: A matplotlib colour map. `vmin` and `vmax` are the values at its ends. The best colour is
            the same whether the search maximises or minimises.
    """
    source = archive_of(archive)
    style: dict[str, Any] = {"labels": labels, "cmap": cmap, "vmin": vmin, "vmax": vmax, "colorbar": colorbar}
    form = source.measure_form
    if not isinstance(source, CellArchive) or form.is_cosine:
        if at:
            raise ValueError("at= needs cells with ranges to slice, and this archive has none")
        return scatter(source, ax=ax, measures=measures, **style)
    cuts = {}
    for measure, value in checks.instance("at", {} if at is None else at, dict).items():
        axis = form.axis("a measure in at", measure)
        cuts[axis] = checks.number("at", form.column(axis, [value], 1)[0] if form.names else value)
    shown = _shown(source, measures, [each for each in range(source.measure_dim) if each not in cuts])
    if cuts.keys() & set(shown):
        raise ValueError(f"measures {shown} are shown, so at= cannot slice them")
    box, logs = (
        [(low, high) for low, high in source.present_ranges[shown].tolist()],
        [form.logs[each] for each in shown],
    )
    colours = Colours(source, cmap, vmin, vmax)
    image = (
        _grid_image(source, colours.merits, shown, cuts)
        if isinstance(source, GridArchive)
        else _cvt_image(source, colours.merits, shown, cuts, box)
    )
    ax = axes_or_new(ax, (6.4, 4.8 if len(shown) == 2 else 1.8))
    artist = _show(ax, image, box, logs, colours)
    label_measures(ax, source, shown, labels)
    if colorbar:
        colours.add_bar(ax, artist, over_others=source.measure_dim > len(shown) + len(cuts))
    mark_open_ends(ax, source.extents, shown, box)
    return ax


def scatter(
    archive: Any,
    *,
    ax: Axes | None = None,
    measures: Sequence[int | str] | None = None,
    labels: Sequence[str] | None = None,
    cmap: str = "viridis",
    vmin: float | None = None,
    vmax: float | None = None,
    colorbar: bool = True,
) -> Axes:
    """One dot for each elite of any archive, the better on top. The arguments are `heatmap`'s.

    Past 20,000 elites the dots merge into pixels. Sliding boundaries are drawn behind them.
    """
    source = archive_of(archive)
    shown = _shown(source, measures, list(range(source.measure_dim)))
    colours, points = Colours(source, cmap, vmin, vmax), source.data("measures")[:, shown]
    logs = [source.measure_form.logs[each] for each in shown]
    if len(shown) == 1:
        points, logs = np.column_stack([points, colours.values(colours.merits)]), [*logs, False]
    ax = axes_or_new(ax)
    artist: ColorizingArtist
    if len(points) <= _MOST_MARKERS:
        order, size = np.argsort(colours.merits), float(np.clip(12_000 / max(len(points), 1), 2, 30))
        artist = ax.scatter(
            points[order, 0],
            points[order, 1],
            c=colours.values(colours.merits[order]),
            s=size,
            linewidths=0,
            **colours.style,
        )
        _set_scales(ax, logs)
    else:
        columns = (
            column[column > 0] if is_log else column for column, is_log in zip(points.T, logs, strict=True)
        )
        box = [(column.min(), column.max() if np.ptp(column) else column.min() + 1) for column in columns]
        artist = _show(ax, _binned(points, colours.merits, box, logs, _PIXELS), box, logs, colours)
    if isinstance(source, SlidingBoundariesArchive):
        for draw, measure in zip((ax.axvline, ax.axhline), shown, strict=False):
            edges = source.boundaries[measure]
            for edge in edges if len(edges) <= _MOST_EDGES else ():
                draw(edge, color="0.8", linewidth=0.5, zorder=0)
    label_measures(ax, source, shown, labels)
    if colorbar:
        colours.add_bar(ax, artist, over_others=False)
    if len(shown) == 1:
        write_plainly(ax.yaxis, colours.name)
    return ax


def _shown(archive: Archive, measures: Sequence[int | str] | None, free: list[int]) -> list[int]:
    chosen = free[:2] if measures is None else checks.instance("measures", measures, Sequence)
    shown = [archive.measure_form.axis("measures", each) for each in chosen]
    if not 1 <= len(set(shown)) == len(shown) <= 2:
        raise ValueError(f"measures must be one or two different ones, got {shown}")
    return shown


def _grid_image(archive: GridArchive, merits: Floats, shown: list[int], cuts: dict[int, float]) -> Floats:
    places, dims = archive.int_to_grid_index(archive.store.fields(["index"], None)["index"]), archive.dims
    if cuts:
        point = archive.lower_bounds
        point[list(cuts)] = list(cuts.values())
        wanted = archive.int_to_grid_index(archive.index_of([point]))
        inside = (places == wanted)[:, list(cuts)].all(axis=1)
        places, merits = places[inside], merits[inside]
    sides = np.minimum(dims[shown], 2 * _PIXELS)
    pixels = [
        ((places[:, each] + 0.5) * (side / dims[each])).astype(np.intp)
        for each, side in zip(shown, sides, strict=True)
    ]
    return _best_of(pixels, merits, sides.tolist())


def _cvt_image(
    source: CellArchive, merits: Floats, shown: list[int], cuts: dict[int, float], box: Box
) -> Floats:
    stored, logs = (
        source.store.fields(["index", "measures"], None),
        [source.measure_form.logs[each] for each in shown],
    )
    if source.measure_dim > len(shown) + len(cuts):
        if cuts:
            raise ValueError("at= must give every hidden measure of a CVT archive, or none")
        side = int(np.clip(np.sqrt(source.cells / 4), 8, _PIXELS))
        return _binned(stored["measures"][:, shown], merits, box, logs, side)
    centres = (_edges(ends, is_log, 2 * _PIXELS)[1::2] for ends, is_log in zip(box, logs, strict=True))
    lattice = np.meshgrid(*centres, indexing="ij")
    queries = np.empty((lattice[0].size, source.measure_dim))
    queries[:, list(cuts)] = list(cuts.values())
    queries[:, shown] = np.stack(lattice, axis=-1).reshape(len(queries), -1)
    by_cell = np.full(source.cells, np.nan)
    by_cell[stored["index"]] = merits
    return by_cell[source.index_of(queries)].reshape(lattice[0].shape)


def _edges(ends: tuple[float, float], is_log: bool, cells: int) -> Floats:
    return np.geomspace(*ends, cells + 1) if is_log else np.linspace(*ends, cells + 1)


def _binned(points: Floats, merits: Floats, box: Box, logs: list[bool], side: int) -> Floats:
    axes = zip(points.T, box, logs, strict=True)
    pixels = [np.digitize(column, _edges(ends, is_log, side)[1:-1]) for column, ends, is_log in axes]
    return _best_of(pixels, merits, [side] * len(box))


def _best_of(pixels: list[Array], merits: Floats, sides: list[int]) -> Floats:
    image = np.full(sides, -np.inf)
    np.maximum.at(image.reshape(-1), np.ravel_multi_index(tuple(pixels), sides), merits)
    return np.where(np.isinf(image), np.nan, image)


def _show(ax: Axes, image: Floats, box: Box, logs: list[bool], colours: Colours) -> ColorizingArtist:
    if len(box) == 1:
        ax.set_yticks([])
    across, up = [*box, (0, 1)][:2]
    rows = colours.values(image.reshape(len(image), -1).T)
    if not any(logs):
        layout: dict[str, Any] = {"origin": "lower", "aspect": "auto", "interpolation": "nearest"}
        return ax.imshow(rows, extent=(*across, *up), **layout, **colours.style)
    _set_scales(ax, logs)
    edges = _edges(across, logs[0], rows.shape[1]), _edges(up, logs[1:] == [True], len(rows))
    return ax.pcolormesh(*edges, rows, rasterized=True, **colours.style)


def _set_scales(ax: Axes, logs: list[bool]) -> None:
    for set_scale, is_log in zip((ax.set_xscale, ax.set_yscale), logs, strict=False):
        if is_log:
            set_scale("log")
