"""The kinds of value that a gene or a measure can take."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.space.text import from_text, to_text

MOST_EXACT = 10**11
"""The largest integer, since a gene on a log scale has twelve digits."""
_TAKEN_NAMES = ("solution", "objective", "measures", "violation")


@dataclass(frozen=True)
class Real:
    """A number from `low` to `high`. With `log`, each factor of ten counts alike.

    Leave out both ends to have a measure's range learned.
    """

    low: float | None = None
    high: float | None = None
    _: KW_ONLY
    log: bool = False
    kind: ClassVar[str] = "real"

    def __post_init__(self) -> None:
        checks.instance("log", self.log, bool)
        for name, open_end in ("low", -math.inf), ("high", math.inf):
            given = getattr(self, name)
            is_open = given is None or (isinstance(given, float) and given == open_end)
            object.__setattr__(self, name, None if is_open else self._checked(name, given))
        if self.log and any(end is not None and end < 1e-300 for end in (self.low, self.high)):
            raise ValueError(f"a log scale needs a range above 0, got {self}")
        if self.ends[0] > self.ends[1]:
            raise ValueError(f"low must not be above high, got {self}")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.low}, {self.high}{', log=True' if self.log else ''})"

    @property
    def ends(self) -> tuple[float, float]:
        """The lowest and the highest number that stands for a value."""
        lowest = 0.0 if self.log else -math.inf
        return lowest if self.low is None else self.low, math.inf if self.high is None else self.high

    def numbers(self, name: str, values: Any) -> Floats:
        """What stands for each of a column of values, with NaN for None."""
        column = checks.numeric(name, values)
        return checks.floats(name, column[:, 0] if column.shape[1:] == (1,) else column, (None,))

    def values(self, numbers: Floats) -> Array:
        """The inverse of `numbers`."""
        return numbers.copy()

    def _checked(self, name: str, end: object) -> float:
        return checks.number(name, end)


class Integer(Real):
    """A whole number from `low` to `high`, both included. With `log`, each factor of ten counts alike."""

    kind = "integer"

    def numbers(self, name: str, values: Any) -> Floats:
        column = super().numbers(name, values)
        if len(fractions := column[np.isfinite(column) & (column != column.round())]):
            raise ValueError(f"{name} must be a whole number, got {fractions[0]}")
        return column

    def values(self, numbers: Floats) -> Array:
        """Reals if one is missing, or is a mean of noisy values."""
        is_whole = (np.abs(numbers) < 2**53).all() and (numbers == numbers.round()).all()
        return numbers.astype(np.int64 if is_whole else np.float64)

    def _checked(self, name: str, end: object) -> float:
        return checks.integer(name, end, -MOST_EXACT, MOST_EXACT)


class Choice:
    """One of some `options`: text, numbers, None, or lists and tuples of those."""

    kind = "choice"
    log = False

    def __init__(self, options: Iterable[Any]) -> None:
        if isinstance(options, str | bytes | set | frozenset) or not isinstance(options, Iterable):
            raise TypeError(f"options must be a list, got {options!r}")
        try:
            self.texts = tuple(map(to_text, options))
        except TypeError as error:
            raise TypeError(
                f"files could not hold these options, since {error}. Choose among names, and look the "
                "objects up in your function"
            ) from None
        self._numbers = {text: number for number, text in enumerate(self.texts)}
        self._is_immutable = not any(text[0] in "[{" for text in self.texts)
        if not len(self.texts) == len(self._numbers) > 0:
            raise ValueError(f"options must be one or more, and all different, got {self.options}")

    def __repr__(self) -> str:
        return f"Choice({self.options})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Choice) and self.texts == other.texts

    def __hash__(self) -> int:
        return hash(self.texts)

    @property
    def options(self) -> list[Any]:
        return [from_text(text) for text in self.texts]

    @property
    def ends(self) -> tuple[float, float]:
        return 0, len(self.texts) - 1

    def numbers(self, name: str, values: Any, *, is_strict: bool = True) -> Floats:
        """Unless it `is_strict`, an unknown value gives NaN too."""
        if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
            raise TypeError(f"{name} must have a value for each solution, got {values!r}")
        return np.array([self._number(name, value, is_strict) for value in values], float)

    def values(self, numbers: Floats) -> Array:
        is_known = np.isfinite(numbers)
        places = np.where(is_known, numbers, 0).round().clip(*self.ends).astype(np.intp)
        if self._is_immutable:
            column = self._column[places]
        else:  # a function might change a list that it is given
            column = object_array([from_text(self.texts[place]) for place in places])
        return column if is_known.all() else np.where(is_known, column, object_array([None]))

    @cached_property
    def _column(self) -> Array:
        kinds = set(map(type, self.options))
        return np.array(self.options) if kinds in ({bool}, {int}, {float}) else object_array(self.options)

    @cached_property
    def _numbers_in_tables(self) -> dict[object, list[int]]:
        found: dict[object, list[int]] = {}
        for number, option in enumerate(self.options):
            found.setdefault(_as_in_a_table(option), []).append(number)
        return found

    def _number(self, name: str, value: object, is_strict: bool) -> float:
        with suppress(TypeError, KeyError):
            return self._numbers[to_text(value)]
        # A table may have turned 1 into 1.0 or "1", "01" into 1, None into NaN, or a tuple into its text.
        is_missing = value is None or (isinstance(value, float) and math.isnan(value))
        if (
            len(numbers := self._numbers_in_tables.get(None if is_missing else _as_in_a_table(value), []))
            == 1
        ):
            return numbers[0]
        if is_strict and not is_missing:
            raise ValueError(f"{name} must be one of {self.options}, got {value!r}")
        return math.nan


Variable = Real | Choice
Described = dict[str, Any]
"""A variable and its name, as a file holds them."""


def object_array(items: Sequence[Any]) -> Array:
    """A vector, even if the items are sequences."""
    return np.fromiter(items, object, len(items))


def is_described(given: object) -> bool:
    """Whether `bounds` or `ranges` has names or variables, and is no plain list of pairs."""
    if isinstance(given, list | tuple):
        return any(isinstance(each, Variable) for each in given)
    return isinstance(given, Mapping)


def parse(what: str, given: Any) -> tuple[tuple[str, ...], list[Variable]]:
    """The names, if there are any, and the variables of `bounds` or `ranges`. A pair stands for a `Real`."""
    names = check_names(what, given) if isinstance(given, Mapping) else ()
    variables: list[Variable] = []
    for key in names or range(len(given)):
        entry, where = given[key], f"{what}[{key!r}]"
        if isinstance(entry, Choice) and not names:
            raise TypeError(f"{where} is a Choice, which needs a name: give {what} as a dict")
        try:
            is_pair = isinstance(entry, list | tuple | np.ndarray) and len(entry) == 2
            if not (is_pair or entry is None or isinstance(entry, Variable)):
                raise TypeError(f"got {entry!r}")
            variables.append(Real(*entry) if is_pair else entry or Real())
        except (TypeError, ValueError) as error:
            raise type(error)(
                f"{where} must be a (low, high) pair, a qd.Real, a qd.Integer or a qd.Choice: {error}"
            ) from None
    return names, variables


def check_names(what: str, names: Iterable[object]) -> tuple[str, ...]:
    found = tuple(str(checks.instance(f"each name in {what}", name, str)) for name in names)
    if not len(found) == len(set(found)) > 0 or "" in found:
        raise ValueError(f"{what} needs one or more names, all different and none empty, got {list(found)}")
    if taken := [name for name in found if name in _TAKEN_NAMES]:
        raise ValueError(f"{what} cannot use the name {taken[0]!r}, which every table has a column for")
    return found


def refuse_other_names(what: str, given: Iterable[object], names: Sequence[str], source: str = "") -> None:
    """`source` is the argument that gave the `names`."""
    given = list(given)
    if unknown := [name for name in given if name not in names]:
        raise ValueError(
            f"{what} has the unknown name {unknown[0]!r}; the names{source and f' in {source}'} are "
            f"{list(names)}"
        )
    if len(given) < len(names):
        raise ValueError(f"{what} lacks {', '.join(repr(name) for name in names if name not in given)}")


def with_labels(value: Any) -> Any:
    """A named tuple, a DataFrame or a Series as a dict, if its labels are names. Anything else passes."""
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict()
    if isinstance(value, np.ndarray) and value.dtype.names:
        return {name: value[name] for name in value.dtype.names}
    if hasattr(value, "to_numpy") and hasattr(value, "keys"):
        names = list(value.keys())
        return (
            {name: value[name] for name in names} if all(isinstance(name, str) for name in names) else value
        )
    return value


def describe(names: Sequence[str], variables: Sequence[Variable]) -> list[Described]:
    def settings(each: Variable) -> Described:
        if isinstance(each, Choice):
            return {"options": list(each.texts)}
        return {"low": each.low, "high": each.high, "log": each.log}

    labels: Sequence[str | None] = names or [None] * len(variables)
    pairs = zip(labels, variables, strict=True)
    return [{"variable": name, "kind": each.kind, **settings(each)} for name, each in pairs]


def undescribe(described: Any) -> Any:
    """The `bounds` or `ranges` that `describe` was given. Anything else passes as it is."""

    def variable(each: Described) -> Variable:
        if each["kind"] == Choice.kind:
            return Choice(map(from_text, each["options"]))
        return {Real.kind: Real, Integer.kind: Integer}[each["kind"]](
            each["low"], each["high"], log=each["log"]
        )

    if not isinstance(described, list):
        return described
    if described[0]["variable"] is None:
        return [variable(each) for each in described]
    return {each["variable"]: variable(each) for each in described}


def box_of(variable: Variable) -> tuple[float, float]:
    """Its range, widened so that each whole number has an equal share."""
    (low, high), half = variable.ends, 0 if variable.kind == Real.kind else 0.5
    return low - half, high + half


def _as_in_a_table(value: Any) -> object:
    """What is left of a value once a CSV file has held it."""
    if not isinstance(value, str | int | float | np.generic | None):
        with suppress(TypeError):
            return to_text(value)
    text = str(value).removeprefix("'")
    with suppress(ValueError):
        return float(text)
    return None if text in ("", "None", "NA", "null") else text
