"""The seam for MPI: sums and gathers across ranks, which do nothing in a single process.

Every exchange opens with a roll call. A rank that has failed answers its next roll call with the
error, whichever exchange the others have reached, so that all of them raise and none waits for
ever. mpi4py is never imported: only the methods of the caller's communicator are used.
"""

import math
import operator
import platform
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from . import cgroups, gpu, memory, threads
from .arguments import Seed, generator
from .devices import Array, device_of, to_host
from .settings import Settings, applied, current

Item = TypeVar("Item")
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_KINDS = (KeyboardInterrupt, MemoryError, TypeError, ValueError, OSError)


@dataclass(eq=False)
class Ranks:
    comm: Any = None
    failed: bool = False  # and every rank knows it

    def __reduce__(self) -> Any:
        return "ALONE" if self.comm is None else (Ranks, (self.comm,))

    @property
    def rank(self) -> int:
        return 0 if self.comm is None else self.comm.Get_rank()

    @property
    def size(self) -> int:
        return 1 if self.comm is None else self.comm.Get_size()

    def share(self, count: int) -> slice:
        """This rank's part of so many items."""
        return slice(*(count * rank // self.size for rank in (self.rank, self.rank + 1)))

    def gather(self, item: Item) -> list[Item]:
        """Every rank's item, in rank order."""
        if self.comm is None:
            return [item]
        self._roll_call()
        return self.comm.allgather(item)

    def chain(self, items: Iterable[Item]) -> Iterable[Item]:
        """Every rank's items, in rank order."""
        if self.comm is None:
            return items
        return [item for part in self.gather(list(items)) for item in part]

    def add(self, item: Item) -> Item:
        """The sum of every rank's item, for whatever has ``+``."""
        return reduce(operator.add, self.gather(item))

    def exchange(self, items: list[Item]) -> list[Item]:
        """Give each rank its item, and get each rank's item for this one."""
        if self.comm is None:
            return items
        self._roll_call()
        return self.comm.alltoall(items)

    def in_turn(self, items: Iterable[Item]) -> Iterator[Item]:
        """Every rank's items in rank order, as `chain` gives them, but one at a time."""
        if self.comm is None:
            yield from items
            return
        own = iter(items)
        for sender in range(self.size):
            while True:
                item = list(islice(own, int(sender == self.rank)))
                self._roll_call()
                if not (item := self.comm.bcast(item, root=sender)):
                    break
                yield item[0]

    def own_device(self, device: str | None) -> str | None:
        """The ranks of a machine take its GPUs in turn, unless `device` names one."""
        if self.comm is None:
            return device
        machines = self.gather(_name_of(None))
        if device not in ("cuda", "auto") or (count := gpu.count()) < 2:
            return device
        return f"cuda:{machines[: self.rank].count(machines[self.rank]) % count}"

    def sum(self, array: Array) -> Array:
        """The sum over ranks, where `array` is. It passes through the host."""
        if self.comm is None:
            return array
        own = np.ascontiguousarray(to_host(array))
        total = np.empty_like(own)
        self._roll_call()
        # Allreduce may round differently on each rank, and ranks must take the same decisions.
        self.comm.Reduce(own, total, root=0)
        self.comm.Bcast(total, root=0)
        return device_of(array).asarray(total)

    def concat(self, array: Array) -> Array:
        """Every rank's rows, in rank order, where `array` is."""
        if self.comm is None:
            return array
        return device_of(array).asarray(np.concatenate(self.gather(to_host(array))))

    def span(self, amount: Any) -> tuple[Any, Any]:
        """The sum of `amount` over the earlier ranks, and over all."""
        amounts = self.gather(amount)
        return sum(amounts[: self.rank], 0 * amount), sum(amounts)

    def agree(self, **arguments: Any) -> None:
        for rank, theirs in enumerate((everyones := self.gather(arguments))[1:], 1):
            for name, value in theirs.items():
                if not np.array_equal(value, first := everyones[0].get(name, "none")):
                    raise ValueError(
                        f"{name} must be the same on every rank: rank 0 has {first!r}, and rank "
                        f"{rank} has {value!r}"
                    )

    def generator(self, rng: Seed) -> np.random.Generator:
        """Rank 0's generator, on every rank."""
        own = generator(rng)
        first = self.gather(own)[0]
        return first if self.rank else own

    def _roll_call(self, error: BaseException | None = None) -> None:
        failures = np.zeros(1, np.int32)
        self.comm.Allreduce(np.array([error is not None], np.int32), failures)
        if not failures[0]:
            return
        self.failed = True
        kind = next((kind for kind in _KINDS if isinstance(error, kind)), RuntimeError)
        reports = self.comm.allgather(None if error is None else (kind, str(error)))
        if error is None:
            rank, (kind, message) = next(each for each in enumerate(reports) if each[1])
            raise kind(f"on rank {rank}: {message}")


ALONE = Ranks()


@contextmanager
def together(comm: Any) -> Iterator[Ranks]:
    """A block that all ranks of `comm` leave in the same way: all return, or all raise."""
    if comm is None:
        yield ALONE
        return
    if not hasattr(comm, "allgather"):
        raise TypeError(f"comm must be an mpi4py communicator, not {comm!r}")
    if not comm:
        raise ValueError("comm is MPI.COMM_NULL: this rank is not in the communicator")
    with joined(ranks := Ranks(comm)):
        yield ranks


@contextmanager
def joined(ranks: Ranks) -> Iterator[None]:
    """The same, for ranks that a result has kept."""
    if ranks.comm is None:
        yield
        return
    ranks.failed = False
    try:
        with applied(_own_share(ranks)):
            yield
    except BaseException as error:
        if not ranks.failed:
            ranks._roll_call(error)
        raise
    ranks._roll_call()


def _own_share(ranks: Ranks) -> Settings:
    """The free memory of a machine or control group, and a CPU quota, are split among its ranks.

    The shares are fixed before any rank allocates, so that a slow rank gets as much as a quick one.
    """
    settings, free, quotas = current(), memory.free_by_pool(), cgroups.cpu_limits()
    names = {pool: _name_of(pool) for pool in [*free, *quotas]}
    sharers = Counter(ranks.chain(names.values()))
    ceiling = memory.held_on_host() + min(n // sharers[names[pool]] for pool, n in free.items())
    cores = (math.ceil(quota / sharers[names[pool]]) for pool, quota in quotas.items())
    return replace(
        settings,
        threads=settings.threads or min([threads.count(), *cores]),
        memory_ceiling=settings.memory_ceiling or ceiling,
    )


def _name_of(group: Path | None) -> tuple[object, ...]:
    """Not by host name or path where that can be helped, since each container has its own."""
    with suppress(OSError):
        machine = _BOOT_ID.read_text()
        return (machine,) if group is None else (machine, group.stat().st_dev, group.stat().st_ino)
    return platform.node(), group
