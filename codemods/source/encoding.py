"""Reads a file as text that encodes back to the very same bytes."""

import io
import os
import tokenize
from typing import NamedTuple

from ..errors import PallasFixError
from .files import shown

LARGEST = 5_000_000


class SourceFile(NamedTuple):
    data: bytes
    encoding: str  # "utf-8-sig" if it has a byte-order mark.
    text: str  # With its line ends as they are.

    def encode(self, text: str) -> bytes:
        return text.encode(self.encoding)


def read_bytes(path: str) -> bytes:
    """At most one byte more than the largest file that is accepted."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(min(os.fstat(file.fileno()).st_size, LARGEST + 1))
    except OSError as error:
        raise PallasFixError(f"{shown(path)}: cannot be read: {error.strerror}") from None


def decode(path: str, data: bytes) -> SourceFile:
    def refuse(cause: str) -> PallasFixError:
        return PallasFixError(f"{shown(path)}: {cause}")

    if len(data) > LARGEST:
        raise refuse(f"it is larger than {LARGEST // 1_000_000} MB, the most that is read")
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise refuse("it is saved as UTF-16, which Python cannot run; save it as UTF-8")
    if (nul := data.find(b"\0")) >= 0:
        line = data.count(b"\n", 0, nul) + 1
        raise refuse(f"line {line} holds a NUL byte, so it is not Python source")
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        text = data.decode(encoding)
    except (SyntaxError, UnicodeDecodeError, LookupError) as error:
        raise refuse(f"it is not UTF-8, nor in an encoding that it declares ({error})") from None
    if encoding != "utf-8" and text.encode(encoding) != data:
        raise refuse(f"its encoding, {encoding}, would not give back the same bytes")
    return SourceFile(data, encoding, text)
