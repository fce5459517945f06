"""Writes the page and its tables. Users' text stays text in both."""

import base64
import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from qdfast._base.files import replacing
from qdfast.storage import State

PAGE = "report.html"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def write_page(folder: Path, *, captions: Mapping[str, str], **content: Any) -> None:
    """`captions` names the PNG files in the folder to show."""
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["shown"] = _shown
    template = environment.from_string(resources.files(__package__).joinpath("page.html").read_text("utf-8"))
    figures = [
        (data_url((folder / f"{name}.png").read_bytes()), caption) for name, caption in captions.items()
    ]
    with replacing(folder / PAGE) as file:
        file.write(
            template.render(name=folder.resolve().name, figures=figures, **content).encode(errors="replace")
        )


def write_csv(path: Path, rows: Sequence[State]) -> None:
    names = column_names(rows)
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


def data_url(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def _inert(value: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS) else value


def _shown(value: object) -> object:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:z.4g}"
    return "" if value is None else value
