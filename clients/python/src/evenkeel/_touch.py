"""Touching inside the caller's own transaction."""

from collections.abc import Mapping
from typing import Any

from evenkeel._errors import InvalidError
from evenkeel._follower import Follower
from evenkeel._keys import Prefix, check_subject


def only(transaction: Mapping[str, Any]) -> tuple[str, Any]:
    """`None` is refused, since touching outside the transaction would let a reader fill the old row again."""
    (kind, target), *others = transaction.items()
    if others or kind not in ("cursor", "connection", "session") or target is None:
        raise InvalidError("a touch joins one transaction; give exactly one of cursor, connection and session")
    return kind, target


def statement(follower: Follower, key: str | Prefix) -> str:
    """It has no parameters, so it suits every driver, and the key is in it only as hexadecimal."""
    text, is_prefix = check_subject(key)
    if follower.touch_sql is None:
        raise InvalidError("this store has no SQL, so a touch cannot join a transaction; touch after you commit")
    return follower.touch_sql["prefix" if is_prefix else "key"].replace("{hex}", text.encode().hex())


def execute(kind: str, target: Any, sql: str) -> Any:
    if kind != "session":
        return target.execute(sql)
    # Only those who pass a session have SQLAlchemy.
    from sqlalchemy import text

    return target.execute(text(sql))
