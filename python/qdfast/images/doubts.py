"""What there is to tell about the files of a folder, gathered so that each cause is told once."""

from collections import defaultdict
from collections.abc import Sequence

_MOST_NAMES = 20


class PassedOver(ValueError):
    """A sound file that qdfast cannot read. The message is the cause, and what to do about it."""


class Doubts:
    def __init__(self) -> None:
        self._names: defaultdict[str, list[str]] = defaultdict(list)

    def add(self, name: object, cause: str) -> None:
        self._names[cause].append(str(name))

    def messages(self) -> list[str]:
        return [f"{listed(names)}: {cause}" for cause, names in self._names.items()]


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more
