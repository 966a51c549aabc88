"""Compiled code kept between processes. Whatever is wrong with it, the process compiles instead.

Numba's own files are an index and numbered entries, written without a lock, so one process can
overwrite an entry with the code of another signature or processor. Here there is no index: an
entry is one file, named for all that its code depends on, and it holds its key and a checksum.
"""

import hashlib
import pickle
import sys
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba

from .numba_internals import FunctionCache, dumps

_VERSIONS = numba.__version__, llvmlite.__version__, sys.version
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class CodeCache(FunctionCache):
    """Numba still chooses the folder, makes the keys, and turns code into data and back."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        identity = function.__qualname__, function.__code__.co_firstlineno, _VERSIONS
        self._cache_file = _Entries(Path(self.cache_path), name, identity)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that it needs to compile, which takes longer than loading.
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, code: Any) -> None:
        with suppress(OSError):  # over quota, or no longer writable
            super().save_overload(signature, code)


class _Entries:
    """A key is the signature, the processor with its features, and a hash of the bytecode."""

    def __init__(self, folder: Path, name: str, identity: object) -> None:
        self.folder, self.name, self.identity = folder, name, identity

    def load(self, key: Any) -> Any:
        try:
            stored = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum != self._checksum(key, payload):
            return None
        stored_key, code = pickle.loads(payload)
        return code if stored_key == key else None  # two types may print alike

    def save(self, key: Any, code: Any) -> None:
        path, payload = self._path(key), dumps((key, code))
        partial = path.with_suffix(f".{uuid.uuid4().hex[:12]}.tmp")
        try:
            partial.write_bytes(self._checksum(key, payload) + payload)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        return self.folder / f"{self.name}-{self._checksum(key, b'').hex()[:20]}.nbc"

    def _checksum(self, key: Any, payload: bytes) -> bytes:
        return hashlib.sha256(repr((self.identity, key)).encode() + payload).digest()
