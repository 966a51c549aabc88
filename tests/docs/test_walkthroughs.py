"""The examples run, and the pages made from them are current."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import xpcluster as xc
from examples.pages import PAGES, render

DOCS = Path(__file__).parents[2] / "docs"


def images_of(page):
    return set(re.findall(r"images/([\w-]+\.png)", (DOCS / page).read_text("utf-8")))


@pytest.mark.parametrize(("script", "page"), PAGES.items())
def test_a_walkthrough_runs_and_matches_its_page(script, page, tmp_path):
    plt.switch_backend("agg")
    text = render(script, tmp_path)
    assert text == (DOCS / page).read_text("utf-8"), "run: python examples/redraw_docs.py"
    assert {path.name for path in tmp_path.iterdir()} == images_of(page)
    assert not plt.get_fignums()


def test_the_pages_show_exactly_the_committed_images():
    shown = set().union(*(images_of(page.name) for page in DOCS.glob("*.md")))
    assert shown == {path.name for path in (DOCS / "images").iterdir()}


def test_the_reference_names_every_figure():
    text = (DOCS / "figures.md").read_text("utf-8")
    assert [name for name in xc.plot.__all__ if f"`{name}(" not in text] == []
