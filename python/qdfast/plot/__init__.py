"""Pictures of archives and runs. Each function draws on `ax`, or on a new figure, and returns the axes."""

from qdfast.plot.archives import heatmap, scatter
from qdfast.plot.curves import compare, history
from qdfast.plot.fronts import fronts
from qdfast.plot.images import gallery

__all__ = ["compare", "fronts", "gallery", "heatmap", "history", "scatter"]
