"""Shows the progress of long calls on stderr, when asked: as a bar in a terminal, and else as lines."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

Update = Callable[[float, str], None]
"""Takes how much is done, and a note to show beside it."""

_REDRAW_SECONDS = 0.1
_LINE_SECONDS = (1.0, 60.0)
"""The pause between lines grows from the first to the second, so that a long log stays short."""


class _Lines:
    def __init__(self, title: str, total: float) -> None:
        self._title, self._total, self._started = title, total, time.monotonic()

    def show(self, done: float, note: str) -> float:
        """Returns the seconds until the next is due."""
        elapsed, share = time.monotonic() - self._started, min(1, done / self._total) if self._total else 1
        line = f"{self._title}: {share:.0%} after {timedelta(seconds=int(elapsed))}"
        print(
            f"{line}, {note}\n", end="", file=sys.stderr, flush=True
        )  # one write, which no worker can split
        return min(max(_LINE_SECONDS[0], elapsed / 2), _LINE_SECONDS[1])

    def close(self) -> None:
        pass


class _Bar:
    """It has no thread, whose lock a forked worker could inherit, and it leaves `sys.stdout` alone."""

    def __init__(self, title: str, total: float) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

        self._bar = Progress(
            "{task.description}",
            BarColumn(16),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            TextColumn("{task.fields[note]}", markup=False),
            console=Console(stderr=True, force_jupyter=False),
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._task = self._bar.add_task(title, total=total, note="")

    def show(self, done: float, note: str) -> float:
        self._bar.start()
        self._bar.update(self._task, completed=done, note=note, refresh=True)
        return _REDRAW_SECONDS

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()


@contextmanager
def progress_bar(title: str, total: float, show: bool) -> Iterator[Update]:
    """Nothing appears before the first update, and the last one is always shown."""
    if not (show and sys.stderr):
        yield lambda done, note: None
        return
    display = (_Bar if sys.stderr.isatty() else _Lines)(title, total)
    due, unshown = 0.0, None

    def update(done: float, note: str) -> None:
        nonlocal due, unshown
        unshown = done, note
        if time.monotonic() >= due:
            due, unshown = time.monotonic() + display.show(done, note), None

    try:
        yield update
    finally:
        if unshown:
            display.show(*unshown)
        display.close()
