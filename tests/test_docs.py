"""The manual's code runs, its commands parse, and its links lead somewhere."""

import inspect
import os
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

import qdfast as qd
from qdfast import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RELEASED_PAGES = sorted((ROOT / "tests/data").glob("manual-*/*.md"))

pytestmark = pytest.mark.filterwarnings("ignore:the VAE's validation loss", "ignore:evaluate raised Floating")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def scripts():
    """Of today's manual and of every released one. A script that has not changed is run once."""
    pages = {"\n".join(blocks(page, "python")): page for page in RELEASED_PAGES + PAGES}
    return [pytest.param(code, id=f"{page.parent.name}/{page.name}") for code, page in pages.items() if code]


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore:.*use of fork:DeprecationWarning")
@pytest.mark.filterwarnings(r"ignore:measure 0 spans .* \(0, 60\)")  # the beams in the manual of 0.1.0
@pytest.mark.parametrize("code", scripts())
def test_a_pages_python_runs_as_one_script(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "page.py"
    script.write_text(code, "utf-8")
    runpy.run_path(os.fspath(script), run_name="__main__")
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_links(page):
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *words = shlex.split(line, comments=True)
        if program == "qdfast":
            cli.app.parse_args(words, exit_on_error=False)
        elif program == "make":
            assert f"\n{words[0]}:" in (ROOT / "Makefile").read_text()
        elif program == "python":
            assert (ROOT / words[0]).is_file()
    for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


def test_the_api_reference_is_current_and_complete():
    generator = runpy.run_path(os.fspath(ROOT / "docs/make_api.py"))
    assert generator["PAGE"].read_text("utf-8") == generator["text"](), "run make api-docs"
    assert set(qd.__all__) - {"__version__"} <= set(" ".join(generator["SECTIONS"].values()).split())


def test_the_readme_shows_the_first_example():
    assert blocks(ROOT / "README.md", "python")[0] == (ROOT / "examples/first.py").read_text()


def run_example(name, monkeypatch, capsys, *arguments):
    """What it prints, and the percentages in that."""
    monkeypatch.setattr(sys, "argv", ["", *arguments])
    runpy.run_path(os.fspath(ROOT / "examples" / name), run_name="__main__")
    printed = capsys.readouterr().out
    return printed, [float(share) for share in re.findall(r": (\S+)%", printed)]


def test_the_throwing_example_finds_the_landing_point(monkeypatch, capsys):
    printed, (evolved, picked) = run_example(
        "throws_in_the_wind.py", monkeypatch, capsys, "--evaluations", "300000"
    )
    assert printed.startswith("Chosen: east and north\n")
    assert picked == pytest.approx(87.5, abs=3)
    assert evolved > 0.98 * picked


def test_the_paint_example_beats_every_pair(monkeypatch, capsys, tmp_path):
    picture = tmp_path / "chart.png"
    arguments = "--evaluations", "15000", "--picture", os.fspath(picture)
    _, (best_pair, evolved) = run_example("paint_chart.py", monkeypatch, capsys, *arguments)
    assert evolved > 1.15 * best_pair > 30
    assert picture.is_file()


def test_every_public_signature_can_be_inspected():
    """An annotation that names a type which is imported late must be in quotes for that."""
    public = [each for name in qd.__all__ if callable(each := getattr(qd, name))]
    methods = [each for owner in public for _, each in inspect.getmembers(owner, inspect.isfunction)]
    signatures = [inspect.signature(each) for each in (*methods, *filter(inspect.isfunction, public))]
    assert any("vae" in each.parameters for each in signatures)
