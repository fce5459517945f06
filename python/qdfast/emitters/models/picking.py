"""Picks a batch from candidates whose gains overlap."""

import heapq
from typing import NamedTuple

import numpy as np

from qdfast._base.checks import Array, Floats


class Prospects(NamedTuple):
    """For each candidate, some equally likely cells, and the part of its expected gain that each brings."""

    cells: Array
    gains: Floats
    chance: Floats
    """That it is feasible and does not fail."""

    def joined(self, others: Prospects) -> Prospects:
        return Prospects(*map(np.concatenate, zip(self, others, strict=True)))


def pick(prospects: Prospects, count: int, *, taken: int = 0) -> Array:
    """The best candidates. Each lowers the worth of the cells that it may land in, by its chance of that.

    The first few are `taken` already. A candidate with a negative gain is picked only if no other is left.
    """
    _, cells = np.unique(prospects.cells, return_inverse=True)
    worth, picked = np.ones(cells.size), list[int]()
    # Never quite all, so that the best still come first once every cell has had a pick.
    shares = prospects.chance * 0.999 / cells.shape[1]

    def take(row: int) -> None:
        np.subtract.at(worth, cells[row], worth[cells[row]] * shares[row])

    for row in range(taken):
        take(row)
    queue = [(-value, row) for row, value in enumerate(prospects.gains[taken:].sum(axis=1).tolist(), taken)]
    heapq.heapify(queue)
    while len(picked) < count:
        # Values only fall, so one that is the highest and up to date is the best of all.
        negated, row = heapq.heappop(queue)
        value = float(prospects.gains[row] @ worth[cells[row]])
        if negated < 0 and value < -0.999 * negated:
            heapq.heappush(queue, (-value, row))
        else:
            take(row)
            picked.append(row)
    return np.array(picked, int)
