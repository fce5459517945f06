"""What makes a phenotype a new member of the examples' family. Every limit is taken from the examples."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from qdfast._base.checks import Array, Floats
from qdfast.autove.form import Form
from qdfast.autove.overlap import Overlap
from qdfast.images.parts import topology

DEFAULT_NOVELTY = 0.5
_USUAL_SHARE = 0.8
_UNLIKE_SHARES = (0.5, 0.1, 0.02)
"""Of the starting candidates, that count as too unlike the family, at a novelty of 0, 0.5 and 1."""
_LONE_EXAMPLES_OVERLAPS = (0.7, 0.95)
"""They stand in for the examples' overlaps with each other, if there is only one."""

Redraw = Callable[[Array], Array]
"""Encodes phenotypes and decodes them again."""


@dataclass(frozen=True)
class Limits:
    """The defaults let everything pass."""

    most_overlap: float = 1
    """With the nearest example. More would be a copy."""
    least_overlap: float = -1
    least_likeness: float = -1
    usual_counts: list[list[int]] | None = None
    """The allowed numbers of [parts, holes]."""
    least_area: float = 0
    """Of a part or a hole, so that no speck passes for one."""

    @classmethod
    def of(cls, examples: Array, form: Form, overlap: Overlap, novelty: float) -> Self:
        overlaps = among if len(among := overlap.among_examples()) else np.array(_LONE_EXAMPLES_OVERLAPS)
        most, low = np.quantile(overlaps, [1 - novelty, 0.1]).tolist()
        limits = cls(most, min(low, most) - 0.05 - 0.2 * novelty)
        if not form.is_bitmap:
            return limits
        least_area = float(np.quantile(topology(examples).smallest, 0.1)) / 2
        return replace(limits, usual_counts=usual_counts(examples), least_area=least_area)


class Family:
    def __init__(self, overlap: Overlap, limits: Limits) -> None:
        self.overlap, self.limits = overlap, limits

    def likeness(self, phenotypes: Array, redraw: Redraw) -> Floats:
        """How like its own reconstruction each phenotype is, or NaN if it is no new member of the family.

        A VAE reconstructs well only what is like the examples that it was trained on.
        """
        likeness, passed = np.full(len(phenotypes), np.nan), self._keeps_limits(phenotypes)
        compare = _agreement_of_outlines if phenotypes.dtype.kind == "b" else self.overlap.paired
        likeness[passed] = compare(phenotypes[passed], redraw(phenotypes[passed]))
        return np.where(likeness >= self.limits.least_likeness, likeness, np.nan)

    def choose_start(self, candidates: Array, redraw: Redraw, novelty: float) -> NDArray[np.intp]:
        """The rows that belong to the family, which set the least likeness of all later members."""
        likeness = self.likeness(candidates, redraw)
        if np.isfinite(likeness).any():
            least = float(np.nanquantile(likeness, np.interp(novelty, [0, 0.5, 1], _UNLIKE_SHARES)))
            self.limits = replace(self.limits, least_likeness=least)
        return np.flatnonzero(likeness >= self.limits.least_likeness)

    def _keeps_limits(self, phenotypes: Array) -> NDArray[np.bool_]:
        limits, (_, overlaps) = self.limits, self.overlap.nearest(phenotypes)
        passed = (overlaps >= limits.least_overlap) & (overlaps <= limits.most_overlap)
        if limits.usual_counts is not None:
            parts, holes, smallest = topology(phenotypes)
            counts = np.column_stack([parts, holes])
            passed &= (counts[:, None] == limits.usual_counts).all(axis=2).any(axis=1)
            passed &= smallest >= limits.least_area
        return passed


def _agreement_of_outlines(shapes: Array, redrawn: Array) -> Floats:
    """1 / (1 + the mean distance between the outlines, in pixels). Overlap would favour fat blobs."""
    axes = tuple(range(1, shapes.ndim))
    outline = sum(np.diff(shapes, axis=axis).sum(axis=axes) for axis in axes)
    return np.asarray(outline / np.maximum(outline + (shapes != redrawn).sum(axis=axes), 1))


def usual_counts(bitmaps: Array) -> list[list[int]]:
    """The commonest numbers of [parts, holes], which together cover four fifths of the bitmaps."""
    parts, holes, _ = topology(bitmaps)
    ranked = Counter(zip(parts.tolist(), holes.tolist(), strict=True)).most_common()
    covered = np.cumsum([count for _, count in ranked])
    _, fewest = ranked[covered.searchsorted(math.ceil(_USUAL_SHARE * len(bitmaps)))]
    return [list(pair) for pair, count in ranked if count >= fewest]
