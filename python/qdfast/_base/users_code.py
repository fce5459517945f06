"""Tells users' code from ours, so that errors and warnings point to the right place."""

import inspect
import warnings
from annotationlib import Format
from collections.abc import Callable
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]
_MARK = "raised_by_users_code"


def call[Returned](function: Callable[..., Returned], /, *arguments: Any, **named: Any) -> Returned:
    """Call a user's function, and mark what it raises for `has_raised`."""
    try:
        return function(*arguments, **named)
    except Exception as error:
        vars(error)[_MARK] = True
        raise


def has_raised(error: BaseException) -> bool:
    return _MARK in vars(error)


def parameter_names(function: Callable[..., Any], *, required: bool = False) -> list[str]:
    named = (
        each for each in _parameters(function) if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    )
    return [each.name for each in named if not required or each.default is each.empty]


def asks_for(function: Callable[..., Any], name: str) -> bool:
    """Whether a parameter after the first has this name, and no value of the user's: no default but None."""
    return any(
        each.name == name and (each.default is each.empty or each.default is None)
        for each in _parameters(function)[1:]
    )


def accepts(function: Callable[..., Any], count: int) -> bool:
    """Whether it can be called with this many arguments, as far as its signature tells."""
    try:
        inspect.signature(function, annotation_format=Format.FORWARDREF).bind(*[None] * count)
    except (TypeError, ValueError) as error:
        return isinstance(error, ValueError)
    return True


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        # An annotation may name a type that is imported only for the type checker.
        return list(inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values())
    except ValueError:  # many compiled functions publish no signature
        return []


def warn(message: str) -> None:
    """Give a RuntimeWarning at the line that called into qdfast."""
    frame, level, outermost = inspect.currentframe(), 1, 1
    while frame:
        level += 1
        outermost = level if Path(frame.f_code.co_filename).is_relative_to(PACKAGE) else outermost
        frame = frame.f_back
    warnings.warn(message, RuntimeWarning, stacklevel=outermost)
