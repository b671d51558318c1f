"""The `cached` decorator: a lock-free hit, and a load that readers share."""

from __future__ import annotations

import asyncio
import concurrent.futures
import functools
import inspect
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, cast, overload

from evenkeel._core import Core
from evenkeel._drivers import wait_async
from evenkeel._errors import InvalidError
from evenkeel._follower import signal
from evenkeel._keys import Prefix, check_seconds, check_subject
from evenkeel._loop import log
from evenkeel._operations import Wait
from evenkeel._table import CacheInfo, Dependency, Slot, Table

P = ParamSpec("P")
Rest = ParamSpec("Rest")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)

Subjects = str | Prefix | Iterable[str | Prefix]
Depends = Subjects | Callable[..., Subjects]

_KEYWORDS = object()
# An event loop holds its tasks only weakly.
_running_loads: set[asyncio.Task[None]] = set()


class Cached(Protocol[P, R_co]):
    """A function whose results are kept until what they depend on changes."""

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...

    def cache_info(self) -> CacheInfo: ...

    def cache_clear(self) -> None:
        """Drops this process's values. To drop them everywhere, touch."""

    @overload
    def __get__(self, instance: None, owner: type, /) -> Cached[P, R_co]: ...
    @overload
    def __get__(self: Cached[Concatenate[Any, Rest], R], instance: object, owner: type, /) -> Cached[Rest, R]: ...


@dataclass(frozen=True)
class Policy:
    depends: Depends
    maxsize: int
    ttl: float
    load_timeout: float

    def __post_init__(self) -> None:
        if not isinstance(self.maxsize, int) or self.maxsize < 1:
            raise InvalidError(f"maxsize is {self.maxsize!r}; give it a whole number above 0")
        check_seconds("ttl", self.ttl)
        check_seconds("load_timeout", self.load_timeout)


def decorate(core: Core, policy: Policy, function: Callable[P, R]) -> Cached[P, R]:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InvalidError("a generator can be read only once, so it cannot be cached; return a list")
    cache = _Cache(core, policy, function)
    follower, clock, table, values = core.follower, core.follower.clock, cache.table, cache.table.values

    # The hit is spelt out twice, since a call costs as much as all the rest of it.
    def call(*args: Any, **kwargs: Any) -> Any:
        key = _key(args, kwargs) if kwargs else (*args, *map(type, args))
        now = clock()
        if now < follower.deadline and (slot := values.get(key)) is not None and now < slot.expires:
            slot.used = True
            table.hits += 1
            return slot.value
        return cache.load(key, args, kwargs)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        key = _key(args, kwargs) if kwargs else (*args, *map(type, args))
        now = clock()
        if now < follower.deadline and (slot := values.get(key)) is not None and now < slot.expires:
            slot.used = True
            table.hits += 1
            return slot.value
        return await cache.load_async(key, args, kwargs)

    wrapper = functools.wraps(function)(call_async if inspect.iscoroutinefunction(function) else call)
    wrapper.__dict__.update(cache_info=cache.info, cache_clear=cache.clear)
    return cast(Cached[P, R], wrapper)


def _key(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Hashable:
    """With the types, since 7 and 7.0 are equal and yet name different dependencies."""
    return (*args, _KEYWORDS, *kwargs.items(), *map(type, (*args, *kwargs.values())))


class _Cache:
    def __init__(self, core: Core, policy: Policy, function: Callable[..., Any]) -> None:
        self._core, self._follower, self._policy, self._function = core, core.follower, policy, function
        self._fixed = frozenset() if callable(policy.depends) else _dependencies(policy.depends)
        self._has_warned = False
        self.table = Table(policy.maxsize)
        with self._follower.lock:
            self._follower.tables.add(self.table)

    def info(self) -> CacheInfo:
        return CacheInfo(self.table.hits, self.table.loads, self.table.invalidations, len(self.table.values))

    def clear(self) -> None:
        with self._follower.lock:
            self.table.drop_all()

    def load(self, key: Hashable, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        dependencies = self._depends_on(args, kwargs)
        while True:
            own = Slot(key, dependencies, self._follower.clock(), threading.get_ident())
            slot = self._join(own)
            if slot is own:
                with self._loading(slot):
                    slot.value = _plain(self._function(*args, **kwargs))
            elif ended := slot.ended:
                concurrent.futures.wait([ended], self._patience(slot))
            if slot.has_outcome():
                return slot.outcome()

    async def load_async(self, key: Hashable, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        async def fill(slot: Slot) -> None:
            with self._loading(slot):
                slot.value = await self._function(*args, **kwargs)

        dependencies = self._depends_on(args, kwargs)
        while True:
            own = Slot(key, dependencies, self._follower.clock(), None)
            slot = self._join(own)
            if slot is own and self.table.is_loading(slot):
                # In a task, so that the others still get the value if this reader is cancelled.
                slot.loader = task = asyncio.create_task(fill(slot))
                _running_loads.add(task)
                task.add_done_callback(_running_loads.discard)
                await asyncio.shield(task)
            elif slot is own:
                await fill(slot)
            elif ended := slot.ended:
                await wait_async(Wait(ended, self._patience(slot)))
            if slot.has_outcome():
                return slot.outcome()

    def _depends_on(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> frozenset[Dependency]:
        depends = self._policy.depends
        return _dependencies(depends(*args, **kwargs)) if callable(depends) else self._fixed

    def _join(self, own: Slot) -> Slot:
        """A value or a running load that is as good as one begun now. Failing that `own`, for the caller to load."""
        self._core.follow()
        table = self.table
        with self._follower.lock:
            # Out of step, a load may have been overtaken unnoticed, so none is shared or kept.
            if self._follower.is_fresh() and self._would_hear_of(own):
                if (held := table.values.get(own.key)) and own.began < held.expires:
                    table.hits += 1
                    return held
                if (running := table.loading.get(own.key)) and self._patience(running) > 0 and not _is_ours(running):
                    running.ended = running.ended or signal()
                    return running
                table.begin(own)
            table.loads += 1
            return own

    def _would_hear_of(self, slot: Slot) -> bool:
        unheard = [name for name, _ in slot.dependencies if not name.startswith(self._follower.readable)]
        if unheard and not self._has_warned:
            self._has_warned = True
            log.warning("what depends on %r is not cached, as this token may not read it; widen its scope", unheard[0])
        return not unheard

    def _patience(self, slot: Slot) -> float:
        return slot.began + self._policy.load_timeout - self._follower.clock()

    @contextmanager
    def _loading(self, slot: Slot) -> Iterator[None]:
        """A failure is the outcome for all readers. After an interrupt or a cancellation the others load again."""
        try:
            yield
        except Exception as error:
            slot.error = error
        finally:
            with self._follower.lock:
                if self.table.is_loading(slot):
                    if slot.error is None and slot.has_outcome() and self._follower.is_fresh():
                        slot.expires = slot.began + self._policy.ttl
                        self.table.keep(slot)
                    else:
                        self.table.remove(slot)
                ended, slot.ended, slot.loader = slot.ended, None, None
            if ended:
                ended.set_result(None)


def _is_ours(running: Slot) -> bool:
    """A load that calls itself must not wait for itself."""
    loader = running.loader
    return loader is asyncio.current_task() if isinstance(loader, asyncio.Task) else loader == threading.get_ident()


def _dependencies(subjects: object) -> frozenset[Dependency]:
    is_many = isinstance(subjects, Iterable) and not isinstance(subjects, str | bytes)
    return frozenset(map(check_subject, cast(Iterable[object], subjects) if is_many else [subjects]))


def _plain(value: R) -> R:
    if inspect.iscoroutine(value):
        value.close()
        raise InvalidError("the function gave a coroutine, which can be awaited only once; declare it with `async def`")
    return value
