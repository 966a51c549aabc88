"""The numbers in a heat map's cells, as one artist. Hundreds of `Text`s cost twice as much."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colors import to_rgba
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from .._core.devices import HostArray

_PRINT_DPI = 200


class CellNumbers(Artist):
    zorder = 3  # that of text

    def __init__(
        self, centers: HostArray, numbers: Sequence[str], inks: Sequence[str], size: float
    ) -> None:
        super().__init__()
        self.centers, self.numbers, self.inks = centers, numbers, inks
        self.font = FontProperties(size=size)
        self.set(gid="numbers", in_layout=False)

    def draw(self, renderer: Any) -> None:
        if not self.get_visible():
            return
        measure, distinct = renderer.get_text_width_height_descent, set(self.numbers)
        _, height, descent = measure("0", self.font, False)
        point = renderer.points_to_pixels(1)
        # Agg would set each number anew. In print an outline needs no hinting, and serves again.
        in_print = isinstance(renderer, RendererAgg) and 72 * point >= _PRINT_DPI
        outlines = {text: TextPath((0, 0), text, prop=self.font) for text in distinct if in_print}
        middles = {
            text: point * _middle(outlines[text])
            if in_print
            else measure(text, self.font, False)[0] / 2
            for text in distinct
        }
        inside = self.axes.bbox.contains if self.axes else lambda x, y: True
        centers, gc = self.get_transform().transform(self.centers).tolist(), renderer.new_gc()
        gc.set_linewidth(0)
        gc.set_snap(False)
        for (x, y), text, ink in zip(centers, self.numbers, self.inks, strict=True):
            if not inside(x, y):  # the user may have zoomed in
                continue
            left, baseline = x - middles[text], y - height / 2 + descent
            if in_print:
                place = Affine2D().scale(point).translate(left, baseline)
                renderer.draw_path(gc, outlines[text], place, to_rgba(ink))
                continue
            if renderer.flipy():
                baseline = renderer.get_canvas_width_height()[1] - baseline
            gc.set_foreground(ink)
            renderer.draw_text(gc, left, baseline, text, self.font, 0)
        gc.restore()
        self.stale = False


def _middle(outline: TextPath) -> float:
    xs = np.asarray(outline.vertices)[outline.codes != outline.CLOSEPOLY, 0]
    return (xs.min() + xs.max()) / 2
