"""Emitters: where new solutions come from."""

from qdfast.emitters.base import Emitter
from qdfast.emitters.built_in import BuiltIn
from qdfast.emitters.cma import CMAEmitter
from qdfast.emitters.gaussian_process import GaussianProcessEmitter
from qdfast.emitters.gradient import GradientEmitter
from qdfast.emitters.gradient_cma import GradientCMAEmitter
from qdfast.emitters.neighbours import NeighbourEmitter
from qdfast.emitters.network import NetworkEmitter
from qdfast.emitters.objects import ObjectEmitter
from qdfast.emitters.rankers import DensityRanker, DiscountRanker, Ranker
from qdfast.emitters.results import Results
from qdfast.emitters.strategies import Strategy
from qdfast.emitters.variation import GaussianEmitter, IsoLineEmitter, LatticeEmitter, VariationEmitter
from qdfast.storage import State

_BUILT_IN = {
    cls.kind: cls
    for cls in (
        GaussianEmitter,
        IsoLineEmitter,
        LatticeEmitter,
        CMAEmitter,
        GradientEmitter,
        GradientCMAEmitter,
        GaussianProcessEmitter,
        NeighbourEmitter,
        NetworkEmitter,
        ObjectEmitter,
    )
}


def from_settings(settings: State) -> BuiltIn:
    """The inverse of `BuiltIn.settings`."""
    return _BUILT_IN[settings["kind"]](**{name: value for name, value in settings.items() if name != "kind"})


__all__ = [
    "BuiltIn",
    "CMAEmitter",
    "DensityRanker",
    "DiscountRanker",
    "Emitter",
    "GaussianEmitter",
    "GaussianProcessEmitter",
    "GradientCMAEmitter",
    "GradientEmitter",
    "IsoLineEmitter",
    "LatticeEmitter",
    "NeighbourEmitter",
    "NetworkEmitter",
    "ObjectEmitter",
    "Ranker",
    "Results",
    "Strategy",
    "VariationEmitter",
    "from_settings",
]
