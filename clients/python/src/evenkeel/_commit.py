"""Building a commit."""

from __future__ import annotations

import base64
import getpass
import json
import re
import socket
from dataclasses import dataclass, replace
from typing import Any

from evenkeel._errors import InvalidError
from evenkeel._keys import Prefix, check_key, check_prefix, check_subject, check_version, quoted

_MOST_VALUE_BYTES = 1 << 20
_MOST_BYTES = 16 << 20


class Commit:
    """Conditions and operations that apply together or not at all. Each method adds one, and returns this commit.

    With an `idempotency_key`, sending it again from any process writes nothing and gives the first version. The
    client's own resends need none.

    `author` and `message` are for the history. The author is by default this user and host, and a named token's name
    takes its place.
    """

    def __init__(
        self, *, idempotency_key: str | None = None, author: str | None = None, message: str | None = None
    ) -> None:
        if idempotency_key is not None and not re.fullmatch("[ -~]{1,1000}", idempotency_key):
            raise InvalidError("the idempotency key cannot go in a header; use 1 to 1,000 printable ASCII characters")
        self._idempotency_key = idempotency_key
        self._note = note(author, message)
        self._conditions: list[dict[str, Any]] = []
        self._ops: list[dict[str, str]] = []
        self._bytes = 0

    def if_absent(self, key: str) -> Commit:
        """Requires that `key` has no entry."""
        return self._require(key=check_key(key), exists=False)

    def if_present(self, key: str) -> Commit:
        """Requires that `key` has an entry."""
        return self._require(key=check_key(key), exists=True)

    def if_version(self, key: str, version: str) -> Commit:
        """Requires that `key` has an entry, last written by `version`."""
        return self._require(key=check_key(key), version=check_version(version))

    def if_unchanged(self, prefix: str, since: str) -> Commit:
        """Requires that nothing under `prefix` was written, deleted or touched after the version `since`."""
        return self._require(prefix=check_prefix(prefix), unchanged_since=check_version(since))

    def put(self, key: str, value: bytes | str) -> Commit:
        """Writes an entry. Text is stored as UTF-8, and an empty value is a value."""
        data = _as_bytes(check_key(key), value)
        return self._add("put", key, len(data), value_base64=base64.b64encode(data).decode())

    def put_json(self, key: str, value: object) -> Commit:
        """Writes an entry whose value is `value` as JSON."""
        try:
            text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        except (TypeError, ValueError) as cause:
            raise InvalidError(f"the value for {quoted(check_key(key))} has no JSON form: {cause}") from None
        return self.put(key, text)

    def delete(self, key: str) -> Commit:
        """Deletes an entry, if there is one."""
        return self._add("delete", check_key(key))

    def delete_prefix(self, prefix: str) -> Commit:
        """Deletes every entry under `prefix`. This applies before the commit's puts."""
        return self._add("delete_prefix", check_prefix(prefix))

    def touch(self, key: str | Prefix) -> Commit:
        """Says that data which lives elsewhere changed at a key, or under a `Prefix`. No entry is altered."""
        text, is_prefix = check_subject(key)
        return self._add("touch_prefix" if is_prefix else "touch", text)

    def __repr__(self) -> str:
        return f"<Commit of {len(self._ops)} operations on {len(self._conditions)} conditions>"

    def _require(self, **condition: object) -> Commit:
        self._conditions.append(condition)
        return self

    def _add(self, op: str, key: str, value_bytes: int = 0, **value: str) -> Commit:
        size = self._bytes + len(key.encode()) + value_bytes
        if size > _MOST_BYTES:
            raise InvalidError(f"the commit has {size} bytes; the limit is 16 MiB, so split it")
        self._bytes = size
        self._ops.append({"op": op, "key": key, **value})
        return self


@dataclass(frozen=True)
class Sealed:
    """A commit as it is sent, which later changes to its builder do not reach."""

    conditions: tuple[dict[str, Any], ...]
    ops: tuple[dict[str, str], ...]
    idempotency_key: str | None
    note: dict[str, str | None]

    @classmethod
    def of(cls, commit: Commit) -> Sealed:
        if not isinstance(commit, Commit):
            raise InvalidError(f"got {type(commit).__name__} in place of a commit; give an evenkeel.Commit")
        return cls(tuple(commit._conditions), tuple(commit._ops), commit._idempotency_key, commit._note)

    def if_unchanged(self, prefix: str, since: str) -> Sealed:
        return replace(self, conditions=({"prefix": prefix, "unchanged_since": since}, *self.conditions))


def note(author: str | None, message: str | None) -> dict[str, str | None]:
    return {"author": _user_and_host() if author is None else author, "message": message}


def _user_and_host() -> str:
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        # A container's user may have no name.
        user = "unknown"
    return f"{user}@{socket.gethostname()}"


def _as_bytes(key: str, value: object) -> bytes:
    if not isinstance(value, str | bytes | bytearray | memoryview):
        raise InvalidError(
            f"the value for {quoted(key)} is of type {type(value).__name__}; give bytes, or use put_json"
        )
    try:
        data = value.encode() if isinstance(value, str) else bytes(value)
    except UnicodeEncodeError:
        raise InvalidError(f"the value for {quoted(key)} has a lone surrogate; give it as bytes") from None
    if len(data) > _MOST_VALUE_BYTES:
        raise InvalidError(
            f"the value for {quoted(key)} has {len(data)} bytes; the limit is 1 MiB, so split it or store it elsewhere"
        )
    return data
