"""QD meta-evolution (Bossens and Tarapore 2021), for any problem."""

from qdfast.meta.cover import select_cover
from qdfast.meta.database import Database
from qdfast.meta.evolution import MetaEvolution
from qdfast.meta.feature_map import FeatureMap, MapKind

__all__ = ["Database", "FeatureMap", "MapKind", "MetaEvolution", "select_cover"]
