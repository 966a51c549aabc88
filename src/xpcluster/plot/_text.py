"""Users' text, shown as typed and at a size that fits."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import Locator

from ._canvas import MUTED, NORMAL, SMALL, TINY, room
from ._fonts import drawable, families

LEADING = 1.1  # the least distance between two lines of text, in font sizes
LEGEND_ROWS = 20
_LONGEST = 48


def verbatim(*texts: str) -> dict[str, Any]:
    """The style that draws these texts as they are."""
    return {"parse_math": False, "usetex": False, "fontfamily": families("".join(texts))}


def shown(name: Any) -> str:
    """A name on one line. One that would crowd out the panel loses its middle."""
    text = drawable(" ".join(str(name).splitlines()))
    half = _LONGEST // 2
    return text if len(text) <= _LONGEST else f"{text[:half]}…{text[1 - half :]}"


def widest(names: Iterable[str], size: float = NORMAL) -> float:
    """The width in inches of the widest name."""
    names = list(filter(None, names))
    font = FontProperties(family=families("".join(names)), size=size)
    measure = text_to_path.get_text_width_height_descent
    return max((measure(name, font, False)[0] for name in names), default=0) / 72


def size_for(pitch: float) -> float:
    """The font size for lines so many inches apart."""
    return float(np.clip(72 * pitch / LEADING / 1.12, TINY, NORMAL))


def lines_fit(pitch: float) -> bool:
    return 72 * pitch >= LEADING * TINY


def wrapped(text: str, inches: float, size: float) -> str:
    letters = len(text) * inches / max(widest([text], size), 1e-9)
    return text if letters >= len(text) else textwrap.fill(text, max(8, int(0.95 * letters)))


def name_ticks(axis: Axis, places: Any, names: Sequence[str], pitch: float) -> None:
    """Name `places`, which are about `pitch` inches apart. Wide names on x are turned upright."""
    style: dict[str, Any] = {"fontsize": size_for(pitch), **verbatim(*names)}
    depth = LEADING * style["fontsize"] / 72
    if axis is axis.axes.xaxis:
        if (width := widest(names, style["fontsize"]) + 0.02) <= pitch:
            depth = width
        else:
            style["rotation"] = 90
    axis.set_ticks(places, names, **style)
    axis.set_major_locator(_Uncrowded(places, depth))


def note(where: Any, sentences: Iterable[str], share: float = 0.62) -> None:
    """Say what was sampled or left out, under a figure, or under a panel that is left about
    `share` of its room by names and legends."""
    text = drawable(" ".join(filter(None, sentences)))
    if not text:
        return
    style = {"fontsize": SMALL, "color": MUTED, "gid": "note", **verbatim(text)}
    if isinstance(where, Axes):
        text = wrapped(text, share * room(where)[0], SMALL)
        under = (0.5, 0), (0, -4), ("axes fraction", where.xaxis.label), "offset points"
        where.annotate(text, *under, ha="center", va="top", **style)
    else:
        where.supxlabel(wrapped(text, 0.92 * where.bbox.width / where.dpi, SMALL), **style)


def take_notes(figure: Figure) -> list[str]:
    """Take the notes off a figure, for its caption."""
    owners: list[Any] = [figure, *figure.axes]
    notes = [text for owner in owners for text in owner.texts if text.get_gid() == "note"]
    sentences = [" ".join(text.get_text().split()) for text in notes]
    for text in notes:
        text.set(text="", visible=False, in_layout=False)
    return sentences


def legend(ax: Axes, handles: Sequence[Artist], names: Sequence[str]) -> None:
    """A key to the clusters, right of the panel."""
    rows = max(3, min(LEGEND_ROWS, int((room(ax)[1] - 0.9) * 72 / (1.45 * SMALL))))
    key = ax.legend(
        handles,
        ["x"] * len(names),  # set below, so that neither "_a" nor "$a$" is interpreted
        title="Cluster",
        ncols=math.ceil(len(names) / rows),
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        alignment="left",
        frameon=False,
        fontsize=SMALL,
        title_fontsize=NORMAL,
        borderaxespad=0,
        labelspacing=0.4,
        columnspacing=1,
        handlelength=1.2,
        handletextpad=0.4,
    )
    for text, name in zip(key.get_texts(), names, strict=True):
        text.set(text=name, **verbatim(name))


def legend_width(names: Sequence[str]) -> float:
    return math.ceil(len(names) / LEGEND_ROWS) * (widest(names, SMALL) + 0.3)


def number(value: float, decimals: int = 2) -> str:
    return f"{value:z.{decimals}f}".replace("-", "\N{MINUS SIGN}")


class _Uncrowded(Locator):
    """Every place, or every so many if the axis turns out too short when it is drawn."""

    def __init__(self, places: Any, depth: float) -> None:
        self.places, self.depth = list(places), depth

    def __call__(self) -> Sequence[float]:
        axis: Any = self.axis
        if len(self.places) < 2:
            return self.places
        box = axis.axes.bbox
        inches = (box.width if axis is axis.axes.xaxis else box.height) / axis.axes.figure.dpi
        pitch = np.diff(self.places).min() * inches / np.ptp(axis.get_view_interval())
        return self.places[:: max(1, math.ceil(self.depth / max(pitch, 1e-6)))]
