"""Lets a one-call function go on from its checkpoint with the defaults that the run began with.

Defaults follow from the budget and may change between releases, but a run must keep its settings.
"""

from qdfast._base import files
from qdfast.storage import PathLike, State, reading


def earlier_state(checkpoint: PathLike | None, kind: str) -> State:
    """What the checkpoint holds, if it holds a run of this kind. Otherwise it is empty."""
    if checkpoint is None:
        return {}
    path = files.real_file("checkpoint", checkpoint)
    if not files.has_content(path):
        return {}
    with reading(path) as (found, state):
        return state if found == kind else {}
