"""What the client holds, and until when it may be trusted. No I/O: answers and the clock are handed in.

Readers take no lock. They read `deadline` first and the data second, and `apply` writes them in the other order, so a
new deadline never vouches for old data.
"""

from __future__ import annotations

import base64
import math
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, Protocol
from weakref import WeakSet

from evenkeel._changes import Change, Update
from evenkeel._clock import Clock
from evenkeel._errors import Error, StaleError, UnavailableError
from evenkeel._snapshot import Entry, Snapshot
from evenkeel._sorted import SortedMap
from evenkeel._table import Table

Json = Mapping[str, Any]

_REMEMBERED_VERSIONS = 1024
_CLOSED = "this client is closed; connect again"


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    timeout: float
    body: Json | None = None
    headers: Mapping[str, str] = field(default_factory=dict)


class Peer(Protocol):
    def send(self, request: Request) -> Json: ...


@dataclass(eq=False)
class Session:
    peer: Peer
    path: str
    lease: float
    sequence: int = 0
    revision: int = -1
    """Of the last answer that the caches, the mirror and the listeners all reflect."""


@dataclass(frozen=True)
class Sync:
    """A request, and what was so just before it was sent."""

    session: Session
    body: Json
    sent: float
    missed_commits: int


def signal() -> Future[None]:
    """Threads and tasks can both wait for one, and none of them can cancel it for the others."""
    future: Future[None] = Future()
    future.set_running_or_notify_cancel()
    return future


class Follower:
    def __init__(self, mirror: tuple[str, ...], clock: Clock) -> None:
        self.mirror, self.clock = mirror, clock
        self.lock = threading.RLock()
        self.deadline = -math.inf
        self.snapshot: Snapshot | None = None
        self.session: Session | None = None
        self.touch_sql: Mapping[str, str] | None = None
        self.readable: tuple[str, ...] = ("",)
        """The prefixes that the token may read, and so hears of."""
        self.tables: WeakSet[Table] = WeakSet()
        self.unheard: Update | None = None
        """What is published, and not yet through the listeners."""
        self.error: Error | None = None
        self.is_starting = True
        self.is_closed = False
        self.changed = signal()
        self._lease = 0.0
        self._is_rescoped = False
        self._missed_commits = 0
        self._versions: dict[str, None] = {}

    def is_fresh(self) -> bool:
        return self.clock() < self.deadline

    def age(self) -> float:
        """The copy reflects every commit older than this, since it may serve default reads up to its deadline."""
        with self.lock:
            return self.clock() - (self.deadline - self._lease)

    def misses_own_commit(self) -> bool:
        return self._missed_commits > 0

    def has(self, version: str) -> bool:
        return version in self._versions

    def held(self) -> Snapshot:
        if self.snapshot is None:
            raise self.stale()
        return self.snapshot

    def stale(self) -> StaleError:
        if self.is_closed:
            return StaleError(_CLOSED)
        cause = self.error or "it is catching up"
        return StaleError(f"this client is stale ({cause}); try again, or accept older data")

    def check_open(self) -> None:
        if self.is_closed:
            raise UnavailableError(_CLOSED)

    def opened(self, peer: Peer, answer: Json) -> Session:
        with self.lock:
            self.session = Session(peer, f"/v1/sessions/{answer['session']}", answer["lease_ms"] / 1000)
            self.touch_sql = answer["touch_sql"]
            readable, self.readable = self.readable, tuple(answer.get("readable", [""]))
            # What was cached under a wider scope would no longer be evicted.
            self._is_rescoped |= readable != self.readable
            self._announce()
            return self.session

    def next_sync(self, session: Session, *, wait: bool) -> Sync:
        sent = self.clock()
        with self.lock:
            session.sequence += 1
            body: dict[str, Any] = {"sequence": session.sequence, "wait": wait, "latest": self.misses_own_commit()}
            if self.snapshot:
                body["version"] = self.snapshot.version
            return Sync(session, body, sent, self._missed_commits)

    def apply(self, answer: Json, entries: Sequence[Json]) -> None:
        """Publishes the data. The deadline moves only in `confirm`, when listeners too have dropped what they hold."""
        changes = tuple(Change(change["op"], change["key"]) for change in answer["changes"])
        before = SortedMap[Entry]() if answer["reset"] or not self.snapshot else self.snapshot._entries
        removed = [change.key for change in changes if change.op in ("put", "delete")]
        removed += [key for change in changes if change.op == "delete_prefix" for key, _ in before.under(change.key)]
        after = before.changed(removed, ((entry["key"], _decode(entry)) for entry in entries))
        snapshot = Snapshot(answer["version"], self.mirror, after)
        update = Update(snapshot, changes, answer["reset"] or self._is_rescoped)
        with self.lock:
            self._is_rescoped = False
            if update.reset:
                self._versions.clear()
            self.evict(update)
            self.snapshot = snapshot
            if update.reset or changes:
                self.unheard = update

    def evict(self, update: Update) -> None:
        with self.lock:
            for table in self.tables:
                if update.reset:
                    table.drop_all()
                elif update.changes:
                    table.drop_affected(update.changes)

    def confirm(self, sync: Sync, answer: Json) -> None:
        with self.lock:
            sync.session.revision = answer["revision"]
            # If a commit was missed since the request was made, only a later request is sure to bring it.
            if sync.missed_commits == self._missed_commits and not self.is_closed:
                self._missed_commits = 0
                self._lease = sync.session.lease
                self.deadline = sync.sent + answer["valid_for_ms"] / 1000
            self.remember(sync.session, answer["version"])
            self.error, self.is_starting = None, False
            self._announce()

    def remember(self, session: Session, version: str) -> None:
        """Notes that the copy has a version. Another session may be of another history."""
        with self.lock:
            if session is self.session:
                self._versions[version] = None
                if len(self._versions) > _REMEMBERED_VERSIONS:
                    del self._versions[next(iter(self._versions))]

    def missed_commit(self) -> None:
        with self.lock:
            self.deadline = -math.inf
            self._missed_commits += 1

    def failed(self, error: Error, *, ends_session: bool, ends_start: bool) -> None:
        with self.lock:
            self.error = error
            if ends_session:
                self.session = None
            if ends_start:
                self.is_starting = False
            self._announce()

    def close(self) -> None:
        with self.lock:
            self.deadline, self.is_closed, self.is_starting = -math.inf, True, False
            self._announce()

    def forked(self) -> None:
        """The copy is whole, but no settle waits for this process, and the threads of running loads are gone."""
        self.lock, self.changed = threading.RLock(), signal()
        self.deadline, self.session, self.error, self.is_starting = -math.inf, None, None, True
        # The parent may have made a commit that it had yet to catch up with.
        self._missed_commits += 1
        for table in self.tables:
            for slot in list(table.loading.values()):
                slot.ended = None
                table.remove(slot)

    def _announce(self) -> None:
        changed, self.changed = self.changed, signal()
        changed.set_result(None)


def _decode(entry: Json) -> Entry:
    text = entry.get("value")
    value = base64.b64decode(entry["value_base64"]) if text is None else text.encode()
    return Entry(entry["key"], value, entry["version"])
