"""Pure diversity from a matrix of distances."""

from functools import cache

import numpy as np


def linked(distances):
    """The published procedure, step by step."""
    count = len(distances)
    available = distances + np.diag(np.full(count, np.inf))
    active, group, score = np.ones(count, bool), np.arange(count), 0.0
    while active.sum() > 1:
        item = np.where(active, available.min(axis=1), -1).argmax()
        partner = available[item].argmin()
        available[item, partner] = available[partner, item] = np.inf
        if group[item] != group[partner]:
            group[group == group[item]] = group[partner]
            score += distances[item, partner]
            active[item] = False
    return score


def exact(distances):
    @cache
    def best(items):
        rests = ((item, items - {item}) for item in items)
        return max((best(rest) + min(distances[item, list(rest)]) for item, rest in rests if rest), default=0)

    return best(frozenset(range(len(distances))))
