"""Imports point one way."""

import ast
from pathlib import Path

import qdfast

LAYERS = [
    {"_core"},
    {"_base"},
    {"space", "storage", "metrics"},
    {"images"},
    {"archives"},
    {"emitters", "problems"},
    {"search"},
    {"autove", "meta", "plot"},
    {"algorithms", "loading", "explorer"},
    {"experiments"},
    {"cli"},
    {"__main__", "__init__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "qdfast":
            yield from node.module.split(".")[1:2] or (alias.name for alias in node.names)


def test_each_module_imports_only_from_below():
    root = Path(*qdfast.__path__)
    for path in root.rglob("*.py"):
        own = path.relative_to(root).parts[0].removesuffix(".py")
        others = set(imported(path)) - {own}
        assert all(LEVEL[other] < LEVEL[own] for other in others), path
        assert own not in ("autove", "meta") or "problems" not in others, path
