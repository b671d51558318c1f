"""Where the next engine comes from: a list of shared servers, or a new child."""

import os
import secrets
from abc import ABC, abstractmethod

from evenkeel._engine import BUNDLED, Engine
from evenkeel._environment import take_password
from evenkeel._follower import Follower
from evenkeel._http import Endpoint
from evenkeel._settings import Settings

_DEFAULT_LEASE = 15.0


class Engines(ABC):
    """Only the loop's thread calls `current` and `failed`."""

    _endpoint: Endpoint | None = None
    count = 1

    @abstractmethod
    def current(self) -> Endpoint: ...

    @abstractmethod
    def failed(self, *, is_session_worth_retrying: bool, silence: float) -> bool:
        """Returns whether the engine is given up. `silence` is how long it has been asked without answering."""

    def close(self) -> None:
        endpoint, self._endpoint = self._endpoint, None
        if endpoint:
            endpoint.close()

    def forked(self) -> None:
        if self._endpoint:
            self._endpoint.forked()


class Servers(Engines):
    def __init__(self, settings: Settings) -> None:
        self._settings, self._index = settings, 0
        self.count = len(settings.servers)

    def current(self) -> Endpoint:
        settings = self._settings
        endpoint = self._endpoint or Endpoint(settings.servers[self._index], settings.token, settings.ssl_context)
        self._endpoint = endpoint
        return endpoint

    def failed(self, *, is_session_worth_retrying: bool, silence: float) -> bool:
        # A session that is given up holds up settles for a lease, so a lone server's is kept until it has ended.
        if is_session_worth_retrying or self.count == 1:
            return False
        self.close()
        self._index = (self._index + 1) % self.count
        return True


class Children(Engines):
    def __init__(self, settings: Settings, name: str, follower: Follower) -> None:
        self._settings, self._name, self._follower = settings, name, follower
        self._engine: Engine | None = None

    def current(self) -> Endpoint:
        if endpoint := self._endpoint:
            return endpoint
        settings, token = self._settings, secrets.token_hex(32)
        url, password = take_password(str(settings.url), os.environ, settings.password)
        # A fork takes this lock too, so none can copy pipes that `forked` does not know of.
        with self._follower.lock:
            self._follower.check_open()
            engine = self._engine = Engine(
                settings.engine or os.environ.get("EVENKEEL_BIN") or BUNDLED, settings.folder
            )
        line = {
            "store": url,
            "token": token,
            "user": settings.user,
            "password": password,
            "namespace": settings.namespace,
            "name": self._name,
            "lease_ms": settings.lease_ms,
            "mirror": settings.prefixes,
            "create": self._follower.snapshot is None,
        }
        endpoint = self._endpoint = Endpoint(engine.start(line, settings.start_timeout), token)
        return endpoint

    def failed(self, *, is_session_worth_retrying: bool, silence: float) -> bool:
        is_running = self._endpoint and self._engine and not self._engine.has_ended()
        if is_running and silence < (self._settings.lease or _DEFAULT_LEASE):
            return False
        self._stop(at_once=True)
        return True

    def close(self) -> None:
        self._stop(at_once=False)

    def forked(self) -> None:
        super().forked()
        if self._engine:
            self._engine.forked()

    def _stop(self, *, at_once: bool) -> None:
        super().close()
        if engine := self._engine:
            engine.stop(at_once=at_once)
            self._engine = None
