"""The values of one cache, and the books that keep them right. No I/O and no lock: its callers hold the follower's.

A load is in the books from the moment that it begins. So a change removes a running load just as it does a value, and a
load that is no longer there when it ends was overtaken.
"""

from __future__ import annotations

from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from evenkeel._changes import Change

Dependency = tuple[str, bool]
"""A key, or a prefix if the flag is set."""


class CacheInfo(NamedTuple):
    """A cache's counts. Threads that hit at the same moment may be counted once."""

    hits: int
    loads: int
    invalidations: int
    size: int


class Slot:
    """One load, and then its outcome."""

    __slots__ = ("began", "dependencies", "ended", "error", "expires", "key", "loader", "used", "value")

    value: Any

    def __init__(self, key: Hashable, dependencies: frozenset[Dependency], began: float, loader: object) -> None:
        self.key, self.dependencies, self.began, self.loader = key, dependencies, began, loader
        self.expires = began
        self.used = False
        self.error: BaseException | None = None
        self.ended: Future[None] | None = None
        """Made by the first reader that has to wait."""

    def has_outcome(self) -> bool:
        return self.error is not None or hasattr(self, "value")

    def outcome(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value


class Table:
    def __init__(self, maxsize: int) -> None:
        self.values: dict[Hashable, Slot] = {}
        """Hits read this without the lock."""
        self.loading: dict[Hashable, Slot] = {}
        self.hits = self.loads = self.invalidations = 0
        self._maxsize = maxsize
        self._by_age: OrderedDict[Slot, None] = OrderedDict()
        self._by_key: dict[str, set[Slot]] = {}
        self._by_prefix: dict[str, set[Slot]] = {}
        self._prefix_lengths: Counter[int] = Counter()

    def begin(self, slot: Slot) -> None:
        """Takes the place of the key's value or load."""
        if earlier := self.values.get(slot.key) or self.loading.get(slot.key):
            self.remove(earlier)
        self.loading[slot.key] = slot
        for name, is_prefix in slot.dependencies:
            (self._by_prefix if is_prefix else self._by_key).setdefault(name, set()).add(slot)
            if is_prefix:
                self._prefix_lengths[len(name)] += 1

    def is_loading(self, slot: Slot) -> bool:
        return self.loading.get(slot.key) is slot

    def keep(self, slot: Slot) -> None:
        while len(self.values) >= self._maxsize:
            self._evict_one()
        self.values[slot.key] = self.loading.pop(slot.key)
        self._by_age[slot] = None

    def remove(self, slot: Slot) -> None:
        if slot in self._by_age:
            del self._by_age[slot], self.values[slot.key]
        else:
            del self.loading[slot.key]
        for name, is_prefix in slot.dependencies:
            index = self._by_prefix if is_prefix else self._by_key
            index[name].remove(slot)
            if not index[name]:
                del index[name]
            if is_prefix:
                self._prefix_lengths[len(name)] -= 1

    def drop_affected(self, changes: Sequence[Change]) -> None:
        for slot in set().union(*self._affected(changes)):
            self.invalidations += slot in self._by_age
            self.remove(slot)

    def drop_all(self) -> None:
        self.invalidations += len(self.values)
        for books in (self.values, self.loading, self._by_age, self._by_key, self._by_prefix, self._prefix_lengths):
            books.clear()

    def _affected(self, changes: Sequence[Change]) -> Iterator[set[Slot]]:
        lengths = +self._prefix_lengths
        for change in changes:
            if not change.is_prefix and change.key in self._by_key:
                yield self._by_key[change.key]
            yield from filter(None, (self._by_prefix.get(change.key[:length]) for length in lengths))
        if prefixes := tuple(change.key for change in changes if change.is_prefix):
            for index in (self._by_key, self._by_prefix):
                yield from (slots for name, slots in index.items() if name.startswith(prefixes))

    def _evict_one(self) -> None:
        """A value that was read since it was last passed over gets another round, so a hit reorders nothing."""
        for _ in range(len(self._by_age)):
            oldest = next(iter(self._by_age))
            if not oldest.used:
                break
            oldest.used = False
            self._by_age.move_to_end(oldest)
        self.remove(next(iter(self._by_age)))
