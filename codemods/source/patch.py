"""Patches that `git apply` takes."""

import difflib
import os
import re

_NO_NEWLINE = b"\n\\ No newline at end of file\n"


def patch(name: str, old: bytes, new: bytes, context: int = 3) -> bytes:
    """In bytes, so that encodings and line ends are the file's own."""
    path = os.fsencode(name.replace(os.sep, "/"))
    lines = difflib.diff_bytes(
        difflib.unified_diff,
        _lines(old),
        _lines(new),
        _label(b"a/" + path),
        _label(b"b/" + path),
        n=context,
    )
    return b"".join(line if line.endswith(b"\n") else line + _NO_NEWLINE for line in lines)


def _lines(data: bytes) -> list[bytes]:
    return re.findall(rb"[^\n]*\n|[^\n]+", data)  # Git knows no other line end.


def _label(path: bytes) -> bytes:
    special = rb'[\x00-\x1f"\\\x7f]'
    if re.search(special, path):
        return b'"' + re.sub(special, lambda match: b"\\%03o" % match[0][0], path) + b'"'
    return path + b"\t" * (b" " in path)
