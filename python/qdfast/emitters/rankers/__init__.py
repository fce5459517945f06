"""Rankers, which put an evolution strategy's samples in order."""

from typing import Literal

from qdfast._base import checks
from qdfast.emitters.rankers.base import BuiltInRanker, LearningRanker, Ranker
from qdfast.emitters.rankers.density import DensityRanker
from qdfast.emitters.rankers.discount import DiscountRanker
from qdfast.emitters.rankers.simple import (
    CompetitionRanker,
    DirectionRanker,
    NoveltyRanker,
    ObjectiveRanker,
    StatusRanker,
    ValueRanker,
)
from qdfast.storage import State

RANKERS: dict[str, type[BuiltInRanker]] = {
    cls.kind: cls
    for cls in (
        StatusRanker,
        ValueRanker,
        ObjectiveRanker,
        DirectionRanker,
        NoveltyRanker,
        CompetitionRanker,
        DensityRanker,
        DiscountRanker,
    )
}

Ranking = (
    Literal["status", "value", "objective", "direction", "novelty", "competition", "density", "discount"]
    | Ranker
    | None
)


def checked_ranking(ranking: Ranking | State) -> Ranking:
    """A dict is what a file has kept of a built-in ranker."""
    if isinstance(ranking, type):
        raise TypeError(f"ranking must be a name or a ranker, and not a class: give {ranking.__name__}()")
    if isinstance(ranking, dict):
        settings = dict(ranking)
        return RANKERS[checks.choice("ranking", settings.pop("kind", None), RANKERS)](**settings)
    return ranking if isinstance(ranking, Ranker) else checks.choice("ranking", ranking, (None, *RANKERS))


def is_users_own(ranking: Ranking) -> bool:
    return isinstance(ranking, Ranker) and type(ranking) not in RANKERS.values()


def ranking_settings(ranking: Ranking) -> State | str | None:
    if is_users_own(ranking):
        return type(ranking).__name__
    return ranking.settings if isinstance(ranking, BuiltInRanker) else ranking  # type: ignore[return-value]


__all__ = [
    "RANKERS",
    "DensityRanker",
    "DiscountRanker",
    "LearningRanker",
    "Ranker",
    "Ranking",
    "checked_ranking",
    "is_users_own",
    "ranking_settings",
]
