"""The command line."""

from qdfast.cli.commands import app
from qdfast.cli.entry import main

__all__ = ["app", "main"]
