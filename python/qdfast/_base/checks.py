"""Turn users' arguments into clean values, or raise an error that names the argument."""

import math
import numbers
import os
import secrets
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Literal, TypeIs

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Array = NDArray[Any]
Shape = tuple[int | None, ...]
"""A wanted shape, where None stands for any length."""

MAX_BYTES = 16 << 30
"""The largest single array that qdfast makes."""

_FLOAT64 = np.dtype(np.float64)


def integer(name: str, value: object, low: int = 1, high: int = 2**62) -> int:
    """A whole number in [low, high]; a float such as 1e6 counts."""
    whole = isinstance(value, int | np.integer) or (isinstance(value, float) and value.is_integer())
    if not whole or isinstance(value, bool):
        raise TypeError(f"{name} must be a whole number, got {value!r}")
    count: int = int(value)  # type: ignore[call-overload]
    if count < low:
        raise ValueError(f"{name} must be at least {low}, got {count}")
    if count > high:
        raise ValueError(f"{name} is {count:,}, over the limit of {high:,}")
    return count


def number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite number in [low, high]."""
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    real = float(value)
    if not (math.isfinite(real) and low <= real <= high):
        raise ValueError(f"{name} must be a finite number in [{low:g}, {high:g}], got {real}")
    return real


def number_or_auto(name: str, value: object) -> float | Literal["auto"]:
    if not isinstance(value, str):
        return number(name, value)
    choice(name, value, ("auto",))
    return "auto"


def positive(name: str, value: object, high: float = math.inf) -> float:
    """A finite number in (0, high]."""
    real = number(name, value, 0, high)
    if real == 0:
        raise ValueError(f"{name} must be above 0")
    return real


def choice[Choice](name: str, value: Choice, options: Collection[object]) -> Choice:
    if not isinstance(value, str | None) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}")
    return value


def instance[Choice](name: str, value: Choice, kind: type) -> Choice:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be of type {kind.__name__}, got {type(value).__name__}")
    return value


def function(name: str, value: object, *, optional: bool = False) -> None:
    if not (callable(value) or (optional and value is None)):
        raise TypeError(f"{name} must be a function, got {value!r}")


def path(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{name} must be a path, got {value!r}")
    return Path(os.path.expanduser(value))  # noqa: PTH111 - Path.expanduser refuses a name such as "~old"


def counts(name: str, value: Any) -> list[int]:
    """One or more positive whole numbers."""
    sizes = value.tolist() if isinstance(value, np.ndarray) else value
    if not (isinstance(sizes, list | tuple) and sizes):
        raise TypeError(f"{name} must be a list of whole numbers, got {value!r}")
    return [integer(f"{name}[{index}]", size) for index, size in enumerate(sizes)]


def flags(name: str, value: object, count: int) -> list[bool]:
    """One flag for all, or one for each of `count`."""
    given = list(value) if isinstance(value, list | tuple) else [value] * count
    if len(given) != count or not all(isinstance(flag, bool | np.bool_) for flag in given):
        raise TypeError(f"{name} must be True or False, or a list of {count} of those, got {value!r}")
    return [bool(flag) for flag in given]


def has_names(value: object) -> TypeIs[Mapping[str, Any]]:
    """Quick for an array, which an abstract class is not."""
    return type(value) is not np.ndarray and isinstance(value, Mapping)


def seed(value: object) -> int:
    """The given seed, or a fresh one for None."""
    return secrets.randbits(63) if value is None else integer("seed", value, 0, 2**64 - 1)


def fits_memory(what: str, size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"{what} would take {size / 2**30:,.0f} GiB, over the limit of {MAX_BYTES >> 30} GiB"
        )


def numeric(name: str, value: ArrayLike) -> Array:
    """An array of booleans, integers or reals, in its own type. Masked entries and None become NaN."""
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return value
    try:
        array = _as_array(value)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, got {type(value).__name__} of type {array.dtype}")
    return array


def _as_array(value: Any) -> Array:
    if isinstance(value, np.ma.MaskedArray):
        return np.asarray(np.ma.filled(value.astype(float), np.nan))
    if hasattr(value, "detach"):  # a torch tensor, perhaps with a gradient, on a GPU or in bfloat16
        is_narrow = value.is_floating_point() and value.element_size() < 4
        return np.asarray((value.float() if is_narrow else value).numpy(force=True))
    try:
        array = np.asarray(value)
    except TypeError, ValueError, RuntimeError:  # such a tensor in a list, or a NaN in place of a row
        if not isinstance(value, list | tuple):
            raise
        return _stacked(value)
    if array.dtype.kind == "V" and array.dtype.name.startswith(("bfloat", "float")):  # JAX's narrow types
        return array.astype(np.float32)
    if array.dtype.kind != "O":
        return array
    if hasattr(value, "to_numpy"):  # pandas' nullable types
        return np.asarray(value.to_numpy(float, na_value=np.nan))
    if array.ndim:
        return _stacked(array)
    return array.astype(float) if isinstance(array.item(), numbers.Real) else array


def _stacked(rows: Any) -> Array:
    """One row at a time, where None or a lone NaN stands for a row of NaN."""
    arrays = [np.array(np.nan) if row is None else _as_array(row) for row in rows]
    is_missing = [each.shape == () and each.dtype.kind == "f" and np.isnan(each) for each in arrays]
    model = next(
        (each for each, missing in zip(arrays, is_missing, strict=True) if not missing), np.array(0.0)
    )
    # Large whole numbers keep more digits beside a long NaN.
    blank = np.full(model.shape, np.nan, np.longdouble if model.dtype.kind in "iu" else float)
    return np.array([blank if missing else each for each, missing in zip(arrays, is_missing, strict=True)])


def shaped(name: str, array: Array, shape: Shape) -> Array:
    """`array`, if it has `shape`. An empty list passes as an empty batch."""
    got = array.shape
    if got == shape or (shape and shape[0] is None and got[1:] == shape[1:] and got):
        return array
    if len(got) == len(shape) and all(want in (None, size) for want, size in zip(shape, got, strict=True)):
        return array
    if got == (0,) and shape and not shape[0] and None not in shape[1:]:
        return array.reshape(0, *shape[1:])
    hint = "; np.column_stack puts one solution in each row" if len(got) == 2 and got[::-1] == shape else ""
    raise ValueError(f"{name} must have shape {str(shape).replace('None', 'n')}, got {got}{hint}")


def floats(name: str, value: ArrayLike, shape: Shape) -> Floats:
    """A row-major, aligned float64 array of `shape`: the form that the Rust core reads."""
    if type(value) is np.ndarray and value.dtype is _FLOAT64 and value.flags.carray:
        return value if value.shape == shape else shaped(name, value, shape)
    array = shaped(name, numeric(name, value), shape)
    if array.dtype is _FLOAT64 and (flags := array.flags).c_contiguous and flags.aligned:
        return array
    fits_memory(name, array.size * 8)
    return np.array(array, np.float64, order="C")


def columns(name: str, value: ArrayLike, count: int, width: int) -> Floats:
    """`floats` of shape (count, width). A single column may come as a vector."""
    if width == 1 and (value := numeric(name, value)).shape == (count,):
        value = value[:, None]
    return floats(name, value, (count, width))


def row_width(array: Array, count: int) -> int:
    """Of what should be `count` rows. If they came as columns, that is said when the shape is checked."""
    return 1 if array.ndim < 2 else array.shape[len(array) == count]


def scores(name: str, value: ArrayLike, count: int) -> Floats:
    """`floats` of shape (count,), which may come as a column."""
    array = value if type(value) is np.ndarray else numeric(name, value)
    return floats(name, array[:, 0] if array.shape == (count, 1) else array, (count,))


def score(name: str, value: ArrayLike | None) -> float:
    """One number, in any array that holds nothing else. None becomes NaN."""
    array = numeric(name, math.nan if value is None else value)
    if array.size != 1:
        raise ValueError(f"{name} must be one number, got shape {array.shape}")
    return float(array.item())


def finite(name: str, value: ArrayLike, shape: Shape) -> Floats:
    array = floats(name, value, shape)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must be finite, got {array[~np.isfinite(array)][0]}")
    return array


def within(name: str, value: ArrayLike, bounds: Floats, *, single: bool = False) -> Floats:
    """A copy of one or more solutions that lie within their bounds."""
    solutions = finite(name, value, (len(bounds),) if single else (None, len(bounds))).copy()
    if not len(solutions):
        raise ValueError(f"{name} must hold at least one solution")
    outside = np.argwhere((solutions < bounds[:, 0]) | (solutions > bounds[:, 1]))
    if len(outside):
        place = outside[0].tolist()
        raise ValueError(
            f"{name}{place} is {solutions[*place]}, outside its bounds {bounds[place[-1]].tolist()}"
        )
    return solutions


def intervals(name: str, value: Any, count: int | None = None) -> Floats:
    """Finite (low, high) pairs, one a row."""
    pairs = _pairs(name, value, count)
    for axis, (low, high) in enumerate(pairs.tolist()):
        _refuse_empty_interval(f"{name}[{axis}]", low, high)
    return pairs


def bounds(value: Any, count: int | None = None, *, open_ended: bool = False) -> Floats:
    """Like `intervals`, but equal ends fix a gene. With `open_ended`, None or infinity leaves a side open."""
    if open_ended and isinstance(value, list | tuple):
        value = [_close(pair) for pair in value]
    pairs = _pairs("bounds", value, count)
    for axis, (low, high) in enumerate(pairs.tolist()):
        is_open = open_ended and low < high and (math.isinf(low) or math.isinf(high))
        if not (is_open or (low == high and math.isfinite(low))):
            _refuse_empty_interval(f"bounds[{axis}]", low, high)
    if (pairs[:, 0] == pairs[:, 1]).all():
        raise ValueError(
            "bounds fix every gene, since each low equals its high, so there is nothing to search"
        )
    return pairs


def _pairs(name: str, value: Any, count: int | None) -> Floats:
    pairs = floats(name, value, (count, 2)).copy()
    if not len(pairs):
        raise ValueError(f"{name} must hold at least one (low, high) pair")
    return pairs


def _refuse_empty_interval(name: str, low: float, high: float) -> None:
    if not 1e-300 < high - low < math.inf:
        raise ValueError(f"{name} must be a finite (low, high) with low < high, got {(low, high)}")


def _close(pair: Any) -> Any:
    if pair is None:
        return -math.inf, math.inf
    if isinstance(pair, list | tuple) and len(pair) == 2:
        return -math.inf if pair[0] is None else pair[0], math.inf if pair[1] is None else pair[1]
    return pair


def images(name: str, value: ArrayLike, *, colour: bool = False) -> NDArray[np.bool_] | NDArray[np.float32]:
    """A batch of images: bool if black and white (bool, 0/1 or 0/255), else float32 in [0, 1].

    Levels run to 1 in reals and to 255 in integers. With `colour`, a last axis may hold red, green and blue.
    """
    array = numeric(name, value)
    is_colour = colour and array.ndim == 4
    shaped(name, array, (None, None, None, 3) if is_colour else (None, None, None))
    if 0 in array.shape[1:]:
        raise ValueError(f"{name} must be at least one pixel high and wide, got shape {array.shape}")
    fits_memory(name, array.size)
    lit = np.ascontiguousarray(array) if array.dtype.kind == "b" else black_and_white(array)
    if lit is not None:
        return lit.astype(np.float32) if is_colour else lit
    white = 1 if array.dtype.kind == "f" else 255
    if not (array.min() >= 0 and array.max() <= white):
        raise ValueError(f"{name} must lie in [0, {white}], got values from {array.min()} to {array.max()}")
    return np.ascontiguousarray(array / white, np.float32)


def black_and_white(array: Array, whites: tuple[int, ...] = (0, 1, 255)) -> NDArray[np.bool_] | None:
    """Which entries are set, if every one is either 0 or the same one of `whites`."""
    top = array.max(initial=0)
    if top.item() not in whites:
        return None
    lit = np.ascontiguousarray(array != 0)
    return lit if top == 0 == array.min(initial=0) or np.array_equal(array == top, lit) else None


def bitmaps(name: str, value: ArrayLike) -> NDArray[np.bool_]:
    array = images(name, value)
    if array.dtype.kind != "b":
        raise ValueError(f"{name} must be black and white (bool, 0/1 or 0/255), but has grey levels")
    return array.view(np.bool_)
