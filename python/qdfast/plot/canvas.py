"""What the plots share."""

from typing import Any

from matplotlib.axes import Axes

from qdfast._base import checks
from qdfast.archives import Archive


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (6.4, 4.8)) -> Axes:
    if ax is not None:
        return checks.instance("ax", ax, Axes)
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained").add_subplot()


def archive_of(source: Any) -> Archive:
    """An archive, or that of a search or a system."""
    archive: Archive = checks.instance("archive", getattr(source, "archive", source), Archive)
    return archive
