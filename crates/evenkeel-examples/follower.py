"""A cache in another language that Evenkeel keeps right, and that `settle` waits for.

    python3 follower.py http://127.0.0.1:7420 reports-1 limits/

Then type `get limits/acme` or `put limits/acme 100`. Give each process its own name.
"""

import json
import signal
import sys
import threading
import time
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

CAPACITY = 10_000


@dataclass
class Slot:
    is_filled: bool = False
    value: bytes | None = None


class Follower:
    """The entries under one prefix, loaded on demand. Threads may share it."""

    def __init__(self, server: str, name: str, prefix: str) -> None:
        self.hits = 0
        self._server, self._name, self._prefix = server, name, prefix
        self._lock = threading.Lock()
        self._slots: dict[str, Slot] = {}
        self._valid_until = float("-inf")
        self._is_closed = False
        threading.Thread(target=self._follow, daemon=True).start()

    def get(self, key: str) -> bytes | None:
        """The value, or None. Out of touch with the server, it raises OSError."""
        if not key.startswith(self._prefix):
            raise ValueError(f"{key!r} is outside the prefix {self._prefix!r}")
        with self._lock:
            slot = self._slots.get(key)
            if slot and slot.is_filled and time.monotonic() < self._valid_until:
                self.hits += 1
                return slot.value
            # The slot goes in before the load. A change during the load takes it
            # out again, so the overtaken value fills a slot that nobody can find.
            slot = self._slots[key] = Slot()
            if len(self._slots) > CAPACITY:
                del self._slots[next(iter(self._slots))]
        value = self._load(key)
        with self._lock:
            slot.is_filled, slot.value = True, value
        return value

    def put(self, key: str, value: bytes) -> str:
        """Writes, and returns the version. Every later `get` reflects it."""
        try:
            answer = self._call("PUT", "/v1/entry", {"key": key}, value)
            return str(json.loads(answer)["version"])
        finally:
            # A write whose reply was lost may have happened too.
            self._drop(key)

    def close(self) -> None:
        """Stops trusting the cache, and tells the server, so that no settle waits."""
        with self._lock:
            self._is_closed, self._valid_until = True, float("-inf")
        query = {"follower": self._name, "prefix": self._prefix}
        try:
            self._call("DELETE", "/v1/changes", query)
        except (OSError, HTTPException) as error:
            print(f"cannot leave {self._server}: {error}", file=sys.stderr)

    def _load(self, key: str) -> bytes | None:
        try:
            return self._call("GET", "/v1/entry", {"key": key})
        except HTTPError as error:
            if error.code == 404 and json.load(error)["kind"] == "not_found":
                return None
            raise

    def _follow(self) -> None:
        query = {"follower": self._name, "prefix": self._prefix, "wait": "10s"}
        while not self._is_closed:
            # However long the answer takes, its validity began no later than now.
            sent = time.monotonic()
            try:
                answer = json.loads(self._call("GET", "/v1/changes", query))
            except (OSError, HTTPException, ValueError) as error:
                print(f"cannot follow {self._server}: {error}", file=sys.stderr)
                self._drop("", is_prefix=True)
                time.sleep(0.5)
                continue
            if answer["reset"]:
                self._drop("", is_prefix=True)
            for change in answer["changes"]:
                self._drop(change["key"], is_prefix=change["op"].endswith("_prefix"))
            with self._lock:
                if self._is_closed:
                    return
                self._valid_until = sent + answer["valid_for_ms"] / 1000
            # Asking from the new version tells `settle` that all older data is gone.
            query["since"] = answer["version"]

    def _drop(self, key: str, *, is_prefix: bool = False) -> None:
        with self._lock:
            keys = [k for k in self._slots if k.startswith(key)] if is_prefix else [key]
            for dropped in keys:
                self._slots.pop(dropped, None)

    def _call(
        self, method: str, path: str, query: dict[str, str], body: bytes | None = None
    ) -> bytes:
        # With no-cache, a load is the latest whichever server a balancer picks.
        url = f"{self._server}{path}?{urlencode(query)}"
        request = Request(url, body, {"Cache-Control": "no-cache"}, method=method)
        with urlopen(request, timeout=60) as response:
            return bytes(response.read())


def obey(follower: Follower, line: str) -> dict[str, object]:
    match line.rstrip("\n").split(" ", 2):
        case ["get", key]:
            hits, value = follower.hits, follower.get(key)
            text = None if value is None else value.decode(errors="replace")
            return {"value": text, "hit": follower.hits > hits}
        case ["put", key, text]:
            return {"version": follower.put(key, text.encode())}
    raise ValueError("type `get KEY` or `put KEY VALUE`")


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with closing(Follower(*sys.argv[1:])) as follower:
        for line in sys.stdin:
            try:
                print(json.dumps(obey(follower, line)), flush=True)
            except (OSError, HTTPException, ValueError) as error:
                print(json.dumps({"error": str(error)}), flush=True)


if __name__ == "__main__":
    main()
