"""Real stores, servers and engines for the tests."""

import json
import os
import re
import shlex
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

import evenkeel

PROJECT = Path(__file__).parent.parent
CHECKOUT = PROJECT.parent.parent
PATIENCE = 60
PYTHON_ENVIRONMENT = {**os.environ, "PYTHONPATH": str(PROJECT / "src")}


def required(variable):
    return os.environ.get(variable) or pytest.fail(f"{variable} is not set; run scripts/test, which sets it")


def eventually(check):
    """Repeats `check` until it gives anything but False, without failing."""
    give_up = time.monotonic() + PATIENCE
    while True:
        try:
            result = check()
            assert result is not False, "it never came true"
            return result
        except (AssertionError, evenkeel.Error, pytest.fail.Exception):
            if time.monotonic() > give_up:
                raise
        time.sleep(0.02)


def process_state(pid):
    return subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()


def has_ended(pid):
    return process_state(pid)[:1] in ("", "Z")


def run_python(source, *arguments, **options):
    command = [sys.executable, "-c", source, *map(str, arguments)]
    ran = subprocess.run(command, env=PYTHON_ENVIRONMENT, capture_output=True, text=True, timeout=PATIENCE, **options)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


class Server:
    def __init__(self, site, *arguments):
        self._site, self._arguments = site, arguments
        self.address = "127.0.0.1:0"
        self.start()

    def start(self):
        log = self._site.folder / f"server-{time.monotonic_ns()}.log"
        command = [self._site.binary, "serve", "--store", self._site.url, "--listen", self.address, *self._arguments]
        with log.open("w") as output:
            self.process = subprocess.Popen(command, stdout=output, stderr=output)
        self._site.cleanup.callback(self.kill)

        def listening():
            found = re.search(r"https?://(127\.0\.0\.1:\d+)", log.read_text())
            assert found, log.read_text()
            return found

        self.url, self.address = eventually(listening).group(0, 1)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Site:
    """A store in a folder of its own, and all that a test starts on it."""

    def __init__(self, folder):
        self.folder, self.binary, self.cleanup = folder, required("EVENKEEL_BIN"), ExitStack()
        self.path = folder / "store.db"
        self.url = f"sqlite:{self.path}"
        self.servers = []

    def connect(self, url=None, *, name="a", front=evenkeel, **options):
        if url is None:
            options["engine"] = self.engine_script(name)
        client = front.connect(url or self.url, name=name, **options)
        return self.cleanup.enter_context(client) if front is evenkeel else client

    def serve(self, *arguments):
        self.servers.append(Server(self, *map(str, arguments)))
        return self.servers[-1]

    def command(self, *arguments):
        command = [self.binary, "--store", self.url, *arguments]
        return subprocess.check_output(command, text=True, timeout=PATIENCE).strip()

    def members(self):
        return [member["name"] for member in json.loads(self.command("nodes", "--json"))["nodes"]]

    def engine_script(self, name):
        """It notes each engine's process id, and holds new engines back while they are frozen."""
        script, folder = self.folder / f"{name}.sh", shlex.quote(str(self.folder))
        script.write_text(
            f"#!/bin/sh\nwhile [ -e {folder}/frozen ]; do sleep 0.05; done\n"
            f'echo $$ >> {folder}/{name}.pids\nexec {shlex.quote(self.binary)} "$@"\n'
        )
        script.chmod(0o755)
        return script

    def engines(self, name="a"):
        return list(map(int, (self.folder / f"{name}.pids").read_text().split()))

    def kill_engine(self, name="a"):
        pid = self.engines(name)[-1]
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: has_ended(pid))

    def freeze(self):
        (self.folder / "frozen").touch()
        self._frozen = [self.engines(file.stem)[-1] for file in self.folder.glob("*.pids")]
        self._frozen += [server.process.pid for server in self.servers]
        self._signal_frozen(signal.SIGSTOP)
        self.cleanup.callback(self.thaw)

    def thaw(self):
        self._signal_frozen(signal.SIGCONT)
        self._frozen = []
        (self.folder / "frozen").unlink(missing_ok=True)

    def backup(self):
        _copy(self.path, self.folder / "backup.db")

    def restore(self):
        _copy(self.folder / "backup.db", self.path)

    def _signal_frozen(self, number):
        for pid in self._frozen:
            with suppress(ProcessLookupError):
                os.kill(pid, number)


def _copy(source, target):
    with closing(sqlite3.connect(source)) as reader, closing(sqlite3.connect(target, timeout=PATIENCE)) as writer:
        reader.backup(writer)
