"""The progress bar that long calls show when asked."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Update = Callable[[float, str], None]
"""Takes how much is done, and a note to show beside the bar."""


@contextmanager
def progress_bar(title: str, total: float, show: bool) -> Iterator[Update]:
    if not show:
        yield lambda done, note: None
        return
    from rich import progress
    from rich.console import Console

    columns = (*progress.Progress.get_default_columns(), progress.TextColumn("{task.fields[note]}"))
    with progress.Progress(*columns, console=Console(stderr=True), refresh_per_second=4) as bar:
        task = bar.add_task(title, total=total, note="")
        yield lambda done, note: bar.update(task, completed=done, note=note)
