"""Feature maps, the database and cover selection, written plainly."""

from collections import defaultdict

import numpy as np
from scipy.special import expit


def feature_map(form, genotype, features, measure_dim=4, hidden=10):
    count = features.shape[1]
    if form == "nonlinear":
        first, bias, second, last_bias = np.split(
            genotype, np.cumsum([hidden * count, 1, measure_dim * hidden])
        )
        units = expit(30 * (features @ first.reshape(hidden, count).T + bias) / (count + 1))
        return expit(30 * (units @ second.reshape(measure_dim, hidden).T + last_bias) / (hidden + 1))
    if form == "residual":
        first, second = np.split(genotype, [hidden * (count + 1)])
        ones = np.ones((len(features), 1))
        units = (np.hstack([features, ones]) @ first.reshape(hidden, -1).T).clip(0, 1)
        return (np.hstack([features, units, ones]) @ second.reshape(measure_dim, -1).T).clip(0, 1)
    matrix = genotype.reshape(measure_dim, count)
    if form == "selection":
        return features[:, matrix.argmax(axis=1)]
    return ((features @ (matrix / matrix.sum(axis=1, keepdims=True)).T - 0.2) / 0.6).clip(0, 1)


def database(objective, features, capacity, k):
    """The objectives that stay, for distinct solutions with distinct objectives."""
    bins = defaultdict(list)
    for score, row in zip(objective, features, strict=True):
        key = tuple(np.minimum(2, np.floor(3 * row)))
        bins[key] = sorted([*bins[key], score], reverse=True)[:k]
        while sum(map(len, bins.values())) > capacity:
            if k > 1:
                k -= 1
                bins.update({key: scores[:k] for key, scores in bins.items()})
            else:
                min(filter(None, bins.values())).clear()
    return sorted(score for scores in bins.values() for score in scores)


def cover(targets, bonus, size, decay):
    conditions = np.arange(targets.shape[1])
    worth = np.ones((len(conditions), targets.max(initial=0) + 2))
    worth[:, -1] = 0
    picked = []
    for _ in range(min(size, len(targets))):
        gains = bonus + worth[conditions, targets].sum(axis=1)
        gains[picked] = -np.inf
        picked.append(int(gains.argmax()))
        worth[conditions, targets[picked[-1]]] *= decay
    return picked
