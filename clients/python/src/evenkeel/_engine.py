"""One run of `evenkeel engine`, as a child process."""

import json
import logging
import os
import selectors
import subprocess
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

from evenkeel._environment import without_secrets
from evenkeel._errors import IncompatibleError, UnavailableError, from_problem
from evenkeel._follower import Json

BUNDLED = Path(__file__).with_name("bin") / "evenkeel"

log = logging.getLogger("evenkeel.engine")

_LEVELS = {"ERROR": logging.ERROR, "WARN": logging.WARNING, "INFO": logging.INFO}
_STOP_WAIT = 5.0


class Engine:
    """It ends when its standard input closes, which the system sees to however this process ends."""

    def __init__(self, program: str | os.PathLike[str], folder: str | None) -> None:
        environment = without_secrets(os.environ)
        pipe = subprocess.PIPE
        try:
            # Unbuffered, since a buffer has a lock that a fork could inherit.
            self._process = subprocess.Popen(
                [program, "engine"], bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, cwd=folder
            )
        except PermissionError:
            raise IncompatibleError(
                f"may not run the engine {program}: it is not executable, or its folder is mounted noexec; copy it to "
                "a folder that allows programs, make it executable, and set EVENKEEL_BIN to its path"
            ) from None
        except OSError as cause:
            raise IncompatibleError(
                f"cannot run the engine ({cause}); install the wheel for this platform, set EVENKEEL_BIN to an "
                "evenkeel binary, or connect to shared servers"
            ) from None
        pipes = (self._process.stdin, self._process.stdout, self._process.stderr)
        self._input, self._output, self._errors = cast(tuple[IO[bytes], ...], pipes)
        self._logger = threading.Thread(target=self._pass_log_on, name="evenkeel-engine-log", daemon=True)
        self._logger.start()

    def start(self, settings: Json, timeout: float) -> str:
        """Returns the URL that it listens on."""
        unsent = json.dumps(settings).encode() + b"\n"
        with suppress(OSError, ValueError):
            while unsent:
                unsent = unsent[self._input.write(unsent) :]
        with self._output, selectors.DefaultSelector() as selector:
            selector.register(self._output, selectors.EVENT_READ)
            if not selector.select(timeout):
                raise UnavailableError(
                    f"the engine did not start in {timeout}s; check the store, or raise start_timeout"
                )
            answer = _object(next(_lines(self._output), b""))
        if "listening" in answer:
            return str(answer["listening"])
        if "kind" in answer and "detail" in answer:
            raise from_problem(answer)
        raise UnavailableError(
            "the engine ended before it listened; see the logger evenkeel.engine, and check that any EVENKEEL_BIN is "
            "of this release"
        )

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def stop(self, *, at_once: bool) -> None:
        """Unless it is killed, it leaves the cluster first."""
        self._input.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(0 if at_once else _STOP_WAIT)
        self._process.kill()
        self._process.wait()
        self._logger.join(_STOP_WAIT)

    def forked(self) -> None:
        """A copy of its input here would keep it alive after its parent."""
        for pipe in (self._input, self._output, self._errors):
            pipe.close()
        # It is no child of this process, which must neither wait for it nor signal it.
        self._process.returncode = 0

    def _pass_log_on(self) -> None:
        with self._errors:
            for line in _lines(self._errors):
                fields = dict(_object(line)) or {"level": "ERROR", "message": line.decode(errors="replace")}
                level = _LEVELS.get(str(fields.pop("level", "")).upper(), logging.DEBUG)
                message = fields.pop("message", "")
                details = "".join(f" {name}={value!r}" for name, value in fields.items() if name != "timestamp")
                log.log(level, "%s%s", message, details)


def _lines(pipe: IO[bytes]) -> Iterator[bytes]:
    rest = b""
    while chunk := pipe.read(1 << 16):
        *lines, rest = (rest + chunk).split(b"\n")
        yield from filter(None, lines)
    if rest:
        yield rest


def _object(line: bytes) -> Json:
    with suppress(ValueError):
        if isinstance(value := json.loads(line), dict):
            return value
    return {}
