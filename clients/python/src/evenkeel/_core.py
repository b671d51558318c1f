"""One client's life in a process: its start, its listeners, a fork, and its end."""

from __future__ import annotations

import atexit
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait

from evenkeel._changes import Update
from evenkeel._clock import back_off, system_clock
from evenkeel._errors import Error, InvalidError
from evenkeel._follower import Follower
from evenkeel._loop import Loop, log
from evenkeel._operations import Operations
from evenkeel._settings import Settings

_MOST_SENDERS = 64
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0


class Core:
    def __init__(self, settings: Settings) -> None:
        self.follower = Follower(settings.prefixes, system_clock)
        self.senders = _senders()
        self._settings = settings
        self._operations = Operations(self.follower, settings.timeout, settings.start_timeout)
        self._listeners: dict[Callable[[Update], object], bool] = {}
        """Each with whether it goes on in a forked child."""
        self._loop: Loop | None = None
        self._is_fork = False
        with _open.lock:
            _open.cores.add(self)
        self.follow()

    def follow(self) -> None:
        """Starts this process's loop, if it has none."""
        if self._loop is None:
            with self.follower.lock:
                if self._loop is None and not self.follower.is_closed:
                    loop = Loop(self._settings, self.follower, self._tell, self._is_fork)
                    loop.thread.start()
                    self._loop = loop

    def operations(self, *, is_in_listener: bool = False) -> Operations:
        self.follow()
        if is_in_listener or (self._loop and self._loop.thread is threading.current_thread()):
            raise InvalidError(
                "a listener cannot wait for its own client; read the update's snapshot, and write from another thread "
                "or task"
            )
        return self._operations

    def listen(self, listener: Callable[[Update], object], *, survives_fork: bool) -> Callable[[], None]:
        def own(update: Update) -> object:
            """One function may be registered twice, and each registration is removed by itself."""
            return listener(update)

        def stop() -> None:
            self._listeners.pop(own, None)

        self._listeners[own] = survives_fork
        self.follow()
        return stop

    def close(self) -> None:
        with self.follower.lock:
            if self.follower.is_closed:
                return
            self.follower.close()
        if self._loop:
            self._loop.stop()
        self.senders.shutdown(wait=False)
        with _open.lock:
            _open.cores.discard(self)

    def forked(self) -> None:
        loop, self._loop, self._is_fork = self._loop, None, True
        self.senders = _senders()
        self._listeners = {listener: True for listener, survives in self._listeners.items() if survives}
        if loop:
            loop.forked()
        if not self.follower.is_closed:
            self.follower.forked()
        else:
            self.follower.lock = threading.RLock()
        # Most forks never use the client, and should not cost an engine. But a listener makes no call to wait for.
        if self._listeners and not (loop and loop.thread.ident == threading.get_ident()):
            self.follow()

    def _tell(self, update: Update) -> None:
        """A listener that fails may have kept something old, so nothing is confirmed until it has taken a reset."""
        if not (listeners := self._listeners.copy()):
            return
        failing = [listener for listener in listeners if not _hears(listener, update)]
        reset, pauses = Update(update.snapshot, (), reset=True), back_off(_FIRST_PAUSE, _LONGEST_PAUSE)
        while failing := [it for it in failing if it in self._listeners and not _hears(it, reset)]:
            error = Error("a listener keeps failing; see the logger evenkeel, and mend or stop it")
            self.follower.failed(error, ends_session=False, ends_start=False)
            closing = self.follower.changed
            if self.follower.is_closed:
                return
            wait([closing], next(pauses))
        # A load that began meanwhile may have read what a listener had yet to bring up to date.
        self.follower.evict(update)


def _hears(listener: Callable[[Update], object], update: Update) -> bool:
    try:
        listener(update)
    except BaseException:
        log.exception("a listener failed, and will be given a reset")
        return False
    return True


def _senders() -> ThreadPoolExecutor:
    """For the asyncio front. It starts no thread until it is used."""
    return ThreadPoolExecutor(_MOST_SENDERS, "evenkeel-request")


class _OpenClients:
    """A fork holds every client's lock, so that the child finds no cache halfway through a change."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.cores: set[Core] = set()

    def before_fork(self) -> None:
        self.lock.acquire()
        for core in self.cores:
            core.follower.lock.acquire()

    def in_parent(self) -> None:
        for core in self.cores:
            core.follower.lock.release()
        self.lock.release()

    def in_child(self) -> None:
        self.lock = threading.RLock()
        for core in self.cores:
            core.forked()

    def close(self) -> None:
        for core in self.cores.copy():
            core.close()


_open = _OpenClients()
atexit.register(_open.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_open.before_fork, after_in_parent=_open.in_parent, after_in_child=_open.in_child)
