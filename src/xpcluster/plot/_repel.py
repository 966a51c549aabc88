"""Names beside points, placed each time the figure is drawn so that none overlaps at any size."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.text import Annotation, Text

from .._core.devices import HostArray
from ._text import verbatim

# Candidates, nearest first: a distance in points between the name and its anchor, and a direction.
_TURNS = np.radians(np.arange(24) * 15.0)
_DIRECTIONS = np.column_stack([np.cos(_TURNS), np.sin(_TURNS)])
_GAPS = np.array([3.0, 5, 8, 12, 17, 23, 30, 38, 48, 60, 75])
_LEADER_FROM = 5.0
_PADDING = np.array([1.6, 0.6])
_RESERVED = 4.0
# What covering a marker or a piece of a line costs, as points of extra distance.
_COVER_COST = 35.0
_DOUBT_COST = 6.0


class Repel(Artist):
    """Moves its names just before they are drawn. Earlier names choose first, and one for which
    there is no room is hidden."""

    zorder = 0

    def __init__(self, ax: Axes) -> None:
        super().__init__()
        self.ax = ax
        self.names: list[tuple[Annotation, HostArray, float]] = []
        self.obstacles = np.empty((0, 2))
        self.reserved = np.empty((0, 2))
        self.set_in_layout(False)
        ax.add_artist(self)

    def add(
        self, name: str, point: Any, *, toward: Any = (0, 1), clearance: float = 0, **style: Any
    ) -> None:
        """Name `point`, by preference on the side `toward`, and `clearance` points further off."""
        leader = {"arrowstyle": "-", "linewidth": 0.4, "color": style["color"], "alpha": 0.7}
        leader |= {"shrinkA": 0, "shrinkB": 2 + clearance}
        style = {"ha": "center", "va": "center", "zorder": 6, **verbatim(name), **style}
        style.setdefault("bbox", {"pad": 0, "facecolor": "none", "edgecolor": "none"})
        text = self.ax.annotate(
            name, tuple(point), (0, 0), textcoords="offset points", arrowprops=leader, **style
        )
        text.set_in_layout(False)
        self.names.append((text, np.divide(toward, np.hypot(*toward) or 1), clearance))
        self.avoid([point])

    def avoid(self, points: Any) -> None:
        self.obstacles = np.concatenate([self.obstacles, points])

    def reserve(self, point: Any) -> None:
        """Keep every name off a large marker."""
        self.reserved = np.vstack([self.reserved, point])

    def draw(self, renderer: Any) -> None:
        unit = renderer.points_to_pixels(1.0)
        low, high = self.ax.bbox.get_points() / unit
        obstacles = self.ax.transData.transform(self.obstacles) / unit
        spots = self.ax.transData.transform(self.reserved) / unit
        taken = np.hstack([spots, np.full_like(spots, _RESERVED)])  # centres and half sizes
        anchors = np.reshape([text.xy for text, _, _ in self.names], (-1, 2))
        anchors = self.ax.transData.transform(anchors) / unit
        for i, (text, toward, clearance) in enumerate(self.names):
            text.set_visible(True)
            half = Text.get_window_extent(text, renderer).size / unit / 2 + _PADDING
            # The box touches the end of each ray from outside.
            outward = half * np.clip(1.5 * _DIRECTIONS, -1, 1)
            offsets = ((_GAPS + clearance)[:, None, None] * _DIRECTIONS + outward).reshape(-1, 2)
            centers = anchors[i] + offsets
            free = ((centers - half >= low) & (centers + half <= high)).all(axis=1)
            free &= ~_within(centers, taken[:, :2], taken[:, 2:] + half).any(axis=1)
            if not free.any():
                text.set_visible(False)
                continue
            cost = (_GAPS[:, None] - 1.5 * _DIRECTIONS @ toward).ravel()
            cost += _COVER_COST * np.sqrt(_within(centers, obstacles, half + 1.5).sum(axis=1))
            # Right beside another named point, a name would be read as that point's.
            cost += _DOUBT_COST * _within(centers, np.delete(anchors, i, 0), half + 5).any(axis=1)
            best = int(np.argmin(np.where(free, cost, np.inf)))
            text.xyann = tuple(offsets[best])
            if text.arrow_patch:
                text.arrow_patch.set_visible(_GAPS[best // len(_TURNS)] >= _LEADER_FROM)
            taken = np.vstack([taken, [*centers[best], *half]])


def _within(centers: HostArray, others: HostArray, reach: HostArray) -> HostArray:
    return np.asarray((np.abs(centers[:, None] - others) < reach).all(axis=2))
