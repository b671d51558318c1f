"""Failures, one class for each thing that the caller should do about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar


class Error(Exception):
    """Any failure of Evenkeel's. Its message names the cause and the remedy."""

    kind: ClassVar[str] = "failed"


class InvalidError(Error):
    """The request is malformed or past a limit. Nothing was written. Correct it."""

    kind = "invalid"


@dataclass(frozen=True)
class FailedCondition:
    """The condition that stopped a commit. `kind` is `absent`, `present`, `version` or `unchanged`."""

    kind: str
    key: str | None


class ConflictError(Error):
    """A condition did not hold. Nothing was written. Read again and decide again."""

    kind = "conflict"
    failed_condition: FailedCondition | None = None


class StaleError(Error):
    """The client cannot vouch for its copy. Retry, or accept older data."""

    kind = "stale"


class UnknownVersionError(Error):
    """The version is from another namespace, or from a history that the store has lost. Forget it."""

    kind = "unknown_version"


class UnavailableError(Error):
    """The store or the engine cannot be reached for now. Nothing was written. Retry."""

    kind = "unavailable"


class IndeterminateError(Error):
    """The commit was sent, and no answer came. Read to find out, or retry with the same idempotency key."""

    kind = "indeterminate"


@dataclass(frozen=True)
class Blocker:
    """A member that a settle was still waiting for. `reason` is `behind`, `pin`, `reconciler` or `fenced`."""

    id: str
    name: str
    reason: str
    follower: str | None
    """The name of the client that the member speaks for."""
    prefix: str | None
    revision: int | None
    key: str | None
    error: str | None


class TimeoutError(Error):
    """The wait ended first. Wait again if you wish."""

    kind = "timeout"
    blockers: Sequence[Blocker] = ()


class IncompatibleError(Error):
    """The store or the engine cannot be used as it is. Retrying will not help until an operator acts."""

    kind = "incompatible"


class UnauthorizedError(Error):
    """The server refuses the token, or it is one that may only read."""

    kind = "unauthorized"


class SessionEndedError(UnavailableError):
    """The engine has forgotten the session."""


class NotSentError(UnavailableError):
    """The request never left."""


class NoAnswerError(UnavailableError):
    """The request may have arrived."""


_CLASSES: Mapping[str, type[Error]] = {
    **{subclass.kind: subclass for subclass in Error.__subclasses__()},
    "forbidden": UnauthorizedError,
    "session_ended": SessionEndedError,
}


def from_problem(problem: Mapping[str, Any]) -> Error:
    error = _CLASSES.get(problem["kind"], Error)(problem["detail"])
    if isinstance(error, ConflictError) and (failed := problem.get("failed_condition")):
        error.failed_condition = FailedCondition(failed["kind"], failed.get("key"))
    if isinstance(error, TimeoutError):
        names = [field.name for field in fields(Blocker)]
        error.blockers = tuple(Blocker(*map(blocker.get, names)) for blocker in problem.get("blockers", ()))
    return error


def retold(error: Error, message: str) -> Error:
    """A new error of the same public class, since one instance must not be raised on several threads."""
    return _CLASSES.get(error.kind, Error)(message)
