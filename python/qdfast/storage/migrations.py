"""Brings the state in an older file up to date, before anything reads it or compares its settings."""

from collections.abc import Callable
from typing import Any

Migration = Callable[[dict[str, Any]], dict[str, Any]]

MIGRATIONS: list[dict[str, Migration]] = []
"""The first entry leads from version 1 to 2, and so on. A kind of file that it leaves out did not change."""

FORMAT_VERSION = len(MIGRATIONS) + 1


def upgrade(version: int, kind: str, state: dict[str, Any]) -> dict[str, Any]:
    for by_kind in MIGRATIONS[version - 1 :]:
        state = by_kind[kind](state) if kind in by_kind else state
    return state
