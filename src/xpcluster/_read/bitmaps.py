"""A bit for each byte of a text, so that NumPy scans 64 bytes at a step."""

import numpy as np
from numpy.typing import NDArray

Bitmap = NDArray[np.uint64]


def bitmap(flags: NDArray[np.bool_]) -> Bitmap:
    words = np.zeros(len(flags) // 64 + 1, "<u8")
    words.view(np.uint8)[: -(-len(flags) // 8)] = np.packbits(flags, bitorder="little")
    return words


def following(bits: Bitmap, *, first: bool = False) -> Bitmap:
    """The bytes that come next after these, and perhaps the `first` of all."""
    return bits << 1 | np.concatenate([np.array([first], bits.dtype), bits[:-1] >> 63])


def parity(bits: Bitmap) -> Bitmap:
    """Whether an odd number of bits is set, up to and at each byte."""
    for shift in 1, 2, 4, 8, 16, 32:
        bits = bits ^ bits << np.uint64(shift)
    odd = bits >> 63
    return bits ^ -(np.bitwise_xor.accumulate(odd) ^ odd)


def are_set(bits: Bitmap, positions: NDArray[np.intp]) -> NDArray[np.bool_]:
    return bits[positions >> 6] >> (positions & 63).astype(np.uint64) & 1 == 1


def count_before(bits: Bitmap, positions: NDArray[np.intp]) -> NDArray[np.intp]:
    words, later = positions >> 6, (positions & 63).astype(np.uint64)
    through_word = np.bitwise_count(bits).cumsum(dtype=np.intp)[words]
    return through_word - np.bitwise_count(bits[words] >> later)
