"""The sizes of the grids that maps are built on."""

import math

_CELLS = 4096
"""Without given `dims`. It is a whole power for one to four measures."""
_FEWEST_CELLS = 256
"""A coarser grid than this says too little about the full one."""


def even_dims(measures: int) -> list[int]:
    return [round(_CELLS ** (1 / measures))] * measures


def coarser(dims: list[int], fineness: float) -> list[int]:
    """A grid of the same proportions, with about this share of the cells."""
    share = min(1.0, max(fineness, _FEWEST_CELLS / math.prod(dims)))
    return [max(1, round(side * share ** (1 / len(dims)))) for side in dims]
