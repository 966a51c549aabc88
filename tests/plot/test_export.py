"""A study's files are those that `savefig` would write, from less work."""

import io
from unittest import mock

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.image import imread
from matplotlib.textpath import TextPath

import xpcluster as xc
from tests.plot.drawn import table, tagged
from xpcluster.plot._export import export
from xpcluster.plot._lean_fonts import lean_fonts

DRAWINGS = {
    "boxplots": lambda X, labels, fig: xc.plot.boxplots(np.exp(X), labels, log=True, fig=fig),
    "profiles": lambda X, labels, fig: xc.plot.profiles(X, labels, top=3, ax=fig.add_subplot()),
    "clusters": lambda X, labels, fig: xc.plot.clusters(X, labels, ax=fig.add_subplot()),
}


def drawn(name):
    DRAWINGS[name](*table(60, 4, 2), figure := Figure(dpi=90))
    return figure


def pixels(figure):
    figure.savefig(file := io.BytesIO(), format="png")
    return imread(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("name", DRAWINGS)
def test_one_drawing_for_each_file(name, tmp_path):
    spy = mock.patch.object(Figure, "draw", autospec=True, side_effect=Figure.draw)
    with (
        spy as draw,
        lean_fonts() as fonts,
        mpl.rc_context({"figure.constrained_layout.use": True}),
    ):
        export(drawn(name), tmp_path / "a.png", tmp_path / "a.pdf", fonts)
    assert draw.call_count == 2
    assert (np.abs(imread(tmp_path / "a.png") - pixels(drawn(name))) > 0.1).mean() < 1e-3
    assert b"/FontFile2" in (pdf := (tmp_path / "a.pdf").read_bytes())
    assert b"/Type3" not in pdf


def test_a_lean_font_has_the_same_outlines_and_kerning():
    font, text = FontProperties(size=9), "AVATAR To \N{MINUS SIGN}0.25 µg"
    with lean_fonts() as fonts:
        lean = fonts.for_text(text, font)
        assert lean.get_file()
        assert not font.get_file()
        ours, theirs = (TextPath((0, 0), text, prop=each).vertices for each in (lean, font))
        np.testing.assert_allclose(ours, theirs, atol=0.02)
        assert fonts.for_text("Ångström", font) is font


@pytest.mark.parametrize(("size", "dpi"), [((4, 3), 100), ((7, 6), 100), ((4, 3), 300)])
def test_numbers_are_centred_in_their_cells_at_any_size(size, dpi):
    X, _ = table(60, 3, 2)
    ax = xc.plot.correlations(X, ax=Figure(dpi=dpi).add_subplot())
    ax.figure.set_size_inches(size)
    (cells,) = tagged(ax, "numbers")
    assert cells.numbers == [f"{r:.2f}".replace("-", "\N{MINUS SIGN}") for r in X.corr().stack()]
    pixels(ax.figure)
    ax.figure.set_layout_engine("none")
    written = pixels(ax.figure)
    cells.set_visible(False)
    ink = np.argwhere((written != pixels(ax.figure)).any(axis=2)[::-1])[:, ::-1] + 0.5
    own = ax.transData.inverted().transform(ink).round()
    for cell in np.ndindex(3, 3):
        marks = ink[(own == cell).all(axis=1)]
        middle = (marks.min(axis=0) + marks.max(axis=0)) / 2
        np.testing.assert_allclose(middle, ax.transData.transform(cell), atol=1.5)


def test_the_fonts_of_every_pdf_reader_may_be_chosen(tmp_path):
    with lean_fonts() as fonts, mpl.rc_context({"pdf.use14corefonts": True}):
        export(drawn("profiles"), tmp_path / "a.png", tmp_path / "a.pdf", fonts)
    assert b"/Helvetica" in (tmp_path / "a.pdf").read_bytes()
