"""Solutions that are any objects. A row holds an object's id, and the object is kept as text."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from qdfast._base import checks, users_code
from qdfast._base.checks import Array, Floats
from qdfast.space.forms import State, Vectors
from qdfast.space.text import from_text, to_text
from qdfast.space.variables import object_array

Codec = tuple[Callable[[Any], Any], Callable[[Any], Any]]
"""One function that turns an object into plain values or arrays, and one that turns them back."""

NOBODY = -1
"""Stands for a parent or a mate that an object does not have."""


def check_codec(codec: Any) -> Codec | None:
    is_pair = isinstance(codec, tuple | list) and len(codec) == 2 and all(map(callable, codec))
    if not (is_pair or codec is None):
        raise TypeError(f"codec must be a pair of functions (encode, decode), got {codec!r}")
    return codec and tuple(codec)


def write_object(what: str, value: object, codec: Codec | None) -> bytes:
    plain = users_code.call(codec[0], value) if codec else value
    try:
        return to_text(plain).encode()
    except TypeError as error:
        advice = "Have the codec return" if codec else "Give codec=(encode, decode), to turn it into"
        raise TypeError(f"{what} cannot be stored, since {error}. {advice} such values") from None


def read_object(text: bytes, codec: Codec | None) -> Any:
    """A fresh object each time, so a function may change the one that it gets. No text gives None."""
    if not text:
        return None
    return users_code.call(codec[1], from_text(text)) if codec else from_text(text)


def read_objects(texts: Array, codec: Codec | None) -> list[Any]:
    return [read_object(text, codec) for text in texts.tolist()]


class _Entry(NamedTuple):
    text: bytes
    """Empty until the child has been made."""
    parent: int
    mate: int


_UNKNOWN = _Entry(b"", NOBODY, NOBODY)
_BYTES_PER_ENTRY, _FEWEST_TO_PRUNE = 250, 1024


class Objects(Vectors):
    """Equal objects share an id, with the parents that made it first."""

    def __init__(self, codec: Codec | None = None) -> None:
        self.codec = codec
        self._entries: dict[int, _Entry] = {}
        self._ids: dict[bytes, int] = {}
        self._next_id = self._text_bytes = 0
        self._count_after_pruning = 0

    def __len__(self) -> int:
        return len(self._entries)

    @property
    def settings(self) -> str:
        return "objects"

    @property
    def size_in_bytes(self) -> int:
        return self._text_bytes + _BYTES_PER_ENTRY * len(self)

    def batch(self, rows: Floats) -> list[Any]:
        return [read_object(entry.text, self.codec) for entry in self._entries_of(rows)]

    def singles(self, rows: Floats) -> list[Any]:
        return self.batch(rows)

    def readers(self) -> dict[str, Callable[[Floats], Array]]:
        lineage = {name: partial(self.relatives, name) for name in ("parent", "mate")}
        return {"id": lambda rows: np.nan_to_num(rows[:, 0], nan=NOBODY).astype(np.int64), **lineage}

    def solutions(self, rows: Floats) -> Array:
        return object_array(self.batch(rows))

    def relatives(self, which: str, rows: Floats) -> Array:
        """The id of each row's "parent" or "mate"."""
        return np.array([getattr(entry, which) for entry in self._entries_of(rows)], np.int64)

    def texts(self, rows: Array) -> Array:
        return np.array([entry.text for entry in self._entries_of(rows)], np.bytes_)

    def rows(self, what: str, objects: Sequence[Any] | Array) -> Floats:
        """Takes in objects that have no parents."""
        texts = [write_object(f"{what}[{place}]", each, self.codec) for place, each in enumerate(objects)]
        nobody = np.full(len(texts), NOBODY)
        return self.take(self.expect(nobody, nobody), texts)

    def expect(self, parents: Array, mates: Array) -> Floats:
        """The rows of children that are yet to be made."""
        first = self._next_id
        for parent, mate in zip(parents.tolist(), mates.tolist(), strict=True):
            self._entries[self._next_id] = _Entry(b"", int(parent), int(mate))
            self._next_id += 1
        return np.arange(first, self._next_id, dtype=float)[:, None]

    def take(self, rows: Floats, texts: Sequence[bytes]) -> Floats:
        """Keep the objects of these rows, and return the rows that stand for them from now on."""
        ids = []
        for number, text in zip(rows[:, 0].astype(int).tolist(), texts, strict=True):
            entry = self._entries.get(number, _UNKNOWN)
            if text and text not in self._ids:
                if entry.text:  # a resumed run has given this row a killed run's object
                    number, entry, self._next_id = self._next_id, _UNKNOWN, self._next_id + 1
                self._ids[text], self._text_bytes = number, self._text_bytes + len(text)
                self._entries[number] = entry._replace(text=text)
            elif text and not entry.text:
                self._entries.pop(number, None)
            ids.append(self._ids.get(text, number))
        return np.array(ids, float)[:, None]

    @property
    def is_due_for_pruning(self) -> bool:
        return len(self) > 2 * self._count_after_pruning + _FEWEST_TO_PRUNE

    def prune(self, kept: Sequence[Floats], waiting: Sequence[Floats]) -> None:
        """Forget every object but those in these rows, and the parents of the ones that are `waiting`."""
        parents = [self.relatives(which, rows) for rows in waiting for which in ("parent", "mate")]
        wanted = set(np.concatenate([*kept, *waiting, *parents], axis=None).tolist())
        self._hold({number: entry for number, entry in self._entries.items() if number in wanted})
        self._count_after_pruning = len(self)

    def get_state(self) -> State:
        table = [(number, len(each.text), each.parent, each.mate) for number, each in self._entries.items()]
        return {
            "objects": np.array(table, np.int64).reshape(-1, 4),
            "texts": np.frombuffer(b"".join(each.text for each in self._entries.values()), np.uint8),
            "counts": [self._next_id, self._count_after_pruning],
        }

    def set_state(self, state: State) -> None:
        table, texts = checks.shaped("objects", state["objects"], (None, 4)), state["texts"].tobytes()
        rows = zip(table.tolist(), table[:, 1].cumsum().tolist(), strict=True)
        self._hold(
            {number: _Entry(texts[end - size : end], *parents) for (number, size, *parents), end in rows}
        )
        self._next_id, self._count_after_pruning = (
            checks.integer("a count", each, 0) for each in state["counts"]
        )

    def _hold(self, entries: dict[int, _Entry]) -> None:
        self._entries, self._ids = (
            entries,
            {each.text: number for number, each in entries.items() if each.text},
        )
        self._text_bytes = sum(map(len, self._ids))

    def _entries_of(self, rows: Array) -> list[_Entry]:
        return [self._entries.get(number, _UNKNOWN) for number in rows.ravel().tolist()]
