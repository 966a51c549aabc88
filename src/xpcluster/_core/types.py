"""The types of public parameters and results. They import no library that a user may lack."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from numpy.typing import ArrayLike, NDArray


class Shaped(Protocol):
    """An array of any library, in memory or on disk, or a Series."""

    @property
    def shape(self) -> tuple[int | None, ...]: ...

    def __getitem__(self, key: Any, /) -> Any: ...


class Frame(Protocol):
    """A pandas, Polars or Arrow table, or the result of `prepare`."""

    @property
    def columns(self) -> Iterable[Any]: ...


class Distances(Protocol):
    """A `Dissimilarity`."""

    def condensed(self) -> Any: ...


class Labelled(Protocol):
    """A fit, a study, or any other result that labels rows."""

    @property
    def labels(self) -> Any: ...


class Communicator(Protocol):
    """One of mpi4py's."""

    def allgather(self, item: Any, /) -> list[Any]: ...


class Mirrored(Protocol):
    """An array of the input's library and device or, if that was a frame, a Series or a frame."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, key: Any, /) -> Any: ...

    def __iter__(self) -> Iterator[Any]: ...

    def __len__(self) -> int: ...

    def __array__(self) -> NDArray[Any]: ...

    def __getattr__(self, name: str, /) -> Any: ...


Values: TypeAlias = ArrayLike | Shaped
Table: TypeAlias = Values | Frame | Mapping[str, Any]
Labels: TypeAlias = Values | Labelled
Names: TypeAlias = str | Iterable[str]
Kinds: TypeAlias = str | Mapping[Any, str] | Sequence[str | None]
_Codes: TypeAlias = float | str | Sequence[float | str]
MissingCodes: TypeAlias = _Codes | Mapping[str, _Codes]
