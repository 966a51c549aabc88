"""What a reader must be told about a result."""

from collections.abc import Iterable
from typing import Any, Self


class Note(str):
    """A sentence, with its `kind` and the `columns` that it concerns, for code to decide by."""

    kind: str
    columns: tuple[Any, ...]

    def __new__(cls, kind: str, message: str, columns: Iterable[Any] = ()) -> Self:
        note = super().__new__(cls, message)
        note.kind, note.columns = kind, tuple(columns)
        return note

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.kind, self.message

    @property
    def message(self) -> str:
        return str(self)
