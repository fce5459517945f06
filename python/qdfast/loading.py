"""Opens a file of any kind."""

from collections.abc import Sequence
from typing import Any

from qdfast import archives
from qdfast._base import checks, users_code
from qdfast.archives import Archive
from qdfast.autove import AutoVE
from qdfast.autove.latent_space import vae_class
from qdfast.emitters import Emitter
from qdfast.meta import Database, FeatureMap, MetaEvolution
from qdfast.search import Scheduler, Search
from qdfast.search.breeding import Crossover, Mutate
from qdfast.search.problem import with_codec
from qdfast.space.objects import Codec, check_codec
from qdfast.storage import CheckpointError, PathLike, Stored, reading

_KINDS: dict[str, type[Stored]] = {
    **archives.KINDS,
    **{cls.kind: cls for cls in (AutoVE, Database, FeatureMap, MetaEvolution)},
}


def load(
    path: PathLike,
    *,
    emitters: Sequence[Emitter] = (),
    archive: Archive | None = None,
    scheduler: Scheduler | None = None,
    mutate: Mutate | None = None,
    crossover: Crossover | None = None,
    codec: Codec | None = None,
) -> Any:
    """Open a saved archive, search, VAE, AutoVE, meta-evolution, feature map or database.

    Loading never runs code from the file. A damaged or foreign file raises `CheckpointError`. Hand back a
    fresh object of each class of your own, and it gets its saved state. Without them the file can be
    read, but its search cannot go on.

    Args:
        path: A file from `save` or `checkpoint=`.
        emitters: Your own emitters, in their order in the search.
        archive: Your own archive.
        scheduler: Your own scheduler.
        mutate: That of a search over objects, and likewise its `crossover`.
        codec: That of a search or an archive over objects. Without it, they are read as they were encoded.
    """
    for emitter in checks.instance("emitters", emitters, Sequence):
        checks.instance("each of the emitters", emitter, Emitter)
    for name, part, wanted in ("archive", archive, Archive), ("scheduler", scheduler, Scheduler):
        if part is not None:
            checks.instance(name, part, wanted)
    checks.function("mutate", mutate, optional=True)
    checks.function("crossover", crossover, optional=True)
    check_codec(codec)
    with reading(path) as (kind, state):
        if kind == Search.kind:
            return Search.from_state(
                state, emitters, archive, scheduler, mutate=mutate, crossover=crossover, codec=codec
            )
        if archive is not None and kind in archives.KINDS:
            archives.refuse_other_archive(archive, kind, state["settings"])
            users_code.call(archive.set_state, state)
            return with_codec(archive, codec)
        if kind == "vae":
            return vae_class().from_state(state)
        if kind not in _KINDS:
            raise CheckpointError(f"holds a {kind}, which load does not open")
        loaded = _KINDS[kind].from_state(state)
        return with_codec(loaded, codec) if isinstance(loaded, Archive) else loaded
