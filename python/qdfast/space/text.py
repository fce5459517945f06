"""Plain Python objects and arrays as JSON text, so that files can hold them without a pickle."""

import base64
import json
from typing import Any

import numpy as np

_SCALARS = (type(None), bool, int, float, str)
_COLLECTIONS: dict[str, type] = {"$tuple": tuple, "$set": set, "$frozenset": frozenset}
_TAGS = {kind: tag for tag, kind in _COLLECTIONS.items()}


def to_text(value: object) -> str:
    """ASCII, from which `from_text` makes an equal object of the same type. Any other raises `TypeError`."""
    try:
        return json.dumps(_tagged(value), separators=(",", ":"))
    except RecursionError:
        raise TypeError("it is nested too deeply, or holds itself") from None


def from_text(text: str | bytes) -> Any:
    return json.loads(text, object_hook=_untagged)


def _tagged(value: Any) -> Any:
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind is list:
        return [_tagged(item) for item in value]
    if kind in _TAGS:
        items = [_tagged(item) for item in value]
        return {_TAGS[kind]: items if kind is tuple else sorted(items, key=json.dumps)}
    if kind is dict:
        if all(type(key) is str and not key.startswith("$") for key in value):
            return {key: _tagged(item) for key, item in value.items()}
        return {"$dict": [[_tagged(key), _tagged(item)] for key, item in value.items()]}
    if kind is bytes:
        return {"$bytes": base64.b64encode(value).decode()}
    if kind is np.ndarray and value.dtype.kind in "biufcSU":
        return {"$array": [value.dtype.str, value.shape, _tagged(value.tobytes())]}
    if isinstance(value, np.generic) and type(item := value.item()) in _SCALARS:
        return item
    raise TypeError(
        f"a {kind.__name__} is not text, a number, an array of those, or a plain list, tuple, set or dict"
    )


def _untagged(node: dict[str, Any]) -> Any:
    tag = next(iter(node), "")
    if tag == "$bytes":
        return base64.b64decode(node[tag])
    if tag == "$array":
        dtype, shape, data = node[tag]
        return np.frombuffer(data, dtype).reshape(shape).copy()
    if tag == "$dict":
        return dict(node[tag])
    return _COLLECTIONS[tag](node[tag]) if tag in _COLLECTIONS else node
