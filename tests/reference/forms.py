"""Plain forms of the rules for variables, fronts, constraints, learned ranges and noise."""

import math

import numpy as np
from scipy.stats import norm


def value_of(gene, variable):
    """The number that a gene stands for."""
    value = 10**gene if variable.log else gene
    if variable.kind != "real":
        value = math.copysign(math.floor(abs(value) + 0.5), value)
    return min(max(value, variable.ends[0]), variable.ends[1])


def covers(a, b):
    return all(np.greater_equal(a, b))


def crowding(points):
    room = np.zeros(len(points))
    for column in np.transpose(points):
        order, span = np.argsort(column, kind="stable"), np.ptp(column)
        if span:
            room[order[1:-1]] += (column[order[2:]] - column[order[:-2]]) / span
            room[order[[0, -1]]] = np.inf
    return room


def fronts(cells, objectives, size, batch_size):
    """The rows that each cell keeps. A row that the front covered before its batch is never offered."""
    kept = {}
    for row, (cell, point) in enumerate(zip(cells, objectives, strict=True)):
        if row % batch_size == 0:
            before = {cell: list(front) for cell, front in kept.items()}
        front = kept.get(cell, [])
        if any(covers(objectives[member], point) for member in front + before.get(cell, [])):
            continue
        front = [member for member in front if not covers(point, objectives[member])] + [row]
        if len(front) > size:
            del front[len(front) - 1 - crowding(objectives[front])[::-1].argmin()]
        kept[cell] = front
    return kept


def total_violation(violation):
    """For the first batch of a search."""
    broken = np.maximum(violation, 0)
    units = [
        np.sort(column[column > 0])[(column > 0).sum() // 2] if column.any() else 1 for column in broken.T
    ]
    return (broken / units).sum(axis=1)


def usual_reach(values):
    """The lowest and the highest value that is no outlier."""
    distinct, counts = np.unique(values, return_counts=True)
    weighed = distinct.repeat(np.minimum(counts, len(values) // 20 + 1))
    first, third = np.quantile(weighed, 0.25, method="higher"), np.quantile(weighed, 0.75, method="lower")
    margin = 3 * (third - first) if third > first else np.inf
    usual = values[(values >= first - margin) & (values <= third + margin)]
    return usual.min(), usual.max()


def estimates(groups):
    """The means and standard errors of each group of samples, whose variance leans on that of all."""
    squares = [np.square(group - group.mean(axis=0)).sum(axis=0) for group in groups]
    pooled = sum(squares) / sum(len(group) - 1 for group in groups)
    errors = [
        np.sqrt((own + 8 * pooled) / (len(group) + 7) / len(group))
        for own, group in zip(squares, groups, strict=True)
    ]
    return np.array([group.mean(axis=0) for group in groups]), np.array(errors)


def chance_in_cell(measures, errors, edges):
    """On a grid with these inner edges along every measure."""
    walls = np.array([-np.inf, *edges, np.inf])
    cells = np.digitize(measures, edges)
    return (norm.cdf(walls[cells + 1], measures, errors) - norm.cdf(walls[cells], measures, errors)).prod(
        axis=-1
    )
