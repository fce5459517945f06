"""Tells users' code from ours, so that errors and warnings point to the right place."""

import inspect
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

PACKAGE = Path(__file__).parents[1]
_MARK = "raised_by_users_code"

Returned = TypeVar("Returned")


def call(function: Callable[..., Returned], /, *arguments: Any, **named: Any) -> Returned:
    """Call a user's function, and mark what it raises for `has_raised`."""
    try:
        return function(*arguments, **named)
    except Exception as error:
        vars(error)[_MARK] = True
        raise


def has_raised(error: BaseException) -> bool:
    return _MARK in vars(error)


def parameter_names(function: Callable[..., Any], *, required: bool = False) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # many compiled functions publish no signature
        return []
    named = (each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD))
    return [each.name for each in named if not required or each.default is each.empty]


def warn(message: str) -> None:
    """Give a RuntimeWarning at the line that called into qdfast."""
    frame, level, outermost = inspect.currentframe(), 1, 1
    while frame:
        level += 1
        outermost = level if Path(frame.f_code.co_filename).is_relative_to(PACKAGE) else outermost
        frame = frame.f_back
    warnings.warn(message, RuntimeWarning, stacklevel=outermost)
