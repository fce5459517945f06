"""What a search tells of how it went."""

from typing import NamedTuple

import numpy as np

from qdfast._base import users_code
from qdfast._base.checks import Array, Floats
from qdfast.search.engine import Engine


class Records(NamedTuple):
    """The columns of the core's history. `Totals` explains all but the first two."""

    evaluations: Floats
    failures: Floats
    elites: Floats
    objective_sum: Floats
    objective_max: Floats
    filled: Floats
    score: Floats
    offset_weight: Floats


def records(engine: Engine) -> Records:
    return Records(*engine.core.history(0).T)


def history(engine: Engine) -> dict[str, Array]:
    evaluations, failures, elites, total, best, filled, score, offset_weight = records(engine)
    archive, form = engine.archive, engine.archive.objective_form
    columns = {
        "generation": np.arange(1, len(elites) + 1),
        "evaluations": evaluations.astype(np.int64),
        "failures": failures.astype(np.int64),
        "num_elites": elites.astype(np.int64),
        "coverage": filled / archive.cells,
        "qd_score": archive.qd_score(score, offset_weight),
    }
    if form.count > 1:
        return columns
    sign = np.where(elites > 0, form.signs[0], np.nan)
    highest = {} if form.minimize[0] else {"obj_max": sign * best}
    return columns | highest | {"obj_mean": sign * total / elites, "obj_best": sign * best}


def warn_if_empty(engine: Engine) -> None:
    if not engine.archive.empty or not (spent := engine.evaluations):
        return
    totals = engine.archive.totals
    if totals.infeasible:
        users_code.warn(
            f"no feasible solution in {spent:,} evaluations. The search's trials() show each one's violation"
        )
        return
    have_all_failed = records(engine).failures[-1] == spent
    cause = "gave a NaN or an infinity" if have_all_failed else "failed or were turned away by the archive"
    users_code.warn(f"no valid result: all {spent:,} evaluations {cause}")
