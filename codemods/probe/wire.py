"""Sends `protocol`'s messages through a pipe, each after its length."""

import io
import pickle
from typing import IO, Any

from . import protocol


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        # Each side knows this package under another name.
        return getattr(protocol, name)


def send(pipe: IO[bytes], message: object) -> None:
    data = pickle.dumps(message, protocol=5)
    rest = memoryview(len(data).to_bytes(8) + data)
    while rest:
        rest = rest[pipe.write(rest) :]
    pipe.flush()


def receive(pipe: IO[bytes]) -> Any:
    """The next message, and not a byte more. Raises EOFError when the other side is gone."""
    return _Reader(io.BytesIO(_read(pipe, int.from_bytes(_read(pipe, 8))))).load()


def _read(pipe: IO[bytes], size: int) -> bytes:
    data = bytearray()
    while len(data) < size:
        if not (chunk := pipe.read(min(size - len(data), 1 << 20))):
            raise EOFError
        data += chunk
    return bytes(data)
