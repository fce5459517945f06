"""The command line."""

from qdfast.cli.commands import app, main

__all__ = ["app", "main"]
