"""Brings the state in an older file up to date, before anything reads it or compares its settings.

A migration works on plain values, and asks the core only which cell a point is in. So no later change to a
class can change what it does.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from qdfast import _core
from qdfast._base.checks import Array

State = dict[str, Any]


def _ledger_from_1(jobs: list[State], samples: list[tuple[State, State]]) -> State:
    """Version 1 kept no samples of the user's function, so stored solutions stand in for them."""
    probes = [{"arguments": arguments, "results": results} for arguments, results in samples]
    witness = {"probes": probes, "job": 0, "name": None, "fingerprint": None, "noisy": {}}
    calls: State = {"stops": [], "unfinished": None}
    return {
        "jobs": jobs,
        "remembered": [],
        "order": [],
        "witnesses": {"evaluate": witness},
        "former_functions": [],
        "calls": calls,
    }


def _sample_rows(objective: Array) -> list[slice]:
    """The first, the best and the last of the rows that are in use."""
    used = np.flatnonzero(np.isfinite(objective))
    rows = [used[0], used[objective[used].argmax()], used[-1]] if len(used) else []
    return [slice(row, row + 1) for row in dict.fromkeys(rows)]


def _linear(ranges: Array) -> tuple[Array, list[bool], list[bool], bool]:
    """The core's scale for plain ranges."""
    return ranges, [False] * len(ranges), [False] * len(ranges), False


def _cells_from_1(settings: State, measures: Array) -> Array:
    """Version 1 rounded a grid's edges, so that a whole number on one could fall into the cell below.

    Such an elite moves to its right cell. If that holds another, it stays, so that none is lost.
    """
    dims, ranges = np.array(settings["dims"]), settings["ranges"]
    low, width = ranges[:, 0], np.ptp(ranges, axis=1)
    with np.errstate(over="ignore"):
        edge = np.rint((measures - low) / width * dims).clip(1, np.maximum(dims - 1, 1))
    places = np.minimum(edge - (measures < low + edge / dims * width), dims - 1).astype(np.int64)
    cells = np.ravel_multi_index(tuple(places.T), tuple(dims))
    right = _core.Archive.grid((1, 0), dims.tolist(), _linear(ranges), (None, None)).index_of(measures)
    taken, has_moved = set(cells.tolist()), True
    while has_moved:  # each move may free the right cell of another
        has_moved = False
        for row in np.flatnonzero(cells != right):
            if right[row] not in taken:
                taken.remove(cells[row])
                taken.add(right[row])
                cells[row], has_moved = right[row], True
    return np.asarray(cells)


def _archive_from_1(state: State) -> State:
    """Version 1 kept no record of the rows that were offered, so the elites stand in for them."""
    settings, elites = state["settings"], state["elites"]
    objective, measures, ranges = elites["objective"], elites["measures"], settings["ranges"]
    index, extents = np.arange(len(objective)), []
    settings = settings | {"minimize": False}
    if "metric" in settings:
        settings = settings | {"distinct": False}
    else:
        settings = settings | {"objectives": 1, "front_size": 32, "noisy": False}
        outside = ((measures < ranges[:, 0]) | (measures > ranges[:, 1])).sum(axis=0)
        reach = measures.min(axis=0, initial=np.inf), measures.max(axis=0, initial=-np.inf)
        extents = np.column_stack([*reach, outside]).tolist()
    if "dims" in settings:
        index = _cells_from_1(settings, measures)
    if "centroids" in settings:
        settings = settings | {"follow": None, "measure_dim": len(ranges), "metric": "euclidean"}
        index = _core.Archive.cvt(
            (1, 0), settings["centroids"], _linear(ranges), (None, None), None
        ).index_of(measures)
    return state | {
        "settings": settings,
        "elites": elites
        | {
            "index": index,
            "share_of_minimum": np.zeros(len(objective)),
            "details": np.empty((0, 0)),
        },
        "reserve": None,
        "solution_form": None,
        "learned": {"measure_names": [], "extra_fields": settings["extra_fields"]},
        "infeasible": 0,
        "summary": [],
        "offered": len(objective),
        "objective_min_ever": float(objective.min(initial=np.inf)),
        # The thresholds cannot move with their minimum, since its share in each was not kept.
        "adapts_threshold_min": "threshold_min" in settings and state["threshold_min"] is None,
        "extents": extents,
        "have_centroids_moved": False,
        "learned_ranges": [],
        "learned_dims": [],
    }


def _database_from_1(state: State) -> State:
    unseen = np.tile([np.inf, -np.inf, 0], (len(state["settings"]["ranges"]), 1))
    return state | {"extents": unseen, "offered": 0}


def _search_from_1(state: State) -> State:
    archive = _archive_from_1(state["archive"] | {"settings": state["settings"]["archive"]})
    state = state | {"settings": state["settings"] | {"archive": archive.pop("settings")}, "archive": archive}
    settings, pending, elites = state["settings"], state.pop("pending"), state["archive"]["elites"]
    saved = iter(state["emitters"])
    emitters: list[State] = [
        next(saved) if each["kind"] in ("python", "cma") else {} for each in settings["emitters"]
    ]
    for each, emitter in zip(settings["emitters"], emitters, strict=True):
        if each["kind"] == "cma":
            each |= {"added_first": False, "selection": "half", "strategy": "cma"}
            emitter["ages"], emitter["key"] = np.zeros(len(emitter["mean"]), np.int64), np.zeros((), np.int64)
            emitter["told"] = np.array(emitter["updates"] > 0)
            emitter["tally"] = np.zeros((2, 30))
            emitter["margin"] = np.zeros(emitter["mean"].shape[1])  # its means lie behind plain mirrors
    jobs: list[State] = []
    if pending:
        shares = [[emitter, 0, start, stop] for emitter, start, stop in pending["spans"]]
        job = {
            "id": state["steps"][0],
            "task": "evaluate",
            "solutions": pending["solutions"],
            "shares": shares,
        }
        jobs.append(job | {"replaces_elites": False, "objects": None, "finished": None, "results": {}})
    # Elites that the user added beforehand need not come from this function.
    is_own = not settings["the number and the summed objective of the starting elites"][0]
    samples = [
        (
            {"solutions": elites["solution"][row]},
            {name: elites[name][row] for name in ("objective", "measures")},
        )
        for row in (_sample_rows(elites["objective"]) if is_own else [])
    ]
    classes = {
        "archive": None,
        "emitters": [each.get("name") for each in settings["emitters"]],
        "functions": [],
    }
    # Every elite filled one cell, and counted in full.
    history = np.reshape(state["history"], (-1, 5))[:, [0, 1, 2, 3, 4, 2, 3, 2]]
    none = {name: elites[name][:0] for name in ("solution", "objective", "measures", "extra")}
    trials = {
        "keep": None,
        "is_costly": False,
        "outdated_rows": 0,
        "rows": none | {"violation": np.empty((0, 0))},
    }
    misses = {
        "units": np.empty(0),
        "closest": none["solution"],
        "totals": np.empty(0),
        "record": [np.inf, 0],
        "guides": None,
    }
    return state | {
        "settings": settings | {"scheduler": None, "variables": None, "objects": None},
        "history": history,
        "trials": trials,
        "near_misses": misses,
        "settled": 0,
        "bred_by": 0,
        "progress": [0, len(jobs)],
        "classes": classes,
        "emitters": [[emitter] for emitter in emitters],
        "scheduler": {},
        "ledger": _ledger_from_1(jobs, samples),
    }


def _form_from_1(form: State) -> State:
    shape = [form["height"], form["width"]]
    return {"shape": shape, "is_image": True, "is_binary": not form["grey"], "is_solid": form["solid"]}


def _vae_from_1(state: State) -> State:
    """Until its first fit had finished, a VAE knew only the size of its images."""
    fitted, size = state["fitted"], state.pop("image_shape")
    form = (
        fitted.pop("form")
        if fitted
        else size and {"height": size[0], "width": size[1], "grey": True, "solid": False}
    )
    return state | {"form": form and _form_from_1(form), "fitted": fitted and fitted | {"scale": None}}


def _autove_from_1(state: State) -> State:
    settings, form = state["settings"], state["form"]
    state = state | {
        "settings": settings | {"novelty": None, "phenotype": None, "retrain_growth": 0},
        "form": form and _form_from_1(form),
        "family": None,
        "encoder_fitted_to": None,
        **{name: state[name] and _vae_from_1(state[name]) for name in ("vae", "decoder")},
    }
    if not state["search"]:
        return state | {"progress": [0, 0], "ledger": _ledger_from_1([], [])}
    search = _search_from_1(state["search"])
    search["trials"]["keep"] = False
    jobs, elites = search.pop("ledger")["jobs"], search["archive"]["elites"]
    is_latent = settings["search"] == "latent"
    # Then the objective saw each bitmap before it was made solid, and that one is not kept.
    is_altered = (
        is_latent and not form["grey"] and (form["solid"] if settings["solid"] is None else settings["solid"])
    )
    samples = []
    for row in [] if is_altered else _sample_rows(elites["objective"]):
        image = elites["extra"][row].view(np.float32 if form["grey"] else bool).reshape(1, form["height"], -1)
        arguments, results = {"solutions": elites["solution"][row]}, {"objective": elites["objective"][row]}
        (arguments if is_latent else results)["bitmap"] = image
        samples.append((arguments, results))
    return state | {
        "search": search,
        "history": search["history"],
        "progress": search["progress"],
        "ledger": _ledger_from_1(jobs, samples),
    }


def _meta_evolution_from_1(state: State) -> State:
    solution, objective, _ = (column() for column in state["database"]["chunks"][0])
    samples = [
        ({"solutions": solution[row]}, {"objective": objective[row]}) for row in _sample_rows(objective)
    ]
    database = _database_from_1(state["database"])
    settings = state["settings"] | {"mutation_control": "static", "generations_control": "static"}
    added = {"kept": None, "progress": [0, 0], "ledger": _ledger_from_1([], samples)}
    return state | {"settings": settings, "database": database} | added


MIGRATIONS: list[dict[str, Callable[[State], State]]] = [
    {
        "search": _search_from_1,
        "autove": _autove_from_1,
        "vae": _vae_from_1,
        "meta-evolution": _meta_evolution_from_1,
        "database": _database_from_1,
        **dict.fromkeys(("grid archive", "cvt archive", "voronoi archive"), _archive_from_1),
    },
]
"""The first entry leads from version 1 to 2, and so on. A kind of file that it leaves out did not change."""

FORMAT_VERSION = len(MIGRATIONS) + 1


def upgrade(version: int, kind: str, state: State) -> State:
    for by_kind in MIGRATIONS[version - 1 :]:
        state = by_kind[kind](state) if kind in by_kind else state
    return state
