"""Pictures of archives and runs. Each function draws on `ax`, or on a new figure, and returns the axes."""

from qdfast.plot.archives import heatmap, scatter
from qdfast.plot.curves import history
from qdfast.plot.images import gallery

__all__ = ["gallery", "heatmap", "history", "scatter"]
