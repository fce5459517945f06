"""One self-contained HTML page for a run or a study."""

from pathlib import Path

from qdfast._base import checks
from qdfast.experiments.reports.run import report_run
from qdfast.experiments.reports.study import report_study
from qdfast.experiments.runs.folder import read_settings
from qdfast.explorer.page import PAGE
from qdfast.storage import State

__all__ = ["PAGE", "write_report"]


def write_report(folder: Path) -> State:
    """Write the page with its figures and tables beside it, and return the summary."""
    settings = read_settings(folder)
    command = checks.choice("command", settings["command"], ("autove", "meta", "study"))
    return report_study(folder, settings) if command == "study" else report_run(folder, settings)
