"""What the two fronts share: all that never waits."""

from collections.abc import Callable
from functools import partial
from typing import ParamSpec, Protocol, TypeVar

from evenkeel._cached import Cached, Depends, Policy, decorate
from evenkeel._core import Core

P = ParamSpec("P")
R = TypeVar("R")


class Decorator(Protocol):
    def __call__(self, function: Callable[P, R], /) -> Cached[P, R]: ...


class Front:
    def __init__(self, core: Core) -> None:
        self._core, self._follower = core, core.follower

    @property
    def is_fresh(self) -> bool:
        """Whether a default read would succeed. Trust what a listener keeps right only while this is true."""
        self._core.follow()
        return self._follower.is_fresh()

    def hears_of(self, prefix: str) -> bool:
        """Whether listeners hear of every change under this prefix, as they do unless the token may not read it."""
        self._core.follow()
        return prefix.startswith(self._follower.readable)

    def cached(
        self, *, depends: Depends, maxsize: int = 10_000, ttl: float = 3600.0, load_timeout: float = 30.0
    ) -> Decorator:
        """Keeps the results of a plain or `async` function, by its arguments, until what they depend on changes.

        `depends` is a key, a `Prefix` or several of them, or a function of the same arguments that gives those. `ttl`
        bounds the life of a value whose change nobody recorded. Readers share a load for up to `load_timeout`, and
        then begin another. While the client is out of step, every call runs the function and nothing is kept.
        """
        decorator: Decorator = partial(decorate, self._core, Policy(depends, maxsize, ttl, load_timeout))
        return decorator

    def __repr__(self) -> str:
        state = "closed" if self._follower.is_closed else "fresh" if self._follower.is_fresh() else "stale"
        return f"<evenkeel {type(self).__name__}, {state}>"
