"""Reading back what a figure holds."""

from itertools import combinations
from unittest import mock

import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

import xpcluster as xc


def new_axes():
    return Figure().add_subplot()


def tagged(where, gid):
    return where.findobj(lambda artist: artist.get_gid() == gid)


def note(where):
    return " ".join(" ".join(text.get_text().split()) for text in tagged(where, "note"))


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def table(n, p, k, rng=0):
    """Simulated rows with named columns, and labels that use every one of k clusters."""
    X, _ = xc.datasets.simulate_exposures(n, p, k, separation=1.5, rng=rng)
    X = pd.DataFrame(X).add_prefix("chemical_")
    return X, xc.agnes(X, "ward").cut(k)


def render(fig):
    """Draw `fig`. Returns each piece of text that was painted: (string, is math, box)."""
    canvas, painted, draw = FigureCanvasAgg(fig), {}, RendererAgg.draw_text
    canvas.draw()  # the layout's own trial runs are over after this
    fig.set_layout_engine("none")
    paint = Text.draw

    def spy(text, renderer):
        with mock.patch.object(renderer, "draw_text", wraps=draw.__get__(renderer)) as calls:
            paint(text, renderer)
        if calls.called and text.get_text():
            math = any(call.kwargs["ismath"] for call in calls.call_args_list)
            painted[id(text)] = text.get_text(), math, Text.get_window_extent(text, renderer)

    with mock.patch.object(Text, "draw", spy):
        canvas.draw()
    return list(painted.values())


def faults(fig):
    """Text that runs off the figure, or into other text."""
    pieces = [(string, box.padded(-0.5)) for string, _, box in render(fig)]
    assert pieces
    found = [
        ("clipped", string)
        for string, box in pieces
        if np.any(box.min < 0) or np.any(box.max > fig.bbox.max)
    ]
    return found + [
        ("overlap", a, b) for (a, one), (b, other) in combinations(pieces, 2) if one.overlaps(other)
    ]
