"""Opens a file of any kind."""

from collections.abc import Sequence
from typing import Any

from qdfast import archives
from qdfast.autove import AutoVE
from qdfast.emitters import BuiltIn, Emitter
from qdfast.meta import Database, FeatureMap, MetaEvolution
from qdfast.search import Search
from qdfast.storage import CheckpointError, PathLike, Stored, reading

_KINDS: dict[str, type[Stored]] = {
    **archives.KINDS,
    **{cls.kind: cls for cls in (AutoVE, Database, FeatureMap, MetaEvolution)},
}


def load(path: PathLike, *, emitters: Sequence[BuiltIn | Emitter] = ()) -> Any:
    """Open a saved archive, search, VAE, AutoVE, meta-evolution, feature map or database.

    Loading never runs code from the file. A damaged or foreign file raises `CheckpointError`.

    Args:
        path: A file from `save` or `checkpoint=`.
        emitters: Fresh objects of your own emitter classes, if the search had any. They get their saved
            state. Without them the search can be read, but cannot go on.
    """
    with reading(path) as (kind, state):
        if kind == Search.kind:
            return Search.from_state(state, emitters)
        if kind == "vae":
            from qdfast.autove.vae import VAE

            return VAE.from_state(state)
        if kind not in _KINDS:
            raise CheckpointError(f"holds a {kind}, which load does not open")
        return _KINDS[kind].from_state(state)
