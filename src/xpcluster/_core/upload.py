"""Copies from the host to the current GPU, through two small buffers of pinned memory.

From pageable memory the driver copies on one thread, well below the speed of the bus. CuPy's own
`asarray` would pin as much as the whole array, rounded up to a power of two.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import threads

_BUFFER_BYTES = 32 << 20
# A few threads fill a buffer as fast as the bus empties one.
_MOST_THREADS = 4


def upload(array: NDArray[Any]) -> Any:
    import cupy

    if array.nbytes <= _BUFFER_BYTES:
        return cupy.asarray(array, order="C")
    target = cupy.empty(array.shape, array.dtype)
    upload_into(target, array, cupy.cuda.get_current_stream(), threads.count())
    return target


def upload_into(target: Any, array: NDArray[Any], stream: Any, workers: int) -> None:
    """Returns once the copy is complete. One buffer is filled while the other is on its way."""
    import cupy

    step = min(len(array), max(1, _BUFFER_BYTES * len(array) // array.nbytes))
    cells = array[:step].size
    pinned = (cupy.cuda.alloc_pinned_memory(cells * array.itemsize) for _ in range(2))
    buffers = [
        np.frombuffer(each, target.dtype, cells).reshape(array[:step].shape) for each in pinned
    ]
    pieces = min(workers, _MOST_THREADS, 1 + (cells >> 18))
    try:
        for number, first in enumerate(range(0, len(array), step)):
            source = array[first : first + step]
            buffer = buffers[number % 2][: len(source)]
            sides = np.array_split(buffer, pieces), np.array_split(source, pieces)
            threads.run(np.copyto, zip(*sides, strict=True))
            stream.synchronize()
            target[first : first + step].set(buffer, stream=stream)
    finally:
        stream.synchronize()
