"""Writes tables for spreadsheets. Users' text stays text in them."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from qdfast._base.files import replacing
from qdfast.storage.format import State

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def write_csv(path: Path, rows: Sequence[State], names: Sequence[str] | None = None) -> None:
    names = column_names(rows) if names is None else names
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_inert, names))
    writer.writerows([_inert(row.get(name)) for name in names] for row in rows)
    with replacing(path) as file:
        file.write(
            text.getvalue().encode("utf-8-sig", errors="replace")
        )  # Excel needs the mark to read UTF-8


def column_names(rows: Iterable[State]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def rows_of(columns: Mapping[str, Any]) -> list[State]:
    """Each column is a list or a vector."""
    lists = [values if isinstance(values, list) else values.tolist() for values in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def unescaped(value: object) -> object:
    """Without the apostrophe that `write_csv` puts before what looks like a formula."""
    return value[1:] if isinstance(value, str) and value == _inert(value[1:]) != value[1:] else value


def _inert(value: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value
