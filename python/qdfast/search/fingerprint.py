"""A checksum of a function's code, of the helpers that it calls, and of the constants that they use.

It only decides how closely results are compared, so a change that it misses or imagines refuses nothing.
Comments, layout and the code of installed libraries are left out.
"""

import functools
import itertools
import site
import sysconfig
import types
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from qdfast._base.users_code import PACKAGE

_MOST_OBJECTS = 2000
_MOST_ITEMS = 256
"""Of one container or array."""
_PLAIN = (int, float, complex, str, bytes, np.generic, type(None))
_CLASS_PARTS = (types.FunctionType, int, float, str, tuple, np.ndarray)


def fingerprint(functions: Iterable[object]) -> int:
    texts, pending, seen = [], list(functions), set()
    for item in itertools.islice(pending, _MOST_OBJECTS):  # it grows on the way
        if isinstance(item, _PLAIN):
            texts.append(hex(item) if isinstance(item, int) else repr(item))
        else:
            texts.append(type(item).__name__)
            if id(item) not in seen:
                seen.add(id(item))
                pending += itertools.islice(_parts(item), _MOST_ITEMS)
    return zlib.crc32(" ".join(texts).encode(errors="replace"))


def name_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__qualname__", type(function).__qualname__))


def _parts(item: Any) -> Iterator[object]:
    if isinstance(item, types.FunctionType):
        yield from _function_parts(item)
    elif isinstance(item, types.CodeType):
        yield from (zlib.crc32(item.co_code), " ".join(item.co_names), *item.co_consts)
    elif isinstance(item, types.MethodType):
        yield from (item.__func__, item.__self__)
    elif isinstance(item, functools.partial):
        yield from (item.func, item.args, item.keywords)
    elif isinstance(item, np.ndarray):
        if not item.dtype.hasobject:
            yield from (str(item.shape), zlib.crc32(item.flat[:: item.size // _MOST_ITEMS + 1].tobytes()))
    elif isinstance(item, list | tuple):
        yield from item
    elif isinstance(item, dict):
        yield from itertools.chain.from_iterable(list(itertools.islice(item.items(), _MOST_ITEMS)))
    elif isinstance(item, type):
        yield from (
            value
            for name, value in vars(item).items()
            if isinstance(value, _CLASS_PARTS) and name[-2:] != "__"
        )
        yield vars(item).get("__call__")
    elif not isinstance(item, types.ModuleType) and isinstance(attributes := _attributes(item), dict):
        yield from (attributes, *type(item).__mro__[:-1])


def _attributes(item: object) -> object:
    """Without running a `__getattr__`."""
    try:
        return object.__getattribute__(item, "__dict__")
    except Exception:
        return None


def _function_parts(function: types.FunctionType) -> Iterator[object]:
    if _is_library(function.__code__.co_filename):
        yield from (function.__qualname__, vars(function).get("__wrapped__"))
        return
    names = sorted(set(_names(function.__code__)))
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    for cell in function.__closure__ or ():
        used += [] if cell == types.CellType() else [cell.cell_contents]
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__, *used)
    for module in used:
        if isinstance(module, types.ModuleType) and not _is_library(
            vars(module).get("__file__") or "<frozen"
        ):
            yield from (vars(module)[name] for name in names if name in vars(module))


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _names(inner)


@functools.cache
def _is_library(file: str) -> bool:
    installed = sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()
    return file.startswith(("<frozen", str(PACKAGE), *installed))
