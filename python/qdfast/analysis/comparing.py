"""Puts several runs on one scale."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive, CellArchive, CVTArchive, GridArchive
from qdfast.archives.base import Offset
from qdfast.archives.cells import Dims
from qdfast.archives.choosing import cell_archive
from qdfast.archives.rebinning import shared_settings
from qdfast.search import Search
from qdfast.space import Limits, Real
from qdfast.storage import State, difference

Runs = Mapping[str, Search | Sequence[Search]]
_POINTS = 200


def compare(
    runs: Runs, *, ranges: Limits | None = None, dims: Dims | None = None, qd_score_offset: Offset = "auto"
) -> dict[str, Array]:
    """Score several searches of one problem on the same cells and from the same offset, as they went on.

    It returns a dict of columns, with a row for each "label" and number of "evaluations". "qd_score" and
    "coverage" are medians over that label's runs, and those names with "_low" and "_high" are the quartiles.
    Runs on different cells are played again from their trials. `plot.compare` draws it.

    Args:
        runs: For each label, a search or a list of them, such as one for each seed.
        ranges: Of the common cells. The default spans those of all the runs.
        dims: Of the common grid. The default is the first run's.
        qd_score_offset: The default is the worst objective that any run's elites have had, if worse than 0.
    """
    groups = {
        str(label): _searches(label, group) for label, group in checks.instance("runs", runs, Mapping).items()
    }
    every = [search for group in groups.values() for search in group]
    if not every:
        raise ValueError("runs must hold at least one search")
    archives = [search.archive for search in every]
    first = archives[0]
    for archive in archives:
        if found := difference(_problem_of(first), _problem_of(archive)):
            raise ValueError(f"the runs must have the same objectives and measures, but {found}")
    settings = shared_settings(first) | {"qd_score_offset": qd_score_offset}
    if isinstance(qd_score_offset, str):
        checks.choice("qd_score_offset", qd_score_offset, ("auto",))
        worst = np.array([each.store.lowest_ever() for each in archives], float).min(axis=0, initial=0)
        settings["qd_score_offset"] = first.objective_form.flipped(worst).squeeze().tolist()
    has_common_cells = (
        ranges is None and dims is None and all(_has_cells_of(first, each) for each in archives)
    )
    if ranges is None:
        ranges = _span(archives)

    rows: list[dict[str, Any]] = []
    for label, group in groups.items():
        shortest = min(search.evaluations for search in group)
        marks = np.unique(np.linspace(0, shortest, _POINTS + 1).round().astype(np.int64))
        scores = []
        for search in group:
            if has_common_cells and first.objective_form.count == 1:
                scores.append(_from_history(search, marks, settings))
            else:
                scores.append(
                    _replayed(
                        search,
                        marks,
                        _common(search.archive, first, settings, ranges, dims, has_common_cells),
                    )
                )
        row = {"label": np.full(len(marks), label, object), "evaluations": marks}
        for name, (low, median, high) in zip(
            ("qd_score", "coverage"),
            np.quantile(scores, [0.25, 0.5, 0.75], axis=0).swapaxes(0, 1),
            strict=True,
        ):
            row |= {name: median, f"{name}_low": low, f"{name}_high": high}
        rows.append(row)
    return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}


def _searches(label: object, group: Any) -> list[Search]:
    listed = list(group) if isinstance(group, list | tuple) and group else [group]
    return [checks.instance(f"each run of {label!r}", search, Search) for search in listed]


def _problem_of(archive: Archive) -> State:
    measures = list(archive.measure_form.names) or archive.measure_dim
    return archive.objective_form.settings | {"measures": measures}


def _has_cells_of(first: Archive, archive: Archive) -> bool:
    def cells(each: CellArchive) -> State:
        own = each.centroids if isinstance(each, CVTArchive) else each.settings["dims"]
        return {"ranges": each.present_ranges, "logs": each.measure_form.logs, "cells": own}

    if not (isinstance(first, CellArchive) and isinstance(archive, CellArchive)):
        return False
    has_moved = any(archive.measure_form.learned) or getattr(archive, "follow", None)
    return not has_moved and difference(cells(first), cells(archive)) is None


def _span(archives: Sequence[Archive]) -> Any:
    """Ranges that hold those of all the archives."""
    form = archives[0].measure_form
    if form.is_cosine:
        return None
    lows = np.min([each.lower_bounds for each in archives], axis=0)
    highs = np.max([each.upper_bounds for each in archives], axis=0)
    variables = [
        form.variable(axis)
        if form.variable(axis).kind != Real.kind and not form.learned[axis]
        else Real(low, high, log=form.logs[axis])
        if low < high
        else Real(0, 1)
        for axis, (low, high) in enumerate(zip(lows.tolist(), highs.tolist(), strict=True))
    ]
    return dict(zip(form.names, variables, strict=True)) if form.names else variables


def _common(
    own: Archive, first: Archive, settings: State, ranges: Any, dims: Dims | None, has_common_cells: bool
) -> Archive:
    """An empty archive on the common cells, for the solutions of one run."""
    settings = settings | {"solution_dim": own.solution_dim, "noisy": own.noisy}
    if (
        isinstance(first, CVTArchive)
        and dims is None
        and (has_common_cells or first.follow or first.metric == "cosine")
    ):
        return CVTArchive(**settings, centroids=first.centroids, ranges=ranges, metric=first.metric)
    if dims is None and isinstance(first, GridArchive):
        dims = first.dims.tolist()
    metric = "cosine" if ranges is None else "euclidean"
    cells = first.cells if dims is None and isinstance(first, CVTArchive) else None
    return cell_archive(
        settings, ranges, first.measure_dim, dims=dims, cells=cells, metric=metric, follow=None
    )


def _from_history(search: Search, marks: Array, settings: State) -> Floats:
    """The QD score and the coverage at the last generation that had ended by each mark."""
    records, archive = search.engine.core.history(0), search.archive
    offset = archive.objective_form.signs[0] * checks.number("qd_score_offset", settings["qd_score_offset"])
    curves = np.pad([records[:, 6] - records[:, 7] * offset, records[:, 5] / archive.cells], ((0, 0), (1, 0)))
    return np.asarray(curves[:, records[:, 0].searchsorted(marks, side="right")])


def _replayed(search: Search, marks: Array, common: Archive) -> Floats:
    engine = search.engine
    stored = engine.trials.stored(engine.core, search.archive)
    if len(stored["solution"]) < marks[-1] or engine.origin[0] or engine.trials.outdated_rows:
        raise ValueError(
            "these runs must be played again from their trials to share a scale, but one has not kept "
            "them all "
            "(keep_trials=True), or had a warm start or a changed function"
        )
    curves = [(0.0, 0.0)]
    for start, stop in itertools.pairwise(marks):
        solution, objective, measures, violation = (
            stored[name][start:stop] for name in ("solution", "objective", "measures", "violation")
        )
        common.store.add((solution, objective, measures, None), violation if violation.size else None)
        curves.append((common.stats.qd_score, common.stats.coverage))
    return np.transpose(curves)
