"""Sizes that fix the order of summation. They follow from a problem's shape alone, never from
threads or free memory, which is why results repeat to the bit."""

SEED_BLOCK = 256
# Distances are added in the data's precision for at most this many points, then in float64.
LONGEST_RUN = 128


def condensed_start(row: int, n: int) -> int:
    """Where the distances from `row` to later rows begin in a condensed matrix."""
    return row * (2 * n - row - 1) // 2


def chunk_rows(n: int, k: int, least: int, most_chunks: int) -> int:
    """Rows that share one partial sum: enough to keep the partials far smaller than the data."""
    rows = max(least, 64 * k, -(-n // most_chunks))
    return -(-rows // SEED_BLOCK) * SEED_BLOCK


def rounding_slack(columns: int, epsilon: float) -> float:
    """A bound on the relative rounding error of a squared distance."""
    return (columns + 8) * float(epsilon)
