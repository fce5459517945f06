"""Writes the page. Users' text stays text in it."""

import base64
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from qdfast._base.files import replacing

PAGE = "report.html"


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


def data_url(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def _shown(value: object) -> object:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:z.4g}"
    return "" if value is None else value
