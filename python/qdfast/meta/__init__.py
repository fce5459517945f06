"""QD meta-evolution (Bossens and Tarapore 2021), for any problem."""

from qdfast.meta.cover import select_cover
from qdfast.meta.database import Database
from qdfast.meta.feature_map import FeatureMap, MapKind
from qdfast.meta.system import MetaEvolution

__all__ = ["Database", "FeatureMap", "MapKind", "MetaEvolution", "select_cover"]
