"""The numbers in a heat map's cells, as one artist. Hundreds of `Text`s cost twice as much."""

from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.font_manager import FontProperties

from .._core.devices import HostArray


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
        measure = renderer.get_text_width_height_descent
        widths = {text: measure(text, self.font, False)[0] for text in set(self.numbers)}
        _, height, descent = measure("0", self.font, False)
        xs, ys = self.get_transform().transform(self.centers).T
        baselines = ys - height / 2 + descent
        if renderer.flipy():
            baselines = renderer.get_canvas_width_height()[1] - baselines
        inside = self.axes.bbox.contains if self.axes else lambda x, y: True
        gc = renderer.new_gc()
        for x, y, baseline, text, ink in zip(
            xs.tolist(), ys.tolist(), baselines.tolist(), self.numbers, self.inks, strict=True
        ):
            if inside(x, y):  # the user may have zoomed in
                gc.set_foreground(ink)
                renderer.draw_text(gc, x - widths[text] / 2, baseline, text, self.font, 0)
        gc.restore()
        self.stale = False
