"""Sizes that fix the order of summation. They follow from a problem's shape alone, never from
threads or free memory, which is why results repeat to the bit."""

from collections.abc import Sequence

from .._core.devices import Array, device_of

SEED_BLOCK = 256
# Distances are added in the data's precision for at most this many points, then in float64.
LONGEST_RUN = 128


def condensed_start(row: int, n: int) -> int:
    """Where the distances from `row` to later rows begin in a condensed matrix."""
    return row * (2 * n - row - 1) // 2


def run_lasts(keys: Sequence[Array]) -> Array:
    """The last position of each short run of points that agree in all their sorted `keys`."""
    device, count = device_of(keys[0]), keys[0].shape[0]
    closes = device.full((count,), False, device.xp.bool)
    for key in keys:
        closes[: count - 1] |= key[1:] != key[: count - 1]
    closes[min(LONGEST_RUN, count) - 1 :: LONGEST_RUN] = closes[count - 1] = True
    return device.xp.nonzero(closes)[0]


def chunk_rows(n: int, k: int, least: int, most_chunks: int) -> int:
    """Rows that share one partial sum: enough to keep the partials far smaller than the data."""
    rows = max(least, 64 * k, -(-n // most_chunks))
    return -(-rows // SEED_BLOCK) * SEED_BLOCK


def rounding_slack(columns: int, epsilon: float) -> float:
    """A bound on the relative rounding error of a squared distance."""
    return (columns + 8) * float(epsilon)
