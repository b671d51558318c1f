"""Each child follows by itself."""

import json
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from multiprocessing import get_context
from pathlib import Path

import pytest
from support import PATIENCE, PYTHON_ENVIRONMENT, eventually

import evenkeel


@pytest.fixture(params=["child", "shared"])
def keel(request, site):
    return site.connect(site.serve().url if request.param == "shared" else None)


@pytest.fixture
def fork(site):
    """Runs a function in a forked child, and gives a function that waits for it to succeed."""

    def start(function):
        child = get_context("fork").Process(target=function)
        child.start()
        site.cleanup.callback(lambda: (child.kill(), child.join()))

        def succeeds():
            child.join(PATIENCE)
            assert child.exitcode == 0

        return succeeds

    return start


def test_a_child_does_not_trust_its_parents_deadline_and_keeps_the_values_that_still_hold(site, keel, fork):
    source, changed = {"rows/1": "old", "rows/2": "old"}, get_context("fork").Event()
    row = keel.cached(depends=lambda key: key)(lambda key: source[key])
    assert [row("rows/1"), row("rows/2")] == ["old", "old"]

    def child():
        assert changed.wait(PATIENCE)
        source.update({"rows/1": "new", "rows/2": "unrecorded"})
        assert row("rows/1") == "new"
        assert keel.snapshot().get("k") == b"x"
        assert [row("rows/1"), row("rows/2")] == ["new", "old"]
        keel.put("from-child", "x")
        keel.close()

    succeeds = fork(child)
    keel.settle(keel.commit(evenkeel.Commit().touch("rows/1").put("k", "x")))
    changed.set()
    succeeds()
    assert keel.read(evenkeel.Freshness.LATEST).get("from-child") == b"x"


def test_a_child_that_never_uses_the_client_starts_no_engine_and_leaves_the_parents_alone(site, fork):
    keel = site.connect()
    fork(keel.close)()
    keel.settle(keel.put("k", "x"))
    assert len(site.engines()) == 1


def test_a_child_has_none_of_its_parents_sockets(site, fork):
    def sockets():
        return {
            str(link.readlink()) for link in Path("/proc/self/fd").iterdir() if link.is_socket() and link.is_symlink()
        }

    others = sockets()
    keel = site.connect(lease=3600)
    keel.settle(keel.put("k", "x"))
    assert sockets() > others

    def child():
        assert sockets() <= others

    fork(child)()


def test_a_listener_goes_on_in_a_child_that_makes_no_call(keel, fork):
    heard = threading.Event()
    keel.listen(lambda update: heard.set())

    def child():
        assert heard.wait(PATIENCE)
        keel.close()

    succeeds = fork(child)
    keel.touch("k")
    succeeds()


def test_a_fork_in_the_middle_of_loads_and_commits_deadlocks_no_child(site, fork):
    keel, done, began = site.connect(site.serve().url), threading.Event(), threading.Event()
    number = keel.cached(depends=evenkeel.Prefix(""), maxsize=5)(lambda n: n)
    stalled = keel.cached(depends="never", load_timeout=600)(lambda: began.is_set() or (began.set(), done.wait()))

    def repeat(action):
        while not done.is_set():
            action()

    def child():
        assert keel.snapshot()
        assert stalled() is True
        assert [number(n) for n in range(20)] == list(range(20))
        keel.touch("k")
        keel.close()

    with ThreadPoolExecutor(3) as pool:
        actions = [lambda: keel.touch("k"), lambda: [number(n) for n in range(20)]]
        busy = [pool.submit(stalled), *(pool.submit(repeat, action) for action in actions)]
        try:
            assert began.wait(PATIENCE)
            for _ in range(15):
                fork(child)()
        finally:
            done.set()
        assert all(work.exception(PATIENCE) is None for work in busy)


APPLICATION = """
import json, os, pathlib, evenkeel

keel = evenkeel.connect("sqlite:store.db", name="web")

@keel.cached(depends="rows/1")
def row():
    return pathlib.Path("row").read_text()

row()

def application(environ, start_response):
    answer = [os.getpid(), keel.snapshot().json("limit"), row(), row.cache_info().size]
    start_response("200 OK", [])
    return [json.dumps(answer).encode()]
"""


def test_each_worker_of_gunicorn_with_preload_follows_by_itself(site):
    (site.folder / "web.py").write_text(APPLICATION)
    (site.folder / "row").write_text("0")
    listener = site.cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    command = [sys.executable, "-m", "gunicorn", "--preload", "--workers=2", f"--bind=fd://{listener.fileno()}", "web"]
    environment = {**PYTHON_ENVIRONMENT, "HOME": str(site.folder)}
    gunicorn = subprocess.Popen(command, cwd=site.folder, env=environment, pass_fds=[listener.fileno()])
    site.cleanup.callback(lambda: (gunicorn.terminate(), gunicorn.wait(PATIENCE)))

    def ask(_):
        with closing(HTTPConnection(*listener.getsockname(), timeout=PATIENCE)) as connection:
            connection.request("GET", "/")
            return json.load(connection.getresponse())

    for limit in range(1, 4):
        (site.folder / "row").write_text(str(limit))
        site.command("put", "limit", str(limit))
        site.command("touch", "rows/1", "--settle")
        workers = set()
        while len(workers) < 2:
            with ThreadPoolExecutor(4) as pool:
                for worker, *seen in pool.map(ask, range(8)):
                    assert seen == [limit, str(limit), 1]
                    workers.add(worker)
    assert sorted(site.members()) == sorted(["web", *(f"web-{worker}" for worker in workers)])
    gunicorn.terminate()
    assert gunicorn.wait(PATIENCE) == 0
    eventually(lambda: site.members() == [])
