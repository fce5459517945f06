"""What makes a phenotype a new member of the examples' family. Every limit is taken from the examples."""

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
_UNLIKE_SHARES = (0.5, 0.1, 0.02)
"""Of the starting candidates, that count as too unlike the family, at a novelty of 0, 0.5 and 1."""
_FEWEST_DIFFERENT = 16
_LONE_EXAMPLES_OVERLAPS = (0.7, 0.95)
"""They stand in for the examples' overlaps with each other, if there is only one."""

Redraw = Callable[[Array], Array]
"""Encodes phenotypes and decodes them again."""


@dataclass(frozen=True)
class Limits:
    most_overlap: float
    """With the nearest example. More would be a copy."""
    least_overlap: float
    usual_counts: list[list[int]] | None = None
    """The allowed numbers of [parts, holes]."""
    least_area: float = 0
    """Of a part or a hole, so that no speck passes for one."""
    least_likeness: float = 0
    shortcoming: str | None = None
    """What the VAE cannot do, as the rest of a sentence about it. Then the elites may repeat."""

    @classmethod
    def of(cls, examples: Array, form: Form, overlap: Overlap, novelty: float) -> Self:
        overlaps = among if len(among := overlap.among_examples()) else np.array(_LONE_EXAMPLES_OVERLAPS)
        most, low = np.quantile(overlaps, [1 - novelty, 0.1]).tolist()
        least = min(low, most) - 0.05 - 0.2 * novelty
        if not form.is_bitmap:
            return cls(most, least)
        return cls(
            most, least, usual_counts(examples), float(np.quantile(topology(examples).smallest, 0.1)) / 2
        )


class Family:
    def __init__(self, overlap: Overlap, limits: Limits) -> None:
        self.overlap, self.limits = overlap, limits

    def likeness(self, phenotypes: Array, redraw: Redraw) -> Floats:
        """How like its own reconstruction each phenotype is, or NaN if it is no new member of the family.

        A VAE reconstructs well only what is like the examples that it was trained on.
        """
        passed = self._has_usual_parts(phenotypes) & self._is_in_band(self.overlap.nearest(phenotypes)[1])
        compare = _agreement_of_outlines if phenotypes.dtype.kind == "b" else self.overlap.paired
        likeness = np.full(len(phenotypes), np.nan)
        likeness[passed] = compare(phenotypes[passed], redraw(phenotypes[passed]))
        return np.where(likeness >= self.limits.least_likeness, likeness, np.nan)

    def choose_start(self, candidates: Array, redraw: Redraw, novelty: float) -> NDArray[np.intp]:
        """The rows that are members. They set the least likeness, and limits that none meets are eased."""
        if not self._has_usual_parts(candidates).any():
            cause = "draws nothing with the examples' usual parts and holes, so these are not required"
            self.limits = replace(self.limits, usual_counts=None, shortcoming=cause)
        _, overlaps = self.overlap.nearest(candidates[self._has_usual_parts(candidates)])
        if not self._is_in_band(overlaps).any():
            self._ease_band(overlaps)
        likeness = self.likeness(candidates, redraw)
        least = float(np.nanquantile(likeness, np.interp(novelty, [0, 0.5, 1], _UNLIKE_SHARES)))
        members, shortcoming = np.flatnonzero(likeness >= least), self.limits.shortcoming
        if len({each.tobytes() for each in candidates[members]}) < _FEWEST_DIFFERENT:
            shortcoming = shortcoming or "draws few different members of the family, so results may repeat"
        self.limits = replace(self.limits, least_likeness=least, shortcoming=shortcoming)
        return members

    def _ease_band(self, overlaps: Floats) -> None:
        """Widens it to take in the middle of the candidates."""
        limits, (low, high) = self.limits, np.quantile(overlaps, [0.45, 0.55], method="nearest").tolist()
        lacking = "as new as this novelty asks" if low > limits.most_overlap else "close to the examples"
        self.limits = replace(
            limits,
            most_overlap=max(limits.most_overlap, high),
            least_overlap=min(limits.least_overlap, low),
            shortcoming=limits.shortcoming or f"draws nothing {lacking}, so that limit was eased",
        )

    def _is_in_band(self, overlaps: Floats) -> NDArray[np.bool_]:
        return (overlaps >= self.limits.least_overlap) & (overlaps <= self.limits.most_overlap)

    def _has_usual_parts(self, phenotypes: Array) -> NDArray[np.bool_]:
        if self.limits.usual_counts is None:
            return np.ones(len(phenotypes), bool)
        parts, holes, smallest = topology(phenotypes)
        is_usual = (
            (np.column_stack([parts, holes])[:, None] == self.limits.usual_counts).all(axis=2).any(axis=1)
        )
        return np.asarray(is_usual & (smallest >= self.limits.least_area))


def _agreement_of_outlines(shapes: Array, redrawn: Array) -> Floats:
    """1 / (1 + the mean distance between the outlines, in pixels). Overlap would favour fat blobs."""
    axes = tuple(range(1, shapes.ndim))
    outline = sum(np.diff(shapes, axis=axis).sum(axis=axes) for axis in axes)
    return np.asarray(outline / np.maximum(outline + (shapes != redrawn).sum(axis=axes), 1))


def usual_counts(bitmaps: Array) -> list[list[int]]:
    """The [parts, holes] that four fifths of them share, or else the commonest that cover nine tenths."""
    parts, holes, _ = topology(bitmaps)
    ranked = Counter(zip(parts.tolist(), holes.tolist(), strict=True)).most_common()
    covered = np.cumsum([count for _, count in ranked]) / len(bitmaps)
    _, fewest = ranked[0 if covered[0] >= 0.8 else covered.searchsorted(0.9)]
    return [list(pair) for pair, count in ranked if count >= fewest]
