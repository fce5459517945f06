"""Pictures of archives and runs. Each but `pairs` draws on `ax`, or on a new figure, and returns the axes."""

from qdfast.plot.archives import heatmap, scatter
from qdfast.plot.curves import compare, ecdf, history
from qdfast.plot.fronts import fronts
from qdfast.plot.images import gallery
from qdfast.plot.many_measures import pairs, parallel_axes

__all__ = ["compare", "ecdf", "fronts", "gallery", "heatmap", "history", "pairs", "parallel_axes", "scatter"]
