"""The constants of k-means that every backend must share."""

# Candidates this close in potential are equally good, and rounding must not choose among them.
SAME_POTENTIAL = 1 + 1e-6
# Rows are watched if they would gain at so many times their weight: others' moves may tip them.
LENIENCE = 32.0
# A smaller gain from a transfer, as a share of what the row costs, is rounding.
LEAST_GAIN = 1e-12
MOST_SWEEPS = 50
# Rounding can pass a row to and fro. So a worker gives a start up after so many passes, or so many
# rounds of transfers.
MOST_PASSES, MOST_ROUNDS = 1_000, 40
