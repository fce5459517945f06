"""Refuses edits that would otherwise be ignored."""

from typing import TYPE_CHECKING, Any, ClassVar, NoReturn


class Frozen:
    """An object whose settings cannot change once it is made."""

    fixed: ClassVar[tuple[str, ...]] = ()
    """The names of those settings."""
    unkept: ClassVar[tuple[str, ...]] = ()
    """Arguments that it keeps under no such name. A subclass may use these names for itself."""

    if not TYPE_CHECKING:  # or the type checker would accept any attribute

        def __setattr__(self, name, value):
            is_unkept = name in self.unkept and type(self).__module__.startswith("qdfast.")
            if is_unkept or (name in self.fixed and name in vars(self)):
                refuse_edit(self, name)
            object.__setattr__(self, name, value)


class Described(Frozen):
    """A built-in part that a file can make again from its `kind` and its `fixed` settings."""

    kind: ClassVar[str]
    """Names the class in files, so it never changes."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={getattr(self, name)!r}' for name in self.fixed)})"

    @property
    def settings(self) -> dict[str, Any]:
        return {"kind": self.kind} | {name: getattr(self, name) for name in self.fixed}


def refuse_edit(owner: object, name: str) -> NoReturn:
    kind = type(owner).__name__
    raise AttributeError(f"{name} cannot be changed once the {kind} is made; make a new {kind} instead")


class FrozenList[Item](list[Item]):
    """A list that is only a view of its owner's items."""

    def _refuse(self, *arguments: object, **named: object) -> NoReturn:
        raise TypeError("this list cannot be changed; make a new search with the items that you want")

    append = extend = insert = pop = remove = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce__(self) -> tuple[type, tuple[list[Item]]]:
        return list, (list(self),)
