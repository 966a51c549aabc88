"""A finished figure as PNG and PDF, from one layout.

`savefig` lays a figure out in a trial drawing before each real one, since it may have changed.
"""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.text import Text

from .._core import threads
from ._cell_numbers import CellNumbers
from ._fonts import needs_other_fonts
from ._lean_fonts import LeanFonts

_NO_LAYOUT: Any = {"figure.autolayout": False, "figure.constrained_layout.use": False}


def export(figure: Figure, png: Path, pdf: Path, fonts: LeanFonts) -> None:
    """Write both files, the PNG at the figure's own dpi. The figure is of no use afterwards."""
    canvas = FigureCanvasAgg(figure)
    _measure_ticks_once(figure)
    with _images_as_meshes(figure):
        canvas.draw()
    pixels, dpi = canvas.buffer_rgba(), figure.dpi
    with mpl.rc_context(_NO_LAYOUT):  # "none" would leave an engine, and so the trial drawing
        figure.set_layout_engine(None)
    # Compression releases the GIL, so it goes on beside the second drawing.
    jobs = lambda: _save_pdf(figure, pdf, fonts), lambda: _save_png(pixels, png, dpi)
    threads.map(lambda job: job(), jobs)


@contextmanager
def _images_as_meshes(figure: Figure) -> Iterator[None]:
    """matplotlib would colour every pixel of a heat map in floating point, and not every cell."""
    meshes = {}
    for ax in figure.axes:
        for image in ax.images:
            if (cells := image.get_array()) is not None and cells.ndim == 2:
                left, right, bottom, top = image.get_extent()
                ends = (top, bottom) if image.origin == "upper" else (bottom, top)
                xs, ys = (
                    np.linspace(left, right, cells.shape[1] + 1),
                    np.linspace(*ends, len(cells) + 1),
                )
                mesh = QuadMesh(np.dstack(np.meshgrid(xs, ys)), array=cells, antialiased=False)
                mesh.set(cmap=image.cmap, norm=image.norm, edgecolor="none", zorder=image.zorder)
                meshes[image] = ax.add_collection(mesh, autolim=False)
                image.set_visible(False)
    yield
    for image, own in meshes.items():
        own.remove()
        image.set_visible(True)


def _measure_ticks_once(figure: Figure) -> None:
    """matplotlib goes through an axis's ticks again for each spine, and for an empty label."""
    for ax in figure.axes:
        ax.spines[:].set_in_layout(False)
        # A note hangs from the label of x.
        for axis in [ax.yaxis] if ax.texts else [ax.xaxis, ax.yaxis]:
            if not axis.get_label_text():
                axis.set_label_coords(0.5, 0.5)


def _save_png(pixels: Any, path: Path, dpi: float) -> None:
    """A figure is mostly runs of one colour, on which a deeper search gains little."""
    imsave(path, pixels, dpi=dpi, pil_kwargs={"compress_type": zlib.Z_RLE})


def _save_pdf(figure: Figure, path: Path, fonts: LeanFonts) -> None:
    texts = [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]
    # Journals refuse the Type 3 fonts that matplotlib embeds by default. But as Type 42 it embeds
    # OpenType fonts wrongly, and most of those for other scripts are such.
    type_3 = needs_other_fonts("".join(text.get_text() for text in texts))
    if not (type_3 or mpl.rcParams["pdf.use14corefonts"]):
        for text in texts:
            text.set_fontproperties(fonts.for_text(text.get_text(), text.get_fontproperties()))
        for cells in figure.findobj(CellNumbers):
            cells.font = fonts.for_text("".join(cells.numbers), cells.font)
    with mpl.rc_context({"pdf.fonttype": 3 if type_3 else 42}):
        figure.savefig(path, metadata={"CreationDate": None})
