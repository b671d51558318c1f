"""The mirrored entries at one version."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from evenkeel._errors import InvalidError
from evenkeel._keys import check_key, check_prefix, quoted
from evenkeel._sorted import SortedMap

_UNDECODED: Any = object()


class Entry:
    """A key, its value, and the version that last wrote it."""

    __slots__ = ("_decoded", "_key", "_value", "_version")

    def __init__(self, key: str, value: bytes, version: str) -> None:
        self._key, self._value, self._version = key, value, version
        self._decoded = _UNDECODED

    @property
    def key(self) -> str:
        return self._key

    @property
    def value(self) -> bytes:
        return self._value

    @property
    def version(self) -> str:
        return self._version

    def json(self) -> Any:
        """The value as JSON. It is decoded once per change and shared by all readers, so do not alter it."""
        if self._decoded is _UNDECODED:
            try:
                self._decoded = json.loads(self._value)
            except ValueError as cause:
                raise InvalidError(f"the value of {quoted(self._key)} is not JSON ({cause}); read its bytes") from None
        return self._decoded

    def __repr__(self) -> str:
        return f"<Entry {quoted(self._key)} of {len(self._value)} bytes at {self._version}>"


class Snapshot:
    """Equals the store at one version, and never changes. Asking for what is outside the mirror is an error."""

    __slots__ = ("_entries", "_mirror", "_version")

    def __init__(self, version: str, mirror: tuple[str, ...], entries: SortedMap[Entry]) -> None:
        self._version, self._mirror, self._entries = version, mirror, entries

    @property
    def version(self) -> str:
        return self._version

    def entry(self, key: str) -> Entry | None:
        """The key's entry, if it has one."""
        entry = self._entries.get(key) if isinstance(key, str) else None
        if entry is None:
            check_mirrored(self._mirror, check_key(key))
        return entry

    def get(self, key: str) -> bytes | None:
        """The key's value, if it has one."""
        entry = self.entry(key)
        return None if entry is None else entry._value

    def json(self, key: str, default: Any = None) -> Any:
        """As `Entry.json`, or `default` if the key has no entry."""
        entry = self.entry(key)
        return default if entry is None else entry.json()

    def list(self, prefix: str = "") -> Sequence[Entry]:
        """The entries under `prefix`, in the order of their keys."""
        check_mirrored(self._mirror, check_prefix(prefix))
        return [entry for _, entry in self._entries.under(prefix)]

    def __repr__(self) -> str:
        return f"<Snapshot at {self._version}>"


def check_mirrored(mirror: tuple[str, ...], name: str) -> None:
    if not name.startswith(mirror):
        raise InvalidError(f"{quoted(name)} is outside this client's mirror; add a prefix of it to `mirror`")
