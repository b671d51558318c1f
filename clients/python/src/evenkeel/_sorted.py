"""An ordered map that never changes, and shares what it can with the one that it was made from.

Copying a whole dict would make each change cost as much as the mirror is large. Python orders text by code point,
which is also the order of its UTF-8 bytes.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, TypeVar

V = TypeVar("V")

_CHUNK = 256


class SortedMap(Generic[V]):
    """Chunks of neighbouring keys. Chunk `i` has those from `starts[i]` up to the next start, in order."""

    __slots__ = ("_chunks", "_starts")

    def __init__(self, starts: Sequence[str] = ("",), chunks: Sequence[dict[str, V]] = ({},)) -> None:
        self._starts, self._chunks = starts, chunks

    def get(self, key: str) -> V | None:
        return self._chunks[bisect_right(self._starts, key) - 1].get(key)

    def under(self, prefix: str) -> Iterator[tuple[str, V]]:
        first = bisect_right(self._starts, prefix) - 1
        for index in range(first, len(self._chunks)):
            if index > first and not self._starts[index].startswith(prefix):
                return
            yield from (item for item in self._chunks[index].items() if item[0].startswith(prefix))

    def changed(self, removed: Iterable[str], added: Iterable[tuple[str, V]]) -> SortedMap[V]:
        copies: dict[int, dict[str, V]] = {}

        def copy_for(key: str) -> dict[str, V]:
            index = bisect_right(self._starts, key) - 1
            if index not in copies:
                copies[index] = self._chunks[index].copy()
            return copies[index]

        for key in removed:
            if self.get(key) is not None:
                copy_for(key).pop(key, None)
        for key, value in added:
            copy_for(key)[key] = value
        return self._with(copies) if copies else self

    def _with(self, copies: dict[int, dict[str, V]]) -> SortedMap[V]:
        starts, chunks = list(self._starts), list(self._chunks)
        for index in sorted(copies, reverse=True):
            chunk = copies[index]
            keys = sorted(chunk)
            # A chunk grows to twice its size before it is split, so that one insert does not split off one key.
            size = _CHUNK if len(keys) > 2 * _CHUNK else 2 * _CHUNK
            runs = [keys[at : at + size] for at in range(0, len(keys), size)]
            starts[index : index + 1] = [run[0] for run in runs]
            chunks[index : index + 1] = [{key: chunk[key] for key in run} for run in runs]
        return SortedMap(["", *starts[1:]], chunks) if chunks else SortedMap()
