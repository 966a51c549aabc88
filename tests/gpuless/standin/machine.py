"""The simulated machine: two devices, their memory, and counters of what is asked of them."""

import collections
import contextlib
import sys
import threading
import weakref
from dataclasses import dataclass, field

import numpy as np

DEVICE_COUNT = 2
DEVICE_BYTES = 8 * 2**30
POOL_UNIT = 512  # CuPy rounds every allocation up to this.
INVALID_DEVICE = 101  # cudaErrorInvalidDevice
DEVICE_UNAVAILABLE = 46  # cudaErrorDevicesUnavailable


class Refused(AssertionError):
    """CuPy would accept this, but its answer could not be trusted."""


@dataclass
class Usage:
    """What a block of code asked of the devices. Memory counts from the start of the block."""

    launches: int = 0  # Of raw kernels.
    operations: int = 0  # Calls of CuPy's own functions, methods and operators.
    syncs: int = 0  # Times that the host waited for a device.
    bytes_to_device: int = 0
    pinned_to_device: int = 0  # Those of them that came from pinned memory.
    bytes_to_host: int = 0
    largest_upload: int = 0
    live_bytes: int = 0
    peak_bytes: int = 0
    kernels: collections.Counter = field(default_factory=collections.Counter)  # Launches by name.
    grids: list = field(default_factory=list)  # Each launch's warps, and the bytes of its arrays.


_meters = []


@contextlib.contextmanager
def measure():
    """Yield a `Usage` that counts until the block ends. Blocks may nest."""
    _meters.append(Usage())
    try:
        yield _meters[-1]
    finally:
        _meters.pop()


def count(*, kernel=None, grid=None, **amounts):
    for usage in _meters:
        for name, amount in amounts.items():
            setattr(usage, name, getattr(usage, name) + amount)
        usage.peak_bytes = max(usage.peak_bytes, usage.live_bytes)
        usage.largest_upload = max(usage.largest_upload, amounts.get("bytes_to_device", 0))
        if kernel:
            usage.kernels[kernel] += 1
            usage.grids.append(grid)


@dataclass
class DeviceMemory:
    capacity: int = DEVICE_BYTES
    pool_limit: int = 0  # 0 is no limit.
    used: int = 0
    held: int = 0  # The pool keeps freed blocks, and the driver does not count them as free.

    def take(self, nbytes):
        limit = min(self.capacity, self.pool_limit or self.capacity)
        if self.used + nbytes > limit:
            error = sys.modules["cupy"].cuda.memory.OutOfMemoryError
            raise error(nbytes, self.used, self.pool_limit)
        self.used += nbytes
        self.held = max(self.held, self.used)
        count(live_bytes=nbytes)

    def release(self, nbytes):
        self.used -= nbytes
        count(live_bytes=-nbytes)


_memories = [DeviceMemory() for _ in range(DEVICE_COUNT)]
_allocations = weakref.WeakValueDictionary()  # By the id of the NumPy array that owns the memory.


@contextlib.contextmanager
def memory_limit(nbytes):
    """Leave each device `nbytes` of free memory, beyond what its live arrays take."""
    capacities = [memory.capacity for memory in _memories]
    for memory in _memories:
        memory.held = memory.used
        memory.capacity = memory.used + nbytes
    try:
        yield
    finally:
        for memory, capacity in zip(_memories, capacities, strict=True):
            memory.capacity = capacity


class Allocation:
    """A block of one device's memory, alive for as long as any array views it."""

    def __init__(self, buffer):
        start_context()
        self.buffer = buffer
        self.device_id = current_device_id()
        memory = _memories[self.device_id]
        nbytes = -(-buffer.nbytes // POOL_UNIT) * POOL_UNIT
        memory.take(nbytes)
        weakref.finalize(self, memory.release, nbytes)

    @classmethod
    def of(cls, values):
        """Find the block that a NumPy array views, or claim a new one on the current device."""
        buffer = values
        while isinstance(buffer.base, np.ndarray):
            buffer = buffer.base
        allocation = _allocations.get(id(buffer))
        if allocation is None:
            allocation = _allocations[id(buffer)] = cls(buffer)
        return allocation


class _Current(threading.local):
    """As in CUDA, each host thread has a current device of its own, and starts on device 0."""

    def __init__(self):
        self.stack = [0]
        self.streams = []
        self.has_context = False


_current = _Current()


def current_device_id():
    return _current.stack[-1]


# As in CUDA 12 and later, making a device current starts a context on it. So does any work.
contexts = set()
# Devices on which that fails, as it does when another process has them in exclusive mode.
busy = set()


def start_context():
    if current_device_id() in busy:
        raise sys.modules["cupy"].cuda.runtime.CUDARuntimeError(DEVICE_UNAVAILABLE)
    contexts.add(current_device_id())
    _current.has_context = True


def current_context():
    return 1 + current_device_id() if _current.has_context else 0


def existing(device_id):
    if not 0 <= device_id < DEVICE_COUNT:
        raise sys.modules["cupy"].cuda.runtime.CUDARuntimeError(INVALID_DEVICE)
    return device_id


class Device:
    compute_capability = "90"

    def __init__(self, device=None):
        self.id = current_device_id() if device is None else int(device)

    def __int__(self):
        return self.id

    def __eq__(self, other):
        return isinstance(other, Device) and other.id == self.id

    def __repr__(self):
        return f"<CUDA Device {self.id}>"

    def __enter__(self):
        _current.stack.append(current_device_id())
        try:
            return self.use()
        except BaseException:
            _current.stack.pop()
            raise

    def __exit__(self, *exception):
        _current.stack.pop()
        start_context()

    def use(self):
        before, _current.stack[-1] = _current.stack[-1], existing(self.id)
        try:
            start_context()
        except BaseException:
            _current.stack[-1] = before
            raise
        return self

    def synchronize(self):
        existing(self.id)
        count(syncs=1)

    @property
    def mem_info(self):
        memory = _memories[existing(self.id)]
        return memory.capacity - memory.held, memory.capacity


class Stream:
    """Work is done at once here, so a stream is only something that can be current."""

    ptr = 0

    def __init__(self, null=False, non_blocking=False, ptds=False):
        pass

    def __enter__(self):
        _current.streams.append(self)
        return self

    def __exit__(self, *exception):
        _current.streams.pop()

    def synchronize(self):
        count(syncs=1)


def current_stream():
    return _current.streams[-1] if _current.streams else Stream()


class MemoryPool:
    """Like CuPy's, it speaks of the current device."""

    @property
    def _memory(self):
        return _memories[current_device_id()]

    def used_bytes(self):
        return self._memory.used

    def free_bytes(self):
        return self._memory.held - self._memory.used

    def total_bytes(self):
        return self._memory.held

    def free_all_blocks(self):
        self._memory.held = self._memory.used

    def get_limit(self):
        return self._memory.pool_limit

    def set_limit(self, size):
        self._memory.pool_limit = size


class PinnedMemory(bytearray):
    pass


def is_pinned(values):
    while isinstance(values, np.ndarray | memoryview):
        values = values.base if isinstance(values, np.ndarray) else values.obj
    return isinstance(values, PinnedMemory)


def device_properties(device):
    return {
        "name": b"Stand-in GPU",
        "major": 9,
        "minor": 0,
        "totalGlobalMem": _memories[existing(device)].capacity,
        "multiProcessorCount": 132,
        "warpSize": 32,
        "maxThreadsPerBlock": 1024,
        "sharedMemPerBlock": 48 * 1024,
        "sharedMemPerBlockOptin": 227 * 1024,
    }
