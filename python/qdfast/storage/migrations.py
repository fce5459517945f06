"""Brings the state in an older file up to date, before anything reads it or compares its settings.

A migration works on plain values alone, so that no later change to a class can change what it does.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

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


def _search_from_1(state: State) -> State:
    state = dict(state)
    settings, pending, elites = state["settings"], state.pop("pending"), state["archive"]["elites"]
    saved = iter(state["emitters"])
    emitters: list[State] = [
        next(saved) if each["kind"] in ("python", "cma") else {} for each in settings["emitters"]
    ]
    for each, emitter in zip(settings["emitters"], emitters, strict=True):
        if each["kind"] == "cma":
            emitter["told"] = np.array(emitter["updates"] > 0)
    jobs: list[State] = []
    if pending:
        shares = [[emitter, 0, start, stop] for emitter, start, stop in pending["spans"]]
        job = {
            "id": state["steps"][0],
            "task": "evaluate",
            "solutions": pending["solutions"],
            "shares": shares,
        }
        jobs.append(job | {"replaces_elites": False, "finished": None, "results": {}})
    # Elites that the user added beforehand need not come from this function.
    is_own = not settings["the number and the summed objective of the starting elites"][0]
    samples = [
        (
            {"solutions": elites["solution"][row]},
            {name: elites[name][row] for name in ("objective", "measures")},
        )
        for row in (_sample_rows(elites["objective"]) if is_own else [])
    ]
    classes = {"archive": None, "emitters": [each.get("name") for each in settings["emitters"]]}
    return state | {
        "settings": settings | {"scheduler": None},
        "progress": [0, len(jobs)],
        "classes": classes,
        "emitters": [[emitter] for emitter in emitters],
        "scheduler": {},
        "ledger": _ledger_from_1(jobs, samples),
    }


def _autove_from_1(state: State) -> State:
    if not state["search"]:
        return state | {"progress": [0, 0], "ledger": _ledger_from_1([], [])}
    search, settings, form = _search_from_1(state["search"]), state["settings"], state["form"]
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
    return state | {"search": search, "progress": search["progress"], "ledger": _ledger_from_1(jobs, samples)}


def _meta_evolution_from_1(state: State) -> State:
    solution, objective, _ = (column() for column in state["database"]["chunks"][0])
    samples = [
        ({"solutions": solution[row]}, {"objective": objective[row]}) for row in _sample_rows(objective)
    ]
    return state | {"progress": [0, 0], "ledger": _ledger_from_1([], samples)}


MIGRATIONS: list[dict[str, Callable[[State], State]]] = [
    {"search": _search_from_1, "autove": _autove_from_1, "meta-evolution": _meta_evolution_from_1},
]
"""The first entry leads from version 1 to 2, and so on. A kind of file that it leaves out did not change."""

FORMAT_VERSION = len(MIGRATIONS) + 1


def upgrade(version: int, kind: str, state: State) -> State:
    for by_kind in MIGRATIONS[version - 1 :]:
        state = by_kind[kind](state) if kind in by_kind else state
    return state
