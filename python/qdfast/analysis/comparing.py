"""Puts several runs on one scale."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qdfast._base import checks, users_code
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive, CellArchive, CVTArchive, GridArchive
from qdfast.archives.base import Offset
from qdfast.archives.choosing import DEFAULT_CELLS, MOST_ON_A_GRID, cell_archive
from qdfast.archives.grid import Dims
from qdfast.archives.measures import Measures
from qdfast.archives.rebinning import shared_settings
from qdfast.search import Search
from qdfast.search.reports import records
from qdfast.space import Limits, Real
from qdfast.space.variables import undescribe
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
    settings: State = shared_settings(first) | {"qd_score_offset": qd_score_offset}
    if isinstance(qd_score_offset, str):
        checks.choice("qd_score_offset", qd_score_offset, ("auto",))
        worst = np.array([each.store.lowest_ever() for each in archives], float).min(axis=0, initial=0)
        settings["qd_score_offset"] = first.objective_form.flipped(worst).squeeze().tolist()
    has_common_cells = (
        ranges is None and dims is None and all(_has_cells_of(first, each) for each in archives)
    )
    needs_replay = not has_common_cells or first.objective_form.count > 1
    common = _common_cells(archives, settings, ranges, dims) if needs_replay else None

    rows: list[dict[str, Any]] = []
    for label, group in groups.items():
        shortest = min(_replayable(search) if needs_replay else search.evaluations for search in group)
        marks = np.unique(np.linspace(0, shortest, _POINTS + 1).round().astype(np.int64))
        curves = [
            _from_history(search, marks, settings["qd_score_offset"])
            if common is None
            else _replayed(search, marks, common)
            for search in group
        ]
        quartiles = np.quantile(curves, [0.25, 0.5, 0.75], axis=0).swapaxes(0, 1)
        row = {"label": np.full(len(marks), label, object), "evaluations": marks}
        for name, (low, median, high) in zip(("qd_score", "coverage"), quartiles, strict=True):
            row |= {name: median, f"{name}_low": low, f"{name}_high": high}
        rows.append(row)
    return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}


def _searches(label: object, group: Any) -> list[Search]:
    listed = list(group) if isinstance(group, list | tuple) and group else [group]
    return [checks.instance(f"each run of {label!r}", search, Search) for search in listed]


def _problem_of(archive: Archive) -> State:
    measures = sorted(archive.measure_form.names) or archive.measure_dim
    return archive.objective_form.settings | {"measures": measures}


def _has_cells_of(first: Archive, archive: Archive) -> bool:
    def cells(each: CellArchive) -> State:
        own = each.centroids if isinstance(each, CVTArchive) else each.settings["dims"]
        return {
            "ranges": each.present_ranges,
            "logs": each.measure_form.logs,
            "names": each.measure_form.names,
            "cells": own,
        }

    if not (isinstance(first, CellArchive) and isinstance(archive, CellArchive)):
        return False
    has_moved = any(archive.measure_form.learned) or getattr(archive, "follow", None)
    return not has_moved and difference(cells(first), cells(archive)) is None


def _axes_in(archive: Archive, names: Sequence[str]) -> list[int]:
    """Runs may list the same measures in different orders."""
    own = archive.measure_form
    return [own.axis("ranges", name) for name in names] if names and own.names else list(range(own.dim))


def _span(archives: Sequence[Archive]) -> Any:
    """Ranges that hold those of all the archives."""
    form = archives[0].measure_form
    lows = np.min([each.lower_bounds[_axes_in(each, form.names)] for each in archives], axis=0)
    highs = np.max([each.upper_bounds[_axes_in(each, form.names)] for each in archives], axis=0)
    variables = []
    for axis, (low, high) in enumerate(zip(lows.tolist(), highs.tolist(), strict=True)):
        is_discrete = form.variable(axis).kind != Real.kind and not form.learned[axis]
        is_log = form.logs[axis] and low > 0
        variables.append(
            form.variable(axis) if is_discrete else Real(low, high, log=is_log) if low < high else Real(0, 1)
        )
    return dict(zip(form.names, variables, strict=True)) if form.names else variables


def _common_cells(
    archives: Sequence[Archive], settings: State, ranges: Any, dims: Dims | None
) -> CellArchive:
    first = archives[0]
    form, metric = (
        first.measure_form,
        "cosine" if first.measure_form.is_cosine and ranges is None else "euclidean",
    )
    has_same_cells = ranges is None and all(_has_cells_of(first, each) for each in archives)
    if ranges is None and metric != "cosine":
        ranges = _span(archives)
    if dims is None and isinstance(first, GridArchive):
        sides = first.settings["dims"]
        dims = (
            dict(zip(form.names, sides, strict=True)) if form.names and isinstance(ranges, Mapping) else sides
        )
    own: State = {"ranges": ranges, "metric": metric}
    if dims is None and isinstance(first, CVTArchive) and has_same_cells:
        return CVTArchive(**settings, **own, centroids=first.centroids)
    pooled = np.vstack(
        [each.data("measures")[:, _axes_in(each, Measures(ranges, form.dim).names)] for each in archives]
    )
    if (
        dims is None
        and (metric == "cosine" or form.dim > MOST_ON_A_GRID)
        and len(pooled)
        and not form.choices
    ):
        # Even cells would stay empty, so they lie where the elites of all the runs do.
        return CVTArchive(**settings, **own, centroids=pooled[:: len(pooled) // (DEFAULT_CELLS + 1) + 1])
    return cell_archive(settings, ranges, form.dim, dims=dims, cells=None, metric=metric, follow=None)


def _from_history(search: Search, marks: Array, offset: float) -> Floats:
    """The QD score and the coverage at the last generation that had ended by each mark."""
    past, archive = records(search.engine), search.archive
    score = past.score - past.offset_weight * archive.objective_form.signs[0] * checks.number(
        "qd_score_offset", offset
    )
    curves = np.pad([score, past.filled / archive.cells], ((0, 0), (1, 0)))
    return np.asarray(curves[:, past.evaluations.searchsorted(marks, side="right")])


def _replayable(search: Search) -> int:
    """The evaluations that its trials can play again."""
    engine = search.engine
    logged = engine.core.trial_sizes()[0]
    advice = "runs on different cells are compared by their trials"
    if engine.origin[0] or engine.trials.outdated_rows:
        raise ValueError(f"{advice}, which do not tell of a warm start or a changed function")
    if logged < search.evaluations:
        if not logged:
            raise ValueError(f"{advice}, but one has kept none; it needs keep_trials=True")
        users_code.warn(f"{advice}, and one has kept only the first {logged:,}; keep_trials=True keeps all")
    return logged


def _replayed(search: Search, marks: Array, cells: CellArchive) -> Floats:
    own = search.archive
    settings: State = cells.settings | {"solution_dim": own.solution_dim, "noisy": own.noisy}
    settings["ranges"] = undescribe(settings["ranges"])
    archive = type(cells)(**settings)
    stored = search.engine.trials.stored(search.engine.core, own)
    stored["measures"] = stored["measures"].take(_axes_in(own, cells.measure_form.names), axis=1)
    curves = [(0.0, 0.0)]
    for rows in itertools.starmap(slice, itertools.pairwise(marks)):
        batch = stored["solution"][rows], stored["objective"][rows], stored["measures"][rows], None
        archive.store.add(batch, stored["violation"][rows] if stored["violation"].size else None)
        stats = archive.stats
        curves.append((stats.qd_score, stats.coverage))
    return np.transpose(curves)
