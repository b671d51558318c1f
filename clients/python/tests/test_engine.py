"""The engine as a child process."""

import logging
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from databases import PASSWORD, Database
from support import PYTHON_ENVIRONMENT, eventually, has_ended, run_python

import evenkeel


def test_a_silent_engine_is_killed_and_replaced(site):
    keel = site.connect(lease=2)
    [silent] = site.engines()
    os.kill(silent, signal.SIGSTOP)
    eventually(lambda: has_ended(silent))
    eventually(lambda: keel.put("k", "x"))
    assert eventually(keel.snapshot).get("k") == b"x"


def test_an_engine_that_keeps_dying_is_tried_again_until_it_starts(site, caplog):
    keel, attempts = site.connect(lease=2), site.folder / "attempts"
    attempts.touch()
    site.engine_script("a").write_text(f"#!/bin/sh\necho >> {attempts}\necho 'out of memory' >&2\nexit 1\n")
    site.kill_engine()
    eventually(lambda: len(attempts.read_text()) >= 3 and not keel.is_fresh)
    with pytest.raises(evenkeel.StaleError, match="ended before it listened"):
        keel.snapshot()
    assert ("evenkeel.engine", logging.ERROR, "out of memory") in caplog.record_tuples
    site.engine_script("a")
    assert eventually(keel.snapshot).list() == []


def test_a_restart_finds_a_relative_store_after_the_application_has_moved(site, monkeypatch):
    monkeypatch.chdir(site.folder)
    keel = site.connect("sqlite:store.db", engine=site.engine_script("a"))
    monkeypatch.chdir(site.folder.parent)
    site.kill_engine()
    keel.put("k", "x")
    assert site.command("get", "k") == "x"


def test_a_restart_does_not_create_a_store_that_is_gone(site):
    keel = site.connect(lease=2)
    (site.folder / "frozen").touch()
    site.kill_engine()
    for file in [*site.folder.glob("store.db*"), site.folder / "frozen"]:
        file.unlink()

    def says_so():
        with pytest.raises(evenkeel.StaleError, match="is gone"):
            keel.snapshot()

    eventually(says_so)


def test_the_engines_log_goes_to_logging(site, caplog):
    caplog.set_level(logging.INFO)
    site.connect().close()
    records = [record for record in caplog.records if record.name == "evenkeel.engine"]
    assert logging.INFO in [record.levelno for record in records]
    assert not any(record.getMessage().startswith("{") for record in records)


def test_it_ends_with_a_parent_that_is_killed_although_that_has_other_children(site):
    source = """
import os, subprocess, sys, evenkeel
keel = evenkeel.connect(sys.argv[1], engine=sys.argv[2])
subprocess.Popen(["cat"], close_fds=False)
if os.fork() == 0:
    print("forked", flush=True)
sys.stdin.read()
"""
    command, pipe = [sys.executable, "-c", source, site.url, site.engine_script("a")], subprocess.PIPE
    with subprocess.Popen(command, env=PYTHON_ENVIRONMENT, stdin=pipe, stdout=pipe) as parent:
        assert parent.stdout.readline() == b"forked\n"
        parent.kill()
        [engine] = site.engines()
        eventually(lambda: has_ended(engine))


def test_a_program_that_ends_without_closing_still_leaves(site):
    run_python("import sys, evenkeel; evenkeel.connect(sys.argv[1], lease=600)", site.url)
    assert site.members() == []


@pytest.mark.parametrize("place", ["url", "argument", "PGPASSWORD", "password_env"])
def test_a_password_from_anywhere_reaches_the_engine_only_on_its_input(site, monkeypatch, caplog, place):
    caplog.set_level(logging.DEBUG)
    whole = Database(site, "postgres").url()
    bare = whole.replace(f":{PASSWORD}", "")
    url = {"url": whole, "password_env": f"{bare}?password_env=PGPASS"}.get(place, bare)
    for name in ("PGPASS", "PGPASSWORD" if place == "PGPASSWORD" else "DATABASE_PASSWORD"):
        monkeypatch.setenv(name, PASSWORD)
    monkeypatch.setenv("PGCONNECT_TIMEOUT", "17")
    keel = site.connect(url, engine=site.engine_script("a"), password=PASSWORD if place == "argument" else None)
    keel.put("k", "x")
    shown = "".join(Path(f"/proc/{site.engines()[0]}/{part}").read_text() for part in ("cmdline", "environ"))
    assert "PGCONNECT_TIMEOUT=17" in shown
    assert PASSWORD not in f"{shown}{caplog.text}{keel!r}"


def test_a_wrong_password_fails_the_start(site):
    url = Database(site, "postgres").url().replace(PASSWORD, "hunter2")
    with pytest.raises(evenkeel.IncompatibleError) as raised:
        evenkeel.connect(url)
    assert "hunter2" not in str(raised.value)


def test_a_missing_engine_names_the_remedy(monkeypatch):
    # The sources have no bundled binary.
    monkeypatch.delenv("EVENKEEL_BIN")
    with pytest.raises(evenkeel.IncompatibleError, match=r"install the wheel .* set EVENKEEL_BIN"):
        evenkeel.connect("memory:")


def test_an_engine_that_may_not_be_run_names_the_remedy(site):
    # The system refuses it with the same error as one in a folder that is mounted noexec.
    script = site.engine_script("a")
    script.chmod(0o644)
    with pytest.raises(evenkeel.IncompatibleError, match=r"noexec; copy it .* set EVENKEEL_BIN"):
        evenkeel.connect("memory:", engine=script)


def test_an_engine_that_never_starts_is_given_up_and_ended(site):
    script = site.engine_script("a")
    script.write_text(f"#!/bin/sh\necho $$ > {site.folder}/a.pids\nexec sleep 600\n")
    with pytest.raises((evenkeel.UnavailableError, evenkeel.TimeoutError), match="start_timeout"):
        evenkeel.connect("memory:", engine=script, start_timeout=1)
    assert has_ended(site.engines()[0])
