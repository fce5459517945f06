"""The archive of novelty search (Lehman and Stanley 2011)."""

from typing import Literal

from qdfast import _core
from qdfast._base import checks
from qdfast.archives.base import Archive, Offset
from qdfast.archives.distances import DistanceArchive, Weights
from qdfast.archives.extras import FieldSpecs
from qdfast.storage import State


class ProximityArchive(DistanceArchive):
    """Keeps every solution that is novel enough, and grows without limit.

    Novelty is the mean distance to the nearest elites from before the batch. An empty archive takes all.
    `add` also returns each row's "novelty", which without local competition is its value too.

    Args:
        novelty_threshold: The least novelty that is enough. With `ranges`, it is in shares of them.
        novel_share: In place of a threshold, take this share of each batch: the most novel, and no two with
            equal measures. It needs no units, and sets the pace at which the archive grows.
        k_neighbors: How many elites the mean is over.
        local_competition: Whether a solution that is not novel replaces the nearest elite, if it is better.
            Its value is then its lead over that elite, and a novel one's is its objective. `add` also returns
            each row's "local_competition": how many of its neighbours are worse.
        threshold_decay_rate: Multiplies the threshold after `threshold_decay_itrs` batches in a row with
            nothing novel, down to `threshold_decay_min`.
    """

    kind = "proximity archive"
    fixed = (*Archive.fixed, "k_neighbors", "novel_share", "local_competition")

    def __init__(
        self,
        *,
        solution_dim: int,
        measure_dim: int,
        novelty_threshold: float | None = None,
        novel_share: float | None = None,
        k_neighbors: int = 15,
        local_competition: bool = False,
        threshold_decay_rate: float | None = None,
        threshold_decay_itrs: int = 1,
        threshold_decay_min: float = 0.0,
        metric: Literal["euclidean", "cosine"] = "euclidean",
        ranges: Weights = None,
        qd_score_offset: Offset = None,
        minimize: bool = False,
        extra_fields: FieldSpecs | None = None,
        seed: int | None = 0,
    ) -> None:
        checks.choice("metric", metric, ("euclidean", "cosine"))
        super().__init__(
            solution_dim, (measure_dim, metric, ranges), qd_score_offset, minimize, extra_fields, seed
        )
        self.k_neighbors = checks.integer("k_neighbors", k_neighbors, 1, _core.MAX_NEIGHBOURS)
        self.local_competition = checks.instance("local_competition", local_competition, bool)
        if (novelty_threshold is None) == (novel_share is None):
            raise TypeError("a proximity archive needs either novelty_threshold= or novel_share=")
        rate = (
            None
            if threshold_decay_rate is None
            else checks.positive("threshold_decay_rate", threshold_decay_rate, 1)
        )
        batches = checks.integer("threshold_decay_itrs", threshold_decay_itrs)
        self.novel_share = None if novel_share is None else checks.positive("novel_share", novel_share, 1)
        if self.novel_share and rate:
            raise TypeError("with novel_share= there is no threshold, so give no threshold_decay_rate=")
        threshold = 0 if self.novel_share else checks.number("novelty_threshold", novelty_threshold, 0)
        floor = checks.number("threshold_decay_min", threshold_decay_min, 0, threshold)
        self._thresholds = {
            "novelty_threshold": None if self.novel_share else threshold,
            "threshold_decay_rate": rate,
            "threshold_decay_itrs": batches,
            "threshold_decay_min": floor,
        }
        decay = None if rate is None else (rate, batches, floor)
        rule = (
            (local_competition, self.novel_share)
            if self.novel_share
            else (local_competition, threshold, decay)
        )
        self.store = _core.Archive.neighbours(
            self.sizes, self.measure_dim, rule, self.k_neighbors, self.core_scale
        )

    @property
    def cells(self) -> int:
        return max(1, len(self))

    @property
    def novelty_threshold(self) -> float | None:
        """As it has decayed so far."""
        return None if self.novel_share else float(self.store.past()["summary"][0])

    @property
    def settings(self) -> State:
        own = {name: getattr(self, name) for name in ("k_neighbors", "novel_share", "local_competition")}
        return super().settings | own | self._thresholds
