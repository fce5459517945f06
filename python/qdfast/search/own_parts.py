"""Users' own emitters, schedulers and archives. Files never hold code, so users hand these back to `load`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from qdfast._base.checks import Array, Floats
from qdfast.archives import KINDS, Archive, refuse_other_archive
from qdfast.emitters import BuiltIn, Emitter, from_settings
from qdfast.search.bandit import BanditScheduler
from qdfast.search.gain import GainScheduler
from qdfast.search.scheduler import BuiltInScheduler, Scheduler
from qdfast.storage import CheckpointError, State, difference

_USERS_KIND = "python"
_SCHEDULERS = {cls.kind: cls for cls in (GainScheduler, BanditScheduler)}


class _Absent(Emitter, Scheduler):
    """Keeps the place and the state of a part that was not handed back, so that the rest can be read."""

    def __init__(self, name: str, settings: State) -> None:
        self.name, self.settings = name, settings
        self._state: dict[str, Array] = {}

    def ask(self, archive: Archive, rng: np.random.Generator) -> Floats:
        raise AssertionError("a search refuses to go on without its parts")

    def spare(self) -> Self:
        return type(self)(self.name, self.settings)

    def get_state(self) -> dict[str, Array]:
        return self._state

    def set_state(self, state: dict[str, Array]) -> None:
        self._state = state


class Parts(NamedTuple):
    archive: Archive
    emitters: list[Emitter]
    scheduler: Scheduler | None
    lacking: str | None
    """Says what was not handed back."""


def class_name(part: Emitter | Scheduler | None) -> str | None:
    """None unless the part is the user's own."""
    if (
        part is None
        or isinstance(part, BuiltInScheduler)
        or (isinstance(part, BuiltIn) and not part.is_changed)
    ):
        return None
    return part.name if isinstance(part, _Absent) else type(part).__name__


def is_present(part: Emitter | Scheduler | None) -> bool:
    """Whether it is the user's own, and no stand-in."""
    return bool(class_name(part)) and not isinstance(part, _Absent)


def settings_of(emitter: Emitter) -> State:
    if isinstance(emitter, BuiltIn | _Absent):
        return emitter.settings
    return {"kind": _USERS_KIND, "name": class_name(emitter)}


def scheduler_settings(scheduler: Scheduler | None) -> State | str | None:
    """Those of a built-in scheduler, or the name of the user's own."""
    return scheduler.settings if isinstance(scheduler, BuiltInScheduler) else class_name(scheduler)


def scheduler_from(settings: State) -> Scheduler:
    """The inverse of `scheduler_settings`, for a built-in one."""
    own = dict(settings)
    scheduler: Scheduler = _SCHEDULERS[own.pop("kind")](**own)
    return scheduler


def assemble(
    state: State,
    emitters: Sequence[Emitter],
    archive: Archive | None,
    scheduler: Scheduler | None,
    functions: Mapping[str, object],
) -> Parts:
    """The parts of a saved search, from its settings and from what the user has handed back.

    `functions` are those of a search over objects, by name.
    """
    settings, classes = state["settings"], state["classes"]
    own, wanted = [each for each in emitters if is_present(each)], list(filter(None, classes["emitters"]))
    if own and (names := list(map(class_name, own))) != wanted:
        raise CheckpointError(f"emitters must be {wanted}, got {names}")
    supply = iter(own)
    members = [
        from_settings(saved) if not name else next(supply) if own else _Absent(name, saved)
        for name, saved in zip(classes["emitters"], settings["emitters"], strict=True)
    ]
    if found := difference(settings["emitters"], list(map(settings_of, members)), "emitters"):
        raise CheckpointError(f"holds other emitters: {found}")
    if scheduler is None and isinstance(settings["scheduler"], dict):
        scheduler = scheduler_from(settings["scheduler"])
    if scheduler is not None and (given := scheduler_settings(scheduler)) != settings["scheduler"]:
        raise CheckpointError(f"scheduler must be {settings['scheduler']}, got {given}")

    absent = {
        "emitters=[...]": not own and ", ".join(wanted),
        "archive=...": archive is None and classes["archive"],
        "scheduler=...": scheduler is None and settings["scheduler"],
        **{f"{name}=...": functions[name] is None and name for name in classes["functions"]},
    }
    needs = {argument: str(name) for argument, name in absent.items() if name}
    what, how = ", ".join(needs.values()), ", ".join(needs)
    lacking = f"this search needs its {what}: load it with qdfast.load(path, {how})"
    if archive is None:
        archive = KINDS[settings["archive_kind"]].from_state(
            state["archive"] | {"settings": settings["archive"]}
        )
    else:
        refuse_other_archive(archive, settings["archive_kind"], settings["archive"])
    if scheduler is None and settings["scheduler"]:
        scheduler = _Absent(settings["scheduler"], {})
    return Parts(archive, members, scheduler, lacking if needs else None)
