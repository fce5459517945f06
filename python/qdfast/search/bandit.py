"""The bandit of Multi-Emitter MAP-Elites (Cully 2021), with the rule that pyribs gives it."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Array
from qdfast.archives import Archive
from qdfast.emitters import BuiltIn, Emitter, Results
from qdfast.search.scheduler import BuiltInScheduler


class BanditScheduler(BuiltInScheduler):
    """Runs a few emitters of a pool at a time: those whose solutions have been added most often.

    An emitter's score is that share, plus a bonus that shrinks the more it has been tried (UCB1). One that
    was never tried comes first. A search works with a copy of it, which is its `scheduler`.

    Args:
        num_active: How many emitters give each batch.
        zeta: The weight of the bonus.
        reselect: With "terminated", a CMA emitter keeps its place until it restarts. With "all", every place
            is given anew for each batch.
    """

    kind = "bandit"
    fixed = ("num_active", "zeta", "reselect")

    def __init__(
        self, *, num_active: int, zeta: float = 0.05, reselect: Literal["terminated", "all"] = "terminated"
    ) -> None:
        self.num_active = checks.integer("num_active", num_active)
        self.zeta = checks.number("zeta", zeta, 0)
        self.reselect = checks.choice("reselect", reselect, ("terminated", "all"))
        self._tally, self._rows = np.zeros((3, 0)), 0
        """For each emitter: its evaluations, the solutions that were added, and whether it has a place."""

    @property
    def rows(self) -> int:
        return self._rows

    @property
    def payoffs(self) -> dict[str, Array]:
        """For each emitter, its "evaluations" so far, and the solutions that were "added"."""
        return dict(zip(("evaluations", "added"), self._tally[:2].astype(int), strict=True))

    def join(self, emitters: Sequence[Emitter], archive: Archive) -> None:
        if self.num_active > len(emitters):
            raise ValueError(f"num_active is {self.num_active}, but there are only {len(emitters)} emitters")
        self._emitters = emitters
        total = sum(each.rows for each in emitters if isinstance(each, BuiltIn))
        self._rows = -(-total * self.num_active // len(emitters))
        if not self._tally.size:
            self._tally = np.zeros((3, len(emitters)))

    def choose(self, ready: list[int], rng: np.random.Generator) -> Sequence[int]:
        tried, added, has_place = self._tally[:, ready]
        counts = np.maximum(tried, 1)
        scores = added / counts + self.zeta * np.sqrt(np.log(max(self._tally[1].sum(), 1)) / counts)
        scores[tried == 0] = np.inf
        keeps = np.zeros(len(ready), bool)
        if self.reselect == "terminated":
            keeps[has_place > 0] = [
                self._emitters[ready[at]].is_under_way for at in np.flatnonzero(has_place)
            ]
        chosen = np.sort(np.array(ready)[np.lexsort((-scores, ~keeps))[: self.num_active]])
        self._tally[2, ready] = 0
        self._tally[2, chosen] = 1
        return list(chosen.tolist())

    def credit(self, emitter: int, results: Results) -> None:
        self._tally[0, emitter] += len(results)
        self._tally[1, emitter] += np.count_nonzero(results.status)

    def get_state(self) -> dict[str, Array]:
        return {"tally": self._tally}

    def set_state(self, state: dict[str, Array]) -> None:
        self._tally = checks.finite("tally", state["tally"], self._tally.shape).copy()
