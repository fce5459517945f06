"""Maps from a problem's base features to measures."""

from typing import Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast._base.frozen import Frozen
from qdfast.storage import State, Stored

MapKind = Literal["nonlinear", "linear", "selection"]
"""The paper's forms."""
MapForm = Literal[MapKind, "residual"]

MAX_FEATURES = 1 << 16
_MAX_UNITS = 1024


class FeatureMap(Frozen, Stored):
    """Call it on base features of shape (n, features) to get measures in [0, 1].

    Args:
        form: "nonlinear" is a logistic network with one hidden layer, "linear" takes weighted means of
            the features, and "selection" picks one feature for each measure. "residual" is what `meta_evolve`
            refines a selection into: a weighted sum of the features and of some hidden units.
        genotype: The weights, row by row; in [-1, 1] if nonlinear, and in [0, 1] if linear or a selection.
            The default is the middle of that range. A residual map has a row for each hidden unit (the
            features, then a bias) and one for each measure (the features, the units, then a bias). It scales
            the features to [0, 1], and clips each unit and measure to that.
        ranges: A (low, high) pair for each base feature. Features are clipped to them.
        measure_dim: The number of measures.
        hidden: The hidden units of a nonlinear or residual map.
    """

    kind = "feature map"
    fixed = ("form", "ranges", "feature_dim", "measure_dim", "hidden")

    def __init__(
        self,
        form: MapForm,
        genotype: ArrayLike | None = None,
        *,
        ranges: ArrayLike,
        measure_dim: int = 4,
        hidden: int = 10,
    ) -> None:
        self.form = checks.choice("feature_map", form, get_args(MapForm))
        self.ranges = checks.intervals("ranges", ranges)
        self.ranges.flags.writeable = False
        self.feature_dim = checks.integer("the number of ranges", len(self.ranges), 1, MAX_FEATURES)
        self.measure_dim = checks.integer("measure_dim", measure_dim, 1, _MAX_UNITS)
        self.hidden = checks.integer("hidden", hidden, 1, _MAX_UNITS)
        if form == "nonlinear":
            self.gene_range, genes = (-1.0, 1.0), self.hidden * (self.feature_dim + self.measure_dim) + 2
        elif form == "residual":
            self.gene_range, inputs = (
                (-_core.MAX_RESIDUAL_WEIGHT, _core.MAX_RESIDUAL_WEIGHT),
                self.feature_dim + 1,
            )
            genes = self.hidden * inputs + self.measure_dim * (inputs + self.hidden)
        else:
            self.gene_range, genes = (0.0, 1.0), self.feature_dim * self.measure_dim
        given = np.full(genes, sum(self.gene_range) / 2) if genotype is None else genotype
        self._genotype = checks.finite("genotype", given, (genes,)).copy()
        self.core = _core.FeatureMap(form, self.feature_dim, self.hidden, self.measure_dim, self._genotype)

    def __call__(self, features: ArrayLike) -> Floats:
        """The measures of each row; NaN for a row that is not finite."""
        return self.core.measures(
            to_unit(checks.floats("features", features, (None, self.feature_dim)), self.ranges)
        )

    def __repr__(self) -> str:
        form = self.form if self.selected is None else f"selection of {list(self.selected)}"
        return f"<FeatureMap {form}, from {self.feature_dim} features to {self.measure_dim} measures>"

    @property
    def genotype(self) -> Floats:
        return self._genotype.copy()

    @property
    def selected(self) -> tuple[int, ...] | None:
        """The feature that each measure is, counted from 0. It is None unless the map is a selection."""
        if self.form != "selection":
            return None
        return tuple(self._genotype.reshape(self.measure_dim, -1).argmax(axis=1).tolist())

    def with_genotype(self, genotype: ArrayLike) -> Self:
        """A map of the same form and sizes, with other weights."""
        return self.from_state(self.get_state() | {"genotype": genotype})

    def get_state(self) -> State:
        sizes = {"measure_dim": self.measure_dim, "hidden": self.hidden}
        return {"form": self.form, "genotype": self._genotype, "ranges": self.ranges} | sizes

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(**state)


def to_unit(features: Floats, ranges: Floats) -> Floats:
    """Scale each range to [0, 1], as the core takes features."""
    unit = features - ranges[:, 0]
    unit /= ranges[:, 1] - ranges[:, 0]
    return unit
