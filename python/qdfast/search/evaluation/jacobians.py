"""Checks the Jacobians in a result, and turns them into gradients by the genes that emitters see."""

import math
from typing import Any

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast.archives.extras import JACOBIAN
from qdfast.archives.objectives import Objectives
from qdfast.search.evaluation.jobs import Columns
from qdfast.search.evaluation.results import Result, wanted_rows
from qdfast.space import Variables, Vectors
from qdfast.space.variables import refuse_other_names

NEEDS_JACOBIAN = "needs_jacobian"
"""The parameter by which a function is told whether this call's Jacobians will be used."""


def jacobian_column(
    result: Result, checked: Columns, solutions: Floats, form: Vectors, objectives: Objectives
) -> Columns:
    """To add to the `checked` columns of that result. Rows that cannot become elites need none."""
    given, count = result.fields.get(JACOBIAN), len(solutions)
    measures = sum(column[:1].size for name, column in checked.items() if name.startswith("measure"))
    if given is None or not measures:
        if wanted_rows(checked).any():
            raise TypeError(
                "a gradient emitter needs the function to return qd.Result(objective, measures, "
                "jacobian=...); qd.with_jacobian does that for a function in torch"
            )
        return {}
    if isinstance(form, Variables) and form.names:
        jacobians = _by_name(given, solutions, form, (count, 1 + measures))
    else:
        what = "jacobian, with the gradient of the objective and then of each measure,"
        jacobians = checks.floats(what, given, (count, 1 + measures, solutions.shape[1])).copy()
    if objectives.minimize[0]:
        jacobians[:, 0] *= -1
    return {JACOBIAN: jacobians}


def _by_name(given: Any, solutions: Floats, form: Variables, shape: tuple[int, int]) -> Floats:
    if not checks.has_names(given):
        raise TypeError(
            "the variables have names, so jacobian must be a dict with an entry for each real one"
        )
    reals = [
        name for name, is_discrete in zip(form.gene_names, form.is_discrete, strict=True) if not is_discrete
    ]
    refuse_other_names("jacobian", [name for name in given if name in reals or name not in form.names], reals)
    jacobians, values = np.zeros((*shape, len(form.names))), form.decode(solutions)
    for gene, name in enumerate(form.gene_names):
        if name in reals:
            per_gene = math.log(10) * values[:, [gene]] if form.variables[gene].log else 1
            with np.errstate(over="ignore"):
                jacobians[..., gene] = checks.floats(f"jacobian[{name!r}]", given[name], shape) * per_gene
    return jacobians
