"""New archives that are filled from an existing one."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from qdfast._base.checks import Array, Floats
from qdfast.archives.base import Archive
from qdfast.archives.cells import CellArchive
from qdfast.archives.choosing import CHOOSABLE, cell_archive
from qdfast.archives.columns import MEASURES_ERROR, add_columns, estimate_columns
from qdfast.archives.cvt import CVTArchive
from qdfast.archives.distances import DistanceArchive
from qdfast.archives.grid import Dims, GridArchive
from qdfast.space import Real, Variables
from qdfast.space.variables import Variable, undescribe
from qdfast.storage import State

ESTIMATES = ("samples", "objective_error", MEASURES_ERROR)


def rebin(source: Archive, dims: Dims | None, ranges: Any, cells: int | None) -> CellArchive:
    """The estimates of a noisy archive become plain results, with their errors as extra fields."""
    form = source.measure_form
    if ranges is None:
        ranges = _present_ranges(source, list(dims) if isinstance(dims, Mapping) else None)
    elif form.names and not isinstance(ranges, Mapping) and len(form.names) == len(ranges):
        ranges = dict(zip(form.names, ranges, strict=True))
    if isinstance(ranges, Mapping):
        ranges = {name: _variable_of(source, name) if each is None else each for name, each in ranges.items()}
    metric = "cosine" if form.is_cosine and ranges is None else "euclidean"
    measure_dim = None if isinstance(ranges, Mapping) else form.dim
    target = cell_archive(
        shared_settings(source), ranges, measure_dim, dims=dims, cells=cells, metric=metric, follow=1
    )

    # The reserve of learned ranges fills cells that the elites alone would leave empty.
    ranks = np.arange(len(source) if source.noisy else source.store.kept())
    stored = source.store.fields(["solution", "objective", "measures", "extra"], ranks)
    fields = source.extras.unpack_all(stored["extra"])
    if source.noisy:
        estimates, readers = (
            source.store.fields(["estimates"], ranks),
            estimate_columns(source.objective_form.count),
        )
        add_columns(fields, ((name, readers[name].convert(estimates["estimates"])) for name in ESTIMATES))
    measures: Any = stored["measures"]
    if target.measure_form.names and target.measure_form.names != form.names:
        measures = source.read_fields(target.measure_form.names, ranks)
        fields.pop(MEASURES_ERROR, None)
    fill(
        target,
        source,
        stored["solution"],
        source.objective_form.flipped(stored["objective"]),
        measures,
        fields,
    )
    return target


def exact_twin(source: Archive) -> Archive:
    """An empty archive with the cells that this one has now, and no noise, thresholds or extra fields."""
    if isinstance(source, DistanceArchive):
        own = {
            "extra_fields": None,
            "ranges": undescribe(source.settings["ranges"]),
            "qd_score_offset": source.qd_score_offset,
        }
        return CHOOSABLE[source.kind](**source.settings | own)
    if not isinstance(source, CellArchive):
        twin = copy.deepcopy(source)
        twin.clear()
        return twin
    settings = shared_settings(source) | {"ranges": _present_ranges(source, None)}
    if isinstance(source, CVTArchive):
        return CVTArchive(**settings, centroids=source.centroids, metric=source.metric)
    assert isinstance(source, GridArchive)
    return GridArchive(**settings, dims=source.dims.tolist())


def fill(
    target: Archive,
    source: Archive,
    solution: Floats,
    objective: Floats,
    measures: Any,
    fields: Mapping[str, Array],
) -> None:
    """Add rows of the source's solutions to an empty archive."""
    target.take_solution_form(copy.deepcopy(source.solution_form))
    target.learn_form((), {name: (column.shape[1:], column.dtype) for name, column in fields.items()})
    if not isinstance(measures, Mapping):
        target.learn_form(source.measure_form.names, {})
    kept = {name: fields[name] for name in target.extras.fields}
    target.store.add(target.checked_rows(solution, objective, measures, kept), None)


def shared_settings(source: Archive) -> State:
    """Those that a new archive of cells takes over. The offset stays as it is, so that scores compare."""
    offset = np.asarray(source.qd_score_offset).tolist()
    own = {"front_size": source.front_size} if isinstance(source, CellArchive) else {}
    return {
        "solution_dim": source.solution_dim,
        "qd_score_offset": offset,
        **source.objective_form.settings,
        **source.precision.settings,
        **own,
    }


def _present_ranges(source: Archive, names: list[str] | None) -> Any:
    """With what has been learned as given. With `names`, of those measures or other fields."""
    form = source.measure_form
    if form.is_cosine and names is None:
        return None
    variables: list[Variable] = [form.variable(axis) for axis in range(form.dim)]
    if isinstance(source, CellArchive):
        for axis, (low, high) in enumerate(source.present_ranges.tolist()):
            if form.learned[axis] or not isinstance(form.settings, list):
                variables[axis] = Real(low, high, log=form.logs[axis])
    if names is not None:
        by_name = dict(zip(form.names, variables, strict=False))
        return {name: by_name.get(name) for name in names}
    return dict(zip(form.names, variables, strict=True)) if form.names else variables


def _variable_of(source: Archive, name: str) -> Variable | None:
    """What is known of a field that is to be a measure. None has its range learned."""
    if name not in source.field_list:
        raise ValueError(f"the archive has no field {name!r} to bin by; it has {source.field_list}")
    if isinstance(source.solution_form, Variables) and name in source.solution_form.names:
        variable: Variable = undescribe(source.solution_form.settings)[name]
        return variable if np.isfinite(variable.ends).all() and variable.ends[0] < variable.ends[1] else None
    if name not in source.measure_form.names:
        return None
    variable = source.measure_form.variable(source.measure_form.names.index(name))
    return Real(log=variable.log) if variable.kind == Real.kind else variable
