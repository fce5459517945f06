"""Imports point one way, and no module uses another's private names."""

import ast
from pathlib import Path

import pytest

import qdfast

LAYERS = [
    {"_core"},
    {"_base"},
    {"space", "storage", "images", "metrics"},
    {"archives"},
    {"emitters", "problems"},
    {"search"},
    {"analysis"},
    {"autove", "meta", "plot"},
    {"algorithms", "loading", "explorer"},
    {"experiments"},
    {"cli"},
    {"__main__", "__init__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
ROOT = Path(*qdfast.__path__)
MODULES = {path: ast.parse(path.read_text("utf-8")) for path in ROOT.rglob("*.py")}


def imported(tree):
    """Each imported name of qdfast, as its parts after the first."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = (f"{prefix}{alias.name}".split(".") for alias in node.names)
            yield from (parts[1:] or ["__init__"] for parts in names if parts[0] == "qdfast")


def is_private(name):
    return name.startswith("_") and not name.endswith("__") and name not in ("_base", "_core")


def foreign_private_names(tree):
    """Ruff's SLF001 passes those that are imported or inherited."""
    nodes = list(ast.walk(tree))
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    defined = {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    defined |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    used = {node.attr for node in attributes} - defined - {"_asdict", "_replace"}
    return set(filter(is_private, used.union(*imported(tree))))


def wrong_imports(own, tree):
    """Those parts of qdfast that the part `own` imports and may not."""
    others = {parts[0] for parts in imported(tree)} - {own}
    barred = {"problems"} if own in ("autove", "meta") else set()
    return {other for other in others if LEVEL[other] >= LEVEL[own] or other in barred}


def test_each_module_imports_only_from_below():
    parts = {path: path.relative_to(ROOT).parts[0].removesuffix(".py") for path in MODULES}
    assert set(parts.values()) == LEVEL.keys() - {"_core"}
    for path, tree in MODULES.items():
        assert wrong_imports(parts[path], tree) == set(), path


@pytest.mark.parametrize(
    ("code", "wrong"),
    [
        ("import qdfast.cli", {"cli"}),
        ("import os, qdfast.cli.commands as commands", {"cli"}),
        ("import qdfast as qd", {"__init__"}),
        ("def late():\n    from qdfast.plot import archives", {"plot"}),
        ("from qdfast import problems, search", {"problems"}),
        ("import qdfast.archives, qdfast.meta.plan", set()),
    ],
)
def test_a_wrong_import_is_seen_in_every_form(code, wrong):
    assert wrong_imports("meta", ast.parse(code)) == wrong


def test_no_private_name_is_used_across_modules():
    assert {path: names for path, tree in MODULES.items() if (names := foreign_private_names(tree))} == {}


@pytest.mark.parametrize(
    "code", ["import qdfast.cli._x", "from qdfast.cli import _x", "from qdfast import cli; self._x"]
)
def test_these_checks_see_every_form(code):
    assert ([parts[0] for parts in imported(ast.parse(code))], foreign_private_names(ast.parse(code))) == (
        ["cli"],
        {"_x"},
    )
