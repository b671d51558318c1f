"""How fresh a read must be."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from evenkeel._keys import check_seconds, check_version


@dataclass(frozen=True, repr=False)
class Freshness:
    """What `read` demands. Use the constants and the two static methods, and not the constructor."""

    DEFAULT: ClassVar[Freshness]
    """Reflects every commit older than the lease. Sends nothing."""
    LATEST: ClassVar[Freshness]
    """Reflects every commit that finished before the read began."""
    ANY: ClassVar[Freshness]
    """Whatever the client holds, however old."""

    _version: str | None = None
    _age: float | None = None

    @staticmethod
    def at_least(version: str) -> Freshness:
        """As the default, and reflects this version too."""
        return Freshness(_version=check_version(version))

    @staticmethod
    def max_age(seconds: float) -> Freshness:
        """Reflects every commit older than this, which may be more or less than the lease."""
        return Freshness(_age=check_seconds("max_age", seconds, may_be_zero=True))

    def __repr__(self) -> str:
        return f"<Freshness at_least={self._version} max_age={self._age}>"


Freshness.DEFAULT = Freshness()
Freshness.LATEST = Freshness(_age=0)
Freshness.ANY = Freshness(_age=float("inf"))
