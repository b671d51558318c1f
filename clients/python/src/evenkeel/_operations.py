"""Reads, commits and settles, written once with no I/O.

Each is a generator. It yields what it needs done, and a front sends back the result or throws in the error.
"""

import math
import secrets
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import urlencode

from evenkeel._clock import back_off
from evenkeel._commit import Commit, Sealed, note
from evenkeel._errors import (
    ConflictError,
    Error,
    FailedCondition,
    IndeterminateError,
    NoAnswerError,
    StaleError,
    TimeoutError,
    UnavailableError,
    retold,
)
from evenkeel._follower import Follower, Json, Peer, Request, Session
from evenkeel._freshness import Freshness
from evenkeel._history import Log, Record, read_log, read_past, read_record
from evenkeel._keys import check_key, check_prefix, check_seconds, check_version, quoted
from evenkeel._snapshot import Snapshot, check_mirrored

T = TypeVar("T")

_WAKE_WAIT = 1.0
_TRANSACT_WINDOW = 15.0
_LONGEST_SETTLE = 600.0
"""The longest that an engine waits in one request."""
_LATEST = {"Cache-Control": "no-cache"}


@dataclass(frozen=True)
class Send:
    peer: Peer
    request: Request


@dataclass(frozen=True)
class Wait:
    """Ends when the signal is given or the time is up."""

    signal: Future[None]
    seconds: float


@dataclass(frozen=True)
class Call:
    """The user's code, whose result the asyncio front awaits."""

    function: Callable[[], Any]


Steps = Generator[Send | Wait | Call, Any, T]


@dataclass(frozen=True)
class Operations:
    follower: Follower
    timeout: float
    start_timeout: float

    def started(self) -> Steps[None]:
        follower = self.follower
        yield from self._until(lambda: not follower.is_starting, self.start_timeout)
        follower.check_open()
        if follower.is_starting or follower.snapshot is None:
            late = TimeoutError(f"the mirror was not loaded within {self.start_timeout}s; raise start_timeout")
            raise retold(follower.error, str(follower.error)) if follower.error else late

    def read(self, freshness: Freshness) -> Steps[Snapshot]:
        follower, version, age = self.follower, freshness._version, freshness._age
        if age is not None:
            if age < math.inf and follower.age() >= age:
                # The header has whole seconds, and an engine's young copy may still lack a commit made through another.
                is_latest = age < 1 or follower.misses_own_commit()
                headers = _LATEST if is_latest else {"Cache-Control": f"max-age={int(age)}, max-stale"}
                try:
                    yield from self._catch_up(headers)
                except (UnavailableError, TimeoutError) as cause:
                    raise (cause if age == 0 else follower.stale()) from None
            return follower.held()
        if version is not None and not (follower.is_fresh() and follower.has(version)):
            yield from self._catch_up_with(version)
        yield from self._until(lambda: not follower.is_starting, self.start_timeout)
        if not (yield from self._until(follower.is_fresh, _WAKE_WAIT)):
            raise follower.stale()
        return follower.held()

    def commit(self, commit: Sealed) -> Steps[str]:
        headers = {"Idempotency-Key": f'"{commit.idempotency_key or secrets.token_hex(16)}"'}
        is_in_doubt = False

        def attempt(session: Session) -> Steps[Json]:
            nonlocal is_in_doubt
            body = {"if": commit.conditions, "ops": commit.ops, "in_doubt": is_in_doubt, **commit.note}
            try:
                answer: Json = yield Send(session.peer, Request("POST", "/v1/commit", self._patience, body, headers))
            except (NoAnswerError, IndeterminateError):
                is_in_doubt = True
                raise
            return answer

        try:
            version: str = (yield from self._retrying(attempt, self.timeout))["version"]
        except Error as cause:
            # Only a conflict shows that the store has looked for the earlier attempt, and shut it out.
            if not is_in_doubt or isinstance(cause, ConflictError | IndeterminateError):
                raise
            raise IndeterminateError(
                f"the commit may have been applied ({cause}); read to find out, or repeat it with its idempotency key"
            ) from None
        return (yield from self._read_own(version))

    def log(self, prefix: str, before: int | None, limit: int) -> Steps[Log]:
        return read_log((yield from self._get("log", prefix=check_prefix(prefix), before=before, limit=limit)))

    def history(self, key: str, before: int | None, limit: int) -> Steps[Log]:
        return read_log((yield from self._get("history", key=check_key(key), before=before, limit=limit)))

    def show(self, version: str) -> Steps[Record]:
        return read_record((yield from self._get(f"commits/{check_version(version)}")))

    def get_at(self, key: str, version: str) -> Steps[bytes | None]:
        return read_past((yield from self._get(f"commits/{check_version(version)}/entry", key=check_key(key)))).value

    def revert(self, version: str, author: str | None, message: str | None) -> Steps[str]:
        body = {"version": check_version(version), **note(author, message)}

        def attempt(session: Session) -> Steps[Json | None]:
            try:
                answer: Json = yield Send(session.peer, Request("POST", "/v1/revert", self._patience, body))
            except (NoAnswerError, IndeterminateError):
                # Sent again, it would be refused for its own changes.
                return None
            return answer

        if (answer := (yield from self._retrying(attempt, self.timeout))) is None:
            raise IndeterminateError("the revert may have been applied; read the log to find out")
        return (yield from self._read_own(answer["version"]))

    def transact(self, prefix: str, plan: Callable[[Snapshot], Any]) -> Steps[str]:
        check_mirrored(self.follower.mirror, check_prefix(prefix))
        give_up = self.follower.clock() + _TRANSACT_WINDOW
        pauses = back_off(0.002, 0.1)
        while self.follower.clock() < give_up:
            snapshot = yield from self.read(Freshness.LATEST)
            planned: Commit = yield Call(lambda: plan(snapshot))  # noqa: B023 - it is called before the next round
            commit = Sealed.of(planned)
            if not commit.ops:
                return snapshot.version
            try:
                return (yield from self.commit(commit.if_unchanged(prefix, snapshot.version)))
            except ConflictError as conflict:
                if conflict.failed_condition != FailedCondition("unchanged", prefix):
                    raise
            yield Wait(Future(), next(pauses))
        raise ConflictError(f"{quoted(prefix)} kept changing for 15s; try again, or use a narrower prefix")

    def settle(self, version: str | None, prefix: str, timeout: float) -> Steps[str]:
        goal = {"version": None if version is None else check_version(version), "prefix": check_prefix(prefix)}
        give_up = self.follower.clock() + check_seconds("timeout", timeout, may_be_zero=True)

        def attempt(session: Session) -> Steps[str]:
            left = min(max(give_up - self.follower.clock(), 0), _LONGEST_SETTLE)
            body = {**goal, "timeout": f"{math.ceil(left * 1000)}ms"}
            answer = yield Send(session.peer, Request("POST", "/v1/settle", left + self.timeout, body))
            return str(answer["version"])

        while True:
            try:
                return (yield from self._retrying(attempt, give_up - self.follower.clock()))
            except TimeoutError:
                if self.follower.clock() >= give_up:
                    raise

    @property
    def _patience(self) -> float:
        """An engine itself retries for 10 s, and its verdict says more than its silence would."""
        return 2 * self.timeout

    def _read_own(self, version: str) -> Steps[str]:
        try:
            yield from self._catch_up_with(version)
        except Error:
            # The commit stands, so the caller gets its version.
            self.follower.missed_commit()
        return version

    def _get(self, route: str, **query: object) -> Steps[Json]:
        path = f"/v1/{route}?" + urlencode({name: value for name, value in query.items() if value is not None})

        def attempt(session: Session) -> Steps[Json]:
            answer: Json = yield Send(session.peer, Request("GET", path, self._patience))
            return answer

        return (yield from self._retrying(attempt, self.timeout))

    def _catch_up_with(self, version: str) -> Steps[None]:
        session = yield from self._catch_up({"Evenkeel-Min-Version": version})
        self.follower.remember(session, version)

    def _catch_up(self, headers: Mapping[str, str]) -> Steps[Session]:
        follower = self.follower

        def attempt(session: Session) -> Steps[Session]:
            request = Request("POST", f"{session.path}/catch-up", self.timeout, headers=headers)
            revision = (yield Send(session.peer, request))["revision"]
            yield from self._until(
                lambda: session.revision >= revision or follower.session is not session, self.timeout
            )
            if session.revision >= revision:
                return session
            if follower.session is session:
                raise TimeoutError(f"this client did not catch up within {self.timeout}s; look for a slow listener")
            raise UnavailableError("this client's session ended while it was catching up; try again")

        return (yield from self._retrying(attempt, self.timeout))

    def _retrying(self, attempt: Callable[[Session], Steps[T]], seconds: float) -> Steps[T]:
        """Begins attempts for that long, each on whichever session the client then has."""
        follower = self.follower
        give_up = follower.clock() + seconds
        pauses = back_off(0.01, 1.0)
        while True:
            follower.check_open()
            changed, session = follower.changed, follower.session
            if session is None:
                cause = follower.error or UnavailableError("it is starting")
                failure = retold(cause, f"this client has no engine to ask: {cause}")
            else:
                try:
                    return (yield from attempt(session))
                except (UnavailableError, StaleError, IndeterminateError) as cause:
                    failure = retold(cause, str(cause))
            if (left := give_up - follower.clock()) <= 0:
                raise failure
            yield Wait(changed, min(next(pauses), left))

    def _until(self, condition: Callable[[], bool], seconds: float) -> Steps[bool]:
        give_up = self.follower.clock() + seconds
        while True:
            changed = self.follower.changed
            if condition():
                return True
            if (left := give_up - self.follower.clock()) <= 0 or self.follower.is_closed:
                return False
            yield Wait(changed, left)
