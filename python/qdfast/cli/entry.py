"""Runs a command, and turns whatever ends it into one line and an exit status."""

import io
import sys
import traceback
import warnings
from pathlib import Path

from cyclopts import CycloptsError

from qdfast._base import signals, users_code
from qdfast.cli.commands import app, say


def main(arguments: list[str] | None = None) -> None:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # a path that the terminal cannot show is no reason to fail
            stream.reconfigure(errors="backslashreplace")
    try:
        with signals.guarded(), warnings.catch_warnings(action="default", category=RuntimeWarning):
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            app(arguments, exit_on_error=False, print_error=False)
    except (KeyboardInterrupt, signals.Terminated) as stop:
        say("stopped; the same command goes on from here")
        sys.exit(stop.code if isinstance(stop, signals.Terminated) else 130)
    except Exception as error:
        expected = isinstance(error, CycloptsError | ValueError | RuntimeError | OSError)
        say(
            f"error: {'' if expected else type(error).__name__ + ': '}{error}{_place(error)}{_culprit(error)}"
        )
        sys.exit(2 if isinstance(error, CycloptsError) else 1)


def _place(error: Exception) -> str:
    """Where it arose, if that is in the user's own code."""
    ours = users_code.PACKAGE, Path(sys.prefix), Path(sys.base_prefix)
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        file = Path(frame.filename)
        if file.is_file() and "site-packages" not in file.parts and not any(map(file.is_relative_to, ours)):
            return f" ({file.name}, line {frame.lineno})"
    return ""


def _culprit(error: Exception) -> str:
    solutions = vars(error).get("solutions")
    if solutions is None or not users_code.has_raised(error):
        return ""
    which = (
        f"the solution {solutions[0].tolist()}"
        if len(solutions) == 1
        else f"a batch of {len(solutions):,} shapes"
    )
    return f" on {which}; --skip-errors names such a shape, counts it as a failure and goes on"
