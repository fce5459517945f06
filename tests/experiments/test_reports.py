"""Reports, opened in a real browser."""

import csv
import json
import shutil
import sys

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from qdfast.experiments import arm_paper
from qdfast.experiments.options import AutoVEOptions, ChangeableOptions, MetaOptions, StudyOptions
from qdfast.experiments.reports import write_report
from qdfast.experiments.runs import autove, meta
from qdfast.experiments.studies import conduct
from small_studies import shrink

CHROMIUM = shutil.which("chromium")
MARKUP = "<b>x</b><script>console.error(1)</script>"


@pytest.fixture
def opened():
    """Opens a folder's report. At the end, nothing may have been fetched or logged."""
    if not CHROMIUM:
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        page, events = playwright.chromium.launch(executable_path=CHROMIUM).new_page(), []
        page.on("request", lambda request: request.url.endswith("report.html") or events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(error))

        def visit(folder):
            write_report(folder)
            page.goto((folder / "report.html").as_uri())
            assert min(page.evaluate("[...document.images].map(image => image.naturalWidth)")) > 0
            return page

        yield visit
    assert events == []


def shapes_run(folder):
    autove.run(
        folder, None, AutoVEOptions(measures="pixels", generations=5, capacity=30), ChangeableOptions(), "cpu"
    )


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def hover(page, row):
    dot = page.locator("#archive circle").nth(row)
    dot.hover(force=True)
    assert page.inner_text("#details").startswith(f"Row {row} ")


def test_hovering_shows_each_shape(opened, tmp_path):
    shapes_run(tmp_path)
    page = opened(tmp_path)
    dark_pixels = """async () => {
        const image = document.getElementById("shape"), canvas = new OffscreenCanvas(64, 64).getContext("2d");
        await image.decode();
        canvas.drawImage(image, 0, 0);
        return canvas.getImageData(0, 0, 64, 64).data.filter(level => level === 0).length / 3;
    }"""
    with np.load(tmp_path / "elites.npz") as elites:
        for row in 3, 17:
            hover(page, row)
            assert page.evaluate(dark_pixels) == elites["bitmap"][row].sum()
        assert [float(row["objective"]) for row in table(tmp_path / "elites.csv")] == elites[
            "objective"
        ].tolist()
        assert set(elites) == {"solution", "objective", "measures", "bitmap"}
    assert "selects on the same distance" in page.inner_text("body")


def test_hovering_shows_each_pose(opened, tmp_path):
    meta.run(tmp_path, MetaOptions(evaluations=50_000, feature_map="selection"))
    page = opened(tmp_path)
    hover(page, 40)
    gripper = np.array(page.get_attribute("#pose polyline", "points").split()[-1].split(","), float)
    with np.load(tmp_path / "elites.npz") as elites:
        np.testing.assert_allclose(
            gripper * [1, -1], arm_paper.arm.evaluate(elites["solution"]).position[40], atol=1e-3
        )


def test_a_study_shows_its_claims(opened, tmp_path, monkeypatch):
    shrink(monkeypatch, "feature-maps")
    conduct("feature-maps", tmp_path, StudyOptions(repeats=1), say=print)
    page = opened(tmp_path)
    assert page.locator(".verdict").all_inner_texts() == [
        row["verdict"] for row in table(tmp_path / "claims.csv")
    ]
    assert page.locator(".verdict").count() == 12
    assert page.locator("figure").count() == len(list(tmp_path.glob("*.png"))) == 2
    assert len(table(tmp_path / "runs.csv")) == 8


@pytest.mark.parametrize(
    "name",
    ["=1+1", pytest.param("<b>x", marks=pytest.mark.skipif(sys.platform == "win32", reason="no such name"))],
)
def test_users_text_stays_text(opened, tmp_path, name):
    shapes_run(folder := tmp_path / name)
    settings = json.loads((folder / "settings.json").read_text())
    (folder / "settings.json").write_text(json.dumps(settings | {"objective": MARKUP}))
    page = opened(folder)
    assert page.inner_text("h1").endswith(name)
    assert MARKUP in page.inner_text("body")
    assert page.locator("b").count() == 0
    (row,) = table(folder / "summary.csv")
    assert (row["name"], row["objective"]) == ("'=1+1" if name == "=1+1" else name, MARKUP)


def test_an_unfinished_or_foreign_folder_is_explained(tmp_path):
    with pytest.raises(ValueError, match="holds no qdfast run"):
        write_report(tmp_path)
    shapes_run(tmp_path)
    (tmp_path / "summary.json").unlink()
    with pytest.raises(ValueError, match="not finished"):
        write_report(tmp_path)
