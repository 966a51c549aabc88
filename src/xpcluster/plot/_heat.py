"""A matrix as colours either side of zero."""

from collections.abc import Sequence

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes

from .._core.devices import HostArray
from ._canvas import FAINT, INK, NORMAL, SMALL, room
from ._cell_numbers import CellNumbers
from ._text import lines_fit, name_ticks, number, widest

# Inches for the colour bar, and for the labels above and below.
BESIDE, BELOW = 0.95, 0.75
_MOST_NUMBERS = 500
_LUMA = 0.299, 0.587, 0.114


def heat_map(
    ax: Axes, cells: HostArray, down: Sequence[str], across: Sequence[str], limit: float, title: str
) -> bool:
    """Cells carry their numbers if those fit. Returns whether every name fits."""
    # Purple and orange stay apart for colour-blind readers.
    shades = mpl.colormaps["PuOr_r"].with_extremes(bad=FAINT)
    image = ax.imshow(cells, shades, vmin=-limit, vmax=limit, aspect="auto", interpolation="none")
    width, height = room(ax)
    wide = (width := max(width - BESIDE - widest(down), 0.3)) / len(across)
    upright = widest(across) if widest(across) > wide else 0
    tall = (height := max(height - BELOW - upright, 0.3)) / len(down)
    name_ticks(ax.xaxis, range(len(across)), across, wide)
    name_ticks(ax.yaxis, range(len(down)), down, tall)
    ax.spines[:].set_visible(False)
    ax.grid(False)

    share = min(1, 2.2 / height)
    slot = ax.inset_axes((1 + 0.1 / width, (1 - share) / 2, 0.11 / width, share))
    bar = ax.figure.colorbar(image, cax=slot)
    bar.set_label(title, fontsize=NORMAL)
    slot.tick_params(labelsize=SMALL, length=2, width=0.6)
    slot.spines[:].set_linewidth(0.4)

    size = min(SMALL, 72 * wide / 3.6, 72 * tall / 1.3)
    if size >= 5 and cells.size <= _MOST_NUMBERS:
        values = cells[known := ~np.isnan(cells)]
        brightness = shades(0.5 + values / limit / 2)[:, :3] @ _LUMA
        inks = np.where(brightness < 0.52, "white", INK).tolist()
        texts = [number(value, 2 if abs(value) < 10 else 0) for value in values]
        ax.add_artist(CellNumbers(np.argwhere(known)[:, ::-1], texts, inks, size))
    return lines_fit(min(wide, tall))
