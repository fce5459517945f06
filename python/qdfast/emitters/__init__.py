"""Emitters: where new solutions come from."""

from qdfast.emitters.base import Emitter
from qdfast.emitters.built_in import BuiltIn
from qdfast.emitters.cma import CMAEmitter
from qdfast.emitters.gaussian_process import GaussianProcessEmitter
from qdfast.emitters.neighbours import NeighbourEmitter
from qdfast.emitters.network import NetworkEmitter
from qdfast.emitters.objects import ObjectEmitter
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
    "Emitter",
    "GaussianEmitter",
    "GaussianProcessEmitter",
    "IsoLineEmitter",
    "LatticeEmitter",
    "NeighbourEmitter",
    "NetworkEmitter",
    "ObjectEmitter",
    "Results",
    "Strategy",
    "VariationEmitter",
    "from_settings",
]
