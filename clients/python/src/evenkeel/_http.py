"""Requests to one engine, over connections that are kept open. No proxy is used and no redirect is followed."""

import json
import os
import selectors
import socket
import ssl
from collections import deque
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from evenkeel._errors import IncompatibleError, NoAnswerError, NotSentError, from_problem
from evenkeel._follower import Json, Request

_MOST_IDLE = 8
_LONGEST_CONNECT = 5.0


class Endpoint:
    """Safe on any number of threads. It has no lock, so a fork cannot inherit one."""

    def __init__(self, url: str, token: str | None, tls: ssl.SSLContext | None = None) -> None:
        self._url, self._parts, self._tls = url, urlsplit(url), tls
        self._headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._idle: deque[HTTPConnection] = deque()
        self._open: set[HTTPConnection] = set()
        self._is_closed = False

    def send(self, request: Request) -> Json:
        body = None if request.body is None else json.dumps(request.body).encode()
        path = self._parts.path.rstrip("/") + request.path
        connection = self._take(request.timeout)
        is_reusable = False
        try:
            connection.request(request.method, path, body, {**self._headers, **request.headers})
            response = connection.getresponse()
            content = response.read()
            is_reusable = not response.will_close
        except (OSError, HTTPException) as cause:
            raise NoAnswerError(f"the engine at {self._url} gave no answer ({cause!r}); try again") from None
        finally:
            if is_reusable and len(self._idle) < _MOST_IDLE and not self._is_closed:
                self._idle.append(connection)
            else:
                self._discard(connection)
        return self._decode(response.status, content)

    def close(self) -> None:
        """Requests that are under way fail at once."""
        self._is_closed = True
        for connection in self._open.copy():
            if sock := connection.sock:
                with suppress(OSError):
                    # Beneath TLS, whose state belongs to the thread that is reading.
                    socket.socket.shutdown(sock, socket.SHUT_RDWR)
        while idle := self._pop_idle():
            self._discard(idle)

    def forked(self) -> None:
        """Closes this process's copies of the sockets, and sends nothing on them."""
        self._is_closed = True
        for connection in self._open:
            if connection.sock and (descriptor := connection.sock.detach()) >= 0:
                os.close(descriptor)

    def _take(self, timeout: float) -> HTTPConnection:
        while (connection := self._pop_idle()) and (self._is_closed or _was_hung_up(connection)):
            self._discard(connection)
        if connection is None:
            host, patience = self._parts.netloc, min(timeout, _LONGEST_CONNECT)
            if self._parts.scheme == "https":
                connection = HTTPSConnection(host, timeout=patience, context=self._tls)
            else:
                connection = HTTPConnection(host, timeout=patience)
            self._open.add(connection)
        try:
            if connection.sock is None and not self._is_closed:
                connection.connect()
            # Checked last, since `close` cannot reach a socket that is still connecting.
            if self._is_closed:
                raise ConnectionAbortedError("the client has left it")
            connection.sock.settimeout(timeout)
        except OSError as cause:
            self._discard(connection)
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise IncompatibleError(
                    f"cannot trust {self._url} ({cause.verify_message}); give an ssl_context with its authority"
                ) from None
            raise NotSentError(f"cannot reach the engine at {self._url} ({cause}); check that it is running") from None
        return connection

    def _pop_idle(self) -> HTTPConnection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _discard(self, connection: HTTPConnection) -> None:
        connection.close()
        self._open.discard(connection)

    def _decode(self, status: int, content: bytes) -> Json:
        try:
            answer = json.loads(content)
        except ValueError:
            answer = None
        if isinstance(answer, dict) and status == 200:
            return answer
        if isinstance(answer, dict) and "kind" in answer and "detail" in answer:
            raise from_problem(answer)
        # Such as a load balancer's 502, which says nothing of what the engine did.
        raise NoAnswerError(f"{self._url} answered {status}, and not as Evenkeel does; check the URL and any proxy")


def _was_hung_up(connection: HTTPConnection) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(connection.sock, selectors.EVENT_READ)
        return bool(selector.select(0))
