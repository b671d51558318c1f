"""What the history says of commits."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from evenkeel._changes import Change


@dataclass(frozen=True)
class PastValue:
    """What a key held. `state` is `present`, `absent`, `purged`, or `unknown` where a gap hides it."""

    state: str
    value: bytes | None


@dataclass(frozen=True)
class Diff:
    """One entry, just before a commit and just after it."""

    key: str
    before: PastValue
    after: PastValue


@dataclass(frozen=True)
class Record:
    """One commit."""

    version: str
    time: datetime
    author: str
    message: str
    changes: Sequence[Change]
    has_values: bool
    """False if the values that it replaced were too many or too large to keep."""
    diffs: Sequence[Diff]
    """In key order. `log` leaves it empty."""


@dataclass(frozen=True)
class Log:
    """One page of the history, from the newest commit back."""

    records: Sequence[Record]
    gaps: Sequence[range]
    """The revisions that were pruned, or were written with history off or by release 0.1.0."""
    next: int | None
    """If there may be more, what to pass as `before` for the next page."""


def read_log(answer: Mapping[str, Any]) -> Log:
    gaps = tuple(range(gap["first"], gap["last"] + 1) for gap in answer["gaps"])
    return Log(tuple(map(read_record, answer["records"])), gaps, answer["next"])


def read_record(answer: Mapping[str, Any]) -> Record:
    return Record(
        answer["version"],
        datetime.strptime(answer["time"], "%Y-%m-%dT%H:%M:%S.%f%z"),
        answer["author"],
        answer["message"],
        tuple(Change(change["op"], change["key"]) for change in answer["changes"]),
        answer["has_values"],
        tuple(Diff(diff["key"], read_past(diff["before"]), read_past(diff["after"])) for diff in answer["diffs"]),
    )


def read_past(answer: Mapping[str, Any]) -> PastValue:
    if "value_base64" in answer:
        return PastValue(answer["state"], base64.b64decode(answer["value_base64"]))
    return PastValue(answer["state"], answer["value"].encode() if "value" in answer else None)
