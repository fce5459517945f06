"""The names and the colours in a picture of an archive."""

from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.colorizer import ColorizingArtist
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator

from qdfast._base.checks import Floats
from qdfast.archives import Archive, CellArchive
from qdfast.space import Choice, Integer


class Colours:
    """Each elite has a merit, of which more is better. The colour bar shows it with the user's own sign."""

    def __init__(self, archive: Archive, cmap: str, vmin: float | None, vmax: float | None) -> None:
        stored, form = archive.store.fields(["objective", "index"], None), archive.objective_form
        self.merits, self.name, self._sign = stored["objective"], form.labels[0], form.signs[0]
        if form.count > 1 and isinstance(archive, CellArchive):
            volumes = archive.hypervolumes()
            self.merits = np.array([volumes[cell] for cell in stored["index"].tolist()], float)
            self.name, self._sign = "hypervolume", 1.0
        if archive.is_predicted:
            self.name = f"predicted {self.name}"
        colours = matplotlib.colormaps.get_cmap(cmap)
        self.style: dict[str, Any] = {
            "cmap": colours if self._sign > 0 else colours.reversed(),
            "norm": Normalize(vmin, vmax),
        }

    def values(self, merits: Floats) -> Floats:
        return np.asarray(self._sign * merits)

    def label(self, *, over_others: bool = False) -> str:
        label = f"best {self.name} over the other measures" if over_others else self.name
        return label if self._sign > 0 else f"{label} (lower is better)"

    def add_bar(self, ax: Axes, artist: ColorizingArtist, *, over_others: bool) -> None:
        write_plainly(ax.figure.colorbar(artist, ax=ax).ax.yaxis, self.label(over_others=over_others))


def write_plainly(axis: Axis, label: str) -> None:
    """Dollar signs in a user's name are no formula."""
    axis.set_label_text(label, parse_math=False)


def label_measures(ax: Axes, archive: Archive, shown: list[int], labels: Sequence[str] | None) -> None:
    form = archive.measure_form
    if labels is not None and (isinstance(labels, str) or len(labels) != form.dim):
        raise ValueError(f"labels must name all {form.dim} measures, got {labels!r}")
    for axis, measure in zip((ax.xaxis, ax.yaxis), shown, strict=False):
        if labels is None:
            write_plainly(axis, form.label(measure))
        else:
            axis.set_label_text(labels[measure])
        mark_values(axis, form.variable(measure))


def mark_values(axis: Axis, variable: object) -> None:
    """Ticks at the options of a choice, or at whole numbers."""
    if isinstance(variable, Choice):
        axis.set_ticks(
            range(len(variable.options)), [str(each) for each in variable.options], parse_math=False
        )
        if sum(len(str(each)) + 2 for each in variable.options) > 60:  # or they would run into each other
            axis.set_tick_params(labelsize="x-small", labelrotation=90 * isinstance(axis, XAxis))
    elif isinstance(variable, Integer) and not variable.log:
        axis.set_major_locator(MaxNLocator(integer=True))
