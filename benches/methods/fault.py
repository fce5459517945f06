"""Our CMA-ES with its rank-one update switched off, as it all but was in pyribs before 0.13.

There that term was multiplied by its small rate twice, and the path was not divided by sigma.
"""

import qdfast as qd
from qdfast.emitters.strategies import CMA


class WithoutRankOne(CMA):
    def _learn(self, kept, rows):
        super()._learn(kept, rows[:, :-1])


class FaultyEmitter(qd.CMAEmitter):
    def make_strategy(self, dim):
        return WithoutRankOne(self.instances, dim, self.batch_size)
