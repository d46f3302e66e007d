"""The source of the helper functions, by name. They are read, never imported: they need JAX."""

import ast
import functools
import os
from collections.abc import Iterator, Mapping


class _Library(Mapping[str, str]):
    @functools.cached_property
    def _sources(self) -> dict[str, str]:
        folder, sources = os.path.join(os.path.dirname(__file__), "helpers"), {}
        for name in sorted(name for name in os.listdir(folder) if name.endswith(".py")):
            with open(os.path.join(folder, name), encoding="utf-8") as file:
                lines = file.readlines()
            for node in ast.parse("".join(lines)).body:
                if isinstance(node, ast.FunctionDef):
                    sources[node.name] = "".join(lines[node.lineno - 1 : node.end_lineno])
        return sources

    def __getitem__(self, name: str) -> str:
        return self._sources[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)


LIBRARY = _Library()
