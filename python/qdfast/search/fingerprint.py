"""A checksum of a function's code, of the helpers that it calls, and of the data that they use.

It decides when and how closely results are compared, and never refuses a function by itself. Comments, layout
and the code of installed libraries are left out.
"""

import functools
import itertools
import site
import sys
import sysconfig
import types
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from qdfast._base.users_code import PACKAGE
from qdfast.storage import Stored

_MOST_OBJECTS = 2000
_MOST_ITEMS = 256
"""Of one container or array."""
_PLAIN = (int, float, complex, str, bytes, np.generic, type(None))


def fingerprint(functions: Iterable[object], *, code_only: bool = False) -> int:
    """With `code_only`, the only data are literals, defaults, and names in capitals."""
    texts, pending, seen = [], list(functions), set()
    for item in itertools.islice(pending, _MOST_OBJECTS):  # it grows on the way
        if isinstance(item, _PLAIN):
            texts.append(hex(item) if isinstance(item, int) else repr(item))
        else:
            texts.append(type(item).__name__)
            if id(item) not in seen:
                seen.add(id(item))
                pending += itertools.islice(_parts(item, code_only), _MOST_ITEMS)
    return zlib.crc32(" ".join(texts).encode(errors="replace"))


def name_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__qualname__", type(function).__qualname__))


def _parts(item: Any, code_only: bool) -> Iterator[object]:
    if isinstance(item, types.FunctionType):
        yield from _function_parts(item, code_only)
    elif isinstance(item, types.CodeType):
        yield from (zlib.crc32(item.co_code), " ".join(item.co_names), *item.co_consts)
    elif isinstance(item, types.MethodType):
        yield from (item.__func__, item.__self__)
    elif isinstance(item, functools.partial):
        yield from (item.func, item.args, item.keywords)
    elif isinstance(item, np.ndarray):
        if not item.dtype.hasobject:
            yield from (str(item.shape), zlib.crc32(item.flat[:: item.size // _MOST_ITEMS + 1].tobytes()))
    elif isinstance(item, slice):  # Python keeps `x[:2]` among the constants
        yield from (item.start, item.stop, item.step)
    elif isinstance(item, list | tuple):
        yield from item
    elif isinstance(item, dict):
        yield from itertools.chain.from_iterable(list(itertools.islice(item.items(), _MOST_ITEMS)))
    elif isinstance(item, staticmethod | classmethod | property):
        yield item.fget if isinstance(item, property) else item.__func__
    elif isinstance(item, type):
        if not _is_installed(sys.modules.get(item.__module__)):
            own = (
                (name, value) for name, value in vars(item).items() if name[-2:] != "__" or name == "__call__"
            )
            yield from _wanted(own, code_only)
    elif not isinstance(item, types.ModuleType | Stored):  # a function may reach its own search
        yield from type(item).__mro__[:-1]
        with suppress(Exception):  # it has none; and no `__getattr__` of its own is run
            yield from _wanted(list(object.__getattribute__(item, "__dict__").items()), code_only)


def _wanted(named: Iterable[tuple[str, object]], code_only: bool) -> list[object]:
    def is_code(value: object) -> bool:
        return callable(value) or isinstance(value, types.ModuleType | classmethod | property)

    return [value for name, value in named if not code_only or name.isupper() or is_code(value)]


def _function_parts(function: types.FunctionType, code_only: bool) -> Iterator[object]:
    code = function.__code__
    if _is_library(code.co_filename):
        yield from (function.__qualname__, vars(function).get("__wrapped__"))
        return
    names = sorted(set(_names(code)))
    used = [(name, function.__globals__[name]) for name in names if name in function.__globals__]
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it is not set yet
            used.append((name, cell.cell_contents))
    for _, module in used.copy():
        if isinstance(module, types.ModuleType) and not _is_installed(module):
            used += [(name, vars(module)[name]) for name in names if name in vars(module)]
    yield from (code, function.__defaults__, function.__kwdefaults__, *_wanted(used, code_only))


def _is_installed(module: types.ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return False
    return _is_library(vars(module).get("__file__") or "<frozen")


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _names(inner)


@functools.cache
def _is_library(file: str) -> bool:
    installed = sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()
    return file.startswith(("<frozen", str(PACKAGE), *installed))
