"""Keeps many servers' in-memory metadata in step through the database that they share.

`connect` gives a client for threads, and `evenkeel.aio.connect` one for asyncio.
"""

from evenkeel._cached import Cached
from evenkeel._changes import Change, Update
from evenkeel._client import Client, connect
from evenkeel._commit import Commit
from evenkeel._errors import (
    Blocker,
    ConflictError,
    Error,
    FailedCondition,
    IncompatibleError,
    IndeterminateError,
    InvalidError,
    StaleError,
    TimeoutError,
    UnauthorizedError,
    UnavailableError,
    UnknownVersionError,
)
from evenkeel._freshness import Freshness
from evenkeel._history import Diff, Log, PastValue, Record
from evenkeel._keys import Prefix
from evenkeel._snapshot import Entry, Snapshot
from evenkeel._table import CacheInfo

__version__ = "0.1.0"

__all__ = [
    "Blocker",
    "CacheInfo",
    "Cached",
    "Change",
    "Client",
    "Commit",
    "ConflictError",
    "Diff",
    "Entry",
    "Error",
    "FailedCondition",
    "Freshness",
    "IncompatibleError",
    "IndeterminateError",
    "InvalidError",
    "Log",
    "PastValue",
    "Prefix",
    "Record",
    "Snapshot",
    "StaleError",
    "TimeoutError",
    "UnauthorizedError",
    "UnavailableError",
    "UnknownVersionError",
    "Update",
    "connect",
]
