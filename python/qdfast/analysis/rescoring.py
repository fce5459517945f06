"""Scores an archive's elites again, to see what luck had to do with them."""

from typing import Any, Unpack

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive
from qdfast.archives.columns import add_columns
from qdfast.archives.rebinning import ESTIMATES, exact_twin, fill
from qdfast.archives.store import failed_rows
from qdfast.emitters import GaussianEmitter, ObjectEmitter
from qdfast.search import Evaluate, Search
from qdfast.search.options import RunOptions, refuse_unknown
from qdfast.space import Objects, Variables
from qdfast.space.variables import undescribe


def rescore(
    search: Search | Archive,
    evaluate: Evaluate,
    *,
    samples: int = 32,
    seed: int | None = None,
    **options: Unpack[RunOptions],
) -> Archive:
    """Evaluate each elite afresh, and let their mean results compete for the same cells in a new archive.

    Its elites have the fields "samples", "objective_error" and "measures_error". One that is infeasible on
    average, or fails every time, is left out. It also takes the options of `Search.run`, such as `workers`.

    Args:
        search: A search, or an archive. It stays as it is.
        evaluate: The function that it was searched with, or a more exact one.
        samples: The evaluations of each elite.
        seed: Decides the seeds that `evaluate` gets.
    """
    refuse_unknown(options, RunOptions)
    source: Archive = checks.instance("search", getattr(search, "archive", search), Archive)  # type: ignore[assignment]
    samples, target = checks.integer("samples", samples), exact_twin(source)
    checks.fits_memory("the samples", 16 * samples * len(source) * (source.solution_dim + source.measure_dim))
    if source.empty:
        return target
    solutions = source.store.fields(["solution"], None)["solution"]
    trial = _search_of(source, solutions.repeat(samples, axis=0), seed).run(evaluate, until=1, **options)
    stored = trial.engine.trials.stored(trial.engine.core, trial.archive)
    violation = stored["violation"] if stored["violation"].size else None
    is_whole = ~failed_rows(stored["solution"], stored["objective"], stored["measures"]).reshape(-1, samples)

    objective, objective_error = _mean_and_error(stored["objective"], is_whole)
    measures, measures_error = _mean_and_error(stored["measures"], is_whole)
    for axis in source.measure_form.choices:  # which have no mean
        picks = np.where(is_whole, stored["measures"][:, axis].reshape(is_whole.shape), np.nan)
        measures[:, axis], measures_error[:, axis] = [_commonest(row) for row in picks], 0
    if violation is not None:
        mean_violation, _ = _mean_and_error(violation, ~np.isnan(violation).any(axis=1).reshape(-1, samples))
        objective[~(mean_violation <= 0).all(axis=1)] = np.nan
    firsts = stored["extra"][np.arange(len(solutions)) * samples + is_whole.argmax(axis=1)]
    fields = trial.archive.extras.unpack_all(firsts)
    add_columns(fields, zip(ESTIMATES, (is_whole.sum(axis=1), objective_error, measures_error), strict=True))
    fill(target, source, solutions, source.objective_form.flipped(objective), measures, fields)
    return target


def _search_of(source: Archive, rows: Floats, seed: int | None) -> Search:
    """Its first generation is these rows, and it has no other."""
    form, archive = source.solution_form, exact_twin(source)
    given: dict[str, Any] = {"initial": form.batch(rows), "keep_trials": True, "seed": seed}
    if isinstance(form, Objects):
        return Search(archive, [ObjectEmitter()], mutate=_unchanged, codec=form.codec, **given)
    bounds = undescribe(form.get_state()["variables"]) if isinstance(form, Variables) else None
    return Search(archive, [GaussianEmitter(sigma=1)], bounds=bounds, **given)


def _unchanged(parent: Any, rng: np.random.Generator) -> Any:
    return parent


def _commonest(values: Floats) -> float:
    distinct, counts = np.unique(values, return_counts=True, equal_nan=False)
    return float(distinct[counts.argmax()])


def _mean_and_error(values: Floats, counts: Array) -> tuple[Floats, Floats]:
    """`counts` has a row for each elite, which says which of its samples count."""
    grouped = values.reshape(*counts.shape, -1)
    masked = np.ma.masked_array(grouped, np.broadcast_to(~counts[..., None], grouped.shape))
    # From the first sample, so that equal samples give exactly their value.
    first = grouped[np.arange(len(grouped)), counts.argmax(axis=1)]
    with np.errstate(all="ignore"):
        offsets = masked - first[:, None]
        mean = first + offsets.mean(axis=1)
        error = offsets.std(axis=1, ddof=1) / np.sqrt(counts.sum(axis=1))[:, None]
    return mean.filled(np.nan).reshape(-1, *values.shape[1:]), error.filled(np.nan).reshape(
        -1, *values.shape[1:]
    )
